"""Natural loops and their nesting."""

from collections.abc import Callable, Iterator
from typing import Generic

import attrs

from wavepass.errors import InputError
from wavepass.ir.dominators import Dominators
from wavepass.ir.flow import ControlFlow
from wavepass.ir.nodes import BlockT

MAX_DEPTH = 64
"""Each loop lists the blocks of its subloops, so the cost of a nest grows with the square of its depth."""


@attrs.define(eq=False, repr=False)
class Loop(Generic[BlockT]):
    header: BlockT
    latches: list[BlockT]
    flow: ControlFlow[BlockT]
    blocks: dict[BlockT, None] = attrs.Factory(dict)
    """An ordered set: the header first, then reverse postorder. Subloops are included."""
    parent: "Loop[BlockT] | None" = None
    children: "list[Loop[BlockT]]" = attrs.Factory(list)
    depth: int = 1
    _exits: list[tuple[BlockT, BlockT]] | None = attrs.field(default=None, init=False)

    def __contains__(self, block: BlockT) -> bool:
        return block in self.blocks

    @property
    def entering(self) -> list[BlockT]:
        """The blocks outside that branch to the header."""
        return [block for block in self.flow.predecessors[self.header] if block not in self]

    @property
    def exits(self) -> list[tuple[BlockT, BlockT]]:
        """The edges that leave the loop."""
        if self._exits is None:
            blocks, successors = self.blocks, self.flow.successors
            self._exits = [(block, to) for block in blocks for to in successors[block] if to not in blocks]
        return list(self._exits)

    def is_innermost_with(self, work: Callable[[BlockT], object]) -> bool:
        """Whether `work` is true of one of its blocks, and of none in a subloop."""
        return any(map(work, self.blocks)) and not any(any(map(work, child.blocks)) for child in self.children)

    def __repr__(self) -> str:
        return f"<loop {self.header.name}>"


class Loops(Generic[BlockT]):
    """A function's natural loops. Iteration gives parents before children; cycles with two entries are not loops."""

    def __init__(self, flow: ControlFlow[BlockT], dominators: Dominators[BlockT] | None = None) -> None:
        dominators = dominators or Dominators(flow)
        self._innermost: dict[BlockT, Loop[BlockT]] = {}
        self._loops: list[Loop[BlockT]] = []
        self._height: dict[Loop[BlockT], int] = {}
        for header in reversed(flow.order):
            if latches := [block for block in flow.predecessors[header] if dominators.dominates(header, block)]:
                self._loops.append(Loop(header, latches, flow))
                self._claim_body(self._loops[-1], dominators)
        self._loops.reverse()
        for loop in self._loops:
            if loop.parent:
                loop.depth = loop.parent.depth + 1
                loop.parent.children.append(loop)
        for block in flow.order:
            around = self._innermost.get(block)
            while around:
                around.blocks[block] = None
                around = around.parent

    def __iter__(self) -> Iterator[Loop[BlockT]]:
        return iter(self._loops)

    def __len__(self) -> int:
        return len(self._loops)

    def innermost(self, block: BlockT) -> Loop[BlockT] | None:
        return self._innermost.get(block)

    def _claim_body(self, loop: Loop[BlockT], dominators: Dominators[BlockT]) -> None:
        """Walk back from the latches. Inner loops are already built, and are stepped over whole."""
        self._innermost[loop.header] = loop
        self._height[loop] = 1
        pending = list(loop.latches)
        while pending:
            block = pending.pop()
            if not dominators.dominates(loop.header, block):
                continue
            inner = self._innermost.get(block)
            if inner is None:
                self._innermost[block] = loop
                pending += loop.flow.predecessors[block]
                continue
            while inner.parent:
                inner = inner.parent
            if inner is not loop:
                inner.parent = loop
                pending += loop.flow.predecessors[inner.header]
                self._height[loop] = max(self._height[loop], self._height[inner] + 1)
        if self._height[loop] > MAX_DEPTH:
            raise InputError(f"loops are nested over the limit of {MAX_DEPTH} deep", loop.header.line)
