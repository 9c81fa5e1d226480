"""The processes of `-j`."""

import multiprocessing
import os
import signal
import tempfile
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager

from wavepass.errors import WavepassError
from wavepass.jobs import Result, Settings, run_files

_JOBS_AHEAD_PER_WORKER = 16


def run_in_processes(files: Sequence[str], settings: Settings, workers: int) -> Generator[Result, None, None]:
    """A worker that dies takes the whole pool with it, so the next file then runs alone to show if it was the cause."""
    pending, alone = deque(files), False
    while pending:
        turn = [pending[0]] if alone else list(pending)
        try:
            # A worker that is killed cannot clear up, so its temporary files go in a folder of this process.
            with (
                tempfile.TemporaryDirectory(prefix="wavepass-", ignore_cleanup_errors=True) as folder,
                ProcessPoolExecutor(min(workers, len(turn)), initializer=_start_worker, initargs=(folder,)) as pool,
                _killing_on_interrupt(),
            ):
                for result in run_files(turn, settings, pool, ahead=workers * _JOBS_AHEAD_PER_WORKER):
                    pending.popleft()
                    yield result
        except BrokenExecutor:
            if alone:
                file = pending.popleft()
                yield Result(file).fail(WavepassError("its worker died: out of memory, or a native crash", file=file))
        alone = not alone


@contextmanager
def _killing_on_interrupt() -> Iterator[None]:
    """The pool would wait for the files in hand, and only a terminal sends its signal to the workers too."""
    try:
        yield
    except (KeyboardInterrupt, GeneratorExit):
        for worker in multiprocessing.active_children():
            worker.kill()
        raise


def _start_worker(folder: str) -> None:
    """It ends with the parent, whatever signal ends that, and at once on Ctrl-C, with no traceback."""

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    tempfile.tempdir = folder
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()
