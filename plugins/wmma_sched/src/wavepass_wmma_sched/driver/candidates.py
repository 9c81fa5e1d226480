"""A version of the function that may be built: a plan for some of its loops, and settings for the code generator."""

from collections.abc import Mapping, Sequence
from functools import cache

import attrs

from wavepass import Context, llvm
from wavepass.ir import Loop
from wavepass_wmma_sched.checking import IllegalScheduleError
from wavepass_wmma_sched.driver.effort import FEW_LOOPS
from wavepass_wmma_sched.emit.asm.install import Revision
from wavepass_wmma_sched.emit.ir.install import install, installed
from wavepass_wmma_sched.emit.ir.rewrite import Rewrite
from wavepass_wmma_sched.ir.checker import check_rewrite
from wavepass_wmma_sched.search.ir import IrSearch
from wavepass_wmma_sched.search.limits import OccupancyLimits
from wavepass_wmma_sched.search.plans import Plan

STRATEGY = "amdgpu-sched-strategy"
WAVES, FEATURES = "amdgpu-waves-per-eu", "target-features"
_KEEPS_PINS = "max-ilp"
"""The default strategy moves cheap instructions down to their users, across pins, to save registers."""


@attrs.define(eq=False)
class LoopState:
    """A matrix loop of the function."""

    loop: Loop[llvm.Block]
    search: IrSearch | None
    reason: str
    """Why it is left as it is, if it will be."""


@attrs.frozen
class Candidate:
    plans: tuple[Plan | None, ...]
    """One for each site."""
    attributes: tuple[tuple[str, str], ...] = ()
    is_stock: bool = False
    """The function as it came, before its loops were prepared."""
    revision: Revision | None = None
    """What is then done to its assembly."""

    @classmethod
    def unlimited(cls, plans: Sequence[Plan | None]) -> "Candidate":
        """With no limit on registers, since only a build shows whether one suits the rest of the function."""
        return cls(tuple(plans), ((STRATEGY, _KEEPS_PINS),) if all(plans) else (), is_stock=not any(plans))

    @classmethod
    def of(cls, plans: Sequence[Plan | None], residency: OccupancyLimits) -> "Candidate":
        """With the attributes that hold LLVM to the registers that were planned for."""
        chosen, target = list(filter(None, plans)), residency.target
        limit = max(plan.limit for plan in chosen)
        attributes = dict(cls.unlimited(plans).attributes)
        if limit < residency.ceiling:
            waves = str(target.vgprs_per_simd // limit)
            is_capped = residency.most_waves < target.max_waves_per_simd
            attributes[WAVES] = f"{waves},{residency.most_waves}" if is_capped else waves
        is_vgprs_only = limit <= target.addressable_vgprs and not residency.needs_agprs
        if target.addressable_agprs and (is_vgprs_only or limit == target.vgprs_per_simd):
            attributes["amdgpu-agpr-alloc"] = str(max(0, limit - target.addressable_vgprs))
        return cls(tuple(plans), tuple(attributes.items()))

    def over(self, attributes: Mapping[str, str]) -> "Candidate":
        """With these attributes too, unless it has its own."""
        return Candidate(self.plans, tuple({**attributes, **dict(self.attributes)}.items()))

    def without(self, feature: str, own: Mapping[str, str]) -> "Candidate":
        """With one of LLVM's target features turned off. `own` are the function's attributes."""
        features = ",".join(filter(None, ({**own, **dict(self.attributes)}.get(FEATURES), f"-{feature}")))
        return Candidate(self.plans, tuple({**dict(self.attributes), FEATURES: features}.items()))

    def name(self, site: int) -> str:
        """What a loop gets from it."""
        attributes = dict(self.attributes)
        if self.plans[site] or self.revision:
            return "schedule" if self.plans[site] else "post-ra"
        if self.is_stock or (any(self.plans) and STRATEGY not in attributes):
            return "stock"
        other = "unpacked" if FEATURES in attributes else "waves-per-eu" if WAVES in attributes else "prepared"
        return attributes.get(STRATEGY, other)


class CandidateEmitter:
    """Turns candidates into text, and the chosen one into the function."""

    def __init__(self, editor: llvm.Editor, context: Context, sites: Sequence[LoopState]) -> None:
        self.editor, self.function, self.context, self.sites = editor, editor.function, context, sites
        self._rewrite, self.fault = cache(self._new_rewrite), cache(self._fault)
        self._text = str(self.function)

    @property
    def has_many_loops(self) -> bool:
        """Then the first plans are cautious, and are final unless their build is refused."""
        return len(self.sites) > FEW_LOOPS

    def text(self, candidate: Candidate) -> str:
        with installed(self.function, *self._parts(candidate)):
            return self.context.module.render()

    def _fault(self, site: int, plan: Plan) -> str | None:
        """What the checker finds wrong."""
        rewrite = self._rewrite(site, plan)
        counters, is_stable = rewrite.graph.timing.counters, rewrite.graph.reads_are_stable
        try:
            check_rewrite(
                self.function, rewrite.old, rewrite.entering, rewrite.blocks, counters, reads_are_stable=is_stable
            )
        except IllegalScheduleError as error:
            return str(error)
        return None

    def adopt(self, candidate: Candidate) -> None:
        install(self.function, *self._parts(candidate))

    def _parts(self, candidate: Candidate) -> tuple[list[Rewrite], Mapping[str, str]]:
        rewrites = [self._rewrite(site, plan) for site, plan in enumerate(candidate.plans) if plan]
        return rewrites, dict(candidate.attributes)

    def _new_rewrite(self, site: int, plan: Plan) -> Rewrite:
        stem = f"sched{site or ''}"
        while f"{stem}." in self._text:
            stem += "x"
        return Rewrite(plan, self.editor, self.sites[site].loop.entering[0], stem)
