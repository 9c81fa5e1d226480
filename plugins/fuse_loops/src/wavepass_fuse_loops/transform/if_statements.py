"""Making whole `if` statements movable.

Code moves only to a twin of its site, and the arm of an `if` between two loops usually has none. Given a block of its
own for the test and another for the join, the statement has one way in and one way out, and travels as a loop does.
"""

from collections.abc import Collection, Iterator

import attrs

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block
from wavepass_fuse_loops.analysis.outline import Outline
from wavepass_fuse_loops.analysis.sites import Site
from wavepass_fuse_loops.analysis.summaries import Branching


@attrs.frozen
class Statement:
    test: Block
    arms: list[Block]
    join: Block


def statements_between(
    outline: Outline, first: Site, last: Site, avoiding: Collection[Loop[Block]]
) -> Iterator[Statement]:
    """The largest single-entry regions between two sites that hold none of the given loops."""
    end = 0
    for site in outline.sites[first.index + 1 : last.index]:
        found = outline.region(site, lambda each: each.loop not in avoiding) if site.index >= end else None
        if found:
            region, join = found
            inside = {site, *region}
            if all(edge.source in inside for each in region for edge in each.incoming):
                arms = [block for each in region for block in (each.loop.blocks if each.loop else [each.block])]
                yield Statement(site.block, arms, join.block)
                end = join.index


def isolate(editor: llvm.Editor, statement: Statement) -> Statement:
    """Split off the branch from the code before it, and the phis of the join from the code after them."""
    test = split_terminator(editor, statement.test, ".test")
    inside = {test, *statement.arms}
    sources = [block for block in editor.predecessors(statement.join) if block in inside]
    return Statement(test, statement.arms, llvm.split_predecessors(editor, statement.join, sources, ".join"))


def as_unit(statement: Statement, structure: llvm.Structure) -> Branching:
    """`statement` must be isolated, and `structure` taken since."""
    blocks = dict.fromkeys([statement.test, *statement.arms, statement.join])
    inner = (structure.loops.innermost(block) for block in blocks)
    loops = [loop for loop in dict.fromkeys(inner) if loop and loop.parent is structure.loops.innermost(statement.test)]
    return Branching(statement.test, [statement.join], structure.flow, blocks, children=loops)


def split_terminator(editor: llvm.Editor, block: Block, suffix: str) -> Block:
    """Move the terminator of `block` to a new block after it."""
    tail = editor.new_block(block.label, suffix, after=block)
    editor.move([block.terminator], tail, 0)
    editor.append(block, f"br label {tail.label}")
    for phi in (phi for target in editor.successors(tail) for phi in target.phis):
        editor.substitute(phi, {block.label: tail.label})
    return tail
