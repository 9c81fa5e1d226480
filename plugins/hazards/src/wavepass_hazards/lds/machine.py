"""Running a team's steps, and finding the ways that its branch can go."""

from collections.abc import Hashable

import attrs

from wavepass_hazards.lds.accesses import Access, Footprints, Waves
from wavepass_hazards.lds.program import Assign, Issue, Meet, Scope, Signal, Wait
from wavepass_hazards.lds.races import Races
from wavepass_hazards.lds.samples import EXTREMES, Witness
from wavepass_hazards.lds.semantics import EPOCH, LOADED, Expression
from wavepass_hazards.lds.sites import Site
from wavepass_hazards.lds.teams import Path, Team
from wavepass_hazards.lds.values import Term, Value, Workgroup

_RECENT = 32


@attrs.frozen
class Way:
    takers: Waves
    """The waves that take the branch."""
    witness: Witness | None
    """None if no sample of the inputs goes this way."""


@attrs.frozen
class Machine:
    workgroup: Workgroup
    footprints: Footprints
    races: Races

    def run(self, path: Path, team: Team) -> bool:
        """Run to the end of the team's piece, and say so, or up to the next wait at a barrier."""
        steps, start = team.piece.steps, team.index
        for index in range(start, len(steps)):
            team.index = index
            match step := steps[index]:
                case Assign():
                    self._assign(team, step)
                case Issue():
                    team.issue(step, self._access(path, team, step.site) if step.site else None)
                case Wait():
                    team.wait(step)
                case Signal():
                    path.signal(team, step.instruction, step.scope)
                    if step.scope is Scope.NAMED and len(path.teams) > 1:
                        path.doubt = path.doubt or "the members of a named barrier are not known"
                case Meet() if index > start:
                    return False
                case Meet():
                    team.meet(step.scope)
                case _:
                    team.lose_sight(step.instruction)
                    path.doubt = path.doubt or f"line {step.instruction.line} may change any register"
        return True

    def ways(self, path: Path, team: Team) -> list[Way]:
        condition = self._evaluate(team, team.piece.condition, team.piece)
        if not isinstance(condition, Term):
            return [Way(tuple(wave for wave in team.waves if self.workgroup.of_wave(condition, wave)), path.witness)]
        left = path.witness.left(condition.inputs)
        taking = {wave: self.workgroup.where_set(condition, wave) & left for wave in team.waves}
        everyone, no_one = left, left
        for samples in taking.values():
            everyone, no_one = everyone & samples, no_one & ~samples
        choices = {team.waves: everyone, (): no_one}
        # Parting the waves is costly, so one parting is tried, and only if they cannot all go both ways.
        if (parting := left & ~everyone & ~no_one) and not (everyone and no_one):
            takers = tuple(wave for wave in team.waves if taking[wave] & parting & -parting)
            for wave, samples in taking.items():
                parting &= samples if wave in takers else ~samples
            choices[takers] = parting
        return [
            Way(takers, path.witness.narrowed(condition.inputs, samples) if samples else None)
            for takers, samples in choices.items()
        ]

    def _access(self, path: Path, team: Team, site: Site) -> Access:
        access = self.footprints.access(site, tuple([self._evaluate(team, each, site) for each in site.operands]))
        self.races.examine(path, team, access)
        path.blamed.pop(access, None)
        path.recent = (*path.recent[-_RECENT:], access.likeness)
        return access

    def _assign(self, team: Team, step: Assign) -> None:
        values = {name: self._evaluate(team, each, (step.instruction, name)) for name, each in step.results.items()}
        if "exec_lo" in values and step.instruction.opcode.startswith(("s_or_", "s_mov_")):
            values = {name: self._settled(value) for name, value in values.items()}
        team.registers.update(values)

    def _settled(self, mask: Value) -> Value:
        """Where the arms of an `if` meet, EXEC no longer depends on the condition."""
        if not isinstance(mask, Term):
            return mask
        first, *others = {self.workgroup.in_case(mask, dict.fromkeys(mask.inputs, sample)) for sample in EXTREMES}
        return mask if others or not first else first

    def _evaluate(self, team: Team, expression: Expression, origin: Hashable) -> Value:
        if isinstance(expression, str):
            return team.passed if expression == EPOCH else team.registers[expression]
        if isinstance(expression, int):
            return expression
        if expression is None:
            return self.workgroup.unknown((origin, team.passed), is_data=True)
        arguments = tuple([self._evaluate(team, each, origin) for each in expression[1:]])
        if expression[0] == LOADED:
            is_data = not all(
                isinstance(each, int) or (isinstance(each, Term) and each.is_uniform and not each.is_data)
                for each in arguments
            )
            return self.workgroup.unknown(arguments, is_data)
        return self.workgroup.apply(expression[0], arguments)
