"""A code object as assembly: labels for branch targets, then its data, descriptors and metadata."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

import attrs

from wavepass.targets import Flow, opcode_of
from wavepass_toolchain.code_objects.elf import (
    DESCRIPTOR_BYTES,
    CodeObject,
    Descriptor,
    Section,
    Symbol,
    damaged,
    read_elf,
)
from wavepass_toolchain.code_objects.listing import NOP, Line, listing_of
from wavepass_toolchain.code_objects.names import Names, is_carried, quoted
from wavepass_toolchain.code_objects.references import ABSOLUTE_64, RELATIVE_64, References
from wavepass_toolchain.code_objects.tools import Header, descriptors_of, header_of

_KERNEL_ALIGNMENT = 256
_PRELOADED_ENTRY = 256
"""Firmware that preloads a kernel's arguments starts it this many bytes in."""
_PADDING = {f"{NOP:08X}", "BF9F0000", "00000000"}
_LINKER_KINDS = ("NOTE", "DYNSYM", "DYNAMIC", "HASH", "GNU_HASH", "STRTAB", "RELA")
_ROW_BYTES = 32


@attrs.frozen
class Assembly:
    text: str
    code: CodeObject
    header: Header
    exact: dict[str, str]
    """For each descriptor and the like in the text, a spelling that gives the very bytes of the original."""
    fixed: list[Line]
    """The instructions whose bytes do not depend on where they stand."""
    references: References
    obstacles: list[str]
    """Why the text, once changed, would not make a sound code object."""


def assembly_of(data: bytes) -> Assembly:
    return _Printer(read_elf(data)).assembly()


class _Printer:
    def __init__(self, code: CodeObject) -> None:
        self._code, self._header, self._names = code, header_of(code), Names(code)
        self._listing = listing_of(code, self._header)
        self._references = References(code, self._listing, self._names)
        self._directives = descriptors_of(code)
        self._kernels = {each.entry: each for each in code.descriptors}
        self._exact: dict[str, str] = {}
        self._obstacles: list[str] = []
        self._sizes: dict[Symbol, str] = {}

    def assembly(self) -> Assembly:
        code = self._code
        # Data names places in the code and in other data, so all labels are asked for before any is printed.
        pieces = {each: self._pieces(each) for each in code.sections if is_carried(each) and not each.is_code}
        parts = [f'\t.amdgcn_target "{self._header.target}"\n\t.amdhsa_code_object_version {code.version}\n']
        for section, lines in self._listing.items():
            parts += self._instructions(section, lines)
        for section, special in pieces.items():
            parts += self._data(section, special)
        parts += (self._declaration(each) for each in code.symbols if each.section is None)
        parts.append(self._notes())
        self._find_obstacles()
        fixed = [line for lines in self._listing.values() for line in lines if line not in self._references.rewritten]
        return Assembly("".join(parts), code, self._header, self._exact, fixed, self._references, self._obstacles)

    def _instructions(self, section: Section, lines: list[Line]) -> Iterator[str]:
        """One run of lines from each label to the next."""
        symbols, labels = self._names.symbols[section], self._names.labels[section]
        indices = {line.address: index for index, line in enumerate(lines)} | {section.end: len(lines)}
        for symbol in (each for group in symbols.values() for each in group if each.kind == "FUNC" and each.size):
            if symbol.address + symbol.size in indices:
                end = self._names.label(section, symbol.address + symbol.size, ".Lfunc_end_")
                self._sizes[symbol] = f"{end}-{self._names.of_symbol[symbol]}"
        second_entries = {
            entry + _PRELOADED_ENTRY: entry for entry, each in self._kernels.items() if each.preloads_arguments
        }
        second_entries = {address: entry for address, entry in second_entries.items() if address in indices}
        for address, entry in second_entries.items():
            label, kernel = self._names.label(section, address), self._names.at(section, entry)
            self._exact[f"\n{label}:\n"] = f"\n\t.org {kernel}+{_PRELOADED_ENTRY}\n{label}:\n"
        places = sorted({section.address, section.end, *symbols, *labels})
        self._obstacles += [f"a symbol at {each:#x} is inside an instruction" for each in places if each not in indices]
        aligned = {each for each in (*self._kernels, *second_entries) if each % _KERNEL_ALIGNMENT == 0}
        yield _opening(section)
        for start, end in pairwise(each for each in places if each in indices):
            run = lines[indices[start] : indices[end]]
            if start in aligned:
                yield f"\t.p2align {_log2(_KERNEL_ALIGNMENT)}\n"
            elif run[0].is_data:
                yield f"\t.p2align {_log2(start | section.alignment)}\n"
            yield self._labels(section, start)
            is_outside = start not in symbols and all(
                re.match(r"\.L(func_end|post_addpc)", each) for each in labels.get(start, [""])
            )
            length = _without_padding(run, is_outside=is_outside)
            yield from map(str, run[:length])
            yield from _padding(run[length:], is_aligned_below=end in aligned)
        yield self._labels(section, section.end)

    def _data(self, section: Section, pieces: dict[int, tuple[int, str]]) -> Iterator[str]:
        places = {section.address, section.end, *self._names.symbols[section], *self._names.labels[section], *pieces}
        yield _opening(section)
        printed = section.address
        for start, end in pairwise([*sorted(places), section.end]):
            if not printed <= start <= section.end:
                self._obstacles.append(f"the address {start:#x} is named, but has no place in '{section.name}'")
                continue
            size, text = pieces.get(start, (0, ""))
            yield self._labels(section, start) + text
            printed = max(start + size, min(end, section.end))
            if section.kind == "NOBITS":
                yield f"\t.zero {printed - start}\n" if printed > start else ""
            else:
                yield _bytes(section.read(start + size, printed - start - size))

    def _pieces(self, section: Section) -> dict[int, tuple[int, str]]:
        """The size and the text of what is more than bytes, by address."""
        pieces = {}
        for address, relocation in self._code.relocations.items():
            if "a" in section.flags and section.address <= address < section.end:
                home = self._code.section_at(relocation.addend)
                if relocation.kind == ABSOLUTE_64 and relocation.symbol:
                    pieces[address] = 8, f"\t.quad {quoted(relocation.symbol)}{relocation.addend:+}\n"
                elif relocation.kind == RELATIVE_64 and home and is_carried(home):
                    pieces[address] = 8, f"\t.quad {self._names.at(home, relocation.addend)}\n"
                else:
                    self._obstacles.append(f"the relocation at {address:#x} is of no known kind")
        for descriptor in self._code.descriptors:
            if descriptor.symbol.section is section:
                pieces[descriptor.symbol.address] = DESCRIPTOR_BYTES, self._descriptor(section, descriptor)
        return pieces

    def _descriptor(self, section: Section, descriptor: Descriptor) -> str:
        symbol, data, home = descriptor.symbol, descriptor.data, self._code.section_at(descriptor.entry)
        if home is None or not home.is_code:
            raise damaged(f"the descriptor '{symbol.name}' points at no code")
        distance = f"\t.quad {self._names.at(home, descriptor.entry)}-.+16\n"
        exact = self._declaration(symbol) + _bytes(data[:16]) + distance + _bytes(data[24:])
        name = symbol.name.removesuffix(".kd")
        if name not in self._directives:
            return exact
        text = f"\t.amdhsa_kernel {quoted(name)}\n{_as_assembler_takes(self._directives[name])}\t.end_amdhsa_kernel\n"
        self._exact[text] = exact
        return text

    def _notes(self) -> str:
        text = "".join(f"\n\t.amdgpu_metadata\n{each}\t.end_amdgpu_metadata\n" for each in self._header.metadata)
        exact = "".join(_opening(each) + _bytes(each.data) for each in self._code.sections if each.kind == "NOTE")
        if text:
            self._exact[text] = exact
        return text or exact

    def _labels(self, section: Section, address: int) -> str:
        """What ends here comes before what starts here. A descriptor declares its own symbol."""
        labels = self._names.labels[section].get(address, ())
        symbols = [each for each in self._names.symbols[section].get(address, ()) if not each.name.endswith(".kd")]
        ends = [f"{label}:\n" for label in labels if not label.startswith(".L_")]
        starts = [f"{label}:\n" for label in labels if label.startswith(".L_")]
        return "".join([*ends, *map(self._declaration, reversed(symbols)), *starts])

    def _declaration(self, symbol: Symbol) -> str:
        name = self._names.of_symbol[symbol]
        # The linker makes a hidden symbol local.
        is_global = symbol.binding != "LOCAL" or symbol.visibility != "DEFAULT"
        lines = [f".{'weak' if symbol.binding == 'WEAK' else 'globl'} {name}"] if is_global else []
        lines += [f".{symbol.visibility.lower()} {name}"] if symbol.visibility != "DEFAULT" else []
        lines += (
            [f".type {name},@{'function' if symbol.kind == 'FUNC' else 'object'}"]
            if symbol.kind in ("FUNC", "OBJECT")
            else []
        )
        lines += [f".size {name}, {self._sizes.get(symbol, symbol.size)}"] if symbol.size else []
        lines += [f".set {name}, {symbol.address:#x}"] if symbol.is_absolute else []
        return "".join(f"\t{line}\n" for line in lines) + (f"{name}:\n" if symbol.section else "")

    def _find_obstacles(self) -> None:
        code, obstacles = self._code, self._obstacles
        for line in self._references.obstacles:
            obstacles.append(f"'{line.text}' at {line.address:#x} may depend on where the code stands")
        for address in code.relocations:
            if (section := code.section_at(address)) is None or section.is_code:
                obstacles.append(f"the loader patches the code at {address:#x}")
        for section in code.sections:
            if (
                "a" in section.flags
                and section.kind not in (*_LINKER_KINDS, "PROGBITS", "NOBITS")
                and not is_carried(section)
            ):
                obstacles.append(f"the section '{section.name}' is of no known kind")
        if code.needs_libraries:
            obstacles.append("it is linked against other code objects")
        if len({each.is_wave32 for each in code.descriptors}) > 1:
            obstacles.append("its kernels differ in wave size")


def _opening(section: Section) -> str:
    declaration = f'.section {quoted(section.name)},"{section.flags}",@{section.kind.lower()}'
    return f"\n\t{declaration}\n\t.p2align {_log2(section.alignment)}\n"


def _without_padding(run: list[Line], *, is_outside: bool) -> int:
    """How many lines remain without the filler at the end, which execution cannot reach."""
    length = len(run)
    while length and run[length - 1].encoding in _PADDING and not run[length - 1].is_data:
        length -= 1
    is_unreachable = opcode_of(run[length - 1].opcode).flow in (Flow.JUMP, Flow.END) if length else is_outside
    return length if is_unreachable else len(run)


def _padding(lines: list[Line], *, is_aligned_below: bool) -> Iterator[str]:
    runs = [(word, len(list(group))) for word, group in groupby(line.words[0] for line in lines)]
    if is_aligned_below and runs and runs[-1][0] == NOP:  # `.p2align` makes these again
        runs[-1] = NOP, runs[-1][1] - runs[-1][1] % (_KERNEL_ALIGNMENT // 4)
    return (f"\t.fill {count}, 4, {word:#x}\n" for word, count in runs if count)


def _bytes(data: bytes) -> str:
    if not data.strip(b"\0"):
        return f"\t.zero {len(data)}\n" if data else ""
    rows = (data[start : start + _ROW_BYTES] for start in range(0, len(data), _ROW_BYTES))
    return "".join(f"\t.byte 0x{row.hex(',').replace(',', ',0x')}\n" for row in rows)


def _as_assembler_takes(directives: str) -> str:
    return directives


def _log2(number: int) -> int:
    """Of the largest power of two that divides it."""
    return (number & -number).bit_length() - 1
