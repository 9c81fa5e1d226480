"""A module's instructions, each turned into a closure when a wave first reaches it."""

from typing import NamedTuple

import attrs

from wavepass.asm import Flow
from wavepass_emulator.errors import Fault, Unsupported
from wavepass_emulator.instructions import build
from wavepass_emulator.instructions.statement import Layout, Run, Statement
from wavepass_emulator.kernel import Kernel

# The header's 256 bytes hold no more instructions than this.
_HEADER_INSTRUCTIONS = 64


class Step(NamedTuple):
    run: Run
    line: int
    reads: int
    """Registers, as a set of bits."""
    writes: int
    """Apart from those that it loads."""


class Program:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.layout = Layout.of(kernel.module)
        self.steps: dict[tuple[int, int], Step] = {}
        """By place and by the mode of `s_set_vgpr_msb`, which is that of the path taken and not that of the text."""
        self.entry = self._entry()

    def decode(self, pc: int, vgpr_msb: int) -> Step:
        if (instruction := self.layout.code[pc]) is None:
            raise Fault("runs off the end of its function")
        if instruction.vgpr_msb != vgpr_msb:
            instruction = attrs.evolve(instruction, vgpr_msb=vgpr_msb)
        statement = Statement.of(instruction, self.kernel, self.layout, pc)
        try:
            run = build(statement)
        except Unsupported as cause:
            text = " ".join(f"{instruction.opcode} {instruction.arguments}".split())
            raise Fault(f"cannot run '{text[:120]}': {cause}") from None
        step = self.steps[pc, vgpr_msb] = Step(run, instruction.line, statement.reads, statement.writes)
        return step

    def _entry(self) -> int:
        """Firmware that preloads arguments skips a header, which loads them for firmware that does not."""
        kernel, code = self.kernel, self.layout.code
        pc = first = self.layout.labels[kernel.function.name]
        if not (kernel.chip.has_preload_header and kernel.field("user_sgpr_kernarg_preload_length")):
            return pc
        while (instruction := code[pc]) and instruction.opcode[:2] == "s_" and pc < first + _HEADER_INSTRUCTIONS:
            pc += 1
            if instruction.flow in (Flow.JUMP, Flow.END):
                while (padding := code[pc]) and padding.opcode == "s_nop" and pc < first + _HEADER_INSTRUCTIONS:
                    pc += 1
                return pc
        raise kernel.refusal("arguments are preloaded, so hardware skips 256 bytes, but the kernel has no such header")
