"""`ClusterBarrierPairing`: are a kernel's cluster signals and waits paired on every path, in every wave?

The answer is one of three. Proven: no path has a fault. Broken: there are inputs that lead to one, along the path
that is reported. Otherwise it cannot be proved, and the reason is given. It assumes that the workgroups of a cluster
run the same number of phases, and that waves which read one address read one value.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import attrs

from wavepass import Context, Diagnostic
from wavepass.asm import Function, Instruction, Module
from wavepass_cluster_barrier.barriers import CLUSTER, Barrier, barrier_of, instructions_of, is_callee
from wavepass_cluster_barrier.pairing.explorer import Explorer, Suspect
from wavepass_cluster_barrier.pairing.machine import DOUBTS, Machine
from wavepass_cluster_barrier.pairing.program import Program
from wavepass_cluster_barrier.pairing.protocol import FAULTS, members
from wavepass_cluster_barrier.pairing.states import Trail
from wavepass_cluster_barrier.pairing.terms import Terms
from wavepass_cluster_barrier.pairing.witness import Judge

_VARIANTS = 8
_BEYOND_PRECISION = {"opaque-instruction", "call", "unknown-target", "too-many-paths"}
_MAX_WITNESSES = 64
_MAX_NOTES = 32


@attrs.frozen
class Survey:
    """A run over all paths. Without suspects and doubts it is a proof."""

    machine: Machine
    suspects: list[Suspect]

    @property
    def doubts(self) -> dict[str, Instruction]:
        return self.machine.doubts


def survey(function: Function, module: Module) -> Survey:
    return _refined(_survey(Program(function, module), variants=1))


def _survey(program: Program, variants: int) -> Survey:
    machine = Machine(program, Terms())
    return Survey(machine, list(Explorer(machine, variants).suspects()))


def _refined(rough: Survey) -> Survey:
    """Merging paths eagerly nearly always suffices. Where it does not, keeping several apart may."""
    if not rough.suspects and rough.doubts.keys() <= _BEYOND_PRECISION:
        return rough
    fine = _survey(rough.machine.program, _VARIANTS)
    return min(rough, fine, key=lambda each: ("too-many-paths" in each.doubts, bool(each.suspects), len(each.doubts)))


def check_pairing(function: Function, context: Context) -> Iterator[Diagnostic]:
    assert isinstance(context.module, Module)
    kinds = (
        (*CLUSTER, Barrier.INDIRECT) if not context.target or "cluster-barrier" in context.target.features else CLUSTER
    )
    first = next((each for each in instructions_of(function) if barrier_of(each) in kinds), None)
    if first is None:
        return
    if is_callee(function):
        yield _unproven("not-a-kernel", DOUBTS["not-a-kernel"], first)
        return
    found = _survey(Program(function, context.module), variants=1)
    if (found.suspects or "too-many-paths" in found.doubts) and (fault := _find_fault(found)):
        yield fault
        return
    found = _refined(found)
    if found.doubts:
        yield from (_unproven(code, DOUBTS[code], instruction) for code, instruction in found.doubts.items())
    elif found.suspects:
        suspect = found.suspects[0]
        cause = f"unless run-time values rule it out, {FAULTS[suspect.code]}"
        yield _unproven("run-time-values", cause, suspect.instruction)


def _find_fault(found: Survey) -> Diagnostic | None:
    judge, machine = Judge(found.machine), Machine(found.machine.program, Terms())
    for suspect in islice(Explorer(machine, _VARIANTS, merges=False).suspects(), _MAX_WITNESSES):
        path, trail = [], suspect.state.trail
        while trail:
            path.append(trail)
            trail = trail.previous
        path.reverse()
        if not suspect.state.is_guess and judge.confirms(suspect.code, path):
            return Diagnostic(
                FAULTS[suspect.code], suspect.instruction.line, code=suspect.code, notes=_notes(path, suspect)
            )
    return None


def _unproven(code: str, cause: str, instruction: Instruction) -> Diagnostic:
    message = f"cannot prove the cluster barriers paired: {cause}"
    return Diagnostic(message, instruction.line, code=code, severity="warning")


def _notes(path: Sequence[Trail], suspect: Suspect) -> tuple[tuple[int, str], ...]:
    notes = []
    for choice in path[-_MAX_NOTES:]:
        if choice.subject:
            action = "the branch is taken" if choice.is_taken else "the branch is not taken"
        else:
            action = "the cluster is signalled" if choice.is_open else "the cluster is waited for"
        notes.append((choice.step.instruction.line, f"{action} by {_name(choice.waves)}"))
    if len(path) > _MAX_NOTES:
        notes[0] = (notes[0][0], f"after {len(path) - _MAX_NOTES} earlier steps, {notes[0][1]}")
    return (*notes, (suspect.instruction.line, f"this is reached by {_name(suspect.waves)}"))


def _name(waves: int) -> str:
    first, *others = members(waves)
    if others and others[-1] - first == len(others):
        return f"waves {first} to {others[-1]}"
    return f"waves {', '.join(map(str, (first, *others)))}" if others else f"wave {first}"
