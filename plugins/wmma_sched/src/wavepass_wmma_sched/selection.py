"""Which regions of a function are scheduled, and why the others are not."""

from collections.abc import Iterable, Iterator

from wavepass import Channel, Context
from wavepass.ir import Dominators, Loops
from wavepass.mir import Block, Function, Liveness
from wavepass_wmma_sched.regions import Region, block_region, loop_region


def why_not_function(function: Function, context: Context) -> str | None:
    if context.target is None:
        return "no-target"
    if "gfx1250-insts" not in context.target.features or context.target.timing is None:
        return "unsupported-target"
    opcodes = _opcodes(function.blocks)
    if not _has_wmma(opcodes):
        return "no-wmma"
    return "has-phis" if opcodes & {"PHI", "G_PHI"} else None


def select_regions(function: Function, liveness: Liveness, log: Channel, *, whole_loops: bool) -> Iterator[Region]:
    taken: set[Block] = set()
    dominators = Dominators(liveness.flow)
    for loop in Loops(liveness.flow, dominators) if whole_loops else ():
        if loop.children or _why_not_blocks(loop.blocks):
            continue
        region = loop_region(loop, dominators, liveness)
        spine = [node.gate.block for node in region.nodes if node.gate] if region else []
        if region and not _why_not_blocks(spine):
            taken.update(loop.blocks)
            yield region
        else:
            reason = "conditional-work" if region else "irreducible"
            log("not-pipelined", line=loop.header.line, block=loop.header.name, reason=reason)
    for block in function.blocks:
        if block in taken:
            continue
        if not (obstacle := _why_not_blocks([block])):
            yield block_region(block, liveness)
        elif obstacle != "no-wmma":
            log("skipped", line=block.line, block=block.name, reason=obstacle)
        else:
            log("passed-over", line=block.line, block=block.name, reason=obstacle)


def _why_not_blocks(blocks: Iterable[Block]) -> str | None:
    opcodes = _opcodes(blocks)
    if not _has_wmma(opcodes):
        return "no-wmma"
    if not any(opcode.startswith(("DS_READ", "DS_LOAD")) for opcode in opcodes):
        return "no-lds-load"
    # These ask LLVM's scheduler for an order, which pins would defeat.
    return "author-schedule" if opcodes & {"SCHED_GROUP_BARRIER", "IGLP_OPT"} else None


def _opcodes(blocks: Iterable[Block]) -> set[str]:
    return {instruction.opcode for block in blocks for instruction in block.instructions}


def _has_wmma(opcodes: set[str]) -> bool:
    return any(opcode.startswith(("V_WMMA", "V_SWMMAC")) for opcode in opcodes)
