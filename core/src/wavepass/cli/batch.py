"""Running a command line's pipeline over its files, in one process or several."""

import argparse
import os
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence

import attrs

from wavepass.cli.arguments import PipelineParser
from wavepass.cli.inputs import find_inputs, names_many
from wavepass.cli.output import print_events, show_stages, write_log
from wavepass.cli.progress import Progress
from wavepass.errors import WavepassError
from wavepass.events import Event
from wavepass.files import shown_name
from wavepass.jobs import Result, Settings, run_files

_JOBS_AHEAD_PER_WORKER = 16


class Batch:
    """A subcommand that takes `opt`'s arguments. It may change `settings` before it calls `run`."""

    def __init__(self, parser: PipelineParser, argv: Sequence[str], output_help: str) -> None:
        add = parser.add_argument
        add("files", nargs="*", default=["-"], metavar="FILE|DIR", help="- is standard input, and the default")
        add("-o", "--output", default="-", metavar="OUT", help=output_help)
        add("-j", "--jobs", type=_job_count, default=1, metavar="N", help="files at a time; 0 is one for each core")
        self._registry = parser.registry
        self.args, settings = parser.parse_pipeline_args(argv)
        self.settings = attrs.evolve(settings, mixed=names_many(self.args.files))
        self.inputs = find_inputs(self.args.files, settings.format, self._registry, self.args.output)

    def run(self, deliver: Callable[[Result], object]) -> int:
        """Hand each file's result to `deliver`, in order, show all that the flags ask for, and return the status."""
        progress, outcomes, status = Progress(len(self.inputs)), Counter[str](), 0
        logged: list[Event] = []
        try:
            progress.draw(0)
            for result in self._results():
                progress.erase()
                self._finish(result, deliver)
                logged += result.events if self.args.log else ()
                outcomes[_outcome(result, self.settings)] += 1
                status = max(status, result.exit_status)
                progress.draw(outcomes.total())
        finally:
            progress.erase()
            write_log(self.args, logged)
        if self.settings.mixed:
            counts = ", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items()))
            print(f"wavepass: {outcomes.total()} file{'s' * (outcomes.total() > 1)}: {counts}", file=sys.stderr)
        return status

    def _finish(self, result: Result, deliver: Callable[[Result], object]) -> None:
        print_events(self.args, result.events)
        show_stages(self.args, shown_name(result.file), result.stages)
        try:
            deliver(result)
        except WavepassError as error:
            result.fail(error)
        if result.error:
            print(result.error, file=sys.stderr)

    def _results(self) -> Iterator[Result]:
        if (workers := min(self.args.jobs, len(self.inputs))) > 1:
            return _in_processes(list(self.inputs), self.settings, workers)
        return run_files(self.inputs, self.settings, registry=self._registry)


def _job_count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"takes a whole number, not {text!r}")
    return int(text) or os.cpu_count() or 1


def _outcome(result: Result, settings: Settings) -> str:
    if result.text is None:
        return "failed"
    if settings.pipeline and not result.stages:
        return "with no pass of their format"
    return "changed" if any(stage.changed for stage in result.stages) else "unchanged"


def _in_processes(files: Sequence[str], settings: Settings, workers: int) -> Iterator[Result]:
    """A worker that dies takes the whole pool with it, so the next file then runs alone to show if it was the cause."""
    import signal
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

    pending, alone = deque(files), False
    while pending:
        turn = [pending[0]] if alone else list(pending)
        try:
            # Ctrl-C ends the workers at once, with no traceback from each.
            with ProcessPoolExecutor(
                min(workers, len(turn)), initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_DFL)
            ) as pool:
                for result in run_files(turn, settings, pool, ahead=workers * _JOBS_AHEAD_PER_WORKER):
                    pending.popleft()
                    yield result
        except BrokenExecutor:
            if alone:
                file = pending.popleft()
                yield Result(file).fail(WavepassError("its worker died: out of memory, or a native crash", file=file))
        alone = not alone
