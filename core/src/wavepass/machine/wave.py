"""One wave of the timing model, issuing instructions in order.

An instruction waits for the counters it names, for its operands, and for its pipe or for room in its queue. Counters
retire in order, so waiting for one result waits for all that were requested before it. A wave on its own has the
SIMD to itself; `simulate` runs several that share one.
"""

from collections.abc import Hashable

from wavepass.machine.operation import Cause, Operation, closed_cycles
from wavepass.machine.pipes import Pipes
from wavepass.targets import Counter, Timing, Unit

_WAITING_FOR = {Counter.VA_VDST: Cause.DEPENDENCE, Counter.DS: Cause.LDS_WAIT, Counter.LGKM: Cause.LDS_WAIT}
# Looking a member up on its enum takes longer than most of what is done with it here.
_MATRIX, _TRANSCENDENTAL, _SALU, _LDS = Unit.MATRIX, Unit.TRANSCENDENTAL, Unit.SALU, Unit.LDS
_SCALAR_MEMORY = Unit.SCALAR_MEMORY
_HELD_BY_VALU = (Cause.SCALAR, Cause.NOPS)


class Wave:
    def __init__(self, timing: Timing, pipes: Pipes | None = None) -> None:
        self.timing = timing
        self.pipes = pipes or Pipes(timing)
        self.now = 0
        """The first cycle at which the next instruction could issue."""
        self.ready: dict[Hashable, int] = {}
        """When each register's last value arrives."""
        self.retirements: dict[Counter, list[int]] = {counter: [] for counter in Counter}
        """For each counter, when each operation so far retires."""
        self.cause = Cause.DEPENDENCE
        """What held up the operation last given to `earliest`, if anything did."""
        self._queues = self.pipes.queues_for_wave()
        self._counted = {unit: self.retirements[counter] for unit in Unit if (counter := timing.counters.of(unit))}
        self._written_by: dict[Hashable, Unit] = {}
        self._scalar_free = self._may_compute = self._may_access = 0

    @property
    def finished(self) -> int:
        return max(self.now, self.pipes.matrix_free)

    def issue(self, operation: Operation, not_before: int = 0) -> int:
        """Issue `operation` and return the cycle at which it did."""
        cycle = self.earliest(operation, not_before)
        self.issue_at(operation, cycle)
        return cycle

    def earliest(self, operation: Operation, not_before: int = 0) -> int:
        """The cycle at which `operation` would issue if it came next."""
        cycle, unit, pipes = max(self.now, not_before), operation.unit, self.pipes
        for counter, outstanding in operation.waits:
            if (drained := self.drained(counter, outstanding)) > cycle:
                cycle, self.cause = drained, _WAITING_FOR.get(counter, Cause.MEMORY_WAIT)
        for register in operation.reads:
            if (arrival := self.ready.get(register, 0)) > cycle:
                cycle, self.cause = arrival, _waiting_for(self._written_by.get(register, _SALU))
        if operation.bank_cycles and self.now >= pipes.shadow_end and self.now + operation.bank_cycles > cycle:
            cycle, self.cause = self.now + operation.bank_cycles, Cause.BANK_CONFLICT
        if unit is _SALU:
            if self._scalar_free > cycle and operation.spent_on in _HELD_BY_VALU:
                cycle, self.cause = self._scalar_free, Cause.DEPENDENCE
            if self._may_compute > cycle and operation.spent_on is Cause.SCALAR:
                cycle, self.cause = self._may_compute, Cause.DEPENDENCE
            return cycle
        if self._may_access > cycle and unit.is_memory and unit is not _SCALAR_MEMORY:
            cycle, self.cause = self._may_access, Cause.LDS_ISSUE if unit is _LDS else Cause.MEMORY_ISSUE
        if operation.excludes_matrix and pipes.shadow_end and pipes.shadow_end + self.timing.excluded_tail > cycle:
            cycle, self.cause = pipes.shadow_end + self.timing.excluded_tail, Cause.VALU
        if operation.reads_scales and self.now >= pipes.matrix_free:
            cycle, self.cause = max(cycle, pipes.valu_slot(self.now) + 1), Cause.VALU
        if (slot := self.slot(unit, cycle)) > cycle:
            cycle, self.cause = slot, self._occupant(unit, slot)
        return cycle

    def slot(self, unit: Unit, cycle: int) -> int:
        """The first cycle from `cycle` on at which `unit` accepts an instruction."""
        pipes = self.pipes
        if unit is _MATRIX:
            return max(cycle, pipes.matrix_free, pipes.valu_free, pipes.transcendental_free)
        if unit.is_vector:
            return pipes.valu_slot(max(cycle, pipes.transcendental_free) if unit is _TRANSCENDENTAL else cycle)
        return cycle if unit is _SALU else max(cycle, self._queues[unit].opens)

    def drained(self, counter: Counter, outstanding: int) -> int:
        """When at most `outstanding` operations of a counter remain."""
        pending = self.retirements[counter]
        return pending[-outstanding - 1] if len(pending) > outstanding else 0

    def issue_at(self, operation: Operation, cycle: int) -> None:
        """Issue `operation` at the cycle that `earliest` gave for it."""
        unit, done = operation.unit, cycle + operation.latency
        if unit is not _SALU:
            if unit.is_vector:
                self._occupy_alu(operation, cycle)
                retires = cycle + self.timing.retire_factor * operation.latency
            else:
                done = retires = self._queues[unit].request(operation, cycle)
            pending = self._counted[unit]
            pending.append(max(retires, pending[-1]) if pending else retires)
        for register in operation.writes:
            self.ready[register], self._written_by[register] = done, unit
        self.now = cycle + operation.issue_cycles

    def _occupy_alu(self, operation: Operation, cycle: int) -> None:
        pipes, timing = self.pipes, self.timing
        late = timing.access_after_matrix if operation.unit is _MATRIX else timing.access_after_valu
        if late and operation.issue_cycles:
            self._may_access = max(self._may_access, cycle + operation.issue_cycles + late)
        if operation.writes_sgpr:
            self._may_compute = cycle + timing.salu_after_sgpr_write
        if operation.unit is _MATRIX:
            pipes.shadow = operation.shadow or closed_cycles(self.timing, "", operation.latency)
            pipes.shadow_start, pipes.shadow_end = cycle, cycle + len(pipes.shadow)
            pipes.matrix_free = cycle + operation.latency
            return
        pipes.valu_free = cycle + operation.valu_cycles
        if operation.unit is _TRANSCENDENTAL:
            pipes.transcendental_free = cycle + operation.busy
            if cycle < pipes.shadow_end:
                pipes.valu_free = max(pipes.valu_free, pipes.transcendental_free)
        if operation.holds_scalar:
            self._scalar_free = max(self._scalar_free, cycle + operation.latency)

    def _occupant(self, unit: Unit, slot: int) -> Cause:
        if unit is _MATRIX and slot == self.pipes.matrix_free:
            return Cause.MATRIX
        if unit.is_vector:
            return Cause.VALU
        return Cause.LDS_QUEUE if unit is _LDS else Cause.MEMORY_QUEUE


def _waiting_for(producer: Unit) -> Cause:
    if producer.is_memory:
        return Cause.LDS_WAIT if producer is _LDS else Cause.MEMORY_WAIT
    return Cause.DEPENDENCE
