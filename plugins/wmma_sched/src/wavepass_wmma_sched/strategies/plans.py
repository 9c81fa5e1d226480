"""A *recipe* for a loop of LLVM IR, and the *plan* that following it gives.

A plan is judged with every wave that its registers leave on the SIMD.
"""

from collections.abc import Sequence

import attrs

from wavepass_wmma_sched.dag.ir.graph import IrGraph
from wavepass_wmma_sched.hints.accumulators import agpr_nodes
from wavepass_wmma_sched.ordering.list_scheduler import Tactics
from wavepass_wmma_sched.ordering.min_pressure import min_pressure_order
from wavepass_wmma_sched.ordering.pressure import LiveRanges
from wavepass_wmma_sched.ordering.stages import Feeders, StagedGraph, deferral
from wavepass_wmma_sched.ordering.throughput import throughput
from wavepass_wmma_sched.ordering.vgpr_ration import VgprRation
from wavepass_wmma_sched.ordering.wmma_orders import chain_orders, wmma_orders
from wavepass_wmma_sched.strategies.room import Room
from wavepass_wmma_sched.strategies.schedule import Schedule

HEADROOM = 40
"""A plan with fewer VGPRs to spare is the more likely to spill, and so to waste a build."""
COMFORT = 16
"""VGPRs that the list scheduler needs to get loads ahead."""
_ALLOCATOR_WASTE = 16
_LONE_WEIGHT = 0.25
_CROWDING_PRICE = 0.04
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
        price *= 1 + _CROWDING_PRICE * max(0, 1 - (self.limit - self.schedule.vgprs) / HEADROOM)
        return merit(self.cycles, self.schedule.cycles) * price


@attrs.frozen(eq=False)
class _Start:
    staged: StagedGraph[IrGraph]
    ranges: LiveRanges
    order: Sequence[int]
    vgprs: int


class Drafter:
    def __init__(self, graph: IrGraph, room: Room) -> None:
        self.graph, self.room = graph, room
        by_chains = chain_orders(graph)
        self.orders = list(dict.fromkeys([*wmma_orders(graph), *by_chains]))
        self.chain_orders = list(map(self.orders.index, by_chains))
        """The last is the input's own."""
        self.barriers = [index for index, node in enumerate(graph.nodes) if node.is_barrier]
        self.waste = _ALLOCATOR_WASTE
        """VGPRs that LLVM needs beyond those that are live."""
        self._starts: dict[object, _Start | None] = {}
        self._plans: dict[object, Plan | None] = {}

    @property
    def drafted(self) -> int:
        return len(self._plans)

    def as_written(self) -> Plan:
        return self._judged(Recipe(self.room.budget), Schedule.as_written(self.graph), frozenset())

    def fewest_vgprs(self, recipe: Recipe) -> int:
        start = self._start(recipe)
        return start.vgprs if start else self.room.ceiling

    def size(self, recipe: Recipe, spare: int = 0) -> int:
        """The VGPRs that the scheduler may fill; 0 if `recipe` cannot be followed with so many to `spare`."""
        start, available = self._start(recipe), recipe.limit - self.waste
        if start is None or start.vgprs + spare > available:
            return 0
        modest = min(available, start.vgprs + COMFORT)
        size = min(start.vgprs + recipe.slack, max(available - COMFORT // 2, modest))
        for each in (size, min(size, modest), start.vgprs):
            if agpr_nodes(self.graph, start.order, each, self.room.target) is not None:
                return each
        return 0

    def plan(self, recipe: Recipe) -> Plan | None:
        if not (size := self.size(recipe)) or not (start := self._start(recipe)):
            return None
        tactics = Tactics(recipe.load_lead, kinds_apart=recipe.kinds_apart, matrix_first=recipe.matrix_first)
        if (key := (tuple(start.staged.stage), tuple(start.order), size, tactics, self.waste)) not in self._plans:
            ration = VgprRation(start.ranges, start.order, size - self.graph.resident_vgprs)
            schedule = Schedule.within(start.staged, ration, tactics)
            in_agprs = agpr_nodes(self.graph, schedule.order, schedule.vgprs, self.room.target)
            self._plans[key] = None if in_agprs is None else self._judged(recipe, schedule, in_agprs)
        return self._plans[key]

    def _judged(self, recipe: Recipe, schedule: Schedule[IrGraph], in_agprs: frozenset[int]) -> Plan:
        occupancy = self.room.occupancy(limit := self.room.limit_for(schedule.vgprs + self.waste))
        cycles = throughput(self.graph, schedule.order, schedule.trace, occupancy)
        return Plan(recipe, schedule, limit, occupancy.waves, cycles, in_agprs)

    def _start(self, recipe: Recipe) -> _Start | None:
        """None if the work to defer cannot move."""
        key = (recipe.order, recipe.deferred, recipe.cut, recipe.feeders, recipe.prefetch)
        if key not in self._starts:
            wmmas, self._starts[key] = self.orders[recipe.order], None
            cut = [] if recipe.cut is None else [self.barriers[recipe.cut]]
            deferred = deferral(self.graph, [*wmmas[len(wmmas) - recipe.deferred :], *cut], recipe.feeders)
            if deferred is not None:
                ranges = LiveRanges(staged := StagedGraph(self.graph, deferred))
                order = min_pressure_order(staged, ranges, wmmas, prefetch=recipe.prefetch)
                vgprs = max(ranges.profile(order)) + self.graph.resident_vgprs
                self._starts[key] = _Start(staged, ranges, order, vgprs)
        return self._starts[key]
