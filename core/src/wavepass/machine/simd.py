"""The timing simulator: all the waves that are resident on one SIMD, going round one loop.

The waves share the matrix pipe and the VALU, and where the timing has a `bandwidth` the LDS and the memory path too.
Of those that are ready, `s_setprio` decides which issues, and then age. The waves of a workgroup meet at its barriers.
"""

from collections.abc import Hashable, Sequence
from heapq import heappop, heappush
from itertools import accumulate

import attrs

from wavepass.machine.operation import Cause, Operation
from wavepass.machine.pipes import Pipes
from wavepass.machine.stalls import Issue, Run
from wavepass.machine.wave import Wave
from wavepass.targets import Timing, Unit

TRIPS = (4, 12)
"""To warm up, and to measure. Where a queue is the limit, trips alternate with a period of two or three."""


@attrs.frozen
class Residents:
    """The waves on a SIMD."""

    waves: int = 1
    together: int = 1
    """How many of them belong to one workgroup."""
    ping_pong: bool = False
    """The second half of each workgroup has passed one barrier more, so the halves run different phases."""


def simulate(
    code: Sequence[Operation],
    timing: Timing,
    residents: Residents | None = None,
    *,
    is_loop: bool = True,
    trips: tuple[int, int] = TRIPS,
) -> Run:
    """Run a loop's trip in its steady state. Code that is no loop is run once, by one wave."""
    simd = _Simd(_linked(code, is_loop=is_loop), timing, residents if residents and is_loop else Residents())
    bound, floor = sum(each.latency for each in code if each.unit is Unit.MATRIX), _floor(code, timing)
    if is_loop:
        start, work_before = simd.run(trips[0])
        end, work = simd.run(sum(trips))
        cycles = (end - start) * (bound or len(code)) / max(1, work - work_before)
    else:
        simd.run(1)
        start, end = 0, simd.residents[0].wave.finished
        cycles = end
    issues = [resident.issues for resident in simd.residents]
    return Run(float(max(cycles, floor)), bound, floor, code, issues, (start, end))


def _floor(code: Sequence[Operation], timing: Timing) -> int:
    matrix = valu = lds = requests = size = 0
    for operation in code:
        if operation.unit is Unit.MATRIX:
            matrix += operation.latency
            valu += sum(map(bool, (operation.shadow or ())[: operation.latency]))
        elif operation.unit.is_vector:
            matrix += operation.valu_cycles * operation.excludes_matrix
            valu += operation.valu_cycles
        elif operation.unit is Unit.LDS:
            lds += operation.busy
        elif operation.unit is not Unit.SCALAR_MEMORY:
            requests, size = requests + operation.busy, size + operation.size
    transfers = (lds, requests, size * timing.bandwidth.cycles_per_kib // 1024) if timing.bandwidth else (lds,)
    return max(matrix, valu, *transfers)


def producers(code: Sequence[Operation], *, is_loop: bool = True) -> list[list[int]]:
    """For each operation, those that last wrote what it reads: in this trip, or else in the one before."""
    writer: dict[Hashable, int] = {}
    found: list[list[int]] = []
    for _ in range(1 + is_loop):
        found = []
        for index, operation in enumerate(code):
            found.append(list({writer[register]: None for register in operation.reads if register in writer}))
            writer.update(dict.fromkeys(operation.writes, index))
    return found


def _linked(code: Sequence[Operation], *, is_loop: bool) -> list[Operation]:
    """With producers in place of registers, and only those that can be late: an operand may span 32 registers."""
    starts = [0, *accumulate(operation.issue_cycles for operation in code)]

    def may_be_late(source: int, reader: int) -> bool:
        distance = starts[reader] - starts[source] + (starts[-1] if source >= reader else 0)
        return code[source].unit.is_memory or distance < code[source].latency

    sources = producers(code, is_loop=is_loop)
    reads = [[source for source in each if may_be_late(source, reader)] for reader, each in enumerate(sources)]
    awaited = {source for each in reads for source in each}
    return [
        attrs.evolve(operation, reads=reads[index], writes=(index,) if index in awaited else ())
        for index, operation in enumerate(code)
    ]


@attrs.define(eq=False)
class _Resident:
    wave: Wave
    age: int
    workgroup: list["_Resident"]
    issues: list[Issue] = attrs.Factory(list)
    priority: int = 0
    is_parked: bool = False


class _Simd:
    def __init__(self, code: Sequence[Operation], timing: Timing, residents: Residents) -> None:
        self.code, self.timing = code, timing
        pipes = Pipes(timing)
        has_matrix = any(operation.unit is Unit.MATRIX for operation in code)
        self.work = [operation.latency * (operation.unit is Unit.MATRIX) if has_matrix else 1 for operation in code]
        # What no other wave can notice need not wait for its turn. The last operation is where time is taken.
        self.takes_turns = [operation.unit.is_vector or operation.unit in pipes.shared for operation in code[:-1]]
        self.takes_turns.append(True)
        self.now = self.work_done = 0
        self.residents: list[_Resident] = []
        self.turns: list[tuple[int, int, int]] = []
        """A heap. Each wave that is not parked is there, with a cycle before which it cannot issue."""
        has_barrier = any(operation.spent_on is Cause.BARRIER for operation in code)
        workgroups: dict[int, list[_Resident]] = {}
        for age in range(residents.waves):
            group, place = divmod(age, residents.together)
            resident = _Resident(Wave(timing, pipes), age, workgroups.setdefault(group, []))
            resident.wave.now = group * timing.stagger
            resident.is_parked = residents.ping_pong and has_barrier and 2 * place >= residents.together
            resident.workgroup.append(resident)
            self.residents.append(resident)
            if not resident.is_parked:
                heappush(self.turns, self._turn(resident, resident.wave.now))

    def run(self, trips: int) -> tuple[int, int]:
        """Go on until the oldest wave has made so many trips. Returns the time, and the work done by all."""
        oldest, goal = self.residents[0], trips * len(self.code)
        while len(oldest.issues) < goal:
            not_before, _, age = heappop(self.turns)
            self._advance(self.residents[age], not_before)
        return self.now, self.work_done

    def _advance(self, resident: _Resident, not_before: int) -> None:
        """Issue a wave's operations until it is another's turn, or its trip ends."""
        wave, issues, turns = resident.wave, resident.issues, self.turns
        for index in range(len(issues) % len(self.code), len(self.code)):
            operation = self.code[index]
            cycle = wave.earliest(operation, not_before)
            if self.takes_turns[index] and turns and cycle >= turns[0][0]:
                turn = self._turn(resident, cycle)
                if turn > turns[0]:
                    heappush(turns, turn)
                    return
            issues.append((wave.now, cycle, wave.cause))
            wave.issue_at(operation, cycle)
            self.now, self.work_done = cycle, self.work_done + self.work[index]
            if operation.priority is not None:
                resident.priority = operation.priority
            if operation.spent_on is Cause.BARRIER:
                self._arrive(resident)
                return
        heappush(turns, self._turn(resident, wave.now))

    def _arrive(self, resident: _Resident) -> None:
        resident.is_parked = True
        if all(member.is_parked for member in resident.workgroup):
            release = max(member.wave.now for member in resident.workgroup) - self.timing.issue + self.timing.barrier
            for member in resident.workgroup:
                member.is_parked, member.wave.now = False, release
                heappush(self.turns, self._turn(member, release))

    def _turn(self, resident: _Resident, cycle: int) -> tuple[int, int, int]:
        return cycle, -resident.priority, resident.age
