"""Standard streams that may be closed or full, and the progress bar."""

import io
import os
import sys
from typing import Any

from wavepass.errors import WavepassError
from wavepass.files import writing

_BAR_WIDTH = 30
_ERASE_LINE = "\r\x1b[K"


class _Output(io.FileIO):
    """Whoever prints, a failure is one line. A message that cannot be shown is dropped, and the work goes on."""

    def write(self, data: Any) -> int:
        try:
            with writing("<stdout>"), open(self.fileno(), "wb", closefd=False) as stream:
                stream.write(data)
        except (WavepassError, BrokenPipeError):
            if self.fileno() == 1:
                raise
        return len(data)


def guard_streams() -> None:
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        stream = getattr(sys, name)
        if stream is None:
            # Opened the wrong way round, it fails as a closed stream does, and no other file can take its number.
            os.dup2(os.open(os.devnull, os.O_RDONLY if number else os.O_WRONLY), number)
        if stream is getattr(sys, f"__{name}__") and (number or stream is None):
            raw = _Output(number, "w", closefd=False) if number else io.FileIO(number, closefd=False)
            setattr(
                sys, name, io.TextIOWrapper(raw, stream and stream.encoding, "backslashreplace", write_through=True)
            )


def show_progress(done: int | None, total: int) -> None:
    """Draw a bar if standard error is a terminal. None erases it, to make way for a message."""
    if total > 1 and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        bar = "" if done is None else f"[{'#' * (_BAR_WIDTH * done // total):.<{_BAR_WIDTH}}] {done}/{total} files"
        print(_ERASE_LINE + bar, end="", file=sys.stderr, flush=True)
