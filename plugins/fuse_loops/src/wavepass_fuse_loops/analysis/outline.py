"""The code directly in one loop, or in no loop, with each loop among it folded into a single item.

What is left is an acyclic graph of *sites*, each with the condition under which it runs. Fusion is planned here,
by moving items between sites of equal condition, and the function is not touched until the plan is complete.

An outline need not satisfy dominance. It is enough that on every feasible path a definition runs before its uses.
"""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

from wavepass.ir import Loop
from wavepass.llvm import Block, Instruction
from wavepass_fuse_loops.analysis.analyses import Analyses
from wavepass_fuse_loops.analysis.chaining import Branch, Chain
from wavepass_fuse_loops.analysis.dependence import Dependences
from wavepass_fuse_loops.analysis.integers import Integers
from wavepass_fuse_loops.analysis.sites import Edge, Item, Nest, Phi, Site
from wavepass_fuse_loops.analysis.summaries import Branching
from wavepass_fuse_loops.refusal import Refusal
from wavepass_fuse_loops.symbolic.conditions import NEVER, Condition


class Outline:
    """`parents` is no loop, one loop, or the members of a fusion that is planned and not yet made.

    Within such a fusion, `foresight` is what is known of integers: only what holds on entry to the outermost one,
    because between its members a name means its last value and within them its current one.
    """

    def __init__(
        self,
        analyses: Analyses,
        parents: Sequence[Loop[Block]] = (),
        statements: Iterable[Branching] = (),
        foresight: Integers | None = None,
    ) -> None:
        self.analyses, self.parent = analyses, parents[0] if parents else None
        self.conditions = analyses.paths.conditions
        self.depth = self.parent.depth if self.parent else 0
        self.footprints = analyses.footprints(self.depth)
        self.sites: list[Site] = []
        self.definitions: dict[str, Item] = {}
        self.retired: list[Instruction] = []
        """The phis that others have replaced."""
        self._foresight = foresight
        self._dependences: dict[Condition, Dependences] = {}
        self._site_of: dict[Block, Site] = {}
        parts = [part for parent in (self.parent, *parents[1:]) for part in analyses.summaries.parts(parent)]
        branches: dict[Block, Branch] = {}
        if len(parents) > 1:
            chain = Chain(parents)
            parts.sort(key=lambda part: chain.is_after_test(_start(part), analyses.structure))
            branches = chain.branches(analyses.paths)
        folded = {block: each for each in statements for block in each.blocks}
        for part in parts:
            if (block := _start(part)) is _start(unit := folded.get(block, part)):
                loop = None if isinstance(unit, Block) else unit
                self._site_of[block] = Site(len(self.sites), block, loop, analyses.paths.to_block[block])
                self.sites.append(self._site_of[block])
        headers = {parent.header for parent in parents}
        for site in self.sites:
            self._connect(site, headers, None if site.loop else branches.get(site.block))
            self.add(site, [self._nest(site, site.loop)] if site.loop else self._items(site, site.block in headers))
            site.is_changed = False

    def inner(self) -> Iterator["Outline"]:
        """The outlines within its nests that hold loops, as they will be once the nests' members are fused."""
        known = self.analyses
        for nest in (item for site in self.sites for item in site.items if isinstance(item, Nest)):
            members, foresight = nest.members, self._foresight
            if not any(loop.children for loop in members):
                continue
            if len(members) > 1:
                chain = Chain(members)
                if any(rest.phis and known.structure.loops.innermost(rest) in members for rest in chain.rests):
                    continue  # their edges are about to change, so these wait for the next round
                chain.unify_counters(known.evolution, known.values)
                foresight = foresight or self._integers(known.paths.to_block[members[0].header], [members[0].header])
                for loop in members[1:]:
                    foresight.tie(loop, members[0])
            for loop in members if foresight else ():
                known.paths.retrace(known.summaries.parts(loop))
            yield Outline(known, members, foresight=foresight)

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
        if condition == NEVER:
            return None
        if condition not in self._dependences:
            integers = self._foresight or self._integers(condition, [one.block, other.block])
            self._dependences[condition] = Dependences(self.analyses.evolution, integers, self.depth)
        return self._dependences[condition]

    def _integers(self, condition: Condition, blocks: list[Block]) -> Integers:
        known = self.analyses
        return Integers(known.evolution, known.values, known.paths, self.parent, condition, blocks)

    def _connect(self, site: Site, headers: Collection[Block], chained: Branch | None) -> None:
        if chained:
            site.selector, targets = chained
            for to, condition in targets:
                self._link(site, site.block, to, condition)
            return
        if site.loop:
            edges = site.loop.exits
            site.is_open = len(edges) == 1
        else:
            edges = [(site.block, target) for target in self.analyses.structure.flow.successors[site.block]]
            site.selector = site.block.terminator.operands[0].value if len(edges) > 1 else ""
        for block, to in edges:
            self._link(site, block, None if to in headers else to, self.analyses.paths.along_edge[block, to])

    def _link(self, site: Site, block: Block, to: Block | None, condition: Condition) -> None:
        target = self._site_of.get(to) if to else None
        site.outgoing.append(Edge(site, block, target, condition))
        if target:
            target.incoming.append(site.outgoing[-1])

    def _items(self, site: Site, is_header: bool) -> list[Item]:
        edges = {edge.block.label: edge for edge in site.incoming}
        items: list[Item] = []
        for each in site.block.instructions[:-1]:
            if each.opcode != "phi":
                defines, uses = [each.name] if each.name else [], [] if each.is_debug else each.uses
                footprint = self.footprints.of_instructions([each])
                items.append(Item(site=site, instruction=each, defines=defines, uses=uses, footprint=footprint))
            elif not is_header:
                incoming = {edges[label]: value for value, label in each.incoming if label in edges}
                items.append(Phi(site=site, instruction=each, defines=[each.name], name=each.name, incoming=incoming))
        return items

    def _nest(self, site: Site, loop: Loop[Block]) -> Nest:
        summaries = self.analyses.summaries
        defines, uses = map(set, summaries.values(loop))
        footprint = self.footprints.of_loop(loop)
        branch = loop.latches[0].terminator
        if not footprint.obstacle and (endless := summaries.uncounted(loop)):
            footprint.obstacle = Refusal("may-not-finish", (endless.latches[0].terminator,))
        return Nest(site=site, instruction=branch, defines=defines, uses=uses, footprint=footprint, members=[loop])


def _start(part: Block | Loop[Block]) -> Block:
    return part if isinstance(part, Block) else part.header
