"""Keeping LLVM's scheduler from spending the register budget in the blocks that are left to it.

A wave gets the VGPRs of its hungriest block. A latency-driven strategy starts every independent chain of a long
epilogue at once, and can cost a resident workgroup there. Such a block keeps its order, and gets a pin wherever the
values started since the last one could otherwise pass the limit. Between pins LLVM schedules as it likes.
"""

from collections import Counter
from collections.abc import Collection
from itertools import accumulate, chain

from wavepass import Channel
from wavepass.machine import Lanes, words_of
from wavepass.mir import Block, Function, Instruction, Liveness, Registers, build
from wavepass_wmma_sched.mir.values import is_vgpr

_LATENCY_DRIVEN = ("coexec", "max-ilp", "iterative-ilp")


def restrain(
    function: Function, scheduled: Collection[Block], liveness: Liveness, registers: Registers, limit: int, log: Channel
) -> None:
    if function.attributes.get("amdgpu-sched-strategy") not in _LATENCY_DRIVEN:
        return
    for block in function.blocks:
        if block not in scheduled and (marked := set(_pins_needed(block, liveness, registers, limit))):
            log("restrained", line=block.line, block=block.name, pins=len(marked))
            groups = (
                (build("SCHED_BARRIER", 0, beside=each), each) if each in marked else (each,)
                for each in block.instructions
            )
            block.instructions = list(chain.from_iterable(groups))


def _pins_needed(block: Block, liveness: Liveness, registers: Registers, limit: int) -> list[Instruction]:
    """The instructions to put a pin before. None if the block is safe, or too hungry even as it is written."""
    body = block.instructions[: len(block.instructions) - len(block.terminators)]

    def vgprs(lanes_by_name: Lanes) -> int:
        return sum(len(words_of(lanes)) for name, lanes in lanes_by_name.items() if is_vgpr(name, registers))

    if any(instruction.opcode in ("SCHED_GROUP_BARRIER", "IGLP_OPT") for instruction in body):
        return []
    defined = [vgprs(liveness.effects[instruction].writes) for instruction in body]
    at_entry = vgprs(liveness.live_in[block])
    if at_entry + sum(defined) <= limit or _breadth_first_peak(block, liveness, registers) <= limit:
        return []
    live_before = liveness.profile(block, lambda name: is_vgpr(name, registers))[: len(body)]
    if max(live_before, default=0) > limit:
        return []
    pins, worst = [], at_entry
    for instruction, size, before in zip(body, defined, live_before, strict=True):
        if size and worst + size > limit and worst > before:
            pins.append(instruction)
            worst = before
        worst += size
    return pins


def _breadth_first_peak(block: Block, liveness: Liveness, registers: Registers) -> int:
    """The most VGPRs live if every instruction ran as soon as its operands were computed."""
    depth: dict[str, int] = {}
    changes: Counter[int] = Counter()
    spans = {name: [0, 0] for name in liveness.live_in[block]}
    for instruction in block.instructions:
        effects = liveness.effects[instruction]
        level = 1 + max((depth.get(name, 0) for name in effects.reads), default=0)
        for name in effects.writes:
            depth[name] = max(level, depth.get(name, 0))
        for name in (*effects.reads, *effects.writes):
            span = spans.setdefault(name, [level, level])
            span[:] = min(span[0], level), max(span[1], level)
    live_out, end = liveness.live_out(block), len(block.instructions) + 1
    for name, (first, last) in spans.items():
        if is_vgpr(name, registers):
            changes[first] += registers.words(name)
            changes[end if name in live_out else last] -= registers.words(name)
    return max(accumulate(changes[level] for level in sorted(changes)), default=0)
