"""Boolean conditions on the ranges of integer variables, as decision diagrams.

Diagrams are ordered and reduced, so two conditions are equivalent exactly when they are the same number:
`n > 0 and n > 3` is `not n < 4`, and the two arms of a branch add up to what held before it.
"""

from bisect import bisect_right
from collections.abc import Hashable, Iterable

import attrs

from wavepass_fuse_loops.symbolic.recursion import Recursive, finish

Condition = int
NEVER: Condition = 0
ALWAYS: Condition = 1

# Tangled control flow can make diagrams exponential. Structured code needs a few steps for each branch.
MAX_STEPS = 200_000


class TooComplexError(Exception):
    """The diagrams of a function passed `MAX_STEPS`."""


@attrs.frozen
class _Node:
    """Continue with `children[i]` when the variable, unsigned, is at least `starts[i]` and below the next start."""

    variable: int
    starts: tuple[int, ...]
    children: tuple[Condition, ...]


class Conditions:
    def __init__(self) -> None:
        self._nodes = [_Node(-1, (), ()), _Node(-2, (), ())]
        self._numbers: dict[_Node, Condition] = {}
        self._variables: dict[Hashable, int] = {}
        self._choices: dict[tuple[Condition, Condition, Condition], Condition] = {}

    def within(self, variable: Hashable, width: int, first: int, count: int) -> Condition:
        """That `variable` has one of the `count` values from `first` upward, which may wrap around."""
        size = 1 << width
        starts = sorted({0, first % size, (first + count) % size})
        children = [ALWAYS if (start - first) % size < count else NEVER for start in starts]
        return self._node(
            self._variables.setdefault(variable, len(self._variables)), zip(starts, children, strict=True)
        )

    def choose(self, test: Condition, then: Condition, otherwise: Condition) -> Condition:
        return finish(self._choose(test, then, otherwise))

    def both(self, left: Condition, right: Condition) -> Condition:
        return self.choose(left, right, NEVER)

    def negate(self, condition: Condition) -> Condition:
        return self.choose(condition, NEVER, ALWAYS)

    def any_of(self, conditions: Iterable[Condition]) -> Condition:
        union = NEVER
        for condition in conditions:
            union = self.choose(condition, ALWAYS, union)
        return union

    def signed_range(self, condition: Condition, variable: Hashable, width: int) -> tuple[int, int]:
        """The least and the greatest value that `variable` can have while `condition` holds."""
        size, half = 1 << width, 1 << width - 1
        wanted = self._variables.get(variable, len(self._variables))
        ends: list[int] = []
        seen, pending = {NEVER, condition}, [condition]
        while pending:
            node = self._nodes[pending.pop()]
            if node.variable < wanted:
                return -half, half - 1
            if node.variable > wanted:
                pending += set(node.children) - seen
                seen.update(node.children)
                continue
            for start, stop, child in zip(node.starts, (*node.starts[1:], size), node.children, strict=True):
                if child != NEVER:
                    ends += (end for end in (start, stop - 1, half - 1, half) if start <= end < stop)
        signed = [end - size if end >= half else end for end in ends]
        return min(signed), max(signed)

    def _choose(self, test: Condition, then: Condition, otherwise: Condition) -> Recursive[Condition]:
        if test == ALWAYS or then == otherwise:
            return then
        if test == NEVER:
            return otherwise
        if (then, otherwise) == (ALWAYS, NEVER):
            return test
        key = (test, then, otherwise)
        if key not in self._choices:
            if len(self._choices) > MAX_STEPS:
                raise TooComplexError
            # The newest variable is on top, so that adding a branch to a long path is one step.
            top = max(self._nodes[each].variable for each in key)
            tested = (self._nodes[each] for each in key if self._nodes[each].variable == top)
            arms = []
            for start in sorted({start for node in tested for start in node.starts}):
                arms.append((start, (yield self._choose(*(self._given(each, top, start) for each in key)))))
            self._choices[key] = self._node(top, arms)
        return self._choices[key]

    def _given(self, condition: Condition, variable: int, value: int) -> Condition:
        node = self._nodes[condition]
        return node.children[bisect_right(node.starts, value) - 1] if node.variable == variable else condition

    def _node(self, variable: int, arms: Iterable[tuple[int, Condition]]) -> Condition:
        starts: list[int] = []
        children: list[Condition] = []
        for start, child in arms:
            if not children or child != children[-1]:
                starts.append(start)
                children.append(child)
        if len(children) == 1:
            return children[0]
        node = _Node(variable, tuple(starts), tuple(children))
        if node not in self._numbers:
            self._numbers[node] = len(self._nodes)
            self._nodes.append(node)
        return self._numbers[node]
