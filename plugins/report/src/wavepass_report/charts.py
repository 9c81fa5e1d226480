"""The geometry of the page's pictures, from events alone. The template draws it."""

from collections.abc import Sequence

import attrs

from wavepass import Event

PLOT_WIDTH = 1000
CURVE_HEIGHT = 64

_LANE_TITLES = {
    "global": "global",
    "lds-store": "LDS store",
    "lds-load": "LDS load",
    "wmma": "WMMA",
    "valu": "VALU",
    "barrier": "barrier",
}
_MEMORY_KINDS = ("global", "lds-store", "lds-load")
_THINNEST_MARK = 1.0
_MOST_TICKS = 10
_LONGEST_TIP = 160


@attrs.frozen
class Mark:
    x: float
    width: float
    in_flight: float
    """For a memory operation, how far beyond its issue the result arrives."""
    tip: str


@attrs.frozen
class Lane:
    kind: str
    title: str
    marks: list[Mark]


@attrs.frozen
class Timeline:
    which: str
    cycles: int
    end: float
    lanes: list[Lane]
    curve: str
    """The live VGPRs, as an SVG path."""
    peak: int
    budget: int | None
    budget_y: float


@attrs.frozen
class Schedule:
    """A block's timelines, on the same scales so that they can be compared by eye."""

    function: str
    block: str
    timelines: list[Timeline]
    ticks: list[tuple[float, int]]
    vgpr_range: tuple[int, int]


@attrs.frozen
class Span:
    """One handshake: where it lies among the lines of all of them, and its lead against the longest."""

    event: Event
    x: float
    width: float
    cycles: int | None
    lead_width: float


def is_timeline(event: Event) -> bool:
    return (event["event"], event["step"]) == ("amdgpu-wmma-sched", "timeline")


def schedules(events: Sequence[Event], lines: Sequence[str]) -> list[Schedule]:
    blocks: dict[tuple[str, str], list[Event]] = {}
    for event in filter(is_timeline, events):
        if event["points"]:
            blocks.setdefault((event["function"], event["block"]), []).append(event)
    return [_schedule(*key, group, lines) for key, group in blocks.items()]


def spans(events: Sequence[Event]) -> list[Span]:
    handshakes = [
        event
        for event in events
        if (event["event"], event["step"]) == ("InsertClusterBarrierPass", "handshake")
        and None not in (event.get("signal_line"), event.get("wait_line"))
    ]
    ends = [sorted((event["signal_line"], event["wait_line"])) for event in handshakes]
    leads = [_lead(event) for event in handshakes]
    first, last = min((low for low, _ in ends), default=0), max((high for _, high in ends), default=0)
    per_line = PLOT_WIDTH / (last + 1 - first)
    per_cycle = PLOT_WIDTH / max([1, *filter(None, leads)])
    return [
        Span(event, (low - first) * per_line, (high + 1 - low) * per_line, lead, max(lead or 0, 0) * per_cycle)
        for event, (low, high), lead in zip(handshakes, ends, leads, strict=True)
    ]


def _lead(handshake: Event) -> int | None:
    signal, wait = handshake.get("signal_cycle"), handshake.get("wait_cycle")
    return None if signal is None or wait is None else round(wait - signal)


def _schedule(function: str, block: str, events: Sequence[Event], lines: Sequence[str]) -> Schedule:
    points = [point for event in events for point in event["points"]]
    longest = max(1, *(event["cycles"] for event in events), *(cycle + 1 for cycle, *_ in points))
    vgprs = [live for *_, live in points] + [event["budget"] for event in events if event.get("budget")]
    # Accumulators are live throughout, so an axis from zero would flatten what the schedule changes.
    margin = (max(vgprs) - min(vgprs)) // 8 + 1
    vgpr_range = max(min(vgprs) - margin, 0), max(vgprs) + margin
    kinds = {kind for _, _, kind, _, _ in points}
    scale = PLOT_WIDTH / longest
    timelines = [_timeline(event, kinds, scale, vgpr_range, lines) for event in events]
    ticks = [(cycle * scale, cycle) for cycle in range(0, int(longest) + 1, _tick_step(longest))]
    return Schedule(function, block, timelines, ticks, vgpr_range)


def _timeline(event: Event, kinds: set[str], scale: float, vgprs: tuple[int, int], lines: Sequence[str]) -> Timeline:
    def height(live: int) -> float:
        return CURVE_HEIGHT * (vgprs[1] - live) / (vgprs[1] - vgprs[0])

    lanes = {kind: Lane(kind, title, []) for kind, title in _LANE_TITLES.items() if kind in kinds}
    curve = [f"M0 {CURVE_HEIGHT}V{height(event['points'][0][-1]):.1f}"]
    for cycle, duration, kind, line, live in event["points"]:
        curve.append(f"H{cycle * scale:.1f}V{height(live):.1f}")
        if kind in lanes:
            text = f"\nline {line}: {lines[line - 1].strip()[:_LONGEST_TIP]}" if 0 < line <= len(lines) else ""
            length = min(duration * scale, PLOT_WIDTH - cycle * scale)
            # Drawn solid for their whole latency, a run of loads would be one bar however it was scheduled.
            width, in_flight = (scale, length) if kind in _MEMORY_KINDS else (length, 0)
            tip = f"cycle {cycle}, {live} live VGPRs{text}"
            lanes[kind].marks.append(Mark(cycle * scale, max(width, _THINNEST_MARK), in_flight, tip))
    end, budget = event["cycles"] * scale, event.get("budget")
    return Timeline(
        which=event["which"],
        cycles=event["cycles"],
        end=end,
        lanes=list(lanes.values()),
        curve="".join(curve) + f"H{end:.1f}V{CURVE_HEIGHT}",
        peak=max(live for *_, live in event["points"]),
        budget=budget,
        budget_y=height(budget or 0),
    )


def _tick_step(longest: float) -> int:
    """The least of 1, 2, 5, 10, 20... that gives few enough ticks."""
    power = 1
    while longest > 5 * power * _MOST_TICKS:
        power *= 10
    return next(digit * power for digit in (1, 2, 5) if longest <= digit * power * _MOST_TICKS)
