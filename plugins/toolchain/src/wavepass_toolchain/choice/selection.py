"""Choosing between the pipeline's kernel and the stock one.

Passes differ in what dropping them means. A MIR pass or a tuner only tunes, so it must win. Another IR pass that was
given an option carries out the user's decision, such as not to unroll, which the model is no judge of: it may model
slower, but not spill or lose occupancy. An assembly pass may be what makes the kernel correct, as cluster handshakes
are, so it runs on whichever kernel is kept. Last, the work of passes that promise to keep the bits is validated.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Literal

import attrs

from wavepass import Validation, describe
from wavepass_toolchain.backends.compiler import RouteMismatch, ToolError
from wavepass_toolchain.building.build import Build
from wavepass_toolchain.choice.figures import Figures, measure
from wavepass_toolchain.choice.losses import Losses, resource_losses, time_losses
from wavepass_toolchain.choice.validation import validate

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
    validations: Mapping[str, Validation] = attrs.Factory(dict)
    """For each kernel that a pass with `keeps_bits` changed."""


@attrs.define(slots=False)
class Selection:
    build: Build
    fallback: Fallback | None
    """None drops nothing but the work of tuners."""
    stock_ir: str
    ir: str
    """After the IR passes; the stock kernel's own if they made no difference."""
    lds_bytes: int
    ir_only: bool = False
    """Whether to stop before the MIR and assembly passes."""
    is_for_opt: bool = False
    """The user gets text, and no machine code. Then only a kernel that is seen to be wrong is dropped."""
    _figures: dict[str, dict[str, Figures]] = attrs.field(init=False, factory=dict)

    def decide(self) -> Choice:
        choice = self._race() if self.build.first == "ll" and not self.is_for_opt else self._unopposed()
        promising = {pass_.name for pass_ in self.build.passes if pass_.keeps_bits}
        if promising.isdisjoint(choice.applied) or self.fallback == "never" or not self.build.runner.verify:
            return choice
        return self._validated(choice, self._without(choice, promising))

    def _unopposed(self) -> Choice:
        build = self.build
        ours = Candidate("pipeline", self.ir, build.to_asm(build.first, self.ir), build.changers(build.first))
        if self.ir_only or build.first == "asm":
            return Choice(ours, ours, {}, ours.asm, ours.applied)
        return Choice(ours, ours, {}, build.run_passes("asm", ours.asm), (*ours.applied, *build.changed["asm"]))

    def _validated(self, choice: Choice, reference: Choice) -> Choice:
        if losses := self._new_faults(choice.asm, reference.asm):
            return attrs.evolve(reference, faults=choice.faults | losses)
        ir = reference.kept.ir if self.build.first == "ll" else None
        validations = validate(self.build, reference.asm, choice.asm, ir)
        for outcome, phrase in (("differs", "gives other results"), ("unvalidated", "could not be validated")):
            details = (each.detail for each in validations.values() if each.outcome == outcome)
            if (detail := next(details, None)) is not None:
                losses[outcome] = f"{phrase} ({detail})"
        is_dropped = "differs" in losses or (losses and not self.is_for_opt)
        return attrs.evolve(reference if is_dropped else choice, faults=losses | choice.faults, validations=validations)

    def _without(self, choice: Choice, names: set[str]) -> Choice:
        """What would have been kept without these passes."""
        build, first = self.build, self.build.first
        late = {pass_.name for _, pass_ in build.turns("asm")} if self.fallback != "strict" else set()
        other = build.with_only({*choice.applied, *late} - names)
        text = other.run_passes(first, build.input_of(first)) if other.turns(first) else self.stock_ir
        asm = other.through_mir(text) if first == "ll" and not self.ir_only else None
        applied = tuple(name for name in choice.kept.applied if name not in names and name not in late)
        is_stock = text == self.stock_ir and asm is None
        kept = self.stock if is_stock else Candidate("ir-passes", text, asm or build.to_asm(first, text), applied)
        if self.ir_only or first == "asm":
            return Choice(kept, choice.ours, {}, kept.asm, other.changers(first) if first == "asm" else applied)
        final = other.run_passes("asm", kept.asm)
        return Choice(kept, choice.ours, {}, final, tuple(dict.fromkeys((*applied, *other.changers("asm")))))

    def _race(self) -> Choice:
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
        return Candidate("stock", self.stock_ir, self.build.to_asm(self.build.first, self.stock_ir))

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
            losses |= self._new_faults(ours.asm, rival.asm)
            mine, theirs, paces = map(self.figures, (ours, rival, pace))
            for name in (name for name in mine if name in theirs and name in paces):
                losses |= resource_losses(mine[name], theirs[name])
                losses |= time_losses(mine[name], paces[name], same_ir=ours.ir == pace.ir)
        return losses

    def _new_faults(self, asm: str, rival: str) -> Losses:
        """LLVM misses some hazards, and another order of sound IR can bring one out."""
        if not self.build.runner.verify or not self.build.faults(asm).errors:
            return {}
        new = next(self.build.faults(asm).beyond(self.build.faults(rival)).messages(), None)
        return {"faulty": f"may compute wrong results ({new})"} if new else {}
