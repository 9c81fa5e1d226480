"""Which lanes of which registers are live where, and how many."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from wavepass.ir import Block, ControlFlow
from wavepass.machine.effects import Effects, Lanes, words_of

BlockT = TypeVar("BlockT", bound=Block[Any])


class Liveness(Generic[BlockT]):
    """A snapshot for one function. A lane is live if some path reads it before it is written or discarded.

    `leaving` has what is live on the edges that leave the function from a block.
    """

    def __init__(
        self, flow: ControlFlow[BlockT], effects: Mapping[Any, Effects], leaving: Mapping[BlockT, Lanes] | None = None
    ) -> None:
        self.flow = flow
        self.effects = effects
        self._leaving = leaving or {}
        self.live_in: dict[BlockT, Lanes] = {block: dict(self._leaving.get(block, {})) for block in flow.successors}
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

    def live_out(self, block: BlockT) -> Lanes:
        live = dict(self._leaving.get(block, {}))
        for successor in self.flow.successors[block]:
            for name, lanes in self.live_in[successor].items():
                live[name] = live.get(name, 0) | lanes
        return live

    def profile(self, block: BlockT, counts: Callable[[str], bool]) -> list[int]:
        """How many 32-bit words of the registers that count are live above each instruction, and at the end."""
        live = self.live_out(block)
        totals = [sum(len(words_of(lanes)) for name, lanes in live.items() if counts(name))]
        for instruction in reversed(block.instructions):
            effects = self.effects[instruction]
            touched = list(filter(counts, {**effects.reads, **effects.writes}))
            after = sum(len(words_of(live.get(name, 0))) for name in touched)
            self.step_back(live, effects)
            totals.append(totals[-1] - after + sum(len(words_of(live.get(name, 0))) for name in touched))
        return totals[::-1]

    @staticmethod
    def step_back(live: Lanes, effects: Effects) -> None:
        """Turn the lanes live after an instruction into those live before it."""
        for name, lanes in effects.writes.items():
            if left := live.pop(name, 0) & ~lanes & ~effects.discards.get(name, 0):
                live[name] = left
        for name, lanes in effects.reads.items():
            live[name] = live.get(name, 0) | lanes

    def _killed(self, block: BlockT) -> Lanes:
        killed: Lanes = {}
        for instruction in block.instructions:
            effects = self.effects[instruction]
            for name, lanes in effects.writes.items():
                killed[name] = killed.get(name, 0) | lanes | effects.discards.get(name, 0)
        return killed
