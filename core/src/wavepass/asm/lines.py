"""Cutting text into statements, and parting code from comments."""

import re
from collections.abc import Iterator

from wavepass.errors import InputError

METADATA = (".amdgpu_metadata", ".amdgpu_pal_metadata", ".amd_amdgpu_hsa_metadata")

_COMMENT_OR_STRING = re.compile(r'//|;|/\*|"(?:[^"\\\n]|\\.)*"?')
_DISASSEMBLY_BANNER = re.compile(r".*:\s+file format elf|Disassembly of section |\s*\.\.\.\s*$")


def statements(text: str) -> Iterator[tuple[int, str, str]]:
    """Yield each statement's line number, its text and its code.

    A block comment joins the lines it spans. In the code it is blanked, so that columns agree with the text's.
    A metadata block, which is YAML, is one statement whose code is its opening directive.
    """
    start, number = 0, 1
    is_disassembly = "Disassembly of section " in text
    while start < len(text):
        end = text.find("\n", start) + 1
        code = source = text[start:end]
        if found := _COMMENT_OR_STRING.search(source):
            if found[0] in ("//", ";"):
                code = source[: found.start()]
            elif not source.lstrip().startswith("#"):
                code = _without_comments(text, start, number)
                end = text.find("\n", start + len(code)) + 1
                source = text[start:end]
        if "#" in code and code.lstrip().startswith("#"):
            code = ""
        elif "_metadata" in code and code.strip() in METADATA:
            closing = f".end_{code.strip()[1:]}"
            if (close := text.find(closing, end)) < 0:
                raise InputError(f"'{code.strip()}' has no '{closing}'", number)
            end = text.find("\n", close) + 1
            source = text[start:end]
        elif is_disassembly and _DISASSEMBLY_BANNER.match(code):
            code = ""
        lines = source.count("\n")
        yield number + (source.count("\n", 0, len(code) - len(code.lstrip())) if lines > 1 else 0), source, code
        start, number = end, number + lines


def _without_comments(text: str, start: int, number: int) -> str:
    pieces, end = [], text.find("\n", start)
    while (found := _COMMENT_OR_STRING.search(text, start, end)) and found[0] not in ("//", ";"):
        if found[0] != "/*":
            pieces.append(text[start : found.end()])
            start = found.end()
            continue
        if (close := text.find("*/", found.end())) < 0:
            raise InputError("a '/*' comment is never closed", number)
        pieces += [text[start : found.start()], " " * (close + 2 - found.start())]
        start = close + 2
        if start > end:
            end = text.find("\n", start)
    return "".join(pieces) + text[start : found.start() if found else end]
