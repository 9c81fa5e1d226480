"""Whether other instructions rely on one just being there.

The hardware does not hold every instruction back until its operands are safe, so compilers count what lies between
some pairs as wait states, and `va_vdst(N)` counts vector instructions. This errs on the side of caution, and knows no
single hazard.
"""

import re
from collections.abc import Iterator

from wavepass.asm.edit import Point
from wavepass.asm.effects import effects_of, is_vector
from wavepass.asm.lowering import waits_of
from wavepass.asm.nodes import Block, Instruction
from wavepass.ir import ControlFlow
from wavepass.targets import Counter, Ordering, Timing, Unit

_FARTHEST = 48
"""More instructions than any hazard or `va_vdst` count spans."""
_SPECIAL = re.compile(r"v_(dot|\w*lane|accvgpr|div_fmas|cvt_(scale|sr)|cmpx)")


def is_padding(point: Point, flow: ControlFlow[Block], timing: Timing) -> bool:
    """Whether taking away the instruction at `point` could bring two others too close, or weaken a wait."""
    below = list(_nearby(point, flow, is_forward=True))
    if point.block.instructions[point.index].unit.is_vector:
        waits = ((wait, distance) for each, distance in below for wait in waits_of(each, timing.counters))
        if any(counter is Counter.VA_VDST and count > distance for (counter, count), distance in waits):
            return True
    return any(
        before + after < timing.hazard_reach(first.opcode) and _may_clash(first, second)
        for first, before in _nearby(point, flow, is_forward=False)
        for second, after in below
    )


def _nearby(point: Point, flow: ControlFlow[Block], *, is_forward: bool) -> Iterator[tuple[Instruction, int]]:
    """The instructions on each path, with the fewest vector instructions that lie between."""
    code, edges = point.block.instructions, flow.successors if is_forward else flow.predecessors
    pending = [(point.block, code[point.index + 1 :] if is_forward else code[: point.index], 0)]
    entered: dict[Block, int] = {}
    while pending:
        block, code, distance = pending.pop()
        for instruction in code if is_forward else reversed(code):
            if distance > _FARTHEST:
                break
            yield instruction, distance
            distance += instruction.unit.is_vector
        for other in edges[block]:
            if distance < entered.get(other, _FARTHEST + 1):
                entered[other] = distance
                pending.append((other, other.instructions, distance))


def _may_clash(first: Instruction, second: Instruction) -> bool:
    above, below = effects_of(first), effects_of(second)
    if "unknown-opcode" in (above.reason, below.reason):
        return True
    produced = above.writes.keys() & (below.reads.keys() | below.writes.keys())
    overwritten = above.reads.keys() & below.writes.keys()
    if first.unit.is_memory:
        return above.ordering is not Ordering.LOAD and any(map(is_vector, overwritten))
    if first.unit is Unit.SALU:
        return bool(produced & {"m0", "mode"})
    if first.unit is second.unit is Unit.MATRIX:
        factors = {name for operand in second.operands[1:3] for name in operand.registers}
        is_chained = first.opcode == second.opcode and first.writes == second.writes and produced.isdisjoint(factors)
        return bool(produced) and not is_chained
    if _is_plain(first) and (_is_plain(second) or second.unit.is_memory):
        return not all(map(is_vector, produced))
    return bool(produced or (overwritten and first.unit is not Unit.VALU))


def _is_plain(instruction: Instruction) -> bool:
    """An ordinary VALU instruction, whose VGPRs the hardware does look after."""
    effects = effects_of(instruction)
    is_partial = any(name in effects.reads and name not in instruction.reads for name in effects.writes)
    return instruction.unit is Unit.VALU and not is_partial and not _SPECIAL.match(instruction.opcode)
