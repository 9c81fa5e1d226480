"""Building candidates, and keeping the best that is in no way worse than stock."""

from collections.abc import Collection, Sequence

import attrs

from wavepass_wmma_sched import CHANNEL
from wavepass_wmma_sched.driver.builds import BuildReader, TrialBuild
from wavepass_wmma_sched.driver.candidates import WAVES, Candidate, CandidateEmitter
from wavepass_wmma_sched.driver.post_ra import best_revision
from wavepass_wmma_sched.search.limits import OccupancyLimits
from wavepass_wmma_sched.search.plans import Plan, record_of

_WORTHWHILE = 0.99  # stock's code is kept unless a build gains 1%
_CLEAR_GAIN = 0.9  # `waves_per_eu` may have been measured, and priorities do more than the model shows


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
        self.other_waves: dict[str, str] = {}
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
            self.other_waves = {WAVES: str(max(1, stock.waves + (1 if is_cap else -1)))}

    @property
    def best_build(self) -> TrialBuild:
        build = self.builds[self.best]
        assert build is not None
        return build

    def scheduled(self, plans: Sequence[Plan | None]) -> Candidate:
        return Candidate.of(plans, self.residency).over({WAVES: "1"} if self.other_waves else {})

    def without_loops(self, candidate: Candidate, dropped: Collection[int]) -> Candidate | None:
        """The candidate with stock's code in these loops, if that could still be the best."""
        plans = [None if index in dropped else plan for index, plan in enumerate(candidate.plans)]
        build = self.builds[candidate]
        assert build is not None and self.stock is not None
        loops = [(build if plan else self.stock).loops[index] for index, plan in enumerate(plans)]
        return self.scheduled(plans) if any(plans) and self._is_best(attrs.evolve(build, loops=loops)) else None

    def try_revising(self, schedules: int) -> None:
        """Schedule the best build's assembly."""
        assembly = self._assemblies[self.best]
        if revision := best_revision(assembly, self._reader, self.residency, schedules, self.log):
            candidate = attrs.evolve(self.best, revision=revision)
            self._assemblies[candidate] = revision(assembly)
            self.try_building(candidate)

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

    def try_building(self, candidate: Candidate) -> None:
        if (build := self._measure(candidate)) is None or self.stock is None:
            return
        loops = range(len(self.sites))
        if not build.can_launch or build.spills_more_than(self.stock):
            self._faults[candidate] = dict.fromkeys(loops, "spills" if build.can_launch else "cannot-launch")
        elif faults := {index: reason for index in loops if (reason := self._fault(candidate, index))}:
            self._faults[candidate] = faults
            # One loop's loss does not cost the others their gain.
            rest = None if candidate.revision else self.without_loops(candidate, faults)
            if rest and rest not in self.builds:
                self.try_building(rest)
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
        is_bold = self.drops_priorities or (self.other_waves and build.waves != self.stock.waves)
        if is_bold and ours.cycles > stock.cycles * _CLEAR_GAIN:
            return "small-gain"
        if plan and self._is_best(build) and (fault := self.emitter.fault(index, plan)):
            self.log("rejected", line=self.sites[index].loop.header.line, reason="check-failed", detail=fault)
            return "check-failed"
        return None

    def _is_best(self, build: TrialBuild) -> bool:
        return build.merit < self.best_build.merit * (_WORTHWHILE if self.best is self.untouched else 1)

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
