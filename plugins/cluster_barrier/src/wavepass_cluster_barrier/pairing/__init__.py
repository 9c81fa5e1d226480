"""`ClusterBarrierPairing`: are a kernel's cluster signals and waits paired on every path, in every wave?

The answer is one of three. Proven: no path has a fault. Broken: there are inputs that lead to one, along the path
that is reported. Otherwise it cannot be proved, and the reason is given. It assumes that waves which read one
address read one value.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import attrs

from wavepass import Context, Diagnostic
from wavepass.asm import Function, Instruction, Module
from wavepass_cluster_barrier.barriers import (
    CLUSTER,
    Barrier,
    Workgroup,
    barrier_of,
    first_unknown,
    has_clusters,
    is_callee,
)
from wavepass_cluster_barrier.pairing.explorer import BASE_WORK, Explorer, Suspect, work_limit
from wavepass_cluster_barrier.pairing.interpreter import DOUBTS, Interpreter
from wavepass_cluster_barrier.pairing.program import Program
from wavepass_cluster_barrier.pairing.protocol import FAULTS, members
from wavepass_cluster_barrier.pairing.states import Trail
from wavepass_cluster_barrier.pairing.terms import Terms
from wavepass_cluster_barrier.pairing.witness import Judge
from wavepass_cluster_barrier.pairing.workgroups import find_parting

_VARIANTS = 8
_SHARES_OF_A_REFINEMENT = 4
"""It seldom helps, so it gets one share of the work that is left, and none of the base that small kernels get."""
_SHARES_OF_AN_ATTEMPT = 8
"""Each gets at least one share of a rough run's limit, however much the earlier ones spent."""
_BEYOND_PRECISION = {"opaque-instruction", "call", "unknown-target", "too-many-paths"}
_MAX_WITNESSES = 64
_MAX_NOTES = 32


@attrs.frozen
class Survey:
    """A run over all paths. Without suspects and doubts it is a proof."""

    interpreter: Interpreter
    suspects: list[Suspect]

    @property
    def doubts(self) -> dict[str, Instruction]:
        return self.interpreter.doubts


@attrs.frozen
class Objection:
    cause: str
    """A key of `FAULTS` or of `DOUBTS`."""
    instructions: tuple[Instruction | None, ...]
    """Those that may be to blame, the likeliest first."""


class Prover:
    """Judges one version of a function after another, stopping at each one's first obstacle.

    They share one work limit, so that trying again does not multiply the time.
    """

    def __init__(self, module: Module, workgroup: Workgroup) -> None:
        self._module, self._workgroup, self._spent = module, workgroup, 0
        self._refines = True

    def objection(self, function: Function) -> Objection | None:
        """None is a proof."""
        program = Program(function, self._module, self._workgroup)
        if parting := find_parting(program):
            return Objection("workgroup-dependent", (parting.wait,))
        allowed, most, before = work_limit(program, _VARIANTS), work_limit(program, 1), self._spent
        rough = self._explore(program, 1, max(min(allowed - before, most), most // _SHARES_OF_AN_ATTEMPT))
        if rough is None or rough.cause in _BEYOND_PRECISION or not self._refines:
            return rough
        share = (allowed - max(self._spent, BASE_WORK)) // _SHARES_OF_A_REFINEMENT
        # Each variant takes about as long as the rough run did.
        if (self._spent - before) * _VARIANTS > share:
            return rough
        fine = self._explore(program, _VARIANTS, share)
        if fine and fine.cause == "too-many-paths":
            self._refines = False  # the next version has the same loops, and would run out as well
            return rough
        return fine

    def _explore(self, program: Program, variants: int, budget: int) -> Objection | None:
        explorer = Explorer(Interpreter(program, Terms()), variants, budget, stops_at_doubt=True)
        suspect = next(explorer.suspects(), None)
        self._spent += budget - explorer.budget
        if suspect:
            # An outstanding signal is to blame for what follows it; a wait without one, for itself.
            order = (suspect.instruction, suspect.state.last_handshake)
            return Objection(suspect.code, order[::-1] if suspect.state.protocol.is_open else order)
        return next((Objection(code, (where,)) for code, where in explorer.interpreter.doubts.items()), None)


def _survey(program: Program, variants: int, most_suspects: int | None = None) -> Survey:
    interpreter = Interpreter(program, Terms())
    return Survey(interpreter, list(islice(Explorer(interpreter, variants).suspects(), most_suspects)))


def _refined(rough: Survey) -> Survey:
    """Merging paths eagerly nearly always suffices. Where it does not, keeping several apart may."""
    if "too-many-paths" in rough.doubts or (not rough.suspects and rough.doubts.keys() <= _BEYOND_PRECISION):
        return rough
    fine = _survey(rough.interpreter.program, _VARIANTS, most_suspects=1)
    if fine.suspects or "too-many-paths" in fine.doubts:
        return rough
    return min(rough, fine, key=lambda each: (bool(each.suspects), len(each.doubts)))


def check_pairing(function: Function, context: Context) -> Iterator[Diagnostic]:
    assert isinstance(context.module, Module)
    may_hide_one = has_clusters(context.target)
    kinds = (*CLUSTER, Barrier.INDIRECT) if may_hide_one else CLUSTER
    first = next((each for each in function.instructions if barrier_of(each) in kinds), None)
    if first is None:
        if may_hide_one and (unknown := first_unknown(function)):
            yield _unproven("opaque-instruction", DOUBTS["opaque-instruction"], unknown)
        return
    if is_callee(function):
        yield _unproven("not-a-kernel", DOUBTS["not-a-kernel"], first)
        return
    program = Program(function, context.module, Workgroup.of(function, context.target))
    found = _survey(program, variants=1)
    if (found.suspects or "too-many-paths" in found.doubts) and (fault := _find_fault(found)):
        yield fault
        return
    if parting := find_parting(program):
        warning = _unproven("workgroup-dependent", DOUBTS["workgroup-dependent"], parting.wait)
        yield attrs.evolve(warning, notes=((parting.branch.line, "the workgroups may part at this branch"),))
    found = _refined(found)
    if found.suspects:  # waves that have parted multiply the paths, so the limit is not the cause
        found.doubts.pop("too-many-paths", None)
    if found.doubts:
        yield from (_unproven(code, DOUBTS[code], instruction) for code, instruction in found.doubts.items())
    elif found.suspects:
        suspect = found.suspects[0]
        cause = f"unless run-time values rule it out, {FAULTS[suspect.code]}"
        yield _unproven("run-time-values", cause, suspect.instruction)


def _find_fault(found: Survey) -> Diagnostic | None:
    judge, interpreter = Judge(found.interpreter), Interpreter(found.interpreter.program, Terms())
    for suspect in islice(Explorer(interpreter, _VARIANTS, merges=False).suspects(), _MAX_WITNESSES):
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
