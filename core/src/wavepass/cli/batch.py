"""Running a command line's pipeline over its files, in one process or several."""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path

import attrs

from wavepass.cli.arguments import PipelineParser
from wavepass.cli.clashes import refuse_clashes, refuse_kernel
from wavepass.cli.inputs import find_inputs, names_many
from wavepass.cli.output import print_events, show_stages, write_log
from wavepass.cli.streams import show_progress
from wavepass.errors import WavepassError
from wavepass.events import Event
from wavepass.files import shown_name
from wavepass.jobs import Interrupted, Result, Settings, run_files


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
        self.will_write({})

    def will_write(self, outputs: str | Mapping[str, str]) -> None:
        """Refuse clashes with what `run` delivers to: one document, or each input's new code, perhaps in place."""
        if isinstance(outputs, str):
            refuse_clashes(self.args, self._registry, self.inputs, [outputs])
            refuse_kernel("-o", outputs, self._registry)
        else:
            refuse_clashes(self.args, self._registry, self.inputs, in_place=outputs)
        self._outputs = [outputs] if isinstance(outputs, str) else list(outputs.values())

    def run(self, deliver: Callable[[Result], object]) -> int:
        """Hand each file's result to `deliver`, in order, show all that the flags ask for, and return the status."""
        outcomes, status, total = Counter[str](), 0, len(self.inputs)
        logged: list[Event] = []
        included: set[Path] = set()
        results = self._results()
        try:
            show_progress(0, total)
            for result in results:
                show_progress(None, total)
                if unseen := set(result.included or ()) - included:
                    included |= unseen
                    refuse_clashes(self.args, self._registry, unseen, self._outputs)
                logged += result.events if self.args.log else ()
                self._finish(result, deliver)
                outcomes[_outcome(result, self.settings)] += 1
                status = max(status, result.exit_status)
                show_progress(outcomes.total(), total)
        except Interrupted as interrupt:
            logged += interrupt.events
            raise
        finally:
            results.close()
            show_progress(None, total)
            refuse_clashes(self.args, self._registry, included)
            write_log(self.args, logged)
        if self.settings.mixed:
            counts = ", ".join(f"{count} {outcome}" for outcome, count in sorted(outcomes.items()))
            print(f"wavepass: {outcomes.total()} file{'s' * (outcomes.total() > 1)}: {counts}", file=sys.stderr)
        return status

    def _finish(self, result: Result, deliver: Callable[[Result], object]) -> None:
        for each in result.parts:
            print_events(self.args, each.events)
            show_stages(self.args, shown_name(each.file), each.stages)
            for warning in each.warnings:
                print(f"{shown_name(each.file)}: warning: {warning}", file=sys.stderr)
        try:
            deliver(result)
        except WavepassError as error:
            result.fail(error)
        if result.error:
            print(result.error, file=sys.stderr)

    def _results(self) -> Generator[Result, None, None]:
        if (workers := min(self.args.jobs, len(self.inputs))) > 1:
            from wavepass.cli.workers import run_in_processes  # multiprocessing is slow to import

            return run_in_processes(list(self.inputs), self.settings, workers)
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
