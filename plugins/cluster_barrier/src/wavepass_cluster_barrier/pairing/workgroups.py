"""Do the workgroups of a cluster run the same number of phases?

They share their arguments and their cluster's id, so they can part only on their place in the cluster. This follows
the bits that depend on it to the branches, and asks whether each way from such a branch passes equally many waits.
"""

from collections.abc import Mapping

import attrs

from wavepass.asm import Instruction, Spills
from wavepass.asm.semantics import Semantics
from wavepass_cluster_barrier.barriers import Barrier
from wavepass_cluster_barrier.pairing.program import Kind, Program, Step
from wavepass_cluster_barrier.pairing.ranges import MASK
from wavepass_cluster_barrier.pairing.scalar import execute_scalar, reads_place_in_cluster, restores_lanes
from wavepass_cluster_barrier.pairing.terms import Terms

_Varying = Mapping[str, int]
"""The bits of each register that may differ between workgroups."""
_MOVES_BITS = ("s_mov_b32", "s_and_b32", "s_bfe_u32", "s_lshr_b32", "s_lshl_b32")
_DIMENSIONS = 3


@attrs.frozen
class Parting:
    branch: Instruction
    wait: Instruction
    """The branch decides how often it runs."""


def find_parting(program: Program) -> Parting | None:
    steps, start = program.steps, _place_bits(program)
    if not (start.keys() & steps[0].live or any(reads_place_in_cluster(step.instruction) for step in steps)):
        return None
    above: dict[int, _Varying] = {0: start}
    parted, controlled, pending = set[int](), set[int](), [0]
    while pending:
        place = pending.pop()
        step, varying = steps[place], above[place]
        if step.kind is Kind.BRANCH and place not in parted and not varying.keys().isdisjoint(step.inputs):
            region, wait = _region(program, place)
            if wait:
                return Parting(step.instruction, wait)
            parted.add(place)
            pending += (region - controlled) & above.keys()
            controlled |= region
        below = _below(step, program.accesses.spills, varying, is_controlled=place in controlled)
        for successor in step.successors:
            known = above.get(successor, {})
            new = {name: known.get(name, 0) | bits for name, bits in below.items() if name in steps[successor].live}
            if successor not in above or not new.items() <= known.items():
                above[successor] = {**known, **new}
                pending.append(successor)
    return None


def _place_bits(program: Program) -> _Varying:
    assert program.workgroup.target.cluster_place
    register, first_bit, width = program.workgroup.target.cluster_place
    sizes = program.function.kernel.cluster_dims or (0,) * _DIMENSIONS
    bits = sum((1 << width) - 1 << first_bit + axis * width for axis, size in enumerate(sizes) if size != 1)
    return {register: bits} if bits else {}


def _below(step: Step, spills: Spills, varying: _Varying, *, is_controlled: bool) -> _Varying:
    """`is_controlled`: only some workgroups may run the step, so even a constant that it writes differs."""
    instruction, sources = step.instruction, varying.keys() & step.inputs
    results: Mapping[str, object] = {}
    if restores_lanes(instruction):
        pass
    elif is_controlled or reads_place_in_cluster(instruction):
        results = dict.fromkeys(step.outputs, MASK)
    elif sources and instruction.opcode in _MOVES_BITS and _has_one_register_source(instruction):
        results = execute_scalar(Terms(), Semantics(instruction, MASK.bit_length(), False, spills), varying)
    elif sources:
        results = dict.fromkeys(step.outputs, MASK)
    written = {name: bits if isinstance(bits := results.get(name, 0), int) else MASK for name in step.outputs}
    return {name: bits for name, bits in {**varying, **written}.items() if bits}


def _has_one_register_source(instruction: Instruction) -> bool:
    """Then it does to the varying bits what it does to a value. A shift's count is no such source."""
    sources = instruction.operands[1:]
    return len(instruction.reads) == 1 and (instruction.opcode == "s_and_b32" or bool(sources and sources[0].registers))


def _region(program: Program, branch: int) -> tuple[set[int], Instruction | None]:
    """The steps up to where a branch's sides meet, and a cluster wait if some ways there have more than others."""
    steps, meeting = program.steps, program.meeting(program.steps[branch].block)
    waits: dict[int | None, int] = {branch: 0}
    pending, is_even = [branch], True
    while pending:
        step = steps[place := pending.pop()]
        count = waits[place] + (step.barrier is Barrier.CLUSTER_WAIT)
        onward = [None if each == meeting else each for each in step.successors]
        for successor in onward or [None] * (step.kind is not Kind.HALT):
            if successor is not None and successor not in waits:
                pending.append(successor)
            is_even &= waits.setdefault(successor, count) == count
    region = {place for place in waits if place is not None}
    uneven = (steps[place] for place in sorted(region) if not is_even)
    return region, next((step.instruction for step in uneven if step.barrier is Barrier.CLUSTER_WAIT), None)
