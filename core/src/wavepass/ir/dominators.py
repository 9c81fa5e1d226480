"""Dominators, by the algorithm of Lengauer and Tarjan, which stays near linear on any graph."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Generic

from wavepass.ir.flow import ControlFlow
from wavepass.ir.nodes import BlockT

_NONE = -1


class Dominators(Generic[BlockT]):
    """The dominator tree of the reachable blocks. Pass `flow.reversed()` for post-dominators."""

    def __init__(self, flow: ControlFlow[BlockT]) -> None:
        self.flow = flow
        self._parent = _solve(flow)
        self._size = dict.fromkeys(flow.order, 1)
        for block in reversed(flow.order):
            if (parent := self._parent[block]) is not None:
                self._size[parent] += self._size[block]
        # Numbering each subtree as one interval makes a query two comparisons.
        self._first: dict[BlockT, int] = {}
        next_free: dict[BlockT | None, int] = {None: 0}
        for block, size in self._size.items():
            self._first[block] = next_free[self._parent[block]]
            next_free[self._parent[block]] += size
            next_free[block] = self._first[block] + 1

    def dominates(self, above: BlockT, below: BlockT) -> bool:
        """Whether every path to `below` passes `above`. False if either is unreachable."""
        if above not in self._first or below not in self._first:
            return False
        return 0 <= self._first[below] - self._first[above] < self._size[above]

    def immediate(self, block: BlockT) -> BlockT | None:
        return self._parent.get(block)

    def iterated_frontier(self, blocks: Iterable[BlockT]) -> set[BlockT]:
        """Where definitions in `blocks` meet one another, or a path without any: the places for phis."""
        found: set[BlockT] = set()
        pending = list(blocks)
        while pending:
            new = self._frontiers[pending.pop()] - found
            found |= new
            pending += new
        return found

    @cached_property
    def _frontiers(self) -> defaultdict[BlockT, set[BlockT]]:
        frontiers: defaultdict[BlockT, set[BlockT]] = defaultdict(set)
        for join in self.flow.order:
            for source in self.flow.predecessors[join]:
                block = source if source in self._parent else None
                while block and block is not self._parent[join] and join not in frontiers[block]:
                    frontiers[block].add(join)
                    block = self._parent[block]
        return frontiers


def _solve(flow: ControlFlow[BlockT]) -> dict[BlockT, BlockT | None]:
    """Each block's immediate dominator. Blocks are numbered in depth-first order, after a node 0 above the roots."""
    blocks: list[BlockT | None] = [None]
    number: dict[BlockT, int] = {}
    parent = [0]
    stack = [(root, 0) for root in flow.roots]
    while stack:
        block, source = stack.pop()
        if block not in number:
            number[block] = len(blocks)
            blocks.append(block)
            parent.append(source)
            stack += ((target, number[block]) for target in flow.successors[block])
    roots = set(flow.roots)
    forest = _Forest(len(blocks))
    semi, immediate = forest.semi, [0] * len(blocks)
    waiting: defaultdict[int, list[int]] = defaultdict(list)
    for block, node in reversed(number.items()):
        sources = (number[source] for source in flow.predecessors[block] if source in number)
        semi[node] = 0 if block in roots else min(semi[forest.lowest(source)] for source in sources)
        waiting[semi[node]].append(node)
        forest.ancestor[node] = parent[node]
        for below in waiting.pop(parent[node], ()):
            lowest = forest.lowest(below)
            immediate[below] = lowest if semi[lowest] < semi[below] else parent[node]
    for node in number.values():
        if immediate[node] != semi[node]:
            immediate[node] = immediate[immediate[node]]
    return {block: blocks[immediate[node]] for block, node in number.items()}


class _Forest:
    """The part of the depth-first tree that is already solved, with its paths compressed as they are walked."""

    def __init__(self, size: int) -> None:
        self.semi = list(range(size))
        self.ancestor = [_NONE] * size
        self._best = list(range(size))

    def lowest(self, node: int) -> int:
        """The node with the least semidominator between `node` and the root of its tree."""
        ancestor, best = self.ancestor, self._best
        path, top = [], node
        while ancestor[top] != _NONE and ancestor[ancestor[top]] != _NONE:
            path.append(top)
            top = ancestor[top]
        for step in reversed(path):
            above = ancestor[step]
            if self.semi[best[above]] < self.semi[best[step]]:
                best[step] = best[above]
            ancestor[step] = ancestor[above]
        return best[node]
