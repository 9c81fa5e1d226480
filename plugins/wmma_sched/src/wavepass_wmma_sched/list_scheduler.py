"""A list scheduler that watches latency and register pressure.

It starts from an order that needs few registers. Each step issues the most urgent node that is ready, or a less
urgent one that fits into the cycles before it. A node may come earlier than in the starting order only if the rest
of that order still fits the pool, so the scheduler can never paint itself into a corner.
"""

from bisect import insort
from collections import deque
from collections.abc import Sequence

import attrs

from wavepass.targets import BackEnd, Unit
from wavepass_wmma_sched.kernel import Kernel
from wavepass_wmma_sched.pressure import Counter, LiveRanges

_CANDIDATES = 24
"""How many of the most urgent ready nodes a step looks at."""
_REACH = 600
"""How far ahead of the starting order a node may come. This keeps the time linear."""


@attrs.frozen
class Limits:
    pool: int
    """VGPRs for everything that is not resident."""
    reserve: int = 0
    """How many of those only loads may take early."""


def list_schedule(kernel: Kernel, ranges: LiveRanges, start: Sequence[int], limits: Limits) -> list[int]:
    graph = kernel.graph
    heights = kernel.heights(start)
    by_urgency = sorted(start, key=heights.__getitem__, reverse=True)
    profile = ranges.profile(start)
    back_end = BackEnd(graph.timing, graph.operations, graph.hazards)
    cooling: deque[tuple[int, int]] = deque()
    # A loop's first trip only shows what is still in flight when the next begins.
    for _ in range(2 if graph.is_loop else 1):
        order = _Trip(kernel, ranges, start, by_urgency, list(profile), limits, back_end, cooling).run()
    return order


@attrs.define(eq=False)
class _Trip:
    kernel: Kernel
    ranges: LiveRanges
    start: Sequence[int]
    by_urgency: Sequence[int]
    profile: list[int]
    """Live VGPRs after each node, if the rest followed in the starting order."""
    limits: Limits
    back_end: BackEnd
    cooling: deque[tuple[int, int]]
    """Freed VGPRs that a load cannot fill without a stall yet: until when, and how many."""

    counter: Counter = attrs.field(init=False)
    position: dict[int, int] = attrs.field(init=False)
    rank: dict[int, int] = attrs.field(init=False)
    front: int = 0
    """The first position of the starting order that is not scheduled."""
    ready: list[int] = attrs.Factory(list)
    """Ranks in `by_urgency`."""
    needs: dict[int, tuple[int, int, list[tuple[Unit, int]], int]] = attrs.Factory(dict)

    def run(self) -> list[int]:
        self.counter = Counter(self.ranges)
        self.position = {node: index for index, node in enumerate(self.start)}
        self.rank = {node: index for index, node in enumerate(self.by_urgency)}
        waiting = [len(sources) for sources in self.kernel.predecessors]
        branch = self.start[-1]
        waiting[branch] += 1
        for node, count in enumerate(waiting):
            if not count:
                self._release(node)
        order = []
        while self.ready:
            order.append(node := self._choose())
            self._issue(node)
            for target, _ in self.kernel.successors[node]:
                waiting[target] -= 1
                if not waiting[target]:
                    self._release(target)
        self.back_end.issue(branch)
        return [*order, branch]

    def _release(self, node: int) -> None:
        arrival, waits, vector_count = self.back_end.needs(node)
        retirements = self.back_end.wave.retirements
        drained = max([retirements[counter][count - 1] for counter, count in waits], default=0)
        self.needs[node] = arrival, drained, waits, vector_count
        insort(self.ready, self.rank[node])

    def _choose(self) -> int:
        back_end, operations, growths = self.back_end, self.kernel.graph.operations, self.counter.growth
        wave, awaited, front = back_end.wave, back_end.awaited, self.front
        now = wave.now
        best, deadline, blocked_at = self.start[front], 1 << 60, front + _REACH
        for rank in self.ready[:_CANDIDATES]:
            node = self.by_urgency[rank]
            arrival, drained, waits, vector_count = self.needs[node]
            if drained > deadline or arrival >= deadline:
                continue
            operation, growth, position = operations[node], growths[node], self.position[node]
            is_load = growth > 0 and operation.unit > Unit.SALU
            if growth > 0 and position != front:
                room = self.limits.pool - growth - (0 if is_load else self.limits.reserve)
                if position > blocked_at or max(self.profile[front:position]) > room:
                    blocked_at = min(blocked_at, position) if is_load else blocked_at
                    continue
            elif position > front + _REACH:
                continue
            prelude = max(0, vector_count - back_end.vector_count)
            begin = now
            for counter, count in waits:
                if count > awaited[counter]:
                    prelude += 1
                    begin = max(begin, drained)
            if is_load and self.cooling:
                begin = max(begin, self._cool_at(growth))
            cycle = wave.slot(operation.unit, max(begin + prelude, arrival))
            if cycle + operation.issue_cycles <= deadline and cycle - prelude < deadline:
                best, deadline = node, cycle - prelude
                if deadline <= now:
                    break
        return best

    def _cool_at(self, size: int) -> int:
        """When `size` VGPRs will be free and out of reach of vector instructions in flight."""
        spare = self.limits.pool - self.counter.live - size
        for until, count in reversed(self.cooling):
            spare -= count
            if spare < 0:
                return until
        return 0

    def _issue(self, node: int) -> None:
        operation, wave = self.kernel.graph.operations[node], self.back_end.wave
        if operation.unit > Unit.SALU and self.counter.growth[node] > 0:
            wave.now = max(wave.now, self._cool_at(self.counter.growth[node]))
        self.back_end.issue(node)
        self.ready.remove(self.rank[node])
        growth = self.counter.growth[node]
        self._add_to_profile(self.ranges.defined[node], self.position[node])
        for ended in self.counter.take(node):
            last = max(map(self.position.__getitem__, self.ranges.readers[ended]))
            self._add_to_profile(-self.ranges.sizes[ended], last)
        if growth < 0 and operation.unit < Unit.SALU:
            self.cooling.append((wave.retirements[Unit.VALU][-1], -growth))
        while self.cooling and self.cooling[0][0] <= wave.now:
            self.cooling.popleft()
        while self.counter.taken[self.start[self.front]]:
            self.front += 1

    def _add_to_profile(self, change: int, end: int) -> None:
        if change and end > self.front:
            self.profile[self.front : end] = [live + change for live in self.profile[self.front : end]]
