"""The pass on one function, in rounds: outline, plan, rewrite, tidy.

A round plans every depth: the loops within two that are to fuse are planned as the siblings that they will be. One
round's fusions may still make the next one's possible, as when merged counters show that two tails start at the same
place. The round that fuses nothing explains what is left.
"""

from wavepass import Channel, Context, llvm
from wavepass.ir import ControlFlow, Loops
from wavepass_fuse_loops.analysis.analyses import Analyses
from wavepass_fuse_loops.analysis.counters import Calls
from wavepass_fuse_loops.analysis.outline import Outline
from wavepass_fuse_loops.constraint import overlapping_loops
from wavepass_fuse_loops.events import Log
from wavepass_fuse_loops.planning.planner import Plan, plan_fusions
from wavepass_fuse_loops.symbolic.conditions import TooComplexError
from wavepass_fuse_loops.transform.cleanup import clean_up
from wavepass_fuse_loops.transform.if_statements import as_unit, isolate, statements_between
from wavepass_fuse_loops.transform.rewrite import Changes, Rewriter


def fuse_loops(function: llvm.Function, context: Context, channel: Channel, *, tail_loops: bool) -> None:
    log = Log(channel)
    loops = list(Loops(ControlFlow.of(function)))
    if len({loop.parent for loop in loops}) == len(loops):
        log.refuse_all(loops, "no-sibling")
        return
    editor = llvm.Editor(function)
    if reason := editor.obstacle() or ("irreducible-flow" if any(overlapping_loops(function)) else None):
        log.refuse_all(loops, reason)
        return
    is_changed, calls = False, Calls(context.module, context.target)
    while _round(editor, calls, log, tail_loops):
        is_changed = True
    if is_changed:
        editor.finish()


def _round(editor: llvm.Editor, calls: Calls, log: Log, tail_loops: bool) -> bool:
    restore, changes = editor.checkpoint(), Changes()
    structure = _with_single_entries(editor, changes)
    try:
        plans = _plan(Analyses(editor, structure, calls), tail_loops)
        if not any(plan.fusions for plan in plans.values()):
            plans = _plan_with_statements(editor, plans, changes, tail_loops) or plans
    except TooComplexError:
        restore()
        log.refuse_all(list(structure.loops), "too-complex")
        return False
    for plan in plans.values():
        log.progress(plan)
    if not (changed := [outline for outline, plan in plans.items() if plan.fusions]):
        restore()
        for plan in plans.values():
            log.leftovers(plan)
        return False
    for outline in changed:
        Rewriter(outline, changes).apply()
    clean_up(editor, changes)
    return True


def _with_single_entries(editor: llvm.Editor, changes: Changes) -> llvm.Structure:
    """Give a preheader to each loop that is entered from several blocks, so that its phis have one first value."""
    structure = editor.structure()
    crowded = [loop for loop in structure.loops if len(loop.entering) > 1]
    for loop in crowded:
        changes.blocks[llvm.split_predecessors(editor, loop.header, loop.entering, ".preheader")] = None
    return editor.structure() if crowded else structure


def _plan(analyses: Analyses, tail_loops: bool) -> dict[Outline, Plan]:
    """Plan from the outside in. The rewrites must follow the same order."""
    plans: dict[Outline, Plan] = {}
    pending = [Outline(analyses)]
    for outline in pending:  # the list grows while it is read
        plans[outline] = plan_fusions(outline, tail_loops=tail_loops)
        pending += outline.inner()
    return plans


def _plan_with_statements(
    editor: llvm.Editor, plans: dict[Outline, Plan], changes: Changes, tail_loops: bool
) -> dict[Outline, Plan]:
    """Try again where guarded code was in the way, with `if` statements as units. Empty if that is no help."""
    for outline, plan in plans.items():
        if not plan.hindered:
            continue
        first, *_, last = sorted(plan.hindered, key=lambda site: site.index)
        grouped = {each.loop for group in plan.groups for each in group}
        if not (found := list(statements_between(outline, first, last, grouped))):
            continue
        restore = editor.checkpoint()
        isolated = [isolate(editor, statement) for statement in found]
        structure = editor.structure()
        parent = outline.parent and structure.loops.innermost(outline.parent.header)
        analyses, units = (
            Analyses(editor, structure, outline.analyses.calls),
            [as_unit(each, structure) for each in isolated],
        )
        coarse = Outline(analyses, [parent] if parent else [], units)
        if (better := plan_fusions(coarse, tail_loops=tail_loops)).fusions:
            changes.blocks.update((block, None) for each in (*found, *isolated) for block in (each.test, each.join))
            return {coarse: better}
        restore()
    return {}
