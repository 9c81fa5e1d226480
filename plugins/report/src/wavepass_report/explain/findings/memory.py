"""Accesses to global memory that use little of the cache lines they touch, or that move little at a time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import attrs

from wavepass import asm
from wavepass.asm.semantics import access_bytes, is_global_access, lds_access_kind
from wavepass.machine import Operation
from wavepass.targets import Unit
from wavepass_report.explain.findings.code import Code, Finding, Suspect, lines_of, without
from wavepass_report.words import count

_WIDEST = 16
_LEAST_WASTE = 4
"""Lines touched for each that would do. A tile whose rows are half a line long is usual, and not worth a word."""
_FEWEST_NARROW = {1: 4, 2: 4, 4: 8}
"""By bytes a lane, how many accesses of a trip suggest a tile that was not vectorised, and not a few scalars."""
_LEAST_SHARE = 0.05


@attrs.frozen
class Footprint:
    lines: int
    used: int
    """Bytes."""
    waste: float
    """Bytes in its lines for each that the trip uses, by this access or by any other."""
    is_assumed: bool
    """It depends on the kernel's arguments."""


def uncoalesced(code: Code, trip: asm.Trip) -> dict[int, Footprint]:
    """An access is listed only if it is wasteful under every sample of the unknown scalars."""
    known = {
        index: access
        for index, each in enumerate(trip.instructions)
        if is_global_access(each) and (access := code.accesses.get(each))
    }
    line, found = code.target.cache_line, dict[int, Footprint]()
    for sample in range(min((len(each.samples) for each in known.values()), default=0)):
        places = {
            index: {at + each.offsets[0] for at in each.samples[sample].values()} for index, each in known.items()
        }
        masks: dict[int, int] = defaultdict(int)
        for index, addresses in places.items():
            for address in addresses:
                masks[address // line] |= (1 << known[index].size) - 1 << address % line
        candidates, found = found if sample else known, {}
        for index in candidates:
            lines, used = {at // line for at in places[index]}, len(places[index]) * known[index].size
            waste = line * len(lines) / sum(masks[each].bit_count() for each in lines)
            if waste >= _LEAST_WASTE and len(lines) >= _LEAST_WASTE * -(-used // line):
                found[index] = Footprint(len(lines), used, waste, known[index].distances is None)
        if not found:
            break
    return found


def charged(code: Code, operation: Operation, footprint: Footprint) -> Operation:
    """It brings its share of whole lines. Where no bandwidth is modelled, it takes a cycle for each line."""
    bandwidth = code.target.timing.bandwidth if code.target.timing else None
    size = max(operation.size, round(footprint.used * footprint.waste))
    busy = size // bandwidth.requests if bandwidth else footprint.lines
    return attrs.evolve(operation, size=size, busy=max(operation.busy, busy))


def coalescing_finding(code: Code, trip: asm.Trip, footprints: Mapping[int, Footprint]) -> Finding:
    index, worst = max(footprints.items(), key=lambda each: (each[1].waste, each[1].lines))
    needed = -(-worst.used // code.target.cache_line)
    message = (
        f"{count(len(footprints), 'access is', 'accesses are')} not coalesced: {trip.instructions[index].mnemonic} "
        f"touches {worst.lines} cache lines for {worst.used} bytes, where {needed} would do"
        f"{', if the strides that it is given are large' * worst.is_assumed}."
    )
    advice = (
        "Let neighbouring lanes take neighbouring addresses: index the contiguous dimension by the thread, or "
        "transpose through LDS. In Triton, make the block longer in the dimension whose stride is 1."
    )
    return Finding("uncoalesced", lines_of(trip, footprints), message, advice)


def narrow_accesses(code: Code, trip: asm.Trip) -> Iterator[Suspect]:
    kinds: dict[tuple[Unit, int], list[int]] = defaultdict(list)
    has_wide_copies = not code.target.features.isdisjoint({"gfx950-insts", "gfx1250-insts"})
    for index, each in enumerate(trip.instructions):
        if is_global_access(each) and (has_wide_copies or not lds_access_kind(each)) and not code.spills.kind(each):
            kinds[each.unit, access_bytes(each.opcode)].append(index)
    kinds = {kind: at for kind, at in kinds.items() if kind[1] in _FEWEST_NARROW and len(at) >= _FEWEST_NARROW[kind[1]]}
    if not kinds:
        return
    operations, dropped, parts = list(trip.operations), set[int](), []
    for (unit, size), indices in kinds.items():
        together = _WIDEST // size
        kept = indices[::together]
        dropped |= set(indices) - set(kept)
        for place, index in enumerate(kept):
            # The model gives less than a word the time of a word.
            scale = max(1, len(indices[place * together :][:together]) * size // 4)
            wide = operations[index]
            operations[index] = attrs.evolve(wide, size=wide.size * scale, busy=wide.busy * scale)
        verb = "stores" if unit is Unit.STORE else "loads"
        parts.append(f"{len(indices)} {verb} of {count(size, 'byte')} a lane, where {len(kept)} wide ones would do")
    advice = (
        f"Give each lane {_WIDEST} contiguous, aligned bytes. In Triton, pass strides and sizes that are multiples "
        "of 16, or say so with tl.multiple_of and tl.max_contiguous; in HIP, use a vector type."
    )
    lines = lines_of(trip, [index for indices in kinds.values() for index in indices])
    finding = Finding("narrow-access", lines, f"Accesses are narrow: {'; '.join(parts)}.", advice)
    mended = without(attrs.evolve(trip, operations=operations), dropped)
    yield Suspect(finding, mended, _LEAST_SHARE if all(size == 4 for _, size in kinds) else 0)
