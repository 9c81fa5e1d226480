"""Sets of 32-bit numbers, as sorted ranges that include both ends."""

from collections.abc import Iterable

MASK = 0xFFFFFFFF

Ranges = tuple[tuple[int, int], ...]

EVERYTHING: Ranges = ((0, MASK),)
ZERO: Ranges = ((0, 0),)
NONZERO: Ranges = ((1, MASK),)


def merged(ranges: Iterable[tuple[int, int]]) -> Ranges:
    result: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        if result and low <= result[-1][1] + 1:
            result[-1] = (result[-1][0], max(high, result[-1][1]))
        elif low <= high:
            result.append((low, high))
    return tuple(result)


def complement(ranges: Ranges) -> Ranges:
    lows = (0, *(high + 1 for _, high in ranges))
    highs = (*(low - 1 for low, _ in ranges), MASK)
    return tuple((low, high) for low, high in zip(lows, highs, strict=True) if low <= high)


def intersection(left: Ranges, right: Ranges) -> Ranges:
    overlaps = ((max(a, c), min(b, d)) for a, b in left for c, d in right)
    return tuple((low, high) for low, high in overlaps if low <= high)


def shifted(ranges: Ranges, offset: int) -> Ranges:
    """Each number plus `offset`, wrapping round."""
    if not offset:
        return ranges
    ends = [(low + offset & MASK, high + offset & MASK) for low, high in ranges]
    return merged(part for a, b in ends for part in (((a, b),) if a <= b else ((a, MASK), (0, b))))


def coarsened(ranges: Ranges, limit: int = 8) -> Ranges:
    """A superset with at most `limit` ranges."""
    return ranges if len(ranges) <= limit else (*ranges[: limit - 1], (ranges[limit - 1][0], ranges[-1][1]))


def contains(ranges: Ranges, number: int) -> bool:
    return any(low <= number <= high for low, high in ranges)
