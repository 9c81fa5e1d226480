"""The code directly in one loop, or in no loop, with each loop among it folded into a single item.

What is left is an acyclic graph of *sites*, each with the condition under which it runs. Fusion is planned here,
by moving items between sites of equal condition, and the function is not touched until the plan is complete.

An outline need not satisfy dominance. It is enough that on every feasible path a definition runs before its uses.
"""

import heapq
from collections.abc import Callable, Collection, Iterable, Sequence

import attrs

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Instruction
from wavepass_fuse_loops.analysis.aliasing import Aliasing
from wavepass_fuse_loops.analysis.counters import Calls, CountedOrder
from wavepass_fuse_loops.analysis.dependence import Dependences
from wavepass_fuse_loops.analysis.equality import Values
from wavepass_fuse_loops.analysis.footprints import Footprint, Footprints
from wavepass_fuse_loops.analysis.integers import Integers, Scope
from wavepass_fuse_loops.analysis.paths import Paths
from wavepass_fuse_loops.refusal import Refusal
from wavepass_fuse_loops.symbolic.conditions import NEVER, Condition


class Branching(Loop[Block]):
    """An `if` statement that is folded as a loop is. Its header is the test, and its one latch the join."""


@attrs.define(eq=False, repr=False)
class Site:
    """A block, or the place where a loop stood."""

    index: int
    """Edges lead to higher indices."""
    block: Block
    loop: Loop[Block] | None
    condition: Condition
    is_open: bool = True
    """False for a loop with several exits, which has no one end at which to add code."""
    items: list["Item"] = attrs.Factory(list)
    incoming: list["Edge"] = attrs.Factory(list)
    outgoing: list["Edge"] = attrs.Factory(list)
    selector: str = ""
    """The value that it branches on."""
    is_changed: bool = False
    is_vacated: bool = False
    """Its loop has gone elsewhere."""
    shortcut: "Site | None" = None
    """Where it now jumps, instead of branching."""


@attrs.define(eq=False, repr=False)
class Edge:
    source: Site
    block: Block
    """The block of `source` that it leaves."""
    target: Site | None
    """None if it leaves the outline."""
    condition: Condition


@attrs.define(eq=False, repr=False, kw_only=True)
class Item:
    site: Site
    instruction: Instruction
    """What stands for it in events."""
    defines: Collection[str] = ()
    uses: Collection[str] = ()
    footprint: Footprint = attrs.Factory(Footprint)

    def operands(self) -> Collection[str]:
        return self.uses


@attrs.define(eq=False, repr=False, kw_only=True)
class Phi(Item):
    name: str
    incoming: dict[Edge, str]
    is_new: bool = False

    def operands(self) -> Collection[str]:
        return self.incoming.values()


@attrs.define(eq=False, repr=False, kw_only=True)
class Alias(Item):
    """A phi that turned out to have one value."""

    name: str
    value: str


@attrs.define(eq=False, repr=False, kw_only=True)
class Nest(Item):
    """A loop, or several that are to become one."""

    members: list[Loop[Block]]
    defines: set[str]
    uses: set[str]


class Analyses:
    """What the outlines of one function share."""

    def __init__(self, editor: llvm.Editor, structure: llvm.Structure, calls: Calls) -> None:
        self.editor, self.structure, self.calls = editor, structure, calls
        self.evolution = llvm.Evolution(editor, structure)
        self.values = Values(self.evolution)
        self.paths = Paths(self.evolution, self.values)
        self.aliasing = Aliasing(editor, structure)
        self.counted = CountedOrder(editor, structure.flow, calls)


class Outline:
    def __init__(self, analyses: Analyses, parent: Scope, statements: Iterable[Branching] = ()) -> None:
        self.analyses, self.parent = analyses, parent
        self.conditions = analyses.paths.conditions
        self.depth = parent.depth if parent else 0
        self.footprints = Footprints(
            analyses.evolution, analyses.aliasing, analyses.paths, analyses.counted, self.depth
        )
        self.sites: list[Site] = []
        self.definitions: dict[str, Item] = {}
        self.retired: list[Instruction] = []
        """The phis that others have replaced."""
        self._dependences: dict[Condition, Dependences] = {}
        self._site_of: dict[Block, Site] = {}
        folded: dict[Block, Loop[Block]] = {block: each for each in statements for block in each.blocks}
        for block in parent.blocks if parent else analyses.structure.flow.order:
            loop = folded.get(block) or analyses.structure.loops.innermost(block)
            if loop is parent or (loop and block is loop.header and (block in folded or loop.parent is parent)):
                site = Site(len(self.sites), block, None if loop is parent else loop, analyses.paths.to_block[block])
                self.sites.append(site)
                self._site_of[block] = site
        for site in self.sites:
            self._connect(site)
            self.add(site, [self._nest(site, site.loop)] if site.loop else self._items(site))
            site.is_changed = False

    def add(self, site: Site, items: Sequence[Item], index: int | None = None) -> None:
        at = len(site.items) if index is None else index
        site.items[at:at] = items
        site.is_changed = True
        for item in items:
            item.site = site
            self.definitions.update(dict.fromkeys(item.defines, item))

    def remove(self, items: Iterable[Item]) -> None:
        gone = dict.fromkeys(items)
        for site in {item.site for item in gone}:
            site.items = [item for item in site.items if item not in gone]
            site.is_changed = True
        for item in gone:
            item.site.is_vacated |= isinstance(item, Nest)

    def region(self, branch: Site, accepts: Callable[[Site], bool]) -> tuple[list[Site], Site] | None:
        """The sites between a branch and the join of all its paths, and that join, if all of them are accepted."""
        region: list[Site] = []
        frontier: list[int] = []
        site = branch
        while branch.selector and site.outgoing and all(edge.target for edge in site.outgoing):
            for index in {edge.target.index for edge in site.outgoing if edge.target}.difference(frontier):
                heapq.heappush(frontier, index)
            site = self.sites[heapq.heappop(frontier)]
            if not frontier:
                return region, site
            if not accepts(site):
                break
            region.append(site)
        return None

    def dependences(self, one: Site, other: Site) -> Dependences | None:
        """For the runs that reach both sites; None if there are none."""
        condition = self.conditions.both(one.condition, other.condition)
        if condition != NEVER and condition not in self._dependences:
            known = self.analyses
            blocks = (one.block, other.block)
            integers = Integers(known.evolution, known.values, known.paths, self.parent, condition, blocks)
            self._dependences[condition] = Dependences(known.evolution, integers, self.depth)
        return self._dependences.get(condition)

    def _connect(self, site: Site) -> None:
        if site.loop:
            edges = site.loop.exits
            site.is_open = len(edges) == 1
        else:
            edges = [(site.block, target) for target in self.analyses.structure.flow.successors[site.block]]
            site.selector = site.block.terminator.operands[0].value if len(edges) > 1 else ""
        for block, to in edges:
            target = None if to is self.sites[0].block else self._site_of.get(to)
            site.outgoing.append(Edge(site, block, target, self.analyses.paths.along_edge[block, to]))
            if target:
                target.incoming.append(site.outgoing[-1])

    def _items(self, site: Site) -> list[Item]:
        edges = {edge.block.label: edge for edge in site.incoming}
        items: list[Item] = []
        for each in site.block.instructions[:-1]:
            if each.opcode != "phi":
                defines, uses = [each.name] if each.name else [], [] if each.is_debug else each.uses
                footprint = self.footprints.of_instructions([each])
                items.append(Item(site=site, instruction=each, defines=defines, uses=uses, footprint=footprint))
            elif edges:
                incoming = {edges[label]: value for value, label in each.incoming if label in edges}
                items.append(Phi(site=site, instruction=each, defines=[each.name], name=each.name, incoming=incoming))
        return items

    def _nest(self, site: Site, loop: Loop[Block]) -> Nest:
        instructions = [each for block in loop.blocks for each in block.instructions if not each.is_debug]
        defines = {each.name for each in instructions if each.name}
        uses = {value for each in instructions for value in each.uses} - defines
        footprint = self.footprints.of_loop(loop)
        branch = loop.latches[0].terminator
        if not footprint.obstacle and (endless := self._uncounted(loop)):
            footprint.obstacle = Refusal("may-not-finish", (endless.latches[0].terminator,))
        return Nest(site=site, instruction=branch, defines=defines, uses=uses, footprint=footprint, members=[loop])

    def _uncounted(self, outermost: Loop[Block]) -> Loop[Block] | None:
        """The deepest loop that neither counts towards a bound nor is obliged by its language to finish."""
        editor, loops = self.analyses.editor, [outermost]
        if "mustprogress" in editor.function.attributes:
            return None
        for loop in loops:  # the list grows while it is read
            loops += loop.children
        for loop in reversed(loops):
            is_obliged = "llvm.loop.mustprogress" in editor.symbols.properties(llvm.loop_id(loop))
            counts = (llvm.exit_test(self.analyses.evolution, loop, block) for block, _ in loop.exits)
            if not (is_obliged or isinstance(loop, Branching) or any(counts)):
                return loop
        return None
