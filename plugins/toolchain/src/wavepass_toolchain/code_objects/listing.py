"""The instructions of a code object, at their true boundaries.

Where LLVM cannot decode an instruction it prints the first word as `.long` and goes on at the second, so that what
follows is nonsense, and may swallow real instructions. Such an instruction is measured by its encoding class and
replaced with nops, and LLVM is asked again.
"""

import re
import struct
from collections.abc import Iterator

import attrs

from wavepass.asm import encoding_of
from wavepass.targets import TARGETS, Target, opcode_of
from wavepass_toolchain.code_objects.elf import CodeObject, Section, damaged
from wavepass_toolchain.code_objects.tools import Header, disassembly_of

NOP = 0xBF800000

_LINE = re.compile(r"^\t(\S.*)// ([0-9A-F]{12,16}): ([0-9A-F]{8}(?: [0-9A-F]{8})*)", re.MULTILINE)
_LONGEST_IN_WORDS = 5
_SCALE_PREFIXES = ("CC35", "CC3A")
_UNUSED_SOURCE, _V0 = 0x1FF << 18, 0x100 << 18
"""A scaled WMMA's second word has a field that means nothing. Assemblers differ on it, and LLVM 22 decodes only v0."""


@attrs.define(eq=False)
class Line:
    address: int
    text: str
    encoding: str
    """Its words in hexadecimal, as LLVM prints them."""
    is_data: bool = False
    is_doubtful: bool = False
    """Nobody decoded it, and its class does not rule out that it reads the program counter."""

    @property
    def end(self) -> int:
        return self.address + (len(self.encoding) + 1) // 9 * 4

    @property
    def words(self) -> list[int]:
        return [int(word, 16) for word in self.encoding.split()]

    @property
    def opcode(self) -> str:
        return opcode_of(self.text.partition(" ")[0]).name

    @property
    def operands(self) -> list[str]:
        return self.text.partition(" ")[2].split(", ")

    @property
    def as_data(self) -> str:
        return ".long 0x" + self.encoding.lower().replace(" ", ", 0x")

    def __str__(self) -> str:
        return f"\t{self.text:<58} // {self.address:012X}: {self.encoding}\n"


def listing_of(code: CodeObject, header: Header) -> dict[Section, list[Line]]:
    """Registers are spelled by the wave size of the kernel that they are in, or else of the one above."""
    sizes = {each.entry: each.is_wave32 for each in code.descriptors} or {0: True}
    listings = {size: _Decoder(code, header).decode(is_wave32=size) for size in set(sizes.values())}
    listing = listings[is_wave32 := sizes[min(sizes)]]
    for section, lines in listing.items() if len(listings) > 1 else ():
        spellings = {size: {line.address: line.text for line in each[section]} for size, each in listings.items()}
        for line in lines:
            is_wave32 = sizes.get(line.address, is_wave32)
            line.text = spellings[is_wave32].get(line.address, line.as_data)
    return listing


class _Decoder:
    def __init__(self, code: CodeObject, header: Header) -> None:
        self._header = header
        self._target = next((each for each in TARGETS if each.name == header.cpu), Target(header.cpu))
        self._sections = [section for section in code.sections if section.is_code]
        self._patched = bytearray(code.data)
        self._kept: dict[int, Line] = {}
        self._respelled: set[int] = set()
        self._labels = {symbol.address for symbol in code.symbols if symbol.section in self._sections}
        for section in self._sections:
            if (section.address | section.size) % 4:
                raise damaged(f"the section '{section.name}' is no whole number of words")
        for symbol in code.symbols:
            if symbol.kind == "OBJECT" and (holder := symbol.section) and holder.is_code:
                start, end = max(symbol.address, holder.address), min(symbol.address + symbol.size, holder.end)
                for address in range(start & ~3, end, 4):
                    self._keep(holder, address, 1).is_data = True

    def decode(self, *, is_wave32: bool) -> dict[Section, list[Line]]:
        while True:
            said = disassembly_of(bytes(self._patched), self._header.flags(is_wave32=is_wave32))
            decoded = (Line(int(address, 16), text.rstrip(), words) for text, address, words in _LINE.findall(said))
            by_address, before = {line.address: line for line in decoded}, bytes(self._patched)
            listing = {section: list(self._walk(section, by_address)) for section in self._sections}
            gaps = [(section, line) for section, lines in listing.items() for line in lines if not line.text]
            if not gaps or self._patched == before:
                for _, line in gaps:
                    line.text, line.is_doubtful = line.as_data, True
                return listing

    def _walk(self, section: Section, decoded: dict[int, Line]) -> Iterator[Line]:
        """A line that LLVM has not seen from its start has no text."""
        address, end = section.address, section.end
        while address < end:
            line = self._kept.get(address) or decoded.get(address)
            if line is None or line.end > end or (line.text[0] == "." and self._respell(section, line)):
                line = _undecoded(section, address, self._measure(section, address)[0])
            elif line.text[0] == "." and address not in self._kept:
                length, is_doubtful = self._measure(section, address)
                line = self._keep(section, address, length)
                line.is_doubtful = is_doubtful
            elif address in self._respelled:
                line.encoding = _undecoded(section, address, len(line.words)).encoding
            yield line
            address = line.end

    def _measure(self, section: Section, address: int) -> tuple[int, bool]:
        """The length in words, and whether there is doubt."""
        words = _words(section, address, _LONGEST_IN_WORDS)
        encoding = encoding_of(words, self._target)
        if encoding is None or encoding.length > len(words):
            return 1, True
        if not self._labels.isdisjoint(range(address + 4, address + 4 * encoding.length, 4)):
            return 1, True
        return encoding.length, encoding.name in ("SOP1", "SOPK", "SOPP")

    def _respell(self, section: Section, line: Line) -> bool:
        """Try it once in the form that LLVM knows."""
        address, words = line.address, _words(section, line.address, 2)
        is_scaled = self._header.has_wave32 and line.encoding.startswith(_SCALE_PREFIXES) and len(words) == 2
        if not is_scaled or words[1] & _UNUSED_SOURCE == _V0 or address in self._respelled or address in self._kept:
            return False
        self._respelled.add(address)
        self._patch(section, address + 4, [words[1] & ~_UNUSED_SOURCE | _V0])
        return True

    def _patch(self, section: Section, address: int, words: list[int]) -> None:
        struct.pack_into(f"<{len(words)}I", self._patched, section.offset + address - section.address, *words)

    def _keep(self, section: Section, address: int, length: int) -> Line:
        line = self._kept[address] = _undecoded(section, address, length)
        line.text = line.as_data
        self._patch(section, address, [NOP] * length)
        return line


def _undecoded(section: Section, address: int, length: int) -> Line:
    return Line(address, "", " ".join(f"{word:08X}" for word in _words(section, address, length)))


def _words(section: Section, address: int, count: int) -> list[int]:
    return [word for (word,) in struct.iter_unpack("<I", section.read(address, 4 * count))]
