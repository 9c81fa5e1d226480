"""Scheduling a build's matrix loops once more, in its assembly, where every instruction and register is known."""

import wavepass
from wavepass import Channel, asm
from wavepass_wmma_sched.asm.checker import check_blocks
from wavepass_wmma_sched.asm.surroundings import Surroundings, is_followed
from wavepass_wmma_sched.asm.wait_states import WaitStates
from wavepass_wmma_sched.checking import IllegalScheduleError
from wavepass_wmma_sched.driver.builds import BuildReader
from wavepass_wmma_sched.driver.effort import FEW_LOOPS, for_size
from wavepass_wmma_sched.driver.post_ra_loop import LoopSearch
from wavepass_wmma_sched.emit.asm.descriptor import VgprCounts
from wavepass_wmma_sched.emit.asm.install import Revision, Rewrite
from wavepass_wmma_sched.emit.asm.nops import Padder
from wavepass_wmma_sched.search.limits import OccupancyLimits

_LONGEST_FUNCTION = 16_000  # instructions of 8 bytes, which a short branch is sure to reach across


def best_revision(
    assembly: str, reader: BuildReader, residency: OccupancyLimits, schedules: int, log: Channel
) -> Revision | None:
    """None if no loop gains."""
    profile, target = reader.profile(assembly), residency.target
    if not (profile and target.timing and (counts := VgprCounts.of(profile.function)) and _is_open(profile)):
        log("not-revised", reason="unknown-opcode")
        return None
    around, rules = Surroundings(profile, target.timing), WaitStates(target)
    padder = Padder(profile.flow.predecessors, profile.flow.successors, around.code, rules, target.timing)
    allowed = counts.most_within(residency.limit_for(counts.allocated), target)
    loops = [LoopSearch(trip.loop, profile, around, padder, allowed) for trip in profile.matrix_trips]
    size = sum(len(each.work) for loop in loops for each in loop.schedulers.values())
    for loop in (each for each in loops if each.schedulers):
        loop.search(for_size(schedules, size, fewest=1 if len(loops) > FEW_LOOPS else 2), log)
    if not (chosen := {block: each for loop in loops for block, each in loop.best.blocks.items()}):
        return None
    rewrite = Rewrite.of(chosen, around, rules, target.timing)
    try:
        _check(rewrite, around, reader.registry)
    except IllegalScheduleError as error:
        log("rejected", reason="check-failed", detail=str(error))
        return None
    vgprs = max((int(name[1:]) + 1 for each in chosen.values() for name in each.names.values()), default=0)
    return Revision(str(profile.function), rewrite.text_of(profile.function), counts, vgprs, target)


def _is_open(profile: asm.Profile) -> bool:
    growth = 3 * sum(len(trip.instructions) for trip in profile.matrix_trips)
    return len(profile.function.instructions) + growth < _LONGEST_FUNCTION and is_followed(profile.function)


def _check(rewrite: Rewrite, around: Surroundings, registry: wavepass.Registry) -> None:
    """It is the text that is checked, as the core reads it."""
    for old, new in rewrite.replacements.items():
        modules = (wavepass.parse(str(block), "asm", registry=registry) for block in new)
        code = [[each for function in module.functions for each in function.instructions] for module in modules]
        check_blocks(old.instructions, code, around.boundary(old))
