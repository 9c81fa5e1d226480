"""The geometry of timelines, in per cent of the plot. The template draws it, with text at its natural size."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

import attrs

from wavepass_report.page.tracks import AWAITED, MATRIX_KINDS, Point, Track
from wavepass_report.words import count, phrases_of

Code = Callable[[int], str | None]
"""The text of a line, if the page lists it."""

_LANE_TITLES = {
    "global": "memory",
    "lds-store": "LDS store",
    "lds-load": "LDS load",
    "valu": "VALU",
    "other": "scalar",
    "barrier": "sync",
    **dict.fromkeys(MATRIX_KINDS, "matrix"),
}
_MOST_TICKS = 6
_LONGEST_TIP = 160
_CAUSES_NAMED = 4
_PIXELS_A_MARK, _PIXELS_A_TICK = 8, 100
"""When zoomed in."""
_WIDEST_ZOOM = 200_000


@attrs.frozen
class Mark:
    x: float
    width: float
    tip: str
    line: int | None
    label: str = ""
    is_wait: bool = False


@attrs.frozen
class Lane:
    style: str
    title: str
    marks: list[Mark]
    in_flight: list[tuple[float, float]] = attrs.Factory(list)


@attrs.frozen
class Curve:
    """The live VGPRs. Heights count from the top."""

    path: str
    peak: float
    low: float
    budget: float | None
    budget_y: float


@attrs.frozen
class Timeline:
    title: str
    anchor: str
    """With a line's number, the id of its row."""
    cycles: float
    end: float
    lanes: list[Lane]
    idle: str
    """A sentence."""
    curve: Curve | None


@attrs.frozen
class Chart:
    """Timelines on the same scales, so that they can be compared by eye."""

    timelines: list[Timeline]
    ticks: list[tuple[float, int]]
    zoomed_ticks: list[tuple[float, int]]
    zoomed_width: int


@attrs.frozen
class Subject:
    title: str
    track: Track
    anchor: str
    code: Code


def chart_of(subjects: Sequence[Subject]) -> Chart:
    tracks = [subject.track for subject in subjects]
    points = [point for track in tracks for point in track.points]
    longest = max(1, *(track.cycles for track in tracks), *(point.cycle + 1 for point in points))
    kinds = {point.kind for point in points}
    ordered = [*sorted(kinds - _LANE_TITLES.keys()), *(kind for kind in _LANE_TITLES if kind in kinds)]
    vgprs = [each for each in (*(p.live_vgprs for p in points), *(t.budget for t in tracks)) if each is not None]
    scale = 100 / longest
    timelines = [
        Timeline(
            title=subject.title,
            anchor=subject.anchor,
            cycles=subject.track.cycles,
            end=subject.track.cycles * scale,
            lanes=[*(_lane(subject, kind, scale) for kind in ordered), _idle_lane(subject, scale)],
            idle=_idle_sentence(subject.track),
            curve=_curve(subject.track, vgprs, scale),
        )
        for subject in subjects
    ]
    width = min(round(_PIXELS_A_MARK * longest / min(track.slot for track in tracks)), _WIDEST_ZOOM)
    zoomed_ticks = _ticks(longest, max(_MOST_TICKS, width // _PIXELS_A_TICK))
    return Chart(timelines, _ticks(longest, _MOST_TICKS), zoomed_ticks, width)


def _lane(subject: Subject, kind: str, scale: float) -> Lane:
    points = [point for point in subject.track.points if point.kind == kind]
    marks = []
    for point, start, length in _side_by_side(points, subject.track.slot):
        live = "" if point.live_vgprs is None else f", {point.live_vgprs:g} live VGPRs"
        marks.append(_mark(subject, start * scale, length * scale, f"Cycle {point.cycle:g}{live}", point.line))
    flights = _joined((point.cycle * scale, (point.cycle + point.duration) * scale) for point in points)
    style = "matrix" if kind in MATRIX_KINDS else kind if kind in _LANE_TITLES else "other"
    return Lane(style, _LANE_TITLES.get(kind, kind), marks, flights if kind in AWAITED else [])


def _side_by_side(points: Sequence[Point], slot: float) -> Iterator[tuple[Point, float, float]]:
    """A mark ends where the next starts, and those of one cycle share it. A result in flight is drawn apart."""
    groups = [list(group) for _, group in groupby(points, key=lambda point: point.cycle)]
    for index, group in enumerate(groups):
        start = group[0].cycle
        length = slot if group[0].kind in AWAITED else max(slot, *(point.duration for point in group))
        share = min([length, *(following[0].cycle - start for following in groups[index + 1 : index + 2])]) / len(group)
        yield from ((point, start + place * share, share) for place, point in enumerate(group))


def _joined(spans: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """The starts and widths of the stretches that some span covers."""
    joined: list[tuple[float, float]] = []
    for start, end in spans:
        if joined and start <= joined[-1][1]:
            start, end = joined[-1][0], max(end, joined.pop()[1])
        joined.append((start, end))
    return [(start, min(end, 100) - start) for start, end in joined]


def _idle_lane(subject: Subject, scale: float) -> Lane:
    marks = []
    for each in subject.track.idle:
        phrases = phrases_of(each.cause)
        tip = f"From cycle {each.cycle:g}, {count(each.length, 'cycle')} {phrases.doing}"
        mark = _mark(subject, each.cycle * scale, each.length * scale, tip, each.line)
        marks.append(attrs.evolve(mark, label=each.cause, is_wait=phrases.is_wait))
    return Lane("idle", "pipe idle" if _has_matrix(subject.track) else "spent on", marks)


def _idle_sentence(track: Track) -> str:
    lost: defaultdict[str, float] = defaultdict(float)
    for each in track.idle:
        lost[each.cause] += each.length
    if not lost:
        return "The matrix pipe is never idle."
    ranked = sorted(lost, key=lambda cause: -lost[cause])
    parts = [f"{lost[cause]:.0f} {phrases_of(cause).doing}" for cause in ranked[:_CAUSES_NAMED]]
    if rest := sum(lost[cause] for cause in ranked[_CAUSES_NAMED:]):
        parts.append(f"{rest:.0f} otherwise")
    what = "The matrix pipe is idle for" if _has_matrix(track) else "There is no matrix work in its"
    guess = ", to judge by when instructions issue" * track.is_inferred
    return f"{what} {count(sum(lost.values()), 'cycle')}{guess}: {', '.join(parts)}."


def _has_matrix(track: Track) -> bool:
    return any(point.kind in MATRIX_KINDS for point in track.points)


def _mark(subject: Subject, x: float, width: float, tip: str, line: int) -> Mark:
    code = subject.code(line)
    where = "" if code is None else f". Line {line}: {code.strip()[:_LONGEST_TIP]}"
    return Mark(x, min(width, 100 - x), tip + where, None if code is None else line)


def _curve(track: Track, vgprs: Sequence[float], scale: float) -> Curve | None:
    steps = [(point.cycle * scale, point.live_vgprs) for point in track.points if point.live_vgprs is not None]
    if not steps:
        return None
    # Accumulators are live throughout, so an axis from zero would flatten what the schedule changes.
    margin = (max(vgprs) - min(vgprs)) // 8 + 1
    low, high = max(min(vgprs) - 4 * margin, 0), max(vgprs) + margin

    def y(live: float) -> float:
        return 100 * (high - live) / (high - low)

    path = "".join(f"H{x:.2f}V{y(live):.1f}" for x, live in steps)
    path = f"M0 100V{y(steps[0][1]):.1f}{path}H{track.cycles * scale:.2f}V100"
    return Curve(path, max(live for _, live in steps), low, track.budget, y(track.budget or 0))


def _ticks(longest: float, most: int) -> list[tuple[float, int]]:
    """Places and cycles, at the least of the steps 1, 2, 5, 10, 20... that gives few enough."""
    power = 1
    while longest > 5 * power * most:
        power *= 10
    step = next(digit * power for digit in (1, 2, 5) if longest <= digit * power * most)
    return [(100 * cycle / longest, cycle) for cycle in range(0, int(longest) + 1, step)]
