"""Which regions of a function are scheduled, and why the others are not."""

import re
from collections.abc import Iterable, Iterator

from wavepass import Channel, Context
from wavepass.ir import Dominators, Loops
from wavepass.mir import Block, Function, Instruction, Liveness
from wavepass_wmma_sched.mir.regions import Region, block_region, loaded_registers, loop_region

_PHYSICAL_VGPR = re.compile(r"\$[va]gpr")
_LOADS_BY_HAND = re.compile(r"(?:ds|global|buffer|flat|scratch|cluster)_(?:load|read)")


def why_not_function(function: Function, context: Context) -> str | None:
    if context.target is None:
        return "no-target"
    if "gfx1250-insts" not in context.target.features or context.target.timing is None:
        return "unsupported-target"
    opcodes = _opcodes(function.blocks)
    if not _has_wmma(opcodes):
        return "no-wmma"
    code = [instruction for block in function.blocks for instruction in block.instructions]
    # In both cases a wait guards registers that it does not name, so their readers would be free to pass it.
    if any(map(_is_allocated, code)):
        return "after-register-allocation"
    loads_by_hand = any(each.opcode == "INLINEASM" and _LOADS_BY_HAND.search(each.text) for each in code)
    if loads_by_hand and any(opcode.startswith(("S_WAIT_DSCNT", "S_WAIT_LOADCNT", "S_WAITCNT")) for opcode in opcodes):
        return "author-waits"
    return "has-phis" if opcodes & {"PHI", "G_PHI"} else None


def select_regions(function: Function, liveness: Liveness, log: Channel, *, whole_loops: bool) -> Iterator[Region]:
    taken: set[Block] = set()
    dominators, loaded = Dominators(liveness.flow), loaded_registers(liveness)
    for loop in Loops(liveness.flow, dominators) if whole_loops else ():
        if loop.children or _why_not_blocks(loop.blocks):
            continue
        region = loop_region(loop, dominators, liveness, loaded)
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
            yield block_region(block, liveness, loaded)
        elif obstacle != "no-wmma":
            log("skipped", line=block.line, block=block.name, reason=obstacle)
        else:
            log("passed-over", line=block.line, block=block.name, reason=obstacle)


def _is_allocated(instruction: Instruction) -> bool:
    is_ours = instruction.is_bundle or _has_wmma({instruction.opcode})
    return is_ours and any(_PHYSICAL_VGPR.match(operand.register) for operand in instruction.operands)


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
