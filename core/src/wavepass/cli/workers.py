"""The processes of `-j`."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

from wavepass.errors import WavepassError
from wavepass.jobs import Result, Settings, run_files

_JOBS_AHEAD_PER_WORKER = 16


def run_in_processes(files: Sequence[str], settings: Settings, workers: int) -> Iterator[Result]:
    """A worker that dies takes the whole pool with it, so the next file then runs alone to show if it was the cause."""
    pending, alone = deque(files), False
    while pending:
        turn = [pending[0]] if alone else list(pending)
        try:
            with ProcessPoolExecutor(min(workers, len(turn)), initializer=_end_with_parent) as pool:
                for result in run_files(turn, settings, pool, ahead=workers * _JOBS_AHEAD_PER_WORKER):
                    pending.popleft()
                    yield result
        except BrokenExecutor:
            if alone:
                file = pending.popleft()
                yield Result(file).fail(WavepassError("its worker died: out of memory, or a native crash", file=file))
        alone = not alone


def _end_with_parent() -> None:
    """Whatever signal ends the parent, and at once on Ctrl-C, with no traceback from each worker."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()
