"""The search for the best schedule of one loop's assembly, each timed with every resident wave."""

from bisect import insort
from collections.abc import Mapping, Sequence
from itertools import islice, product
from operator import attrgetter

import attrs

from wavepass import Channel, asm
from wavepass.ir import Loop
from wavepass.machine import FEW_TRIPS, Operation, Run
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
_ORDERS_PER_PRIORITY = 3  # the best third of the orders are tried with priorities too
_PRIORITY_PRICE = 1.02  # how waves take turns is the least certain part of the model


@attrs.frozen
class _Outcome:
    settings: BlockSettings | None
    blocks: Mapping[asm.Block, Scheduled]
    code: Code
    """That of `blocks`, with its waits and nops."""
    runs: Sequence[Run]
    """Along each of the loop's paths, the likely one first."""
    lone_cycles: float
    urgency: Urgency | None = None

    @property
    def merit(self) -> float:
        price = PEELING_PRICE if any(each.region.deferred for each in self.blocks.values()) else 1
        return merit(self.runs[0].cycles, self.lone_cycles) * price * (_PRIORITY_PRICE if self.urgency else 1)

    @property
    def is_full(self) -> bool:
        return self.runs[0].cycles <= self.runs[0].floor * AT_FLOOR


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
        self.best = self._as_built = self._timed(None, {})
        work = {block: around.work(block) for block in loop.blocks if len(block.instructions) >= _SHORTEST_BLOCK}
        self.schedulers = {
            block: BlockScheduler(code, around.boundary(block), padder.rules, padder.timing)
            for block, code in work.items()
            if code and not self.best.is_full
        }
        self._tried: set[BlockSettings] = set()
        self._fitting: list[_Outcome] = []
        """The best first."""

    def search(self, schedules: int, log: Channel) -> None:
        to_try = settings_to_try(lambda: self._fitting[0].settings if self._fitting else None)
        for settings in islice((each for each in to_try if each not in self._tried), schedules):
            self._tried.add(settings)
            found = {block: each.schedule(settings, self._vgprs) for block, each in self.schedulers.items()}
            if blocks := {block: each for block, each in found.items() if each}:
                self._consider(outcome := self._timed(settings, blocks), log)
                insort(self._fitting, outcome, key=attrgetter("merit"))
        if self._may_set_priority and not self.best.is_full:
            # Priorities change how the waves overlap, and so which order is best.
            for outcome, urgency in product(self._fitting[: max(1, schedules // _ORDERS_PER_PRIORITY)], URGENCIES):
                self._consider(self._with_priority(outcome, urgency), log)

    def _consider(self, outcome: _Outcome, log: Channel) -> None:
        if log and outcome.settings:
            fields = attrs.asdict(outcome.settings) | {"urgency": outcome.urgency and attrs.asdict(outcome.urgency)}
            log("post-ra", loop=self._loop.header.name, cycles=outcome.runs[0].cycles, **fields)
        pairs = zip(outcome.runs, self._as_built.runs, strict=True)
        is_safe = all(ours.cycles <= old.cycles * NOISE for ours, old in pairs)
        if is_safe and outcome.merit < min(self.best.merit, self._as_built.merit * _WORTHWHILE):
            self.best = outcome

    def _timed(self, settings: BlockSettings | None, blocks: Mapping[asm.Block, Scheduled]) -> _Outcome:
        code = self._padder.padded({block: each.body() for block, each in blocks.items()})
        trips = self._trips_with(code)
        runs = [trip.run(self._occupancy, trips=FEW_TRIPS) for trip in trips]
        lone = trips[0].run(trips=_LONE_TRIPS) if self._occupancy.waves > 1 else runs[0]
        return _Outcome(settings, blocks, code, runs, lone.cycles)

    def _with_priority(self, outcome: _Outcome, urgency: Urgency) -> _Outcome:
        """A lone wave has no other to go before, so its time is taken to stay."""
        blocks = {block: attrs.evolve(each, urgency=urgency) for block, each in outcome.blocks.items()}
        code = {block: urgency.applied(each, self._padder.timing) for block, each in outcome.code.items()}
        runs = [trip.run(self._occupancy, trips=FEW_TRIPS) for trip in self._trips_with(code)]
        return attrs.evolve(outcome, blocks=blocks, code=code, runs=runs, urgency=urgency)

    def _trips_with(self, code: Code) -> list[asm.Trip]:
        return [attrs.evolve(trip, operations=self._operations(trip, code)) for trip in self._trips]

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
