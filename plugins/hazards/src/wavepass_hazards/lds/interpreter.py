"""Running a team's steps, and finding the ways that its branch can go."""

from collections.abc import Hashable

import attrs

from wavepass.asm.semantics import LdsAccess
from wavepass.asm.semantics.expressions import EPOCH, LOADED, Expression
from wavepass_hazards.lds.accesses import Access, Footprints, Waves
from wavepass_hazards.lds.program import Assign, BarrierWait, Issue, Scope, Signal, Wait
from wavepass_hazards.lds.races import Races
from wavepass_hazards.lds.samples import EXTREMES, Witness
from wavepass_hazards.lds.values import Term, Value, Workgroup
from wavepass_hazards.lds.wave_groups import Path, WaveGroup

_RECENT = 32


@attrs.frozen
class BranchOutcome:
    takers: Waves
    """The waves that take the branch."""
    witness: Witness | None
    """None if no sample of the inputs goes this way."""


@attrs.frozen
class Interpreter:
    workgroup: Workgroup
    footprints: Footprints
    races: Races

    def run(self, path: Path, group: WaveGroup) -> bool:
        """Run to the end of the team's piece, and say so, or up to the next wait at a barrier."""
        steps, start = group.piece.steps, group.index
        for index in range(start, len(steps)):
            group.index = index
            match step := steps[index]:
                case Assign():
                    self._assign(group, step)
                case Issue():
                    group.issue(step, self._access(path, group, step.site) if step.site else None)
                case Wait():
                    group.wait(step)
                case Signal():
                    path.signal(group, step.instruction, step.scope)
                    if step.scope is Scope.NAMED and len(path.groups) > 1:
                        path.doubt = path.doubt or "the members of a named barrier are not known"
                case BarrierWait() if index > start:
                    return False
                case BarrierWait():
                    group.meet(step.scope)
                case _:
                    group.lose_sight(step.instruction)
                    path.doubt = path.doubt or f"line {step.instruction.line} may change any register"
        return True

    def ways(self, path: Path, group: WaveGroup) -> list[BranchOutcome]:
        condition = self._evaluate(group, group.piece.condition, group.piece)
        if not isinstance(condition, Term):
            return [
                BranchOutcome(
                    tuple(wave for wave in group.waves if self.workgroup.of_wave(condition, wave)), path.witness
                )
            ]
        left = path.witness.left(condition.inputs)
        taking = {wave: self.workgroup.where_set(condition, wave) & left for wave in group.waves}
        everyone, no_one = left, left
        for samples in taking.values():
            everyone, no_one = everyone & samples, no_one & ~samples
        choices = {group.waves: everyone, (): no_one}
        # Parting the waves is costly, so one parting is tried, and only if they cannot all go both ways.
        if (parting := left & ~everyone & ~no_one) and not (everyone and no_one):
            takers = tuple(wave for wave in group.waves if taking[wave] & parting & -parting)
            for wave, samples in taking.items():
                parting &= samples if wave in takers else ~samples
            choices[takers] = parting
        return [
            BranchOutcome(takers, path.witness.narrowed(condition.inputs, samples) if samples else None)
            for takers, samples in choices.items()
        ]

    def _access(self, path: Path, group: WaveGroup, site: LdsAccess) -> Access:
        access = self.footprints.access(site, tuple([self._evaluate(group, each, site) for each in site.operands]))
        self.races.examine(path, group, access)
        path.blamed.pop(access, None)
        path.recent = (*path.recent[-_RECENT:], access.likeness)
        return access

    def _assign(self, group: WaveGroup, step: Assign) -> None:
        values = {name: self._evaluate(group, each, (step.instruction, name)) for name, each in step.results.items()}
        if "exec_lo" in values and step.instruction.opcode.startswith(("s_or_", "s_mov_")):
            values = {name: self._settled(value) for name, value in values.items()}
        group.registers.update(values)

    def _settled(self, mask: Value) -> Value:
        """Where the arms of an `if` meet, EXEC no longer depends on the condition."""
        if not isinstance(mask, Term):
            return mask
        first, *others = {self.workgroup.in_case(mask, dict.fromkeys(mask.inputs, sample)) for sample in EXTREMES}
        return mask if others or not first else first

    def _evaluate(self, group: WaveGroup, expression: Expression, origin: Hashable) -> Value:
        if isinstance(expression, str):
            return group.passed if expression == EPOCH else group.registers[expression]
        if isinstance(expression, int):
            return expression
        if expression is None:
            return self.workgroup.unknown((origin, group.passed), is_data=True)
        arguments = tuple([self._evaluate(group, each, origin) for each in expression[1:]])
        if expression[0] == LOADED:
            is_data = not all(
                isinstance(each, int) or (isinstance(each, Term) and each.is_uniform and not each.is_data)
                for each in arguments
            )
            return self.workgroup.unknown(arguments, is_data)
        return self.workgroup.apply(expression[0], arguments)
