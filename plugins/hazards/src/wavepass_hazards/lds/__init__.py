"""`LdsBarriers`: LDS accesses that are still in flight when another wave, or the wave itself, relies on them.

A barrier orders only what has finished before it. Multi-buffered kernels leave the next tile's copies in flight across
it all the time, so the check is about addresses: it runs the workgroup's address arithmetic, for every lane, along the
paths that sample arguments make feasible, and compares each access with those that the last barrier let through.
"""

import re
from collections.abc import Iterator, Sequence

from wavepass import Context, Diagnostic
from wavepass.asm import Function, Instruction, is_vector
from wavepass.asm.semantics import Launch, lds_access_kind
from wavepass.targets import Target, Unit
from wavepass_hazards.distance.hidden_waits import HiddenWaits
from wavepass_hazards.families import family_of
from wavepass_hazards.families.counting import Counting
from wavepass_hazards.families.rules import Family
from wavepass_hazards.lds.accesses import Footprints
from wavepass_hazards.lds.interpreter import Interpreter
from wavepass_hazards.lds.program import Assign, Program, signalled_scope
from wavepass_hazards.lds.races import Races
from wavepass_hazards.lds.samples import Samples
from wavepass_hazards.lds.search import Search
from wavepass_hazards.lds.severity import Severity
from wavepass_hazards.lds.values import Value, Workgroup
from wavepass_hazards.lds.wave_groups import Path, WaveGroup
from wavepass_hazards.paths.findings import Conflict, diagnostics
from wavepass_hazards.paths.flow import Paths
from wavepass_hazards.paths.in_flight import InFlight

_TAKES_Y_OR_Z = re.compile(r"v_(bfe_u32 \w+, v0, (10|20),|lshrrev_b32 \w+, (10|20), v0$)")


def check(function: Function, context: Context) -> list[Diagnostic]:
    target, family = context.target, family_of(context.target)
    if not (target and family and _may_race(function, family.counting)):
        return []
    races, unreached = _follow(function, target, family)
    findings = diagnostics(races.conflicts())
    if unreached:
        message = f"the loops above {unreached.mnemonic} run too long to follow, so its LDS races are not looked for"
        findings.append(Diagnostic(message, unreached.line, code="lds-unreached", severity="warning"))
    return findings


def conflicts(function: Function, target: Target, family: Family) -> tuple[list[Conflict], bool]:
    """The races, and whether every access was reached."""
    if not _may_race(function, family.counting):
        return [], True
    races, unreached = _follow(function, target, family)
    return races.conflicts(), unreached is None


def _may_race(function: Function, counting: Counting) -> bool:
    """Most code without copies waits for all its accesses before each barrier, and needs no look at addresses."""
    units = {each.unit for each in function.instructions if lds_access_kind(each)}
    if units != {Unit.LDS}:
        return bool(units)

    def run(code: Sequence[Instruction], flight: InFlight) -> Iterator[bool]:
        for instruction in code:
            if signalled_scope(instruction):
                yield bool(flight.pending())
            flight.wait(instruction)
            # One tag for all keeps the state small: only the newest access matters.
            for queue in counting.queues(instruction) if lds_access_kind(instruction) else ():
                flight.issue(instruction, queue, tag="access")

    return any(Paths.of(function).solve(InFlight(counting), run))


def _follow(function: Function, target: Target, family: Family) -> tuple[Races, Instruction | None]:
    counting, launch = family.counting, Launch.of(function, target)
    program = Program.of(function, counting, launch)
    code = function.instructions
    compared = (each.value for one in code if one.opcode.startswith("s_cmp") for each in one.operands if each.value)
    workgroup = Workgroup(launch.waves, launch.lanes, Samples(compared))
    footprints = Footprints(workgroup, target.lds_bytes)
    races = Races(footprints, counting, Severity(launch, HiddenWaits(function, family)))
    entry = program.pieces[0]
    registers: dict[str, Value] = {name: workgroup.unknown(name, is_vector(name)) for name in sorted(entry.needs)}
    registers |= {name: workgroup.spread(values) for name, values in launch.registers().items()}
    group = WaveGroup(tuple(range(launch.waves)), entry, registers, InFlight(counting))
    start = Path([group], doubt=_doubt(code, program, launch))
    return races, Search(program, Interpreter(workgroup, footprints, races)).run(start)


def _doubt(code: Sequence[Instruction], program: Program, launch: Launch) -> str:
    """Why nothing can be proven of this kernel, if so."""
    if any("barrier_arrive" in each.opcode for each in code):
        return "the waves also meet at barriers in LDS"
    if any(each.opcode.startswith(("v_movreld", "s_movreld", "s_set_gpr_idx_on")) for each in code):
        return "registers are indexed at run time"
    first = (step.instruction for piece in program.pieces[:2] for step in piece.steps if isinstance(step, Assign))
    if not launch.dims and any(_TAKES_Y_OR_Z.match(f"{each.opcode} {each.arguments}") for each in first):
        return "the shape of the workgroup is not known"
    return ""
