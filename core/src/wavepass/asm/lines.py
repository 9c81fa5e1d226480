"""Cutting text into statements, and parting code from comments."""

import re
from collections.abc import Iterator

from wavepass.asm.disassembly import runs
from wavepass.errors import InputError

_BLOCK_COMMENT = r"/\*(?s:.*?)\*/"
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
# Nearly every line is a mnemonic and its operands, so that case comes first and is cut up at once.
_PLAIN = r'([a-z]++_\w++)[ \t]++(?![:=/])((?:[^/;"\n]++|/\*[^*\n]*+\*/)*+)(?:(?://|;).*+)?'
_METADATA = r"\.(amdgpu(?:_pal)?_metadata|amd_amdgpu_hsa_metadata|amd_kernel_code_t)\b(?s:.*?\.end_\3)?.*"
_OTHER = rf'((?:[^/;"\n]++|/(?![/*])|{_BLOCK_COMMENT}|{_STRING})*+)(/\*)?.*'
_STATEMENT = re.compile(rf"[ \t]*+(?:{_PLAIN}|\#.*|{_METADATA}|{_OTHER})\n")
_C_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?:if|ifn?def|define|undef|include|error)\b", re.MULTILINE)
_PLAIN_C_DIRECTIVE = re.compile(r'^[ \t]*#(?:[ \t]*(?:ifn?def\b|endif\b|include(?=[ \t]*["<]))|define\b)', re.MULTILINE)
_COMMENT = re.compile(_BLOCK_COMMENT)
_BLANKS = rf"(?:\s|{_BLOCK_COMMENT})*+"


def statements(text: str) -> Iterator[tuple[int, str, str, str]]:
    """Yield each statement's line number, its text, its mnemonic if that is plain to see, and its other code.

    A block comment joins the lines it spans. A metadata block, which is not assembly, is one statement.
    """
    number = 1
    for run, is_assembly in runs(text):
        yield from _statements(run, number) if is_assembly else [(number, run, "", "")]
        number += run.count("\n")


def refuse_c_preprocessor(text: str, *, is_certain: bool) -> None:
    """To the assembler `#ifdef` is a comment. `is_certain` if the suffix says that the preprocessor runs first."""
    if "#" in text and (found := (_C_DIRECTIVE if is_certain else _PLAIN_C_DIRECTIVE).search(text)):
        cause = f"'{found[0].strip()}' is for the C preprocessor, which decides what is assembled"
        advice = "give the output of `clang -E -x assembler-with-cpp`, with the flags of your build"
        raise InputError(f"{cause}; {advice}", text.count("\n", 0, found.start()) + 1)


def _statements(text: str, number: int) -> Iterator[tuple[int, str, str, str]]:
    for found in _STATEMENT.finditer(text):
        source, mnemonic, code = found.group(0, 1, 2)
        if mnemonic:
            yield number, source, mnemonic, (_COMMENT.sub(" ", code) if "/" in code else code).rstrip()
            number += 1
            continue
        metadata, code, is_unclosed = found.groups("")[2:]
        line, lines = number, source.count("\n")
        number += lines
        if is_unclosed:
            raise InputError("a '/*' comment is never closed", number - 1)
        if metadata:
            if lines == 1:
                raise InputError(f"'.{metadata}' has no '.end_{metadata}'", line)
            code = source
        elif "/*" in code:
            code = _COMMENT.sub(" ", code).lstrip()
            if lines > 1 and (blanks := re.match(_BLANKS, source)):
                line += blanks[0].count("\n")
        yield line, source, "", code


def end_of_label(source: str) -> int:
    """Where the label at the start of a statement ends."""
    found = re.match(rf"(?:{_BLOCK_COMMENT}|{_STRING}|[^:])*+:", source)
    return found.end() if found else 0
