"""Removing what keeps a loop from being scheduled. It is undone unless a build with it beats stock's."""

from collections.abc import Callable, Collection, Sequence

from wavepass import Channel, llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Instruction
from wavepass_wmma_sched.ir.accesses import BARRIER
from wavepass_wmma_sched.ir.early_copies import start_copies_early
from wavepass_wmma_sched.ir.inversion import invert
from wavepass_wmma_sched.ir.predication import predicate_loads
from wavepass_wmma_sched.ir.selection import (
    has_author_schedule,
    matrix_loops,
    ping_pong_pins,
    pins_and_priorities,
    why_not_loop,
)
from wavepass_wmma_sched.search.limits import OccupancyLimits

_WAIT, _LDS_DONE = "@llvm.amdgcn.s.waitcnt", 0xC07F
"""lgkmcnt(0), on CDNA."""


def prepare_loops(
    editor: llvm.Editor,
    residency: OccupancyLimits,
    log: Channel,
    starved: Collection[Block] = (),
    generated: Collection[Block] = (),
) -> Callable[[], None] | None:
    """Return what restores the function, or None if nothing was changed.

    `starved` has the headers of the loops that memory's latency holds up, and `generated` of those whose priorities
    are Triton's own and may go.
    """
    loops, target = matrix_loops(editor.structure().loops), residency.target
    chosen = [
        (index, loop.header)
        for index, loop in enumerate(loops)
        if len(loop.blocks) > 1 or has_author_schedule(loop) or loop.header in starved
    ]
    if not chosen or editor.obstacle():
        return None
    restore, is_changed, is_cdna = editor.checkpoint(), False, "mai-insts" in target.features
    for index, header in chosen:
        loop, place = _loop_at(editor, index), {"line": header.line, "loop": header.name}
        pins = pins_and_priorities(loop) if header in generated else ping_pong_pins(loop)
        counts = dict.fromkeys(("inverted", "masked_loads", "early_copies"), 0)
        counts["ping_pong_pins"] = _unpin(editor, loop, pins) if is_cdna else 0
        if len(loop.blocks) > 1 and not has_author_schedule(loop):
            counts["inverted"] = int(invert(editor, loop))
            counts["masked_loads"] = predicate_loads(editor, _loop_at(editor, index))
            loop = _loop_at(editor, index)
        if is_cdna and header in starved and not pins and not why_not_loop(loop, editor.symbols):
            counts["early_copies"] = start_copies_early(editor, loop, target, residency.threads)
        if any(counts.values()):
            log("prepared", **place, **counts)
            is_changed = True
    if is_changed:
        editor.finish()
    return restore if is_changed else None


def _loop_at(editor: llvm.Editor, index: int) -> Loop[Block]:
    """An edit of its branches leaves a loop's record stale."""
    return matrix_loops(editor.structure().loops)[index]


def _unpin(editor: llvm.Editor, loop: Loop[Block], pins: Sequence[Instruction]) -> int:
    """The pins are all that makes LDS reads finish in their own phase, so each barrier gets a wait in their place."""
    if pins:
        editor.erase(pins)
        block, symbols, declaration = loop.header, editor.symbols, f"declare void {_WAIT}(i32 immarg)\n"
        for barrier in [each for each in block.instructions if each.callee == BARRIER]:
            editor.insert(block, block.instructions.index(barrier), f"call void {_WAIT}(i32 {_LDS_DONE})")
        if _WAIT[1:] not in symbols.signatures and declaration not in symbols.appended:
            symbols.appended.append(declaration)
    return len(pins)
