"""Loop inversion: moving a loop's test from its top to its bottom, so that the loop can be one block.

    header: test; br body, exit     ->     guard: test; br body, exit
    body:   work; br header                body:  work; test; br body, exit

LLVM leaves a test at the top when the address arithmetic beside it is long.
"""

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Editor
from wavepass_wmma_sched.ir.predication import is_speculatable


def invert(editor: Editor, loop: Loop[Block]) -> bool:
    """Only a header of plain arithmetic is copied, and only if it is the one way out. `loop` is stale afterwards."""
    header = loop.header
    if not _is_tested_at_top(loop):
        return False
    (entering,), (latch,) = loop.entering, loop.latches
    first_values = {phi.name: llvm.value_from(phi, entering) for phi in header.phis}
    copy = llvm.clone_blocks(editor, [header], ".guard", first_values)
    guard = copy.blocks[header]
    editor.place([guard], before=header)
    llvm.redirect(editor, entering, header, guard)
    llvm.drop_incoming(editor, header, [entering.label])
    for phi in (phi for successor in editor.successors(header) for phi in successor.phis):
        llvm.set_incoming(editor, phi, [*phi.incoming, (copy.of(llvm.value_from(phi, header)), guard.label)])
    versions = {each.name: {guard: copy.of(each.name)} for each in header.instructions if each.name}
    llvm.repair_ssa(editor, editor.structure().dominators, versions)
    identity = latch.terminator.attachments.get("!llvm.loop")
    llvm.merge_chains(editor, [header])
    editor.attach(latch.terminator, "!llvm.loop", identity)
    return True


def _is_tested_at_top(loop: Loop[Block]) -> bool:
    header, ends = loop.header, [*loop.entering, *loop.latches]
    if len(ends) != 2 or [source for source, _ in loop.exits] != [header] or header in loop.latches:
        return False
    code = header.instructions[len(header.phis) : -1]
    is_plain = all(each.is_debug or is_speculatable(each) for each in code)
    has_branches = all(block.terminator.opcode == "br" for block in (header, *ends))
    return is_plain and has_branches and loop.latches[0].terminator.targets == [header.label]
