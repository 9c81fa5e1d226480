"""Raise a wave's priority while it issues matrix instructions, so that its neighbours do not starve the matrix pipe."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import attrs

import wavepass

if TYPE_CHECKING:
    from wavepass import mir

MATRIX_OPCODES = ("V_WMMA", "V_MFMA")


@attrs.frozen
class SetPrio(wavepass.Pass):
    """Wrap each block's matrix instructions in S_SETPRIO."""

    name = "setprio"
    format = "mir"
    channels = ("setprio",)

    level: int = wavepass.option(1, "the raised priority", minimum=1)
    least: int = wavepass.option(2, "the fewest matrix instructions worth it", minimum=1)

    def run(self, function: "mir.Function", context: wavepass.Context) -> None:
        from wavepass import mir  # here, so that a run on another format does not pay for it

        log = context.channel("setprio")
        for block in function.blocks:
            opcodes = [instruction.opcode for instruction in block.instructions]
            matrix = [index for index, opcode in enumerate(opcodes) if opcode.startswith(MATRIX_OPCODES)]
            if not matrix:
                continue
            where = {"block": block.name, "line": block.instructions[matrix[0]].line}
            if "S_SETPRIO" in opcodes:
                log("refused", **where, reason="already-set")
            elif len(matrix) < self.least:
                log("refused", **where, reason="too-few", count=len(matrix))
            else:
                block.instructions.insert(matrix[-1] + 1, mir.Instruction("    S_SETPRIO 0\n"))
                block.instructions.insert(matrix[0], mir.Instruction(f"    S_SETPRIO {self.level}\n"))
                log("raised", **where, count=len(matrix))


def priority_in_range(function: "mir.Function", context: wavepass.Context) -> Iterator[wavepass.Diagnostic]:
    """LLVM accepts any 16-bit priority, but the hardware keeps only two bits."""
    for block in function.blocks:
        for instruction in block.instructions:
            if instruction.opcode == "S_SETPRIO":
                level = "".join(operand.text for operand in instruction.operands[:1])
                if level not in ("0", "1", "2", "3"):
                    yield wavepass.Diagnostic(f"priority {level} is not 0 to 3", instruction.line, code="range")


@wavepass.hookimpl
def wavepass_passes() -> Iterable[type[wavepass.Pass]]:
    yield SetPrio


@wavepass.hookimpl
def wavepass_constraints() -> Iterable[wavepass.Constraint]:
    yield wavepass.Constraint("PriorityInRange", "mir", priority_in_range)
