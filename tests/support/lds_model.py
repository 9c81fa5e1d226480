"""The races of a random kernel by brute force: every wave, every pair of accesses, every trip count up to a bound.

It runs the kernel's tree of statements, never its assembly, so it shares nothing with the checker.
"""

from dataclasses import dataclass
from itertools import product

from lds_kernels import BUFFER, PART, Touch, lanes_of

NEVER = 1 << 30
MOST_TRIPS = 9


@dataclass
class Event:
    wave: int
    kind: str
    bytes: range
    time: int
    signalled: int
    passed: int
    finished_at: int = NEVER
    signalled_when_finished: int = NEVER


def races(kernel):
    """The kinds of the earlier accesses of all races, such as {"read", "copy"}."""
    found = set()
    for trips, flag in product(range(MOST_TRIPS + 1), (0, 1)):
        events = [event for wave in range(kernel.waves) for event in _Wave(kernel, wave, trips, flag).events]
        found |= {first.kind for first, second in product(events, events) if _is_race(first, second)}
    return found


def _is_race(first, second):
    if first.bytes.start >= second.bytes.stop or second.bytes.start >= first.bytes.stop:
        return False
    if first.kind == second.kind == "read":
        return False
    if first.wave != second.wave:
        return first.signalled < second.passed <= first.signalled_when_finished
    is_own_copy = first.kind in ("copy", "tensor") and second.kind in ("read", "write")
    return is_own_copy and first.time < second.time < first.finished_at


class _Wave:
    def __init__(self, kernel, number, trips, flag):
        self.kernel, self.number, self.trips, self.flag = kernel, number, trips, flag
        self.events, self.queues = [], {"lds": [], "copy": [], "tensor": []}
        self.time = self.signalled = self.passed = self.turns = 0
        self.run(kernel.body)

    def run(self, statements):
        for statement in statements:
            self.time += 1
            match statement:
                case Touch():
                    self.touch(statement)
                case ("wait", queue, count):
                    self.wait(queue, count)
                case ("load",) if lanes_of(self.kernel.cpu) == 64:
                    self.queues["copy"].append(None)
                case ("signal",):
                    self.signalled += 1
                case ("meet",):
                    self.passed += 1
                case ("turn",):
                    self.turns += 1
                case ("loop", body):
                    self.run(body * self.trips)
                case ("if flag", body) if self.flag:
                    self.run(body)
                case ("if wave", number, body) if number == self.number:
                    self.run(body)

    def touch(self, touch):
        buffer = (self.turns + touch.ahead) % self.kernel.ring
        start = buffer * BUFFER + (self.number ^ touch.partner) * PART + touch.offset
        size = 128 if touch.kind == "tensor" else 4 * min(touch.lanes, lanes_of(self.kernel.cpu))
        event = Event(self.number, touch.kind, range(start, start + size), self.time, self.signalled, self.passed)
        self.events.append(event)
        self.queues.get(touch.kind, self.queues["lds"]).append(event)
        # A full counter stalls the wave.
        self.wait("lds", 15 if lanes_of(self.kernel.cpu) == 64 else 63)

    def wait(self, queue, count):
        while len(self.queues[queue]) > count:
            if event := self.queues[queue].pop(0):
                event.finished_at, event.signalled_when_finished = self.time + 0.5, self.signalled
