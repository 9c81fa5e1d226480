"""A finished schedule, and what the timing model makes of it."""

from collections.abc import Mapping, Sequence
from typing import Self

import attrs

from wavepass.targets import BackEnd, Hazards
from wavepass_wmma_sched.allocation import allocate, extent, hazards_after
from wavepass_wmma_sched.graph import Graph
from wavepass_wmma_sched.kernel import Kernel
from wavepass_wmma_sched.pressure import LiveRanges


@attrs.frozen(eq=False)
class Schedule:
    kernel: Kernel
    order: Sequence[int]
    issue_cycles: Sequence[int]
    cycles: int
    """Of one trip in the steady state, or of the block."""
    live: Sequence[int]
    """VGPRs after each node."""
    vgprs: int
    placement: Mapping[str, int] = attrs.Factory(dict)

    @classmethod
    def of(cls, kernel: Kernel, ranges: LiveRanges, order: Sequence[int]) -> Self:
        """Time `order` as if the register allocator were perfect."""
        graph = kernel.graph
        live = [count + graph.resident_vgprs for count in ranges.profile(order)]
        return cls(kernel, order, *_replay(graph, order, graph.hazards), live, max(live))

    @classmethod
    def as_written(cls, graph: Graph) -> Self:
        kernel = Kernel(graph)
        return cls.of(kernel, LiveRanges(kernel), range(graph.size))

    def allocated(self, pool: int) -> Self:
        """With VGPRs chosen, and timed again with the stalls that sharing them causes."""
        graph = self.kernel.graph
        placement = allocate(self.kernel, self.order, self.issue_cycles, self.cycles, pool)
        issue_cycles, cycles = _replay(graph, self.order, hazards_after(graph, self.order, placement))
        vgprs = extent(graph, placement)
        return attrs.evolve(self, issue_cycles=issue_cycles, cycles=cycles, vgprs=vgprs, placement=placement)

    @property
    def deferred(self) -> list[int]:
        return [node for node in self.order if self.kernel.stage[node]]


def _replay(graph: Graph, order: Sequence[int], hazards: Sequence[Hazards]) -> tuple[list[int], int]:
    back_end = BackEnd(graph.timing, graph.operations, hazards)
    issued = list(map(back_end.issue, order))
    if not graph.is_loop:
        return issued, back_end.wave.finished
    # Two trips are averaged, because a wait on the last trip's copies can make long and short trips alternate.
    ends = [back_end.wave.now]
    for _ in range(2):
        issued = list(map(back_end.issue, order))
        ends.append(back_end.wave.now)
    return [cycle - ends[1] for cycle in issued], max(-(-(ends[2] - ends[0]) // 2), ends[2] - ends[1])
