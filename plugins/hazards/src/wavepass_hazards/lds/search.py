"""Choosing the paths to follow.

Paths are followed breadth first, so short ones come before long ones. Where they meet, one goes on only if it brings
something new, and few go on that agree in what they have in flight. A loop is so followed until its accesses repeat,
and the cost grows with the length of the code, not with the number of its paths.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterable

import attrs

from wavepass.asm import Instruction
from wavepass_hazards.lds.interpreter import BranchOutcome, Interpreter
from wavepass_hazards.lds.program import BarrierWait, Program, SlicedBlock
from wavepass_hazards.lds.values import Term
from wavepass_hazards.lds.wave_groups import Path, WaveGroup

_ALIKE_ON_ENTRY, _ALIKE_IN_LOOP = 6, 2
"""How many paths with the same accesses in flight go on from a join."""
_MOST_AT_JOIN = 32
_MOST_FORCED_TRIPS = 40
"""Of a loop whose count depends on the inputs, when the samples that are left give it no way out."""
_STEPS, _STEPS_FOR_EACH = 100_000, 100


@attrs.define
class _Arrivals:
    """The paths that have gone on from a join with the same accesses in flight."""

    count: int = 0
    registers: set[Hashable] = attrs.Factory(set)
    samples: dict[int, int] = attrs.Factory(dict)


class Search:
    def __init__(self, program: Program, interpreter: Interpreter) -> None:
        self._program, self._machine = program, interpreter
        self._waiting: deque[Path] = deque()
        self._arrivals: dict[Hashable, _Arrivals] = defaultdict(_Arrivals)
        self._admitted: Counter[Hashable] = Counter()
        self._set_aside: dict[tuple[SlicedBlock, bool], Path] = {}
        self._reached: set[SlicedBlock] = set()
        self._steps_left = _STEPS + _STEPS_FOR_EACH * sum(len(piece.steps) + 1 for piece in program.pieces)

    def run(self, start: Path) -> Instruction | None:
        """Follow paths from `start`. If that takes too long, give an LDS access that none has reached."""
        self._waiting.append(start)
        self._drain()
        # A path that was dropped, or that no sample takes, may be the only way to some accesses.
        wanted = _above(self._unreached())
        while self._set_aside and self._steps_left > 0:
            piece, is_doubtful = key = next(reversed(self._set_aside))
            path = self._set_aside.pop(key)
            if piece in wanted and not (is_doubtful and piece in self._reached):
                path.is_hurried = not is_doubtful
                self._waiting.append(path)
                self._drain()
        unreached = self._unreached() if self._steps_left <= 0 else []
        return unreached[0].sites[0].instruction if unreached else None

    def _drain(self) -> None:
        while self._waiting and self._steps_left > 0:
            self._advance(self._waiting.popleft())

    def _advance(self, path: Path) -> None:
        """Run the team that is furthest behind, up to a barrier or through a branch."""
        if not path.groups:
            return
        group = min(path.groups, key=lambda group: (not _can_run(group), group.passed))
        if not _can_run(group):
            path.doubt = path.doubt or "a barrier above is waited for and never signalled"
        self._reached.add(group.piece)
        start = group.index
        has_finished = self._machine.run(path, group)
        self._steps_left -= group.index - start + 1
        if not has_finished:
            self._waiting.appendleft(path)
            return
        piece, place = group.piece, path.groups.index(group)
        ways = self._machine.ways(path, group)
        for way in ways:
            target = piece.taken if way.takers else piece.otherwise
            if not way.witness and target and target not in self._reached and (target, True) not in self._set_aside:
                doubtful = self._set_aside[target, True] = path.copy()
                doubtful.doubt = path.doubt or "no arguments were found that lead here"
                self._branch(doubtful, place, way)
        possible = [way for way in ways if way.witness]
        if (
            piece.leaves_loop
            and len(possible) < len(ways)
            and path.trips.get((piece, group.waves), 0) > _MOST_FORCED_TRIPS
        ):
            return
        if path.is_hurried and len(possible) > 1:
            possible = [
                min(
                    possible,
                    key=lambda way: path.trips.get(((piece.taken if way.takers else piece.otherwise), group.waves), 0),
                )
            ]
        if len(possible) > 1:
            path.trips.clear()
        for way in possible:
            onward = path if way is possible[-1] else path.copy()
            if all(self._admits(onward, each) for each in self._branch(onward, place, way)):
                self._waiting.append(onward)

    def _branch(self, path: Path, place: int, way: BranchOutcome) -> list[WaveGroup]:
        """Move a team on, and give what has become of it."""
        group = path.groups[place]
        path.witness = way.witness or path.witness
        others = tuple(wave for wave in group.waves if wave not in way.takers)
        moved = []
        for waves, target in ((way.takers, group.piece.taken), (others, group.piece.otherwise)):
            if waves and target:
                moved.append(group if waves == group.waves else group.copy(waves))
                moved[-1].piece, moved[-1].index = target, 0
        path.groups[place : place + 1] = moved
        path.release()
        return moved

    def _admits(self, path: Path, group: WaveGroup) -> bool:
        place = (group.piece, group.waves)
        trips = path.trips[place] = path.trips.get(place, 0) + 1
        if path.is_hurried and group.piece not in self._reached:
            path.is_hurried = False
        if not group.piece.is_join or trips > 1 or path.is_hurried:
            return True
        bit = 1 << group.piece.number * self._machine.workgroup.waves + group.waves[0]
        is_in_loop, recent = bool(path.visited & bit), path.recent
        path.visited, path.recent = path.visited | bit, ()
        key = (bool(path.doubt), is_in_loop, recent, *(part for each in path.groups for part in each.situation()))
        arrivals, tally = self._arrivals[key], (place, bool(path.doubt), is_in_loop)
        has_room = arrivals.count < (_ALIKE_IN_LOOP if is_in_loop else _ALIKE_ON_ENTRY)
        if has_room and self._admitted[tally] < _MOST_AT_JOIN:
            if not _is_new(path, group, arrivals):
                return False
            arrivals.count += 1
            self._admitted[tally] += 1
            return True
        if is_in_loop:
            self._set_aside.setdefault((group.piece, False), path)
        return False

    def _unreached(self) -> list[SlicedBlock]:
        return [piece for piece in self._program.pieces if piece not in self._reached and piece.sites]


def _can_run(group: WaveGroup) -> bool:
    step = group.piece.steps[group.index] if group.index < len(group.piece.steps) else None
    return not isinstance(step, BarrierWait) or step.scope in group.released


def _is_new(path: Path, group: WaveGroup, arrivals: _Arrivals) -> bool:
    """Whether its registers, or the samples that are left to them, differ from those of the earlier arrivals."""
    values = tuple([group.registers.get(name) for name in group.piece.needs])
    is_new = values not in arrivals.registers
    arrivals.registers.add(values)
    for number in frozenset().union(*(value.inputs for value in values if isinstance(value, Term))):
        earlier = arrivals.samples.get(number, 0)
        arrivals.samples[number] = earlier | path.witness.left([number])
        is_new |= arrivals.samples[number] != earlier
    return is_new


def _above(pieces: Iterable[SlicedBlock]) -> set[SlicedBlock]:
    found = set(waiting := list(pieces))
    while waiting:
        for each in set(waiting.pop().predecessors) - found:
            found.add(each)
            waiting.append(each)
    return found
