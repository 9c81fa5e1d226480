"""The timing model: one wave issuing instructions in order.

An instruction waits for its operands, for its pipe and for room in its queue. Memory counters retire in order, so
waiting for one result waits for all that were requested before it. While the matrix pipe is busy, a VALU instruction
may issue only in the shadow slots. Barriers and branches cost their issue cycle: other waves are not modelled.
"""

from collections.abc import Hashable, Sequence

import attrs

from wavepass.targets.timing import Timing, Unit

_QUEUED = (Unit.LDS, Unit.LOAD, Unit.ASYNC)
# The schedulers call this model for every instruction of every candidate, so it avoids lookups and `max`.
_MATRIX, _VALU, _LAST_VECTOR, _SALU, _LDS = Unit.MATRIX, Unit.VALU, Unit.TRANSCENDENTAL, Unit.SALU, Unit.LDS


@attrs.define(eq=False)
class Operation:
    """An instruction of any format, as the model sees it. A register is any hashable name."""

    unit: Unit
    latency: int
    reads: Sequence[Hashable] = ()
    writes: Sequence[Hashable] = ()
    waits: Sequence[tuple[Unit, int]] = ()
    """Counters, each with how many operations may stay outstanding. `Unit.VALU` stands for `va_vdst`."""
    issue_cycles: int = 1
    valu_cycles: int = 1
    """How long it holds the VALU: 2 for a dual-issue pair."""


class Wave:
    def __init__(self, timing: Timing) -> None:
        self.timing = timing
        self.now = 0
        """The first cycle at which the next instruction could issue."""
        self.matrix_free = 0
        self.valu_free = 0
        self.ready: dict[Hashable, int] = {}
        """When each register's last value arrives."""
        self.retirements: dict[Unit, list[int]] = {unit: [] for unit in Unit}
        """For each counter, when each operation so far retires."""

    @property
    def finished(self) -> int:
        return max(self.now, self.matrix_free)

    def earliest(self, operation: Operation, not_before: int = 0) -> int:
        """The cycle at which `operation` would issue if it came next."""
        cycle = self.now if self.now > not_before else not_before
        for counter, outstanding in operation.waits:
            cycle = max(cycle, self.drained(counter, outstanding))
        for register in operation.reads:
            if (arrival := self.ready.get(register, 0)) > cycle:
                cycle = arrival
        return self.slot(operation.unit, cycle)

    def slot(self, unit: Unit, cycle: int) -> int:
        """The first cycle from `cycle` on at which `unit` accepts an instruction."""
        if unit is _MATRIX:
            return cycle if cycle > self.matrix_free else self.matrix_free
        if unit <= _LAST_VECTOR:
            cycle, timing = cycle if cycle > self.valu_free else self.valu_free, self.timing
            while cycle < self.matrix_free and (cycle - self.matrix_free) % timing.matrix not in timing.shadow_slots:
                cycle += 1
        elif unit in _QUEUED:
            cycle = max(cycle, self.drained(unit, self.timing.in_flight - 1))
        return cycle

    def drained(self, counter: Unit, outstanding: int) -> int:
        """When at most `outstanding` operations of a counter remain."""
        pending = self.retirements[counter]
        return pending[-outstanding - 1] if len(pending) > outstanding else 0

    def issue(self, operation: Operation, not_before: int = 0) -> int:
        """Issue `operation` and return the cycle at which it did."""
        cycle, unit = self.earliest(operation, not_before), operation.unit
        done = cycle + operation.latency
        if unit <= _LAST_VECTOR:
            if unit is _MATRIX:
                self.matrix_free = done
            else:
                self.valu_free = cycle + operation.valu_cycles
            self._retire(_VALU, cycle + self.timing.retire_factor * operation.latency, 0)
        elif unit is not _SALU:
            done = self._retire(unit, done, self.timing.lds_spacing if unit is _LDS else 1)
        for register in operation.writes:
            self.ready[register] = done
        self.now = cycle + operation.issue_cycles
        return cycle

    def _retire(self, counter: Unit, cycle: int, spacing: int) -> int:
        pending = self.retirements[counter]
        if pending and pending[-1] + spacing > cycle:
            cycle = pending[-1] + spacing
        pending.append(cycle)
        return cycle
