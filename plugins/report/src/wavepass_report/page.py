"""From results to one HTML page that needs no network and no script."""

import json
from collections.abc import Iterator, Sequence

import attrs
import jinja2

from wavepass import Event, Result, Stage
from wavepass_report import charts, refusals
from wavepass_report.listing import Listing, make_listing

# The page already shows these, by where it puts an event.
_IMPLIED_FIELDS = frozenset({"event", "step", "schema", "file", "pass", "pass_index", "function", "line"})


@attrs.frozen
class PassView:
    stage: Stage
    listing: Listing
    causes: list[refusals.Cause]
    schedules: list[charts.Schedule]
    spans: list[charts.Span]


@attrs.frozen
class FileView:
    name: str
    error: str
    passes: list[PassView]
    unfinished: list[Event]
    """The events of a pass that failed before it had a result."""


def view_of(result: Result) -> FileView:
    """What the page shows of a file: far less than the texts in `result`, which can then be dropped."""
    finished = {stage.index for stage in result.stages}
    unfinished = [event for event in result.events if event["pass_index"] not in finished]
    passes = [_pass_view(stage, result.events) for stage in result.stages]
    return FileView("<stdin>" if result.file == "-" else result.file, result.error, passes, unfinished)


def render(pipeline: str, files: Sequence[FileView]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("wavepass_report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"fields": _fields, "subject": refusals.subject}
    environment.tests |= {"refusal": refusals.is_refusal}
    environment.globals |= {"plot_width": charts.PLOT_WIDTH, "curve_height": charts.CURVE_HEIGHT}
    return environment.get_template("page.html").render(pipeline=pipeline, files=files)


def _pass_view(stage: Stage, all_events: Sequence[Event]) -> PassView:
    events = [event for event in all_events if event["pass_index"] == stage.index]
    # Not splitlines, which would also count a form feed in a comment.
    old, new = (text.removesuffix("\n").split("\n") for text in (stage.before, stage.after))
    listing = make_listing(old, new, [event for event in events if not charts.is_timeline(event)])
    return PassView(stage, listing, refusals.causes(events), charts.schedules(events, old), charts.spans(events))


def _fields(event: Event) -> Iterator[tuple[str, str]]:
    for key, value in event.items():
        if key not in _IMPLIED_FIELDS and value is not None:
            if key == "instructions" and (instructions := refusals.evidence(event)):
                value = "; ".join(f"line {line}: {code}" for line, code in instructions)
            yield key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
