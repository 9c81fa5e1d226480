"""One run of an LDS instruction by a workgroup's waves, and whether two of them touch the same bytes."""

import math
from collections.abc import Hashable, Sequence

import attrs

from wavepass.asm.semantics import LdsAccess
from wavepass.asm.semantics.arithmetic import lowest_bit
from wavepass.asm.semantics.expressions import signed
from wavepass.asm.semantics.lds import OFFSET_REACH
from wavepass_hazards.lds.samples import EXTREMES, Witness
from wavepass_hazards.lds.values import Case, Known, Term, Value, Workgroup

Waves = tuple[int, ...]
Pairs = tuple[tuple[int, int], ...]

_UNKNOWN_SIZE = "the size of the tensor copy is not known"


@attrs.frozen(eq=False)
class Pattern:
    """The bytes that each wave touches, as bits that count from `start`."""

    start: int
    of_waves: tuple[int, ...]
    of_all: int

    @property
    def end(self) -> int:
        return self.start + self.of_all.bit_length()


@attrs.frozen(eq=False)
class Access:
    site: LdsAccess
    operands: tuple[Value, ...]
    inputs: frozenset[int]
    whole: Pattern | None
    """All that it may touch, whatever the inputs, before the site's offsets are added."""
    low: float = -math.inf
    high: float = math.inf
    """It touches nothing outside these."""
    vagueness: str = ""
    """Why it may touch anything between them, beyond what its operands say."""
    likeness: Hashable = attrs.field(init=False)
    """The same for accesses of one kind that may touch the same bytes, whatever their instructions and masks."""

    @likeness.default
    def _likeness(self) -> Hashable:
        return (self.site.kind.value, self.site.is_copy, self.site.offsets, self.whole) if self.whole else self.site


@attrs.frozen
class Overlap:
    wave: int
    other_wave: int
    address: int | None
    doubt: str = ""


class Footprints:
    """Makes accesses and compares them. Loops repeat their addresses, so every answer is kept."""

    def __init__(self, workgroup: Workgroup, lds_bytes: int) -> None:
        self._workgroup, self._lds_bytes = workgroup, lds_bytes
        self._everyone = tuple((wave, wave) for wave in range(workgroup.waves))
        self._accesses: dict[Hashable, Access] = {}
        self._patterns: dict[Hashable, Pattern] = {}
        self._overlaps: dict[Hashable, Overlap | None] = {}

    def access(self, site: LdsAccess, operands: tuple[Value, ...]) -> Access:
        if (key := (site, operands)) not in self._accesses:
            self._accesses[key] = self._new_access(site, operands)
        return self._accesses[key]

    def overlap(self, first: Access, second: Access, pairs: Pairs, witness: Witness) -> Overlap | None:
        """A byte that both touch, when a pair's first wave makes `first` and its second wave makes `second`."""
        inputs = first.inputs | second.inputs
        if first.whole and second.whole:
            if (key := (first.likeness, second.likeness, pairs)) not in self._overlaps:
                self._overlaps[key] = _common(first.site, first.whole, second.site, second.whole, pairs)
            if not (inputs and self._overlaps[key]):
                return self._overlaps[key]
        situation = (first, second, pairs, *(witness.left([number]) for number in inputs))
        if situation not in self._overlaps:
            self._overlaps[situation] = self._judge(first, second, pairs, witness.cases(inputs))
        return self._overlaps[situation]

    def _new_access(self, site: LdsAccess, operands: tuple[Value, ...]) -> Access:
        inputs = frozenset().union(*(each.inputs for each in operands if isinstance(each, Term)))
        address, size, *mask = operands
        if not inputs:
            return _bounded(site, operands, inputs, self._pattern(operands, {}))
        extremes = [dict.fromkeys(inputs, sample) for sample in EXTREMES]
        if isinstance(size, Term):
            if len(sizes := {self._workgroup.in_case(size, case) for case in extremes}) == 1:
                return self.access(site, (address, *sizes, *mask))
            return attrs.evolve(self.access(site, (address, 1)), whole=None, high=math.inf, vagueness=_UNKNOWN_SIZE)
        if choices := self._workgroup.choices(address):
            return _bounded(site, operands, inputs, self._union(choices, size, ()))
        assert isinstance(address, Term)
        if not address.is_data or len({self._pattern(operands, case) for case in extremes}) == 1:
            return Access(site, operands, inputs, None)
        reach = [self._pattern((address, size), case) for case in extremes]
        vague = Access(site, (0, 0), frozenset(), None, vagueness="an address depends on data")
        if not all(each.of_all for each in reach):
            return vague
        low, high = min(each.start for each in reach), max(each.end for each in reach)
        return attrs.evolve(vague, low=low + min(site.offsets), high=high + max(site.offsets))

    def _judge(self, first: Access, second: Access, pairs: Pairs, cases: Sequence[Case]) -> Overlap | None:
        found = []
        for case in cases:
            ours, theirs = self._pattern(first.operands, case), self._pattern(second.operands, case)
            if ours.of_all and theirs.of_all:
                found.append(_common(first.site, ours, second.site, theirs, pairs))
        if hit := next(filter(None, found), None):
            return hit if all(found) else attrs.evolve(hit, doubt="they meet only for some values of the inputs")
        vagueness = first.vagueness or second.vagueness
        if not (vagueness and pairs):
            return None
        # An instruction that touches the first byte of a tile, in whichever wave, is after that tile.
        if vagueness is _UNKNOWN_SIZE and pairs != self._everyone:
            hit = self._judge(first, second, self._everyone, cases)
            vagueness = hit.doubt if hit else vagueness
        return Overlap(*pairs[0], None, vagueness)

    def _pattern(self, operands: Sequence[Value], case: Case) -> Pattern:
        address, size, *mask = [self._workgroup.in_case(each, case) for each in operands]
        return self._union(frozenset({address}), size, tuple(mask))

    def _union(self, addresses: frozenset[Known], size: Known, mask: tuple[Known, ...]) -> Pattern:
        """Patterns of the same bytes are one object."""
        if (key := (addresses, size, mask)) not in self._patterns:
            starts = tuple(
                frozenset().union(*(self._starts(wave, address, mask) for address in addresses))
                for wave in range(self._workgroup.waves)
            )
            if (size, starts) not in self._patterns:
                self._patterns[size, starts] = self._new_pattern(starts, size)
            self._patterns[key] = self._patterns[size, starts]
        return self._patterns[key]

    def _starts(self, wave: int, address: Known, mask: Sequence[Known]) -> frozenset[int]:
        """A lane that is out of range touches nothing: code generators mask copies that way."""
        lanes = self._workgroup.lanes_of(address, wave)
        if mask:
            on = sum(self._workgroup.of_wave(half, wave) << 32 * index for index, half in enumerate(mask))
            if on.bit_count() < len(lanes):
                lanes = [each for lane, each in enumerate(lanes) if on >> lane & 1]
        if max(lanes, default=0) < self._lds_bytes:
            return frozenset(lanes)
        return frozenset(each for each in map(signed, lanes) if -OFFSET_REACH < each < self._lds_bytes)

    def _new_pattern(self, starts: Sequence[frozenset[int]], size: Known) -> Pattern:
        start = min(map(min, filter(None, starts)), default=0)
        of_waves, of_all = [], 0
        for wave, places in enumerate(starts):
            ones = (1 << min(self._workgroup.of_wave(size, wave), self._lds_bytes)) - 1
            bits, first = 0, min(places, default=start)
            for place in places:
                bits |= ones << place - first
            of_waves.append(bits << first - start)
            of_all |= of_waves[-1]
        return Pattern(start, tuple(of_waves), of_all)


def _bounded(site: LdsAccess, operands: tuple[Value, ...], inputs: frozenset[int], whole: Pattern) -> Access:
    return Access(site, operands, inputs, whole, whole.start + min(site.offsets), whole.end + max(site.offsets))


def _common(site: LdsAccess, ours: Pattern, other: LdsAccess, theirs: Pattern, pairs: Pairs) -> Overlap | None:
    for start in (ours.start + offset for offset in site.offsets):
        for distance in (theirs.start + offset - start for offset in other.offsets):
            if _both(ours.of_all, theirs.of_all, distance):
                for wave, other_wave in pairs:
                    if common := _both(ours.of_waves[wave], theirs.of_waves[other_wave], distance):
                        return Overlap(wave, other_wave, start + max(distance, 0) + lowest_bit(common))
    return None


def _both(ours: int, theirs: int, distance: int) -> int:
    """The common bits, counted from the later start, when `theirs` starts `distance` after `ours`."""
    return ours >> distance & theirs if distance > 0 else ours & theirs >> -distance
