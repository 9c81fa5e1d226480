"""Dominators, by the iterative algorithm of Cooper, Harvey and Kennedy."""

from typing import Generic

from wavepass.ir.flow import ControlFlow
from wavepass.ir.nodes import BlockT

_ABOVE_ROOTS = -1


class Dominators(Generic[BlockT]):
    """The dominator tree of the reachable blocks. Pass `flow.reversed()` for post-dominators."""

    def __init__(self, flow: ControlFlow[BlockT]) -> None:
        self._order = flow.order
        self._index = {block: index for index, block in enumerate(flow.order)}
        self._parent = self._solve(flow)
        self._size = [1] * len(flow.order)
        for index in reversed(range(len(flow.order))):
            if self._parent[index] != _ABOVE_ROOTS:
                self._size[self._parent[index]] += self._size[index]
        # Numbering each subtree as one interval makes a query two comparisons.
        self._first: list[int] = []
        next_free = {_ABOVE_ROOTS: 0}
        for index, size in enumerate(self._size):
            self._first.append(next_free[self._parent[index]])
            next_free[self._parent[index]] += size
            next_free[index] = self._first[index] + 1

    def dominates(self, above: BlockT, below: BlockT) -> bool:
        """Whether every path to `below` passes `above`. False if either is unreachable."""
        if above not in self._index or below not in self._index:
            return False
        top = self._index[above]
        return 0 <= self._first[self._index[below]] - self._first[top] < self._size[top]

    def immediate(self, block: BlockT) -> BlockT | None:
        parent = self._parent[self._index[block]] if block in self._index else _ABOVE_ROOTS
        return None if parent == _ABOVE_ROOTS else self._order[parent]

    def _solve(self, flow: ControlFlow[BlockT]) -> dict[int, int]:
        parent = {self._index[root]: _ABOVE_ROOTS for root in flow.roots}
        # Latest predecessor first, so that many exits to one block climb the tree once, not once each.
        sources = {
            index: sorted((self._index[p] for p in flow.predecessors[block] if p in self._index), reverse=True)
            for index, block in enumerate(flow.order)
            if index not in parent
        }
        changed = True
        while changed:
            changed = False
            for index, predecessors in sources.items():
                common, *others = (p for p in predecessors if p in parent)
                for other in others:
                    while common != other:
                        if common > other:
                            common = parent[common]
                        else:
                            other = parent[other]
                if parent.get(index) != common:
                    parent[index] = common
                    changed = True
        return parent
