"""The search for the best schedule of one loop's assembly, each timed with every resident wave."""

from collections.abc import Mapping, Sequence
from itertools import islice, product

import attrs

from wavepass import Channel, asm
from wavepass.ir import Loop
from wavepass.machine import FEW_TRIPS, Operation
from wavepass.targets import Occupancy
from wavepass_wmma_sched.asm.surroundings import Surroundings
from wavepass_wmma_sched.driver.builds import AT_FLOOR, NOISE
from wavepass_wmma_sched.emit.asm.blocks import BlockScheduler, Scheduled
from wavepass_wmma_sched.emit.asm.nops import Code, Padder
from wavepass_wmma_sched.schedule.asm.pacing import BlockSettings
from wavepass_wmma_sched.schedule.asm.priorities import URGENCIES, Urgency
from wavepass_wmma_sched.search.asm import settings_to_try
from wavepass_wmma_sched.search.plans import merit
from wavepass_wmma_sched.search.search import PEELING_PRICE

_LONE_TRIPS = (1, 2)  # to warm up and to measure
_SHORTEST_BLOCK = 16  # instructions; a shorter block has nothing to gain
_WORTHWHILE = 0.995
_PRIORITY_PRICE = 1.02  # how waves take turns is the least certain part of the model


@attrs.frozen
class _Outcome:
    blocks: Mapping[asm.Block, Scheduled]
    cycles: Sequence[float]
    """Along each of the loop's paths, the likely one first."""
    merit: float
    floor: int


class LoopSearch:
    def __init__(
        self, loop: Loop[asm.Block], profile: asm.Profile, around: Surroundings, padder: Padder, vgprs: int
    ) -> None:
        assert profile.occupancy
        self._occupancy: Occupancy = profile.occupancy
        self._loop, self._padder, self._vgprs = loop, padder, vgprs
        paths = (profile.trip(loop, path) for path in (asm.Path.LIKELY, asm.Path.LONGEST, asm.Path.SHORTEST))
        self._trips = list({tuple(trip.instructions): trip for trip in paths}.values())
        self._homes = {each: block for block in loop.blocks for each in block.instructions[:1]}
        self._may_set_priority = self._occupancy.waves > 1 and not around.sets_priority
        self.best = self._as_built = self._judged({})
        work = {block: around.work(block) for block in loop.blocks if len(block.instructions) >= _SHORTEST_BLOCK}
        self.schedulers = {
            block: BlockScheduler(code, around.boundary(block), padder.rules, padder.timing)
            for block, code in work.items()
            if code and not _is_full(self.best)
        }
        self._tried: dict[BlockSettings, _Outcome | None] = {}

    def search(self, schedules: int, log: Channel) -> None:
        untried = (each for each in settings_to_try(self._best_settings) if each not in self._tried)
        for settings in islice(untried, schedules):
            found = {block: each.schedule(settings, self._vgprs) for block, each in self.schedulers.items()}
            blocks = {block: each for block, each in found.items() if each}
            self._tried[settings] = self._consider(blocks, settings, None, log) if blocks else None
        if self._may_set_priority and not _is_full(self.best):
            # Priorities change how the waves overlap, and so which order is best.
            for (settings, outcome), urgency in product(self._ranked()[: max(2, schedules // 4)], URGENCIES):
                self._consider(outcome.blocks, settings, urgency, log)

    def _ranked(self) -> list[tuple[BlockSettings, _Outcome]]:
        fitting = [(settings, outcome) for settings, outcome in self._tried.items() if outcome]
        return sorted(fitting, key=lambda each: each[1].merit)

    def _best_settings(self) -> BlockSettings | None:
        return next((settings for settings, _ in self._ranked()), None)

    def _consider(
        self, blocks: Mapping[asm.Block, Scheduled], settings: BlockSettings, urgency: Urgency | None, log: Channel
    ) -> _Outcome:
        outcome = self._judged({block: attrs.evolve(each, urgency=urgency) for block, each in blocks.items()})
        if log:
            fields = attrs.asdict(settings) | {"urgency": urgency and attrs.asdict(urgency)}
            log("post-ra", loop=self._loop.header.name, cycles=outcome.cycles[0], **fields)
        is_safe = all(ours <= old * NOISE for ours, old in zip(outcome.cycles, self._as_built.cycles, strict=True))
        if is_safe and outcome.merit < min(self.best.merit, self._as_built.merit * _WORTHWHILE):
            self.best = outcome
        return outcome

    def _judged(self, blocks: Mapping[asm.Block, Scheduled]) -> _Outcome:
        code = self._padder.padded({block: each.body() for block, each in blocks.items()})
        trips = [attrs.evolve(trip, operations=self._operations(trip, code)) for trip in self._trips]
        runs = [trip.run(self._occupancy, trips=FEW_TRIPS) for trip in trips]
        lone = trips[0].run(trips=_LONE_TRIPS) if self._occupancy.waves > 1 else runs[0]
        price = PEELING_PRICE if any(each.region.deferred for each in blocks.values()) else 1
        price *= _PRIORITY_PRICE if any(each.urgency for each in blocks.values()) else 1
        return _Outcome(blocks, [run.cycles for run in runs], merit(runs[0].cycles, lone.cycles) * price, runs[0].floor)

    def _operations(self, trip: asm.Trip, code: Code) -> list[Operation]:
        """The trip's, with those of the new blocks. Each block keeps the cost of its branch on this path."""
        operations: list[Operation] = []
        start = 0
        while start < len(trip.instructions):
            block = self._homes[trip.instructions[start]]
            old, start = trip.operations[start : start + len(block.instructions)], start + len(block.instructions)
            new = [each.operation for each in code[block]] if block in code else list(old)
            operations += [*new[:-1], old[-1]] if block.terminator else new
        return operations


def _is_full(outcome: _Outcome) -> bool:
    return outcome.cycles[0] <= outcome.floor * AT_FLOOR
