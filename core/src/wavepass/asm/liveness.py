"""Which scalar registers, SCC among them, some path reads before it writes them."""

from wavepass.asm.edit import Point
from wavepass.asm.nodes import Block, Function, Instruction
from wavepass.asm.opcodes import Flow
from wavepass.ir import ControlFlow

_NAMES = ("scc", "vcc_lo", "vcc_hi", "exec_lo", "exec_hi", "m0", *(f"s{number}" for number in range(106)))
_BITS = {name: 1 << position for position, name in enumerate(_NAMES)}
_ALL = (1 << len(_NAMES)) - 1
_ALL_BUT_SCC = _ALL & ~_BITS["scc"]


class Liveness:
    """A snapshot. Everything is live at a call, an opaque instruction and a branch out of the function.

    Where a section's text simply ends, every register but SCC is live.
    """

    def __init__(self, function: Function, flow: ControlFlow[Block] | None = None) -> None:
        flow = flow or ControlFlow.of(function)
        names = {block.name for block in function.blocks}
        self._live_out = {block: _live_on_leaving(block, names) for block in function.blocks}
        if function.blocks[-1].falls_through:
            self._live_out[function.blocks[-1]] |= _ALL_BUT_SCC
        self._points: dict[Block, list[int]] = {}
        summaries = {block: _summary(block) for block in function.blocks}
        pending = dict.fromkeys(function.blocks)
        while pending:
            block, _ = pending.popitem()
            used, written = summaries[block]
            live_in = used | self._live_out[block] & ~written
            for predecessor in flow.predecessors[block]:
                if live_in & ~self._live_out[predecessor]:
                    self._live_out[predecessor] |= live_in
                    pending[predecessor] = None

    def is_live(self, register: str, point: Point) -> bool:
        """`register` is `scc`, an SGPR such as `s5`, `m0`, or a half of `vcc` or `exec`."""
        if point.block not in self._points:
            masks = [self._live_out[point.block]]
            for instruction in reversed(point.block.instructions):
                used, written = _effect(instruction)
                masks.append(used | masks[-1] & ~written)
            self._points[point.block] = masks[::-1]
        return bool(self._points[point.block][point.index] & _BITS[register])


def _live_on_leaving(block: Block, names: set[str]) -> int:
    last = block.terminator
    return _ALL if last and last.flow is not Flow.END and last.target not in names else 0


def _summary(block: Block) -> tuple[int, int]:
    used = written = 0
    for instruction in block.instructions:
        reads, writes = _effect(instruction)
        used |= reads & ~written
        written |= writes
    return used, written


def _effect(instruction: Instruction) -> tuple[int, int]:
    if instruction.is_opaque or instruction.flow is Flow.CALL:
        return _ALL, 0
    used = written = 0
    for register in instruction.reads:
        if register in _BITS:
            used |= _BITS[register]
        elif register.startswith("s["):  # its number is unknown
            used |= _ALL_BUT_SCC
    for register in instruction.writes:
        written |= _BITS.get(register, 0)
    return used, written
