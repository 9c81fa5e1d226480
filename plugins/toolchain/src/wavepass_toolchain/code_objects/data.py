"""The text of all that is not code: data, the addresses in it, kernel descriptors and metadata."""

import re
from collections.abc import Iterator
from itertools import pairwise

from wavepass_toolchain.code_objects.disassembly import Disassembly, opening
from wavepass_toolchain.code_objects.elf import ABSOLUTE_64, DESCRIPTOR_BYTES, RELATIVE_64, Descriptor, Section, damaged
from wavepass_toolchain.code_objects.names import is_carried, quoted
from wavepass_toolchain.code_objects.tools import descriptors_of

Pieces = dict[int, tuple[int, str]]
"""The size and the text of what is more than bytes, by address."""

_ROW_BYTES = 32
_SGPR_COUNT = re.compile(r"\.sgpr_count: +(\d+)\n(?:.*\n)*? +\.symbol: +'?(.*?)'?\n")
_RESERVED_SGPRS, _GFX9_SGPRS, _GFX10_SGPRS = 6, 102, 106


def find_pieces(disassembly: Disassembly) -> dict[Section, Pieces]:
    """Data names places in the code and in other data, so this comes before anything is printed."""
    code = disassembly.code
    pieces = {section: Pieces() for section in code.sections if is_carried(section) and not section.is_code}
    for address, relocation in code.relocations.items():
        section, home = code.section_at(address), code.section_at(relocation.addend)
        if section is None or section.is_code:
            disassembly.obstacles.append(f"the loader patches the code at {address:#x}")
        elif section not in pieces:
            continue
        elif relocation.kind == ABSOLUTE_64 and relocation.symbol:
            pieces[section][address] = 8, f"\t.quad {quoted(relocation.symbol)}{relocation.addend:+}\n"
        elif relocation.kind == RELATIVE_64 and home and is_carried(home):
            pieces[section][address] = 8, f"\t.quad {disassembly.names.at(home, relocation.addend)}\n"
        else:
            disassembly.obstacles.append(f"the relocation at {address:#x} is of no known kind")
    directives = descriptors_of(code)
    sgprs = {symbol: int(count) for each in disassembly.header.metadata for count, symbol in _SGPR_COUNT.findall(each)}
    for descriptor in code.descriptors:
        symbol = descriptor.symbol
        if symbol.section not in pieces:
            raise damaged(f"the descriptor '{symbol.name}' is not in a section of data")
        if (name := symbol.name.removesuffix(".kd")) in directives:
            lines = _as_assembler_takes(directives[name], descriptor, disassembly, sgprs.get(symbol.name, _GFX10_SGPRS))
            text = f"\t.amdhsa_kernel {quoted(name)}\n{lines}\t.end_amdhsa_kernel\n"
            text += f"\t.protected {quoted(symbol.name)}\n" if symbol.visibility == "PROTECTED" else ""
        else:
            text = f"\t.type {quoted(name)},@function\n{_descriptor_as_bytes(disassembly, descriptor)}"
        disassembly.exact[text] = _descriptor_as_bytes(disassembly, descriptor)
        pieces[symbol.section][symbol.address] = DESCRIPTOR_BYTES, text
    return pieces


def print_data(disassembly: Disassembly, section: Section, pieces: Pieces) -> Iterator[str]:
    names = disassembly.names
    places = {section.address, section.end, *names.symbols[section], *names.labels[section], *pieces}
    yield opening(section)
    printed = section.address
    for start, end in pairwise([*sorted(places), section.end]):
        size, text = pieces.get(start, (0, ""))
        if printed <= start <= section.end:
            yield names.definitions(section, start) + text
            printed = start + size
        else:
            disassembly.obstacles.append(f"the name at {start:#x} has no place of its own in '{section.name}'")
        if (count := min(end, section.end) - printed) > 0:
            yield f"\t.zero {count}\n" if section.kind == "NOBITS" else _bytes(section.read(printed, count))
            printed += count


def print_notes(disassembly: Disassembly) -> str:
    text = "".join(f"\n\t.amdgpu_metadata\n{each}\t.end_amdgpu_metadata\n" for each in disassembly.header.metadata)
    exact = "".join(opening(each) + _bytes(each.data) for each in disassembly.code.sections if each.kind == "NOTE")
    if text:
        disassembly.exact[text] = exact
    return text or exact


def _descriptor_as_bytes(disassembly: Disassembly, descriptor: Descriptor) -> str:
    symbol, data, home = descriptor.symbol, descriptor.data, disassembly.code.section_at(descriptor.entry)
    if home is None or not home.is_code:
        raise damaged(f"the descriptor '{symbol.name}' points at no code")
    distance = f"\t.quad {disassembly.names.at(home, descriptor.entry)}-.+16\n"
    return disassembly.names.definition(symbol) + _bytes(data[:16]) + distance + _bytes(data[24:])


def _as_assembler_takes(directives: str, descriptor: Descriptor, disassembly: Disassembly, sgprs: int) -> str:
    """LLVM prints a mask that its assembler refuses, SGPRs that include the reserved ones, and not the user SGPRs.

    From gfx10 a descriptor does not count SGPRs at all, so `sgprs`, from the metadata, stands in.
    """

    def next_free(found: re.Match[str]) -> str:
        in_gfx9 = min(int(found[0]) - _RESERVED_SGPRS, _GFX9_SGPRS)
        return str(min(sgprs, _GFX10_SGPRS) if disassembly.header.has_wave32 else in_gfx9)

    directives = re.sub(r"\t\.amdhsa_reserve_.*\n", "", directives)
    if ".amdhsa_user_sgpr_count" not in directives:
        directives += f"\t.amdhsa_user_sgpr_count {descriptor.user_sgprs}\n"
    return re.sub(r"(?<=\.amdhsa_next_free_sgpr )\d+", next_free, directives)


def _bytes(data: bytes) -> str:
    if not data.strip(b"\0"):
        return f"\t.zero {len(data)}\n"
    rows = (data[start : start + _ROW_BYTES] for start in range(0, len(data), _ROW_BYTES))
    return "".join(f"\t.byte 0x{row.hex(',').replace(',', ',0x')}\n" for row in rows)
