"""Branches that depend on one value through arithmetic that `conditions` does not follow.

A loop unrolled twice has two exits, and the code below it tests the parity of the trip count to know which buffer is
full. Only one way on from each exit is real, and which cannot be told here.
"""

from collections import Counter, deque
from functools import cached_property

import attrs

from wavepass.asm import Block, Flow, Function, Instruction
from wavepass_hazards.paths import conditions

_KEEPS_VALUE = ("s_cmp", "s_bitcmp", "s_mov", "s_cselect")


@attrs.define(slots=False)
class CorrelatedBranches:
    function: Function

    def doubt(self, first: Instruction, second: Instruction) -> str:
        """Why the shortest way from one to the other may not be real; nothing if it shows no such pair of branches."""
        branches = [_origins(block) for block in self._way(first, second) if _branches(block)]
        uses = Counter(register for tested, _ in branches for register in tested)
        if any(uses[register] > 1 for tested, is_computed in branches if is_computed for register in tested):
            return "two branches on the way depend on one value, and may never both go that way"
        return ""

    def _way(self, first: Instruction, second: Instruction) -> list[Block]:
        """The blocks that it leaves."""
        (start, above), (goal, below) = self._places[first], self._places[second]
        if start is goal and above < below:
            return []
        came_from, waiting = dict[Block, Block](), deque([start])
        while waiting and goal not in came_from:
            block = waiting.popleft()
            fresh = [successor for successor in self._edges[block] if successor not in came_from]
            came_from |= dict.fromkeys(fresh, block)
            waiting += fresh
        way = [came_from.get(goal, start)]
        while way[-1] is not start:
            way.append(came_from[way[-1]])
        return way

    @cached_property
    def _places(self) -> dict[Instruction, tuple[Block, int]]:
        return {each: (block, index) for block in self.function.blocks for index, each in enumerate(block.instructions)}

    @cached_property
    def _edges(self) -> dict[Block, list[Block]]:
        return self.function.edges()


def _branches(block: Block) -> bool:
    return block.terminator is not None and block.terminator.flow is Flow.BRANCH


def _origins(block: Block) -> tuple[set[str], bool]:
    """The SGPRs above the block that its branch depends on, and whether through arithmetic."""
    needed, is_computed = conditions.tested_by(block.instructions[-1]), False
    for instruction in reversed(block.instructions):
        if not needed.isdisjoint(written := conditions.written_by(instruction)):
            needed = needed - written | {register for register in instruction.reads if register[0] == "s"}
            is_computed |= not instruction.opcode.startswith(_KEEPS_VALUE)
    return needed - {"scc"}, is_computed
