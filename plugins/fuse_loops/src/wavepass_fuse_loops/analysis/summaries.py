"""What each loop defines, uses and does. A summary is built from those of the subloops, so a nest is read once."""

from collections import defaultdict
from collections.abc import Iterator

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block
from wavepass_fuse_loops.analysis.integers import Scope


class Branching(Loop[Block]):
    """An `if` statement that is folded as a loop is. Its header is the test, and its one latch the join."""


class Summaries:
    def __init__(self, evolution: llvm.Evolution) -> None:
        self._evolution, self._loops = evolution, evolution.structure.loops
        self._parts: defaultdict[Scope, list[Block | Loop[Block]]] = defaultdict(list)
        self._values: dict[Loop[Block], tuple[frozenset[str], frozenset[str]]] = {}
        self._uncounted: dict[Loop[Block], Scope] = {}
        for block in evolution.structure.flow.order:
            loop = self._loops.innermost(block)
            self._parts[loop].append(block)
            if loop and block is loop.header:
                self._parts[loop.parent].append(loop)

    def parts(self, scope: Scope) -> list[Block | Loop[Block]]:
        """The blocks and loops directly in `scope`, in the order in which they run."""
        return list(self._parts_of_statement(scope)) if isinstance(scope, Branching) else self._parts[scope]

    def values(self, loop: Loop[Block]) -> tuple[frozenset[str], frozenset[str]]:
        """What it defines, and what it uses from outside."""
        if loop not in self._values:
            blocks = (part for part in self.parts(loop) if isinstance(part, Block))
            instructions = [each for block in blocks for each in block.instructions if not each.is_debug]
            inner = [self.values(child) for child in loop.children]
            defines = frozenset(each.name for each in instructions if each.name).union(*(each[0] for each in inner))
            uses = frozenset(value for each in instructions for value in each.uses).union(*(each[1] for each in inner))
            self._values[loop] = defines, uses - defines
        return self._values[loop]

    def uncounted(self, loop: Loop[Block]) -> Scope:
        """The deepest loop that neither counts towards a bound nor is obliged by its language to finish."""
        if loop not in self._uncounted:
            inner = filter(None, map(self.uncounted, reversed(loop.children)))
            deepest = max(inner, key=lambda each: each.depth, default=None)
            self._uncounted[loop] = deepest or (None if self._finishes(loop) else loop)
        return self._uncounted[loop]

    def _finishes(self, loop: Loop[Block]) -> bool:
        editor = self._evolution.editor
        if isinstance(loop, Branching) or "mustprogress" in editor.function.attributes:
            return True
        counts = (llvm.exit_test(self._evolution, loop, block) for block, _ in loop.exits)
        return "llvm.loop.mustprogress" in editor.symbols.properties(llvm.loop_id(loop)) or any(counts)

    def _parts_of_statement(self, statement: Branching) -> Iterator[Block | Loop[Block]]:
        around = self._loops.innermost(statement.header)
        for block in statement.blocks:
            loop = self._loops.innermost(block)
            if loop is around:
                yield block
            elif loop and loop.parent is around and block is loop.header:
                yield loop
