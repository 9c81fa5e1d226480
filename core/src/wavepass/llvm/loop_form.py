"""Giving loops the form that loop passes want: a preheader, one latch, dedicated exits, and LCSSA."""

from collections.abc import Sequence

from wavepass.ir import Dominators, Loop
from wavepass.llvm.editor import Editor, Structure
from wavepass.llvm.edits import split_predecessors
from wavepass.llvm.nodes import Block
from wavepass.llvm.ssa import repair_ssa


def loop_id(loop: Loop[Block]) -> str:
    """The loop's `!llvm.loop` node; empty if it has none, or if its latches disagree."""
    nodes = {latch.terminator.attachments.get("!llvm.loop", "") for latch in loop.latches} - {""}
    return nodes.pop() if len(nodes) == 1 else ""


def preheader(loop: Loop[Block]) -> Block | None:
    """The one block that enters the loop, if it goes nowhere else."""
    entering = loop.entering
    return entering[0] if len(entering) == 1 and len(entering[0].terminator.targets) == 1 else None


def simplify_loops(editor: Editor, loops: Sequence[Loop[Block]]) -> Structure:
    """Give each loop a preheader, one back edge and exit blocks of its own, and return the new structure.

    Headers stay, so `structure.loops.innermost(loop.header)` finds each loop again.
    """
    bodies = {loop: dict(loop.blocks) for loop in loops}

    def split(block: Block, sources: list[Block], suffix: str, innermost: Loop[Block] | None) -> Block:
        middle = split_predecessors(editor, block, sources, suffix)
        while innermost:
            if innermost.header is block and (identity := loop_id(innermost)):  # the new block is its latch now
                editor.attach(middle.terminator, "!llvm.loop", identity)
            if innermost in bodies and block in bodies[innermost]:
                bodies[innermost][middle] = None
            innermost = innermost.parent
        return middle

    for loop, body in bodies.items():
        sources = editor.predecessors(loop.header)
        entering = [block for block in sources if block not in body]
        if len(entering) != 1 or len(entering[0].terminator.targets) != 1:
            split(loop.header, entering, ".preheader", loop.parent)
        latches = [block for block in sources if block in body]
        if len(latches) != 1 or latches[0].terminator.targets.count(loop.header.label) != 1:
            identity = loop_id(loop)
            latch = split(loop.header, latches, ".backedge", loop)
            editor.place([latch], after=latches[-1])
            for old in latches:
                if old.terminator.attachments.get("!llvm.loop") == identity:
                    editor.attach(old.terminator, "!llvm.loop", None)
    # Inner loops first: a block split off for one may lie outside its parent, whose exits then change.
    for loop, body in sorted(bodies.items(), key=lambda item: -item[0].depth):
        for target in dict.fromkeys(to for block in body for to in editor.successors(block) if to not in body):
            sources = editor.predecessors(target)
            if any(source not in body for source in sources):
                split(target, [source for source in sources if source in body], ".loopexit", loop.parent)
    return editor.structure()


def form_lcssa(editor: Editor, loop: Loop[Block], dominators: Dominators[Block]) -> None:
    """Make every use outside a simplified loop go through a phi of an exit block. No edge changes."""
    defined = (instruction.name for block in loop.blocks for instruction in block.instructions if instruction.name)
    repair_ssa(editor, dominators, {name: {} for name in defined}, ".lcssa", closing=loop)
