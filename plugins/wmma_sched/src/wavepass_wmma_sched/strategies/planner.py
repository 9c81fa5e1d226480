"""`strategy=best` for a loop of LLVM IR: the few plans that are worth building, best first."""

from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import attrs

from wavepass import Channel
from wavepass.targets import Unit
from wavepass_wmma_sched.dag.ir.graph import IrGraph
from wavepass_wmma_sched.ordering.wmma_orders import has_phases
from wavepass_wmma_sched.strategies.plans import COMFORT, HEADROOM, Drafter, Plan, Recipe
from wavepass_wmma_sched.strategies.room import Room

_MORE_WASTE = 4
_SECOND_EFFORT = 3
_GOOD_ENOUGH = 1.02


class Planner:
    def __init__(self, graph: IrGraph, room: Room, log: Channel, *, pipelining: bool) -> None:
        self.graph, self.room, self.log, self.drafter = graph, room, log, Drafter(graph, room)
        self.deferrable = len(graph.wmmas) if pipelining else 0
        self.barriers = self.drafter.barriers if pipelining else []
        self.bound = sum(graph.operations[node].latency for node in graph.wmmas)
        self.has_phases = has_phases(graph)
        self._plans: dict[Recipe, Plan | None] = {}
        self._built: list[Plan] = []
        self._searched: list[int] = []
        self._allowed = 0
        """How many plans may have been drafted before the search stops."""

    def ranked(self) -> list[Plan]:
        return sorted(dict.fromkeys(filter(None, self._plans.values())), key=lambda plan: plan.cost)

    def next_plan(self) -> Plan | None:
        """The best that has not been built, and is unlike those that have."""
        if plan := next((each for each in self.ranked() if not any(_is_like(each, old) for old in self._built)), None):
            self._built.append(plan)
        return plan

    def search(self, stock_vgprs: int | None, effort: int, *, keeps_waves: bool = False) -> None:
        self._searched = self._limits(stock_vgprs, keeps_waves=keeps_waves)
        self.search_on(effort)

    def search_on(self, effort: int) -> None:
        """Model so many more schedules: some of each kind, and then the best with one setting changed at a time."""
        self._allowed, limits = self.drafter.drafted + effort, self._searched
        for recipe in self._openings(limits):
            if not self._consider(recipe):
                return
        for setting, values in (*self._settings(limits), *self._settings(limits)):
            for centre in self.ranked()[:1]:
                if centre.schedule.cycles <= self.bound * _GOOD_ENOUGH:
                    return
                for value in values(centre.recipe):
                    self._consider(attrs.evolve(centre.recipe, **{setting: value}))

    def leave_room(self, plan: Plan, spilled: int) -> None:
        """Plan again, since the build of `plan` spilled so many VGPRs, or lost a wave."""
        needed = plan.limit - plan.schedule.vgprs + min(spilled, HEADROOM) + _MORE_WASTE
        self.drafter.waste = max(self.drafter.waste, needed)
        recipes, self._plans = [each.recipe for each in self.ranked()], {}
        self._allowed = self.drafter.drafted + _SECOND_EFFORT
        for recipe in recipes:
            self._consider(recipe)
            self._consider(attrs.evolve(recipe, deferred=recipe.deferred // 2))
        self._allowed += 1
        self._consider(attrs.evolve(plan.recipe, limit=self.room.limit_for(plan.limit + 1)))

    def _consider(self, recipe: Recipe) -> bool:
        """Returns whether there is effort left."""
        if recipe not in self._plans and self.drafter.drafted < self._allowed:
            self._plans[recipe] = plan = self.drafter.plan(recipe)
            if plan and self.log:
                fields = {"cycles": plan.cycles, "lone_cycles": plan.schedule.cycles, "vgprs": plan.schedule.vgprs}
                self.log("candidate", line=self.graph.block.line, **attrs.asdict(recipe), **fields)
        return self.drafter.drafted < self._allowed

    def _limits(self, stock_vgprs: int | None, *, keeps_waves: bool) -> list[int]:
        """Of VGPRs: for as many waves as stock has, for the next more, and for the next fewer."""
        drafter, limits = self.drafter, self.room.limits()
        fewest = min(drafter.fewest_vgprs(Recipe(0, order)) for order in (0, drafter.chain_orders[-1]))
        if stock_vgprs:
            # Where nothing seems to fit, only a build can tell whether stock spills less.
            drafter.waste = min(drafter.waste, self.room.ceiling - fewest)
        limits = [limit for limit in limits if limit >= fewest + drafter.waste] or limits[-1:]
        usual = next((index for index, limit in enumerate(limits) if limit >= (stock_vgprs or 0)), len(limits) - 1)
        limits = [limits[usual], *limits[max(0, usual - 1) : usual], *limits[usual + 1 : usual + 2 - keeps_waves]]
        # A second wave is worth more than any order.
        return sorted(limits) if self.room.occupancy(limits[0]).waves == 1 else limits

    def _openings(self, limits: Sequence[int]) -> Iterator[Recipe]:
        """Those most often best come first."""
        graph, most = self.graph, self.deferrable
        bases = [Recipe(limit, matrix_first=graph.timing.issue > 1 and not self.has_phases) for limit in limits]
        cuts = [attrs.evolve(bases[0], cut=cut, feeders="alu") for cut in self._cuts()]
        # Attention has less use for a deep rotation, and fewer registers to spare.
        depths = (most // 4, most // 8, 0) if self.has_phases else (most // 2, most // 4, most // 8, 0)
        orders = (0, self.drafter.chain_orders[-1]) if not self.has_phases else (self.drafter.chain_orders[-1], 0)

        def deepest(base: Recipe, orders: Sequence[int], depths: Sequence[int]) -> list[Recipe]:
            recipes = [attrs.evolve(base, order=order, deferred=depth) for depth in depths for order in orders]
            return list(
                islice((each for spare in (COMFORT, 0) for each in recipes if self.drafter.size(each, spare)), 1)
            )

        yield from deepest(bases[0], orders, depths)
        yield from cuts[:1]
        for base in bases[1:2]:
            yield from deepest(base, orders, depths)
        yield from deepest(bases[0], orders, depths[1:])
        yield from cuts[1:3]
        yield from deepest(bases[0], orders[1:], depths)
        for base in bases[1:]:
            yield from (attrs.evolve(each, limit=base.limit) for each in cuts[:2])
        for base in bases[2:]:
            yield from deepest(base, orders, depths)

    def _cuts(self) -> list[int]:
        """The barriers at which to cut the loop, so that global loads have the rest of a trip to arrive in."""
        graph = self.graph
        loads = [node for node, each in enumerate(graph.operations) if each.unit is Unit.LOAD]
        uses = sorted(min(graph.readers[load], default=graph.size) for load in loads)
        cuts = [bisect(self.barriers, use) - 1 for use in uses]
        return [cut for cut in dict.fromkeys(cuts) if cut >= 0]

    def _settings(self, limits: Sequence[int]) -> Iterator[tuple[str, Callable[[Recipe], Sequence[Any]]]]:
        """Roughly in order of how much each matters."""
        most, eighth = self.deferrable, max(1, self.deferrable // 8)

        def near(recipe: Recipe) -> list[int]:
            return [depth for step in (2, -1, 1) if 0 <= (depth := recipe.deferred + step * eighth) <= most]

        yield "deferred", near
        yield "matrix_first", lambda _: (False, True)
        yield "feeders", lambda _: ("none", "alu")
        yield "order", lambda _: (*range(len(self.drafter.orders))[1:3], *self.drafter.chain_orders)
        yield "slack", lambda _: (24, 128)
        yield "cut", lambda _: (None, *range(len(self.barriers)))
        yield "deferred", lambda _: range(0, most + 1, eighth)
        yield "order", lambda _: range(len(self.drafter.orders))
        yield "limit", lambda _: limits
        yield "feeders", lambda _: ("loads",)
        yield "load_lead", lambda _: (0, 32, 80)
        yield "prefetch", lambda _: (False, True)
        yield "kinds_apart", lambda _: (False, True)


def _is_like(plan: Plan, other: Plan) -> bool:
    """Whether its build would most likely come out the same."""
    shapes = [(each.recipe.order, each.limit, each.recipe.deferred, each.recipe.cut) for each in (plan, other)]
    return shapes[0] == shapes[1] and abs(plan.schedule.vgprs - other.schedule.vgprs) < 2 * _MORE_WASTE
