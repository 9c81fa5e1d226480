"""What a simulation found, and why the matrix pipe stood idle.

A gap in the pipe is put down to what the wave that ends it was doing meanwhile: had that wave been quicker, the gap
would have been shorter. Code without matrix instructions is one long gap for each of its waves.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import itemgetter

import attrs

from wavepass.machine.operation import Cause, Operation
from wavepass.targets import Unit

Issue = tuple[int, int, Cause]
"""When a wave came to an operation, when it issued it, and what it waited for if those differ."""
_QUEUES = {Unit.LDS: Cause.LDS_QUEUE, Unit.LOAD: Cause.MEMORY_QUEUE, Unit.STORE: Cause.MEMORY_QUEUE}


@attrs.frozen
class Stall:
    index: int
    """Of the operation that was waiting, or being issued."""
    cause: Cause
    cycles: float


@attrs.frozen(eq=False, slots=False)
class Run:
    cycles: float
    """The SIMD's time for one trip of one wave, so runs with more and with fewer waves compare fairly."""
    bound: int
    """How long a trip keeps the matrix pipe busy."""
    floor: int
    """How long it keeps the busiest unit busy: no order of these operations takes less."""
    code: Sequence[Operation] = attrs.field(repr=False)
    issues: Sequence[Sequence[Issue]] = attrs.field(repr=False)
    """For each wave, an entry for each operation of each trip."""
    span: tuple[int, int] = attrs.field(repr=False)
    """The cycles between which it was measured."""

    @cached_property
    def stalls(self) -> list[Stall]:
        """Longest first. They sum to `cycles - bound`."""
        lost: dict[tuple[int, Cause], int] = defaultdict(int)
        for issues, start, end in self._gaps():
            for index, cause, cycles in self._doings(issues, start, end):
                lost[index, cause] += cycles
        if not lost and self.cycles > self.bound:
            lost[0, self.code[0].spent_on] = 1
        scale = (self.cycles - self.bound) / max(1, sum(lost.values()))
        stalls = [Stall(index, cause, cycles * scale) for (index, cause), cycles in lost.items() if scale]
        return sorted(stalls, key=lambda stall: (-stall.cycles, stall.index))

    @cached_property
    def idle(self) -> dict[Cause, float]:
        """The stalls by cause, longest first."""
        totals: dict[Cause, float] = defaultdict(float)
        for stall in self.stalls:
            totals[stall.cause] += stall.cycles
        return dict(sorted(totals.items(), key=itemgetter(1), reverse=True))

    @property
    def last_trip(self) -> Sequence[Issue]:
        """The oldest wave's."""
        return self.issues[0][-len(self.code) :]

    def _gaps(self) -> Iterator[tuple[Sequence[Issue], int, int]]:
        first, last = self.span
        if not self.bound:
            yield from ((issues, first, last) for issues in self.issues)
            return
        size, free = len(self.code), 0
        matrix = [index for index, operation in enumerate(self.code) if operation.unit is Unit.MATRIX]
        starts = sorted(
            (issues[position][1], self.code[index].latency, wave)
            for wave, issues in enumerate(self.issues)
            for index in matrix
            for position in range(index, len(issues), size)
        )
        for cycle, latency, wave in starts:
            yield self.issues[wave], max(free, first), min(cycle, last)
            free = cycle + latency
        yield self.issues[0], max(free, first), last

    def _doings(self, issues: Sequence[Issue], start: int, end: int) -> Iterator[tuple[int, Cause, int]]:
        """What a wave spent the cycles from `start` to `end` on."""
        for position in range(max(0, bisect_right(issues, start, key=itemgetter(0)) - 1), len(issues)):
            (reached, issued, cause), index = issues[position], position % len(self.code)
            if reached >= end:
                return
            left = issues[position + 1][0] if position + 1 < len(issues) else end
            following = (index + 1) % len(self.code)
            if position + 1 == len(issues) and (queue := _QUEUES.get(self.code[following].unit)):
                # The wave is still waiting its turn at the next operation, which has no entry yet.
                left = end if self.code[index].spent_on is Cause.BARRIER else issued + self.code[index].issue_cycles
                if end > left:
                    yield following, queue, end - max(left, start)
            for why, since, until in ((cause, reached, issued), (self.code[index].spent_on, issued, left)):
                if (cycles := min(until, end) - max(since, start)) > 0:
                    yield index, why, cycles
