"""Values in the wrong place: spills, private arrays in scratch, and descriptors in VGPRs."""

import re
from collections.abc import Iterator

from wavepass import asm
from wavepass.ir import Loop
from wavepass_report.explain.findings.code import Code, Finding, Suspect, lines_of, without
from wavepass_report.explain.findings.counts import without_accesses
from wavepass_report.explain.residency import Residency
from wavepass_report.words import count

_WATERFALL_OVERHEAD = re.compile(r"v_readfirstlane|v_cmpx?_eq|s_(and|xor|nop|cbranch_exec)")
_LESS_LIVE = "fewer values live: use a smaller block, or a lower num_stages or unroll factor"


def is_waterfall(loop: Loop[asm.Block]) -> bool:
    """It takes one lane's value, runs for the lanes that share it, and goes round until no lane is left."""
    opcodes = [each.opcode for block in loop.blocks for each in block.instructions]
    ends = [block.terminator for block in loop.latches]
    return (
        not loop.children
        and not any(map(asm.matrix_instructions, loop.blocks))
        and all(end and end.opcode == "s_cbranch_execnz" for end in ends)
        and "v_readfirstlane_b32" in opcodes
        and any(re.match(r"v_cmpx?_eq", each) for each in opcodes)
        and any(re.match(r"s_and_saveexec|v_cmpx_eq", each) for each in opcodes)
    )


def waterfalls(trip: asm.Trip, loops: list[Loop[asm.Block]]) -> Iterator[Suspect]:
    """`loops` are the function's waterfalls."""
    inside = {each for loop in loops for block in loop.blocks for each in block.instructions}
    overhead = {
        index
        for index, each in enumerate(trip.instructions)
        if each in inside and _WATERFALL_OVERHEAD.match(each.opcode)
    }
    if overhead:
        heads = [index for index in overhead if trip.instructions[index].opcode == "v_readfirstlane_b32"]
        number = sum(trip.instructions[index].opcode == "s_cbranch_execnz" for index in overhead)
        message = (
            f"It has {count(number, 'waterfall loop')}, for a scalar operand that is held in VGPRs. "
            "Each is counted once, but repeats for every distinct value among the lanes."
        )
        advice = (
            "Make the buffer's base or the index uniform, and move what differs between lanes into the offset. In HIP, "
            "use __builtin_amdgcn_readfirstlane; in Triton, AMDGCN_USE_BUFFER_OPS=0 avoids the descriptor."
        )
        yield Suspect(Finding("waterfall", lines_of(trip, heads), message, advice), without(trip, overhead))


def spills(code: Code, trip: asm.Trip, residency: Residency) -> Iterator[Suspect]:
    kinds = {
        index: kind
        for index, each in enumerate(trip.instructions)
        if (kind := code.spills.kind(each)) and not code.spills.is_private_array(each)
    }
    if kinds:
        places = {asm.Spill.MEMORY: "scratch", asm.Spill.AGPR: "AGPRs", asm.Spill.LANE: "lanes of VGPRs"}
        where = " and ".join(name for kind, name in places.items() if kind in kinds.values())
        message = f"It has {count(len(kinds), 'spill or reload', 'spills and reloads')}, in {where}."
        advice = "SGPRs have run out: make sizes and strides constants (tl.constexpr), or pass fewer pointers."
        if asm.Spill.MEMORY in kinds.values():
            advice = _more_vgprs(code, residency)
        elif asm.Spill.AGPR in kinds.values():
            advice = f"Keep {_LESS_LIVE}."
        yield Suspect(Finding("spills", lines_of(trip, kinds), message, advice), without_accesses(trip, kinds))


def _more_vgprs(code: Code, residency: Residency) -> str:
    target = code.target
    most = target.vgprs_for(1)
    # A kernel that spills has all the VGPRs that it was allowed, so they tell how many waves it was compiled for.
    waves = max(
        (n for n in range(1, target.max_waves_per_simd + 1) if target.vgprs_for(n) >= residency.vgprs), default=1
    )
    if target.vgprs_for(waves) >= most:
        return f"Keep {_LESS_LIVE}. A wave can have no more than {most} VGPRs."
    spilled = code.function.kernel.metadata.get(".vgpr_spill_count", "")
    wanted = min(most, target.vgprs_for(waves) + (int(spilled) if spilled.isdecimal() else 1))
    fewer = max((n for n in range(1, waves) if target.vgprs_for(n) >= wanted), default=1)
    how = f"set waves_per_eu={fewer}"
    if residency.together > fewer:
        how = f"use num_warps={fewer * target.simds}, with waves_per_eu={fewer} or unset"
    return f"Allow {target.vgprs_for(fewer)} VGPRs by asking for fewer waves: {how}. Or keep {_LESS_LIVE}."


def private_arrays(code: Code, trip: asm.Trip) -> Iterator[Suspect]:
    if found := {index for index, each in enumerate(trip.instructions) if code.spills.is_private_array(each)}:
        message = f"A private array lives in scratch, and takes {count(len(found), 'access', 'accesses')}."
        advice = "Index it only by constants, so that it can live in registers: unroll the loops over it fully."
        yield Suspect(Finding("private-array", lines_of(trip, found), message, advice), without_accesses(trip, found))
