"""Everything about a region that does not depend on the schedule: dependences, latencies and vector values."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import attrs

from wavepass.machine import Hazards, Operation
from wavepass.targets import Counter, Ordering, Timing, Unit

ENTRY = -1
"""Stands for the definition of a value that is live into a block."""


class Edge(NamedTuple):
    """`target` must follow the `source` of `distance` trips earlier."""

    source: int
    target: int
    distance: int
    latency: int
    is_data: bool


@attrs.define(eq=False)
class Value:
    """Words of a register that one node writes and the same nodes read."""

    register: str
    words: list[int]
    definition: int
    uses: tuple[tuple[int, int], ...]
    """Each reader, with how many trips later it reads."""


class Graph:
    """What ordering sees of a region, in whichever format. A node is its index, and the last one is the branch."""

    is_loop: bool
    lines: Sequence[int]
    movable: Sequence[bool]
    """Whether each node may be deferred to the next trip."""
    matrices: dict[int, Sequence[Hashable]]
    """What identifies the A and the B of each matrix instruction."""
    values: Sequence[Value]
    resident_vgprs: int
    """Those that are held throughout, beside `values`."""
    awaits_vectors = True
    """Whether a load must wait for the vector instruction that last read its VGPRs."""

    def __init__(self, operations: Sequence[Operation], orderings: Sequence[Ordering], timing: Timing) -> None:
        self.operations, self.orderings, self.timing = operations, orderings, timing
        self.size = len(operations)
        self.wmmas = [index for index, each in enumerate(operations) if each.unit is Unit.MATRIX]
        self.lds_loads = [
            index
            for index, each in enumerate(operations)
            if each.unit is Unit.LDS and orderings[index] is Ordering.LOAD
        ]
        self.lagging_waits = {
            index for index, each in enumerate(operations) if any(outstanding for _, outstanding in each.waits)
        }
        """Those that leave the newest operations in flight."""
        self.hazards = [Hazards() for _ in operations]
        """As they would be if no two values shared a VGPR."""
        self.followers: list[list[int]] = [[] for _ in operations]
        """What must come after each node within a trip."""
        self.companions: list[list[int]] = [[] for _ in operations]
        """What else must be deferred if a node is."""

    def connect(self, edges: Iterable[Edge]) -> None:
        self.edges = _strongest([*edges, *self._counter_edges()])
        for edge in self.edges:
            if not edge.distance:
                self.followers[edge.source].append(edge.target)
        self.data_flow = sorted((edge[:2] for edge in self.edges if edge.is_data and not edge.distance), reverse=True)
        """Producer and consumer within a trip, last producer first."""

    def is_marker(self, node: int) -> bool:
        """Whether it only orders other nodes, as a barrier or a store does, and so costs no register."""
        raise NotImplementedError

    def kind(self, node: int) -> str:
        """The name of its row in a timeline."""
        unit, ordering = self.operations[node].unit, self.orderings[node]
        if unit is Unit.LDS:
            return "lds-load" if ordering is Ordering.LOAD else "lds-store"
        if unit is Unit.SALU:
            return "barrier" if ordering is Ordering.BARRIER and node < self.size - 1 else "other"
        return {Unit.MATRIX: "wmma", Unit.VALU: "valu", Unit.TRANSCENDENTAL: "valu"}.get(unit, "global")

    def _counter_edges(self) -> Iterator[Edge]:
        """From a memory operation to the wait that covers it. These order nothing new, but carry its latency."""
        issued: dict[Counter | None, list[tuple[int, int]]] = defaultdict(list)
        awaited: dict[Counter, int] = defaultdict(int)
        for trip in range(2 if self.is_loop else 1):
            for index, operation in enumerate(self.operations):
                for counter, outstanding in operation.waits:
                    covered = max(awaited[counter], len(issued[counter]) - outstanding)
                    for source_trip, source in issued[counter][awaited[counter] : covered] * (trip == self.is_loop):
                        yield Edge(source, index, trip - source_trip, self.operations[source].latency, False)
                    awaited[counter] = covered
                if operation.unit.is_memory:
                    issued[self.timing.counters.of(operation.unit)].append((trip, index))
                # Asynchronous copies keep their order, so it is known which one holds up a full queue.
                if operation.unit is Unit.ASYNC and trip == self.is_loop and not self.timing.bandwidth:
                    depth = self.timing.memory_queue
                    for source_trip, source in issued[Counter.ASYNC][-depth - 1 : -depth]:
                        yield Edge(source, index, trip - source_trip, self.operations[source].latency, False)


GraphT = TypeVar("GraphT", bound=Graph, covariant=True)


def _strongest(edges: list[Edge]) -> list[Edge]:
    """One edge for each pair of nodes and distance."""
    merged: dict[tuple[int, int, int], Edge] = {}
    for edge in edges:
        if (old := merged.setdefault(edge[:3], edge)) is not edge:
            merged[edge[:3]] = Edge(*edge[:3], max(old.latency, edge.latency), old.is_data or edge.is_data)
    return list(merged.values())
