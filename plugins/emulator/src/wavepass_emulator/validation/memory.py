"""Global memory with no bounds, so that nobody has to know the size of an array."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import attrs
import numpy as np

from wavepass_emulator.machine.memory import REGION_BITS, Memory
from wavepass_emulator.machine.numbers import Array, spans
from wavepass_emulator.machine.wave import Wave

FIRST_ARRAY = 256
"""The region of the first array. Those below hold what the emulator places itself, such as the arguments."""
_PAGE = 256


def region_of(addresses: Array) -> Array:
    regions: Array = addresses + (1 << REGION_BITS - 1) >> REGION_BITS
    return regions


@attrs.frozen
class Store:
    wave: Wave
    addresses: Array
    data: Array
    """For an atomic, its operands. Its results depend on the order of the waves."""
    is_atomic: bool = False


class BoundlessMemory(Memory):
    """Each region repeats a pattern. A page is made when it is first written, and every store is recorded."""

    def __init__(self, pattern_of: Callable[[int], Array]) -> None:
        """`pattern_of` gives the bytes for the number of an array."""
        super().__init__({})
        self.stores: list[Store] = []
        self._pattern_of = pattern_of
        self._written_regions: set[int] = set()
        self._rows: dict[int, int] = {}
        """For each page that was written, its row in `_pages`."""
        self._pages = np.empty((0, _PAGE), np.uint8)
        self._is_in_atomic = False

    def read(self, wave: Wave, addresses: Array, size: int) -> Array:
        regions = set(region_of(addresses).tolist())
        if not regions or not regions.isdisjoint(self._regions):
            return super().read(wave, addresses, size)
        if regions.isdisjoint(self._written_regions):
            return self._initial(addresses, size)
        places = self._places(addresses, size)
        return self._pages.take(places)

    def write(self, wave: Wave, addresses: Array, data: Array) -> Array:
        regions = set(region_of(addresses).tolist())
        if not regions or not regions.isdisjoint(self._regions):
            old = super().write(wave, addresses, data)
        else:
            self._written_regions |= regions
            places = self._places(addresses, data.shape[1])
            old = self._pages.take(places)
            self._pages.put(places, data)
        if not self._is_in_atomic:
            self.stores.append(Store(wave, addresses, data.copy()))
        return old

    @contextmanager
    def atomically(self, wave: Wave, addresses: Array, operands: Array) -> Iterator[None]:
        self.stores.append(Store(wave, addresses, operands.copy(), is_atomic=True))
        self._is_in_atomic = True
        yield
        self._is_in_atomic = False

    def _initial(self, addresses: Array, size: int) -> Array:
        regions, data = region_of(addresses), np.empty((len(addresses), size), np.uint8)
        for region in set(regions.tolist()):
            pattern, lanes = self._pattern_of(region - FIRST_ARRAY), regions == region
            offsets = (addresses[lanes] - np.int64(region << REGION_BITS)) % len(pattern)
            data[lanes] = pattern.take(spans(offsets, size), mode="wrap")
        return data

    def _places(self, addresses: Array, size: int) -> Array:
        """Where each byte is in `_pages`, which may grow."""
        every = spans(addresses, size)
        pages, which = np.unique(every // _PAGE, return_inverse=True)
        used = len(self._rows)
        rows = np.array([self._rows.setdefault(page, len(self._rows)) for page in pages.tolist()])
        if len(self._rows) > len(self._pages):
            self._pages = np.resize(self._pages, (2 * len(self._rows), _PAGE))
        if (is_new := rows >= used).any():
            self._pages[rows[is_new]] = self._initial(pages[is_new] * _PAGE, _PAGE)
        places: Array = rows[which.reshape(every.shape)] * _PAGE + every % _PAGE
        return places
