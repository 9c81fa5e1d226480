"""A Python program that is started once and then serves requests, since loading LLVM costs as much as a build.

A request is a pickle on its standard input, and the answer is one byte. It ends at its first failure, so that nothing
is built by an LLVM in an unknown state, and the next request starts another.
"""

import atexit
import os
import pickle
import select
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

import attrs

from wavepass_toolchain.backends.compiler import Outcome


@attrs.frozen
class Program:
    command: Sequence[str]
    environment: Mapping[str, str]


class _Worker:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._said = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self.process = subprocess.Popen(
            program.command,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._said,
            env=program.environment,
            start_new_session=True,  # Ctrl-C in a notebook must not end an idle one
        )

    def ask(self, request: object, seconds: float | None) -> Outcome:
        requests, answers = self.process.stdin, self.process.stdout
        assert requests and answers
        with suppress(BrokenPipeError):  # it could not start, and has said why
            requests.write(pickle.dumps(request))
        answered = select.poll()
        answered.register(answers, select.POLLIN)
        if not answered.poll(seconds and seconds * 1000):
            raise subprocess.TimeoutExpired(self.program.command, seconds or 0)
        status = 0 if answers.read(1) else self.process.wait() or 1
        self._said.seek(0)
        said = self._said.read()
        self._said.truncate(0)
        return Outcome(status, said)

    def stop(self) -> None:
        with self.process, self._said:
            self.process.kill()


_IDLE: list[_Worker] = []
_LOCK = threading.Lock()


def ask(program: Program, request: object, seconds: float | None = None) -> Outcome:
    """Have `program` serve a request. Threads that ask at once get a worker each."""
    worker = _take(program)
    try:
        outcome = worker.ask(request, seconds)
    except BaseException:
        worker.stop()
        raise
    if outcome.status:
        worker.stop()
    else:
        _IDLE.append(worker)
    return outcome


def _take(program: Program) -> _Worker:
    with _LOCK:
        while _IDLE:
            worker = _IDLE.pop()
            if worker.program == program and worker.process.poll() is None:
                return worker
            worker.stop()
    return _Worker(program)


@atexit.register
def _stop_all() -> None:
    while _IDLE:
        _IDLE.pop().stop()


def _disown() -> None:
    """A forked process must not talk to its parent's workers."""
    for worker in _IDLE:
        worker.process.poll()  # finds that it is no child of this process, so `stop` only closes the pipes
    _stop_all()
    _LOCK.release()


os.register_at_fork(before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_disown)
