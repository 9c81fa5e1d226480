"""Workgroups, their clusters, and the barriers of both."""

from typing import TYPE_CHECKING

import attrs

from wavepass_emulator.errors import Fault
from wavepass_emulator.machine.counters import Queue
from wavepass_emulator.machine.lds import Lds
from wavepass_emulator.machine.memory import Memory
from wavepass_emulator.machine.numbers import Array

if TYPE_CHECKING:
    from wavepass_emulator.machine.wave import Wave

Triple = tuple[int, int, int]


@attrs.define(eq=False)
class Barrier:
    """Completes when every member has signalled. Each of its waves may then pass one wait."""

    name: str
    waves: list["Wave"] = attrs.Factory(list)
    _signalled: set[object] = attrs.Factory(set)
    _clocks: dict["Workgroup", Array] = attrs.Factory(dict)
    _passes: dict["Wave", Array | None] = attrs.Factory(dict)

    def member(self, wave: "Wave") -> object:
        return wave

    def missing(self) -> list[object]:
        return [wave for wave in self.waves if not wave.has_ended and wave not in self._signalled]

    def signal(self, wave: "Wave") -> bool:
        """Return whether it is the first."""
        if (member := self.member(wave)) in self._signalled:
            raise Fault(f"signals the {self.name} again before it has completed, which would release it early")
        self._signalled.add(member)
        if self is not wave.group.barrier:
            wave.group.memory.races.synchronise(wave)
        is_first = len(self._signalled) == 1
        self.hear(wave)
        return is_first

    def is_complete(self) -> bool:
        return bool(self._signalled) and not self.missing()

    def hear(self, wave: "Wave") -> None:
        """Take in what a wave knows of the LDS, as it signals or ends."""
        lds = wave.group.lds
        lds.publish(wave, self._clocks.setdefault(wave.group, lds.new_clock()), Queue.LDS if wave.has_ended else None)
        if self.is_complete():
            self._passes |= {each: self._clocks.get(each.group) for each in self.waves}
            self._signalled, self._clocks = set(), {}

    def dissolve(self) -> None:
        self.waves, self._signalled, self._clocks, self._passes = [], set(), {}, {}

    def lets_pass(self, wave: "Wave") -> bool:
        if wave not in self._passes:
            return False
        if (clock := self._passes.pop(wave)) is not None:
            wave.group.lds.learn(wave, clock)
        if self is wave.group.barrier:
            wave.barriers_passed, wave.has_synchronised = wave.barriers_passed + 1, False
        else:
            wave.group.memory.races.synchronise(wave)
        return True


class ClusterBarrier(Barrier):
    """One wave signals for each workgroup. A workgroup that has ended is still waited for."""

    def member(self, wave: "Wave") -> object:
        return wave.group

    def missing(self) -> list[object]:
        return [group for group in dict.fromkeys(wave.group for wave in self.waves) if group not in self._signalled]


@attrs.define(eq=False)
class NamedBarrier(Barrier):
    """Counts signals, whoever gives them. Its waves are those that have joined it."""

    count: int = 0

    def member(self, wave: "Wave") -> object:
        return len(self._signalled)

    def missing(self) -> list[object]:
        return [f"one of its {self.count} members"]

    def is_complete(self) -> bool:
        return len(self._signalled) == self.count


@attrs.define(eq=False)
class Cluster:
    """The workgroups that run together. Without clusters, each workgroup is its own."""

    position: Triple
    dims: Triple
    barrier: Barrier = attrs.Factory(lambda: ClusterBarrier("cluster barrier"))
    undefined: dict[str, tuple[int, str]] = attrs.Factory(dict)
    """The line and the cause of the first use of poison, and of the first race through global memory."""

    @property
    def size(self) -> int:
        return self.dims[0] * self.dims[1] * self.dims[2]


@attrs.define(eq=False)
class Workgroup:
    cluster: Cluster
    place: Triple
    """In its cluster."""
    memory: Memory
    lds: Lds
    serial: int
    """Its number in the order of dispatch, from 1."""
    barrier: Barrier = attrs.Factory(lambda: Barrier("workgroup barrier"))
    named_barriers: dict[int, NamedBarrier] = attrs.Factory(dict)

    @property
    def rank(self) -> int:
        """Its place as one number."""
        (x, y, z), (width, height, _) = self.place, self.cluster.dims
        return x + width * (y + height * z)

    def __str__(self) -> str:
        axes = zip(self.cluster.position, self.cluster.dims, self.place, strict=True)
        return "workgroup " + ",".join(str(position * size + place) for position, size, place in axes)
