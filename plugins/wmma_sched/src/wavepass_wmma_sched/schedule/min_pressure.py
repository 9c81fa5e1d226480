"""An order that needs few VGPRs and ignores latency: where the list scheduler starts from."""

from collections import deque
from collections.abc import Iterator, Sequence

from wavepass.targets import Ordering, Unit
from wavepass_wmma_sched.graph import Graph
from wavepass_wmma_sched.schedule.pressure import LiveCounter, LiveRanges
from wavepass_wmma_sched.schedule.stages import StagedGraph


def min_pressure_order(
    staged: StagedGraph[Graph], ranges: LiveRanges, wmma_order: Sequence[int], *, prefetch: bool = False
) -> list[int]:
    """Compute each thing just before a WMMA needs it, and free registers as soon as possible.

    With `prefetch`, global loads come as early as their barrier allows, so that their VGPRs are set aside.
    """
    graph = staged.graph
    urgency = _urgency(staged, wmma_order)
    counter = LiveCounter(ranges)
    taken, waiting = counter.taken, [len(sources) for sources in staged.predecessors]
    order: list[int] = []
    waiting[graph.size - 1] += 1

    def take(node: int) -> None:
        order.append(node)
        counter.take(node)
        for target, _ in staged.successors[node]:
            waiting[target] -= 1
            if not waiting[target]:
                counter.cheaper.append(target)

    for goal in _goals(staged, wmma_order, prefetch):
        stack = [goal]
        while stack:
            node = stack[-1]
            if waiting[node]:
                missing = [source for source in staged.predecessors[node] if not taken[source]]
                stack += sorted(missing, key=urgency.__getitem__, reverse=True)
            elif not taken[stack.pop()]:
                take(node)
            while counter.cheaper:
                other = counter.cheaper.pop()
                frees = counter.growth[other] < 0 and graph.operations[other].unit is not Unit.MATRIX
                if frees and not taken[other] and not waiting[other]:
                    take(other)
    return [*order, graph.size - 1]


def _goals(staged: StagedGraph[Graph], wmma_order: Sequence[int], prefetch: bool) -> Iterator[int]:
    graph, stage = staged.graph, staged.stage
    global_loads: deque[tuple[int, int]] = deque()
    barrier = -1
    for index, ordering in enumerate(graph.orderings if prefetch else ()):
        barrier = index if ordering >= Ordering.BARRIER else barrier
        if graph.operations[index].unit is Unit.LOAD:
            global_loads.append((barrier, index))
    # LDS loads are deferred so that they run while the next global loads are in flight.
    if any(stage[load] for load in graph.lds_loads):
        yield from (load for barrier, load in global_loads if barrier < 0)
    yield from (node for node in wmma_order if stage[node])
    yield from (node for node in range(graph.size) if stage[node])
    for wmma in wmma_order:
        while global_loads and global_loads[0][0] < wmma and not stage[wmma]:
            yield global_loads.popleft()[1]
        yield wmma
    yield from range(graph.size - 1)


def _urgency(staged: StagedGraph[Graph], wmma_order: Sequence[int]) -> list[tuple[int, int, int]]:
    """Sort keys: barriers before the loads they guard, and loads by the first WMMA that needs them."""
    graph = staged.graph
    first_use = [graph.size] * graph.size
    for rank, node in enumerate(wmma_order):
        first_use[node] = rank
    for source, target in graph.data_flow:
        first_use[source] = min(first_use[source], first_use[target])
    return [(not graph.is_marker(node), first_use[node], node) for node in range(graph.size)]
