"""Modelled cycles: assembly lowered to the operations of the timing model."""

import re
from collections.abc import Iterable

import attrs

from wavepass.asm.nodes import Block, Function, Instruction
from wavepass.ir import ControlFlow, Loop, Loops
from wavepass.targets import Operation, Timing, Unit, Wave

_WARM_UP_TRIPS = _MEASURED_TRIPS = 4
_COUNTERS = {
    "dscnt": Unit.LDS,
    "kmcnt": Unit.SCALAR_MEMORY,
    "loadcnt": Unit.LOAD,
    "storecnt": Unit.STORE,
    "tensorcnt": Unit.TENSOR,
    "asynccnt": Unit.ASYNC,
}
_VA_VDST = re.compile(r"va_vdst\((\d{1,2})\)")
_NO_VA_VDST_WAIT = 15


@attrs.frozen
class Estimate:
    cycles: float
    """Of one trip of the hot loop in its steady state; of one run through the function if it has no hot loop."""
    matrix_instructions: int
    matrix_cycles: int
    """How long the matrix pipe is busy: no order of these instructions takes less."""
    loop: str | None
    """The name of the hot loop's header."""


def estimate(function: Function, timing: Timing) -> Estimate:
    """Model the hot loop, with each of its blocks run once a trip."""
    loop = hot_loop(Loops(ControlFlow.of(function)))
    blocks = loop.blocks if loop else function.blocks
    operations = [lower(instruction, timing) for block in blocks for instruction in block.instructions]
    wave = Wave(timing)

    def run(trips: int) -> int:
        for operation in operations * trips:
            wave.issue(operation)
        return wave.finished

    warm = run(_WARM_UP_TRIPS) if loop else 0
    trips = _MEASURED_TRIPS if loop else 1
    matrix = [operation.latency for operation in operations if operation.unit is Unit.MATRIX]
    return Estimate((run(trips) - warm) / trips, len(matrix), sum(matrix), loop.header.name if loop else None)


def hot_loop(loops: Iterable[Loop[Block]]) -> Loop[Block] | None:
    """Of the innermost loops that hold matrix instructions, the one with the most."""
    counts = {
        loop: sum(instruction.unit is Unit.MATRIX for block in loop.blocks for instruction in block.instructions)
        for loop in loops
    }
    innermost = [loop for loop, count in counts.items() if count and not any(map(counts.get, loop.children))]
    return max(innermost, key=counts.__getitem__, default=None)


def lower(instruction: Instruction, timing: Timing) -> Operation:
    """The instruction as a `Wave` issues it. A memory result is seen through the wait that the code has for it."""
    opcode, unit = instruction.opcode, instruction.unit
    both_fp4 = unit is Unit.MATRIX and instruction.arguments.count("MATRIX_FMT_FP4") == 2
    operation = Operation(unit, timing.latency(opcode, both_fp4=both_fp4))
    if opcode == "s_delay_alu":
        operation.issue_cycles = 0
    elif opcode == "s_nop":
        operation.issue_cycles += (instruction.symbols.evaluate(instruction.arguments) or 0) & 0xFFFF
    elif opcode.startswith("s_wait_"):
        operation.waits = _waits(instruction)
    else:
        operation.reads = _modelled(instruction.reads)
        operation.writes = _modelled(instruction.writes) if unit <= Unit.SALU else ()
        operation.valu_cycles += opcode.startswith("v_dual_")
    return operation


def _modelled(registers: tuple[str, ...]) -> list[str]:
    """SCC, VCC and EXEC are forwarded, and cost nothing."""
    return [register for register in registers if register[1].isdigit() or register[1] == "["]


def _waits(wait: Instruction) -> list[tuple[Unit, int]]:
    value = wait.symbols.evaluate(wait.arguments)
    counters = wait.opcode.split("_")[2:]
    if counters == ["alu"]:
        if named := _VA_VDST.search(wait.arguments):
            return [(Unit.VALU, int(named[1]))]
        outstanding = _NO_VA_VDST_WAIT if value is None else value >> 12 & 15
        return [] if outstanding == _NO_VA_VDST_WAIT else [(Unit.VALU, outstanding)]
    if counters == ["idle"]:
        return [(unit, 0) for unit in _COUNTERS.values()]
    packed = (value or 0) & 0xFFFF
    counts = (packed >> 8, packed & 0xFF) if len(counters) == 2 else (packed,)
    return [(_COUNTERS[name], count) for name, count in zip(counters, counts, strict=False) if name in _COUNTERS]
