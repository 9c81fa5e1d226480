"""Where EXEC may have switched off some of the lanes that a function started with."""

from collections.abc import Iterable

from wavepass.asm.nodes import Block, Instruction
from wavepass.ir import ControlFlow
from wavepass.targets import Flow

_EXEC = "exec_lo"


def masked_instructions(flow: ControlFlow[Block]) -> set[Instruction]:
    """Those for which it cannot be shown that every lane is on.

    It follows the usual pattern: a copy of the full mask is saved, and is later moved or ORed back into EXEC.
    """
    holders = {root: frozenset({_EXEC}) for root in flow.roots}
    pending = list(flow.roots)
    while pending:
        block = pending.pop()
        after = _holders_after(block.instructions, holders[block])
        for successor in flow.successors[block]:
            if (merged := holders.get(successor, after) & after) != holders.get(successor):
                holders[successor] = merged
                pending.append(successor)
    masked = set()
    for block in flow.successors:
        full = holders.get(block, frozenset())
        for instruction in block.instructions:
            if _EXEC not in full:
                masked.add(instruction)
            full = _holders_after([instruction], full)
    return masked


def _holders_after(code: Iterable[Instruction], full: frozenset[str]) -> frozenset[str]:
    """The registers that hold the full mask, each pair named by its lower half."""
    for instruction in code:
        if instruction.is_opaque or instruction.flow is Flow.CALL:
            full = frozenset()
        elif scalars := [name for name in instruction.writes if name[0] in "se" or name.startswith("vcc")]:
            opcode, named = instruction.opcode, [operand.registers[:1] for operand in instruction.operands]
            is_saved = "saveexec" in opcode and _EXEC in full
            is_copied = opcode.startswith(("s_mov_b", "s_or_b")) and any(full.intersection(each) for each in named[1:])
            full = full.difference(scalars, map(_lower_half, scalars)).union(named[0] if is_saved or is_copied else ())
    return full


def _lower_half(register: str) -> str:
    return f"s{int(register[1:]) & ~1}" if register[1:].isdigit() else register.replace("_hi", "_lo")
