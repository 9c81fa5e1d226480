"""Making a code object from the changed assembly of another.

Disassembling and assembling does not always give the same bytes: other assemblers set bits that LLVM ignores, and a
descriptor's directives say less than its bytes. So all that a pass left alone goes to the assembler as bytes.
"""

from collections import defaultdict

from wavepass import InputError, WavepassError
from wavepass_toolchain.code_objects.printer import Assembly, assembly_of
from wavepass_toolchain.code_objects.tools import assemble_and_link

# The system, the version and the processor, which the assembler may be too new or too old to write.
_IDENTITY = (slice(7, 9), slice(48, 52))


def rebuild(text: str, original: bytes) -> bytes:
    before = assembly_of(original)
    if obstacle := next(iter(before.obstacles), None) or _broken_sequence(text, before):
        raise InputError(f"the changed code cannot be relocated, so it is not written: {obstacle}")
    for piece, exact in before.exact.items():
        text = text.replace(piece, exact)
    fixed = {str(line): f"\t{line.as_data}\n" for line in before.fixed}
    fixed[f"\t.amdhsa_code_object_version {before.code.version}\n"] = (
        f"\t.amdhsa_code_object_version {max(before.code.version, 4)}\n"
    )
    text = "".join(fixed.get(line, line) for line in text.splitlines(keepends=True))
    is_wave32 = all(each.is_wave32 for each in before.code.descriptors)
    try:
        linked = bytearray(assemble_and_link(text, before.header.flags(is_wave32=is_wave32)))
    except WavepassError as error:
        raise InputError(f"the changed code is not written: {error.message}") from None
    for field in _IDENTITY:
        linked[field] = original[field]
    return bytes(linked)


def _broken_sequence(text: str, before: Assembly) -> str | None:
    """`insert` keeps out of a sum with the program counter, but a pass may edit in other ways."""
    statements = [line for line in map(str.strip, text.split("\n")) if line and not line.startswith((";", "//", ".L"))]
    places = defaultdict[str, list[int]](list)
    for index, statement in enumerate(statements):
        places[statement].append(index)
    for sequence in before.references.sequences:
        lines = [str(line).strip() for line in sequence]
        starts = places[lines[0]]
        is_whole = all(statements[start : start + len(lines)] == lines for start in starts)
        if not is_whole or any(len(places[line]) != len(starts) for line in lines):
            return f"a pass changed the sum with the program counter at {sequence[0].address:#x}"
    return None
