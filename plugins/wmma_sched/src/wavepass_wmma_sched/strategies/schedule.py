"""A finished schedule, and what the timing model makes of it."""

from collections.abc import Mapping, Sequence
from typing import Self

import attrs

from wavepass_wmma_sched.dag.graph import Graph
from wavepass_wmma_sched.hints.allocation import allocate, extent
from wavepass_wmma_sched.hints.register_hazards import after_allocation, clauses_fit
from wavepass_wmma_sched.ordering.list_scheduler import Tactics, list_schedule
from wavepass_wmma_sched.ordering.pressure import LiveRanges
from wavepass_wmma_sched.ordering.replay import Trace, replay
from wavepass_wmma_sched.ordering.stages import StagedGraph
from wavepass_wmma_sched.ordering.vgpr_ration import VgprRation


@attrs.frozen(eq=False)
class Schedule:
    staged: StagedGraph
    order: Sequence[int]
    trace: Trace
    vgprs: int
    placement: Mapping[str, int] = attrs.Factory(dict)
    """The first VGPR of each hinted register."""

    @classmethod
    def as_written(cls, graph: Graph) -> Self:
        """The input's order, with as many registers as it likes."""
        staged, order = StagedGraph(graph), range(graph.size)
        vgprs = max(LiveRanges(staged).profile(order)) + graph.resident_vgprs
        return cls(staged, order, replay(graph, order, graph.hazards), vgprs)

    @classmethod
    def within(cls, staged: StagedGraph, ration: VgprRation, tactics: Tactics) -> Self:
        """List-schedule, and time the result as if the register allocator were perfect."""
        graph = staged.graph
        order = list_schedule(staged, ration.start, graph.hazards, ration, tactics)
        hazards = list(graph.hazards)
        for load, freer in ration.reuses.items():
            hazards[load] = hazards[load].copy()
            hazards[load].vector_users.append(freer)
        return cls(
            staged, order, replay(graph, order, hazards), max(ration.ranges.profile(order)) + graph.resident_vgprs
        )

    def allocated(self, limit: int, tactics: Tactics) -> Self:
        """With VGPRs chosen. The stalls that sharing them causes are then known, so it is scheduled once more."""
        graph = self.staged.graph
        placement = allocate(self.staged, self.order, self.trace, limit)
        hazards, edges = after_allocation(self.staged, self.order, placement)
        first = attrs.evolve(
            self, trace=replay(graph, self.order, hazards), vgprs=extent(graph, placement), placement=placement
        )
        if first.cycles <= self.cycles + 1 or first.vgprs > limit:
            return first
        bound = StagedGraph(graph, set(self.deferred), edges)
        order = list_schedule(bound, self.order, hazards, VgprRation(LiveRanges(bound, ()), self.order, 0), tactics)
        second = attrs.evolve(first, order=order, trace=replay(graph, order, hazards))
        return second if second.cycles < first.cycles and clauses_fit(graph, order, placement) else first

    @property
    def cycles(self) -> int:
        return self.trace.cycles

    @property
    def deferred(self) -> list[int]:
        return [node for node in self.order if self.staged.stage[node]]
