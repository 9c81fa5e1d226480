"""Following every path of a workgroup in time linear in its code.

Paths that meet with the barriers in the same state are merged; those that differ there stay apart, with all they
have learnt. That is what pairs a signal and a wait which are guarded by the same test. Merging loses nothing that can
happen, so a run without a fault is a proof. A fault may be an artefact of merging; to find a real one, a second run
drops surplus paths instead of merging them.
"""

import heapq
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import attrs

from wavepass.asm import Instruction
from wavepass_cluster_barrier.barriers import Barrier
from wavepass_cluster_barrier.pairing.endings import Endings
from wavepass_cluster_barrier.pairing.interpreter import Interpreter
from wavepass_cluster_barrier.pairing.merging import join, widen
from wavepass_cluster_barrier.pairing.program import Program
from wavepass_cluster_barrier.pairing.protocol import Fault, Protocol
from wavepass_cluster_barrier.pairing.states import ENDED, Pace, State, Trail, initial_state
from wavepass_cluster_barrier.pairing.turns import next_turn

BASE_WORK, _WORK_PER_STEP = 20_000, 80


class _Key(NamedTuple):
    """What paths must share in order to merge."""

    places: tuple[int, ...]
    protocol: Protocol
    counted: int
    has_looped: bool


@attrs.frozen
class Suspect:
    code: str
    instruction: Instruction
    waves: int
    state: State


def work_limit(program: Program, variants: int) -> int:
    """In steps and joins."""
    width = max(program.workgroup.waves // 2, variants // 2, 1)
    return BASE_WORK + _WORK_PER_STEP * len(program.steps) * width


@attrs.define
class Explorer:
    interpreter: Interpreter
    variants: int
    """How many paths are kept apart at one place, with the barriers in one state."""
    budget: int = attrs.Factory(lambda self: work_limit(self.interpreter.program, self.variants), takes_self=True)
    """The work that is left."""
    merges: bool = True
    stops_at_doubt: bool = False
    _queue: list[tuple[int, int, _Key]] = attrs.Factory(list)
    _waiting: dict[_Key, list[State]] = attrs.Factory(dict)
    _heads: dict[_Key, list[State]] = attrs.Factory(dict)
    _visits: Counter[_Key] = attrs.Factory(Counter)
    _last_choice: dict[_Key, Trail | None] = attrs.Factory(dict)
    _arrivals: int = 0

    def suspects(self) -> Iterator[Suspect]:
        interpreter, steps = self.interpreter, self.interpreter.program.steps
        start = initial_state(interpreter.program, interpreter.terms)
        running, endings = [start], Endings(interpreter.program)
        while (running or self._queue) and not (self.stops_at_doubt and interpreter.doubts):
            if not running:
                running = self._resume(heapq.heappop(self._queue)[2])[::-1]
                continue
            state = running.pop()
            turn = next_turn(interpreter, state)
            place, waves = turn.place, turn.waves
            if place == ENDED:
                continue
            step = steps[place]
            self.budget -= 1
            if self.budget < 0:
                interpreter.doubts["too-many-paths"] = step.instruction
                return
            if not waves and step.barrier is not Barrier.CLUSTER_WAIT:
                interpreter.doubts.setdefault("workgroup-barrier", step.instruction)
            elif turn.merges:
                if not endings.is_safe(state):
                    self._park(state, place)
            else:
                try:
                    following = interpreter.run(state, place, waves)
                except Fault as fault:
                    waves = waves or sum(1 << wave for wave, at in enumerate(state.places) if at == place)
                    yield Suspect(fault.args[0], step.instruction, waves, state)
                else:
                    running += following

    def _park(self, state: State, place: int) -> None:
        """Hold a state until every path that can reach it without a back edge has."""
        self._forget_dead(state)
        state.variables, state.joins = set(), 0
        key = _Key(tuple(state.places), state.protocol.copy(), state.pace.counted, state.pace.has_looped)
        state.pace = Pace(key.counted)
        if key not in self._waiting:
            self._arrivals += 1
            heapq.heappush(self._queue, (place, self._arrivals, key))
        waiting = self._waiting.setdefault(key, [])
        if self.merges:
            self._merge(waiting, state, widens=False)
        elif len(waiting) < self.variants:
            waiting.append(state)

    def _resume(self, key: _Key) -> list[State]:
        states = self._waiting.pop(key)
        if not key.has_looped:
            return states
        if not self.merges:
            return [state for state in states if self._is_worth_another_trip(key, state)]
        seen = self._heads.setdefault(key, [])
        grown = [self._merge(seen, state.fork(), widens=True) for state in states]
        return [state.fork() for state in seen if state in grown]

    def _merge(self, kept: list[State], state: State, *, widens: bool) -> State | None:
        """Make `kept` cover `state`, and return the member that had to change or be added."""
        self.budget -= len(kept)
        joins = [join(self.interpreter.terms, other, state) for other in kept]
        if None in joins:
            return None
        if len(kept) < self.variants:
            kept.append(state)
            return state
        nearest = max(range(len(kept)), key=lambda index: (_likeness(kept[index], state), index))
        joined = joins[nearest]
        assert joined is not None
        if widens:
            widen(kept[nearest], joined)
        kept[nearest] = joined
        return joined

    def _is_worth_another_trip(self, key: _Key, state: State) -> bool:
        """A loop that no run-time value decides is run to its end, since it multiplies no paths."""
        if key not in self._last_choice or self._last_choice[key] is not state.last_choice:
            self._visits[key] += 1
        self._last_choice[key] = state.last_choice
        return self._visits[key] <= self.variants

    def _forget_dead(self, state: State) -> None:
        program = self.interpreter.program
        lives = {place: program.steps[place].live if place != ENDED else frozenset() for place in set(state.places)}
        if len(lives) == 1:
            (live,) = lives.values()
            state.registers = {name: row for name, row in state.registers.items() if name in live}
            return
        state.registers = {
            name: tuple(
                content if name in lives[place] else None for content, place in zip(row, state.places, strict=True)
            )
            for name, row in state.registers.items()
            if any(name in live for live in lives.values())
        }


def _likeness(kept: State, state: State) -> int:
    return sum(row == state.registers.get(name) for name, row in kept.registers.items())
