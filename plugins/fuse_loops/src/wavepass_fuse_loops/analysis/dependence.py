"""Memory dependences: whether two pieces of code may touch the same byte, with at least one of them writing.

Whole bundles of streams are compared first, and halved only while they may meet, so the work follows the number of
accesses that are near one another and not the number of pairs.
"""

from collections.abc import Iterator
from itertools import product
from math import gcd

from wavepass import llvm
from wavepass_fuse_loops.analysis.aliasing import Region
from wavepass_fuse_loops.analysis.footprints import Access, Footprint
from wavepass_fuse_loops.analysis.integers import Integers, Scope
from wavepass_fuse_loops.analysis.streams import Bundle, Stream, Streams
from wavepass_fuse_loops.refusal import Refusal
from wavepass_fuse_loops.symbolic.polynomials import Polynomial

# Streams that interleave at no common stride are compared access by access, if neither has more than this many.
MAX_INTERLEAVED = 64
# So few pairs of streams are compared one by one.
_FEW_PAIRS = 4


class Dependences:
    """Compares code among the siblings of one `depth`, in the light of what `integers` knows."""

    def __init__(self, evolution: llvm.Evolution, integers: Integers, depth: int) -> None:
        self.integers = integers
        self._evolution, self._depth = evolution, depth
        self._streams: dict[int, Streams] = {}

    def conflict(self, earlier: Footprint, later: Footprint, *, fusing: bool = False) -> Refusal | None:
        """Why the two cannot be exchanged or, when `fusing`, run in step.

        In step, an iteration of `later` overtakes only the iterations of `earlier` that have higher numbers.
        """
        for first_region, first, second_region, second in rivals(earlier, later):
            if not first_region.may_meet(second_region):
                continue
            if first_region.origins != second_region.origins:
                return _refusal("may-alias", first[0], second[0])
            if refusal := self._compare(self._sorted(first), self._sorted(second), fusing):
                return refusal
        return None

    def _compare(self, first: Streams, second: Streams, fusing: bool) -> Refusal | None:
        if first.unplaced or second.unplaced:
            return _refusal(
                "unknown-distance", first.unplaced or first.accesses[0], second.unplaced or second.accesses[0]
            )
        prover = self.integers.prover
        if len(first.by_loop) * len(second.by_loop) > _FEW_PAIRS and self._all_apart(
            first.whole(prover), second.whole(prover)
        ):
            return None
        for (first_loop, one), (second_loop, other) in product(first.bundles(prover), second.bundles(prover)):
            facts = [*self._guards(first_loop), *self._guards(second_loop)]
            lead = self._iteration(first_loop) - self._iteration(second_loop) if fusing else Polynomial()
            with prover.supposing([*facts, lead - 1] if fusing else facts):
                for mine, theirs in self._near(one, other):
                    distance = mine.address - theirs.address
                    if clash := self._clash(distance, mine, theirs):
                        is_known = distance.unknowns <= lead.unknowns
                        return _refusal("backward-dependence" if is_known else "unknown-distance", *clash)
        return None

    def _near(self, one: Bundle, other: Bundle) -> Iterator[tuple[Stream, Stream]]:
        """The pairs of streams that are not shown to be apart along with their neighbours."""
        if len(one.streams) * len(other.streams) <= _FEW_PAIRS:
            yield from product(one.streams, other.streams)
        elif not self._all_apart(one, other):
            for halves in product(one.halves, other.halves):
                yield from self._near(*halves)

    def _all_apart(self, one: Bundle, other: Bundle) -> bool:
        (first, first_size), (second, second_size) = one.cover, other.cover
        return self._are_apart(first - second, first_size, second_size)

    def _guards(self, loop: Scope) -> list[Polynomial]:
        """What the guards of an inner loop add to those that `integers` started from."""
        return self.integers.guards(loop) if loop and loop.depth > self.integers.depth + 1 else []

    def _iteration(self, loop: Scope) -> Polynomial:
        """The counter of the sibling that holds `loop`."""
        while loop and loop.depth > self._depth + 1:
            loop = loop.parent
        assert loop
        return self.integers.counter(loop)

    def _clash(self, distance: Polynomial, one: Stream, other: Stream) -> tuple[Access, Access] | None:
        lengths = one.highest.stop - one.lowest.start, other.highest.stop - other.lowest.start
        if self._are_apart(distance + (one.lowest.start - other.lowest.start), *lengths):
            return None
        if len(one.spans) * len(other.spans) > MAX_INTERLEAVED:
            prover = self.integers.prover
            if self._all_apart(Bundle([one], prover), Bundle([other], prover)):
                return None
        if max(len(one.spans), len(other.spans)) > MAX_INTERLEAVED:
            return one.lowest.access, other.highest.access
        placings = {
            (mine.start - theirs.start, mine.stop - mine.start, theirs.stop - theirs.start): (
                mine.access,
                theirs.access,
            )
            for mine in one.spans
            for theirs in other.spans
        }
        for (offset, first_size, second_size), pair in placings.items():
            if not self._are_apart(distance + offset, first_size, second_size):
                return pair
        return None

    def _are_apart(self, distance: Polynomial, first_size: int, second_size: int) -> bool:
        """Whether bytes that start `distance` above some others never overlap them."""
        prover = self.integers.prover
        if prover.is_nonnegative(distance - second_size) or prover.is_nonnegative(-distance - first_size):
            return True
        # They are also apart if they are so modulo some number: a common stride, or the period of a wrapping index.
        factors = [abs(coefficient) for _, coefficient in distance.terms]
        for modulus in {gcd(*factors), max(factors, default=0)} - {0}:
            rest = divmod(distance, modulus)[1]
            if any(prover.lies_in(rest + turn, second_size, modulus - first_size) for turn in (0, -modulus, modulus)):
                return True
        return False

    def _sorted(self, accesses: list[Access]) -> Streams:
        streams = self._streams.setdefault(id(accesses), Streams(accesses))
        while streams.sorted_count < len(accesses) and not streams.unplaced:
            self._place(accesses[streams.sorted_count], streams)
            streams.sorted_count += 1
        return streams

    def _place(self, access: Access, streams: Streams) -> None:
        loop = self._evolution.structure.loops.innermost(self._evolution.editor.block_of(access.instruction))
        address = self.integers.address(access.pointer, loop) if access.pointer and access.size else None
        if address is None or access.size is None:
            streams.unplaced = access
        else:
            streams.add(access, address, access.size, loop)


def rivals(earlier: Footprint, later: Footprint) -> Iterator[tuple[Region, list[Access], Region, list[Access]]]:
    """The pairs of regions, with their accesses, of which at least one is written."""
    for first, second in ((earlier.writes, later.reads), (earlier.writes, later.writes), (earlier.reads, later.writes)):
        if first and second:
            yield from ((*one, *other) for one in first.items() for other in second.items())


def _refusal(reason: str, first: Access, second: Access) -> Refusal:
    return Refusal(reason, (first.instruction, second.instruction))
