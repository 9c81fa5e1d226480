"""The search for a region of MIR, which also chooses its VGPRs. It is judged by one wave's cycles."""

from collections.abc import Iterable, Iterator
from itertools import product
from random import Random

import attrs

from wavepass import Channel
from wavepass_wmma_sched.graph import Edge
from wavepass_wmma_sched.mir.graph import MirGraph
from wavepass_wmma_sched.schedule.allocation import allocate, extent
from wavepass_wmma_sched.schedule.list_scheduler import list_schedule
from wavepass_wmma_sched.schedule.pressure import LiveRanges
from wavepass_wmma_sched.schedule.pressure_tracker import PressureTracker
from wavepass_wmma_sched.schedule.register_hazards import after_allocation, clauses_fit
from wavepass_wmma_sched.schedule.replay import replay
from wavepass_wmma_sched.schedule.result import Schedule
from wavepass_wmma_sched.schedule.settings import ScheduleSettings
from wavepass_wmma_sched.schedule.stages import StagedGraph
from wavepass_wmma_sched.schedule.upstream import mutation_edges
from wavepass_wmma_sched.schedule.wmma_orders import wmma_orders
from wavepass_wmma_sched.search.search import GOOD_ENOUGH, PEELING_PRICE, Move, Search, vary

_LARGEST_ALLOCATED = 3000
"""Choosing VGPRs takes quadratic time, so larger regions leave it to LLVM."""
_RANDOM_MOVES = 200
"""Settings that were tried before cost no effort, so something else must end the search."""
_NEAR_LIMIT_PRICE = 1.03
"""LLVM now and then needs a VGPR more than planned, so add 3% to a schedule that is within two of the limit."""
_LOGGED = "order deferred feeders tied prefetch unused reserve load_lead wait_delay quiet_before_drain kinds_apart"


@attrs.frozen
class Goal:
    limit: int
    """VGPRs for the whole wave."""
    effort: int
    vgpr_price: float
    """How many cycles one VGPR is worth, within the limit."""
    pipelining: bool
    hints: bool


class MirSearch(Search[MirGraph]):
    def __init__(self, graph: MirGraph, goal: Goal, log: Channel) -> None:
        super().__init__(graph, wmma_orders(graph), log, pipelining=goal.pipelining)
        self.goal = goal
        self.best: Schedule[MirGraph] | None = None
        self._settings, self._spent = ScheduleSettings(), 0
        self._seen: set[object] = set()

    @property
    def effort(self) -> int:
        """What is left. A starting order costs a quarter of a schedule."""
        return self.goal.effort - self._spent - sum(map(bool, self.starts.values())) * (self.graph.size // 4)

    def best_schedule(self) -> Schedule[MirGraph]:
        self.run()
        assert self.best is not None
        return self.best

    def best_settings(self) -> ScheduleSettings:
        return self._settings

    def tied_edges(self) -> Iterable[Edge]:
        return mutation_edges(self.graph, Channel(""))

    def try_first_guesses(self) -> None:
        self.consider(ScheduleSettings(deferred=min(12, self.deferrable // 2)))
        self.consider(ScheduleSettings(), at_any_cost=self.best is None or self.best.vgprs > self.goal.limit)
        if not self.graph.is_loop:
            self.consider(ScheduleSettings(order=len(self.orders) - 1, tied=True))
        for deferred in (self.deferrable // 2, self.deferrable) if self.has_global_loads else ():
            self.consider(ScheduleSettings(deferred=deferred, feeders="loads"))
            self.consider(ScheduleSettings(deferred=deferred, feeders="loads", prefetch=False))
        for order in range(len(self.orders)):
            if self.best and self.best.vgprs > self.goal.limit:
                tightest = ScheduleSettings(order=order, prefetch=False, unused=self.goal.limit)
                self.consider(tightest, at_any_cost=order < 2)

    def moves(self) -> Iterator[Move]:
        yield from self._single_changes()
        # How much can be deferred within the limit depends on the order, so these two are also tried together.
        pairs = product((5, 6), range(min(4, len(self.orders))))
        yield [{"order": order, "deferred": self.deferrable * eighths // 8, "unused": 0} for eighths, order in pairs]
        yield from self._single_changes()
        # Changing several settings at once gets out of local minima.
        chance = Random(0)
        for _ in range(_RANDOM_MOVES):
            if self.effort <= 0 or (self.best and self._cost(self.best) <= (0, self.bound * GOOD_ENOUGH)):
                return
            changes = [chance.choice(list(move)) for move in chance.sample(list(self._single_changes()), 3)]
            yield [changes[0] | changes[1] | changes[2]]

    def _single_changes(self) -> Iterator[Move]:
        """Roughly in order of how much each matters."""
        most = self.deferrable

        def depths(*choices: int) -> Move:
            return vary("deferred", sorted({max(0, min(choice, most)) for choice in choices}))

        yield vary("order", range(min(2, len(self.orders))))
        yield depths(0, 4, 16, most // 4, most // 2, 3 * most // 4, most)
        yield vary("order", range(len(self.orders)))
        yield vary("feeders", ("none", "alu", "loads") if self.has_global_loads else ("none", "alu"))
        yield vary("kinds_apart", (False, True))
        yield vary("quiet_before_drain", (False, True))
        yield depths(*(self._settings.deferred + step for step in (-4, -2, 2, 4)))
        yield vary("wait_delay", (0, 24) if self.graph.lagging_waits else (0,))
        yield vary("load_lead", (0, 32, 80))
        unused = max(self._settings.unused, self.goal.limit - self.best.vgprs if self.best else 0)
        steps = (4, 16) if self.graph.is_loop else (4, 16, 32, 48, 64, 96)
        yield vary("unused", (0, *(unused + step for step in steps)))
        yield vary("reserve", (0, 16, 48))
        yield vary("prefetch", (False, True))
        yield depths(self._settings.deferred - 1, self._settings.deferred + 1)

    def _cost(self, schedule: Schedule[MirGraph]) -> tuple[int, float]:
        """Staying within the limit comes before any speed."""
        cycles = schedule.cycles * (PEELING_PRICE if schedule.deferred else 1)
        cycles *= _NEAR_LIMIT_PRICE if schedule.vgprs > self.goal.limit - 2 else 1
        return max(0, schedule.vgprs - self.goal.limit), cycles + self.goal.vgpr_price * schedule.vgprs

    def _beats_best(self, schedule: Schedule[MirGraph]) -> bool:
        return self.best is None or self._cost(schedule) < self._cost(self.best)

    def consider(self, settings: ScheduleSettings, *, at_any_cost: bool = False) -> None:
        if (self.effort <= 0 and not at_any_cost) or not self._is_new(settings) or not (start := self.start(settings)):
            return
        graph, limit = self.graph, self.goal.limit
        tracker = PressureTracker(
            start.ranges, start.order, limit - graph.resident_vgprs - settings.unused, settings.reserve
        )
        is_hopeless = self.best and start.vgprs > max(limit, self.best.vgprs - 1)
        if is_hopeless or not self._is_new(start, tracker.size, settings.reserve, settings.priorities):
            return
        self._spent += graph.size
        schedule = ideal = Schedule.within(start.staged, tracker, settings)
        if not self._is_new(frozenset(ideal.deferred), tuple(ideal.order)):
            return
        if self.goal.hints and graph.size <= _LARGEST_ALLOCATED and self._beats_best(ideal):
            self._spent += graph.size * 3 // 2
            schedule = _allocated(ideal, limit, settings)
        if self.log:
            fields = {name.replace("unused", "slack"): each for name, each in settings.record(_LOGGED.split()).items()}
            fields |= {"cycles": schedule.cycles, "vgprs": schedule.vgprs, "allocated": schedule is not ideal}
            self.log("candidate", line=graph.region.header.line, **fields)
        if self._beats_best(schedule):
            self.best, self._settings = schedule, settings
        if schedule.vgprs > limit >= ideal.vgprs and tracker.size > tracker.floor:
            # Pressure fits, but contiguous allocation does not. Other schedules may not need the same margin.
            roomier = attrs.evolve(settings, unused=max(settings.unused + 2, schedule.vgprs - ideal.vgprs))
            self.consider(roomier, at_any_cost=at_any_cost)
            self._settings = settings if self._settings == roomier else self._settings

    def _is_new(self, *key: object) -> bool:
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new


def _allocated(ideal: Schedule[MirGraph], limit: int, settings: ScheduleSettings) -> Schedule[MirGraph]:
    """With VGPRs chosen. The stalls that sharing them causes are then known, so it is scheduled once more."""
    graph = ideal.staged.graph
    placement = allocate(ideal.staged, ideal.order, ideal.trace, limit)
    hazards, edges = after_allocation(ideal.staged, ideal.order, placement)
    first = attrs.evolve(
        ideal, trace=replay(graph, ideal.order, hazards), vgprs=extent(graph, placement), placement=placement
    )
    if first.cycles <= ideal.cycles + 1 or first.vgprs > limit:
        return first
    bound = StagedGraph(graph, set(ideal.deferred), edges)
    order = list_schedule(bound, ideal.order, hazards, PressureTracker(LiveRanges(bound, ()), ideal.order, 0), settings)
    second = attrs.evolve(first, order=order, trace=replay(graph, order, hazards))
    return second if second.cycles < first.cycles and clauses_fit(graph, order, placement) else first
