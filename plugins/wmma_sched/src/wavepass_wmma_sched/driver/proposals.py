"""Which candidates are built, and in what order. Each takes about as long as compiling the kernel."""

from collections.abc import Callable, Iterator

import attrs

from wavepass_wmma_sched.driver.candidates import STRATEGY, Candidate
from wavepass_wmma_sched.driver.effort import Effort
from wavepass_wmma_sched.driver.trials import Trials

_LLVM_STRATEGIES = ("coexec", "max-occupancy", "max-ilp", "iterative-ilp", "max-memory-clause")
_COEXEC_FEATURES = {"gfx950-insts", "gfx1250-insts"}
"""Without one of these, LLVM warns that it does not support coexec."""
_USUAL_STRATEGY, _BEST_STRATEGY, _MUCH_ROOM = 0.92, 0.8, 1.25
"""LLVM's settings rarely gain 8% over each other. In a loop that is a quarter over its floor, they may gain 20%."""
_AS_PLANNED = 1.06  # a build within 6% of its plan leaves little for the next plan to gain


@attrs.frozen
class Proposals:
    """Each candidate is worked out once the one before has been built."""

    trials: Trials
    effort: Effort
    is_prepared: bool
    may_revise: Callable[[Candidate], bool]
    """Whether a candidate's assembly may be scheduled."""

    def try_all(self) -> None:
        trials = self.trials
        has_author_schedule = any(site.reason == "author-schedule" for site in trials.sites)
        self._try_each(self._schedules())
        self._try_each(self._second_chances())
        if not (has_author_schedule or any(trials.best.plans)):
            self._try_each(self._unscheduled())
        # A build that spills is likely to lose to another of LLVM's, whatever is done to its assembly.
        spills = trials.best_build.has_loop_spills
        if not spills:
            self._try_post_ra()
        winner = trials.best
        if not has_author_schedule:
            self._try_each(self._peers())
        if spills or trials.best is not winner:
            self._try_post_ra()

    def _try_each(self, candidates: Iterator[Candidate]) -> None:
        for candidate in candidates:
            if sum(not each.revision for each in self.trials.builds) > self.effort.builds:
                return
            if candidate not in self.trials.builds:
                self.trials.try_building(candidate)

    def _try_post_ra(self) -> None:
        is_full = all(loop.is_full for loop in self.trials.best_build.loops)
        if self.effort.post_ra and not is_full and self.may_revise(self.trials.best):
            self.trials.try_revising(self.effort.post_ra)

    def _schedules(self) -> Iterator[Candidate]:
        effort = self.effort
        for candidate in self._next_plans(effort.schedules):
            yield candidate
            if self._learn_from(candidate):
                break
        if effort.further_candidates:
            for search in filter(None, (site.search for site in self.trials.sites)):
                search.search_on(effort.further_candidates)
        for candidate in self._next_plans(effort.further_schedules):
            yield candidate
            self._learn_from(candidate)

    def _next_plans(self, count: int) -> Iterator[Candidate]:
        for _ in range(count):
            if any(plans := [site.search.next_plan() if site.search else None for site in self.trials.sites]):
                yield self.trials.scheduled(plans)

    def _learn_from(self, candidate: Candidate) -> bool:
        """Tell the planners how their plans came out. Returns whether to build no further plan."""
        trials, hopes = self.trials, []
        build, stock = trials.builds[candidate], trials.stock
        for index, (site, plan) in enumerate(zip(trials.sites, candidate.plans, strict=True)):
            if site.search and plan and build and stock:
                is_crowded = build.spills_more_than(stock) or build.waves < plan.waves
                if is_crowded:
                    site.search.leave_room(plan, max(0, build.scratch_bytes - stock.scratch_bytes) // 4)
                loop = build.loops[index]
                is_as_planned = loop.cycles <= plan.cycles * _AS_PLANNED
                is_as_planned &= loop.lone_cycles <= plan.schedule.cycles * _AS_PLANNED**2
                hopes.append(is_as_planned and not is_crowded)
        return bool(hopes) and (all(hopes) or trials.emitter.has_many_loops) and trials.best is not trials.untouched

    def _second_chances(self) -> Iterator[Candidate]:
        """The first plans again, without what spoiled their build."""
        trials = self.trials
        first = next((each for each in trials.builds if any(each.plans)), None)
        if first is None or (build := trials.builds[first]) is None or trials.stock is None:
            return
        plans = list(filter(None, first.plans))
        if len(plans) > 1 and build.spills_more_than(trials.stock):
            crowded = min(plans, key=lambda plan: plan.limit - plan.schedule.vgprs)
            if rest := trials.without_loops(first, [first.plans.index(crowded)]):
                yield rest
        elif any(loop.folded_copies for loop in build.loops):
            # LLVM folds offsets after the order is fixed, and then each copy waits for its addition to retire.
            yield first.without("load-store-opt", trials.emitter.function.attributes)

    def _unscheduled(self) -> Iterator[Candidate]:
        """LLVM's own order of the prepared loops, and with another number of waves."""
        plain = self.trials.untouched.over({})
        if self.is_prepared:
            yield plain
        if self.trials.other_waves:
            yield plain.over(self.trials.other_waves)

    def _peers(self) -> Iterator[Candidate]:
        """What LLVM makes with other settings."""
        trials = self.trials
        own, plain = trials.emitter.function.attributes, trials.untouched.over({})
        if not self._may_be_behind():
            return
        if not trials.best.revision and any(loop.packed and not loop.spills for loop in trials.best_build.loops):
            # A packed f32 instruction never runs beside an MFMA, and two single ones do.
            yield trials.best.without("packed-fp32-ops", own)
        unfit = () if _COEXEC_FEATURES & trials.residency.target.features else ("coexec",)
        spilled = trials.best_build.has_loop_spills
        for strategy in (each for each in _LLVM_STRATEGIES if each not in (own.get(STRATEGY, "max-occupancy"), *unfit)):
            yield plain.over({STRATEGY: strategy})
            # Builds that spill take longest, and the one strategy that does not spill is far ahead.
            if spilled and not self._may_be_behind():
                return

    def _may_be_behind(self) -> bool:
        """Whether LLVM, with other settings, could well beat the best build so far."""
        best, stock = self.trials.best_build, self.trials.stock
        assert stock is not None
        has_room = any(loop.cycles > loop.floor * _MUCH_ROOM for loop in best.loops)
        is_near_stock = best.merit > stock.merit * (_BEST_STRATEGY if has_room else _USUAL_STRATEGY)
        is_full = all(loop.is_full for loop in best.loops)
        return bool(self.effort.further_candidates) or (is_near_stock and not is_full) or best.has_loop_spills
