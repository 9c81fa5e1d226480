"""Removing the guards that a loop leaves behind when it goes to join another.

    if (c) A; if (c) {}   ->   if (c) A;

The other loop's guards test the same things, so whatever the old ones still control, join phis included, can be
moved under them. Where it cannot, the old guards stay; that costs a branch and is still correct.
"""

from wavepass.llvm import Instruction
from wavepass_fuse_loops.analysis.outline import Outline
from wavepass_fuse_loops.analysis.sites import Edge, Nest, Phi, Site
from wavepass_fuse_loops.planning.motion import Motion


def merge_guards(outline: Outline) -> None:
    for site in outline.sites:
        found = outline.region(site, lambda each: not any(isinstance(item, Nest) for item in each.items))
        if found and any(each.is_vacated for each in found[0]):
            _bypass(outline, site, *found)


def _bypass(outline: Outline, guard: Site, region: list[Site], join: Site) -> None:
    editor, sources = outline.analyses.editor, {guard, *region}
    items = [item for site in region for item in site.items if not _is_remark(item.instruction)]
    parts: dict[Phi, Phi] = {}
    for phi in join.items:
        if isinstance(phi, Phi):
            name = editor.fresh(phi.name, ".joined")
            incoming = {edge: value for edge, value in phi.incoming.items() if edge.source in sources}
            parts[phi] = Phi(site=guard, instruction=phi.instruction, name=name, incoming=incoming, is_new=True)
    motion = Motion(outline, upward=True)
    if motion.evacuate(items, list(parts.values()), region[-1], guard):
        return
    motion.commit()
    shortcut = Edge(guard, guard.block, join, guard.condition)
    _cut(guard)
    guard.outgoing, guard.selector, guard.shortcut, guard.is_changed = [shortcut], "", join, True
    join.incoming.append(shortcut)
    for site in region:
        site.condition = outline.conditions.any_of(edge.condition for edge in site.incoming)
        for edge in site.outgoing:
            edge.condition = outline.conditions.both(edge.condition, site.condition)
        if not site.incoming:
            _cut(site)
    for phi, part in parts.items():
        if not phi.is_new:
            outline.retired.append(phi.instruction)
        phi.incoming = {edge: phi.incoming.get(edge, part.name) for edge in join.incoming}
        phi.is_new = True
    join.is_changed = True


def _is_remark(instruction: Instruction) -> bool:
    return instruction.is_debug or instruction.callee == "@llvm.assume"


def _cut(site: Site) -> None:
    for edge in site.outgoing:
        if edge.target:
            edge.target.incoming.remove(edge)
    site.outgoing = []
