"""Memory dependences: whether two pieces of code may touch the same byte, with at least one of them writing.

Accesses whose addresses differ by a constant form a stream. Streams are compared whole, so the work follows the
number of streams and not the square of the number of accesses.
"""

from collections.abc import Iterator
from math import gcd

import attrs

from wavepass import llvm
from wavepass_fuse_loops.analysis.aliasing import Region
from wavepass_fuse_loops.analysis.footprints import Access, Footprint
from wavepass_fuse_loops.analysis.integers import Integers, Scope
from wavepass_fuse_loops.refusal import Refusal
from wavepass_fuse_loops.symbolic.polynomials import Polynomial

# Streams that interleave are compared access by access, if neither has more than this many.
MAX_INTERLEAVED = 64


@attrs.frozen
class _Span:
    start: int
    stop: int
    access: Access = attrs.field(eq=False)


@attrs.define(eq=False)
class _Stream:
    lowest: _Span
    highest: _Span
    spans: dict[_Span, None] = attrs.Factory(dict)

    def add(self, span: _Span) -> None:
        self.spans[span] = None
        self.lowest = min(self.lowest, span, key=lambda each: each.start)
        self.highest = max(self.highest, span, key=lambda each: each.stop)


@attrs.define(eq=False)
class _Streams:
    """The streams of a list of accesses that may still grow."""

    accesses: list[Access]
    sorted_count: int = 0
    by_address: dict[tuple[Polynomial, Scope], _Stream] = attrs.Factory(dict)
    unplaced: Access | None = None


class Dependences:
    """Compares code among the siblings of one `depth`, in the light of what `integers` knows."""

    def __init__(self, evolution: llvm.Evolution, integers: Integers, depth: int) -> None:
        self.integers = integers
        self._evolution, self._depth = evolution, depth
        self._streams: dict[int, _Streams] = {}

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

    def _compare(self, first: _Streams, second: _Streams, fusing: bool) -> Refusal | None:
        if first.unplaced or second.unplaced:
            return _refusal(
                "unknown-distance", first.unplaced or first.accesses[0], second.unplaced or second.accesses[0]
            )
        for (first_address, first_loop), one in first.by_address.items():
            for (second_address, second_loop), other in second.by_address.items():
                distance = first_address - second_address
                facts = [*self._guards(first_loop), *self._guards(second_loop)]
                lead = self._iteration(first_loop) - self._iteration(second_loop) if fusing else Polynomial()
                with self.integers.prover.supposing([*facts, lead - 1] if fusing else facts):
                    clash = self._clash(distance, one, other)
                if clash:
                    is_known = distance.unknowns <= lead.unknowns
                    return _refusal("backward-dependence" if is_known else "unknown-distance", *clash)
        return None

    def _guards(self, loop: Scope) -> list[Polynomial]:
        """What the guards of an inner loop add to those of the sibling that holds it."""
        return self.integers.guards(loop) if loop and loop.depth > self._depth + 1 else []

    def _iteration(self, loop: Scope) -> Polynomial:
        """The counter of the sibling that holds `loop`."""
        while loop and loop.depth > self._depth + 1:
            loop = loop.parent
        assert loop
        return self.integers.counter(loop)

    def _clash(self, distance: Polynomial, one: _Stream, other: _Stream) -> tuple[Access, Access] | None:
        lengths = one.highest.stop - one.lowest.start, other.highest.stop - other.lowest.start
        if self._are_apart(distance + (one.lowest.start - other.lowest.start), *lengths):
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

    def _sorted(self, accesses: list[Access]) -> _Streams:
        streams = self._streams.setdefault(id(accesses), _Streams(accesses))
        while streams.sorted_count < len(accesses) and not streams.unplaced:
            self._place(accesses[streams.sorted_count], streams)
            streams.sorted_count += 1
        return streams

    def _place(self, access: Access, streams: _Streams) -> None:
        loop = self._evolution.structure.loops.innermost(self._evolution.editor.block_of(access.instruction))
        address = self.integers.value(access.pointer, loop) if access.pointer and access.size else None
        if address is None or access.size is None:
            streams.unplaced = access
            return
        span = _Span(address.constant, address.constant + access.size, access)
        streams.by_address.setdefault((address - address.constant, loop), _Stream(span, span)).add(span)


def rivals(earlier: Footprint, later: Footprint) -> Iterator[tuple[Region, list[Access], Region, list[Access]]]:
    """The pairs of regions, with their accesses, of which at least one is written."""
    for first, second in ((earlier.writes, later.reads), (earlier.writes, later.writes), (earlier.reads, later.writes)):
        if first and second:
            yield from ((*one, *other) for one in first.items() for other in second.items())


def _refusal(reason: str, first: Access, second: Access) -> Refusal:
    return Refusal(reason, (first.instruction, second.instruction))
