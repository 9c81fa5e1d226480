"""Made-up arguments for one workgroup of a kernel."""

import enum
from collections.abc import Sequence
from functools import lru_cache
from typing import Self

import attrs
import numpy as np

from wavepass_emulator.machine.memory import REGION_BITS
from wavepass_emulator.machine.numbers import TYPES, Array
from wavepass_emulator.machine.workgroup import Triple
from wavepass_emulator.validation.memory import FIRST_ARRAY
from wavepass_emulator.validation.parameters import Parameter, Role

# Triton may have been told that 16 divides an integer. With a prime beside that, two strides meet only far out.
_STRIDES = [16 * number for number in range(257, 700) if all(number % factor for factor in range(2, 27))]
_PATTERN_BYTES = 8 * 8191
"""A prime number of the widest elements, so that no two tiles of an array are alike."""
_INDICES_IN_A_BLOCK = 256


class Fill(enum.Enum):
    """What arrays of data hold. The later ones are for kernels that make NaNs of the earlier."""

    SIGNED = enum.auto()
    POSITIVE = enum.auto()
    """For a square root or a logarithm."""
    EXPONENTS = enum.auto()
    """Bytes of unknown type are fit to be block scales too."""


@attrs.frozen
class Inputs:
    parameters: tuple[Parameter, ...]
    sizes: tuple[int, ...]
    """For each parameter: its value if it is a size, and the step from one element to the next if it has lengths."""
    from_zero: frozenset[int] = frozenset()
    """The arrays of lengths that start at 0, as running sums do."""
    workgroup: Triple = (0, 0, 0)
    fill: Fill = Fill.SIGNED

    @classmethod
    def of(cls, parameters: Sequence[Parameter], fill: Fill) -> Self:
        return cls(tuple(parameters), (1,) * len(parameters), fill=fill)

    @property
    def variables(self) -> list[int]:
        """The parameters whose `sizes` count."""
        return [index for index, each in enumerate(self.parameters) if each.role in (Role.SIZE, Role.LENGTHS)]

    def with_size(self, size: int, only: int | None = None) -> Self:
        sizes = (size if only in (None, index) else old for index, old in enumerate(self.sizes))
        return attrs.evolve(self, sizes=tuple(sizes))

    def with_role(self, index: int, role: Role, element: str = "") -> Self:
        changed = attrs.evolve(self.parameters[index], role=role, element=element)
        return attrs.evolve(self, parameters=(*self.parameters[:index], changed, *self.parameters[index + 1 :]))

    def arguments(self) -> dict[int, bytes]:
        """By their offsets."""
        return {each.offset: self._argument(index, each) for index, each in enumerate(self.parameters)}

    def pattern(self, index: int) -> Array:
        """The bytes that an array repeats. A wild address reads data."""
        if not 0 <= index < len(self.parameters) or not self.parameters[index].is_array:
            return _data("", self.fill, 0)
        role, element = self.parameters[index].role, self.parameters[index].element
        if role is Role.DATA:
            return _data(element, self.fill, index)
        if role is Role.INDICES:
            return _indices(element, index)
        counts = np.arange(_PATTERN_BYTES // 8) + (index not in self.from_zero)
        return (counts * self.sizes[index]).astype(TYPES[element].dtype).view(np.uint8)

    def _argument(self, index: int, parameter: Parameter) -> bytes:
        if parameter.role is Role.FLOAT:
            # As small as the scale of an attention, and with every bit of its mantissa in use.
            value = np.random.default_rng(index).uniform(0.1, 0.3, 1)
            return TYPES[parameter.element].encode(value).tobytes()
        if parameter.is_array:
            number = FIRST_ARRAY + index << REGION_BITS
        else:
            number = self.sizes[index] if parameter.role is Role.SIZE else _STRIDES[index % len(_STRIDES)]
        if parameter.size == 1:
            number = min(number, 1)  # a flag
        return (number % (1 << 8 * parameter.size)).to_bytes(parameter.size, "little")


@lru_cache(maxsize=128)
def _data(element: str, fill: Fill, seed: int) -> Array:
    chance = np.random.default_rng(seed)
    if element:
        values = chance.normal(0, 0.5, _PATTERN_BYTES * 8 // TYPES[element].bits)
        return TYPES[element].encode(np.abs(values) + 0.125 if fill is Fill.POSITIVE else values).view(np.uint8)
    if fill is Fill.EXPONENTS:
        return chance.integers(0x70, 0x7C, _PATTERN_BYTES, np.uint8)
    # Each byte is a modest fp8 or bf8, and each wider element a modest f16, bf16 or f32.
    data = chance.integers(0x20, 0x40, _PATTERN_BYTES, np.uint8)
    data[1::2] |= 0x3C
    data |= chance.integers(0, 1 + (fill is Fill.SIGNED), _PATTERN_BYTES, np.uint8) << 7
    return data


@lru_cache(maxsize=128)
def _indices(element: str, seed: int) -> Array:
    """All different, so that rows which are scattered by them do not overlap, and the first ones the smallest."""
    blocks = np.arange(16 * _INDICES_IN_A_BLOCK).reshape(-1, _INDICES_IN_A_BLOCK)
    return np.random.default_rng(seed).permuted(blocks, axis=1).ravel().astype(TYPES[element].dtype).view(np.uint8)
