"""One trip of the loop as it will run, with some work deferred to the next trip.

    trip t:   [deferred work of trip t-1]  barrier  loads of trip t  [the rest of trip t]  branch

Deferring the last WMMAs gives the matrix pipe something to do during the barrier and the first loads. What
must follow a deferred node is deferred with it, so memory is touched in the same order. A block has nothing deferred.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Generic, Literal

from wavepass.targets import Unit
from wavepass_wmma_sched.graph import Edge, Graph, GraphT

_ALU = (Unit.VALU, Unit.TRANSCENDENTAL, Unit.SALU)
_VECTOR_MEMORY = (Unit.LOAD, Unit.STORE, Unit.ASYNC)

Feeders = Literal["none", "alu", "loads"]


class StagedGraph(Generic[GraphT]):
    def __init__(self, graph: GraphT, deferred: Collection[int] = (), extra_edges: Iterable[Edge] = ()) -> None:
        self.graph = graph
        self.stage = stage = [int(index in deferred) for index in range(graph.size)]
        self.predecessors: list[list[int]] = [[] for _ in range(graph.size)]
        self.successors: list[list[tuple[int, int]]] = [[] for _ in range(graph.size)]
        """With the latency of each edge."""
        self.carried: list[tuple[int, int, int]] = []
        """Source, target and latency of the edges that cross the back edge."""
        for source, target, distance, latency, _ in (*graph.edges, *extra_edges):
            trips = distance + stage[target] - stage[source]
            if trips == 0:
                self.predecessors[target].append(source)
                self.successors[source].append((target, latency))
            elif trips == 1:
                self.carried.append((source, target, latency))

    def heights(self, order: Sequence[int], load_lead: int) -> list[int]:
        """The longest path from each node to the end of the next trip.

        `order` says how pipes are shared. `load_lead` is added to the latency of an LDS load.
        """
        graph = self.graph
        position = {node: index for index, node in enumerate(order)}
        next_in_pipe: dict[int, tuple[int, int]] = {}
        carried = list(self.carried)
        for pipe in _pipes(graph):
            chain = sorted(pipe, key=position.__getitem__)
            for node, following in zip(chain, [*chain[1:], None], strict=False):
                if following is None:
                    carried.append((node, chain[0], pipe[node]))
                else:
                    next_in_pipe[node] = following, pipe[node]
        lead = dict.fromkeys(graph.lds_loads, load_lead)
        heights = [0] * graph.size
        for trip in range(2 if graph.is_loop else 1):
            later, heights = heights, [0] * graph.size
            for source, target, latency in carried if trip else ():
                heights[source] = max(heights[source], later[target] + latency)
            # Nothing of the next trip can start before the branch.
            floor = max(later, default=0)
            heights = [max(height, floor) for height in heights]
            for node in reversed(order):
                height = heights[node]
                for target, latency in self.successors[node]:
                    if heights[target] + latency > height:
                        height = heights[target] + latency
                height += lead.get(node, 0)
                if link := next_in_pipe.get(node):
                    height = max(height, heights[link[0]] + link[1])
                heights[node] = height
        return heights


def _pipes(graph: Graph) -> Iterator[dict[int, int]]:
    """For each unit that serves one node at a time, how long each keeps it."""
    timing, operations = graph.timing, list(enumerate(graph.operations))
    yield {node: graph.operations[node].latency for node in graph.wmmas}
    queue_rate = max(1, timing.lds // timing.in_flight)
    if not timing.bandwidth:
        yield dict.fromkeys(graph.lds_loads, queue_rate)
        return
    yield {node: max(queue_rate, each.busy, each.issue_cycles) for node, each in operations if each.unit is Unit.LDS}
    rate = timing.bandwidth.cycles_per_kib
    yield {node: max(each.busy, each.size * rate // 1024) for node, each in operations if each.unit in _VECTOR_MEMORY}


def deferral(graph: Graph, seeds: Collection[int], feeders: Feeders) -> frozenset[int] | None:
    """`seeds` and all that must go with them; None if some of that cannot move.

    `feeders` adds the nodes that nothing else needs.
    """
    deferred = _closure(graph, seeds)
    if not all(graph.movable[node] for node in deferred):
        return None
    units = {"none": (), "alu": _ALU, "loads": (*_ALU, Unit.LDS)}[feeders]
    needed = [
        node
        for node, each in enumerate(graph.operations)
        if node not in deferred and not (each.unit in units and graph.movable[node] and graph.followers[node])
    ]
    return frozenset(range(graph.size)) - _closure(graph, needed, backwards=True)


def _closure(graph: Graph, nodes: Iterable[int], *, backwards: bool = False) -> set[int]:
    links = [[*after, *beside] for after, beside in zip(graph.followers, graph.companions, strict=True)]
    if backwards:
        forwards, links = links, [[] for _ in links]
        for source, targets in enumerate(forwards):
            for target in targets:
                links[target].append(source)
    reached = set(nodes)
    pending = list(reached)
    while pending:
        found = set(links[pending.pop()]) - reached
        reached |= found
        pending += found
    return reached
