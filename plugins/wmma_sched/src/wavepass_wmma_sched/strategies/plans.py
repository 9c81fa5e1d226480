"""`strategy=best` for a loop of LLVM IR: the few schedules that are worth building, best first.

A plan is judged with every wave that its registers leave on the SIMD. Effort is counted in nodes scheduled, never in
seconds, so the same input always gives the same output.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from wavepass import Channel
from wavepass.targets import Unit
from wavepass_wmma_sched.dag.ir.graph import IrGraph
from wavepass_wmma_sched.hints.accumulators import agpr_nodes
from wavepass_wmma_sched.ordering.list_scheduler import Tactics
from wavepass_wmma_sched.ordering.min_pressure import min_pressure_order
from wavepass_wmma_sched.ordering.pressure import LiveRanges
from wavepass_wmma_sched.ordering.stages import Feeders, StagedGraph, deferral
from wavepass_wmma_sched.ordering.throughput import throughput
from wavepass_wmma_sched.ordering.vgpr_ration import VgprRation
from wavepass_wmma_sched.ordering.wmma_orders import chain_orders, first_phase, wmma_orders
from wavepass_wmma_sched.strategies.room import Room
from wavepass_wmma_sched.strategies.schedule import Schedule

_LONE_WEIGHT = 0.25
_ALLOCATOR_WASTE = 16
"""VGPRs that LLVM needs beyond those that are live."""
_MORE_WASTE = 8
_VGPR_PRICE = 0.0001
_PEELING_PRICE = 1.005


def merit(cycles: float, lone_cycles: float) -> float:
    """Lower is better. A SIMD's throughput counts most, but a small launch leaves a wave alone."""
    return float(cycles ** (1 - _LONE_WEIGHT) * lone_cycles**_LONE_WEIGHT)


@attrs.frozen
class Recipe:
    limit: int
    """VGPRs for the whole wave, AGPRs included."""
    order: int = 0
    """Which order of the matrix instructions."""
    deferred: int = 0
    """How many of them run in the next trip."""
    cut: int | None = None
    """The first barrier that runs in the next trip, with all that follows it."""
    feeders: Feeders = "none"
    is_late: bool = False
    """What is deferred runs after the next trip's first products, beside the VALU work on those."""
    slack: int = 64
    """The most VGPRs that it takes beyond the fewest that its order needs."""
    prefetch: bool = True
    load_lead: int = 0
    matrix_first: bool = False
    wait_delay: int = 0
    kinds_apart: bool = False


@attrs.frozen(eq=False)
class Plan:
    recipe: Recipe
    schedule: Schedule[IrGraph]
    limit: int
    """The VGPRs that LLVM may use without costing a wave."""
    waves: int
    cycles: float
    """The SIMD's, for one trip of one wave."""
    in_agprs: frozenset[int]

    @property
    def cost(self) -> float:
        price = (1 + _VGPR_PRICE * self.schedule.vgprs) * (_PEELING_PRICE if self.schedule.deferred else 1)
        return merit(self.cycles, self.schedule.cycles) * price


class Planner:
    def __init__(self, graph: IrGraph, room: Room, log: Channel, *, pipelining: bool) -> None:
        self.graph, self.room, self.log = graph, room, log
        self.orders = list(dict.fromkeys([*wmma_orders(graph), *chain_orders(graph)]))
        self.chain_orders = [self.orders.index(order) for order in chain_orders(graph)]
        self.deferrable = len(graph.wmmas) if pipelining else 0
        self.barriers = [index for index, node in enumerate(graph.nodes) if node.is_barrier and pipelining]
        self.first_phase = first_phase(graph)
        self.plans: dict[Recipe, Plan | None] = {}
        self.effort = 0
        self.waste = _ALLOCATOR_WASTE
        self._built: list[Plan] = []
        self._starts: dict[object, tuple[StagedGraph[IrGraph], LiveRanges, list[int]] | None] = {}
        self._seen: dict[object, Plan | None] = {}

    def ranked(self) -> list[Plan]:
        return sorted(dict.fromkeys(filter(None, self.plans.values())), key=lambda plan: plan.cost)

    def as_written(self) -> Plan:
        schedule = Schedule.as_written(self.graph)
        return self._judged(Recipe(self.room.budget), schedule, frozenset())

    def next_plan(self) -> Plan | None:
        """The best that has not been built, and is unlike those that have."""
        fitting = (each for each in self.ranked() if each.schedule.vgprs + self.waste <= each.limit)
        if plan := next((each for each in fitting if not any(_is_like(each, old) for old in self._built)), None):
            self._built.append(plan)
        return plan

    def learn(self, plan: Plan, *, is_crowded: bool) -> None:
        """`is_crowded`: its build spilled, or lost a wave."""
        if is_crowded:
            self.waste = max(self.waste, plan.limit - plan.schedule.vgprs) + _MORE_WASTE
            self._seen.clear()
            recipes, self.plans, self.effort = [each.recipe for each in self.ranked()], {}, 3
            for recipe in recipes:
                self.consider(recipe)
                self.consider(attrs.evolve(recipe, limit=self.room.limit_for(recipe.limit + 1)))

    def search(self, stock_vgprs: int | None, effort: int) -> None:
        """Model so many schedules: some of each kind first, and then the best with one setting changed at a time."""
        self.effort, limits = effort, self.room.limits()
        fewest = min(self._floor(Recipe(0, order)) for order in (0, self.chain_orders[-1])) + self.waste
        usual = limits.index(self.room.limit_for(max(stock_vgprs or 0, fewest)))
        limits = [limits[usual], *limits[max(0, usual - 1) : usual], *limits[usual + 1 : usual + 2]]
        for recipe in self._openings(limits):
            self.consider(recipe)
        for _ in range(2):
            for setting, values in self._settings(limits):
                for centre in self.ranked()[:1]:
                    for value in values:
                        self.consider(attrs.evolve(centre.recipe, **{setting: value}))

    def _openings(self, limits: Sequence[int]) -> Iterator[Recipe]:
        most = self.deferrable
        base = Recipe(limits[0], matrix_first=self.graph.timing.issue > 1)
        for deferred in (most // 2, most // 4, 0):
            yield attrs.evolve(base, deferred=deferred)
            yield attrs.evolve(base, deferred=deferred, order=self.chain_orders[-1])
            if self.first_phase:
                yield attrs.evolve(base, deferred=deferred, is_late=True, feeders="alu")
        for cut in range(len(self.barriers)):
            yield attrs.evolve(base, cut=cut, feeders="alu")
        for limit in limits[1:]:
            yield attrs.evolve(base, limit=limit, deferred=most // 2)
            yield attrs.evolve(base, limit=limit)

    def _settings(self, limits: Sequence[int]) -> Iterator[tuple[str, Sequence[Any]]]:
        yield "deferred", [self.deferrable * eighths // 8 for eighths in range(9)]
        yield "order", range(len(self.orders))
        yield "matrix_first", (False, True)
        yield "feeders", ("none", "alu", "loads")
        yield "is_late", (False, True)
        yield "cut", (None, *range(len(self.barriers)))
        yield "limit", limits
        yield "slack", (16, 32, 64, 128)
        yield "load_lead", (0, 32, 80)
        yield "prefetch", (False, True)
        yield "kinds_apart", (False, True)
        yield "wait_delay", (0, 24)

    def consider(self, recipe: Recipe) -> None:
        if recipe not in self.plans and self.effort > 0:
            self.plans[recipe] = plan = self._plan(recipe)
            if plan and self.log:
                fields = {"cycles": plan.cycles, "lone_cycles": plan.schedule.cycles, "vgprs": plan.schedule.vgprs}
                self.log("candidate", line=self.graph.block.line, **attrs.asdict(recipe), **fields)

    def _floor(self, recipe: Recipe) -> int:
        prepared = self._prepare(recipe)
        return max(prepared[1].profile(prepared[2])) + self.graph.resident_vgprs if prepared else self.room.ceiling

    def _plan(self, recipe: Recipe) -> Plan | None:
        graph, floor, available = self.graph, self._floor(recipe), recipe.limit - self.waste
        if not (prepared := self._prepare(recipe)) or floor > available:
            return None
        (staged, ranges, start), size = prepared, min(available, floor + recipe.slack)
        if agpr_nodes(graph, start, size, self.room.target) is None:
            return None
        tactics = Tactics(recipe.load_lead, recipe.wait_delay, True, recipe.kinds_apart, recipe.matrix_first)
        if (key := (id(staged), size, tactics)) not in self._seen:
            self.effort -= 1
            schedule = Schedule.within(staged, VgprRation(ranges, start, size - graph.resident_vgprs), tactics)
            in_agprs = agpr_nodes(graph, schedule.order, schedule.vgprs, self.room.target)
            self._seen[key] = None if in_agprs is None else self._judged(recipe, schedule, in_agprs)
        return self._seen[key]

    def _judged(self, recipe: Recipe, schedule: Schedule[IrGraph], in_agprs: frozenset[int]) -> Plan:
        occupancy = self.room.occupancy(limit := self.room.limit_for(schedule.vgprs + self.waste))
        cycles = throughput(self.graph, schedule.order, schedule.trace, occupancy)
        return Plan(recipe, schedule, limit, occupancy.waves, cycles, in_agprs)

    def _prepare(self, recipe: Recipe) -> tuple[StagedGraph[IrGraph], LiveRanges, list[int]] | None:
        """None if the work to defer cannot move."""
        graph, order = self.graph, self.orders[recipe.order]
        seeds = [*order[len(order) - recipe.deferred :], *([] if recipe.cut is None else [self.barriers[recipe.cut]])]
        deferred = deferral(graph, seeds, recipe.feeders)
        prefetch = recipe.prefetch and any(each.unit is Unit.LOAD for each in graph.operations)
        lead = self.first_phase if recipe.is_late and deferred else 0
        if deferred is None:
            return None
        if (key := (recipe.order, deferred, prefetch, lead)) not in self._starts:
            ranges = LiveRanges(staged := StagedGraph(graph, deferred))
            self._starts[key] = staged, ranges, min_pressure_order(staged, ranges, order, prefetch=prefetch, lead=lead)
        return self._starts[key]


def _is_like(plan: Plan, other: Plan) -> bool:
    """Whether its build would most likely come out the same."""
    shapes = [(each.recipe.order, each.limit, len(each.schedule.deferred)) for each in (plan, other)]
    return shapes[0] == shapes[1] and abs(plan.schedule.vgprs - other.schedule.vgprs) < _MORE_WASTE
