"""The state of a workgroup on one path: teams of waves that have taken the same branches, and their barriers."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Self

import attrs

from wavepass.asm import Instruction
from wavepass.targets import Unit
from wavepass_hazards.lds.accesses import Access, Waves
from wavepass_hazards.lds.program import Issue, Scope, SlicedBlock, Wait
from wavepass_hazards.lds.samples import Witness
from wavepass_hazards.lds.values import Value
from wavepass_hazards.paths.in_flight import InFlight, Pending


@attrs.frozen
class Crossing:
    """The accesses that some waves had in flight when they signalled a barrier. The barrier does not order those."""

    barrier: Instruction
    waves: Waves
    pending: tuple[Pending, ...]


Crossings = tuple[Crossing, ...]


@attrs.define(eq=False)
class WaveGroup:
    waves: Waves
    piece: SlicedBlock
    registers: dict[str, Value]
    flight: InFlight
    index: int = 0
    """Of the next step."""
    passed: int = 0
    """How many barriers."""
    signalled: Instruction | None = None
    """The barrier that it signalled last."""
    arrival: Crossing | None = None
    """Its signal of a workgroup barrier that other teams have yet to signal."""
    released: dict[Scope, Crossings] = attrs.Factory(dict)
    """The barriers that it may pass."""
    exposed: Crossings = ()
    """What was in flight at the barrier that it passed last."""
    _copies: Sequence[Pending] | None = None

    def copy(self, waves: Waves | None = None) -> Self:
        waves = waves or self.waves
        return attrs.evolve(
            self,
            waves=waves,
            registers=self.registers.copy(),
            flight=self.flight.copy(),
            released=self.released.copy(),
            arrival=self.arrival and attrs.evolve(self.arrival, waves=waves),
        )

    def accesses_in_flight(self) -> tuple[Pending, ...]:
        return tuple(each for each in self.flight.pending() if isinstance(each.tag, Access))

    def copies_in_flight(self) -> Sequence[Pending]:
        if self._copies is None:
            self._copies = [each for each in self.accesses_in_flight() if each.tag.site.is_copy]
        return self._copies

    def issue(self, step: Issue, access: Access | None) -> None:
        """Instructions that touch no LDS only count, so they all go by one tag."""
        for queue in step.queues:
            self.flight.issue(step.instruction, queue, tag=access or "")
        if step.instruction.unit is not Unit.LDS and (access or self._copies):
            self._copies = None

    def wait(self, step: Wait) -> None:
        self.flight.wait_for(step.counter, step.count)
        if self._copies and any(each.queue.counter == step.counter for each in self._copies):
            self._copies = None

    def lose_sight(self, instruction: Instruction) -> None:
        self.flight.wait(instruction)
        self.exposed, self._copies = (), None

    def meet(self, scope: Scope) -> None:
        """A cluster barrier does not gather the workgroup's own waves, so it clears nothing."""
        crossings = self.released.pop(scope, ())
        kept = [each for each in self.exposed if each not in crossings] if scope is Scope.CLUSTER else []
        self.exposed = (*kept, *(each for each in crossings if each.pending))
        self.passed += 1

    def situation(self) -> Iterator[Hashable]:
        """What its races depend on, apart from its registers."""
        yield self.waves, self.piece, self.index
        crossings = [
            *self.exposed,
            *filter(None, [self.arrival]),
            *(each for some in self.released.values() for each in some),
        ]
        for pending in (self.accesses_in_flight(), *(each.pending for each in crossings)):
            yield tuple((each.tag.likeness, each.count) for each in pending)


@attrs.define(eq=False)
class Path:
    groups: list[WaveGroup]
    witness: Witness = attrs.Factory(Witness)
    doubt: str = ""
    """Why no run need take this path."""
    visited: int = 0
    """A bit for each piece and first wave of a team."""
    trips: dict[Hashable, int] = attrs.Factory(dict)
    """How often a team has come to each piece since the path last had a choice."""
    recent: tuple[Hashable, ...] = ()
    """The last accesses since a join, which tell the phases of a ring of buffers apart."""
    blamed: dict[Access, Hashable] = attrs.Factory(dict)
    """The accesses whose race has been reported, each with where its wait is missing."""
    is_hurried: bool = False
    """It makes for code that no other path has reached, and leaves no choices for later."""

    def copy(self) -> Self:
        groups = [group.copy() for group in self.groups]
        return attrs.evolve(self, groups=groups, trips=self.trips.copy(), blamed=self.blamed.copy())

    def signal(self, group: WaveGroup, barrier: Instruction, scope: Scope) -> None:
        group.signalled = barrier
        crossing = Crossing(barrier, group.waves, group.accesses_in_flight())
        if scope is Scope.WORKGROUP:
            group.arrival = crossing
            self.release()
        else:
            for each in self.groups:
                others = [old for old in each.released.get(scope, ()) if old.waves != group.waves]
                each.released[scope] = (*others, crossing)

    def release(self) -> None:
        """Complete the workgroup barrier if every wave that has not ended has signalled it."""
        arrivals = tuple(group.arrival for group in self.groups if group.arrival)
        if len(arrivals) < len(self.groups):
            return
        for group in self.groups:
            # What another barrier let through is ordered by this one, or else is among its own crossings.
            emptied: dict[Scope, Crossings] = dict.fromkeys(group.released, ())
            group.arrival, group.released = None, emptied | {Scope.WORKGROUP: arrivals}
