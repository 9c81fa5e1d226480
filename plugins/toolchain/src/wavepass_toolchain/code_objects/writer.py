"""Making a code object from the changed assembly of another.

Disassembling and assembling does not always give the same bytes: other assemblers set bits that LLVM ignores, and a
descriptor's directives say less than its bytes. So all that a pass left alone goes to the assembler as bytes.
"""

from collections import defaultdict

from wavepass import InputError, WavepassError
from wavepass_toolchain.code_objects.debug.moves import MAP_SECTION, Moves, with_map
from wavepass_toolchain.code_objects.debug.sections import debug_sections, moved_sections
from wavepass_toolchain.code_objects.elf import read_elf
from wavepass_toolchain.code_objects.names import AFTER_ADD_PC
from wavepass_toolchain.code_objects.printer import Assembly, assembly_of
from wavepass_toolchain.code_objects.references import References
from wavepass_toolchain.code_objects.tools import assemble_and_link, with_sections
from wavepass_toolchain.code_objects.unlinked import refuse_unlinked

# The system, the version and the processor in the ELF header, which the assembler may spell otherwise.
_IDENTITY = (slice(7, 9), slice(48, 52))


def rebuild(text: str, original: bytes) -> bytes:
    refuse_unlinked(original)
    before = assembly_of(original)
    disassembly = before.disassembly
    if obstacle := next(iter(disassembly.obstacles), None) or _broken_sequence(text, before.references):
        raise InputError(f"the changed code cannot be relocated, so it is not written: {obstacle}")
    flags = disassembly.header.flags(is_wave32=all(each.is_wave32 for each in disassembly.code.descriptors))
    has_debug_sections = bool(debug_sections(disassembly.code))
    try:
        text = with_map(text) if has_debug_sections else text
        linked = bytearray(assemble_and_link(_with_original_bytes(text, before), flags))
    except WavepassError as error:
        raise InputError(f"the changed code is not written: {error.message}") from None
    if has_debug_sections:
        moved = moved_sections(disassembly.code, Moves(disassembly.code, read_elf(bytes(linked))))
        linked = bytearray(with_sections(bytes(linked), moved, without=[MAP_SECTION]))
    for field in _IDENTITY:
        linked[field] = original[field]
    return bytes(linked)


def stripped(data: bytes) -> bytes:
    refuse_unlinked(data)
    names = [section.name for section in debug_sections(read_elf(data))]
    return with_sections(data, {}, without=[*names, ".eh_frame_hdr"]) if names else data


def _with_original_bytes(text: str, before: Assembly) -> str:
    for piece, exact in before.disassembly.exact.items():
        text = text.replace(piece, exact)
    lines = (line for each in before.listing.values() for line in each if line not in before.references.rewritten)
    words = {str(line): f"\t{line.as_data}\n" for line in lines}
    return "".join(words.get(line, line) for line in text.splitlines(keepends=True))


def _broken_sequence(text: str, references: References) -> str | None:
    """`insert` keeps out of a sum with the program counter, but a pass may edit in other ways."""
    lines = filter(None, map(str.strip, text.split("\n")))
    statements = [line for line in lines if line.startswith(AFTER_ADD_PC) or not line.startswith((";", "//", ".L"))]
    places = defaultdict[str, list[int]](list)
    for index, statement in enumerate(statements):
        places[statement].append(index)
    for address, members in references.sequences.items():
        sequence = [str(member).strip() for member in members]
        starts = places[sequence[0]]
        is_whole = all(statements[start : start + len(sequence)] == sequence for start in starts)
        if not is_whole or any(len(places[member]) > len(starts) for member in sequence):
            return f"a pass changed the sum with the program counter at {address:#x}"
    return None
