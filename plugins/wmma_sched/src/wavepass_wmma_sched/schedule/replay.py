"""Timing an order on the core's model."""

from collections.abc import Sequence

import attrs

from wavepass.machine import BackEnd, Hazards
from wavepass.targets import Counter
from wavepass_wmma_sched.graph import Graph


@attrs.define
class Trace:
    """One trip in the steady state, or one run of a block. Each list has an entry for each position of the order."""

    cycles: int = 0
    issued: list[int] = attrs.Factory(list)
    vectors_issued: list[int] = attrs.Factory(list)
    """Counted from the start of the trip, like the next."""
    vectors_awaited: list[int] = attrs.Factory(list)
    kinds_mixed: list[bool] = attrs.Factory(list)
    """Whether a `va_vdst` wait here would drain everything."""


def replay(graph: Graph, order: Sequence[int], hazards: Sequence[Hazards]) -> Trace:
    back_end = BackEnd(graph.timing, graph.operations, hazards)
    wave, vectors = back_end.wave, back_end.wave.retirements[Counter.VA_VDST]
    # A wait for the copies of the trip before can make long and short trips alternate.
    ends = []
    for _ in range(graph.is_loop * (1 + bool(graph.lagging_waits))):
        for node in order:
            back_end.issue(node)
        ends.append(wave.now)
    trace, start, earlier = Trace(), wave.now, len(vectors)
    for node in order:
        trace.issued.append(back_end.issue(node) - start)
        trace.vectors_issued.append(len(vectors) - earlier)
        trace.vectors_awaited.append(back_end.awaited[Counter.VA_VDST] - earlier)
        trace.kinds_mixed.append(len(back_end.vector_kinds) > 1)
    trace.cycles = max(wave.now - start, (wave.now - ends[0]) // len(ends)) if ends else wave.finished
    return trace
