"""A list scheduler that watches latency and register pressure.

It starts from an order that needs few registers. Each step issues the most urgent node that is ready, or a less
urgent one that fits into the cycles before it. The pressure tracker says whether a node may come that early.
"""

from bisect import insort
from collections.abc import Sequence

import attrs

from wavepass.machine import BackEnd, Hazards, Needs
from wavepass.targets import Counter, Unit
from wavepass_wmma_sched.graph import Graph
from wavepass_wmma_sched.schedule.pressure_tracker import PressureTracker
from wavepass_wmma_sched.schedule.settings import ScheduleSettings
from wavepass_wmma_sched.schedule.stages import StagedGraph

_CANDIDATES = 20
"""How many of the most urgent ready nodes a step looks at."""
_NEVER = 1 << 60
_VA_VDST = Counter.VA_VDST


def list_schedule(
    staged: StagedGraph[Graph],
    start: Sequence[int],
    hazards: Sequence[Hazards],
    tracker: PressureTracker,
    settings: ScheduleSettings,
) -> list[int]:
    graph = staged.graph
    heights = staged.heights(start, settings.load_lead)
    by_urgency = sorted(start, key=heights.__getitem__, reverse=True)
    drains = _next_drains(staged, start, hazards) if settings.quiet_before_drain else {}
    scheduler = _Scheduler(
        staged, by_urgency, BackEnd(graph.timing, graph.operations, hazards), tracker, settings, drains
    )
    # A loop's first trip only shows what is still in flight when the next begins.
    for _ in range(2 if graph.is_loop else 1):
        order = scheduler.run_trip()
    return order


def _next_drains(
    staged: StagedGraph[Graph], order: Sequence[int], hazards: Sequence[Hazards]
) -> dict[int, tuple[int, int]]:
    """For each scalar node, the nearest memory instruction behind it that waits for vector work, and how far."""
    operations = staged.graph.operations
    nearest: dict[int, tuple[int, int]] = {}
    for node in reversed(order):
        if hazards[node].vector_users:
            nearest[node] = 0, node
        elif not operations[node].unit.is_vector and not staged.graph.movable[node]:
            behind = [
                (nearest[to][0] + latency, nearest[to][1]) for to, latency in staged.successors[node] if to in nearest
            ]
            if behind:
                nearest[node] = min(behind)
    return nearest


@attrs.define(eq=False)
class _Scheduler:
    staged: StagedGraph[Graph]
    by_urgency: Sequence[int]
    back_end: BackEnd
    tracker: PressureTracker
    settings: ScheduleSettings
    drains: dict[int, tuple[int, int]]
    ready: list[int] = attrs.Factory(list)
    """Ranks in `by_urgency`."""
    needs: dict[int, Needs] = attrs.Factory(dict)

    def run_trip(self) -> list[int]:
        rank = {node: index for index, node in enumerate(self.by_urgency)}
        waiting = [len(sources) for sources in self.staged.predecessors]
        branch = len(waiting) - 1
        waiting[branch] += 1
        lagging = self.staged.graph.lagging_waits
        self.tracker.start_trip()
        released, order = [node for node, count in enumerate(waiting) if not count], []
        while released or self.ready:
            for node in released:
                self.needs[node] = self._needs(node)
                insort(self.ready, rank[node])
            order.append(node := self._or_matrix(self._choose()))
            self.ready.remove(rank[node])
            self.tracker.issue(node, self.back_end, None if node in lagging else self.needs[node])
            released = []
            for target, _ in self.staged.successors[node]:
                waiting[target] -= 1
                if not waiting[target]:
                    released.append(target)
        self.back_end.issue(branch)
        return [*order, branch]

    def _needs(self, node: int) -> Needs:
        needs = self.back_end.needs(node)
        if self.settings.wait_delay and node in self.staged.graph.lagging_waits:
            return self.back_end.wave.now + self.settings.wait_delay, *needs[1:]
        return needs

    def _choose(self) -> int:
        back_end, tracker, operations = self.back_end, self.tracker, self.staged.graph.operations
        wave, awaited, kinds = back_end.wave, back_end.awaited, back_end.vector_kinds
        now, retire_factor = wave.now, wave.timing.retire_factor
        best, deadline, quiet_by = tracker.next_in_order(), _NEVER, _NEVER
        opens: dict[Unit, int] = {}
        for rank in self.ready[:_CANDIDATES]:
            node = self.by_urgency[rank]
            operation, needs = operations[node], self.needs[node]
            unit, (arrival, _, retired, _) = operation.unit, needs
            if unit not in opens:
                opens[unit] = wave.slot(unit, now)
            if opens[unit] >= deadline or arrival >= deadline:
                continue
            if unit.is_memory:
                retired = max(retired, tracker.must_retire(node)[0])
            cycle, prelude = back_end.forecast(node, needs, retired)
            if cycle + operation.issue_cycles > deadline or cycle - prelude >= deadline:
                continue
            if unit.is_vector and deadline < _NEVER and kinds != {unit}:
                if cycle + retire_factor * operation.latency > quiet_by:
                    continue
                if self.settings.kinds_apart and kinds == {Unit.MATRIX}:
                    continue
            if not tracker.admits(node):
                continue
            best, deadline = node, cycle - prelude
            if deadline <= now:
                break
            if retired > awaited[_VA_VDST]:
                quiet_by = min(quiet_by, deadline)
            elif node in self.drains:
                gap, waiter = self.drains[node]
                if any(back_end.rank[user] > awaited[_VA_VDST] for user in back_end.hazards[waiter].vector_users):
                    quiet_by = min(quiet_by, cycle + gap)
        return best

    def _or_matrix(self, chosen: int) -> int:
        """The next matrix instruction instead, if `chosen` would leave its pipe idle and can as well follow it."""
        back_end, operations = self.back_end, self.staged.graph.operations
        wave, turn = back_end.wave, back_end.wave.timing.issue
        if not self.settings.matrix_first or operations[chosen].unit is Unit.MATRIX:
            return chosen
        follows_one = wave.now == wave.pipes.shadow_start + turn
        if follows_one or wave.now + operations[chosen].issue_cycles <= wave.pipes.matrix_free:
            return chosen
        for node in (self.by_urgency[rank] for rank in self.ready):
            if operations[node].unit is Unit.MATRIX:
                cycle, prelude = back_end.forecast(node, self.needs[node])
                is_ready = cycle - prelude < max(wave.now, wave.pipes.matrix_free) + turn
                return node if is_ready and self.tracker.admits(node) else chosen
        return chosen
