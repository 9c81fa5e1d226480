"""Choosing between the pipeline's kernel and the stock one.

Passes differ in what dropping them means. A MIR pass or a tuner only tunes, so it must win. Another IR pass that was
given an option carries out the user's decision, such as not to unroll, which the model is no judge of: it may model
slower, but not spill or lose occupancy. An assembly pass may be what makes the kernel correct, as cluster handshakes
are, so it runs on whichever kernel is kept.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import attrs

from wavepass import describe
from wavepass_toolchain.build import Build
from wavepass_toolchain.choice.figures import Figures, measure
from wavepass_toolchain.choice.losses import Losses, resource_losses, time_losses
from wavepass_toolchain.compiler import RouteMismatch, ToolError
from wavepass_toolchain.faults import UNCHECKED

Fallback = Literal["auto", "strict", "never"]
Kept = Literal["pipeline", "ir-passes", "stock"]


@attrs.frozen
class Candidate:
    kind: Kept
    ir: str
    asm: str
    applied: tuple[str, ...] = ()
    """The passes whose changes it has."""


@attrs.frozen
class Choice:
    kept: Candidate
    ours: Candidate
    """The pipeline's kernel, kept or not."""
    faults: Losses
    asm: str
    """The kept kernel, after the assembly passes."""
    applied: tuple[str, ...]


@attrs.define(slots=False)
class Contest:
    build: Build
    fallback: Fallback | None
    """None drops nothing but the work of tuners."""
    stock_ir: str
    ir: str
    """After the IR passes; the stock kernel's own if they made no difference."""
    lds_bytes: int
    ir_only: bool = False
    """Whether to stop before the MIR and assembly passes."""
    _figures: dict[str, dict[str, Figures]] = attrs.field(init=False, factory=dict)

    def decide(self) -> Choice:
        ours, failure = self._pipeline()
        rival = self.stock if self.fallback else self._without_tuners(ours)
        faults = failure | self._losses(ours, rival, rival)
        kept = self._fall_back(ours, rival) if faults and self.fallback != "never" else ours
        if self.fallback == "strict" or self.ir_only:
            return Choice(kept, ours, faults, kept.asm, kept.applied)
        asm = self.build.run_passes("asm", kept.asm)
        return Choice(kept, ours, faults, asm, (*kept.applied, *self.build.changed["asm"]))

    @cached_property
    def stock(self) -> Candidate:
        return Candidate("stock", self.stock_ir, self.build.to_asm("ll", self.stock_ir))

    def figures(self, candidate: Candidate) -> dict[str, Figures]:
        """By kernel."""
        if candidate.asm not in self._figures:
            kernels, target = self.build.kernels(candidate.asm), self.build.compiler.machine.target
            # Timing a whole kernel takes a tenth of its compile time: too much for one that nothing happened to.
            is_idle = not (self.build.changers("ll", "mir", "asm") or self.build.runner.logger)
            self._figures[candidate.asm] = {
                each.name: measure(each, target, self.lds_bytes, loops_only=is_idle) for each in kernels
            }
        return self._figures[candidate.asm]

    def _pipeline(self) -> tuple[Candidate, Losses]:
        """The kernel with every pass or, if the MIR route fails, the one without it and the reason."""
        if self.ir_only:
            return attrs.evolve(self._without_mir, kind="pipeline"), {}
        try:
            asm = self.build.through_mir(self.ir)
        except ToolError as error:
            if self.fallback and isinstance(error, RouteMismatch):  # it may be a wrong kernel, which no setting keeps
                return self._without_mir, {"mir-mismatch": f"is not to be trusted ({error.message})"}
            if self.fallback in (None, "never"):
                raise
            return self._without_mir, {"mir-route": f"could not be compiled from MIR ({error.message})"}
        asm = asm or self._without_mir.asm
        if self.fallback == "strict":
            asm = self.build.run_passes("asm", asm)
        return Candidate("pipeline", self.ir, asm, self.build.changers("ll", "mir", "asm")), {}

    def _fall_back(self, ours: Candidate, rival: Candidate) -> Candidate:
        if self.fallback == "strict":
            return rival
        others = (pass_ for _, pass_ in self.build.turns("ll") if pass_.name not in self.build.tuners)
        pace = self._plain if any(describe(pass_) != pass_.name for pass_ in others) else rival
        return next((each for each in self._ladder(ours) if not self._losses(each, rival, pace)), rival)

    def _ladder(self, ours: Candidate) -> Iterator[Candidate]:
        """From the most passes to the fewest. Each is built only if those above it lose."""
        yield ours
        yield self._without_mir
        yield self._plain

    @cached_property
    def _without_mir(self) -> Candidate:
        return self._from_ir(self.ir, self.build.changers("ll"))

    @cached_property
    def _plain(self) -> Candidate:
        """With the IR passes that are no tuners."""
        changers = self.build.changers("ll")
        others = tuple(name for name in changers if name not in self.build.tuners)
        if others == changers:
            return self._without_mir
        return self._from_ir(self.build.ir_without_tuners(), others) if others else self.stock

    def _without_tuners(self, ours: Candidate) -> Candidate:
        """A tuner's work cannot be taken from under another MIR pass's, so then `ours` has no rival."""
        return self._plain if self.build.tuners.issuperset(self.build.changers("mir")) else ours

    def _from_ir(self, ir: str, applied: tuple[str, ...]) -> Candidate:
        return self.stock if ir == self.stock_ir else Candidate("ir-passes", ir, self.build.to_asm("ll", ir), applied)

    def _losses(self, ours: Candidate, rival: Candidate, pace: Candidate) -> Losses:
        """In faults and resources to `rival`, and in time to `pace`. A module's kernels stand or fall together."""
        losses: Losses = {}
        if ours.asm != rival.asm:
            losses |= self._new_faults(ours, rival)
            mine, theirs, paces = map(self.figures, (ours, rival, pace))
            for name in (name for name in mine if name in theirs and name in paces):
                losses |= resource_losses(mine[name], theirs[name])
                losses |= time_losses(mine[name], paces[name], same_ir=ours.ir == pace.ir)
        return losses

    def _new_faults(self, ours: Candidate, rival: Candidate) -> Losses:
        """LLVM misses some hazards, and another order of sound IR can bring one out."""
        faults = self.build.faults(ours.asm) if self.build.runner.verify else {}
        new = [line for kind, line in faults.items() if kind != UNCHECKED and kind not in self.build.faults(rival.asm)]
        return {"faulty": f"may compute wrong results ({new[0]})"} if new else {}
