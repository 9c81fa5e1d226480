"""`LdsBarriers`: LDS accesses that are still in flight when another wave, or the wave itself, relies on them.

A barrier orders only what has finished before it. Multi-buffered kernels leave the next tile's copies in flight across
it all the time, so the check is about addresses: it runs the workgroup's address arithmetic, for every lane, along the
paths that some arguments bring about, and compares each access with those that the last barrier let through.
"""

from wavepass import Context, Diagnostic
from wavepass.asm import Function, Instruction
from wavepass.ir import ControlFlow
from wavepass.targets import Target, Unit
from wavepass_hazards.findings import report
from wavepass_hazards.in_flight import Counting, Flight, counting_of, in_flight
from wavepass_hazards.lds.accesses import Footprints
from wavepass_hazards.lds.launch import doubt_about, first_registers, threads_of
from wavepass_hazards.lds.machine import Machine
from wavepass_hazards.lds.program import Program, signalled_scope
from wavepass_hazards.lds.races import Races
from wavepass_hazards.lds.samples import Samples
from wavepass_hazards.lds.search import Search
from wavepass_hazards.lds.sites import kind_of
from wavepass_hazards.lds.teams import Path, Team
from wavepass_hazards.lds.values import Workgroup


def check(function: Function, context: Context) -> list[Diagnostic]:
    target, counting = context.target, counting_of(context.target)
    if not (target and counting and _may_race(function, counting)):
        return []
    races, unreached = _follow(function, target, counting)
    findings = report(function, lambda _: races.clashes())
    if unreached:
        message = f"the loops above {unreached.opcode} run too long to follow, so its LDS races are not looked for"
        findings.append(Diagnostic(message, unreached.line, code="lds-unreached", severity="warning"))
    return findings


def _may_race(function: Function, counting: Counting) -> bool:
    """Most code without copies waits for all its accesses before each barrier, and needs no look at addresses."""
    units = {each.unit for block in function.blocks for each in block.instructions if kind_of(each)}
    if units != {Unit.LDS}:
        return bool(units)
    at_barriers = in_flight(function, counting, lambda each: signalled_scope(each) is not None)
    return any(kind_of(each.instruction) for pending in at_barriers.values() for each in pending)


def _follow(function: Function, target: Target, counting: Counting) -> tuple[Races, Instruction | None]:
    kernel = function.kernel
    lanes = 64 if (kernel.wave_size or target.wave_size) > 32 else 32
    threads, sure_threads = threads_of(kernel, target)
    program = Program.of(function.blocks, ControlFlow.of(function), counting, lanes, target.lds_bytes)
    code = [each for block in function.blocks for each in block.instructions]
    compared = (each.value for one in code if one.opcode.startswith("s_cmp") for each in one.operands if each.value)
    workgroup = Workgroup(-(-threads // lanes), lanes, Samples(compared))
    footprints = Footprints(workgroup, target.lds_bytes)
    races = Races(footprints, target, counting, -(-sure_threads // lanes))
    entry = program.pieces[0]
    registers = first_registers(workgroup, kernel, target, threads, entry.needs)
    doubt = doubt_about(program, kernel)
    if any("barrier_arrive" in each.opcode for each in code):
        doubt = "the waves also meet at barriers in LDS"
    start = Path([Team(tuple(range(workgroup.waves)), entry, registers, Flight(counting))], doubt=doubt)
    return races, Search(program, Machine(workgroup, footprints, races)).run(start)
