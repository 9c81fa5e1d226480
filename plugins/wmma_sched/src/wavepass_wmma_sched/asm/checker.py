"""Checking rescheduled assembly against the original, with no knowledge of how it was scheduled or renamed.

Both run on symbolic values. They agree if every branch tests the same value, the registers that are needed afterwards
hold the same, and each memory access has the same operands and comes after the same accesses, of which at least the
same have finished. No register may be touched while a load is still to fill it. Wait states are not checked here.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from wavepass import asm
from wavepass.targets import Flow, Unit
from wavepass_wmma_sched.asm.queues import CONFLICTS, QUEUES
from wavepass_wmma_sched.asm.statements import Access, access_of
from wavepass_wmma_sched.asm.surroundings import Boundary
from wavepass_wmma_sched.asm.symbolic import Registers
from wavepass_wmma_sched.checking import IllegalScheduleError

_COUNT = re.compile(r"(vm|lgkm)cnt\((\d+)\)")

Blocks = Sequence[Sequence[asm.Instruction]]


def check_blocks(old: Sequence[asm.Instruction], new: Blocks, boundary: Boundary) -> None:
    """Raise `IllegalScheduleError` unless `new` does what `old` does. It is one block, or a rotated loop's three."""
    first, *rest = new
    for trips in (1, 2) if rest else (1,):
        before, after = _Machine(boundary), _Machine(boundary)
        before.run(each for _ in range(trips) for each in old)
        after.run(each for block in (first, *rest[: trips - 1], *rest[1:]) for each in block)
        if after.conditions != before.conditions:
            raise IllegalScheduleError("the branch sees another value")
        if after.priority != before.priority:
            raise IllegalScheduleError("the wave's priority is another afterwards")
        if after.events != before.events:
            raise IllegalScheduleError("memory is accessed with other operands, or in another order")
        if not all(after.unfinished[event] <= before.unfinished[event] for event in after.events):
            raise IllegalScheduleError("an access may still be in flight where the input had waited for it")
        if not all(_ends_with(before.queues[queue], requests) for queue, requests in after.queues.items()):
            raise IllegalScheduleError("other accesses are in flight at the end")
        if changed := [each for each in boundary.live_out if after.registers[each] != before.registers[each]]:
            raise IllegalScheduleError(f"{min(changed)} holds another value afterwards")


def _ends_with(whole: Sequence[object], end: Sequence[object]) -> bool:
    return not end or whole[-len(end) :] == end


class _Machine:
    def __init__(self, boundary: Boundary) -> None:
        self.registers = Registers(boundary.constants)
        self.conditions: list[object] = []
        self.priority = "0"
        self.events: set[int] = set()
        self.unfinished: dict[int, set[int]] = {}
        """At each event, the conflicting ones that are in flight."""
        self.queues = {
            queue: [(hash((queue, at)), each.accesses, each.registers) for at, each in enumerate(requests)]
            for queue, requests in boundary.in_flight.items()
        }
        self._filling = {name for requests in self.queues.values() for _, _, names in requests for name in names}
        self._sums: dict[Access, int] = defaultdict(int)
        self._counts = Counter[int]()

    def run(self, code: Iterable[asm.Instruction]) -> None:
        for instruction in code:
            if instruction.opcode == "s_waitcnt":
                self._wait(instruction)
            elif instruction.opcode == "s_setprio":
                self.priority = instruction.arguments.strip()
            elif instruction.flow is not Flow.NEXT:
                self.conditions.append([self.registers[name] for name in instruction.reads])
            elif instruction.opcode != "s_nop":
                self._execute(instruction)

    def _execute(self, instruction: asm.Instruction) -> None:
        # A queue fills its own registers in order.
        touched = instruction.reads if instruction.unit in QUEUES else (*instruction.reads, *instruction.writes)
        if not self._filling.isdisjoint(touched):
            raise IllegalScheduleError(f"'{instruction.text.strip()}' does not wait for a load")
        if (access := access_of(instruction)) is Access.NONE:
            self.registers.compute(instruction)
            return
        conflicts = CONFLICTS[access]
        identity = hash((self.registers.inputs(instruction, access), sum(self._sums[each] for each in conflicts)))
        self._counts[identity] += 1
        event = hash((identity, self._counts[identity]))
        self.events.add(event)
        self._sums[access] += event
        self.registers.receive(instruction, identity)
        # The LDS serves a wave's accesses in order.
        others = (each for queue, each in self.queues.items() if not queue is instruction.unit is Unit.LDS)
        self.unfinished[event] = {other for requests in others for other, kinds, _ in requests if kinds & conflicts}
        if queue := QUEUES.get(instruction.unit):
            self.queues[queue].append((event, frozenset([access]), frozenset(instruction.writes)))
            self._filling.update(instruction.writes)

    def _wait(self, wait: asm.Instruction) -> None:
        for counter, count in _COUNT.findall(wait.arguments):
            queues = (Unit.LOAD,) if counter == "vm" else (Unit.LDS,) if int(count) else (Unit.LDS, Unit.SCALAR_MEMORY)
            for requests in map(self.queues.__getitem__, queues):
                del requests[: max(0, len(requests) - int(count))]
        self._filling = {name for requests in self.queues.values() for _, _, names in requests for name in names}
