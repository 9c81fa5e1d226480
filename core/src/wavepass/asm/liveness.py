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


class Liveness:
    """A snapshot. Everything is live at a call, an opaque instruction and a branch out of the function.

    Where a section's text simply ends, every register but SCC is live. A vector write ends a value's life only where
    every lane is known to be on.
    """

    def __init__(self, function: Function, flow: ControlFlow[Block] | None = None) -> None:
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

    def pressure(self, block: Block, counts: Callable[[str], bool] = is_vector) -> list[int]:
        """How many VGPRs and AGPRs are live above each instruction of a block, and at its end."""
        return self._lanes.profile(block, counts)

    @cached_property
    def def_use(self) -> machine.DefUse[Block]:
        return machine.DefUse(self.flow, self.effects)
