"""What LLVM's gfx125x back end adds to code that has no waits yet, replayed on the timing model.

Before an instruction it may emit:
- `s_wait_*cnt`, if it touches a register that a load has yet to fill;
- `s_wait_alu depctr_va_vdst`, if it is a memory instruction and a vector instruction that has not retired wrote one
  of its registers or read one that it will fill (expert scheduling mode). WMMAs, transcendentals and other VALU
  instructions retire out of order with each other, so once two kinds have issued, the next such wait drains them all;
- `s_wait_alu depctr_vm_vsrc`, if it overwrites a register that a memory instruction may not have read yet;
- `v_nop`, until enough vector instructions lie between it and a WMMA or transcendental that shares a register;
- `s_set_vgpr_msb`, if its operands lie in other banks of 256 VGPRs than the last instruction's.
"""

from collections.abc import Sequence

import attrs

from wavepass.machine.operation import Operation
from wavepass.machine.wave import Wave
from wavepass.targets import Counter, Timing, Unit

_VALU, _TRANSCENDENTAL, _VA_VDST = Unit.VALU, Unit.TRANSCENDENTAL, Counter.VA_VDST
_VA_VDST_FIELD = 14
"""The most that `va_vdst(N)` can leave outstanding."""

Needs = tuple[int, dict[Counter, int], int, int]
"""What an operation waits for: the cycle its inputs arrive, the count of each memory counter, how many vector
instructions must have retired, and the `vector_count` that it must not precede."""


@attrs.define(eq=False)
class Hazards:
    """How one operation relates to others, named by index. Each stands for that operation's latest execution."""

    inputs: list[int] = attrs.Factory(list)
    loads: list[int] = attrs.Factory(list)
    vector_users: list[int] = attrs.Factory(list)
    memory_readers: list[int] = attrs.Factory(list)
    spacing: list[tuple[int, int]] = attrs.Factory(list)
    """Operations, each with how many vector instructions must follow it first."""
    bank_mask: int = 0
    """Two bits for each slot that holds a VGPR: three sources, then the result, as in `s_set_vgpr_msb`."""
    banks: int = 0

    def copy(self) -> "Hazards":
        lists = self.inputs, self.loads, self.vector_users, self.memory_readers
        inputs, loads, vector_users, memory_readers = map(list, lists)
        return Hazards(inputs, loads, vector_users, memory_readers, list(self.spacing), self.bank_mask, self.banks)

    def follow(self, operation: Operation, source: int, earlier: Operation, *, reads: bool, wrote: bool) -> None:
        """Note that `operation` reads or overwrites a VGPR that `earlier` wrote or read."""
        if earlier.unit.is_memory:
            if not wrote:
                self.memory_readers.append(source)
            elif reads or earlier.unit is not operation.unit:
                self.loads.append(source)
        elif operation.unit.is_memory:
            if earlier.unit.is_vector:
                self.vector_users.append(source)
        else:
            if reads:
                self.inputs.append(source)
            if operation.unit is _VALU or operation.unit is _TRANSCENDENTAL:
                if earlier.unit is Unit.MATRIX:
                    self.spacing.append((source, Timing.matrix_spacing(earlier.latency)))
                elif earlier.unit is _TRANSCENDENTAL and operation.unit is _VALU and (reads or not wrote):
                    self.spacing.append((source, 1))


class BackEnd:
    """Issues operations on a `Wave`, each after the instructions that LLVM would put before it."""

    def __init__(self, timing: Timing, operations: Sequence[Operation], hazards: Sequence[Hazards]) -> None:
        self.wave = Wave(timing)
        self.operations = operations
        self.hazards = hazards
        self.vector_count = 0
        """How many vector instructions have issued, `v_nop` included."""
        self.vector_kinds: set[Unit] = set()
        """The units that have issued since `va_vdst` was last drained."""
        self.awaited = dict.fromkeys(self.wave.retirements, 0)
        """For each counter, how many of its operations a wait has already covered."""
        self.rank = [0] * len(operations)
        """For each operation, the count of its counter just after it last issued."""
        self.banks = 0
        """The mode that `s_set_vgpr_msb` last set."""
        self._counters = {
            index: counter for index, each in enumerate(operations) if (counter := timing.counters.of(each.unit))
        }
        self._done = [0] * len(operations)
        self._vector_rank = [-(1 << 30)] * len(operations)
        self._memory_rank = [0] * len(operations)
        self._memory_count = self._sources_read = 0

    def needs(self, index: int) -> Needs:
        hazards, rank = self.hazards[index], self.rank
        arrival = retired = vector_count = 0
        for source in hazards.inputs:
            if self._done[source] > arrival:
                arrival = self._done[source]
        for source in hazards.vector_users:
            if rank[source] > retired:
                retired = rank[source]
        for source, gap in hazards.spacing:
            if self._vector_rank[source] + gap > vector_count:
                vector_count = self._vector_rank[source] + gap
        counts: dict[Counter, int] = {}
        for source in hazards.loads:
            if rank[source] > counts.get(counter := self._counters[source], self.awaited[counter]):
                counts[counter] = rank[source]
        for counter, outstanding in self.operations[index].waits:
            if (count := len(self.wave.retirements[counter]) - outstanding) > self.awaited[counter]:
                counts[counter] = count
        return arrival, counts, retired, vector_count

    def covered_by_wait(self, retired: int) -> int:
        """How many vector instructions a wait for the first `retired` of them really covers."""
        issued = len(self.wave.retirements[_VA_VDST])
        return issued if len(self.vector_kinds) > 1 else max(retired, issued - _VA_VDST_FIELD)

    def forecast(self, index: int, needs: Needs, retired: int = 0) -> tuple[int, int]:
        """About when an operation would issue if it came next, and the cycles of what would be put before it."""
        wave, hazards = self.wave, self.hazards[index]
        arrival, counts, must_retire, vector_count = needs
        begin, added = wave.now, max(0, vector_count - self.vector_count)
        for counter, count in counts.items():
            if count > self.awaited[counter]:
                begin, added = max(begin, wave.retirements[counter][count - 1]), added + 1
        if (retired := max(retired, must_retire)) > self.awaited[_VA_VDST]:
            begin, added = max(begin, wave.retirements[_VA_VDST][self.covered_by_wait(retired) - 1]), added + 1
        added += bool((self.banks ^ hazards.banks) & hazards.bank_mask)
        operation, added = self.operations[index], added * wave.timing.issue
        closed_until = wave.pipes.shadow_end if operation.excludes_matrix else 0
        return wave.slot(operation.unit, max(begin + added, arrival, closed_until)), added

    def issue(self, index: int, retired: int = 0, needs: Needs | None = None) -> int:
        """Issue an operation, after at least `retired` vector instructions have retired, and return its cycle.

        One with no issue cycles, such as a fence, is only its waits. `needs` saves working them out again.
        """
        wave, operation, hazards = self.wave, self.operations[index], self.hazards[index]
        turn = wave.timing.issue
        arrival, counts, must_retire, vector_count = needs or self.needs(index)
        for counter, count in counts.items():
            if count > self.awaited[counter]:
                self.awaited[counter] = count
                is_inserted = not operation.waits or not operation.issue_cycles
                wave.now = max(wave.now, wave.retirements[counter][count - 1]) + is_inserted * turn
        if retired > must_retire:
            must_retire = retired
        if waits_for_alu := must_retire > self.awaited[_VA_VDST]:
            self._await_vectors(must_retire)
        if hazards.memory_readers:
            self._await_sources(hazards.memory_readers, is_free=waits_for_alu)
        while self.vector_count < vector_count:
            wave.now = wave.pipes.valu_free = wave.slot(_VALU, wave.now) + turn
            self.vector_count += 1
        if switch := (self.banks ^ hazards.banks) & hazards.bank_mask:
            self.banks ^= switch
            wave.now += turn
        if not operation.issue_cycles:
            return wave.now
        cycle, unit = wave.issue(operation, arrival), operation.unit
        self._done[index] = cycle + max(0, operation.issue_cycles - turn) + operation.latency
        if unit.is_vector:
            self.vector_count += 1
            self.vector_kinds.add(unit)
            self._vector_rank[index], self.rank[index] = self.vector_count, len(wave.retirements[_VA_VDST])
        elif unit.is_memory:
            self._memory_count += 1
            self._memory_rank[index] = self._memory_count
            self.rank[index] = len(wave.retirements[self._counters[index]])
        return cycle

    def _await_vectors(self, retired: int) -> None:
        retirements = self.wave.retirements[_VA_VDST]
        self.awaited[_VA_VDST] = covered = self.covered_by_wait(retired)
        self.wave.now = max(self.wave.now, retirements[covered - 1]) + self.wave.timing.issue
        if covered == len(retirements):
            self.vector_kinds.clear()

    def _await_sources(self, readers: Sequence[int], *, is_free: bool) -> None:
        latest = 0
        for source in readers:
            if self._memory_rank[source] > latest and self.rank[source] > self.awaited[self._counters[source]]:
                latest = self._memory_rank[source]
        if latest > self._sources_read:
            self._sources_read = latest
            self.wave.now += 0 if is_free else self.wave.timing.issue
