"""A code object as assembly: its data and descriptors, its code with labels for branch targets, and its metadata."""

from collections.abc import Iterator

import attrs

from wavepass_toolchain.code_objects.code import print_code
from wavepass_toolchain.code_objects.data import find_pieces, print_data, print_notes
from wavepass_toolchain.code_objects.disassembly import Disassembly
from wavepass_toolchain.code_objects.elf import CodeObject, Section, read_elf
from wavepass_toolchain.code_objects.listing import Line, listing_of
from wavepass_toolchain.code_objects.names import DATA_KINDS, Names
from wavepass_toolchain.code_objects.references import References
from wavepass_toolchain.code_objects.tools import header_of

_KNOWN_KINDS = (*DATA_KINDS, "NOTE", "DYNSYM", "DYNAMIC", "HASH", "GNU_HASH", "STRTAB", "RELA")
_OLDEST_VERSION = 4
"""Of those that the assembler writes. The writer puts the original's back."""


@attrs.frozen
class Assembly:
    text: str
    disassembly: Disassembly
    listing: dict[Section, list[Line]]
    references: References


def assembly_of(data: bytes) -> Assembly:
    code = read_elf(data)
    disassembly = Disassembly(code, header_of(code), Names(code))
    listing = listing_of(code, disassembly.header)
    references = References(code, listing, disassembly.names)
    disassembly.obstacles += _obstacles(code, references)
    pieces = find_pieces(disassembly)
    parts = [f'\t.amdgcn_target "{disassembly.header.target}"\n']
    parts.append(f"\t.amdhsa_code_object_version {max(code.version, _OLDEST_VERSION)}\n")
    # Descriptors go above the code, or they would take their kernels' binding.
    for section, special in pieces.items():
        parts += print_data(disassembly, section, special)
    for section, lines in listing.items():
        parts += print_code(disassembly, section, lines)
    parts += (disassembly.names.definition(symbol) for symbol in code.symbols if symbol.section is None)
    parts.append(print_notes(disassembly))
    return Assembly("".join(parts), disassembly, listing, references)


def _obstacles(code: CodeObject, references: References) -> Iterator[str]:
    for line in references.obstacles:
        yield f"'{line.text}' at {line.address:#x} may depend on where the code stands"
    for section in code.sections:
        if "a" in section.flags and section.kind not in _KNOWN_KINDS:
            yield f"the section '{section.name}' is of no known kind"
    if code.needs_libraries:
        yield "it is linked against other code objects"
    if len({each.is_wave32 for each in code.descriptors}) > 1:
        yield "its kernels differ in wave size"
