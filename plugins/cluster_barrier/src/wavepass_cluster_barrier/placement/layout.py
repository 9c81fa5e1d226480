"""A function as the placement rules see it: its text order, loops, landmarks and places where code may go."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property

from wavepass.asm import Block, Flow, Function, Instruction, Liveness, Point
from wavepass.ir import ControlFlow, Dominators, Loop, Loops
from wavepass_cluster_barrier.barriers import Workgroup, barrier_of, is_drain, is_tensor_load, is_vector_data

_TAIL_BANNER = re.compile(r"/\*[^\n]{0,80}Tail Loop|^[ \t]*(?://|;)\W*Tail Loop", re.MULTILINE)


def ends_segment(instruction: Instruction) -> bool:
    """Within a block, nothing is moved across these."""
    return instruction.flow is Flow.CALL or (instruction.is_opaque and not is_vector_data(instruction))


def at(point: Point) -> Instruction:
    return point.block.instructions[point.index]


class Layout:
    def __init__(self, function: Function, workgroup: Workgroup) -> None:
        self.function, self.workgroup = function, workgroup
        self.flow = ControlFlow.of(function)
        self.dominators = Dominators(self.flow)
        self.loops = Loops(self.flow, self.dominators)
        self.rank = {block: rank for rank, block in enumerate(function.blocks)}

    @cached_property
    def liveness(self) -> Liveness:
        return Liveness(self.function, self.flow)

    @cached_property
    def tail(self) -> Point | None:
        """Where TensileLite's `Tail Loop` banner stands."""
        for block in self.function.blocks:
            if _TAIL_BANNER.search(block.header):
                return Point(block, 0)
            for index, instruction in enumerate(block.instructions):
                if instruction.leading and _TAIL_BANNER.search(instruction.leading):
                    return Point(block, index)
        return None

    def position(self, point: Point) -> tuple[int, int]:
        return self.rank[point.block], point.index

    def points(self, start: Point | None = None, end: Point | None = None) -> Iterator[Point]:
        """The points above the instructions from `start` to just before `end`, in the order of the text."""
        first = self.position(start) if start else (0, 0)
        last = self.position(end) if end else (len(self.function.blocks), 0)
        for rank, block in enumerate(self.function.blocks[first[0] : last[0] + 1], first[0]):
            stop = last[1] if rank == last[0] else len(block.instructions)
            for index in range(first[1] if rank == first[0] else 0, stop):
                yield Point(block, index)

    def first_tensor_load(self, start: Point | None = None) -> Point | None:
        return next((point for point in self.points(start) if is_tensor_load(at(point))), None)

    def body(self, loop: Loop[Block]) -> list[Block]:
        """One trip. LLVM rotates loops; TensileLite does not, though a peeled first trip may enter in the middle."""
        is_tensile = loop.header.name.startswith("label_")
        return sorted(loop.blocks, key=self.rank.__getitem__) if is_tensile else list(loop.blocks)

    def name(self, loop: Loop[Block]) -> str:
        is_tensile = loop.header.name.startswith("label_")
        return (min(loop.blocks, key=self.rank.__getitem__) if is_tensile else loop.header).name

    def takes_gate(self, point: Point) -> bool:
        """A gate's compare destroys SCC."""
        return point.is_open and not self.liveness.is_live("scc", point)

    def first_for_gate(self, block: Block, indices: Iterable[int]) -> Point | None:
        return next((point for index in indices if self.takes_gate(point := Point(block, index))), None)


def above_drains(anchor: Point) -> Point | None:
    """Where a cluster wait for `anchor` goes: above the counter waits in front of it, which is faster.

    None if that is inside a macro or a clause, and going above it would pass another barrier or tensor load.
    """
    instructions, index = anchor.block.instructions, anchor.index
    while index and (is_drain(instructions[index - 1]) or instructions[index].is_pinned):
        above = instructions[index - 1]
        if barrier_of(above) or is_tensor_load(above) or ends_segment(above):
            break
        index -= 1
    return next((point for i in range(index, anchor.index + 1) if (point := Point(anchor.block, i)).is_open), None)
