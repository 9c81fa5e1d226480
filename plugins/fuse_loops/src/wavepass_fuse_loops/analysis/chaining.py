"""The body that several loops will have once they are fused, so that the loops in it can be planned beforehand.

All that comes before the members' tests runs first, member by member, then the first member's test, then the rest:

    head1 test1 rest1,  head2 test2 rest2   ->   head1 head2 test1 rest1 rest2
"""

from collections.abc import Hashable, Sequence

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Operand
from wavepass_fuse_loops.analysis.equality import Values
from wavepass_fuse_loops.analysis.paths import Paths
from wavepass_fuse_loops.symbolic.conditions import Condition

Branch = tuple[str, list[tuple[Block | None, Condition]]]
"""The value that is tested, and the edges. One to None leaves the body."""


class Chain:
    """The members have one latch and one exit each, and all test at the same place."""

    def __init__(self, members: Sequence[Loop[Block]]) -> None:
        self._members = members
        self._tests = [loop.exits[0][0] for loop in members]
        self._rests = [
            next(to for to in loop.flow.successors[test] if to in loop)
            for loop, test in zip(members, self._tests, strict=True)
        ]
        self._has_rest = self._rests[0] is not members[0].header

    @property
    def rests(self) -> list[Block]:
        """Where the members go on after their tests, unless that is their headers."""
        return self._rests if self._has_rest else []

    def is_after_test(self, block: Block, structure: llvm.Structure) -> bool:
        return any(structure.dominators.dominates(rest, block) for rest in self.rests)

    def branches(self, paths: Paths) -> dict[Block, Branch]:
        """Those that fusion changes."""
        members, tests = self._members, self._tests
        jumps = [(test, following.header) for test, following in zip(tests, members[1:], strict=False)]
        if self._has_rest:
            jumps += [(loop.latches[0], rest) for loop, rest in zip(members, self._rests[1:], strict=False)]
        found: dict[Block, Branch] = {block: ("", [(target, paths.to_block[block])]) for block, target in jumps}
        staying, leaving = paths.along_edge[tests[0], self._rests[0]], paths.along_edge[members[0].exits[0]]
        edges = [(self._rests[0] if self._has_rest else None, staying), (None, leaving)]
        found[tests[-1]] = tests[0].terminator.operands[0].value, edges
        return found

    def unify_counters(self, evolution: llvm.Evolution, values: Values) -> None:
        """Counters with the same start and step will be equal in every iteration."""
        first: dict[Hashable, str] = {}
        for loop in self._members:
            for phi in loop.header.phis:
                if counter := evolution.recurrence(Operand(phi.type, phi.name), loop):
                    key = phi.type, values.canonical(counter.start), values.canonical(counter.step)
                    values.equate(phi.name, llvm.leaf(first.setdefault(key, phi.name), counter.start.width))
