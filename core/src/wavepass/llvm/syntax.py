"""The lexical rules of LLVM IR: names, strings, comments and brackets."""

import re
from collections.abc import Mapping

NAME = r'(?:[-\w$.]++|"[^"]*+")'
COMMENT = r";.*+|/\*(?s:.*?)\*/"
GAP = rf"\s*+(?:(?![;/])|(?:(?:{COMMENT})\s*+)*+)"
"""What may stand between two words."""


def bracketed(depth: int) -> str:
    """A pattern for one bracketed group, which may span lines and hold others `depth` deep."""
    pattern = r"(?!)"
    for _ in range(depth):
        pattern = rf'[(\[<{{](?:[^][()<>{{}}";/]++|{pattern}|"[^"]*+"|{COMMENT})*+[)\]>}}]'
    return pattern


GROUP = bracketed(6)

_BARE_NAME = re.compile(r"[-a-zA-Z$._][-\w$.]*", re.ASCII)
_ESCAPE = re.compile(r"\\([0-7][0-9a-fA-F])")
_PLAIN_LOCAL = re.compile(r"%[-\w$.]+")
_LOCAL = re.compile(rf'(%{NAME})|"[^"]*"|{COMMENT}')
_COMMENT = re.compile(r'("[^"]*")|(?<![ \t])[ \t]*+;.*')
_BLOCK_COMMENT = re.compile(rf'"[^"]*"|{COMMENT}')
_COMMENT_LINE = re.compile(r'("[^"]*")|^[ \t]*+;.*\n|(?<![ \t])[ \t]*+;.*', re.MULTILINE)
_SPACE = re.compile(r'("[^"]*")|\s+')
_PIECE = re.compile(rf'\s*+((?:[^][()<>{{}}",]++|{GROUP}|"[^"]*+")++)(?:,|$)|(.+)', re.DOTALL)


def canonical(name: str) -> str:
    """One spelling for each name, sigil included: `%"x"` is `%x`, but `%"5"` is not `%5`."""
    if not name.startswith('"', 1):
        return name

    def unescape(escape: re.Match[str]) -> str:
        character = chr(int(escape[1], 16))
        return character if character.isprintable() and character not in '"\\' else escape[0].upper()

    return spell(_ESCAPE.sub(unescape, name[2:-1]), name[0])


def spell(text: str, sigil: str = "%") -> str:
    return sigil + text if _BARE_NAME.fullmatch(text) else f'{sigil}"{text}"'


def bare(name: str) -> str:
    """A name without its sigil and quotes."""
    return name[1:].strip('"')


def is_numbered(name: str) -> bool:
    return name[1:].isdecimal()


def locals_in(text: str) -> list[str]:
    """Every `%name` outside strings and comments."""
    if '"' not in text and ";" not in text and "/" not in text:
        return _PLAIN_LOCAL.findall(text)
    return [canonical(name) for name in _LOCAL.findall(text) if name]


def substitute(text: str, mapping: Mapping[str, str]) -> str:
    """Replace each `%name` that `mapping` has, all at once."""
    return _LOCAL.sub(lambda token: mapping.get(canonical(token[0]), token[0]) if token[1] else token[0], text)


def code_of(text: str) -> str:
    """`text` with its comments blanked; no line is lost."""
    text = _without_block_comments(text) if "/*" in text else text
    return _COMMENT.sub(r"\1", text) if ";" in text else text


def single_spaced(code: str) -> str:
    """`code` on one line, so that a type has one spelling however it is laid out. Strings stay as they are."""
    code = code.rstrip()
    if "\n" in code or "  " in code or "\t" in code:
        return _SPACE.sub(lambda token: token[1] or " ", code)
    return code


def _without_block_comments(text: str) -> str:
    return _BLOCK_COMMENT.sub(lambda token: re.sub(".", " ", token[0]) if token[0][0] == "/" else token[0], text)


def drop_comments(text: str) -> str:
    text = _without_block_comments(text) if "/*" in text else text
    return _COMMENT_LINE.sub(r"\1", text) if ";" in text else text


def split(text: str) -> list[str]:
    """Split code at the commas outside brackets and strings. What cannot be split stays in the last piece."""
    return [(piece or rest).rstrip() for piece, rest in _PIECE.findall(text.strip())]


def integer(text: str) -> int | None:
    """The value of an integer literal, `true` and `false` included."""
    if text.removeprefix("-").isdecimal() and len(text) < 1000:
        return int(text)
    return {"true": 1, "false": 0}.get(text)
