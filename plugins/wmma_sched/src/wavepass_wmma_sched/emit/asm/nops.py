"""The nops that a new order needs, within a block and where blocks meet."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate

import attrs

from wavepass import asm
from wavepass.targets import Timing, Unit
from wavepass_wmma_sched.asm.statements import Statement, control_statement
from wavepass_wmma_sched.asm.wait_states import REACH, SHORT_REACH, WaitStates, breaks_clause

Code = Mapping[asm.Block, Sequence[Statement]]
Edges = Mapping[asm.Block, Sequence[asm.Block]]

_LONGEST_NOP = 8
_MATRIX = Unit.MATRIX
_CLAUSES = {Unit.LOAD: Unit.LOAD, Unit.STORE: Unit.LOAD, Unit.SCALAR_MEMORY: Unit.SCALAR_MEMORY}


@attrs.frozen
class Padder:
    predecessors: Edges
    successors: Edges
    old: Code
    rules: WaitStates
    timing: Timing

    def padded(self, new: Code) -> dict[asm.Block, Sequence[Statement]]:
        """The new blocks with their nops."""
        code = {**self.old, **new}
        for block in new:
            tails = [path[::-1] for path in _paths(self.predecessors[block], code, self.predecessors, step=-1)]
            code[block] = self._pad(code[block], tails)
        return {block: code[block] for block in new}

    def before_successors(self, new: Code) -> dict[asm.Block, list[Statement]]:
        """The nops to put first in each old block that follows a new one."""
        code, nops = {**self.old, **new}, dict[asm.Block, int]()
        exits = [(block, each) for block in new for each in self.successors[block] if each not in new]
        for block, successor in exits:
            tails = [path[::-1] for path in _paths([block], code, self.predecessors, step=-1)]
            for head in _paths([successor], code, self.successors, step=1):
                for statement, distance in zip(head, accumulate(map(self._states, head), initial=0), strict=False):
                    lacking = (self._lacking(tail, statement, distance) for tail in tails)
                    nops[successor] = max(nops.get(successor, 0), *lacking)
        return {block: self._nops(count) for block, count in nops.items() if count}

    def _pad(self, block: Sequence[Statement], tails: Sequence[Sequence[Statement]]) -> list[Statement]:
        result: list[Statement] = []
        for statement in block:
            if not statement.is_filler:
                ways = [[*tail, *result] for tail in tails] if tails and len(result) < REACH else [result]
                result += self._nops(max(self._lacking(way, statement, 0) for way in ways))
            result.append(statement)
        return result

    def _lacking(self, earlier: Sequence[Statement], statement: Statement, distance: int) -> int:
        """`distance` is the wait states that lie between the last of `earlier` and it."""
        lacking = int(not distance and _ends_clause(earlier, statement))
        for other in reversed(earlier):
            if distance >= REACH:
                break
            if distance < SHORT_REACH or other.unit is _MATRIX:
                lacking = max(lacking, self.rules.between(other, statement) - distance)
            distance += self._states(other) if other.mnemonic == "s_nop" else 1
        return lacking

    def _states(self, statement: Statement) -> int:
        return statement.operation.issue_cycles // self.timing.issue if statement.mnemonic == "s_nop" else 1

    def _nops(self, states: int) -> list[Statement]:
        lengths = [min(_LONGEST_NOP, states - start) for start in range(0, states, _LONGEST_NOP)]
        return [control_statement("s_nop", str(length - 1), self.timing) for length in lengths]


def _paths(blocks: Iterable[asm.Block], code: Code, edges: Edges, *, step: int) -> Iterator[list[Statement]]:
    """The first `REACH` statements on each way that starts with one of `blocks`; backwards if `step` is -1."""
    pending = [(block, list[Statement](), frozenset[asm.Block]()) for block in blocks]
    while pending:
        block, path, seen = pending.pop()
        path = [*path, *code[block][::step][: REACH - len(path)]]
        onward = [each for each in edges[block] if each not in seen] if len(path) < REACH else []
        pending += [(each, path, seen | {block}) for each in onward]
        if not onward:
            yield path


def _ends_clause(earlier: Sequence[Statement], statement: Statement) -> bool:
    if (kind := _CLAUSES.get(statement.unit)) is None:
        return False
    start = len(earlier)
    while start and _CLAUSES.get(earlier[start - 1].unit) is kind:
        start -= 1
    return breaks_clause(earlier[start:], statement)
