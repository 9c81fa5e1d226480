"""The Triton or C line behind a line of assembly, from its `.loc` and `.file` directives."""

import re
from bisect import bisect_right
from pathlib import PurePosixPath

_FILE = re.compile(r'\s*\.file\s+(\d{1,9})\s+(?:"(?:[^"\\]|\\.)*"\s+)?"((?:[^"\\]|\\.)*)"')
_LOC = re.compile(r"\s*\.loc\s+(\d{1,9})\s+(\d{1,9})")
_CALL_SITE = re.compile(r"@\[ ([^@]+?):(\d+)(?::\d+)? ")
"""LLVM's comment on inlined code, the outermost call last."""


class Sources:
    def __init__(self, text: str) -> None:
        lines = text.split("\n") if ".loc" in text else []
        self._files = {int(match[1]): _unescaped(match[2]) for match in map(_FILE.match, lines) if match}
        self._locs = [(number, loc) for number, loc in enumerate(map(_LOC.match, lines), 1) if loc]

    def at(self, line: int, since: int) -> str | None:
        """`file:line`. A `.loc` above the line `since` belongs to another function."""
        index = bisect_right(self._locs, line, key=lambda entry: entry[0]) - 1
        if index < 0 or self._locs[index][0] < since or not int((loc := self._locs[index][1])[2]):
            return None
        place = _place(self._files.get(int(loc[1]), f"file {loc[1]}"), loc[2])
        calls = _CALL_SITE.findall(loc.string)
        return f"{_place(*calls[-1])} ({place})" if calls else place


def _place(path: str, line: str) -> str:
    return f"{PurePosixPath(path).name}:{line}"


def _unescaped(name: str) -> str:
    """LLVM writes each byte of a name that is not ASCII in octal."""
    data = re.sub(rb"\\([0-3][0-7]{2})", lambda code: bytes([int(code[1], 8)]), name.encode("utf-8", "replace"))
    return data.decode("utf-8", "replace")
