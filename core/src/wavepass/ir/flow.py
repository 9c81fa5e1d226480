"""The control-flow graph."""

from collections.abc import Mapping, Sequence
from typing import Generic, Self

import attrs

from wavepass.ir.nodes import BlockT, Function


@attrs.frozen(eq=False)
class ControlFlow(Generic[BlockT]):
    """A snapshot of a function's edges. Build a new one after changing a branch."""

    roots: Sequence[BlockT]
    successors: Mapping[BlockT, Sequence[BlockT]]
    predecessors: Mapping[BlockT, Sequence[BlockT]]
    order: Sequence[BlockT]
    """The reachable blocks in reverse postorder."""

    @classmethod
    def of(cls, function: Function[BlockT]) -> Self:
        return cls.from_edges(function.blocks[:1], function.edges())

    @classmethod
    def from_edges(cls, roots: Sequence[BlockT], edges: Mapping[BlockT, Sequence[BlockT]]) -> Self:
        successors = {block: list(dict.fromkeys(targets)) for block, targets in edges.items()}
        predecessors: dict[BlockT, list[BlockT]] = {block: [] for block in successors}
        for block, targets in successors.items():
            for target in targets:
                predecessors[target].append(block)
        return cls(roots, successors, predecessors, _postorder(roots, successors)[::-1])

    def reversed(self) -> Self:
        """The graph walked from its exits, whose dominators are the post-dominators."""
        return self.from_edges([block for block in self.order if not self.successors[block]], self.predecessors)


def _postorder(roots: Sequence[BlockT], successors: Mapping[BlockT, Sequence[BlockT]]) -> list[BlockT]:
    order: list[BlockT] = []
    seen: set[BlockT] = set()
    for root in roots:
        if root in seen:
            continue
        seen.add(root)
        stack = [(root, reversed(successors[root]))]
        while stack:
            block, rest = stack[-1]
            for target in rest:
                if target not in seen:
                    seen.add(target)
                    stack.append((target, reversed(successors[target])))
                    break
            else:
                order.append(block)
                stack.pop()
    return order
