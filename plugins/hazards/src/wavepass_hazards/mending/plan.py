"""The waits and padding that are to be inserted, and the function as it would be with them."""

import copy
from collections.abc import Iterable

import attrs

from wavepass.asm import Function, Instruction, Point, insert
from wavepass_hazards.families.counting import Counting
from wavepass_hazards.paths.findings import Conflict


@attrs.define
class _Insertion:
    counts: dict[str, int] = attrs.Factory(dict)
    padding: tuple[str, ...] = ()


class Plan:
    """`trial` is made anew from the untouched function after each change, so the waits at one place are merged."""

    def __init__(self, function: Function, counting: Counting) -> None:
        self._function, self._counting = function, counting
        self._insertions: dict[Point, _Insertion] = {}
        self.trial = function
        self._points: dict[Instruction, Point] = {}
        """For each instruction of the trial, the place in the function that is above it."""
        self._rebuild()

    def add(self, conflicts: Iterable[Conflict]) -> bool:
        """Take in the fixes that have a place, and say whether that changed anything."""
        before = self.lines()
        padding: dict[Point, Conflict] = {}
        for conflict in conflicts:
            if not (point := self._place(conflict)):
                continue
            if not conflict.fix.waits and (point not in padding or conflict.urgency > padding[point].urgency):
                padding[point] = conflict
            for counter, count in conflict.fix.waits:
                counts = self._insertions.setdefault(point, _Insertion()).counts
                hoisted = max(count - self._issued_below(point, conflict, counter), 0)
                counts[counter] = min(hoisted, counts.get(counter, hoisted))
        for point, conflict in padding.items():
            self._insertions.setdefault(point, _Insertion()).padding += conflict.fix.lines
        if is_changed := self.lines() != before:
            self._rebuild()
        return is_changed

    def counts(self) -> set[tuple[Point, str, int]]:
        return {(point, *wait) for point, each in self._insertions.items() for wait in each.counts.items()}

    def keep(self, counts: Iterable[tuple[Point, str, int]]) -> None:
        """Let these be its only waits."""
        for each in self._insertions.values():
            each.counts.clear()
        for point, counter, count in sorted(counts, key=lambda wait: wait[1], reverse=True):
            self._insertions[point].counts[counter] = count
        self._rebuild()

    def identity(self, conflict: Conflict) -> object:
        """What is the same for a conflict in every trial."""
        return self._points[conflict.second], conflict.fix

    def lines(self) -> dict[Point, list[str]]:
        wait_lines = self._counting.wait_lines
        code = {point: [*wait_lines(each.counts), *each.padding] for point, each in self._insertions.items()}
        return {point: lines for point, lines in code.items() if lines}

    def _rebuild(self) -> None:
        self.trial = copy.copy(self._function)
        code = {point: "".join(f"\t{line}\n" for line in lines) for point, lines in self.lines().items()}
        added = insert(self.trial, code, within_delays=True) if code else {}
        self._points = {each: point for point, new in added.items() for each in new}
        old = [each for each in self.trial.instructions if each not in self._points]
        places = (Point(block, index) for block in self._function.blocks for index in range(len(block.instructions)))
        self._points.update(zip(old, places, strict=True))

    def _place(self, conflict: Conflict) -> Point | None:
        """Above the instruction, or else above the macro or clause that it is in, unless that holds the cause too."""
        if not conflict.fix.lines or self._function.has_fixed_offsets:
            return None
        point = wanted = self._points[conflict.fix.above or conflict.second]
        block, cause = point.block, self._points[conflict.first]
        while point.index and not _takes_code(point):
            point = Point(block, point.index - 1)
        if not _takes_code(point) or (cause.block is block and point.index <= cause.index < wanted.index):
            return None
        if point != wanted and conflict.first is conflict.second:
            return None
        # A hint stays next to the instruction that it is for.
        above = Point(block, max(point.index - 1, 0))
        return above if block.instructions[above.index].opcode == "s_delay_alu" and _takes_code(above) else point

    def _issued_below(self, point: Point, conflict: Conflict, counter: str) -> int:
        """How much the counter grows between the point and the place that the fix was worked out for."""
        crossed = point.block.instructions[point.index : self._points[conflict.fix.above or conflict.second].index]
        joins = (self._counting.role(each).joins for each in crossed)
        return sum(max((weight for queue, weight in each if queue.counter == counter), default=0) for each in joins)


def _takes_code(point: Point) -> bool:
    return point.is_open or point.is_only_delayed
