"""Call frame information. That of `.eh_frame` goes into `.debug_frame` too, since only a debugger unwinds a GPU."""

from collections.abc import Iterator, Sequence

from wavepass_toolchain.code_objects.debug.encoding import Stream, fixed, unit, units
from wavepass_toolchain.code_objects.debug.moves import Moves
from wavepass_toolchain.code_objects.elf import Section

_CIE = 0xFFFFFFFF
_ADVANCE_4 = b"\4"
_ADVANCE_SIZES = {2: 1, 3: 2, 4: 4}
# The operands of the other instructions: `n` is a LEB128 number, and `b` a block with its length.
_OPERANDS = {
    **dict.fromkeys((0x00, 0x0A, 0x0B), ""),
    **dict.fromkeys((0x06, 0x07, 0x08, 0x0D, 0x0E, 0x13), "n"),
    **dict.fromkeys((0x05, 0x09, 0x0C, 0x11, 0x12, 0x14, 0x15), "nn"),
    0x0F: "b",
    0x10: "nb",
    0x16: "nb",
    0x30: "nnn",
    0x31: "nnn",
}
_RELATIVE_WORDS = b"\1\x1b"
"""The augmentation of an `.eh_frame` whose addresses are 32-bit distances."""


def moved_frames(sections: Sequence[Section], moves: Moves) -> bytes:
    result = bytearray()
    for section in sections:
        is_loaded = section.name == ".eh_frame"
        common: dict[int, tuple[int, int]] = {}
        """By old offset: the new one, and the unit of an advance."""
        for offset, content in units(section.data):
            stream = Stream(content)
            pointer = stream.number(4)
            if pointer == (0 if is_loaded else _CIE):
                entry, code_unit = _common_entry(stream)
                common[offset] = len(result), code_unit
            else:
                new_offset, code_unit = common[offset + 4 - pointer if is_loaded else pointer]
                start = section.address + offset + 8 + stream.number(4, signed=True) if is_loaded else stream.number(8)
                first, last = moves.span(start, start + stream.number(4 if is_loaded else 8))
                stream.read(stream.uleb() if is_loaded else 0)
                entry = fixed(new_offset, 4) + fixed(first, 8) + fixed(last - first, 8)
                entry += b"".join(_instructions(stream, start, code_unit, moves))
            result += unit(entry + bytes(-(len(entry) + 4) % 8))
    return bytes(result)


def _common_entry(stream: Stream) -> tuple[bytes, int]:
    version, augmentation = stream.read(1), b"".join(iter(lambda: stream.read(1).strip(b"\0"), b""))
    start = stream.tell()
    stream.read(2 if version[0] >= 4 else 0)
    code_unit, _, _ = stream.uleb(), stream.sleb(), stream.number(1) if version[0] == 1 else stream.uleb()
    fields = stream.getvalue()[start : stream.tell()]
    if augmentation and (augmentation, stream.read(2)) != (b"zR", _RELATIVE_WORDS):
        raise ValueError("its call frames have an unknown augmentation")
    return fixed(_CIE, 4) + version + b"\0" + fields + stream.read(), code_unit


def _instructions(stream: Stream, address: int, code_unit: int, moves: Moves) -> Iterator[bytes]:
    new = moves.start(address)
    while not stream.is_at_end:
        start, opcode = stream.tell(), stream.number(1)
        if opcode >> 6 == 1 or opcode in _ADVANCE_SIZES:
            address += code_unit * (opcode & 0x3F if opcode >> 6 else stream.number(_ADVANCE_SIZES[opcode]))
            previous, new = new, max(new, moves.end(address))
            yield _ADVANCE_4 + fixed((new - previous) // code_unit, 4)
            continue
        for operand in {2: "n", 3: ""}[opcode >> 6] if opcode >> 6 else _OPERANDS[opcode]:
            length = stream.uleb()
            stream.read(length if operand == "b" else 0)
        yield stream.getvalue()[start : stream.tell()]
