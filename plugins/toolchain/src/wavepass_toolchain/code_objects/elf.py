"""The parts of a code object, as plain records, and the refusal of every other kind of file."""

import io
import re
from collections.abc import Iterator
from typing import Any

import attrs
from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

from wavepass import InputError

DESCRIPTOR_BYTES = 64
ABSOLUTE_64, RELATIVE_64 = 3, 13
"""The kinds of relocation that hold a whole address."""

_OTHER_FILES = {
    (b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\xfd7zXZ", b"PK\x03\x04"): "this file is compressed; unpack it first",
    (b"version https://git-lfs",): "this is a Git LFS pointer; fetch the file with git lfs pull",
}
_AMDHSA = 64
_UNSPELLABLE = re.compile(r'["\\\x00-\x1f\x7f]')


@attrs.frozen(eq=False)
class Section:
    name: str
    kind: str
    """Such as `PROGBITS` or `NOTE`."""
    flags: str
    """As the assembler spells them, of `a`, `w` and `x`."""
    address: int
    size: int
    alignment: int
    offset: int
    """In the file."""
    data: bytes

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def is_code(self) -> bool:
        return "x" in self.flags and self.kind == "PROGBITS"

    def read(self, address: int, size: int) -> bytes:
        return self.data[address - self.address : address - self.address + size]


@attrs.frozen(eq=False)
class Symbol:
    name: str
    kind: str
    """`FUNC`, `OBJECT` or `NOTYPE`."""
    binding: str
    visibility: str
    section: Section | None
    is_absolute: bool
    address: int
    size: int

    @property
    def is_preemptible(self) -> bool:
        """Another object may define it, so the linker takes no distance to it."""
        return self.binding != "LOCAL" and self.visibility == "DEFAULT"


@attrs.frozen
class Relocation:
    """What the loader writes at an address."""

    kind: int
    symbol: str
    addend: int


@attrs.frozen
class Descriptor:
    symbol: Symbol
    data: bytes

    @property
    def entry(self) -> int:
        return self.symbol.address + int.from_bytes(self.data[16:24], "little", signed=True)

    @property
    def is_wave32(self) -> bool:
        return bool(self.data[57] & 0x04)

    @property
    def user_sgprs(self) -> int:
        return self.data[52] >> 1 & 0x3F

    @property
    def preloads_arguments(self) -> bool:
        return bool(self.data[58] & 0x7F)


@attrs.frozen(eq=False)
class CodeObject:
    data: bytes
    version: int
    sections: list[Section]
    symbols: list[Symbol]
    relocations: dict[int, Relocation]
    descriptors: list[Descriptor]
    needs_libraries: bool

    def section_at(self, address: int) -> Section | None:
        """The loaded section that holds an address, or else the one that ends there."""
        loaded = [each for each in self.sections if "a" in each.flags and each.address <= address <= each.end]
        return min(loaded, key=lambda each: address == each.end, default=None)


def read_elf(data: bytes) -> CodeObject:
    if not data.startswith(b"\x7fELF"):
        causes = (cause for magic, cause in _OTHER_FILES.items() if data.startswith(magic))
        other = "this is no code object, since it does not start as ELF does; for assembly, give --format asm"
        raise InputError(next(causes, other) if data else "the file is empty")
    try:
        elf = ELFFile(io.BytesIO(data))
        _refuse_foreign(elf, data)
        return _parts(elf, data)
    except (ELFError, ValueError, LookupError, OverflowError, AssertionError, TypeError, AttributeError) as error:
        # pyelftools follows offsets and links as they stand, so damage can surface as any of these.
        raise damaged(str(error)) from None


def damaged(cause: str) -> InputError:
    return InputError(f"the code object is damaged or cut short: {cause}")


def _refuse_foreign(elf: Any, data: bytes) -> None:
    if elf["e_machine"] != "EM_AMDGPU":
        raise InputError(f"this ELF file is for {elf.get_machine_arch()}, not for an AMD GPU")
    if elf["e_type"] != "ET_DYN":
        raise InputError(f"this ELF file is of the type {elf['e_type']}, and a code object is a shared object")
    if data[7] != _AMDHSA or data[8] == 0 or elf.elfclass != 64:
        raise InputError("only code objects for amdhsa, of version 3 or later, are read; give its assembly")
    if not elf["e_shnum"]:
        raise InputError("its section headers are stripped, so its code cannot be told from its data")
    if elf["e_shoff"] + elf["e_shnum"] * elf["e_shentsize"] > len(data):
        raise damaged("its section headers lie past its end")


def _parts(elf: Any, data: bytes) -> CodeObject:
    headers = list(elf.iter_sections())
    sections = [_section(header, data) for header in headers]
    tables = {header["sh_type"]: header for header in headers}
    table = tables.get("SHT_SYMTAB") or tables.get("SHT_DYNSYM")
    symbols = list(_symbols(table, sections)) if table else []
    relocations = {
        entry["r_offset"]: Relocation(
            entry["r_info_type"], headers[header["sh_link"]].get_symbol(entry["r_info_sym"]).name, entry["r_addend"]
        )
        for header in headers
        if header["sh_type"] == "SHT_RELA" and header["sh_flags"] & SH_FLAGS.SHF_ALLOC
        for entry in header.iter_relocations()
    }
    names = [each.name for each in sections] + [each.name for each in symbols]
    if odd := next(filter(_UNSPELLABLE.search, (*names, *(each.symbol for each in relocations.values()))), None):
        raise InputError(f"the name {odd[:60]!r} cannot be written in assembly")
    needs_libraries = "SHT_DYNAMIC" in tables and any(tables["SHT_DYNAMIC"].iter_tags("DT_NEEDED"))
    return CodeObject(data, data[8] + 2, sections, symbols, relocations, list(_descriptors(symbols)), needs_libraries)


def _section(header: Any, data: bytes) -> Section:
    kind, offset, size = str(header["sh_type"]).removeprefix("SHT_"), header["sh_offset"], header["sh_size"]
    if kind != "NOBITS" and offset + size > len(data):
        raise damaged(f"the section {header.name!r} lies past its end")
    bits = {"a": SH_FLAGS.SHF_ALLOC, "w": SH_FLAGS.SHF_WRITE, "x": SH_FLAGS.SHF_EXECINSTR}
    flags = "".join(letter for letter, bit in bits.items() if header["sh_flags"] & bit)
    content = b"" if kind == "NOBITS" else data[offset : offset + size]
    return Section(header.name, kind, flags, header["sh_addr"], size, max(header["sh_addralign"], 1), offset, content)


def _symbols(table: Any, sections: list[Section]) -> Iterator[Symbol]:
    for entry in table.iter_symbols():
        kind, index = str(entry["st_info"]["type"]).removeprefix("STT_"), entry["st_shndx"]
        if entry.name and kind not in ("FILE", "SECTION"):
            binding = str(entry["st_info"]["bind"]).removeprefix("STB_")
            visibility = str(entry["st_other"]["visibility"]).removeprefix("STV_")
            section = sections[index] if isinstance(index, int) else None
            address, size = entry["st_value"], entry["st_size"]
            yield Symbol(entry.name, kind, binding, visibility, section, index == "SHN_ABS", address, size)


def _descriptors(symbols: list[Symbol]) -> Iterator[Descriptor]:
    for symbol in symbols:
        if symbol.name.endswith(".kd") and symbol.section:
            data = symbol.section.read(symbol.address, DESCRIPTOR_BYTES)
            if len(data) < DESCRIPTOR_BYTES or symbol.address < symbol.section.address:
                raise damaged(f"the descriptor '{symbol.name}' lies outside its section")
            yield Descriptor(symbol, data)
