"""Everything about a region that does not depend on the schedule: dependences, latencies and vector values."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import attrs

from wavepass.mir import DependenceKind, Effects, Ordering, Registers, dependences
from wavepass.targets import Hazards, Timing, Unit
from wavepass_wmma_sched.lowering import lower, operand_slots
from wavepass_wmma_sched.regions import Region


class Edge(NamedTuple):
    """`target` must follow the `source` of `distance` trips earlier."""

    source: int
    target: int
    distance: int
    latency: int
    is_data: bool


@attrs.define(eq=False)
class Value:
    """Words of a VGPR that one node writes and the same nodes read."""

    register: str
    words: list[int]
    definition: int
    uses: tuple[tuple[int, int], ...]
    """Each reader, with how many trips later it reads."""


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
        self.hazards = [Hazards() for _ in self.nodes]
        """As they would be if no two virtual registers shared a VGPR."""
        self.edges = _strongest([*self._dependence_edges(), *self._gate_edges(), *self._counter_edges()])
        self.followers: list[list[int]] = [[] for _ in self.nodes]
        """What must come after each node within a trip."""
        for edge in self.edges:
            if not edge.distance:
                self.followers[edge.source].append(edge.target)
        self.data_flow = sorted((edge[:2] for edge in self.edges if edge.is_data and not edge.distance), reverse=True)
        """Producer and consumer within a trip, last producer first."""
        self.resident = self._resident_registers()
        """The vector registers that hold their VGPRs throughout."""
        self.resident_vgprs = sum(map(registers.words, self.resident))
        self.values = self._values()

    @property
    def is_loop(self) -> bool:
        return self.region.loop is not None

    def is_vgpr(self, register: str) -> bool:
        return register.startswith("%") and self.registers.bank(register) == "vector"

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
        if self.is_vgpr(register):
            hazards.follow(later, source, earlier, reads=is_data, wrote=kind is not DependenceKind.ANTI)
            if earlier.unit < Unit.SALU < later.unit:
                return self.timing.retire_factor * earlier.latency
        elif is_data and register.startswith("%"):
            (hazards.loads if earlier.unit > Unit.SALU else hazards.inputs).append(source)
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
        issued: dict[Unit, list[tuple[int, int]]] = defaultdict(list)
        awaited: dict[Unit, int] = defaultdict(int)
        for trip in range(2 if self.is_loop else 1):
            for index, operation in enumerate(self.operations):
                for counter, outstanding in operation.waits:
                    covered = max(awaited[counter], len(issued[counter]) - outstanding)
                    for source_trip, source in issued[counter][awaited[counter] : covered] * (trip == self.is_loop):
                        yield Edge(source, index, trip - source_trip, self.operations[source].latency, False)
                    awaited[counter] = covered
                if operation.unit > Unit.SALU:
                    issued[operation.unit].append((trip, index))
                # Asynchronous copies keep their order, so it is known which one holds up a full queue.
                if operation.unit is Unit.ASYNC and trip == self.is_loop:
                    for source_trip, source in issued[Unit.ASYNC][-self.timing.in_flight - 1 : -self.timing.in_flight]:
                        yield Edge(source, index, trip - source_trip, self.operations[source].latency, False)

    def _resident_registers(self) -> list[str]:
        live_in = self.region.live_in
        if not self.is_loop:
            gate = self.nodes[-1].gate
            return list(filter(self.is_vgpr, live_in | (gate.live_at_exits if gate else {})))
        refilled: dict[str, int] = defaultdict(int)
        written: dict[str, int] = defaultdict(int)
        for node in self.nodes:
            for name, lanes in node.effects.writes.items():
                written[name] |= lanes
                refilled[name] |= lanes & ~node.effects.reads.get(name, 0)
        return [
            name
            for name, lanes in live_in.items()
            if self.is_vgpr(name) and (lanes & ~written[name] or not refilled[name])
        ]

    def _values(self) -> list[Value]:
        resident = set(self.resident)
        uses: dict[tuple[int, str, int], list[tuple[int, int]]] = {}
        holder: dict[str, dict[int, tuple[int, int]]] = defaultdict(dict)

        def read(lanes_by_name: dict[str, int], index: int, trip: int) -> None:
            for name, lanes in lanes_by_name.items():
                for word, (defining_trip, definition) in holder.get(name, {}).items():
                    if lanes >> 2 * word & 3 and not defining_trip:
                        uses[definition, name, word].append((index, trip))

        for trip in range(2 if self.is_loop else 1):
            for index, node in enumerate(self.nodes):
                read(node.effects.reads, index, trip)
                for name, lanes in node.effects.writes.items():
                    if self.is_vgpr(name) and name not in resident:
                        if name in node.effects.discards:
                            holder[name].clear()
                        for word in words_of(lanes):
                            # Writing half of a word keeps the other half.
                            read({name: 3 << 2 * word} if lanes >> 2 * word & 3 != 3 else {}, index, trip)
                            holder[name][word] = trip, index
                            uses.setdefault((index, name, word), [])
                if node.gate:
                    read(node.gate.live_at_exits, index, trip)
        values: dict[object, Value] = {}
        for (definition, name, word), readers in uses.items():
            unique = tuple(dict.fromkeys(readers))
            values.setdefault((definition, name, unique), Value(name, [], definition, unique)).words.append(word)
        return list(values.values())


@lru_cache(maxsize=1 << 10)
def words_of(lanes: int) -> list[int]:
    return [word for word in range((lanes.bit_length() + 1) // 2) if lanes >> 2 * word & 3]


def _strongest(edges: list[Edge]) -> list[Edge]:
    """One edge for each pair of nodes and distance."""
    merged: dict[tuple[int, int, int], Edge] = {}
    for edge in edges:
        if (old := merged.setdefault(edge[:3], edge)) is not edge:
            merged[edge[:3]] = Edge(*edge[:3], max(old.latency, edge.latency), old.is_data or edge.is_data)
    return list(merged.values())
