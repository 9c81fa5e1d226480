"""Which waves run next, and when their path is merged with others.

Any order of the waves gives the same verdict, but not the same precision. Merging forgets how values were computed,
so a wave that has yet to repeat its sibling's test could then go the other way. Waves in their own copies of the code
are therefore kept abreast: a branch is settled only when no wave can run, and paths merge once all have met a join.
"""

import attrs

from wavepass_cluster_barrier.barriers import Barrier
from wavepass_cluster_barrier.pairing.interpreter import Interpreter
from wavepass_cluster_barrier.pairing.program import Program
from wavepass_cluster_barrier.pairing.states import ENDED, State

_MOST_MISSED_MERGES = 4
"""After so many, paths merge where they stand. So every loop ends, and one wave's branches do not multiply paths."""


@attrs.frozen
class Turn:
    place: int
    waves: int
    """With none, no wave can run, and some are stuck at `place`."""
    merges: bool = False


@attrs.frozen
class _Group:
    place: int
    waves: int
    ready: int
    """Those that no barrier holds."""


def next_turn(interpreter: Interpreter, state: State) -> Turn:
    """Notes in the state's pace who has come to a join."""
    steps, pace = interpreter.program.steps, state.pace
    front = _front(interpreter.program, state)
    ready = [group for group in front if group.ready]
    if not ready:
        hung = [group.place for group in front if steps[group.place].barrier is Barrier.CLUSTER_WAIT]
        return Turn(hung[-1] if hung else front[0].place if front else ENDED, 0)
    for group in front:
        if steps[group.place].is_join and group.waves & ~pace.counted:
            pace.missed += bool(group.waves & pace.ahead)
            pace.counted |= group.waves
            pace.ahead |= group.waves
            pace.has_looped |= steps[group.place].is_loop_head
    if pace.ahead and (pace.missed > _MOST_MISSED_MERGES or all(group.waves & pace.ahead for group in front)):
        return Turn(front[0].place, ready[0].ready, merges=True)
    if len(front) > 1:
        for group in sorted(ready, key=lambda group: bool(group.waves & pace.ahead)):
            if not interpreter.must_choose(state, group.place, group.ready):
                return Turn(group.place, group.ready)
        pace.missed += bool(pace.ahead)
        pace.ahead = 0
    return Turn(ready[0].place, ready[0].ready)


def _front(program: Program, state: State) -> list[_Group]:
    """The waves by place, lowest first, but for those that stand where a running wave is sure to come."""
    front: list[_Group] = []
    places, protocol = state.places, state.protocol
    for place in sorted(set(places) - {ENDED}):
        if any(group.ready and program.leads_to(group.place, place) for group in front):
            continue
        is_together = places.count(place) == len(places)
        ready = waves = protocol.alive if is_together else sum(1 << w for w, at in enumerate(places) if at == place)
        if program.steps[place].barrier is Barrier.CLUSTER_WAIT:
            ready &= protocol.owing
        elif program.steps[place].barrier is Barrier.WORKGROUP_WAIT:
            ready &= ~protocol.arrived
        front.append(_Group(place, waves, ready))
    return front
