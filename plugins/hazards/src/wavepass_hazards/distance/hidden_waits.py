"""Missing waits that timing hides, as they are in many of AMD's hand-written kernels for CDNA.

No wait is missing any the less for it, and a slow access can still expose it. But what does not go wrong when the
access takes its usual time is a warning, which sets it apart from what goes wrong on every run.
"""

import heapq
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import takewhile

import attrs

from wavepass.asm import Block, Function, Instruction, Point
from wavepass_hazards.distance.spacing import wait_states
from wavepass_hazards.families.rules import Family
from wavepass_hazards.families.signatures import signature_of
from wavepass_hazards.paths.in_flight import InFlight, Pending

_CYCLES_A_STATE = 4
_PADDING = ("s_waitcnt", "s_nop")


@attrs.define(slots=False)
class HiddenWaits:
    function: Function
    family: Family

    def excuse(self, instruction: Instruction, awaited: Sequence[Pending], flight: InFlight) -> str:
        """Why timing hides that `instruction` does not wait for the newest of `awaited`; nothing if it does not."""
        newest = min(awaited, key=lambda each: each.count)
        if not (latency := newest.queue.usual_latency) or self.follows_wait(instruction, newest.queue.counter):
            return ""
        if all(self.is_far(first, instruction, latency) for first in {each.instruction for each in awaited}):
            return f"the code between takes at least {latency} cycles, in which the access usually finishes"
        if all(each.tag not in instruction.reads for each in awaited) and self._dies_first(
            instruction, awaited, flight
        ):
            return "the new value is used up before the wait for the access, which may well finish later"
        return ""

    def is_far(self, first: Instruction, second: Instruction, cycles: int) -> bool:
        """On every path, either by the instructions' issue or by the matrix pipe's time."""
        costs = (wait_states, lambda each: self.family.passes_of(signature_of(each)))
        return any(not self._reaches(first, second, cost, cycles // _CYCLES_A_STATE) for cost in costs)

    def _reaches(self, first: Instruction, second: Instruction, cost: Callable[[Instruction], int], limit: int) -> bool:
        start = self._points[first]
        waiting, entered = [(0, 0, start.block, start.index + 1)], set[Block]()
        while waiting:
            time, _, block, begin = heapq.heappop(waiting)
            for index in range(begin, len(block.instructions)):
                if time >= limit:
                    break
                if block.instructions[index] is second:
                    return True
                time += cost(block.instructions[index])
            for successor in self._edges[block] if time < limit else ():
                if successor not in entered:
                    entered.add(successor)
                    heapq.heappush(waiting, (time, len(entered), successor, 0))
        return False

    def _dies_first(self, instruction: Instruction, awaited: Sequence[Pending], flight: InFlight) -> bool:
        """The registers are dead by the wait in this block that finishes the access, before its usual time is up."""
        start, flight, registers = self._points[instruction], flight.copy(), [each.tag for each in awaited]
        end = start.index + max(each.queue.usual_latency for each in awaited) // _CYCLES_A_STATE
        for index in range(start.index, min(end, len(start.block.instructions))):
            flight.count(later := start.block.instructions[index])
            if not flight.holders(registers, ()):
                is_soon = not any(self.is_far(each.instruction, later, each.queue.usual_latency) for each in awaited)
                return is_soon and not any(self._is_read(each, Point(start.block, index)) for each in registers)
        return False

    def _is_read(self, register: str, start: Point) -> bool:
        """By name. `Liveness` would take every `s_setvskip` for a read of it."""
        waiting, entered = [start], set[Block]()
        while waiting:
            point = waiting.pop()
            code = point.block.instructions[point.index :]
            user = next((each for each in code if register in each.reads or register in each.writes), None)
            if user and register in user.reads:
                return True
            fresh = set() if user else set(self._edges[point.block]) - entered
            entered |= fresh
            waiting += [Point(block, 0) for block in fresh]
        return False

    def follows_wait(self, instruction: Instruction, counter: str) -> bool:
        """A wait directly above it was meant for it, and has the wrong count."""
        point = self._points[instruction]
        code = (point.block.instructions[index] for index in reversed(range(point.index)))
        above = takewhile(lambda each: each.opcode in _PADDING, code)
        return any(counter in self.family.counting.waits(each) for each in above)

    @cached_property
    def _points(self) -> dict[Instruction, Point]:
        blocks = self.function.blocks
        return {each: Point(block, index) for block in blocks for index, each in enumerate(block.instructions)}

    @cached_property
    def _edges(self) -> dict[Block, list[Block]]:
        return self.function.edges()
