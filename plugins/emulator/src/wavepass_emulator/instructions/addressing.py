"""Where the active lanes of a global, flat, scratch or buffer instruction point."""

from collections.abc import Callable

import attrs
import numpy as np

from wavepass_emulator.errors import Unsupported
from wavepass_emulator.instructions import operands
from wavepass_emulator.instructions.atomics import Atomic
from wavepass_emulator.instructions.lds import update_lds
from wavepass_emulator.instructions.statement import Statement, bits
from wavepass_emulator.instructions.transfers import of_active
from wavepass_emulator.machine.counters import Queue
from wavepass_emulator.machine.memory import PRIVATE_APERTURE, SHARED_APERTURE
from wavepass_emulator.machine.numbers import TYPES, Array
from wavepass_emulator.machine.wave import WORD, Wave

_APERTURE_BITS = 58


@attrs.frozen(eq=False)
class Places:
    """An address in global memory for each active lane."""

    wave: Wave
    addresses: Array

    def queue(self, usual: Queue) -> Queue:
        return usual

    def read(self, size: int) -> Array:
        return self.wave.group.memory.read(self.wave, self.addresses, size)

    def write(self, data: Array) -> None:
        self.wave.group.memory.write(self.wave, self.addresses, data)

    def update(self, atomic: Atomic, data: Array) -> Array:
        def read(lanes: Array) -> Array:
            return self.only(lanes).read(atomic.size)

        with self.wave.group.memory.atomically(self.wave, self.addresses, data):
            return atomic.apply(self.addresses, data, read, lambda lanes, new: self.only(lanes).write(new))

    def only(self, some: Array) -> "Places":
        return attrs.evolve(self, addresses=self.addresses[some])


@attrs.frozen(eq=False)
class _InBuffer(Places):
    room: Array
    """The bytes from each address to the buffer's end. Words beyond it read as 0 and are not written."""

    def read(self, size: int) -> Array:
        unit, addresses, is_inside = self._words(size)
        data = np.zeros((*is_inside.shape, unit), np.uint8)
        data[is_inside] = self.wave.group.memory.read(self.wave, addresses, unit)
        return data.reshape(-1, size)

    def write(self, data: Array) -> None:
        unit, addresses, is_inside = self._words(data.shape[1])
        self.wave.group.memory.write(self.wave, addresses, data.reshape(*is_inside.shape, unit)[is_inside])

    def only(self, some: Array) -> Places:
        return _InBuffer(self.wave, self.addresses[some], self.room[some])

    def _words(self, size: int) -> tuple[int, Array, Array]:
        starts = np.arange(0, size, unit := min(size, 4))
        is_inside = starts + unit <= self.room[:, None]
        return unit, (self.addresses[:, None] + starts)[is_inside], is_inside


@attrs.frozen(eq=False)
class _InScratch(Places):
    lanes: Array

    def read(self, size: int) -> Array:
        return self.wave.scratch.read(self.lanes, self.addresses, size)

    def write(self, data: Array) -> None:
        self.wave.scratch.write(self.lanes, self.addresses, data)

    def only(self, some: Array) -> Places:
        return _InScratch(self.wave, self.addresses[some], self.lanes[some])


class _InLds(Places):
    def queue(self, usual: Queue) -> Queue:
        return Queue.LDS

    def read(self, size: int) -> Array:
        return self.wave.group.lds.read(self.wave, self.addresses, size)

    def write(self, data: Array) -> None:
        self.wave.group.lds.write(self.wave, self.addresses, data)

    def update(self, atomic: Atomic, data: Array) -> Array:
        return update_lds(self.wave, atomic, self.addresses, data)


Locate = Callable[[Wave], Places]


def locator(statement: Statement, space: str, vector: int, scalar: int, size: int) -> Locate:
    """`vector` and `scalar` are the indices of the address's operands. `size` is the access's, in bytes."""
    if space == "buffer":
        return _buffer(statement, vector, size)
    offset, scale = statement.number("offset"), size if statement.flag("scale_offset") else 1
    has_base = scalar < len(statement.operands) and not statement.operand(scalar).is_off
    is_narrow = has_base or space == "scratch"
    base = operands.scalar(statement, scalar, TYPES["u32" if space == "scratch" else "u64"]) if has_base else None
    kind = "i64" if not is_narrow else "i32" if statement.kernel.chip.has_signed_offsets else "u32"
    read = operands.source(statement, vector, TYPES[kind])

    def addresses(wave: Wave) -> Array:
        start = (base(wave) if base else 0) + offset
        return of_active(wave, read(wave)).astype(np.int64) * scale + np.uint64(start % 2**64).view(np.int64)

    if space == "scratch":
        return lambda wave: _InScratch(wave, addresses(wave) & WORD, np.flatnonzero(wave.active))
    return (
        (lambda wave: _flat(wave, addresses(wave))) if space == "flat" else lambda wave: Places(wave, addresses(wave))
    )


def _flat(wave: Wave, addresses: Array) -> Places:
    apertures = set((addresses >> _APERTURE_BITS << _APERTURE_BITS).tolist())
    if apertures == {SHARED_APERTURE}:
        return _InLds(wave, addresses & WORD)
    if apertures == {PRIVATE_APERTURE}:
        return _InScratch(wave, addresses & WORD, np.flatnonzero(wave.active))
    if apertures & {SHARED_APERTURE, PRIVATE_APERTURE}:
        raise Unsupported("a flat access whose lanes point into different address spaces is not emulated")
    return Places(wave, addresses)


def resource(statement: Statement, index: int) -> Callable[[Wave], tuple[int, int, int]]:
    """A buffer's base, its number of records, and its stride."""
    first, is_wide = statement.sgpr(index, 4), statement.kernel.chip.has_wide_buffers
    fields = ((0, 57), (57, 45), (108, 14)) if is_wide else ((0, 48), (64, 32), (48, 14))
    swizzles = 1 << 122 if is_wide else 1 << 63 | 1 << 119

    def read(wave: Wave) -> tuple[int, int, int]:
        whole = sum(word << 32 * number for number, word in enumerate(wave.s[first : first + 4]))
        if whole & swizzles:
            raise Unsupported("the buffer resource asks for swizzling or thread ids, which are not emulated")
        base, records, stride = (whole >> low & bits(0, width) for low, width in fields)
        return base, records, stride

    return read


def _buffer(statement: Statement, index: int, size: int) -> Locate:
    """The scalar offset takes no part in the range check."""
    has_index, has_offset, constant = statement.flag("idxen"), statement.flag("offen"), statement.number("offset")
    row = 0 if statement.operand(index).is_off else statement.vgpr(index, max(1, has_index + has_offset))
    buffer, scalar = resource(statement, index + 1), operands.scalar(statement, index + 2)
    wrap = -1 if statement.kernel.chip.has_wide_buffers else WORD

    def locate(wave: Wave) -> Places:
        base, records, stride = buffer(wave)
        offsets = (of_active(wave, wave.v[row + has_index]).astype(np.int64) * has_offset + constant) & wrap
        addresses, room = offsets + (base + scalar(wave)), records * max(stride, 1) - offsets
        if has_index:
            indices = of_active(wave, wave.v[row]).astype(np.int64)
            addresses, room = addresses + indices * stride, (indices < records) * size if stride else room
        return Places(wave, addresses) if (room >= size).all() else _InBuffer(wave, addresses, room)

    return locate
