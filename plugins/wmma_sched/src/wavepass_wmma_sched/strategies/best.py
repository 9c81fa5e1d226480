"""`strategy=best`: try several schedules, changing one setting at a time, and keep the one that models fastest.

Effort is counted in nodes scheduled, never in seconds, so the same input always gives the same output.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from random import Random
from typing import Any

import attrs

from wavepass import Channel
from wavepass.targets import Unit
from wavepass_wmma_sched.dag.mir.graph import MirGraph
from wavepass_wmma_sched.hints.allocation import allocate, extent
from wavepass_wmma_sched.hints.register_hazards import after_allocation, clauses_fit
from wavepass_wmma_sched.ordering.list_scheduler import Tactics, list_schedule
from wavepass_wmma_sched.ordering.min_pressure import min_pressure_order
from wavepass_wmma_sched.ordering.pressure import LiveRanges
from wavepass_wmma_sched.ordering.replay import replay
from wavepass_wmma_sched.ordering.stages import Feeders, StagedGraph, deferral
from wavepass_wmma_sched.ordering.vgpr_ration import VgprRation
from wavepass_wmma_sched.ordering.wmma_orders import wmma_orders
from wavepass_wmma_sched.strategies.schedule import Schedule
from wavepass_wmma_sched.strategies.upstream import mutation_edges

_LARGEST_ALLOCATED = 3000
"""Choosing VGPRs takes quadratic time, so larger regions leave it to LLVM."""
_WANDERING_STEPS = 200
_GOOD_ENOUGH = 1.02
_PEELING_PRICE = 1.005
"""Peeling doubles the loop's code, so it has to pay."""
_BRIM_PRICE = 1.03
"""LLVM now and then needs a VGPR more than planned, so the last two have to pay as well."""


@attrs.frozen
class Recipe:
    order: int = 0
    """Which order of the WMMAs."""
    deferred: int = 0
    """How many WMMAs run in the next trip."""
    feeders: Feeders = "none"
    tied: bool = False
    """With the upstream mutation's edges."""
    prefetch: bool = True
    slack: int = 0
    """VGPRs that the scheduler leaves unused, so that the allocator has a choice."""
    reserve: int = 0
    load_lead: int = 0
    wait_delay: int = 0
    quiet_before_drain: bool = True
    kinds_apart: bool = False


@attrs.frozen
class Goal:
    limit: int
    """VGPRs for the whole wave."""
    effort: int
    vgpr_price: float
    """How many cycles one VGPR is worth, within the limit."""
    pipelining: bool
    hints: bool


class Search:
    def __init__(self, graph: MirGraph, goal: Goal, log: Channel) -> None:
        self.graph, self.orders, self.goal, self.log = graph, wmma_orders(graph), goal, log
        self.effort = goal.effort
        self.deferrable = len(graph.wmmas) if goal.pipelining and graph.is_loop else 0
        self.has_global_loads = any(operation.unit is Unit.LOAD for operation in graph.operations)
        self.recipe = Recipe()
        self.best: Schedule[MirGraph] | None = None
        self.tried: set[Recipe] = set()
        self.starts: dict[object, tuple[StagedGraph[MirGraph], LiveRanges, list[int]] | None] = {}
        self.seen: set[object] = set()

    def run(self) -> Schedule[MirGraph]:
        self.consider(Recipe(deferred=min(12, self.deferrable // 2)))
        self.consider(Recipe(), at_any_cost=self.best is None or self.best.vgprs > self.goal.limit)
        if not self.graph.is_loop:
            self.consider(Recipe(order=len(self.orders) - 1, tied=True))
        for deferred in (self.deferrable // 2, self.deferrable) if self.has_global_loads else ():
            self.consider(Recipe(deferred=deferred, feeders="loads"))
            self.consider(Recipe(deferred=deferred, feeders="loads", prefetch=False))
        for order in range(len(self.orders)):
            if self.best and self.best.vgprs > self.goal.limit:
                self.consider(Recipe(order, prefetch=False, slack=self.goal.limit), at_any_cost=order < 2)
        self._descend()
        self._sweep()
        self._descend()
        self._wander()
        assert self.best is not None
        return self.best

    def _descend(self) -> None:
        for setting, values in self._settings():
            centre = self.recipe
            for value in values:
                self.consider(attrs.evolve(centre, **{setting: value}))

    def _sweep(self) -> None:
        """How much can be deferred within the limit depends on the order, so these two are also tried together."""
        centre = self.recipe
        for eighths, order in product((5, 6), range(min(4, len(self.orders)))):
            self.consider(attrs.evolve(centre, order=order, deferred=self.deferrable * eighths // 8, slack=0))

    def _wander(self) -> None:
        """Spend what effort is left on changing several settings at once, which gets out of local minima."""
        chance = Random(0)
        pipe_cycles = sum(self.graph.operations[node].latency for node in self.graph.wmmas)
        for _ in range(_WANDERING_STEPS):
            if self.effort <= 0 or (self.best and self._cost(self.best) <= (0, pipe_cycles * _GOOD_ENOUGH)):
                return
            changes = chance.sample(list(self._settings()), 3)
            self.consider(attrs.evolve(self.recipe, **{setting: chance.choice(values) for setting, values in changes}))

    def _settings(self) -> Iterator[tuple[str, Sequence[Any]]]:
        """Roughly in order of how much each matters. Each is worked out once the one before has been tried."""
        most = self.deferrable

        def depths(*choices: int) -> list[int]:
            return sorted({max(0, min(choice, most)) for choice in choices})

        yield "order", range(min(2, len(self.orders)))
        yield "deferred", depths(0, 4, 16, most // 4, most // 2, 3 * most // 4, most)
        yield "order", range(len(self.orders))
        yield "feeders", ("none", "alu", "loads") if self.has_global_loads else ("none", "alu")
        yield "kinds_apart", (False, True)
        yield "quiet_before_drain", (False, True)
        yield "deferred", depths(*(self.recipe.deferred + step for step in (-4, -2, 2, 4)))
        yield "wait_delay", (0, 24) if self.graph.lagging_waits else (0,)
        yield "load_lead", (0, 32, 80)
        unused = max(self.recipe.slack, self.goal.limit - self.best.vgprs if self.best else 0)
        steps = (4, 16) if self.graph.is_loop else (4, 16, 32, 48, 64, 96)
        yield "slack", (0, *(unused + step for step in steps))
        yield "reserve", (0, 16, 48)
        yield "prefetch", (False, True)
        yield "deferred", depths(self.recipe.deferred - 1, self.recipe.deferred + 1)

    def _cost(self, schedule: Schedule[MirGraph]) -> tuple[int, float]:
        """Staying within the limit comes before any speed."""
        cycles = schedule.cycles * (_PEELING_PRICE if schedule.deferred else 1)
        cycles *= _BRIM_PRICE if schedule.vgprs > self.goal.limit - 2 else 1
        return max(0, schedule.vgprs - self.goal.limit), cycles + self.goal.vgpr_price * schedule.vgprs

    def _beats_best(self, schedule: Schedule[MirGraph]) -> bool:
        return self.best is None or self._cost(schedule) < self._cost(self.best)

    def consider(self, recipe: Recipe, *, at_any_cost: bool = False) -> None:
        """Schedule by `recipe`, and keep the result in `best` if it is the best so far."""
        if recipe in self.tried or (self.effort <= 0 and not at_any_cost):
            return
        self.tried.add(recipe)
        if not (prepared := self._prepare(recipe)):
            return
        graph, limit, (staged, ranges, start) = self.graph, self.goal.limit, prepared
        ration = VgprRation(ranges, start, limit - graph.resident_vgprs - recipe.slack, recipe.reserve)
        tactics = Tactics(recipe.load_lead, recipe.wait_delay, recipe.quiet_before_drain, recipe.kinds_apart)
        is_hopeless = self.best and ration.floor + graph.resident_vgprs > max(limit, self.best.vgprs - 1)
        if is_hopeless or not self._is_new(id(staged), ration.size, recipe.reserve, tactics):
            return
        self.effort -= graph.size
        schedule = ideal = Schedule.within(staged, ration, tactics)
        if not self._is_new(frozenset(ideal.deferred), tuple(ideal.order)):
            return
        if self.goal.hints and graph.size <= _LARGEST_ALLOCATED and self._beats_best(ideal):
            self.effort -= graph.size * 3 // 2
            schedule = _allocated(ideal, limit, tactics)
        if self.log:
            fields = {"cycles": schedule.cycles, "vgprs": schedule.vgprs, "allocated": schedule is not ideal}
            self.log("candidate", line=graph.region.header.line, **attrs.asdict(recipe), **fields)
        if self._beats_best(schedule):
            self.best, self.recipe = schedule, recipe
        if schedule.vgprs > limit >= ideal.vgprs and ration.size > ration.floor:
            # The values fit, but not their shapes. That is this schedule's trouble, so its neighbours start afresh.
            roomier = attrs.evolve(recipe, slack=max(recipe.slack + 2, schedule.vgprs - ideal.vgprs))
            self.consider(roomier, at_any_cost=at_any_cost)
            self.recipe = recipe if self.recipe == roomier else self.recipe

    def _is_new(self, *key: object) -> bool:
        is_new = key not in self.seen
        self.seen.add(key)
        return is_new

    def _prepare(self, recipe: Recipe) -> tuple[StagedGraph[MirGraph], LiveRanges, list[int]] | None:
        """None if the work to defer cannot move."""
        key = (
            recipe.order,
            recipe.tied,
            recipe.deferred,
            recipe.deferred and recipe.feeders,
            recipe.prefetch and self.has_global_loads,
        )
        if key not in self.starts:
            wmmas, self.starts[key] = self.orders[recipe.order], None
            deferred = deferral(self.graph, wmmas[len(wmmas) - recipe.deferred :], recipe.feeders)
            if deferred is not None:
                self.effort -= self.graph.size // 4
                staged = StagedGraph(
                    self.graph, deferred, mutation_edges(self.graph, Channel("")) if recipe.tied else ()
                )
                ranges = LiveRanges(staged)
                self.starts[key] = staged, ranges, min_pressure_order(staged, ranges, wmmas, prefetch=recipe.prefetch)
        return self.starts[key]


def _allocated(ideal: Schedule[MirGraph], limit: int, tactics: Tactics) -> Schedule[MirGraph]:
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
    order = list_schedule(bound, ideal.order, hazards, VgprRation(LiveRanges(bound, ()), ideal.order, 0), tactics)
    second = attrs.evolve(first, order=order, trace=replay(graph, order, hazards))
    return second if second.cycles < first.cycles and clauses_fit(graph, order, placement) else first
