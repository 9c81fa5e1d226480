"""The barrier protocol of one workgroup. A set of waves is a bit mask.

The waves are run in just one order, so the rules ask what is sure to have happened before, not what happened to:
a wave knows of a sibling's cluster wait only through a workgroup barrier that the sibling signalled afterwards.
"""

from collections.abc import Iterator
from typing import Self

import attrs

FAULTS = {
    "signal-twice": "a cluster signal is sent while the last one is outstanding, which releases the cluster early",
    "wait-without-signal": "this cluster wait has no signal outstanding, so it hangs",
    "ends-with-signal": "the kernel ends with a cluster signal outstanding",
    "several-signallers": "more than one wave of the workgroup sends this cluster signal",
    "no-workgroup-barrier": "no workgroup barrier parts a cluster wait from the next signal, which may overtake a wave",
}


class Fault(Exception):
    """Its argument is a key of `FAULTS`."""


def members(waves: int) -> Iterator[int]:
    return (wave for wave in range(waves.bit_length()) if waves >> wave & 1)


@attrs.define(unsafe_hash=True)
class Protocol:
    """Changed in place while its state runs; a copy serves as a key."""

    alive: int
    is_open: bool = False
    """The cluster has been signalled, and no wave has waited since."""
    signaller: int = 0
    """Who sent the last cluster signal, until it has waited."""
    owing: int = 0
    """Have not waited for the last cluster signal."""
    lagging: int = 0
    """Did not wait for an earlier one."""
    unannounced: int = 0
    """Have waited, and have not signalled the workgroup since."""
    announcing: int = 0
    """Have signalled it since, at a barrier that is not complete."""
    uninformed: int = 0
    """Cannot know that their siblings' cluster waits are over."""
    arrived: int = 0
    released: int = 0
    """Their workgroup barrier is complete, and they have not waited for it yet."""
    first: int = 0
    """The wave that `s_barrier_signal_isfirst` elected. Until the next cluster wait, it keeps paths apart."""
    has_elected: bool = False

    def copy(self) -> Self:
        return attrs.evolve(self)

    def signal_cluster(self, waves: int) -> None:
        if self.is_open and self.signaller & waves:
            raise Fault("signal-twice")
        if self.is_open or waves.bit_count() > 1:
            raise Fault("several-signallers")
        if self.uninformed & waves:
            raise Fault("no-workgroup-barrier")
        self.lagging |= self.owing
        self.is_open, self.signaller, self.owing = True, waves, self.alive

    def wait_cluster(self, waves: int) -> None:
        self.is_open = False
        self.first *= self.has_elected
        self.signaller &= ~waves
        self.owing &= ~waves
        self.unannounced |= waves
        self.uninformed |= self.alive if waves.bit_count() > 1 else self.alive & ~waves

    def signal_workgroup(self, waves: int) -> None:
        self.arrived |= waves
        self.released &= ~waves
        self.announcing |= self.unannounced & waves
        self.unannounced &= ~waves
        if not self.alive & ~self.arrived:
            self.released, self.arrived, self.announcing = self.arrived & self.alive, 0, 0
            self.has_elected = False

    def wait_workgroup(self, waves: int) -> None:
        unknown = self.unannounced | self.announcing
        informed = waves if not unknown else unknown & waves if unknown.bit_count() == 1 else 0
        self.uninformed &= ~(informed & self.released)
        self.released &= ~waves

    def end(self, waves: int) -> None:
        if self.signaller & waves and (self.is_open or self.signaller & self.uninformed):
            raise Fault("ends-with-signal")
        self.alive &= ~waves
        self.owing &= ~waves
        self.signal_workgroup(waves)  # a barrier no longer waits for a wave that has ended
        self.arrived &= self.alive
