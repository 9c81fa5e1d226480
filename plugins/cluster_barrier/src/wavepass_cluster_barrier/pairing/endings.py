"""Paths that need not be followed to their end, because only whole workgroup barriers lie ahead.

If each wave signals and waits in turn, none can hang, however often it does: a wave that has ended is not waited for.
"""

from collections import defaultdict

from wavepass_cluster_barrier.barriers import Barrier
from wavepass_cluster_barrier.pairing.program import Kind, Program
from wavepass_cluster_barrier.pairing.states import ENDED, State

_Standing = tuple[int, bool]
"""A wave's next step, and whether it has signalled the workgroup and not yet waited."""
_NEEDS_SIGNAL = {Barrier.WORKGROUP_SIGNAL: False, Barrier.WORKGROUP_WAIT: True}


class Endings:
    def __init__(self, program: Program) -> None:
        self._eventful: set[_Standing] = set()
        sources: defaultdict[_Standing, list[_Standing]] = defaultdict(list)
        for place, step in enumerate(program.steps):
            for has_signalled in (False, True):
                is_in_turn = step.barrier is None or _NEEDS_SIGNAL.get(step.barrier) is has_signalled
                if step.kind in (Kind.OPAQUE, Kind.LOST) or not is_in_turn:
                    self._eventful.add((place, has_signalled))
                    continue
                for successor in step.successors:
                    sources[successor, has_signalled != bool(step.barrier)].append((place, has_signalled))
        pending = list(self._eventful)
        while pending:
            fresh = set(sources.pop(pending.pop(), ())) - self._eventful
            self._eventful |= fresh
            pending += fresh

    def is_safe(self, state: State) -> bool:
        protocol = state.protocol
        signalled = protocol.arrived | protocol.released
        return not (protocol.is_open or protocol.signaller) and not any(
            place != ENDED and (place, bool(signalled >> wave & 1)) in self._eventful
            for wave, place in enumerate(state.places)
        )
