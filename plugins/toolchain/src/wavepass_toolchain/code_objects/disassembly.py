"""What the printers of code and of data share, and what they leave for the writer."""

import attrs

from wavepass_toolchain.code_objects.elf import CodeObject, Section
from wavepass_toolchain.code_objects.names import Names, quoted
from wavepass_toolchain.code_objects.tools import Header


@attrs.define
class Disassembly:
    code: CodeObject
    header: Header
    names: Names
    exact: dict[str, str] = attrs.Factory(dict)
    """For each descriptor and the like in the text, a spelling that gives the very bytes of the original."""
    obstacles: list[str] = attrs.Factory(list)
    """Why the text, once changed, would not make a sound code object."""


def opening(section: Section) -> str:
    return (
        f'\n\t.section {quoted(section.name)},"{section.flags}",@{section.kind.lower()}\n{alignment(section.alignment)}'
    )


def alignment(number: int) -> str:
    """To the largest power of two that divides it."""
    return f"\t.p2align {(number & -number).bit_length() - 1}\n"
