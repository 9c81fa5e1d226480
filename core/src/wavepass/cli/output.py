"""What a run shows beside its result: events, timings and intermediate modules."""

import argparse
import sys
from collections.abc import Sequence

from wavepass.events import Event, as_json, as_text
from wavepass.files import write
from wavepass.runner import Stage


def show_events(args: argparse.Namespace, events: Sequence[Event]) -> None:
    """Honour `--debug-only` and `--log`."""
    print_events(args, events)
    write_log(args, events)


def print_events(args: argparse.Namespace, events: Sequence[Event]) -> None:
    sys.stderr.writelines(f"{as_text(event)}\n" for event in events if event["event"] in args.debug_only)


def write_log(args: argparse.Namespace, events: Sequence[Event]) -> None:
    if args.log:
        chosen = (event for event in events if not args.debug_only or event["event"] in args.debug_only)
        write("".join(f"{as_json(event)}\n" for event in chosen), args.log)


def show_stages(args: argparse.Namespace, file: str, stages: Sequence[Stage]) -> None:
    """Honour `--print-after-all` and `--time-passes`."""
    if args.print_after_all:
        sys.stderr.writelines(f"*** {file} after {stage.pipeline_text} ***\n{stage.after}" for stage in stages)
    if args.time_passes:
        for stage in stages:
            outcome = "changed" if stage.changed else "unchanged"
            print(f"{file}: {stage.seconds:8.3f} s  {stage.pipeline_text} ({outcome})", file=sys.stderr)
