"""DWARF's numbers and units."""

import io
from collections.abc import Iterator

from elftools.common.construct_utils import SLEB128, ULEB128


class Stream(io.BytesIO):
    def number(self, size: int, *, signed: bool = False) -> int:
        return int.from_bytes(self.read(size), "little", signed=signed)

    def uleb(self) -> int:
        return int(ULEB128("").parse_stream(self))

    def sleb(self) -> int:
        return int(SLEB128("").parse_stream(self))

    @property
    def is_at_end(self) -> bool:
        return self.tell() >= len(self.getbuffer())


def units(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The offset of each, and what follows its length."""
    stream = Stream(data)
    while not stream.is_at_end:
        offset, length = stream.tell(), stream.number(4)
        if length >= 0xFFFFFFF0:
            raise ValueError("it is 64-bit DWARF")
        if length:
            yield offset, stream.read(length)


def unit(content: bytes | bytearray) -> bytes:
    return fixed(len(content), 4) + content


def fixed(value: int, size: int) -> bytes:
    return value.to_bytes(size, "little")


def leb(value: int, *, signed: bool = False) -> bytes:
    low, rest = value & 0x7F, value >> 7
    is_last = rest == (-1 if signed and low & 0x40 else 0)
    return bytes([low]) if is_last else bytes([low | 0x80]) + leb(rest, signed=signed)
