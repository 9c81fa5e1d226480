"""Removing what keeps a loop from being scheduled. It is undone unless a build with it beats stock's."""

from collections.abc import Callable

from wavepass import Channel, llvm
from wavepass.ir import Loop
from wavepass.targets import Target
from wavepass_wmma_sched.ir.accesses import BARRIER
from wavepass_wmma_sched.ir.predication import predicate_loads
from wavepass_wmma_sched.ir.selection import has_author_schedule, matrix_loops, ping_pong_pins

_WAIT, _LDS_DONE = "@llvm.amdgcn.s.waitcnt", 0xC07F
"""lgkmcnt(0), on CDNA."""


def prepare_loops(editor: llvm.Editor, target: Target, log: Channel) -> Callable[[], None] | None:
    """Return what restores the function, or None if nothing was changed."""
    loops = [
        loop for loop in matrix_loops(editor.structure().loops) if len(loop.blocks) > 1 or has_author_schedule(loop)
    ]
    if not loops or editor.obstacle():
        return None
    restore, is_changed = editor.checkpoint(), False
    for loop in loops:
        pins = _unpin(editor, loop) if "mai-insts" in target.features else 0
        loads = 0 if has_author_schedule(loop) else predicate_loads(editor, loop)
        if pins or loads:
            log("prepared", line=loop.header.line, loop=loop.header.name, ping_pong_pins=pins, masked_loads=loads)
            is_changed = True
    if is_changed:
        editor.finish()
    return restore if is_changed else None


def _unpin(editor: llvm.Editor, loop: Loop[llvm.Block]) -> int:
    """The pins are all that makes LDS reads finish in their own phase, so each barrier gets a wait in their place."""
    if pins := ping_pong_pins(loop):
        editor.erase(pins)
        block, symbols, declaration = loop.header, editor.symbols, f"declare void {_WAIT}(i32 immarg)\n"
        for barrier in [each for each in block.instructions if each.callee == BARRIER]:
            editor.insert(block, block.instructions.index(barrier), f"call void {_WAIT}(i32 {_LDS_DONE})")
        if _WAIT[1:] not in symbols.signatures and declaration not in symbols.appended:
            symbols.appended.append(declaration)
    return len(pins)
