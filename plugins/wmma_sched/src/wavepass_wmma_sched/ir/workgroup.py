"""What the other waves of a workgroup can be doing while one is in a loop."""

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block
from wavepass.targets import Counters
from wavepass_wmma_sched.ir.accesses import BARRIER, WAIT, Accesses, Place


def reads_are_stable(editor: llvm.Editor, structure: llvm.Structure, loop: Loop[Block], counters: Counters) -> bool:
    """Whether the loop's barriers can order no write to global memory, so that a load gives the same on either side.

    That is so if the kernel has by then stored nothing, and has met no other workgroup at an atomic or a fence.
    """
    accesses = Accesses(editor.function, counters)
    code = (each for block in {*blocks_before(loop), *loop.blocks} for each in block.instructions)
    may_write = any(
        accesses.of(each).writes & Place.GLOBAL for each in code if not each.callee.startswith((BARRIER, WAIT))
    )
    return "amdgpu_kernel" in editor.function.attributes and not may_write and waves_keep_step(editor, structure, loop)


def blocks_before(loop: Loop[Block]) -> list[Block]:
    """Those from which it can be reached."""
    found = list(loop.entering)
    for block in found:
        found += [each for each in dict.fromkeys(loop.flow.predecessors[block]) if each not in found]
    return found


def waves_keep_step(editor: llvm.Editor, structure: llvm.Structure, loop: Loop[Block]) -> bool:
    """Whether all of a workgroup's waves meet at the same barriers, up to the loop's end."""
    uniformity, successors = llvm.Uniformity(editor, structure, across_workgroup=True), structure.flow.successors

    def end_of(arm: Block) -> Block:
        """Where a branch's arm leads, if it is one block with no barrier."""
        has_barrier = any(each.callee.startswith(BARRIER) for each in arm.instructions)
        return successors[arm][0] if len(successors[arm]) == 1 and not has_barrier else arm

    for block in (each for each in (*blocks_before(loop), *loop.blocks) if len(set(successors[each])) > 1):
        first, second, *others = successors[block]
        joins_at_once = not others and not {first, end_of(first)}.isdisjoint({second, end_of(second)})
        if not (joins_at_once or uniformity.is_uniform(block.terminator.operands[0].value, block)):
            return False
    return True
