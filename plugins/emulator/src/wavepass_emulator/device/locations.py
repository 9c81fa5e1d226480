"""From a line of a Triton kernel's assembly to the line of Python that it came from."""

import os
import re
from bisect import bisect_right

import triton

_FILE = re.compile(r'^\s*\.file\s+\d+\s+"([^"]*)"(?:\s+"([^"]*)")?', re.MULTILINE)
_LOC = re.compile(r"\s*\.loc\s[^;]*;(.*)")
_FRAME = re.compile(r"\s*(.+?):(\d+)(?::\d+)?[\s\]]*")
_LIBRARY = os.path.join(os.path.dirname(triton.__file__), "")

Location = tuple[str, int]


class Locations:
    """LLVM comments each `.loc` with the calls that were inlined there: `standard.py:9:4 @[ kernel.py:20:8 ]`."""

    def __init__(self, assembly: str) -> None:
        self._paths = [os.path.join(*filter(None, parts)) for parts in _FILE.findall(assembly)]
        self._lines: list[int] = []
        self._locations: list[Location] = []
        for number, line in enumerate(assembly.split("\n"), 1):
            if (loc := _LOC.match(line)) and (location := self._innermost_own(loc[1])):
                self._lines.append(number)
                self._locations.append(location)

    def of(self, line: int) -> Location | None:
        index = bisect_right(self._lines, line)
        return self._locations[index - 1] if index else None

    def _innermost_own(self, comment: str) -> Location | None:
        """A fault in `tl.sum` is best shown where the user called it. Line 0 is code that LLVM merged."""
        for frame in filter(None, map(_FRAME.fullmatch, comment.split("@["))):
            paths = [path for path in self._paths if path == frame[1] or path.endswith(os.sep + frame[1])]
            own = [path for path in paths if not path.startswith(_LIBRARY)]
            if own and int(frame[2]):
                return own[0] if len(own) == 1 else frame[1], int(frame[2])
        return None
