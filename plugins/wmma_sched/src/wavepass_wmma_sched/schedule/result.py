"""A finished schedule, and what the timing model makes of it."""

from collections.abc import Mapping, Sequence
from typing import Generic, TypeVar

import attrs

from wavepass_wmma_sched.graph import Graph, GraphT
from wavepass_wmma_sched.schedule.list_scheduler import list_schedule
from wavepass_wmma_sched.schedule.pressure import LiveRanges
from wavepass_wmma_sched.schedule.pressure_tracker import PressureTracker
from wavepass_wmma_sched.schedule.replay import Trace, replay
from wavepass_wmma_sched.schedule.settings import ScheduleSettings
from wavepass_wmma_sched.schedule.stages import StagedGraph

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
    def within(staged: StagedGraph[GraphT], tracker: PressureTracker, settings: ScheduleSettings) -> "Schedule[GraphT]":
        """List-schedule, and time the result as if the register allocator were perfect."""
        graph = staged.graph
        order = list_schedule(staged, tracker.start, graph.hazards, tracker, settings)
        hazards = list(graph.hazards)
        for load, freer in tracker.reuses.items():
            hazards[load] = hazards[load].copy()
            hazards[load].vector_users.append(freer)
        return Schedule(
            staged, order, replay(graph, order, hazards), max(tracker.ranges.profile(order)) + graph.resident_vgprs
        )

    @property
    def cycles(self) -> int:
        return self.trace.cycles

    @property
    def deferred(self) -> list[int]:
        return [node for node in self.order if self.staged.stage[node]]
