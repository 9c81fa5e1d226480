"""Keeping each debug value where its registers hold what they held in the input.

A debug value orders nothing. It travels with the instruction before it, unless that takes it across a write of a
register that it names: then it follows the write it saw, or says that the variable is unavailable.
"""

from collections import defaultdict
from collections.abc import Iterable

from wavepass.mir import Instruction
from wavepass_wmma_sched.mir.graph import MirGraph
from wavepass_wmma_sched.schedule.result import Schedule

_Time = tuple[int, int, int]
"""A trip, a position in the schedule, and a position within the node."""


class DebugValues:
    def __init__(self, schedule: Schedule[MirGraph]) -> None:
        self._moved: set[Instruction] = set()
        self._lost: set[Instruction] = set()
        self._followers: dict[Instruction, list[Instruction]] = defaultdict(list)
        self._graph = graph = schedule.staged.graph
        self._times = _times(schedule)
        self._in_side_blocks = {
            each for node in graph.nodes if node.gate for side in node.gate.side_blocks for each in side.instructions
        }
        code = [each for block in graph.region.blocks for each in block.instructions]
        writers: dict[str, list[tuple[int, Instruction]]] = defaultdict(list)
        for index, instruction in enumerate(code):
            for operand in instruction.operands:
                if operand.is_def:
                    writers[operand.register].append((index, instruction))
        for index, instruction in enumerate(code):
            if instruction.is_debug:
                writes = [write for operand in instruction.operands for write in writers.get(operand.register, ())]
                earlier = [writer for at, writer in writes if at < index]
                self._place(instruction, earlier, [writer for at, writer in writes if at > index])

    def repaired(self, originals: Iterable[Instruction], code: Iterable[Instruction]) -> list[Instruction]:
        """`code`, which stands for `originals` one for one, with the debug values that belong in it."""
        result = []
        for original, instruction in zip(originals, code, strict=True):
            if original in self._lost:
                result.append(instruction.without_registers({each.register for each in instruction.operands}))
            elif original not in self._moved:
                result += [instruction, *self._followers.get(original, ())]
        return result

    def _place(self, value: Instruction, earlier: list[Instruction], later: list[Instruction]) -> None:
        def times(code: list[Instruction], trips: int = 0) -> list[_Time]:
            return [(trip + trips, position, offset) for trip, position, offset in map(self._times.__getitem__, code)]

        every_trip = earlier + later if self._graph.is_loop else []
        seen, unseen = times(earlier) + times(every_trip, -1), times(later) + times(every_trip, 1)

        def is_right_at(time: _Time) -> bool:
            return all(each <= time for each in seen) and all(time < each for each in unseen)

        if is_right_at(self._times[value]):
            return
        last = max(earlier, key=self._times.__getitem__, default=None)
        can_follow = last and not last.is_terminator and self._in_side_blocks.isdisjoint([last, value])
        if last and can_follow and is_right_at(self._times[last]):
            self._moved.add(value)
            self._followers[last].append(value)
        else:
            self._lost.add(value)


def _times(schedule: Schedule[MirGraph]) -> dict[Instruction, _Time]:
    times = {}
    for position, index in enumerate(schedule.order):
        node = schedule.staged.graph.nodes[index]
        for offset, instruction in enumerate(node.with_side_blocks):
            times[instruction] = schedule.staged.stage[index], position, offset
    return times
