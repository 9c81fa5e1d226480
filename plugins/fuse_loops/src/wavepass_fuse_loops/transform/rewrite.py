"""Making a function match an outline that has been changed.

Every changed site is first given blocks of its own at both ends, and every loop in one a preheader and an exit, so
that the rest is a matter of joining empty blocks with jumps. `clean_up` removes this scaffolding.
"""

from itertools import pairwise

import attrs

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Instruction
from wavepass_fuse_loops.analysis.outline import Outline
from wavepass_fuse_loops.analysis.sites import Alias, Item, Nest, Phi, Site
from wavepass_fuse_loops.transform.if_statements import split_terminator

# A promise that iterations are independent does not hold for iterations that now do two loops' work.
_PARALLEL = "llvm.loop.parallel_accesses"


@attrs.define
class Changes:
    """What a rewrite has disturbed."""

    blocks: dict[Block, None] = attrs.Factory(dict)
    values: dict[str, None] = attrs.Factory(dict)
    """Values that may no longer dominate their uses, or may have no uses left."""
    aliases: dict[str, str] = attrs.Factory(dict)
    retired: list[Instruction] = attrs.Factory(list)
    headers: list[Block] = attrs.Factory(list)
    """Those of the fused loops."""


@attrs.frozen
class _Frame:
    """A loop between a preheader and an exit block that hold nothing."""

    loop: Loop[Block]
    entry: Block
    exiting: Block
    exit: Block


class Rewriter:
    def __init__(self, outline: Outline, changes: Changes) -> None:
        self._outline, self._editor, self._changes = outline, outline.analyses.editor, changes
        self._heads: dict[Site, Block] = {}
        self._tails: dict[Site, Block] = {}
        self._frames: dict[Loop[Block], _Frame] = {}

    def apply(self) -> None:
        changed = [site for site in self._outline.sites if site.is_changed and (site.is_open or not site.loop)]
        for site in changed:
            self._scaffold(site)
        for site in changed:
            if site.shortcut:
                self._jump(self._tails[site], self._heads[site.shortcut])
        for site in changed:
            self._fill(site)
        self._write_phis(changed)

    def _scaffold(self, site: Site) -> None:
        editor, loop = self._editor, site.loop
        head = tail = site.block
        if loop:
            entering = [block for block in editor.predecessors(loop.header) if block not in loop]
            entry = llvm.split_predecessors(editor, loop.header, entering, ".entry")
            head = llvm.split_predecessors(editor, entry, entering, ".head")
            exiting = loop.exits[0][0]
            after = next(block for block in editor.successors(exiting) if block not in loop)
            exit = llvm.split_predecessors(editor, after, [exiting], ".exit")
            tail = llvm.split_predecessors(editor, after, [exit], ".tail")
            self._frames[loop] = _Frame(loop, entry, exiting, exit)
            self._changes.blocks.update(dict.fromkeys([entry, exit, after]))
        elif any(isinstance(item, Nest) for item in site.items):
            tail = split_terminator(editor, head, ".tail")
        self._heads[site], self._tails[site] = head, tail
        self._changes.blocks.update(dict.fromkeys([head, tail]))

    def _fill(self, site: Site) -> None:
        editor, block, tail = self._editor, self._heads[site], self._tails[site]
        run: list[Instruction] = []
        for item in site.items:
            self._note(item)
            if isinstance(item, Nest):
                editor.move(run, block, -1)
                frame = self._fuse([self._frames[loop] for loop in item.members])
                self._jump(block, frame.entry)
                block, run = frame.exit, []
            elif isinstance(item, Alias):
                self._changes.aliases[item.name] = item.value
            elif not isinstance(item, Phi):
                run.append(item.instruction)
        editor.move(run, block, -1)
        if block is not tail:
            self._jump(block, tail)

    def _note(self, item: Item) -> None:
        self._changes.values.update(dict.fromkeys(sorted((*item.defines, *item.operands()))))

    def _write_phis(self, sites: list[Site]) -> None:
        editor = self._editor
        for site in sites:
            head = self._heads[site]
            labels = llvm.incoming_labels(editor, head)
            phis = []
            for phi in site.items:
                if isinstance(phi, Phi) and phi.is_new:
                    values = {self._tails.get(edge.source, edge.block).label: at for edge, at in phi.incoming.items()}
                    incoming = [(values.get(label, "poison"), label) for label in labels]
                    phis.append((phi.name, " ".join([*phi.instruction.flags, phi.instruction.type]), incoming))
            llvm.add_phis(editor, head, phis)
        retired = self._outline.retired
        self._changes.retired += retired
        # A phi that was rebuilt shares its name with the new one, so it must go before any edit can touch it.
        editor.erase(phi for phi in retired if phi.name not in self._changes.aliases)

    def _fuse(self, frames: list[_Frame]) -> _Frame:
        """Chain the bodies under the first loop's header, and leave by the first loop's test at the end of the last."""
        editor, first, last = self._editor, frames[0], frames[-1]
        if first is last:
            return first
        header, latch = first.loop.header, last.loop.latches[0]
        identity = self._identity(frames)
        bodies = [next(to for to in editor.successors(each.exiting) if to in each.loop) for each in frames]
        test = first.exiting.terminator.code, first.exiting.terminator.attachments
        for frame in frames:
            labels = {frame.entry.label: first.entry.label, frame.loop.latches[0].label: latch.label}
            for phi in (phis := frame.loop.header.phis):
                editor.substitute(phi, labels)
            editor.move(phis, header, len(header.phis) if frame is not first else 0)
            self._changes.blocks.update(dict.fromkeys(frame.loop.blocks))
        for frame, following in pairwise(frames):
            self._jump(frame.exiting, following.loop.header)
            self._jump(following.entry, following.exit)
        self._changes.values.update(dict.fromkeys(last.exiting.terminator.uses))
        editor.rewrite(last.exiting.terminator, *test)
        if last.exiting is not latch:  # what follows the members' tests is chained in the same way
            sources = [last.exiting, *(frame.loop.latches[0] for frame in frames)]
            for frame, source, body in zip(frames, sources, bodies, strict=False):
                self._relabel(body, frame.exiting, source)
                if frame is not first:
                    self._jump(source, body)
            self._jump(latch, header)
        editor.attach(latch.terminator, "!llvm.loop", identity or None)
        end = next(block for block in reversed(editor.function.blocks) if block in first.loop)
        editor.place([block for frame in frames[1:] for block in frame.loop.blocks], after=end)
        self._changes.headers.append(header)
        return first

    def _identity(self, frames: list[_Frame]) -> str:
        """The `!llvm.loop` node of the first loop that has one."""
        symbols = self._editor.symbols
        identity = next(filter(None, (llvm.loop_id(frame.loop) for frame in frames)), "")
        if _PARALLEL not in symbols.properties(identity):
            return identity
        kept = [entry for entry in symbols.node(identity)[1:] if symbols.node(entry)[:1] != [f'!"{_PARALLEL}"']]
        return symbols.add_node(kept, is_identity=True)

    def _jump(self, block: Block, target: Block) -> None:
        self._changes.values.update(dict.fromkeys(block.terminator.uses))
        llvm.jump(self._editor, block, target)

    def _relabel(self, block: Block, old: Block, new: Block) -> None:
        for phi in block.phis:
            self._editor.substitute(phi, {old.label: new.label})
