"""One trip of the loop as it will run, with some work deferred to the next trip.

    trip t:   [deferred work of trip t-1]  barrier  loads of trip t  [the rest of trip t]  branch

Deferring the last WMMAs gives the matrix pipe something to do during the barrier and the first loads. Only
register-only nodes and LDS loads are deferred, and no load passes a barrier. A block has nothing deferred.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from wavepass.targets import Unit
from wavepass_wmma_sched.dag.graph import Edge, Graph

_ALU = (Unit.VALU, Unit.TRANSCENDENTAL, Unit.SALU)

Feeders = Literal["none", "alu", "loads"]


class StagedGraph:
    def __init__(self, graph: Graph, deferred: Collection[int] = (), extra_edges: Iterable[Edge] = ()) -> None:
        self.graph = graph
        self.stage = stage = [int(index in deferred) for index in range(graph.size)]
        self.predecessors: list[list[int]] = [[] for _ in graph.nodes]
        self.successors: list[list[tuple[int, int]]] = [[] for _ in graph.nodes]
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
        graph, timing = self.graph, self.graph.timing
        queue_rate = max(1, timing.lds // timing.in_flight)
        position = {node: index for index, node in enumerate(order)}
        next_in_pipe: dict[int, tuple[int, int]] = {}
        carried = list(self.carried)
        for members, is_matrix in ((graph.wmmas, True), (graph.lds_loads, False)):
            chain = sorted(members, key=position.__getitem__)
            for node, following in zip(chain, [*chain[1:], None], strict=False):
                cycles = graph.operations[node].latency if is_matrix else queue_rate
                if following is None:
                    carried.append((node, chain[0], cycles))
                else:
                    next_in_pipe[node] = following, cycles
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


def deferral(graph: Graph, wmmas: Collection[int], feeders: Feeders) -> frozenset[int] | None:
    """`wmmas` and all that must follow them in a trip; None if some of that cannot move.

    `feeders` adds the nodes that nothing else needs.
    """
    deferred = set(wmmas)
    for node in range(graph.size):
        if node in deferred:
            deferred.update(graph.followers[node])
    if not all(graph.movable[node] for node in deferred):
        return None
    units = {"none": (), "alu": _ALU, "loads": (*_ALU, Unit.LDS)}[feeders]
    for node in reversed(range(graph.size)):
        is_feeder = graph.movable[node] and graph.operations[node].unit in units and graph.followers[node]
        if is_feeder and deferred.issuperset(graph.followers[node]):
            deferred.add(node)
    return frozenset(deferred)
