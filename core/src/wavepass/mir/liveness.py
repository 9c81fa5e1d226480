"""Which lanes of which registers are live where."""

from collections.abc import Mapping
from typing import Self

from wavepass.ir import ControlFlow
from wavepass.mir.effects import Effects, effects_of
from wavepass.mir.instruction import Instruction
from wavepass.mir.nodes import Block, Function
from wavepass.mir.registers import Lanes, Registers


class Liveness:
    """A snapshot for one function. A lane is live if some path reads it before it is written or discarded."""

    def __init__(self, flow: ControlFlow[Block], effects: Mapping[Instruction, Effects]) -> None:
        self.flow = flow
        self.effects = effects
        self.live_in: dict[Block, Lanes] = {block: {} for block in flow.successors}
        killed = {block: self._killed(block) for block in self.live_in}
        for block, live in self.live_in.items():
            for instruction in reversed(block.instructions):
                self.step_back(live, effects[instruction])
        # Only what is newly live travels, so each lane crosses each edge once.
        news = {block: dict(self.live_in[block]) for block in dict.fromkeys([*flow.order, *self.live_in])}
        while news:
            block, fresh = news.popitem()
            for before in flow.predecessors[block]:
                live, dies = self.live_in[before], killed[before]
                for name, lanes in fresh.items():
                    if gained := lanes & ~dies.get(name, 0) & ~live.get(name, 0):
                        live[name] = live.get(name, 0) | gained
                        pending = news.setdefault(before, {})
                        pending[name] = pending.get(name, 0) | gained

    @classmethod
    def of(cls, function: Function, registers: Registers | None = None) -> Self:
        registers = registers or Registers(function)
        effects = {each: effects_of(each, registers) for block in function.blocks for each in block.instructions}
        return cls(ControlFlow.of(function), effects)

    def live_out(self, block: Block) -> Lanes:
        live: Lanes = {}
        for successor in self.flow.successors[block]:
            for name, lanes in self.live_in[successor].items():
                live[name] = live.get(name, 0) | lanes
        return live

    @staticmethod
    def step_back(live: Lanes, effects: Effects) -> None:
        """Turn the lanes live after an instruction into those live before it."""
        for name, lanes in effects.writes.items():
            if left := live.pop(name, 0) & ~lanes & ~effects.discards.get(name, 0):
                live[name] = left
        for name, lanes in effects.reads.items():
            live[name] = live.get(name, 0) | lanes

    def _killed(self, block: Block) -> Lanes:
        killed: Lanes = {}
        for instruction in block.instructions:
            effects = self.effects[instruction]
            for name, lanes in effects.writes.items():
                killed[name] = killed.get(name, 0) | lanes | effects.discards.get(name, 0)
        return killed
