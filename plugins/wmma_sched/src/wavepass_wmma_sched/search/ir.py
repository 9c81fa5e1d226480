"""The search for a loop of LLVM IR: the few plans that are worth building, best first."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import islice

import attrs

from wavepass import Channel
from wavepass.targets import Unit
from wavepass_wmma_sched.ir.graph import IrGraph
from wavepass_wmma_sched.schedule.accumulators import agpr_nodes
from wavepass_wmma_sched.schedule.pressure_tracker import PressureTracker
from wavepass_wmma_sched.schedule.result import Schedule
from wavepass_wmma_sched.schedule.settings import ScheduleSettings
from wavepass_wmma_sched.schedule.throughput import throughput
from wavepass_wmma_sched.schedule.wmma_orders import chain_orders, has_phases, wmma_orders
from wavepass_wmma_sched.search.limits import OccupancyLimits
from wavepass_wmma_sched.search.plans import HEADROOM, Plan, record_of
from wavepass_wmma_sched.search.search import GOOD_ENOUGH, Move, Search, vary

_COMFORT = 16
"""VGPRs that the list scheduler needs to get loads ahead."""
_ALLOCATOR_WASTE, _MORE_WASTE = 16, 4
"""VGPRs that LLVM needs beyond those that are live: the first guess, and what is added once that was too few."""
_SHARED_WASTE = 44
"""The first guess in a function with many loops, where what one has computed for another stays live."""
_OVERLAP_GAIN, _CUT_GAIN = 0.92, 0.98
"""What a deferred softmax gains in the assembly, where it fills the next tile's products and any deferred barriers."""
_LATE_LOADS_PRICE = 1.05
"""It gains less if its LDS reads are deferred with it, since the next barrier then waits for them."""
_SECOND_EFFORT = 3
"""Schedules to model after a build has spilled, which is less work than one more build."""


class IrSearch(Search[IrGraph]):
    def __init__(self, graph: IrGraph, residency: OccupancyLimits, log: Channel, *, pipelining: bool) -> None:
        by_chains = chain_orders(graph)
        super().__init__(graph, list(dict.fromkeys([*wmma_orders(graph), *by_chains])), log, pipelining=pipelining)
        self.residency, self.has_phases, self._waste = residency, has_phases(graph), _ALLOCATOR_WASTE
        self.barriers = [index for index, node in enumerate(graph.nodes) if node.is_barrier and pipelining]
        self._chain_orders = list(map(self.orders.index, by_chains))
        """The last is the input's own."""
        self._plans: dict[ScheduleSettings, Plan | None] = {}
        self._modelled: dict[object, Plan | None] = {}
        self._built: list[Plan] = []
        self._vgpr_limits: list[int] = []
        self.is_revised = False
        """Whether the build's assembly will be scheduled too."""
        self._allowed = 0
        """How many schedules may have been modelled before the search stops."""

    def ranked(self) -> list[Plan]:
        return sorted(dict.fromkeys(filter(None, self._plans.values())), key=self._cost)

    def _cost(self, plan: Plan) -> float:
        stage = plan.schedule.staged.stage
        is_deferred = any(stage[node] for node in self.transcendentals)
        if self.is_revised and is_deferred and not all(stage[node] for node in self.graph.wmmas):
            cost = plan.cost * _OVERLAP_GAIN * (1 if plan.settings.cut is None else _CUT_GAIN)
            return cost * (_LATE_LOADS_PRICE if plan.settings.feeders == "loads" else 1)
        return plan.cost

    def next_plan(self) -> Plan | None:
        """The best that has not been built, and is unlike those that have."""
        if plan := next((each for each in self.ranked() if not any(_is_like(each, old) for old in self._built)), None):
            self._built.append(plan)
        return plan

    def allow_for_other_loops(self) -> None:
        self._waste = _SHARED_WASTE

    def search(self, stock_vgprs: int | None, effort: int, *, keeps_waves: bool = False) -> None:
        self._vgpr_limits = self._limits(stock_vgprs, keeps_waves=keeps_waves)
        self.search_on(effort)

    def search_on(self, effort: int) -> None:
        """Model so many more schedules."""
        self._allowed = len(self._modelled) + effort
        self.run()

    def best_settings(self) -> ScheduleSettings:
        return self.ranked()[0].settings

    def try_first_guesses(self) -> None:
        for settings in self._first_guesses(self._vgpr_limits):
            self.consider(settings)
            if len(self._modelled) >= self._allowed:
                return

    def moves(self) -> Iterator[Move]:
        for _ in range(2 if self.ranked() else 0):
            for move in self._single_changes():
                if self.ranked()[0].schedule.cycles <= self.bound * GOOD_ENOUGH:
                    return
                yield move

    def as_written(self) -> Plan:
        return self._judged(ScheduleSettings(limit=self.residency.budget), Schedule.as_written(self.graph), frozenset())

    def leave_room(self, plan: Plan, spilled: int) -> None:
        """Plan again, since the build of `plan` spilled so many VGPRs, or lost a wave."""
        needed = plan.limit - plan.schedule.vgprs + min(spilled, HEADROOM) + _MORE_WASTE
        self._waste = max(self._waste, needed)
        # The same plan in fewer VGPRs is worth a build.
        self._built.remove(plan)
        candidates, self._plans = [each.settings for each in self.ranked()], {}
        self._allowed = len(self._modelled) + _SECOND_EFFORT
        for settings in candidates:
            self.consider(settings)
            self.consider(attrs.evolve(settings, deferred=settings.deferred // 2))
        self._allowed += 1
        self.consider(attrs.evolve(plan.settings, limit=self.residency.limit_for(plan.limit + 1)))

    def consider(self, settings: ScheduleSettings) -> None:
        if settings not in self._plans and len(self._modelled) < self._allowed:
            self._plans[settings] = plan = self.plan(settings)
            if plan and self.log:
                fields = {"cycles": plan.cycles, "lone_cycles": plan.schedule.cycles, "vgprs": plan.schedule.vgprs}
                self.log("candidate", line=self.graph.block.line, **record_of(settings), **fields)

    def plan(self, settings: ScheduleSettings) -> Plan | None:
        if not (size := self._size(settings)) or not (start := self.start(settings)):
            return None
        key = (tuple(start.staged.stage), tuple(start.order), size, settings.priorities, self._waste)
        if key not in self._modelled:
            tracker = PressureTracker(start.ranges, start.order, size - self.graph.resident_vgprs)
            schedule = Schedule.within(start.staged, tracker, settings)
            in_agprs = agpr_nodes(self.graph, schedule.order, schedule.vgprs, self.residency.target)
            self._modelled[key] = None if in_agprs is None else self._judged(settings, schedule, in_agprs)
        return self._modelled[key]

    def _judged(self, settings: ScheduleSettings, schedule: Schedule[IrGraph], in_agprs: frozenset[int]) -> Plan:
        limit = self.residency.limit_for(schedule.vgprs + self._waste)
        occupancy = self.residency.occupancy(limit)
        cycles = throughput(self.graph, schedule.order, schedule.trace, occupancy)
        return Plan(settings, schedule, limit, occupancy.waves, cycles, in_agprs)

    def _size(self, settings: ScheduleSettings, spare: int = 0) -> int:
        """The VGPRs that the scheduler may fill; 0 if `settings` cannot be followed with so many to `spare`."""
        start, available = self.start(settings), settings.limit - self._waste
        if start is None or start.vgprs + spare > available:
            return 0
        modest = min(available, start.vgprs + _COMFORT)
        size = min(start.vgprs + settings.slack, max(available - _COMFORT // 2, modest))
        size = min(size, max(start.vgprs, settings.limit))  # over the limit, each VGPR more is a spill
        for each in (size, min(size, modest), start.vgprs):
            if agpr_nodes(self.graph, start.order, each, self.residency.target) is not None:
                return each
        return 0

    def _limits(self, stock_vgprs: int | None, *, keeps_waves: bool) -> list[int]:
        """Of VGPRs: for as many waves as stock has, for the next more, and for the next fewer."""
        limits = self.residency.limits()
        starts = (self.start(ScheduleSettings(order=order)) for order in (0, self._chain_orders[-1]))
        fewest = min(start.vgprs if start else self.residency.ceiling for start in starts)
        if stock_vgprs:
            # Where nothing seems to fit, only a build can tell whether stock spills less.
            self._waste = min(self._waste, self.residency.ceiling - fewest)
        limits = [limit for limit in limits if limit >= fewest + self._waste] or limits[-1:]
        usual = next((index for index, limit in enumerate(limits) if limit >= (stock_vgprs or 0)), len(limits) - 1)
        limits = [limits[usual], *limits[max(0, usual - 1) : usual], *limits[usual + 1 : usual + 2 - keeps_waves]]
        # A second wave is worth more than any order.
        return sorted(limits) if self.residency.occupancy(limits[0]).waves == 1 else limits

    def _first_guesses(self, limits: Sequence[int]) -> Iterator[ScheduleSettings]:
        """Those most often best come first."""
        graph, most = self.graph, self.deferrable
        bases = [ScheduleSettings(limit=limit, matrix_first=graph.has_mfma and not self.has_phases) for limit in limits]
        cuts = [attrs.evolve(bases[0], cut=cut, feeders="alu") for cut in self._cuts()]
        # Attention has less use for a deep rotation, and fewer registers to spare.
        depths = (most // 4, most // 8, 0) if self.has_phases else (most // 2, most // 4, most // 8, 0)
        orders = (0, self._chain_orders[-1]) if not self.has_phases else (self._chain_orders[-1], 0)

        def deepest(base: ScheduleSettings, orders: Sequence[int], depths: Sequence[int]) -> list[ScheduleSettings]:
            candidates = [attrs.evolve(base, order=order, deferred=depth) for depth in depths for order in orders]
            return list(islice((each for spare in (_COMFORT, 0) for each in candidates if self._size(each, spare)), 1))

        yield from deepest(bases[0], orders, depths)
        yield from cuts[:1]
        if self.has_phases and self.deferrable and self.transcendentals:
            # One tile's softmax can then run beside the next one's first product.
            for base in (*cuts[1:][-1:], bases[0], attrs.evolve(bases[0], feeders="loads")):
                yield attrs.evolve(base, order=0 if self.is_revised else orders[0], exponentials=7)
            yield from (attrs.evolve(base, order=orders[0], exponentials=7) for base in cuts[:1])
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

    def _single_changes(self) -> Iterator[Move]:
        """Roughly in order of how much each matters."""
        most, eighth = self.deferrable, max(1, self.deferrable // 8)
        nearby = (self.best_settings().deferred + step * eighth for step in (2, -1, 1))
        yield vary("deferred", [depth for depth in nearby if 0 <= depth <= most])
        yield vary("exponentials", (0, 7) if self.transcendentals and most else ())
        yield vary("matrix_first", (False, True))
        yield vary("feeders", ("none", "alu"))
        yield vary("order", (*range(len(self.orders))[1:3], *self._chain_orders))
        yield vary("slack", (24, 128))
        yield vary("cut", (None, *range(len(self.barriers))))
        yield vary("deferred", range(0, most + 1, eighth))
        yield vary("order", range(len(self.orders)))
        yield vary("limit", self._vgpr_limits)
        yield vary("feeders", ("loads",))
        yield vary("load_lead", (0, 32, 80))
        yield vary("prefetch", (False, True))
        yield vary("kinds_apart", (False, True))


def _is_like(plan: Plan, other: Plan) -> bool:
    """Whether its build would most likely come out the same."""
    shapes = [
        (each.settings.order, each.limit, each.settings.deferred, each.settings.cut, each.settings.exponentials)
        for each in (plan, other)
    ]
    return shapes[0] == shapes[1] and abs(plan.schedule.vgprs - other.schedule.vgprs) < 2 * _MORE_WASTE
