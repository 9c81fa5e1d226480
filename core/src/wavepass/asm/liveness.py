"""Which registers some path reads before it writes them, and which instructions define and use them."""

from collections.abc import Callable
from functools import cached_property

from wavepass import machine
from wavepass.asm.edit import Point
from wavepass.asm.effects import ALL_BUT_SCC, EVERYTHING, effects_of, is_vector
from wavepass.asm.masks import masked_instructions
from wavepass.asm.nodes import Block, Function, Instruction
from wavepass.ir import ControlFlow
from wavepass.machine import Effects, Lanes
from wavepass.targets import Flow

_NAMEABLE = {"v": 256, "a": 256, "s": 102}
"""On every processor that has the bank."""


class Liveness:
    """A snapshot. Everything is live at a call, an opaque instruction and a branch out of the function.

    Where a section's text simply ends, every register but SCC is live. A vector write ends a value's life only where
    every lane is known to be on.
    """

    def __init__(self, function: Function, flow: ControlFlow[Block] | None = None) -> None:
        self._function = function
        self.flow = flow or ControlFlow.of(function)
        masked = masked_instructions(self.flow)
        self.effects: dict[Instruction, Effects] = {
            each: effects_of(each, is_masked=each in masked) for each in function.instructions
        }
        names = {block.name for block in function.blocks}
        leaving: dict[Block, Lanes] = {function.blocks[-1]: ALL_BUT_SCC} if function.blocks[-1].falls_through else {}
        for block in function.blocks:
            if (last := block.terminator) and last.flow is not Flow.END and last.target not in names:
                leaving[block] = EVERYTHING
        self._lanes = machine.Liveness(self.flow, self.effects, leaving)
        self._points: dict[tuple[Block, str], list[bool]] = {}

    def is_live(self, register: str, point: Point) -> bool:
        """`register` is one word, such as `v1`, `a7`, `s5`, `scc`, `m0`, or a half of `vcc` or `exec`."""
        if register not in EVERYTHING:
            raise KeyError(f"{register!r} is not a 32-bit register such as v1, a7, s5, scc or vcc_lo")
        if (points := self._points.get((point.block, register))) is None:
            points = [register in self._lanes.live_out(point.block)]
            for effects in map(self.effects.__getitem__, reversed(point.block.instructions)):
                points.append(register in effects.reads or (points[-1] and register not in effects.writes))
            points = self._points[point.block, register] = points[::-1]
        return points[point.index]

    def free_registers(self, bank: str, start: Point, end: Point | None = None, count: int = 1) -> tuple[str, ...]:
        """`count` aligned registers of the bank `v`, `a` or `s` that new code may use from `start` to `end`.

        The two points are in one block. The registers are among those that the descriptor declares, and those that
        the function never names come first. There may be none.
        """
        end = end or start
        if bank not in ("v", "a", "s") or count < 1:
            raise ValueError(f"cannot look for {count} of {bank!r}; give at least 1 of 'v', 'a' or 's'")
        if start.block is not end.block or start.index > end.index:
            raise ValueError(f"the points at lines {start.line} and {end.line} are not in order in one block")
        points = [Point(start.block, index) for index in range(start.index, end.index + 1)]
        if bank == "v" and any(point.neighbour and point.neighbour.vgpr_msb for point in points):
            return ()  # There a VGPR's name depends on which operand it is.
        between = start.block.instructions[start.index : end.index]
        written = {name for each in between for name in self.effects[each].writes}
        named = {name for each in self.effects for name in (*each.reads, *each.writes)}
        step = 1 if count == 1 else 4 if bank == "s" and count > 2 else 2
        firsts = range(0, self._declared(bank, named) - count + 1, step)
        groups = [tuple(f"{bank}{first + offset}" for offset in range(count)) for first in firsts]
        for group in sorted(groups, key=lambda group: not named.isdisjoint(group)):
            if written.isdisjoint(group) and not any(self.is_live(name, point) for name in group for point in points):
                return group
        return ()

    def _declared(self, bank: str, named: set[str]) -> int:
        """Without a descriptor, only the registers up to the highest that the code names are sure to exist."""
        descriptor = self._function.kernel.descriptor
        count = descriptor.get(".amdhsa_next_free_sgpr" if bank == "s" else ".amdhsa_next_free_vgpr")
        split = descriptor.get(".amdhsa_accum_offset")
        if count is None or (bank == "a" and split is None):
            count = max((int(name[1:]) + 1 for name in named if name[0] == bank and name[1:].isdigit()), default=0)
        elif bank != "s" and split is not None:
            count = min(count, split) if bank == "v" else count - split
        return min(count, _NAMEABLE[bank])

    def pressure(self, block: Block, counts: Callable[[str], bool] = is_vector) -> list[int]:
        """How many VGPRs and AGPRs are live above each instruction of a block, and at its end."""
        return self._lanes.profile(block, counts)

    @cached_property
    def def_use(self) -> machine.DefUse[Block]:
        return machine.DefUse(self.flow, self.effects)
