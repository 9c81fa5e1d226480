"""Choosing VGPRs for a schedule's short-lived values.

LLVM's allocator hands a just-freed register to the next load, which must then wait for the WMMA that read it to
retire. So the schedule comes with a `preferred-register` hint for each value, chosen to give freed registers time to
cool. Hints cannot make code wrong: LLVM ignores one that does not fit.

Time is a circle of two points a node, one where it reads and one where it writes; a set of points is a bit mask.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence

import attrs

from wavepass.targets import Hazards, Unit
from wavepass_wmma_sched.graph import Graph, Value, words_of
from wavepass_wmma_sched.kernel import Kernel

BANK = 256
_SOURCE_READ_CYCLES = 12
"""About how long a memory instruction takes to read its operands."""


@attrs.define
class _Claim:
    """When one 32-bit register is in use, and when another value would rather not have it."""

    live: int = 0
    filled_by_load: int = 0
    hot_for_loads: int = 0
    hot_for_valu: int = 0

    def friction(self, other: "_Claim") -> int:
        for_loads = self.filled_by_load & other.hot_for_loads | self.hot_for_loads & other.filled_by_load
        for_valu = (self.live ^ self.filled_by_load) & other.hot_for_valu
        for_valu |= self.hot_for_valu & (other.live ^ other.filled_by_load)
        return 4 * for_loads.bit_count() + for_valu.bit_count()

    def add(self, other: "_Claim") -> None:
        self.live |= other.live
        self.filled_by_load |= other.filled_by_load
        self.hot_for_loads |= other.hot_for_loads
        self.hot_for_valu |= other.hot_for_valu


def allocate(kernel: Kernel, order: Sequence[int], cycles: Sequence[int], period: int, pool: int) -> dict[str, int]:
    """The first VGPR of each register that is not resident. It goes beyond `pool` only where it must."""
    graph = kernel.graph
    claims = _claims(kernel, order, cycles, period)
    last_point = 2 * graph.size - 1
    file: list[_Claim] = []

    def precedence(name: str) -> tuple[bool, int, bool, int]:
        live = 0
        for claim in claims[name]:
            live |= claim.live
        wraps = bool(live >> last_point & live & 1)
        return not _needs_first_bank(graph, name), -len(claims[name]), not wraps, (live & -live).bit_length()

    placement = {}
    for name in sorted(claims, key=precedence):
        placement[name] = first = _place(
            claims[name], file, min(pool, BANK) if _needs_first_bank(graph, name) else pool
        )
        for offset, claim in enumerate(claims[name]):
            file[first + offset].add(claim)
    return placement


def _needs_first_bank(graph: Graph, register: str) -> bool:
    return "_lo" in graph.registers.classes[register]


def _place(words: Sequence[_Claim], file: list[_Claim], pool: int) -> int:
    size = len(words)
    alignment = min(8, 1 << (size - 1).bit_length())
    best, least = None, 0
    first, probe = 0, words[0].live
    while best is None or first + size <= pool:
        while len(file) < first + size:
            file.append(_Claim())
        if not file[first].live & probe:
            held = file[first : first + size]
            if not any([mine.live & theirs.live for mine, theirs in zip(words, held, strict=True)]):
                friction = sum(map(_Claim.friction, words, held))
                if not friction:
                    return first
                if best is None or friction < least:
                    best, least = first, friction
        first += alignment
    return best


def _claims(kernel: Kernel, order: Sequence[int], cycles: Sequence[int], period: int) -> dict[str, list[_Claim]]:
    graph, stage = kernel.graph, kernel.stage
    count, timing = graph.size, graph.timing
    position = {node: index for index, node in enumerate(order)}
    clock = [cycle + lap * period for lap in range(3) for cycle in cycles]
    circle = (1 << 2 * count) - 1

    def span(first: int, last: int) -> int:
        points = ((1 << last - first + 1) - 1) << first
        return (points | points >> 2 * count | points >> 4 * count) & circle if graph.is_loop else points & circle

    def cooling(at: int, delay: int) -> int:
        return span(2 * at, max(2 * at, 2 * bisect_left(clock, clock[at] + delay) - 1))

    def claim_of(value: Value) -> _Claim:
        born, definer = position[value.definition], graph.operations[value.definition]
        touches = [(born, value.definition)]
        for node, trips in value.uses:
            if (laps := trips + stage[node] - stage[value.definition]) >= 0:
                touches.append((position[node] + laps * count, node))
        # Only a plain VALU instruction may write a register that it reads for the last time.
        first = 2 * born + (definer.unit is Unit.VALU and definer.issue_cycles == 1)
        claim = _Claim(span(first, max(2 * born + 1, 2 * max(touches)[0])))
        claim.filled_by_load = claim.live if definer.unit > Unit.SALU else 0
        last_on = {graph.operations[node].unit: (at, node) for at, node in sorted(touches)}
        for unit, (at, node) in last_on.items():
            latency = graph.operations[node].latency
            if unit < Unit.SALU:
                claim.hot_for_loads |= cooling(at, timing.retire_factor * latency + 1)
            if unit is Unit.MATRIX:
                claim.hot_for_valu |= cooling(at, timing.retire_factor * latency)
            elif unit > Unit.SALU and node != value.definition:
                claim.hot_for_valu |= cooling(at, _SOURCE_READ_CYCLES)
        return claim

    claims: dict[str, list[_Claim]] = {}
    for value in graph.values:
        if value.register not in claims:
            claims[value.register] = [_Claim() for _ in range(graph.registers.words(value.register))]
        claim = claim_of(value)
        for word in value.words:
            claims[value.register][word].add(claim)
    return claims


def extent(graph: Graph, placement: Mapping[str, int]) -> int:
    """How many VGPRs the region needs: LLVM puts the resident registers above the hinted ones, widest first."""
    return (
        max((first + graph.registers.words(name) for name, first in placement.items()), default=0)
        + graph.resident_vgprs
    )


def hazards_after(graph: Graph, order: Sequence[int], placement: Mapping[str, int]) -> list[Hazards]:
    """The graph's hazards, and those that sharing VGPRs adds."""
    hazards = [
        attrs.evolve(
            each,
            loads=list(each.loads),
            vector_users=list(each.vector_users),
            memory_readers=list(each.memory_readers),
            spacing=list(each.spacing),
        )
        for each in graph.hazards
    ]
    writer: dict[int, int] = {}
    readers: dict[int, dict[Unit, int]] = {}

    def vgprs(lanes_by_name: Mapping[str, int]) -> Iterator[int]:
        for name, lanes in lanes_by_name.items():
            if (first := placement.get(name)) is not None:
                yield from (first + word for word in words_of(lanes))

    accesses = [
        (node, [*vgprs(graph.nodes[node].effects.reads)], [*vgprs(graph.nodes[node].effects.writes)]) for node in order
    ]
    for is_final in (False, True) if graph.is_loop else (True,):
        for node, reads, writes in accesses:
            operation = graph.operations[node]
            earlier = set()
            for vgpr in writes:
                if is_final:
                    earlier |= {(reader, False) for reader in readers.get(vgpr, {}).values()}
                    earlier |= {(writer[vgpr], True)} if vgpr in writer else set()
                writer[vgpr], readers[vgpr] = node, {}
            for source, wrote in earlier:
                hazards[node].follow(operation, source, graph.operations[source], reads=False, wrote=wrote)
            for vgpr in reads:
                readers.setdefault(vgpr, {})[operation.unit] = node
    return hazards
