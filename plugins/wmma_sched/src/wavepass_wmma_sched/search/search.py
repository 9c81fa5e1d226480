"""`strategy=best`: try some first guesses, then change one setting of the best at a time.

Effort is counted in schedules or in nodes, never in seconds, so the same input always gives the same output.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic

import attrs

from wavepass import Channel
from wavepass.targets import Unit
from wavepass_wmma_sched.graph import Edge, GraphT
from wavepass_wmma_sched.schedule.min_pressure import min_pressure_order
from wavepass_wmma_sched.schedule.pressure import LiveRanges
from wavepass_wmma_sched.schedule.settings import ScheduleSettings
from wavepass_wmma_sched.schedule.stages import StagedGraph, deferral

GOOD_ENOUGH = 1.02
"""This close to the matrix pipe's own time, the model cannot tell a better schedule from its own error."""
PEELING_PRICE = 1.005
"""Peeling doubles the loop's code, so add 0.5% to a schedule that needs it."""

Move = Iterable[dict[str, Any]]
"""Changes to the best settings so far, each of which is tried on its own."""


def vary(setting: str, values: Iterable[object]) -> Move:
    return [{setting: value} for value in values]


@attrs.frozen(eq=False)
class Start(Generic[GraphT]):
    """The graph with its deferred work, in the order that needs fewest registers."""

    staged: StagedGraph[GraphT]
    ranges: LiveRanges
    order: Sequence[int]
    vgprs: int


class Search(ABC, Generic[GraphT]):
    def __init__(self, graph: GraphT, orders: Sequence[Sequence[int]], log: Channel, *, pipelining: bool) -> None:
        self.graph, self.orders, self.log = graph, orders, log
        self.deferrable = len(graph.wmmas) if pipelining and graph.is_loop else 0
        self.has_global_loads = any(operation.unit is Unit.LOAD for operation in graph.operations)
        self.bound = sum(graph.operations[node].latency for node in graph.wmmas)
        self.transcendentals = [node for node, each in enumerate(graph.operations) if each.unit is Unit.TRANSCENDENTAL]
        self.barriers: list[int] = []
        """Those at which the loop may be cut."""
        self.starts: dict[object, Start[GraphT] | None] = {}

    def run(self) -> None:
        self.try_first_guesses()
        for move in self.moves():
            centre = self.best_settings()
            for changes in move:
                self.consider(attrs.evolve(centre, **changes))

    @abstractmethod
    def try_first_guesses(self) -> None: ...

    @abstractmethod
    def moves(self) -> Iterator[Move]:
        """Each is worked out once the one before has been tried."""

    @abstractmethod
    def best_settings(self) -> ScheduleSettings: ...

    @abstractmethod
    def consider(self, settings: ScheduleSettings) -> None:
        """Schedule by these settings, if they are new and there is effort left."""

    def tied_edges(self) -> Iterable[Edge]:
        return ()

    def start(self, settings: ScheduleSettings) -> Start[GraphT] | None:
        """None if the work to defer cannot move."""
        cut = [] if settings.cut is None else [self.barriers[settings.cut]]
        count = len(self.transcendentals) * settings.exponentials // 8
        cut += self.transcendentals[len(self.transcendentals) - count :]
        feeders = settings.feeders if settings.deferred or cut else None
        prefetch = settings.prefetch and self.has_global_loads
        key = (settings.order, settings.tied, settings.deferred, settings.cut, count, feeders, prefetch)
        if key not in self.starts:
            wmmas, self.starts[key] = self.orders[settings.order], None
            deferred = deferral(self.graph, [*wmmas[len(wmmas) - settings.deferred :], *cut], settings.feeders)
            if deferred is not None:
                staged = StagedGraph(self.graph, deferred, self.tied_edges() if settings.tied else ())
                ranges = LiveRanges(staged)
                order = min_pressure_order(staged, ranges, wmmas, prefetch=settings.prefetch)
                self.starts[key] = Start(staged, ranges, order, max(ranges.profile(order)) + self.graph.resident_vgprs)
        return self.starts[key]
