"""The waits that a new order needs. Each also covers what has long arrived, which saves the next."""

from collections.abc import Sequence, Set

from wavepass.targets import Timing, Unit
from wavepass_wmma_sched.asm.queues import COUNTERS, LARGEST_COUNT
from wavepass_wmma_sched.asm.region import Awaited, Region
from wavepass_wmma_sched.asm.statements import Statement, control_statement

_SETTLED = 2
"""An LDS result is taken to be there after so many times its latency."""


def with_waits(region: Region, order: Sequence[int], code: Sequence[Statement], timing: Timing) -> list[Statement]:
    """`code` is that of the nodes in `order`."""
    queues = _Queues(region, timing)
    result: list[Statement] = []
    for node, statement in zip(order, code, strict=True):
        result += queues.wait([*region.awaits[node], *queues.filling(statement.reads | statement.writes)])
        result.append(statement)
        queues.issue(statement, region.places.get(node))
    result += queues.wait(
        [*region.awaits[-1], *queues.filling({name for each in region.branch for name in each.reads})]
    )
    return [*result, *region.branch]


class _Queues:
    def __init__(self, region: Region, timing: Timing) -> None:
        self._timing = timing
        self._now = self._matrix_free = 0
        self._issued = {queue: [0] * len(requests) for queue, requests in region.entering.items()}
        """When each operation joined its queue."""
        self._finished = dict.fromkeys(COUNTERS, 0)
        self._position = {(queue, at): at for queue, each in self._issued.items() for at in range(len(each))}
        self._filling: dict[Unit, dict[str, int]] = {queue: {} for queue in COUNTERS}
        for queue, requests in region.entering.items():
            for at, request in enumerate(requests):
                self._filling[queue] |= dict.fromkeys(request.registers, at)

    def filling(self, registers: Set[str]) -> list[Awaited]:
        """The loads that were the last to write these."""
        return [(queue, loads[name]) for queue, loads in self._filling.items() for name in loads.keys() & registers]

    def issue(self, statement: Statement, place: Awaited | None) -> None:
        if statement.unit is Unit.MATRIX:
            self._now = max(self._now, self._matrix_free)
            self._matrix_free = self._now + statement.operation.latency
        if place:
            issued = self._issued[place[0]]
            self._position[place] = len(issued)
            issued.append(max(self._now, issued[-1] + statement.operation.busy if issued else 0))
            self._filling[place[0]] |= dict.fromkeys(statement.writes, place[1])
        self._now += statement.operation.issue_cycles

    def wait(self, needs: Sequence[Awaited]) -> list[Statement]:
        ends: dict[Unit, int] = {}
        for queue, at in needs:
            if (end := self._position[queue, at] + 1) > ends.get(queue, self._finished[queue]):
                ends[queue] = end
        if not ends:
            return []
        if Unit.LDS in ends:
            arrived = sum(cycle + _SETTLED * self._timing.lds <= self._now for cycle in self._issued[Unit.LDS])
            ends[Unit.LDS] = max(ends[Unit.LDS], arrived)
        counts: dict[str, int] = {}
        for queue, end in ends.items():
            count, name = min(len(self._issued[queue]) - end, LARGEST_COUNT[queue]), COUNTERS[queue].name.lower()
            counts[name] = min(count, counts.get(name, count))
        for queue, counter in COUNTERS.items():
            count = counts.get(counter.name.lower(), LARGEST_COUNT[queue] + 1)
            if count <= LARGEST_COUNT[queue]:
                self._finished[queue] = max(self._finished[queue], len(self._issued[queue]) - count)
        fields = " ".join(f"{name}cnt({count})" for name, count in sorted(counts.items(), reverse=True))
        return [control_statement("s_waitcnt", fields, self._timing)]
