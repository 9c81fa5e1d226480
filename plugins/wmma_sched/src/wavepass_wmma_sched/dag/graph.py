"""Everything about a region that does not depend on the schedule: dependences, latencies and vector values."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from wavepass.machine import Hazards
from wavepass.mir import DependenceKind, Effects, Ordering, Registers, dependences
from wavepass.targets import Counter, Timing, Unit
from wavepass_wmma_sched.dag.implied_waits import implied_waits
from wavepass_wmma_sched.dag.lowering import lower, operand_slots
from wavepass_wmma_sched.dag.regions import Region
from wavepass_wmma_sched.dag.values import is_vgpr, resident_registers, used_widths, values_of


class Edge(NamedTuple):
    """`target` must follow the `source` of `distance` trips earlier."""

    source: int
    target: int
    distance: int
    latency: int
    is_data: bool


class Graph:
    """Nodes are named by their index in the region."""

    def __init__(self, region: Region, registers: Registers, timing: Timing) -> None:
        self.region, self.registers, self.timing = region, registers, timing
        self.nodes = region.nodes
        self.size = len(self.nodes)
        self.operations = [lower(node, registers, timing) for node in self.nodes]
        self.operand_slots = list(map(operand_slots, self.nodes, self.operations))
        self.movable = [node.is_movable for node in self.nodes]
        self.wmmas = [index for index, each in enumerate(self.operations) if each.unit is Unit.MATRIX]
        self.lds_loads = [
            index
            for index, operation in enumerate(self.operations)
            if operation.unit is Unit.LDS and self.nodes[index].effects.ordering is Ordering.LOAD
        ]
        self.lagging_waits = {
            index for index, each in enumerate(self.operations) if any(outstanding for _, outstanding in each.waits)
        }
        """Those that leave the newest operations in flight."""
        self.hazards = [Hazards() for _ in self.nodes]
        """As they would be if no two virtual registers shared a VGPR."""
        waits = (Edge(*each, 0, False) for each in implied_waits(region, self.operations, registers))
        self.edges = _strongest([*self._dependence_edges(), *self._gate_edges(), *self._counter_edges(), *waits])
        self.followers: list[list[int]] = [[] for _ in self.nodes]
        """What must come after each node within a trip."""
        for edge in self.edges:
            if not edge.distance:
                self.followers[edge.source].append(edge.target)
        self.data_flow = sorted((edge[:2] for edge in self.edges if edge.is_data and not edge.distance), reverse=True)
        """Producer and consumer within a trip, last producer first."""
        self.resident = resident_registers(region, registers)
        """The vector registers that hold their VGPRs throughout."""
        self.widths = used_widths(region, registers)
        self.resident_vgprs = sum(self.widths[name] for name in self.resident)
        self.values = values_of(region, registers, set(self.resident))

    @property
    def is_loop(self) -> bool:
        return self.region.loop is not None

    def _dependence_edges(self) -> Iterator[Edge]:
        """A loop is laid out twice, so that edges into the second trip show what is carried."""
        code: list[Effects] = []
        places: list[tuple[int, int, bool]] = []
        for trip in range(2 if self.is_loop else 1):
            for index, node in enumerate(self.nodes):
                if node.gate and node.gate.exits:
                    # What an exit needs must not be overwritten before it. Work that is late is made up on the way out.
                    code.append(Effects(reads=node.gate.live_at_exits))
                    places.append((trip, index, True))
                code.append(node.effects)
                places.append((trip, index, False))
        for (trip, target, is_exit), incoming in zip(places, dependences(code), strict=True):
            if is_exit or trip != self.is_loop:
                continue
            for dependence in incoming:
                source_trip, source, from_exit = places[dependence.source]
                latency = 0 if from_exit else self._link(source, target, dependence.kind, dependence.register)
                if source != target:
                    yield Edge(source, target, trip - source_trip, latency, dependence.kind is DependenceKind.DATA)

    def _link(self, source: int, target: int, kind: DependenceKind, register: str) -> int:
        """Record the hazard that a dependence causes, and return its latency."""
        earlier, later, hazards = self.operations[source], self.operations[target], self.hazards[target]
        is_data = kind is DependenceKind.DATA
        if is_vgpr(register, self.registers):
            hazards.follow(later, source, earlier, reads=is_data, wrote=kind is not DependenceKind.ANTI)
            if earlier.unit.is_vector and later.unit.is_memory:
                return self.timing.retire_factor * earlier.latency
        elif is_data and register.startswith("%"):
            (hazards.loads if earlier.unit.is_memory else hazards.inputs).append(source)
        else:
            is_data = False
        return earlier.latency if is_data else earlier.issue_cycles

    def _gate_edges(self) -> Iterator[Edge]:
        """Keep what cannot move in its own block, and let no load run on a path that did not make it."""
        block: list[int] = []
        previous = None
        for index, node in enumerate(self.nodes):
            if node.gate:
                yield from (Edge(member, index, 0, 0, False) for member in block)
                block, previous = [index], index
                continue
            if not self.movable[index]:
                block.append(index)
            if previous is not None and (node.effects.ordering or not self.movable[index]):
                yield Edge(previous, index, 0, 0, False)

    def _counter_edges(self) -> Iterator[Edge]:
        """From a memory operation to the wait that covers it. These order nothing new, but carry its latency."""
        issued: dict[Counter | Unit | None, list[tuple[int, int]]] = defaultdict(list)
        awaited: dict[Counter | Unit, int] = defaultdict(int)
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
                if operation.unit is Unit.ASYNC and trip == self.is_loop:
                    depth = self.timing.memory_queue
                    for source_trip, source in issued[Counter.ASYNC][-depth - 1 : -depth]:
                        yield Edge(source, index, trip - source_trip, self.operations[source].latency, False)


def _strongest(edges: list[Edge]) -> list[Edge]:
    """One edge for each pair of nodes and distance."""
    merged: dict[tuple[int, int, int], Edge] = {}
    for edge in edges:
        if (old := merged.setdefault(edge[:3], edge)) is not edge:
            merged[edge[:3]] = Edge(*edge[:3], max(old.latency, edge.latency), old.is_data or edge.is_data)
    return list(merged.values())
