"""Turning the rarer spellings of a function's document into the one that `llc` prints, which passes can edit."""

import re

import attrs

from wavepass.mir.nodes import Function

LINE_BREAK = "\r"
"""Stands where one line becomes two, so that line numbers stay those of the input. No normalised text has it."""

_FIRST_KEY = re.compile(r"""^( *)["']?\w""", re.MULTILINE)
_INDENT = r"^([ \t]+)"
_RULES = (
    (r"""^["']?(\w+)["']?[ \t]*:""", r"\1:"),
    (r"^(name|body):[ \t]*(?:#.*)?\n[ \t]+(\S.*)", r"\1: \2\n"),
    (r"^body:[ \t]*>", "body: |"),
    (rf"{_INDENT}(?:/\*.*?\*/[ \t]*)+", r"\1"),
    (r"\b(successors|liveins)[ \t]+:", r"\1:"),
    (r"(?<=\bbb\.)0+(?=\d)", ""),
    (rf'{_INDENT}(bb\.\d+(?:[^:;"\n]|"[^"\n]*")*:|\}})[ \t]*(?=[^\s;])', rf"\1\2{LINE_BREAK}\1  "),
)
_QUOTED_BODY = re.compile(r'^body:[ \t]*"((?:[^"\\\n]|\\.)+)"', re.MULTILINE)
_ESCAPES = {"n": f"{LINE_BREAK}  ", "t": "\t"}


@attrs.define(eq=False, repr=False)
class RespelledFunction(Function):
    """Prints as it was written until a pass changes it."""

    as_read: str = ""
    as_written: str = ""

    def __str__(self) -> str:
        text = super().__str__()
        return self.as_written if text == self.as_read else text


def respelled(document: str) -> str:
    if (key := _FIRST_KEY.search(document)) and key[1]:
        document = re.sub(rf"(?m)^{key[1]}", "", document)
    for pattern, replacement in _RULES:
        document = re.sub(pattern, replacement, document, flags=re.MULTILINE)
    return _QUOTED_BODY.sub(_block_scalar, document)


def _block_scalar(body: re.Match[str]) -> str:
    return f"body: |{LINE_BREAK}  " + re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), body[1])
