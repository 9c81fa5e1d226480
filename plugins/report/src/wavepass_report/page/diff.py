"""A line diff that stays near linear where difflib is quadratic: a shuffled block, or a kernel of repeated lines.

It is patience diff, widened. A line that both sides hold equally often is paired occurrence by occurrence, the longest
run of pairs in order is kept, and the gaps between them are treated alike, a fixed number of times.
"""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import pairwise

Pair = tuple[int, int]

_ROUNDS = 5


def align(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int | None, int | None]]:
    """Every line's index, in order: (i, j) where it stayed, (i, None) where it left and (None, j) where it came."""
    start, end = (-1, -1), (len(old), len(new))
    kept: list[Pair] = []
    gaps = [(start, end)]
    for _ in range(_ROUNDS):
        narrower: list[tuple[Pair, Pair]] = []
        for low, high in gaps:
            low, high = _trim(old, new, low, high, kept)
            if anchors := _longest_in_order(_candidates(old, new, low, high)):
                kept += anchors
                narrower += (gap for gap in pairwise([low, *anchors, high]) if _has_both_sides(*gap))
        gaps = narrower
    for low, high in pairwise([start, *sorted(kept), end]):
        yield from ((index, None) for index in range(low[0] + 1, high[0]))
        yield from ((None, index) for index in range(low[1] + 1, high[1]))
        if high != end:
            yield high


def _has_both_sides(low: Pair, high: Pair) -> bool:
    return high[0] - low[0] > 1 and high[1] - low[1] > 1


def _trim(old: Sequence[str], new: Sequence[str], low: Pair, high: Pair, kept: list[Pair]) -> tuple[Pair, Pair]:
    """Keep the equal lines at both ends of the gap between `low` and `high`."""
    while _has_both_sides(low, high) and old[low[0] + 1] == new[low[1] + 1]:
        kept.append(low := (low[0] + 1, low[1] + 1))
    while _has_both_sides(low, high) and old[high[0] - 1] == new[high[1] - 1]:
        kept.append(high := (high[0] - 1, high[1] - 1))
    return low, high


def _candidates(old: Sequence[str], new: Sequence[str], low: Pair, high: Pair) -> list[Pair]:
    counts = Counter(old[low[0] + 1 : high[0]])
    places: defaultdict[str, deque[int]] = defaultdict(deque)
    for index in range(low[1] + 1, high[1]):
        if new[index] in counts:
            places[new[index]].append(index)
    usable = {line: indices for line, indices in places.items() if len(indices) == counts[line]} or places
    return [(index, free.popleft()) for index in range(low[0] + 1, high[0]) if (free := usable.get(old[index]))]


def _longest_in_order(pairs: Sequence[Pair]) -> list[Pair]:
    """The longest subsequence whose second members rise, by patience sorting."""
    tops: list[int] = []
    piles: list[Pair] = []
    previous: dict[Pair, Pair | None] = {}
    for pair in pairs:
        pile = bisect_left(tops, pair[1])
        previous[pair] = piles[pile - 1] if pile else None
        tops[pile : pile + 1] = [pair[1]]
        piles[pile : pile + 1] = [pair]
    chain, link = [], piles[-1] if piles else None
    while link:
        chain.append(link)
        link = previous[link]
    return chain[::-1]
