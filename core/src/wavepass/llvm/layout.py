"""Sizes of types and offsets of their members, from the data layout."""

import re

import attrs

from wavepass.llvm.operands import vector_shape
from wavepass.llvm.syntax import canonical, integer, split

_FLOAT_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "fp128": 128}
_ARRAY = re.compile(r"\[\s*(\d{1,20})\s+x\s+(.+?)\s*\]", re.DOTALL)
_POINTER = re.compile(r"ptr(?:\s+addrspace\s*\(\s*(\d{1,8})\s*\))?")
_ENTRY = re.compile(r"(?<![^-])([pivf]\d*):(\d{1,8})(?::(\d{1,8}))?")
_MAX_NESTING = 32
# opt fills in the target's layout when a file has none.
_AMDGPU = "p2:32:32-p3:32:32-p5:32:32-p6:32:32-p7:160:256-p8:128:128-p9:192:256-i64:64"


def integer_width(type: str) -> int | None:
    """N for `iN`."""
    width = integer(type[1:]) if type.startswith("i") else None
    return width if width and 0 < width < 2**23 else None


def address_space(type: str) -> int | None:
    """The address space of a pointer, or of a vector of pointers; None for other types."""
    pointer = _POINTER.fullmatch(vector_shape(type)[1])
    return int(pointer[1] or 0) if pointer else None


@attrs.define(eq=False)
class Layout:
    """Each answer is None where the type is opaque or unknown."""

    text: str = _AMDGPU
    types: dict[str, str] = attrs.Factory(dict)
    """The bodies of the named types, by `%name`."""
    _entries: dict[str, tuple[str, str]] = attrs.Factory(dict)
    _shapes: dict[str, tuple[int, int] | None] = attrs.Factory(dict)

    def bits(self, type: str) -> int | None:
        """The width of a scalar or a vector."""
        lanes, element = vector_shape(type)
        space = address_space(element)
        if space is not None:
            return lanes * int(self._pointer(space)[0])
        width = _FLOAT_BITS.get(element) or integer_width(element)
        return lanes * width if width else None

    def size(self, type: str) -> int | None:
        """The bytes from one array element of this type to the next. No access touches more."""
        shape = self._shape(type, 0)
        return shape[0] if shape else None

    def element(self, type: str) -> str | None:
        """The element type of an array."""
        array = _ARRAY.fullmatch(self.types.get(canonical(type), type))
        return array[2] if array else None

    def member(self, type: str, index: int) -> tuple[int, str] | None:
        """The byte offset and type of one member of a struct or an array."""
        if element := self.element(type):
            size = self.size(element)
            return None if size is None else (index * size, element)
        fields = self._fields(self.types.get(canonical(type), type), 0)
        return fields[0][index] if fields and 0 <= index < len(fields[0]) else None

    def _entry(self, key: str) -> tuple[str, str] | None:
        if not self._entries:
            self._entries = {"p": ("64", "64"), "i64": ("32", "")}
            self._entries |= {name: (first, second) for name, first, second in _ENTRY.findall(self.text)}
        return self._entries.get(key)

    def _pointer(self, space: int) -> tuple[str, str]:
        return self._entry(f"p{space}") or self._entries["p"]

    def _shape(self, type: str, depth: int) -> tuple[int, int] | None:
        """Size and alignment in bytes."""
        if type not in self._shapes and depth < _MAX_NESTING:
            self._shapes[type] = None
            self._shapes[type] = self._measure(self.types.get(canonical(type), type), depth + 1)
        return self._shapes.get(type)

    def _measure(self, type: str, depth: int) -> tuple[int, int] | None:
        if array := _ARRAY.fullmatch(type):
            element = self._shape(array[2], depth)
            return (int(array[1]) * element[0], element[1]) if element else None
        if fields := self._fields(type, depth):
            return fields[1:]
        if not (bits := self.bits(type)):
            return None
        size = -(-bits // 8)
        alignment = max(1, self._alignment_bits(type, bits) // 8)
        return size + -size % alignment, alignment

    def _alignment_bits(self, type: str, bits: int) -> int:
        natural = 1 << (bits - 1).bit_length()
        if type.startswith("ptr"):
            return int(self._pointer(address_space(type) or 0)[1] or natural)
        if type.startswith("i"):  # an integer wider than any listed is aligned as the widest
            entry = self._entry(f"i{natural}") or (bits > 64 and (self._entry("i128") or self._entry("i64")))
        else:
            entry = self._entry(f"{'v' if type.startswith('<') else 'f'}{bits}")
        return int(entry[0]) if entry else natural

    def _fields(self, type: str, depth: int) -> tuple[list[tuple[int, str]], int, int] | None:
        """A struct's members with their offsets, its size and its alignment."""
        is_packed = type.startswith("<{")
        if not (is_packed or type.startswith("{")):
            return None
        members, offset, alignment = [], 0, 1
        for member in split(type[2:-2] if is_packed else type[1:-1]):
            if not (shape := self._shape(member, depth)):
                return None
            if not is_packed:
                offset += -offset % shape[1]
                alignment = max(alignment, shape[1])
            members.append((offset, member))
            offset += shape[0]
        return members, offset + -offset % alignment, alignment
