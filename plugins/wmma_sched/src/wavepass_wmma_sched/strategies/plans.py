"""`strategy=best` for a loop of LLVM IR: the few schedules that are worth building, best first.

A plan is judged with every wave that its registers leave on the SIMD. Effort is counted in nodes scheduled, never in
seconds, so the same input always gives the same output.
"""

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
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
from wavepass_wmma_sched.ordering.wmma_orders import chain_orders, has_phases, wmma_orders
from wavepass_wmma_sched.strategies.room import Room
from wavepass_wmma_sched.strategies.schedule import Schedule

_LONE_WEIGHT = 0.25
_ALLOCATOR_WASTE = 16
"""VGPRs that LLVM needs beyond those that are live."""
_MORE_WASTE = 4
_HEADROOM = 40
_CROWDING_PRICE = 0.04
"""A plan with less than `_HEADROOM` to spare is the more likely to spill, and so to waste a build."""
_SECOND_EFFORT = 3
_COMFORT = 16
_GOOD_ENOUGH = 1.02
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
    slack: int = 64
    """The most VGPRs that it takes beyond the fewest that its order needs."""
    prefetch: bool = True
    load_lead: int = 0
    matrix_first: bool = False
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
        price *= 1 + _CROWDING_PRICE * max(0, 1 - (self.limit - self.schedule.vgprs) / _HEADROOM)
        return merit(self.cycles, self.schedule.cycles) * price


class Planner:
    def __init__(self, graph: IrGraph, room: Room, log: Channel, *, pipelining: bool) -> None:
        self.graph, self.room, self.log = graph, room, log
        self.orders = list(dict.fromkeys([*wmma_orders(graph), *chain_orders(graph)]))
        self.chain_orders = [self.orders.index(order) for order in chain_orders(graph)]
        self.deferrable = len(graph.wmmas) if pipelining else 0
        self.barriers = [index for index, node in enumerate(graph.nodes) if node.is_barrier and pipelining]
        self.bound = sum(graph.operations[node].latency for node in graph.wmmas)
        self.has_phases = has_phases(graph)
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

    def leave_room(self, plan: Plan, spilled: int) -> None:
        """Plan again, since the build of `plan` spilled so many VGPRs, or lost a wave."""
        self.waste = max(self.waste, plan.limit - plan.schedule.vgprs + min(spilled, _HEADROOM) + _MORE_WASTE)
        self._seen.clear()
        recipes, self.plans, self.effort = [each.recipe for each in self.ranked()], {}, _SECOND_EFFORT
        for recipe in recipes:
            self.consider(recipe)
            self.consider(attrs.evolve(recipe, deferred=recipe.deferred // 2))
        self.effort = 1
        self.consider(attrs.evolve(plan.recipe, limit=self.room.limit_for(plan.limit + 1)))

    def search(self, stock_vgprs: int | None, effort: int, *, keeps_waves: bool = False) -> None:
        """Model so many schedules: some of each kind first, and then the best with one setting changed at a time."""
        self.effort, limits = effort, self.room.limits()
        fewest = min(self._floor(Recipe(0, order)) for order in (0, self.chain_orders[-1])) + self.waste
        if fewest > limits[-1] and stock_vgprs:
            # Stock spills too, then. Only a build can tell which spills less.
            self.waste, fewest = self.waste - (fewest - limits[-1]), limits[-1]
        limits = [limit for limit in limits if limit >= fewest] or limits[-1:]
        usual = next((index for index, limit in enumerate(limits) if limit >= (stock_vgprs or 0)), len(limits) - 1)
        limits = [limits[usual], *limits[max(0, usual - 1) : usual], *limits[usual + 1 : usual + 2 - keeps_waves]]
        if self.room.occupancy(limits[0]).waves == 1:
            limits.sort()
        for recipe in self._openings(limits):
            self.consider(recipe)
        for setting, values in (*self._settings(limits), *self._settings(limits)):
            for centre in self.ranked()[:1]:
                if centre.schedule.cycles <= self.bound * _GOOD_ENOUGH:
                    return
                for value in values(centre.recipe):
                    self.consider(attrs.evolve(centre.recipe, **{setting: value}))

    def _openings(self, limits: Sequence[int]) -> Iterator[Recipe]:
        """Those most often best come first."""
        graph, most = self.graph, self.deferrable
        bases = [Recipe(limit, matrix_first=graph.timing.issue > 1 and not self.has_phases) for limit in limits]
        cuts = [attrs.evolve(bases[0], cut=cut, feeders="alu") for cut in self._cuts()]
        # Attention has less use for a deep rotation, and fewer registers to spare.
        depths = (most // 4, most // 8, 0) if self.has_phases else (most // 2, most // 4, most // 8, 0)
        orders = (0, self.chain_orders[-1]) if not self.has_phases else (self.chain_orders[-1], 0)

        def deepest(base: Recipe, orders: Sequence[int], depths: Sequence[int]) -> list[Recipe]:
            recipes = [attrs.evolve(base, order=order, deferred=depth) for depth in depths for order in orders]
            return list(islice((each for spare in (_COMFORT, 0) for each in recipes if self._size(each, spare)), 1))

        yield from deepest(bases[0], orders, depths)
        yield from cuts[:1]
        for base in bases[1:2]:
            yield from deepest(base, orders, depths)
        yield from deepest(bases[0], orders, depths[1:])
        yield from cuts[1:3]
        yield from deepest(bases[0], orders[1:], depths)
        for base in bases[1:]:
            yield from (attrs.evolve(each, limit=base.limit) for each in cuts[:2])
        for base in bases[2:]:
            yield from deepest(base, orders, depths)

    def _cuts(self) -> list[int]:
        """The barriers at which to cut the loop, so that global loads have the rest of a trip to arrive in."""
        graph = self.graph
        loads = [node for node, each in enumerate(graph.operations) if each.unit is Unit.LOAD]
        uses = sorted(min(graph.readers[load], default=graph.size) for load in loads)
        cuts = [bisect(self.barriers, use) - 1 for use in uses]
        return [cut for cut in dict.fromkeys(cuts) if cut >= 0]

    def _settings(self, limits: Sequence[int]) -> Iterator[tuple[str, Callable[[Recipe], Sequence[Any]]]]:
        """Roughly in order of how much each matters."""
        most, eighth = self.deferrable, max(1, self.deferrable // 8)

        def near(recipe: Recipe) -> list[int]:
            return [depth for step in (2, -1, 1) if 0 <= (depth := recipe.deferred + step * eighth) <= most]

        yield "deferred", near
        yield "matrix_first", lambda _: (False, True)
        yield "feeders", lambda _: ("none", "alu")
        yield "order", lambda _: (*range(len(self.orders))[1:3], *self.chain_orders)
        yield "slack", lambda _: (24, 128)
        yield "cut", lambda _: (None, *range(len(self.barriers)))
        yield "deferred", lambda _: range(0, most + 1, eighth)
        yield "order", lambda _: range(len(self.orders))
        yield "limit", lambda _: limits
        yield "feeders", lambda _: ("loads",)
        yield "load_lead", lambda _: (0, 32, 80)
        yield "prefetch", lambda _: (False, True)
        yield "kinds_apart", lambda _: (False, True)

    def consider(self, recipe: Recipe) -> None:
        if recipe not in self.plans and self.effort > 0:
            self.plans[recipe] = plan = self.plan(recipe)
            if plan and self.log:
                fields = {"cycles": plan.cycles, "lone_cycles": plan.schedule.cycles, "vgprs": plan.schedule.vgprs}
                self.log("candidate", line=self.graph.block.line, **attrs.asdict(recipe), **fields)

    def _floor(self, recipe: Recipe) -> int:
        prepared = self._prepare(recipe)
        return max(prepared[1].profile(prepared[2])) + self.graph.resident_vgprs if prepared else self.room.ceiling

    def _size(self, recipe: Recipe, spare: int = 0) -> int:
        """The VGPRs that the scheduler may fill; 0 if `recipe` cannot be followed with so many to `spare`."""
        floor, available = self._floor(recipe), recipe.limit - self.waste
        if not (prepared := self._prepare(recipe)) or floor + spare > available:
            return 0
        size = min(floor + recipe.slack, max(available - _COMFORT, min(available, floor + _COMFORT)))
        sizes = (each for each in (size, floor + _COMFORT, floor) if each <= size)
        return next(
            (each for each in sizes if agpr_nodes(self.graph, prepared[2], each, self.room.target) is not None), 0
        )

    def plan(self, recipe: Recipe) -> Plan | None:
        if not (size := self._size(recipe)) or not (prepared := self._prepare(recipe)):
            return None
        graph, (staged, ranges, start) = self.graph, prepared
        tactics = Tactics(recipe.load_lead, kinds_apart=recipe.kinds_apart, matrix_first=recipe.matrix_first)
        if (key := (tuple(staged.stage), tuple(start), size, tactics)) not in self._seen:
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
        key = (recipe.order, recipe.deferred, recipe.cut, recipe.feeders, recipe.prefetch)
        if key not in self._starts:
            self._starts[key] = self._start(recipe)
        return self._starts[key]

    def _start(self, recipe: Recipe) -> tuple[StagedGraph[IrGraph], LiveRanges, list[int]] | None:
        graph, order = self.graph, self.orders[recipe.order]
        seeds = [*order[len(order) - recipe.deferred :], *([] if recipe.cut is None else [self.barriers[recipe.cut]])]
        deferred = deferral(graph, seeds, recipe.feeders)
        if deferred is None:
            return None
        ranges = LiveRanges(staged := StagedGraph(graph, deferred))
        return staged, ranges, min_pressure_order(staged, ranges, order, prefetch=recipe.prefetch)


def _is_like(plan: Plan, other: Plan) -> bool:
    """Whether its build would most likely come out the same."""
    shapes = [(each.recipe.order, each.limit, len(each.schedule.deferred)) for each in (plan, other)]
    return shapes[0] == shapes[1] and abs(plan.schedule.vgprs - other.schedule.vgprs) < 2 * _MORE_WASTE
