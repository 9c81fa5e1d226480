"""The graph of a region of MIR."""

from collections.abc import Iterator

from wavepass.machine import DependenceKind, Effects
from wavepass.mir import Registers, dependences
from wavepass.targets import Timing
from wavepass_wmma_sched.graph import Edge, Graph
from wavepass_wmma_sched.mir.implied_waits import implied_waits
from wavepass_wmma_sched.mir.lowering import lower, operand_slots
from wavepass_wmma_sched.mir.regions import Region
from wavepass_wmma_sched.mir.values import is_vgpr, resident_registers, used_widths, values_of


class MirGraph(Graph):
    def __init__(self, region: Region, registers: Registers, timing: Timing) -> None:
        self.region, self.registers, self.nodes = region, registers, region.nodes
        operations = [lower(node, registers, timing) for node in self.nodes]
        super().__init__(operations, [node.effects.ordering for node in self.nodes], timing)
        self.is_loop = region.loop is not None
        self.lines = [node.line for node in self.nodes]
        self.operand_slots = list(map(operand_slots, self.nodes, operations))
        self.movable = [node.is_movable for node in self.nodes]
        self.matrices = {node: self._sources(node)[:2] for node in self.wmmas}
        waits = (Edge(*each, 0, False) for each in implied_waits(region, operations, registers))
        self.connect([*self._dependence_edges(), *self._gate_edges(), *waits])
        self.resident = resident_registers(region, registers)
        """The vector registers that hold their VGPRs throughout."""
        self.widths = used_widths(region, registers)
        self.resident_vgprs = sum(self.widths[name] for name in self.resident)
        self.values = values_of(region, registers, set(self.resident))

    def is_marker(self, node: int) -> bool:
        return not self.movable[node] and not self.nodes[node].effects.writes

    def kind(self, node: int) -> str:
        return "other" if self.nodes[node].gate else super().kind(node)

    def _sources(self, node: int) -> list[tuple[str, str]]:
        operands = self.nodes[node].code[0].operands
        return [(each.register, each.subregister) for each in operands if each.is_virtual and not each.is_def]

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
