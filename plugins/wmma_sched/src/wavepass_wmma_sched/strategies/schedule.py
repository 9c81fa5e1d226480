"""A finished schedule, and what the timing model makes of it."""

from collections.abc import Mapping, Sequence
from typing import Generic, TypeVar

import attrs

from wavepass_wmma_sched.dag.graph import Graph, GraphT
from wavepass_wmma_sched.ordering.list_scheduler import Tactics, list_schedule
from wavepass_wmma_sched.ordering.pressure import LiveRanges
from wavepass_wmma_sched.ordering.replay import Trace, replay
from wavepass_wmma_sched.ordering.stages import StagedGraph
from wavepass_wmma_sched.ordering.vgpr_ration import VgprRation

_G = TypeVar("_G", bound=Graph)


@attrs.frozen(eq=False)
class Schedule(Generic[GraphT]):
    staged: StagedGraph[GraphT]
    order: Sequence[int]
    trace: Trace
    vgprs: int
    placement: Mapping[str, int] = attrs.Factory(dict)
    """The first VGPR of each hinted register."""

    @staticmethod
    def as_written(graph: _G) -> "Schedule[_G]":
        """The input's order, with as many registers as it likes."""
        staged, order = StagedGraph(graph), range(graph.size)
        vgprs = max(LiveRanges(staged).profile(order)) + graph.resident_vgprs
        return Schedule(staged, order, replay(graph, order, graph.hazards), vgprs)

    @staticmethod
    def within(staged: StagedGraph[GraphT], ration: VgprRation, tactics: Tactics) -> "Schedule[GraphT]":
        """List-schedule, and time the result as if the register allocator were perfect."""
        graph = staged.graph
        order = list_schedule(staged, ration.start, graph.hazards, ration, tactics)
        hazards = list(graph.hazards)
        for load, freer in ration.reuses.items():
            hazards[load] = hazards[load].copy()
            hazards[load].vector_users.append(freer)
        return Schedule(
            staged, order, replay(graph, order, hazards), max(ration.ranges.profile(order)) + graph.resident_vgprs
        )

    @property
    def cycles(self) -> int:
        return self.trace.cycles

    @property
    def deferred(self) -> list[int]:
        return [node for node in self.order if self.staged.stage[node]]
