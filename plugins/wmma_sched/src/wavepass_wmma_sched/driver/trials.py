"""Choosing by trial builds. Each takes about as long as compiling the kernel, so the model says which are made."""

from collections.abc import Callable, Collection, Iterator, Sequence

import attrs

from wavepass_wmma_sched import CHANNEL
from wavepass_wmma_sched.driver.builds import BuildReader, TrialBuild
from wavepass_wmma_sched.driver.candidates import STRATEGY, WAVES, Candidate, CandidateEmitter
from wavepass_wmma_sched.driver.effort import Effort
from wavepass_wmma_sched.driver.post_ra import best_revision
from wavepass_wmma_sched.search.limits import OccupancyLimits
from wavepass_wmma_sched.search.plans import Plan, record_of

_LLVM_STRATEGIES = ("coexec", "max-occupancy", "max-ilp", "iterative-ilp", "max-memory-clause")
_COEXEC_FEATURES = {"gfx950-insts", "gfx1250-insts"}
"""Without one of these, LLVM warns that it does not support coexec."""
_WORTHWHILE = 0.99  # stock's code is kept unless a build gains 1%
_CLEAR_GAIN = 0.9  # `waves_per_eu` may have been measured, and priorities do more than the model shows
_USUAL_STRATEGY, _BEST_STRATEGY, _MUCH_ROOM = 0.92, 0.8, 1.25
"""LLVM's settings rarely gain 8% over each other. In a loop that is a quarter over its floor, they may gain 20%."""
_AS_PLANNED = 1.06  # a build within 6% of its plan leaves little for the next plan to gain


class Trials:
    def __init__(
        self,
        emitter: CandidateEmitter,
        stock: TrialBuild | None,
        assembly: str,
        reader: BuildReader,
        residency: OccupancyLimits,
    ) -> None:
        """`assembly` is stock's."""
        self.emitter, self.sites, self.residency, self.stock = emitter, emitter.sites, residency, stock
        self.log, self._reader = emitter.context.channel(CHANNEL), reader
        self.best = self.untouched = Candidate((None,) * len(self.sites), is_stock=True)
        self.builds = {self.untouched: self.stock}
        self._assemblies = {self.untouched: assembly}
        self._other_waves: dict[str, str] = {}
        """An attribute that replaces the author's `waves_per_eu`, if another is worth trying."""
        self.drops_priorities = False
        """Whether every candidate lacks the `s_setprio` that stock has."""
        self._faults: dict[Candidate, dict[int, str]] = {}
        """Why each candidate was refused, by the loops that were to blame."""
        self._log_trial(self.untouched)

    def allow_other_waves(self) -> None:
        """`waves_per_eu` was tuned for stock's schedule. Lift it if it is what caps the waves, or if loops spill."""
        stock, residency, own = self.stock, self.residency, self.emitter.function.attributes
        if stock is None or WAVES not in own:
            return
        others = {key: value for key, value in own.items() if key != WAVES}
        free = OccupancyLimits.of(others, residency.target, residency.lds_bytes, residency.requested)
        is_cap = residency.occupancy(0).waves == stock.waves < free.occupancy(0).waves
        if is_cap or stock.has_loop_spills:
            self.residency = attrs.evolve(free, needs_agprs=residency.needs_agprs)
            self._other_waves = {WAVES: str(max(1, stock.waves + (1 if is_cap else -1)))}

    def run(self, effort: Effort, *, is_prepared: bool, may_revise: Callable[[Candidate], bool]) -> None:
        """`may_revise` says whether a candidate's assembly may be scheduled."""
        self._try_each(self._own_candidates(effort, is_prepared=is_prepared), effort)
        # A build that spills is likely to lose to another of LLVM's, whatever is done to its assembly.
        spills = self._best_build.has_loop_spills
        if not spills and may_revise(self.best):
            self._try_post_ra(effort)
        winner = self.best
        if not any(site.reason == "author-schedule" for site in self.sites):
            self._try_each(self._peers(effort), effort)
        if (spills or self.best is not winner) and may_revise(self.best):
            self._try_post_ra(effort)

    def _try_each(self, candidates: Iterator[Candidate], effort: Effort) -> None:
        for candidate in candidates:
            if sum(not each.revision for each in self.builds) > effort.builds:
                return
            if candidate not in self.builds:
                self._try(candidate)

    def _try_post_ra(self, effort: Effort) -> None:
        assembly = self._assemblies[self.best]
        if not effort.post_ra or all(loop.is_full for loop in self._best_build.loops):
            return
        if revision := best_revision(assembly, self._reader, self.residency, effort.post_ra, self.log):
            candidate = attrs.evolve(self.best, revision=revision)
            self._assemblies[candidate] = revision(assembly)
            self._try(candidate)

    def why_not(self, index: int) -> str:
        """Why a loop that was planned keeps stock's code: what was wrong with its fastest build, if any was faster."""
        stock = self.stock
        assert stock is not None
        tried = {each: build for each, build in self.builds.items() if each.name(index) != "stock"}
        faster = {each: build for each, build in tried.items() if build and build.is_faster_than(stock, index)}
        if not faster:
            return "build-failed" if tried and not any(tried.values()) else "nothing-to-gain"
        fastest = min(faster, key=lambda each: faster[each].loops[index].merit)
        faults = self._faults.get(fastest, {})
        if index in faults:
            return faults[index]
        return "other-loop" if faults or self.best is not self.untouched else "small-gain"

    def _own_candidates(self, effort: Effort, *, is_prepared: bool) -> Iterator[Candidate]:
        """Each is worked out once the one before has been built."""
        for candidate in self._schedules(effort.schedules):
            yield candidate
            if self._learn_from(candidate):
                break
        if effort.further_candidates:
            for search in filter(None, (site.search for site in self.sites)):
                search.search_on(effort.further_candidates)
        for candidate in self._schedules(effort.further_schedules):
            yield candidate
            self._learn_from(candidate)
        yield from self._second_chances()
        if any(site.reason == "author-schedule" for site in self.sites):
            return
        plain = self.untouched.over({})
        if not any(self.best.plans):
            yield from [plain] * is_prepared + [plain.over(self._other_waves)] * bool(self._other_waves)

    def _second_chances(self) -> Iterator[Candidate]:
        """The first plans again, without what spoiled their build."""
        first = next((each for each in self.builds if any(each.plans)), None)
        if first is None or (build := self.builds[first]) is None or self.stock is None:
            return
        plans = list(filter(None, first.plans))
        if len(plans) > 1 and build.spills_more_than(self.stock):
            crowded = min(plans, key=lambda plan: plan.limit - plan.schedule.vgprs)
            yield from self._without_loops(first, [first.plans.index(crowded)])
        elif any(loop.folded_copies for loop in build.loops):
            # LLVM folds offsets after the order is fixed, and then each copy waits for its addition to retire.
            yield first.without("load-store-opt", self.emitter.function.attributes)

    def _without_loops(self, candidate: Candidate, dropped: Collection[int]) -> Iterator[Candidate]:
        """The candidate with stock's code in these loops, if that is new and could still be the best."""
        plans = [None if index in dropped else plan for index, plan in enumerate(candidate.plans)]
        build = self.builds[candidate]
        assert build is not None and self.stock is not None
        loops = [(build if plan else self.stock).loops[index] for index, plan in enumerate(plans)]
        if any(plans) and self._is_best(attrs.evolve(build, loops=loops)):
            yield from {self._scheduled(plans)} - self.builds.keys()

    def _peers(self, effort: Effort) -> Iterator[Candidate]:
        """What LLVM makes with other settings."""
        own, plain = self.emitter.function.attributes, self.untouched.over({})
        if not (effort.further_candidates or self._may_be_behind):
            return
        if not self.best.revision and any(loop.packed and not loop.spills for loop in self._best_build.loops):
            # A packed f32 instruction never runs beside an MFMA, and two single ones do.
            yield self.best.without("packed-fp32-ops", own)
        unfit = () if _COEXEC_FEATURES & self.residency.target.features else ("coexec",)
        others = (each for each in _LLVM_STRATEGIES if each not in (own.get(STRATEGY, "max-occupancy"), *unfit))
        spilled = self._best_build.has_loop_spills
        for strategy in others:
            yield plain.over({STRATEGY: strategy})
            # Builds that spill take longest, and the one strategy that does not spill is far ahead.
            if spilled and not (effort.further_candidates or self._may_be_behind):
                return

    @property
    def _may_be_behind(self) -> bool:
        """Whether LLVM, with other settings, could well beat the best build so far."""
        best = self._best_build
        assert self.stock is not None
        has_room = any(loop.cycles > loop.floor * _MUCH_ROOM for loop in best.loops)
        is_near_stock = best.merit > self.stock.merit * (_BEST_STRATEGY if has_room else _USUAL_STRATEGY)
        is_full = all(loop.is_full for loop in best.loops)
        return (is_near_stock and not is_full) or best.has_loop_spills

    @property
    def _best_build(self) -> TrialBuild:
        build = self.builds[self.best]
        assert build is not None
        return build

    def _schedules(self, count: int) -> Iterator[Candidate]:
        for _ in range(count):
            if any(plans := [site.search.next_plan() if site.search else None for site in self.sites]):
                yield self._scheduled(plans)

    def _scheduled(self, plans: Sequence[Plan | None]) -> Candidate:
        return Candidate.of(plans, self.residency).over({WAVES: "1"} if self._other_waves else {})

    def _learn_from(self, candidate: Candidate) -> bool:
        """Tell the planners how their plans came out. Returns whether to build no further plan."""
        build, hopes = self.builds[candidate], []
        for index, (site, plan) in enumerate(zip(self.sites, candidate.plans, strict=True)):
            if site.search and plan and build and self.stock:
                is_crowded = build.spills_more_than(self.stock) or build.waves < plan.waves
                if is_crowded:
                    site.search.leave_room(plan, max(0, build.scratch_bytes - self.stock.scratch_bytes) // 4)
                loop = build.loops[index]
                is_as_planned = loop.cycles <= plan.cycles * _AS_PLANNED
                hopes.append(
                    not is_crowded and is_as_planned and loop.lone_cycles <= plan.schedule.cycles * _AS_PLANNED**2
                )
        return bool(hopes) and (all(hopes) or self.emitter.has_many_loops) and self.best is not self.untouched

    def _try(self, candidate: Candidate) -> None:
        if (build := self._measure(candidate)) is None or self.stock is None:
            return
        loops = range(len(self.sites))
        if not build.can_launch or build.spills_more_than(self.stock):
            self._faults[candidate] = dict.fromkeys(loops, "spills" if build.can_launch else "cannot-launch")
        elif faults := {index: reason for index in loops if (reason := self._fault(candidate, index))}:
            self._faults[candidate] = faults
            # One loop's loss does not cost the others their gain.
            for rest in () if candidate.revision else self._without_loops(candidate, faults):
                self._try(rest)
        elif self._is_best(build):
            self.best = candidate

    def _fault(self, candidate: Candidate, index: int) -> str | None:
        build, plan = self.builds[candidate], candidate.plans[index]
        assert build is not None and self.stock is not None
        ours, stock = build.loops[index], self.stock.loops[index]
        if ours.matrix_instructions != stock.matrix_instructions:
            return "build-failed"
        if ours.fused != stock.fused:
            return "other-rounding"
        if build.is_slower_than(self.stock, index):
            return "small-gain"
        is_bold = self.drops_priorities or (self._other_waves and build.waves != self.stock.waves)
        if is_bold and ours.cycles > stock.cycles * _CLEAR_GAIN:
            return "small-gain"
        if plan and self._is_best(build) and (fault := self.emitter.fault(index, plan)):
            self.log("rejected", line=self.sites[index].loop.header.line, reason="check-failed", detail=fault)
            return "check-failed"
        return None

    def _is_best(self, build: TrialBuild) -> bool:
        return build.merit < self._best_build.merit * (_WORTHWHILE if self.best is self.untouched else 1)

    def _measure(self, candidate: Candidate) -> TrialBuild | None:
        compile_ir = self.emitter.context.trial_build
        if candidate not in self._assemblies and compile_ir:
            self._assemblies[candidate] = compile_ir(self.emitter.text(candidate)) or ""
        assembly = self._assemblies.get(candidate)
        self.builds[candidate] = self._reader.read(assembly) if assembly else None
        self._log_trial(candidate)
        return self.builds[candidate]

    def _log_trial(self, candidate: Candidate) -> None:
        if self.log:
            plans, build = [plan and record_of(plan.settings) for plan in candidate.plans], self.builds[candidate]
            fields = attrs.asdict(build) if build else {"reason": "build-failed"}
            fields |= {"post_ra": candidate.revision is not None}
            self.log("trial", line=self.emitter.function.line, plans=plans, **dict(candidate.attributes), **fields)
