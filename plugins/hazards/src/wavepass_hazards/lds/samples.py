"""Inputs that bring a path about.

Each unknown input has a fixed list of sample values. A branch keeps, for each way, the samples that go that way. A path
is real as long as some are left, and they are its witness: no solver is needed, and no impossible path is blamed.
"""

import random
from collections.abc import Iterable, Mapping
from functools import lru_cache

import attrs

SAMPLES = 256
EVERY_SAMPLE = (1 << SAMPLES) - 1

_TILES = sorted({tile * count for tile in (16, 32, 64, 128, 256, 512, 1024) for count in range(1, 13)})
_EXTREMES = (0, 0xFFFF_FFFF, 0x7FFF_FFFF, 0x5555_5555, 0x0AAA_AAAA, 1000)
EXTREMES = range(len(_EXTREMES))
"""The first samples are the same for every input, and between them turn each bit on and off."""
_USUAL = (*range(2, 16), *_TILES, *(size + 1 for size in _TILES[:12]), *(1 << bits for bits in range(14, 31, 2)))
_MOST_COMPARED = 24
_CASES = len(EXTREMES) + 6


class Samples:
    """Sizes that give few trips whatever the tile, the zeros and ones of flags and ids, and what the code compares."""

    def __init__(self, compared: Iterable[int]) -> None:
        near = [value + step & 0xFFFF_FFFF for value in sorted(set(compared))[-_MOST_COMPARED:] for step in (0, 1)]
        values = [*dict.fromkeys([*_USUAL, *near]), *(0, 0, 1) * 16]
        self._values = (values * 2)[: SAMPLES - len(_EXTREMES)]
        self._of: dict[int, list[int]] = {}

    def of(self, number: int) -> list[int]:
        if number not in self._of:
            self._of[number] = [*_EXTREMES, *random.Random(number).sample(self._values, len(self._values))]
        return self._of[number]


@attrs.frozen(eq=False)
class Witness:
    """The samples that are left. Inputs that have met in a condition take the sample of the same number."""

    _linked: Mapping[int, tuple[frozenset[int], int]] = attrs.Factory(dict)

    def left(self, inputs: Iterable[int]) -> int:
        """The samples that suit all of `inputs` together, as bits."""
        samples = EVERY_SAMPLE
        for number in inputs:
            if number in self._linked:
                samples &= self._linked[number][1]
        return samples

    def narrowed(self, inputs: frozenset[int], samples: int) -> "Witness":
        linked = inputs.union(*(self._linked[number][0] for number in inputs if number in self._linked))
        return Witness({**self._linked, **dict.fromkeys(linked, (linked, samples))})

    def cases(self, inputs: Iterable[int]) -> list[dict[int, int]]:
        """A few choices of a sample for each input, all of which lead here."""
        cases: list[dict[int, int]] = [{} for _ in range(_CASES)]
        for rank, number in enumerate(sorted(inputs)):
            for case, sample in zip(cases, _spread_over(self.left([number]), rank % len(EXTREMES)), strict=True):
                case[number] = sample
        return cases


@lru_cache(maxsize=1024)
def _spread_over(left: int, turn: int) -> list[int]:
    """The extremes, then some of them turned so that two inputs differ, then usual values; each only if it is left."""
    numbers = [place for place in range(SAMPLES) if left >> place & 1]
    cases = [numbers[place * len(numbers) // _CASES] for place in range(_CASES)]
    for place, extreme in enumerate([*EXTREMES, *((each + turn) % len(EXTREMES) for each in EXTREMES[:3])]):
        if left >> extreme & 1:
            cases[place] = extreme
    return cases
