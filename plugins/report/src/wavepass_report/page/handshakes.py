"""A pass's `handshake` events, numbered, each as a span from its signal to its wait."""

from collections.abc import Sequence

import attrs

from wavepass import Event
from wavepass_report.verdicts import is_number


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
