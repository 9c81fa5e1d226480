"""Telling the code in `llvm-objdump`'s output from its headers, tables, relocations and data."""

import re
from collections.abc import Iterator
from itertools import groupby

_SECTION = re.compile(r"^Disassembly of section (.*):[ \t]*$", re.MULTILINE)
_BANNER = re.compile(r"(?!\s*(?:;|//|#)).*:\s+file format elf")
# Only -D lists these, and then nothing but its name marks a section as code.
_DATA_SECTION = re.compile(r"\.(note|dyn|rodata|data|bss|comment|symtab|strtab|debug)")
_REMARK = re.compile(r"\s*(?:\.\.\.\s*$|(?:[0-9a-f]{8,16}:\s+)?R_AMDGPU_|[|\u2500-\u257f])|\S*llvm-objdump\S*: ")
_DESCRIPTOR = re.compile(r"\s*\.(?:end_)?amd(?:hsa|gcn)_")


def runs(text: str) -> Iterator[tuple[str, bool]]:
    """Cut text into runs of lines, each with whether it is assembly. Text that is no disassembly is one run."""
    sections = _SECTION.findall(text) if "Disassembly of section " in text else []
    if not sections:
        yield text, True
        return
    has_data = any(map(_DATA_SECTION.match, sections))
    for is_assembly, lines in groupby(_classified(text, has_data), key=lambda pair: pair[1]):
        yield "".join(line for line, _ in lines), is_assembly


def _classified(text: str, has_data: bool) -> Iterator[tuple[str, bool]]:
    is_in_code = True
    for line in re.findall(r".*\n", text):
        if section := _SECTION.match(line):
            is_in_code = not has_data or section[1].startswith(".text")
        elif "file format" in line and _BANNER.match(line):
            is_in_code = False
        is_assembly = not section and not _REMARK.match(line) if is_in_code else bool(_DESCRIPTOR.match(line))
        yield line, is_assembly
