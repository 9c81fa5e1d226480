"""`strategy=best`: try several schedules, one setting at a time, and keep the one that models fastest.

The effort is counted in nodes scheduled, never in seconds, so the same input always gives the same output.
"""

from collections.abc import Iterator, Sequence

import attrs

from wavepass import Channel
from wavepass_wmma_sched.graph import Graph
from wavepass_wmma_sched.kernel import Kernel, deferral
from wavepass_wmma_sched.list_scheduler import Tactics
from wavepass_wmma_sched.pool import Pool
from wavepass_wmma_sched.pressure import LiveRanges, frugal_order
from wavepass_wmma_sched.schedule import Schedule
from wavepass_wmma_sched.wmma_orders import wmma_orders

_LARGEST_ALLOCATED = 3000
"""Choosing VGPRs takes quadratic time, so larger regions leave it to LLVM."""


@attrs.frozen
class Recipe:
    order: int = 0
    """Which of `wmma_orders`."""
    deferred: int = 0
    """How many WMMAs run in the next trip."""
    with_feeders: bool = False
    slack: int = 0
    """VGPRs that the scheduler leaves unused, so that the allocator has a choice."""
    reserve: int = 0
    load_lead: int = 0
    quiet_before_drain: bool = True
    kinds_apart: bool = False


@attrs.define(eq=False)
class Search:
    graph: Graph
    limit: int
    """VGPRs for the whole wave."""
    effort: int
    log: Channel
    pipelining: bool
    hints: bool
    vgpr_price: float
    """How many cycles one VGPR is worth, within the limit."""

    _orders: Sequence[Sequence[int]] = attrs.field(init=False)
    _tried: dict[Recipe, float] = attrs.Factory(dict)
    _best: tuple[float, Recipe, Schedule] | None = None

    def run(self) -> Schedule:
        self._orders = wmma_orders(self.graph)
        count = len(self.graph.wmmas) if self.pipelining and self.graph.is_loop else 0
        self._try(Recipe(deferred=min(12, count // 2)))
        self._try(Recipe())
        tried = 0
        while tried < len(self._tried):
            tried = len(self._tried)
            for setting, values in self._settings(count):
                assert self._best is not None
                centre = self._best[1]
                for value in values:
                    self._try(attrs.evolve(centre, **{setting: value}))
        assert self._best is not None
        return self._best[2]

    def cost(self, schedule: Schedule) -> float:
        """Staying within the limit comes before any speed."""
        excess = max(0, schedule.vgprs - self.limit)
        # Peeling doubles the loop's code, so it has to pay.
        cycles = schedule.cycles * (1.005 if schedule.deferred else 1)
        return cycles + self.vgpr_price * schedule.vgprs + (1e6 + 1e3 * excess if excess else 0)

    def _settings(self, count: int) -> Iterator[tuple[str, Sequence[int]]]:
        def centre() -> Recipe:
            assert self._best is not None
            return self._best[1]

        def depths(*choices: int) -> list[int]:
            return sorted({choice for choice in choices if 0 <= choice <= count})

        yield "order", range(len(self._orders))
        yield "deferred", depths(4, 8, 16, 24, 32, count // 4, count // 2, 3 * count // 4, count)
        yield "slack", [centre().slack + step for step in (8, 16, 40, -8) if centre().slack + step >= 0]
        yield "load_lead", (0, 32, 80)
        yield "quiet_before_drain", (False, True)
        yield "kinds_apart", (False, True)
        yield "reserve", (0, 16, 48)
        yield "with_feeders", (False, True)
        yield "deferred", depths(*(centre().deferred + step for step in (-4, -2, -1, 1, 2, 4)))

    def _try(self, recipe: Recipe) -> None:
        if recipe in self._tried or (self._best and self.effort <= 0):
            return
        graph, wmmas = self.graph, self._orders[recipe.order]
        deferred = deferral(graph, wmmas[len(wmmas) - recipe.deferred :], with_feeders=recipe.with_feeders)
        self._tried[recipe] = 0
        if deferred is None:
            return
        self.effort -= graph.size
        kernel = Kernel(graph, deferred)
        ranges = LiveRanges(kernel)
        start = frugal_order(kernel, ranges, wmmas)
        pool = self.limit - graph.resident_vgprs
        floor = max(ranges.profile(start))
        if self._best and floor > pool and floor + graph.resident_vgprs >= self._best[2].vgprs:
            return
        tactics = Tactics(recipe.load_lead, recipe.quiet_before_drain, recipe.kinds_apart)
        schedule = Schedule.within(kernel, Pool(ranges, start, pool - recipe.slack, recipe.reserve), tactics)
        virtual = schedule.cycles, schedule.vgprs
        is_promising = not self._best or self.cost(schedule) < self._best[0]
        if is_promising and self.hints and graph.size <= _LARGEST_ALLOCATED:
            self.effort -= graph.size
            schedule = schedule.allocated(self.limit, tactics)
        if self.log:
            fields = {"cycles": schedule.cycles, "vgprs": schedule.vgprs, "virtual": virtual}
            self.log("candidate", line=graph.region.header.line, **attrs.asdict(recipe), **fields)
        if not self._best or self.cost(schedule) < self._best[0]:
            self._best = self.cost(schedule), recipe, schedule
