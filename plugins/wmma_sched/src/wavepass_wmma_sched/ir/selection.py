"""Which loops are scheduled, and why the others are not."""

import re
from collections.abc import Iterable

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Instruction, Symbols
from wavepass_wmma_sched.ir.accesses import MARKED_ACCESS

MATRIX = re.compile(r"@llvm\.amdgcn\.(?:mfma|smfmac|wmma|swmmac)\.")
_AUTHOR_SCHEDULE = re.compile(r"@llvm\.amdgcn\.(?:sched\.|iglp\.|s\.setprio)")
_PIN, _BARRIER = "@llvm.amdgcn.sched.barrier", "@llvm.amdgcn.s.barrier"
_PRIORITY = "@llvm.amdgcn.s.setprio"
_UNDERSTOOD = re.compile(
    r"@llvm\.(?:assume|amdgcn\.(?:(?:wait\.)?asyncmark|s\.(?:wait|(?:cluster\.)?barrier)|wave\.barrier"
    r"|(?:raw|struct|global|ds|tensor|cluster|load)\.))"
)
_AGPR_CONSTRAINT = re.compile(r'[",][=&~^*]*(?:\{a|[a-z]*a[a-z]*[",]|VA)[^"]*"?$')
_BEYOND_REGISTERS = re.compile(
    r'(?:^|"|\\0[A9]|\s)(?:s|ds|global|buffer|flat|scratch|tensor)_|exec|cmpx|~\{memory|[",]=?\*?m[",]'
)


def matrix_instructions(blocks: Iterable[Block]) -> int:
    calls = (each for block in blocks for each in block.instructions if each.opcode == "call")
    return sum(MATRIX.search(each.text) is not None for each in calls)


def matrix_loops(loops: Iterable[Loop[Block]]) -> list[Loop[Block]]:
    """The innermost of those with matrix instructions."""
    return [loop for loop in loops if loop.is_innermost_with(lambda block: matrix_instructions([block]))]


def may_need_agprs(blocks: Iterable[Block]) -> bool:
    """Whether inline assembly has an AGPR among its constraints, or a function is called."""
    callees = (each.callee for block in blocks for each in block.instructions if each.opcode == "call")
    return any(
        _AGPR_CONSTRAINT.search(callee) if callee.startswith("asm") else not callee.startswith("@llvm.")
        for callee in callees
    )


def has_author_schedule(loop: Loop[Block]) -> bool:
    """Pins, priorities and requests to LLVM's scheduler. Ping-pong loops are made of these."""
    return any(_AUTHOR_SCHEDULE.search(each.text) for block in loop.blocks for each in block.instructions)


def ping_pong_pins(loop: Loop[Block]) -> list[Instruction]:
    """The pins of Triton's own ping-pong pass, which stand only beside barriers and set no priority. Else none."""
    code = [each for each in loop.header.instructions if each.opcode != "fence" and not each.is_debug]
    pins = [each for each in code if _AUTHOR_SCHEDULE.search(each.text)]
    barriers = [index for index, each in enumerate(code) if each.callee == _BARRIER]
    beside = {code[at] for index in barriers for at in (index - 1, index + 1) if code[at].callee == _PIN}
    # Half of the waves pass an extra barrier before the loop.
    earlier = loop.flow.order[: loop.flow.order.index(loop.header)]
    is_staggered = any([each.callee for each in block.instructions[:-1]] == [_BARRIER] for block in earlier)
    return pins if is_staggered and len(loop.blocks) == 1 and beside.issuperset(pins) else []


def pins_and_priorities(loop: Loop[Block]) -> list[Instruction]:
    """Those of a loop of one block, if it has no other request to LLVM's scheduler."""
    found = [each for each in loop.header.instructions if _AUTHOR_SCHEDULE.search(each.text)]
    return found if len(loop.blocks) == 1 and all(each.callee in (_PIN, _PRIORITY) for each in found) else []


def is_plain_in_assembly(loop: Loop[Block], symbols: Symbols) -> bool:
    """Whether its assembly shows all that must keep its order. An atomic or volatile load looks like any other."""
    code = [each for block in loop.blocks for each in block.instructions]
    return not any(MARKED_ACCESS.search(each.code) or _wall(each, symbols) for each in code)


def why_not_loop(loop: Loop[Block], symbols: Symbols) -> str | None:
    if has_author_schedule(loop):
        return "author-schedule"
    if symbols.has_block_addresses:
        return "block-address"
    if any(each.name in symbols.layout.types for each in loop.header.instructions):
        return "name-is-also-a-type"
    branch = loop.header.terminator
    if len(loop.blocks) > 1 or branch.opcode != "br" or len(set(branch.targets)) != 2:
        return "conditional-work"
    if len(loop.entering) != 1 or loop.entering[0].terminator.opcode != "br":
        return "several-entries"
    return next(filter(None, (_wall(each, symbols) for each in loop.header.instructions)), None)


def _wall(instruction: Instruction, symbols: Symbols) -> str | None:
    if not instruction.is_understood or instruction.opcode == "alloca":
        return "unknown-opcode"
    if instruction.opcode != "call" or instruction.is_debug:
        return None
    effects, callee = llvm.effects_of(instruction, symbols), instruction.callee
    if callee.startswith("asm"):
        return "inline-asm" if effects.is_ordered or _BEYOND_REGISTERS.search(callee) else None
    if "convergencectrl" in instruction.text or not callee.startswith("@llvm.") or not effects.can_duplicate:
        return "side-effects"
    is_pure = effects.will_return and not (effects.reads or effects.writes)
    return None if is_pure or _UNDERSTOOD.match(callee) else "side-effects"
