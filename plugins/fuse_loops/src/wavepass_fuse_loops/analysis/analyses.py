"""The analyses of one function, as it stands between two rounds of edits."""

from wavepass import llvm
from wavepass.llvm import Block, Expression
from wavepass_fuse_loops.analysis.aliasing import Aliasing
from wavepass_fuse_loops.analysis.counters import Calls, CountedOrder
from wavepass_fuse_loops.analysis.equality import Values
from wavepass_fuse_loops.analysis.footprints import Footprints
from wavepass_fuse_loops.analysis.paths import Paths
from wavepass_fuse_loops.analysis.summaries import Summaries


class _Evolution(llvm.Evolution):
    """Remembers guards, of which every level of a nest asks for nearly the same ones."""

    def __init__(self, editor: llvm.Editor, structure: llvm.Structure) -> None:
        super().__init__(editor, structure)
        self._edge_conditions: dict[tuple[Block, Block], Expression | None] = {}
        self._block_facts: dict[Block, llvm.Facts] = {}

    def condition(self, block: Block, target: Block) -> Expression | None:
        if (block, target) not in self._edge_conditions:
            self._edge_conditions[block, target] = super().condition(block, target)
        return self._edge_conditions[block, target]

    def facts(self, block: Block) -> llvm.Facts:
        if block not in self._block_facts:
            self._block_facts[block] = super().facts(block)
        return self._block_facts[block]


class Analyses:
    """What the outlines of one function share."""

    def __init__(self, editor: llvm.Editor, structure: llvm.Structure, calls: Calls) -> None:
        self.editor, self.structure, self.calls = editor, structure, calls
        self.evolution = _Evolution(editor, structure)
        self.values = Values(self.evolution)
        self.paths = Paths(self.evolution, self.values)
        self.aliasing = Aliasing(editor, structure)
        self.counted = CountedOrder(editor, structure.flow, calls)
        self.summaries = Summaries(self.evolution)
        self._footprints: dict[int, Footprints] = {}

    def footprints(self, depth: int) -> Footprints:
        if (depth := self.aliasing.scope_depth(depth)) not in self._footprints:
            self._footprints[depth] = Footprints(
                self.evolution, self.aliasing, self.paths, self.counted, self.summaries, depth
            )
        return self._footprints[depth]
