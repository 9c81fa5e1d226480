"""Choosing VGPRs for a schedule's short-lived values.

LLVM's allocator hands a just-freed register to the next load, which must then wait for the WMMA that read it to
retire. So the schedule comes with a `preferred-register` hint for each value, chosen to give freed registers time to
cool. Hints cannot make code wrong: LLVM ignores one that does not fit.

Time is a circle of two points a node, one where it reads and one where it writes; a set of points is a bit mask.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import accumulate, groupby

import attrs

from wavepass.targets import Unit
from wavepass_wmma_sched.graph import ENTRY, Value
from wavepass_wmma_sched.mir.graph import MirGraph
from wavepass_wmma_sched.schedule.replay import Trace
from wavepass_wmma_sched.schedule.stages import StagedGraph


@attrs.define
class _Claim:
    """When one 32-bit register is in use, and when another value would rather not have it."""

    live: int = 0
    loaded: int = 0
    """When a load starts to fill it."""
    computed: int = 0
    hot_for_loads: int = 0
    """When a load would have to wait; `very_hot`, when for long."""
    very_hot: int = 0
    hot_for_valu: int = 0

    def friction(self, other: "_Claim") -> int:
        long_waits = self.loaded & other.very_hot | self.very_hot & other.loaded
        short_waits = self.loaded & other.hot_for_loads | self.hot_for_loads & other.loaded
        no_ops = self.computed & other.hot_for_valu | self.hot_for_valu & other.computed
        return 16 * long_waits.bit_count() + 8 * short_waits.bit_count() + 2 * no_ops.bit_count()

    def add(self, other: "_Claim") -> None:
        self.live |= other.live
        self.loaded |= other.loaded
        self.computed |= other.computed
        self.hot_for_loads |= other.hot_for_loads
        self.very_hot |= other.very_hot
        self.hot_for_valu |= other.hot_for_valu


def allocate(staged: StagedGraph[MirGraph], order: Sequence[int], trace: Trace, limit: int) -> dict[str, int]:
    """The first VGPR of each register to hint. The total goes beyond `limit` only where it must."""
    graph = staged.graph
    claims = _claims(staged, order, trace)
    placement = _pack(graph, claims, limit - graph.resident_vgprs, avoid_stalls=True)
    if extent(graph, _with_even_end(graph, placement)) > limit:
        tight = _pack(graph, claims, limit - graph.resident_vgprs, avoid_stalls=False)
        placement = min(placement, tight, key=lambda each: hinted_end(graph, each))
    if graph.is_loop and extent(graph, placement) > graph.timing.vgprs_per_bank:
        placement = _with_addresses_first(graph, placement)
    return _with_even_end(graph, placement)


def extent(graph: MirGraph, placement: Mapping[str, int]) -> int:
    """How many VGPRs the region needs. LLVM puts the registers without a hint above the others, widest first."""
    end = hinted_end(graph, placement)
    return end + end % 2 + sum(graph.widths[name] for name in graph.resident if name not in placement)


def hinted_end(graph: MirGraph, placement: Mapping[str, int]) -> int:
    return max((first + graph.widths[name] for name, first in placement.items()), default=0)


def _with_even_end(graph: MirGraph, placement: dict[str, int]) -> dict[str, int]:
    """Wide registers start on even VGPRs, so an odd end would waste one unless a narrow register is sent there."""
    end = hinted_end(graph, placement)
    spare = [name for name in _narrow_residents(graph) if name not in placement and graph.widths[name] == 1]
    return placement | {spare[0]: end} if end % 2 and spare else placement


def _narrow_residents(graph: MirGraph) -> list[str]:
    used = {name for node in graph.nodes for name in node.effects.reads}
    return [name for name in graph.resident if name in used and name[1:].isdigit() and graph.registers.words(name) <= 2]


def unhintable_width(graph: MirGraph) -> int:
    """The widest value whose hint LLVM will drop, as it does to let a `COPY` between like parts vanish."""
    copies = (each.operands for node in graph.nodes for each in node.code if each.opcode == "COPY")
    alike = (pair[:2] for pair in copies if len(pair) > 1 and pair[0].subregister == pair[1].subregister)
    names = {operand.register for pair in alike for operand in pair}.difference(graph.resident)
    return max((graph.widths.get(name, 0) for name in names), default=0)


def load_clauses(graph: MirGraph, order: Sequence[int]) -> list[list[int]]:
    """The runs of global loads. One may be replayed after a page fault, so LLVM keeps its addresses to its end."""
    runs = groupby(order, key=lambda node: graph.operations[node].unit is Unit.LOAD)
    return [list(run) for is_load, run in runs if is_load]


def _with_addresses_first(graph: MirGraph, placement: dict[str, int]) -> dict[str, int]:
    """Move the narrow resident registers into the first bank, beside the values computed from them."""
    words, bank = graph.registers.words, graph.timing.vgprs_per_bank
    narrow = sorted(_narrow_residents(graph), key=words, reverse=True)
    narrow = narrow[: len(narrow) - sum(map(words, narrow)) % 2]
    *firsts, shift = accumulate(map(words, narrow), initial=0)
    if any(_needs_first_bank(graph, name) and first + shift + words(name) > bank for name, first in placement.items()):
        return placement
    return dict(zip(narrow, firsts, strict=True)) | {name: first + shift for name, first in placement.items()}


def _pack(
    graph: MirGraph, claims: Mapping[str, Sequence[_Claim]], available: int, *, avoid_stalls: bool
) -> dict[str, int]:
    last_point, bank = 2 * graph.size - 1, graph.timing.vgprs_per_bank
    file: list[_Claim] = []

    def precedence(name: str) -> tuple[bool, int, bool, int]:
        live = 0
        for claim in claims[name]:
            live |= claim.live
        wraps = bool(live >> last_point & live & 1)
        return (
            not _needs_first_bank(graph, name) or available <= bank,
            -len(claims[name]),
            not wraps,
            (live & -live).bit_length(),
        )

    placement = {}
    for name in sorted(claims, key=precedence):
        room = min(available, bank) if _needs_first_bank(graph, name) else available
        placement[name] = first = _place(claims[name], file, room if avoid_stalls else 0)
        for offset, claim in enumerate(claims[name]):
            file[first + offset].add(claim)
    return placement


def _needs_first_bank(graph: MirGraph, register: str) -> bool:
    return "_lo" in graph.registers.classes[register]


def _place(words: Sequence[_Claim], file: list[_Claim], available: int) -> int:
    size = len(words)
    alignment = min(8, max(size & -size, 2)) if size > 1 else 1
    best, least = None, 0
    first, probe = 0, words[0].live
    while best is None or first + size <= available:
        while len(file) < first + size:
            file.append(_Claim())
        if not file[first].live & probe:
            held = file[first : first + size]
            if not any(mine.live & theirs.live for mine, theirs in zip(words, held, strict=True)):
                friction = sum(map(_Claim.friction, words, held))
                if not friction:
                    return first
                if best is None or friction < least:
                    best, least = first, friction
        first += alignment
    return best


def _claims(staged: StagedGraph[MirGraph], order: Sequence[int], trace: Trace) -> dict[str, list[_Claim]]:
    graph, stage = staged.graph, staged.stage
    count, timing = graph.size, graph.timing
    position = {node: index for index, node in enumerate(order)}
    circle = (1 << 2 * count) - 1
    mixed = sum(3 << 2 * at for at, is_mixed in enumerate(trace.kinds_mixed) if is_mixed)

    clause_end = {node: position[clause[-1]] for clause in load_clauses(graph, order) for node in clause}

    def laps(series: Sequence[int], period: int) -> list[int]:
        return [each + lap * period for lap in range(3 if graph.is_loop else 1) for each in series]

    clock = laps(trace.issued, trace.cycles)
    issued, awaited = (laps(each, trace.vectors_issued[-1]) for each in (trace.vectors_issued, trace.vectors_awaited))

    def span(first: int, last: int) -> int:
        points = ((1 << last - first + 1) - 1) << first
        return (points | points >> 2 * count | points >> 4 * count) & circle

    def until(at: int, series: Sequence[int], mark: int) -> int:
        return span(2 * at, max(2 * at, 2 * bisect_left(series, mark, at) - 1))

    def claim_of(value: Value) -> _Claim:
        born, definer = position.get(value.definition, 0), graph.operations[value.definition]
        touches = [(born, value.definition)]
        for node, trips in value.uses:
            if (later := trips + stage[node] - stage[value.definition]) >= 0:
                touches.append((clause_end.get(node, position[node]) + later * count, node))
        # A plain VALU instruction or an LDS load may write a register that it reads for the last time.
        first = 2 * born + (definer.unit in (Unit.VALU, Unit.LDS) and definer.issue_cycles == 1)
        claim = _Claim(span(first, max(2 * born + 1, 2 * max(touches)[0])))
        claim.loaded, claim.computed = (1 << first, 0) if definer.unit.is_memory else (0, 1 << first)
        if value.definition == ENTRY:
            claim.computed = 0
        last_on = {graph.operations[node].unit: (at, node) for at, node in sorted(touches)}
        for unit, (at, node) in last_on.items():
            retires = timing.retire_factor * graph.operations[node].latency
            if unit.is_vector:
                unawaited = until(at, awaited, issued[at])
                claim.hot_for_loads |= unawaited & (mixed | until(at, clock, clock[at] + retires + 1))
                claim.very_hot |= unawaited & (mixed | until(at, clock, clock[at] + retires // 2))
            if unit is Unit.MATRIX:
                spacing = timing.matrix_spacing(graph.operations[node].latency)
                claim.hot_for_valu |= until(at, issued, issued[at] + spacing + 1)
            elif unit.is_memory and node != value.definition:
                claim.hot_for_valu |= until(at, clock, clock[at] + timing.source_read)
        return claim

    claims: dict[str, list[_Claim]] = {}
    for value in graph.values:
        if value.register not in claims:
            claims[value.register] = [_Claim() for _ in range(graph.widths[value.register])]
        claim = claim_of(value)
        for word in value.words:
            claims[value.register][word].add(claim)
    return claims
