"""What LLVM's back end adds to code that has no waits yet, replayed on the timing model.

Before an instruction it may emit:
- `s_wait_*cnt`, if it touches a register that a load has yet to fill;
- `s_wait_alu depctr_va_vdst`, if it is a memory instruction and a vector instruction that has not retired wrote one
  of its registers or read one that it will fill (expert scheduling mode);
- `s_wait_alu depctr_vm_vsrc`, if it overwrites a register that a memory instruction may not have read yet;
- `v_nop`, until enough vector instructions lie between it and a WMMA or transcendental that shares a register;
- `s_set_vgpr_msb`, if its operands lie in other banks of 256 VGPRs than the last instruction's.
"""

from collections.abc import Sequence

import attrs

from wavepass.targets.timing import Timing, Unit
from wavepass.targets.wave import Operation, Wave

_VALU, _LAST_VECTOR, _SALU = Unit.VALU, Unit.TRANSCENDENTAL, Unit.SALU
_VA_VDST_FIELD = 14
"""The most that `va_vdst(N)` can leave outstanding."""


@attrs.define(eq=False)
class Hazards:
    """How one operation relates to others, named by index. Each stands for that operation's latest execution."""

    inputs: list[int] = attrs.Factory(list)
    loads: list[int] = attrs.Factory(list)
    vector_users: list[int] = attrs.Factory(list)
    memory_readers: list[int] = attrs.Factory(list)
    spacing: list[tuple[int, int]] = attrs.Factory(list)
    """Operations, each with how many vector instructions must follow it first."""
    banks: tuple[int | None, ...] = ()
    """The bank of each operand slot; None where any will do."""

    def follow(self, operation: Operation, source: int, earlier: Operation, *, reads: bool, wrote: bool) -> None:
        """Note that `operation` reads or overwrites a VGPR that `earlier` wrote or read."""
        if earlier.unit > _SALU:
            if not wrote:
                self.memory_readers.append(source)
            elif reads or earlier.unit is not operation.unit:
                self.loads.append(source)
        elif operation.unit > _SALU:
            if earlier.unit <= _LAST_VECTOR:
                self.vector_users.append(source)
        else:
            if reads:
                self.inputs.append(source)
            if operation.unit is _VALU or operation.unit is _LAST_VECTOR:
                if earlier.unit is Unit.MATRIX:
                    self.spacing.append((source, 1 if earlier.latency < 8 else earlier.latency // 2))
                elif earlier.unit is _LAST_VECTOR and operation.unit is _VALU and (reads or not wrote):
                    self.spacing.append((source, 1))


class BackEnd:
    """Issues operations on a `Wave`, each after the instructions that LLVM would put before it."""

    def __init__(self, timing: Timing, operations: Sequence[Operation], hazards: Sequence[Hazards]) -> None:
        self.wave = Wave(timing)
        self.operations = operations
        self.hazards = hazards
        self.vector_count = 0
        """How many vector instructions have issued, `v_nop` included."""
        self.awaited = dict.fromkeys(Unit, 0)
        """For each counter, how many of its operations a wait has already covered."""
        self._done = [0] * len(operations)
        self._rank = [0] * len(operations)
        self._vector_rank = [-(1 << 30)] * len(operations)
        self._memory_rank = [0] * len(operations)
        self._memory_count = self._sources_read = 0
        self._banks: list[int | None] = [0, 0, 0, 0]

    def needs(self, index: int) -> tuple[int, list[tuple[Unit, int]], int]:
        """When its inputs arrive; the counts it must await; and the `vector_count` it must not precede."""
        hazards, operation, rank = self.hazards[index], self.operations[index], self._rank
        arrival = max([self._done[source] for source in hazards.inputs], default=0)
        counts: dict[Unit, int] = {}
        for source in hazards.loads:
            counter = self.operations[source].unit
            counts[counter] = max(counts.get(counter, 0), rank[source])
        if hazards.vector_users:
            counts[_VALU] = max([rank[source] for source in hazards.vector_users])
        for counter, outstanding in operation.waits:
            counts[counter] = len(self.wave.retirements[counter]) - outstanding
        waits = [(counter, count) for counter, count in counts.items() if count > self.awaited[counter]]
        return arrival, waits, max([self._vector_rank[source] + gap for source, gap in hazards.spacing], default=0)

    def issue(self, index: int) -> int:
        """Issue an operation, and return its cycle. One with no issue cycles, such as a fence, is only its waits."""
        wave, operation, hazards = self.wave, self.operations[index], self.hazards[index]
        arrival, waits, vector_count = self.needs(index)
        for counter, count in waits:
            retirements = wave.retirements[counter]
            self.awaited[counter] = count = max(count, len(retirements) - _VA_VDST_FIELD) if counter is _VALU else count
            wave.now = max(wave.now, retirements[count - 1]) + (not operation.waits or not operation.issue_cycles)
        if hazards.memory_readers:
            self._await_sources(hazards.memory_readers, is_free=any(counter is _VALU for counter, _ in waits))
        while self.vector_count < vector_count:
            wave.now = wave.valu_free = wave.slot(_VALU, wave.now) + 1
            self.vector_count += 1
        if hazards.banks:
            self._select_banks(hazards.banks)
        if not operation.issue_cycles:
            return wave.now
        cycle, unit = wave.issue(operation, arrival), operation.unit
        self._done[index] = wave.now - 1 + operation.latency
        if unit <= _LAST_VECTOR:
            self.vector_count += 1
            self._vector_rank[index], self._rank[index] = self.vector_count, len(wave.retirements[_VALU])
        elif unit is not _SALU:
            self._memory_count += 1
            self._memory_rank[index], self._rank[index] = self._memory_count, len(wave.retirements[unit])
        return cycle

    def _await_sources(self, readers: Sequence[int], *, is_free: bool) -> None:
        pending = (source for source in readers if self._rank[source] > self.awaited[self.operations[source].unit])
        latest = max((self._memory_rank[source] for source in pending), default=0)
        if latest > self._sources_read:
            self._sources_read = latest
            self.wave.now += not is_free

    def _select_banks(self, banks: Sequence[int | None]) -> None:
        wanted = [old if new is None else new for old, new in zip(self._banks, banks, strict=True)]
        if wanted != self._banks:
            self._banks = wanted
            self.wave.now += 1
