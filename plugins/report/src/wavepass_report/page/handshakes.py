"""A pass's `handshake` events, numbered, each as a span from its signal to its wait."""

import re
from collections.abc import Sequence

import attrs

from wavepass import Event
from wavepass_report.page.listing import Row
from wavepass_report.verdicts import is_number

_REACH = 16
"""In rows: how far from the line that its event names an end's instruction may stand."""

Place = tuple[str, int | None]
"""`above` and a line of the input, or `below` and a line of the output."""


@attrs.frozen
class Span:
    """Where it lies among the lines of all of them, and its lead against the longest, in per cent."""

    number: int
    event: Event
    signal: int
    wait: int
    x: float
    width: float
    lead: int | None
    lead_width: float
    extras: list[tuple[str, int]]
    """One that is carried round its loop has a first signal above the loop, and a last wait at each exit."""

    @property
    def lines(self) -> list[int]:
        return [self.signal, self.wait, *(line for _, line in self.extras)]


@attrs.frozen
class Label:
    span: Span
    role: str
    """`signal`, `wait`, `first signal` or `last wait`."""


def labels(handshakes: Sequence[Span], rows: Sequence[Row]) -> dict[Place, list[Label]]:
    """Each end is named below the instruction that was added for it, or else above the line that its event names."""
    row_of = {row.old: at for at, row in enumerate(rows)}
    found: dict[Place, list[Label]] = {}
    for span in handshakes:
        for role, line in (("signal", span.signal), ("wait", span.wait), *span.extras):
            if (at := row_of.get(line)) is None:
                continue
            start = at
            while start and rows[start - 1].old is None:
                start -= 1
            opcode = re.compile(rf"\s*s_barrier_{role.split()[-1]}\s+-3")
            added = (("below", row.new) for row in rows[start : at + _REACH] if not row.old and opcode.match(row.text))
            place = next((each for each in added if each not in found), ("above", line))
            found.setdefault(place, []).append(Label(span, role))
    return found


def spans(events: Sequence[Event], line_count: int) -> list[Span]:
    def ends(event: Event) -> list[int]:
        lines = (event.get("signal_line"), event.get("wait_line"))
        return [line for line in lines if isinstance(line, int) and 0 < line <= line_count]

    handshakes = sorted((each for each in events if each["step"] == "handshake" and len(ends(each)) == 2), key=ends)
    lines = [line for event in handshakes for line in ends(event)]
    first, last = min(lines, default=0), max(lines, default=0)
    per_line = 100 / (last + 1 - first)
    per_cycle = 100 / max([1, *filter(None, map(_lead, handshakes))])
    found = []
    for number, event in enumerate(handshakes, 1):
        (signal, wait), lead = ends(event), _lead(event)
        x, width = (min(signal, wait) - first) * per_line, (abs(wait - signal) + 1) * per_line
        found.append(Span(number, event, signal, wait, x, width, lead, max(lead or 0, 0) * per_cycle, _extras(event)))
    return found


def _extras(handshake: Event) -> list[tuple[str, int]]:
    roles = {"first signal": handshake.get("entry_lines"), "last wait": handshake.get("exit_lines")}
    listed = ((role, line) for role, lines in roles.items() if isinstance(lines, list) for line in lines)
    return [(role, line) for role, line in listed if isinstance(line, int)]


def _lead(handshake: Event) -> int | None:
    signal, wait = handshake.get("signal_cycle"), handshake.get("wait_cycle")
    return round(wait - signal) if is_number(signal) and is_number(wait) else None
