"""`wavepass log`: filter the events that `--log` wrote, and give each kernel's verdict."""

import json
import sys
from collections.abc import Iterator, Mapping, Sequence

from wavepass import Event, InputError, Registry, write
from wavepass.cli import Parser, as_json, as_text
from wavepass_report.refusals import Cause, causes, evidence, subject
from wavepass_report.verdicts import kernels, verdict
from wavepass_report.words import for_terminal

_KNOWN_SCHEMAS = (1,)
_REQUIRED_FIELDS = ("event", "step", "pass")
_FIELD_OF_FILTER = {"channel": "event", "pass": "pass", "function": "function", "step": "step", "reason": "reason"}
_PLACES_SHOWN = 5
_EVENT_START = '{"event": "'


def main(argv: Sequence[str], registry: Registry) -> int:
    parser = Parser("log", "Print the events of a log that match every filter, then each kernel's verdict.")
    parser.add_argument("files", nargs="+", metavar="EVENTS.jsonl", help="- is standard input")
    for name in _FIELD_OF_FILTER:
        parser.add_argument(f"--{name}", action="append", default=[], metavar="NAME,...", help=f"keep this {name}")
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--summary", action="store_true", help="print only the verdicts and the refusals")
    form.add_argument("--json", action="store_true", help="print only the events, as JSON Lines")
    args = parser.parse_intermixed_args(argv)
    filters = {name: _names(getattr(args, name)) for name in _FIELD_OF_FILTER if getattr(args, name)}
    if "pass" in filters:
        filters["pass"] |= {registry.passes[alias].name for alias in filters["pass"] if alias in registry.passes}

    events = [event for file in args.files for event in read_log(file)]
    chosen = _choose(events, filters)
    if args.json:
        lines = list(map(as_json, chosen))
    elif args.summary:
        lines = _summary(chosen, registry) or ["There are no events."]
    else:
        lines = [*map(as_text, chosen), "", *_summary(chosen, registry)] if chosen else []
    write(for_terminal(lines), "-")
    return 0


def read_log(file: str) -> list[Event]:
    is_stdin = file == "-"
    name = "<stdin>" if is_stdin else file
    try:
        source = sys.stdin.fileno() if is_stdin else file
        with open(source, encoding="utf-8-sig", errors="replace", closefd=not is_stdin) as stream:
            lines = [(number, text) for number, text in enumerate(stream, 1) if text.strip()]
        return [_record(text, number, name) for number, text in lines if not _is_cut_off(text, number, name)]
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", file=name) from None


def _is_cut_off(text: str, line: int, file: str) -> bool:
    """A writer that is killed leaves the start of an event, and a later run may have added more below it."""
    start = text.strip()
    if not _EVENT_START.startswith(start[: len(_EVENT_START)]):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        print(f"{file}:{line}: warning: this event was cut off, and is left out", file=sys.stderr)
        return True
    return False


def _record(text: str, line: int, file: str) -> Event:
    try:
        event = json.loads(text)
    except (ValueError, RecursionError):
        raise InputError("this line is not JSON; give a UTF-8 log as `--log` writes it", line, file) from None
    if not isinstance(event, dict) or "schema" not in event:
        raise InputError("this is no wavepass event: it has no 'schema'", line, file)
    if event["schema"] not in _KNOWN_SCHEMAS:
        cause = f"the log has schema {event['schema']!r}, and this wavepass reads up to {max(_KNOWN_SCHEMAS)}"
        raise InputError(cause, line, file)
    for field in _REQUIRED_FIELDS:
        if field not in event:
            raise InputError(f"this event has no '{field}'", line, file)
    return event


def _names(arguments: Sequence[str]) -> set[str]:
    """A function's own name may hold a comma, so each argument also stands whole."""
    return {*arguments, *(name.strip() for argument in arguments for name in argument.split(","))}


def _choose(events: list[Event], filters: Mapping[str, set[str]]) -> list[Event]:
    """Apply the filters in turn. The one that leaves nothing is told what it could have been."""
    for name, wanted in filters.items():
        field = _FIELD_OF_FILTER[name]
        present = {str(event[field]) for event in events if field in event}
        if not present & wanted:
            print(
                f"wavepass: no event matches --{name}; found: {', '.join(sorted(present)) or 'none'}", file=sys.stderr
            )
            return []
        events = [event for event in events if field in event and str(event[field]) in wanted]
    return events


def _summary(events: Sequence[Event], registry: Registry) -> list[str]:
    """Each kernel's verdict; then what the passes could not do; and last, in brief, what did not apply."""
    found = causes(events, registry)
    lines: list[str] = []
    for kernel in kernels(events):
        lines += [kernel.title, *(f"  {line}" for line in verdict(kernel, registry))]
    for cause in found:
        if cause.explanation.applicable:
            lines += ["", *_in_full(cause)]
    if harmless := [cause for cause in found if not cause.explanation.applicable]:
        lines += ["", "Did not apply"]
        lines += (f"  {each.pass_name}: {each.reason} ({len(each.events)}). {each.sentences}" for each in harmless)
    return lines


def _in_full(cause: Cause) -> Iterator[str]:
    yield f"{'Refused' if cause.is_refusal else 'Noted'} by {cause.pass_name}: {cause.reason} ({len(cause.events)})"
    yield f"  {cause.explanation.meaning}"
    if cause.explanation.advice:
        yield f"  Try: {cause.explanation.advice}"
    for event in cause.events[:_PLACES_SHOWN]:
        where = ":".join(str(event[field]) for field in ("file", "line") if event.get(field))
        yield f"  {': '.join(filter(None, [where, subject(event)]))}"
        yield from (f"    line {line}: {code}" for line, code in evidence(event))
    if len(cause.events) > _PLACES_SHOWN:
        yield f"  and {len(cause.events) - _PLACES_SHOWN} more; see --reason {cause.reason}"
