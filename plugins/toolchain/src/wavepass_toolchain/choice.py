"""Choosing between the pipeline's kernel and the stock one.

Passes differ in what dropping them means. A MIR pass only tunes, so it must win. An IR pass that was given an option
carries out the user's decision, such as not to unroll, which a model of one wave is no judge of: it may model slower,
but not spill or lose occupancy. An assembly pass may be what makes the kernel correct, as cluster handshakes are, so
it runs on whichever kernel is kept.
"""

from functools import cached_property
from typing import Any, Literal

import attrs

from wavepass import describe
from wavepass_toolchain.build import Build
from wavepass_toolchain.compiler import RouteMismatch, ToolError
from wavepass_toolchain.figures import Figures, measure, resource_losses, time_losses

Fallback = Literal["auto", "strict", "never"]
Kept = Literal["pipeline", "ir-passes", "stock"]

_LEVELS: dict[Kept, tuple[str, ...]] = {"pipeline": ("ll", "mir", "asm"), "ir-passes": ("ll",), "stock": ()}


@attrs.frozen
class Candidate:
    kind: Kept
    ir: str
    asm: str
    figures: Figures


@attrs.frozen
class Verdict:
    kept: Candidate
    asm: str
    """The kept kernel, after the assembly passes."""
    record: dict[str, Any]
    """Plain data, for the kernel's metadata and the log."""
    message: str
    """Empty when there is nothing to tell the user."""


@attrs.define(slots=False)
class Contest:
    build: Build
    fallback: Fallback
    stock: Candidate
    ir: str
    """After the IR passes; the stock kernel's own if they made no difference."""
    lds_bytes: int

    def decide(self) -> Verdict:
        ours, failure = self._pipeline()
        losses = resource_losses(ours.figures, self.stock.figures) | self._time_losses(ours, self.stock)
        faults = failure | losses
        kept = self._fall_back(ours) if faults and self.fallback != "never" else ours
        asm, levels = kept.asm, _LEVELS[kept.kind]
        if self.fallback != "strict":
            asm, levels = self.build.run_passes("asm", asm), (*levels, "asm")
        changes = [(name, level in levels) for level, names in self.build.changed.items() for name in names]
        record = {
            "kept": kept.kind,
            "reasons": list(faults),
            "applied": [name for name, is_kept in changes if is_kept],
            "dropped": [name for name, is_kept in changes if not is_kept],
            "stock": attrs.asdict(self.stock.figures),
            "ours": attrs.asdict(ours.figures),
        }
        message = f"the pipeline's kernel {' and '.join(faults.values())}; kept {self._describe(kept)}"
        return Verdict(kept, asm, record, message if faults else "")

    def _describe(self, kept: Candidate) -> str:
        if kept.kind == "pipeline":
            why = "fallback is 'never'" if self.fallback == "never" else "you gave its IR passes options"
            return f"it all the same, since {why}"
        what = "the stock kernel" if kept.kind == "stock" else "its IR passes, with LLVM's own schedule"
        on_top = self.build.changed["asm"] if self.fallback == "auto" else []
        return f"{what}, and applied {', '.join(on_top)}" if on_top else what

    def _pipeline(self) -> tuple[Candidate, dict[str, str]]:
        """The kernel with every pass or, if the MIR route fails, the one without it and the reason."""
        try:
            asm = self.build.through_mir(self.ir, lambda: self._unscheduled.asm)
        except RouteMismatch as error:  # it may be a wrong kernel, which no setting keeps
            return self._unscheduled, {"mir-mismatch": f"is not to be trusted ({error.message})"}
        except ToolError as error:
            if self.fallback == "never":
                raise
            return self._unscheduled, {"mir-route": f"could not be compiled from MIR ({error.message})"}
        ours = self._candidate("pipeline", asm) if asm else attrs.evolve(self._unscheduled, kind="pipeline")
        if self.fallback == "strict":
            ours = self._candidate("pipeline", self.build.run_passes("asm", ours.asm))
        return ours, {}

    def _fall_back(self, ours: Candidate) -> Candidate:
        if self.fallback == "strict" or self.ir == self.stock.ir:
            return self.stock
        is_users_decision = any(describe(pass_) != pass_.name for pass_ in self.build.passes if pass_.format == "ll")
        pace = self._unscheduled if is_users_decision else self.stock
        for candidate in (ours, self._unscheduled):
            if not resource_losses(candidate.figures, self.stock.figures) and not self._time_losses(candidate, pace):
                return candidate
        return self.stock

    @cached_property
    def _unscheduled(self) -> Candidate:
        """The IR passes' result through the stock code generator."""
        if self.ir == self.stock.ir:
            return self.stock
        return self._candidate("ir-passes", self.build.to_asm("ll", self.ir))

    def _candidate(self, kind: Kept, asm: str) -> Candidate:
        figures = measure(asm, self.build.compiler.machine.cpu, self.build.runner.registry, self.lds_bytes)
        return Candidate(kind, self.ir, asm, figures)

    @staticmethod
    def _time_losses(ours: Candidate, other: Candidate) -> dict[str, str]:
        return time_losses(ours.figures, other.figures, same_ir=ours.ir == other.ir)
