"""Accesses sorted by address, so that many can be compared at once.

Accesses whose addresses differ by a constant form a stream. The streams of one loop form a bundle, which one
polynomial covers, and which is halved where that is too coarse.
"""

from collections import defaultdict
from functools import cached_property

import attrs

from wavepass_fuse_loops.analysis.footprints import Access
from wavepass_fuse_loops.analysis.integers import Scope
from wavepass_fuse_loops.symbolic.hulls import hull
from wavepass_fuse_loops.symbolic.polynomials import Polynomial
from wavepass_fuse_loops.symbolic.prover import Prover


@attrs.frozen
class Span:
    start: int
    stop: int
    access: Access = attrs.field(eq=False)


@attrs.define(eq=False)
class Stream:
    address: Polynomial
    """What its spans are measured from."""
    lowest: Span
    highest: Span
    spans: dict[Span, None] = attrs.Factory(dict)

    def add(self, span: Span) -> None:
        self.spans[span] = None
        self.lowest = min(self.lowest, span, key=lambda each: each.start)
        self.highest = max(self.highest, span, key=lambda each: each.stop)


class Bundle:
    def __init__(self, streams: list[Stream], prover: Prover) -> None:
        self.streams, self._prover = streams, prover

    @cached_property
    def cover(self) -> tuple[Polynomial, int]:
        """An address and a size that stand for every access."""
        spans = [(stream.address, span) for stream in self.streams for span in stream.spans]
        address = hull([address + span.start for address, span in spans], self._prover)
        return address, max(span.stop - span.start for _, span in spans)

    @cached_property
    def halves(self) -> list["Bundle"]:
        ordered, middle = sorted(self.streams, key=lambda each: each.address.sort_key), len(self.streams) // 2
        return [Bundle(half, self._prover) for half in (ordered[:middle], ordered[middle:]) if half]


@attrs.define(eq=False)
class Streams:
    """The streams of a list of accesses that may still grow."""

    accesses: list[Access]
    sorted_count: int = 0
    by_loop: defaultdict[Scope, dict[Polynomial, Stream]] = attrs.Factory(lambda: defaultdict(dict))
    unplaced: Access | None = None

    def add(self, access: Access, address: Polynomial, size: int, loop: Scope) -> None:
        span, base = Span(address.constant, address.constant + size, access), address - address.constant
        self.by_loop[loop].setdefault(base, Stream(base, span, span)).add(span)

    def whole(self, prover: Prover) -> Bundle:
        return Bundle([stream for streams in self.by_loop.values() for stream in streams.values()], prover)

    def bundles(self, prover: Prover) -> list[tuple[Scope, Bundle]]:
        return [(loop, Bundle(list(streams.values()), prover)) for loop, streams in self.by_loop.items()]
