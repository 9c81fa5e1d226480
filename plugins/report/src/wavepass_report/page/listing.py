"""One pass's diff as rows, each with the events about its line. Every line is there, and the noise is folded."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import Literal

import attrs

from wavepass import Event
from wavepass_report.page.diff import align

Kind = Literal["same", "removed", "added", "moved-from", "moved-to"]

_CONTEXT = 3
_SHORTEST_FOLD, _SHORTEST_FOLD_OF_CHANGES = 4, 60
_MOST_CHANGES_SHOWN = 300
"""Beyond so many changed lines, only those near a cited line are unfolded."""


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
    is_folded: bool
    rows: list[Row]

    @property
    def counts(self) -> Counter[Kind]:
        return Counter(row.kind for row in self.rows)

    @property
    def runs(self) -> list[tuple[bool, list[Row]]]:
        """The rows, and whether they are only context. Those can be plain text, which costs a browser far less."""
        runs = groupby(self.rows, key=lambda row: self.is_folded and row.kind == "same" and not row.events)
        return [(is_plain, list(rows)) for is_plain, rows in runs]


@attrs.frozen
class Listing:
    hunks: list[Hunk]
    counts: Counter[Kind]
    unplaced: list[Event]
    """The events that name no line of the input."""

    @property
    def unfolded_rows(self) -> int:
        return sum(1 if hunk.is_folded else len(hunk.rows) for hunk in self.hunks)


def make_listing(old: Sequence[str], new: Sequence[str], events: Sequence[Event], cited: Collection[int]) -> Listing:
    """`cited` are the lines of `old` that the page links to."""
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

    rows = [row(*step) for step in steps]
    changes = [at for at, each in enumerate(rows) if each.kind != "same"]
    notable = [at for at, each in enumerate(rows) if each.old in cited]
    if len(changes) <= _MOST_CHANGES_SHOWN:
        notable += changes
    return Listing(_hunks(rows, notable), Counter(each.kind for each in rows), unplaced)


def _hunks(rows: Sequence[Row], notable: Iterable[int]) -> list[Hunk]:
    shown = {near for at in notable for near in range(at - _CONTEXT, at + _CONTEXT + 1)}
    hunks: list[Hunk] = []
    for is_shown, places in groupby(range(len(rows)), key=shown.__contains__):
        hunk = Hunk(not is_shown, [rows[at] for at in places])
        if len(hunk.rows) < (_SHORTEST_FOLD if hunk.counts.keys() == {"same"} else _SHORTEST_FOLD_OF_CHANGES):
            hunk = Hunk(False, hunk.rows)
        if hunks and hunks[-1].is_folded == hunk.is_folded:
            hunks[-1].rows.extend(hunk.rows)
        else:
            hunks.append(hunk)
    return hunks
