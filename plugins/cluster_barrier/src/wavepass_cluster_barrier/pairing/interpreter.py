"""Running a workgroup on symbolic values, one step at a time.

Waves at the same step run together, and a wave at a barrier waits for the others as the hardware would make it.
The other workgroups are taken to do the same, so a phase is complete once this one signals.
"""

from collections import defaultdict

import attrs

from wavepass.asm import Flow, Instruction
from wavepass.asm.semantics import Semantics
from wavepass.targets import Unit
from wavepass_cluster_barrier.barriers import Barrier, barrier_of
from wavepass_cluster_barrier.pairing.program import CONDITIONS, Kind, Program, Step
from wavepass_cluster_barrier.pairing.protocol import Fault, members
from wavepass_cluster_barrier.pairing.ranges import MASK, NONZERO, complement
from wavepass_cluster_barrier.pairing.scalar import execute_scalar
from wavepass_cluster_barrier.pairing.states import ENDED, Row, State, Trail
from wavepass_cluster_barrier.pairing.terms import Term, Terms, Value, decide
from wavepass_cluster_barrier.pairing.vector import Content, execute_vector

DOUBTS = {
    "divergent-branch": "the waves may not all take this branch the same way, and a barrier depends on it",
    "opaque-instruction": "this instruction is not understood, and may be a barrier or a branch, or change a register",
    "unknown-target": "where this goes is not known",
    "open-at-exit": "the code is left here with a cluster signal outstanding",
    "call": "a function that this may call has barriers of its own, or code that is not understood",
    "unknown-barrier": "which barrier this names is not known",
    "skipped-wait": "a wave waits here that did not wait for an earlier signal",
    "workgroup-barrier": "workgroup signals and waits do not pair up here",
    "not-a-kernel": "the function is not a kernel, so the state of the barrier on entry is not known",
    "workgroup-dependent": "how often this wait runs depends on the workgroup's place in its cluster",
    "too-many-paths": "the kernel has too many paths to follow",
}


@attrs.define
class Interpreter:
    program: Program
    terms: Terms
    doubts: dict[str, Instruction] = attrs.Factory(dict)
    """By key of `DOUBTS`. The run goes on as if each were harmless."""
    phases: defaultdict[Step, set[bool]] = attrs.Factory(lambda: defaultdict(set))
    """For each branch, whether it was reached with a signal outstanding, without one, or both."""
    elections: set[Step] = attrs.Factory(set)
    """The branches at which waves parted."""

    def must_choose(self, state: State, place: int, waves: int) -> bool:
        """Whether the step is a branch that may go either way."""
        step = self.program.steps[place]
        return step.kind is Kind.BRANCH and not all(
            isinstance(test, int) for test in self._tests(state, step, waves).values()
        )

    def run(self, state: State, place: int, waves: int) -> list[State]:
        """The states that follow; `state` is changed into one of them. Raises `Fault`."""
        step = self.program.steps[place]
        if not waves:
            lags = any(state.places[wave] == place for wave in members(state.protocol.lagging))
            raise Fault("no-workgroup-barrier" if lags else "wait-without-signal")
        state.pace.counted &= ~waves
        if step.kind is Kind.BRANCH:
            return self._branch(state, step, waves)
        if step.kind is Kind.BARRIER and (forks := self._barrier(state, step, waves)):
            return forks
        if step.kind is Kind.COMPUTE:
            self._compute(state, step, waves)
        elif step.kind is Kind.OPAQUE:
            self._doubt("opaque-instruction" if step.instruction.is_opaque else "call", step, state)
        elif step.kind is Kind.LOST:
            self._doubt("unknown-target", step, state)
        elif step.kind is Kind.LEAVE:
            if state.protocol.is_open:
                self._doubt("open-at-exit", step, state)
            state.protocol.signaller &= ~waves
        if step.kind in (Kind.LOST, Kind.HALT):
            return []
        if not step.successors:
            state.protocol.end(waves)
        _move(state, waves, step.successors[0] if step.successors else ENDED)
        return [state]

    def _doubt(self, code: str, step: Step, state: State) -> None:
        state.is_guess |= code not in ("skipped-wait", "workgroup-barrier")
        self.doubts.setdefault(code, step.instruction)

    def _compute(self, state: State, step: Step, waves: int) -> None:
        instruction = step.instruction
        is_scalar = instruction.unit in (Unit.SALU, Unit.SCALAR_MEMORY)
        semantics = Semantics(instruction, MASK.bit_length(), False, self.program.accesses.spills)
        rows = [_row(state, name) for name in step.inputs]
        outcomes: dict[tuple[Content, ...], dict[str, Content]] = {}
        by_wave = {}
        for wave in members(waves):
            sources = tuple(row[wave] for row in rows)
            if sources not in outcomes:
                inputs = defaultdict(lambda: None, zip(step.inputs, sources, strict=True))
                if spill := self.program.accesses.spill(instruction):
                    outcomes[sources] = {spill[1]: sources[0]}
                elif is_scalar and instruction.flow is Flow.NEXT and not instruction.is_opaque:
                    scalars = {name: None if isinstance(value, tuple) else value for name, value in inputs.items()}
                    outcomes[sources] = {**execute_scalar(self.terms, semantics, scalars)}
                else:
                    outcomes[sources] = execute_vector(self.terms, semantics, inputs) if inputs else {}
            by_wave[wave] = outcomes[sources]
        for name in step.outputs:
            _write(state, name, {wave: outcome.get(name) for wave, outcome in by_wave.items()})

    def _barrier(self, state: State, step: Step, waves: int) -> list[State]:
        """Returns states only when it must first be settled which wave arrives first."""
        barrier, protocol = step.barrier, state.protocol
        if barrier is Barrier.INDIRECT:
            identity, *others = {_row(state, "m0")[wave] for wave in members(waves)}
            if others or not isinstance(identity, int) or "m0" not in step.inputs:
                self._doubt("unknown-barrier", step, state)
            else:
                barrier = barrier_of(step.instruction, identity)
        if step.outputs and barrier is not Barrier.WORKGROUP_SIGNAL:
            _write(state, "scc", dict.fromkeys(members(waves)))
        elif step.outputs and len(state.places) > 1:  # a lone wave's SCC is left as it was
            if not protocol.has_elected:
                forks = {wave: state.fork() for wave in members(protocol.alive)}
                for wave, fork in forks.items():
                    fork.protocol.first, fork.protocol.has_elected = 1 << wave, True
                    fork.pace.counted |= waves
                return list(forks.values())
            _write(state, "scc", {wave: protocol.first >> wave & 1 for wave in members(waves)})

        if barrier in (Barrier.CLUSTER_SIGNAL, Barrier.CLUSTER_WAIT):
            if barrier is Barrier.CLUSTER_SIGNAL:
                protocol.signal_cluster(waves)
            else:
                if waves & protocol.lagging:
                    self._doubt("skipped-wait", step, state)
                protocol.wait_cluster(waves)
            state.trail, state.last_handshake = Trail(state.trail, step, waves, protocol.is_open), step.instruction
        elif barrier is Barrier.WORKGROUP_SIGNAL:
            if len(state.places) > 1 and waves & (protocol.arrived | protocol.released):
                self._doubt("workgroup-barrier", step, state)
            protocol.signal_workgroup(waves)
        elif barrier is Barrier.WORKGROUP_WAIT:
            if len(state.places) > 1 and waves & ~protocol.released:
                self._doubt("workgroup-barrier", step, state)
            protocol.wait_workgroup(waves)
        return []

    def _branch(self, state: State, step: Step, waves: int) -> list[State]:
        register, when_nonzero = CONDITIONS.get(step.instruction.opcode, ("", True))
        row, tests = _row(state, register), self._tests(state, step, waves)
        self.phases[step].add(state.protocol.is_open)
        undecided = [test for test in tests.values() if not isinstance(test, int)]
        if not undecided:
            for wave in members(waves):
                state.places[wave] = step.successors[tests[row[wave]] == when_nonzero]
            if len(set(tests.values())) > 1:
                self.elections.add(step)
            return [state]

        condition = undecided[0]
        if (condition is None or len(set(tests.values())) > 1) and (detour := self.program.detour(step.block)):
            for name in detour.writes:
                _write(state, name, dict.fromkeys(members(waves)))
            _move(state, waves, detour.end)
            return [state]
        if condition is None:
            unknown = [wave for wave in members(waves) if tests[row[wave]] is None]
            if len(unknown) > 1:
                self._doubt("divergent-branch", step, state)
            _write(state, register, dict.fromkeys(unknown, self.terms.unknown(is_opaque=True)))
            state.pace.counted |= waves
            return [state]
        return [self._assume(state.fork(), step, waves, condition, holds) for holds in (False, True)]

    def _assume(self, state: State, step: Step, waves: int, condition: Term, holds: bool) -> State:
        """The branch is run again, with one more condition settled."""
        wanted = condition.ranges if holds else complement(condition.ranges)
        state.learn(condition.subject, wanted)
        is_taken = holds == CONDITIONS.get(step.instruction.opcode, ("", True))[1]
        state.trail = Trail(state.trail, step, waves, state.protocol.is_open, condition.subject, wanted, is_taken)
        state.last_choice = state.trail
        state.pace.counted |= waves
        return state

    def _tests(self, state: State, step: Step, waves: int) -> dict[Content, Value]:
        """For each content of the register that a branch tests, the condition that it is not zero."""
        row = _row(state, step.inputs[0] if step.inputs else "")
        return {
            content: decide(self.terms.test(None if isinstance(content, tuple) else content, NONZERO), state.facts)
            for content in dict.fromkeys(row[wave] for wave in members(waves))
        }


def _row(state: State, name: str) -> Row:
    return state.registers.get(name) or (None,) * len(state.places)


def _write(state: State, name: str, contents: dict[int, Content]) -> None:
    state.registers[name] = tuple(contents.get(wave, old) for wave, old in enumerate(_row(state, name)))


def _move(state: State, waves: int, place: int) -> None:
    for wave in members(waves):
        state.places[wave] = place
