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
from wavepass_toolchain.backend import ToolError
from wavepass_toolchain.build import Build
from wavepass_toolchain.figures import Figures, measure, resource_losses, time_losses

Fallback = Literal["auto", "strict", "never"]
Kept = Literal["pipeline", "ir-passes", "stock"]

_KEPT = {"pipeline": "it", "ir-passes": "its IR passes, with LLVM's own schedule", "stock": "the stock kernel"}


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

    def decide(self) -> Verdict:
        ours, failure = self._pipeline()
        losses = resource_losses(ours.figures, self.stock.figures) | self._time_losses(ours, self.stock)
        kept = self._runner_up(ours) if losses and self.fallback != "never" else ours
        asm = kept.asm if self.fallback == "strict" else self.build.run_passes("asm", kept.asm)
        levels = {"pipeline": ("ll", "mir"), "ir-passes": ("ll",), "stock": ()}[kept.kind]
        levels += ("asm",) if self.fallback != "strict" or kept is ours else ()
        changes = [(name, level in levels) for level, names in self.build.changed.items() for name in names]
        record = {
            "kept": kept.kind,
            "reasons": [*failure, *losses],
            "applied": [name for name, is_kept in changes if is_kept],
            "dropped": [name for name, is_kept in changes if not is_kept],
            "stock": attrs.asdict(self.stock.figures),
            "ours": attrs.asdict(ours.figures),
        }
        faults = " and ".join((failure | losses).values())
        message = f"the pipeline's kernel {faults}; kept {_KEPT[kept.kind]}" if faults else ""
        if message and kept.kind != "pipeline" and self.fallback == "auto" and self.build.changed["asm"]:
            message += f", and applied {', '.join(self.build.changed['asm'])}"
        if message and kept is ours and not failure:
            message += (
                " all the same, as " + ("fallback='never'" if self.fallback == "never" else "an option") + " asks"
            )
        return Verdict(kept, asm, record, message)

    def _pipeline(self) -> tuple[Candidate, dict[str, str]]:
        """The kernel with every pass that could be applied, and the failure of the MIR route if it failed."""
        failure, asm = {}, None
        try:
            asm = self.build.through_mir(self.ir)
        except ToolError as error:
            if self.fallback == "never":
                raise
            failure["mir-route"] = f"could not be compiled from MIR ({error.message})"
        ours = self._candidate("pipeline", asm) if asm else self._unscheduled
        if not failure:
            ours = attrs.evolve(ours, kind="pipeline")
        if self.fallback == "strict":
            ours = self._candidate(ours.kind, self.build.run_passes("asm", ours.asm))
        return ours, failure

    def _runner_up(self, ours: Candidate) -> Candidate:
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
        return Candidate(kind, self.ir, asm, measure(asm, self.build.backend.machine.cpu, self.build.runner.registry))

    @staticmethod
    def _time_losses(ours: Candidate, other: Candidate) -> dict[str, str]:
        return time_losses(ours.figures, other.figures, same_loops=ours.ir == other.ir)
