"""One pass's diff as rows, each with the events about its line."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

import attrs

from wavepass import Event
from wavepass_report.diff import align

Kind = Literal["same", "removed", "added", "moved-from", "moved-to"]

_CONTEXT = 3
# A browser lays out only the hunks in view, so a long one is cut into pieces.
_MOST_ROWS = 200


@attrs.frozen
class Row:
    kind: Kind
    old: int | None
    """Its line in the pass's input."""
    new: int | None
    text: str
    events: Sequence[Event]


@attrs.frozen
class Hunk:
    skipped: int
    """How many unchanged lines are left out above it."""
    rows: list[Row] = attrs.Factory(list)


@attrs.frozen
class Listing:
    hunks: list[Hunk]
    counts: Counter[Kind]
    unplaced: list[Event]
    """The events that name no line of the input."""


def make_listing(old: Sequence[str], new: Sequence[str], events: Sequence[Event]) -> Listing:
    beside: defaultdict[int | None, list[Event]] = defaultdict(list)
    for event in events:
        line = event.get("line")
        beside[line - 1 if isinstance(line, int) and 0 < line <= len(old) else None].append(event)
    unplaced = beside.pop(None, [])

    steps = list(align(old, new))
    left = Counter(old[source] for source, target in steps if source is not None and target is None)
    came = Counter(new[target] for source, target in steps if target is not None and source is None)
    moved: dict[Kind, Counter[str]] = {"moved-from": left & came, "moved-to": left & came}

    def kind_of(text: str, move: Kind, otherwise: Kind) -> Kind:
        moved[move][text] -= 1
        return move if moved[move][text] >= 0 else otherwise

    def row(source: int | None, target: int | None) -> Row:
        if source is None:
            assert target is not None
            return Row(kind_of(new[target], "moved-to", "added"), None, target + 1, new[target], ())
        text, notes = old[source], beside.get(source, ())
        if target is None:
            return Row(kind_of(text, "moved-from", "removed"), source + 1, None, text, notes)
        return Row("same", source + 1, target + 1, text, notes)

    notable = (at for at, step in enumerate(steps) if None in step or step[0] in beside)
    shown = {near for at in notable for near in range(max(at - _CONTEXT, 0), min(at + _CONTEXT + 1, len(steps)))}
    hunks: list[Hunk] = []
    following = 0
    for at in sorted(shown):
        if not hunks or at > following or len(hunks[-1].rows) == _MOST_ROWS:
            hunks.append(Hunk(at - following))
        hunks[-1].rows.append(row(*steps[at]))
        following = at + 1
    return Listing(hunks, Counter(each.kind for hunk in hunks for each in hunk.rows), unplaced)
