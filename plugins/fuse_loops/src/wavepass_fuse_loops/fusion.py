"""The pass on one function, in rounds: outline, plan, rewrite, tidy.

One round's fusions make the next one's possible. Fused outer loops turn their inner loops into siblings, and merged
counters show that two tails start at the same place. The round that fuses nothing explains what is left.
"""

from wavepass import Channel, llvm
from wavepass.ir import ControlFlow, Loops
from wavepass.llvm import Block
from wavepass_fuse_loops.conditions import TooComplexError
from wavepass_fuse_loops.guards import merge_guards
from wavepass_fuse_loops.integers import Scope
from wavepass_fuse_loops.log import Log
from wavepass_fuse_loops.nesting import overlapping_loops
from wavepass_fuse_loops.outline import Analyses, Outline
from wavepass_fuse_loops.planner import Plan, plan_fusions
from wavepass_fuse_loops.rewrite import Changes, Rewriter
from wavepass_fuse_loops.tidy import tidy


def fuse_loops(function: llvm.Function, channel: Channel, *, tail_loops: bool) -> None:
    log = Log(channel)
    loops = list(Loops(ControlFlow.of(function)))
    if len({loop.parent for loop in loops}) == len(loops):
        log.refuse_all(loops, "no-sibling")
        return
    editor = llvm.Editor(function)
    if reason := editor.obstacle() or ("irreducible-flow" if any(overlapping_loops(function)) else None):
        log.refuse_all(loops, reason)
        return
    is_changed = False
    while _round(editor, log, tail_loops):
        is_changed = True
    if is_changed:
        editor.finish()


def _round(editor: llvm.Editor, log: Log, tail_loops: bool) -> bool:
    restore = editor.checkpoint()
    structure, preheaders = _with_single_entries(editor)
    try:
        plans = _plan(Analyses(editor, structure), tail_loops)
    except TooComplexError:
        plans = {}
        log.refuse_all(list(structure.loops), "too-complex")
    for plan in plans.values():
        log.progress(plan)
    if not (changed := [outline for outline, plan in plans.items() if plan.fusions]):
        for plan in plans.values():
            log.leftovers(plan)
        restore()
        return False
    changes = Changes(dict.fromkeys(preheaders))
    for outline in changed:
        Rewriter(outline, changes).apply()
    tidy(editor, changes)
    return True


def _with_single_entries(editor: llvm.Editor) -> tuple[llvm.Structure, list[Block]]:
    """Give a preheader to each loop that is entered from several blocks, so that its phis have one first value."""
    structure = editor.structure()
    crowded = [loop for loop in structure.loops if len(loop.entering) > 1]
    preheaders = [llvm.split_predecessors(editor, loop.header, loop.entering, ".preheader") for loop in crowded]
    return editor.structure() if crowded else structure, preheaders


def _plan(analyses: Analyses, tail_loops: bool) -> dict[Outline, Plan]:
    """Plan from the outside in. The loops within an outline that changes wait for the next round."""
    plans: dict[Outline, Plan] = {}
    pending: list[Scope] = [None]
    for parent in pending:  # the list grows while it is read
        outline = Outline(analyses, parent)
        plans[outline] = plan_fusions(outline, tail_loops=tail_loops)
        if plans[outline].fusions:
            merge_guards(outline)
        else:
            pending += (site.loop for site in outline.sites if site.loop and site.loop.children)
    return plans
