"""A progress bar on standard error, drawn only when that is a terminal."""

import os
import sys

_WIDTH = 30
_ERASE_LINE = "\r\x1b[K"


class Progress:
    def __init__(self, total: int) -> None:
        self._total = total
        self._is_shown = total > 1 and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

    def draw(self, done: int) -> None:
        if self._is_shown:
            bar = "#" * (_WIDTH * done // self._total)
            print(f"{_ERASE_LINE}[{bar:.<{_WIDTH}}] {done}/{self._total} files", end="", file=sys.stderr, flush=True)

    def erase(self) -> None:
        """Make way for a message."""
        if self._is_shown:
            print(_ERASE_LINE, end="", file=sys.stderr, flush=True)
