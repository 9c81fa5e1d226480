"""What a timeline shows: when each instruction issues, and why the matrix pipe is idle in between.

A track comes from a `timeline` event of any pass, or from the simulation of a loop's assembly.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import attrs

from wavepass import Event, asm
from wavepass.machine import Cause, Operation
from wavepass.targets import Ordering, Unit, opcode_of
from wavepass_report.explain.profiles import Profile
from wavepass_report.verdicts import is_number

MATRIX_KINDS = ("wmma", "mfma", "matrix")
AWAITED = {"global": Cause.MEMORY_WAIT, "lds-store": Cause.LDS_WAIT, "lds-load": Cause.LDS_WAIT}
"""The kinds whose duration is a result in flight."""

_ISSUED = {
    **dict.fromkeys(MATRIX_KINDS, Cause.MATRIX),
    "global": Cause.MEMORY_ISSUE,
    "lds-store": Cause.LDS_ISSUE,
    "lds-load": Cause.LDS_ISSUE,
    "valu": Cause.VALU,
    "barrier": Cause.BARRIER,
    "other": Cause.SCALAR,
}
_UNKNOWN_WAIT = "in waits, nops and hazards"
_LONGEST_SLOT = 4
_SLOTS_TO_RESUME = 3
"""A wave goes on within so many issue slots of the result that it was waiting for."""


class Point(NamedTuple):
    cycle: float
    duration: float
    kind: str
    line: int
    live_vgprs: float | None


class Stretch(NamedTuple):
    cycle: float
    length: float
    cause: str
    line: int
    """Of the instruction that is being issued, or that waits."""


@attrs.frozen
class Track:
    cycles: float
    points: list[Point]
    idle: list[Stretch]
    is_inferred: bool = False
    """The causes of `idle` are read off the points."""
    budget: float | None = None

    @property
    def slot(self) -> float:
        return _slot(self.points)


def track_of_event(event: Event) -> Track | None:
    """None unless it is a timeline that can be drawn."""
    points = [Point(*row) for row in _rows(event.get("points"), len(Point._fields))]
    if event["step"] != "timeline" or not points:
        return None
    points = sorted(
        (each._replace(live_vgprs=_number(each.live_vgprs)) for each in points), key=lambda each: each.cycle
    )
    cycles = _number(event.get("cycles")) or points[-1].cycle + 1
    given = [Stretch(*row) for row in _rows(event.get("idle"), len(Stretch._fields))]
    idle = _in_gaps(sorted(given) or _inferred(points, cycles), points, cycles)
    return Track(cycles, points, idle, not given, _number(event.get("budget")))


def track_of_loop(loop: Profile) -> Track:
    """A trip of one wave alone."""
    trip, issues = loop.trip, loop.lone.last_trip
    origin = issues[0][0]
    ends = [*(reached for reached, _, _ in issues[1:]), issues[-1][1] + trip.operations[-1].issue_cycles]
    points, doings = [], []
    for each, operation, (reached, issued, cause), end in zip(
        trip.instructions, trip.operations, issues, ends, strict=True
    ):
        duration = operation.latency if each.unit is Unit.MATRIX or each.unit.is_memory else operation.issue_cycles
        points.append(Point(issued - origin, duration, _kind(each, operation), each.line, None))
        doings.append(Stretch(reached - origin, issued - reached, cause.value, each.line))
        doings.append(Stretch(issued - origin, end - issued, operation.spent_on.value, each.line))
    return Track(ends[-1] - origin, points, _in_gaps(doings, points, ends[-1] - origin))


def _kind(instruction: asm.Instruction, operation: Operation) -> str:
    if operation.unit is Unit.LDS:
        return "lds-load" if opcode_of(instruction.opcode).ordering is Ordering.LOAD else "lds-store"
    if operation.unit is Unit.SALU:
        return "barrier" if instruction.opcode.startswith(("s_barrier", "s_wait")) else "other"
    return "matrix" if operation.unit is Unit.MATRIX else "valu" if operation.unit.is_vector else "global"


def _slot(points: Sequence[Point]) -> float:
    """The cycles between two instructions when neither waits."""
    steps = (step for one, other in pairwise(points) if (step := other.cycle - one.cycle))
    return min([*steps, _LONGEST_SLOT])


def _inferred(points: Sequence[Point], cycles: float) -> Iterator[Stretch]:
    """A pause that ends as a result arrives is put down to that result, which may be one of the trip before."""
    slot = _slot(points)
    results = [(each.cycle + each.duration, each.kind) for each in points if each.kind in AWAITED]
    arrivals = sorted((cycle - earlier, kind) for cycle, kind in results for earlier in (0, cycles))
    now = 0.0
    for point in [*points, points[0]._replace(cycle=cycles)]:
        if point.cycle > now:
            index = bisect_right(arrivals, point.cycle, key=lambda arrival: arrival[0]) - 1
            is_awaited = index >= 0 and arrivals[index][0] > max(now, point.cycle - _SLOTS_TO_RESUME * slot)
            cause = AWAITED[arrivals[index][1]].value if is_awaited else _UNKNOWN_WAIT
            yield Stretch(now, point.cycle - now, cause, point.line)
        if point.cycle >= now:
            now = point.cycle + slot
            issuing = _ISSUED[point.kind].value if point.kind in _ISSUED else f"issuing {point.kind}"
            yield Stretch(point.cycle, slot, issuing, point.line)


def _in_gaps(doings: Iterable[Stretch], points: Sequence[Point], cycles: float) -> list[Stretch]:
    """What is left of `doings` while the matrix pipe is idle, with neighbours of one cause joined."""
    busy = [(each.cycle, each.cycle + each.duration) for each in points if each.kind in MATRIX_KINDS]
    overhang = max((end - cycles for _, end in busy), default=0)
    edges = [(0, max(0, overhang)), *busy, (cycles, cycles)]
    gaps = [(start, end) for (_, start), (end, _) in pairwise(edges) if start < end]
    pieces: list[tuple[int, Stretch]] = []
    for doing in doings:
        for index in range(bisect_right(gaps, doing.cycle, key=lambda gap: gap[1]), len(gaps)):
            start, end = max(gaps[index][0], doing.cycle), min(gaps[index][1], doing.cycle + doing.length)
            if start >= end:
                break
            pieces.append((index, doing._replace(cycle=start, length=end - start)))
    runs = ([piece for _, piece in run] for _, run in groupby(pieces, key=lambda each: (each[0], each[1].cause)))
    return [run[0]._replace(length=sum(piece.length for piece in run)) for run in runs]


def _rows(value: object, size: int) -> list[list[Any]]:
    """Rows that start with two numbers, a word and a line. None at all if one does not."""
    rows = []
    for row in value if isinstance(value, list) else ():
        match row:
            case [cycle, length, str(), int() | None as line, *rest] if None not in (_number(cycle), _number(length)):
                rows.append([*row[:3], int(line or 0), *rest, None][:size])
            case _:
                return []
    return rows


def _number(value: object) -> float | None:
    return value if is_number(value) and value >= 0 else None
