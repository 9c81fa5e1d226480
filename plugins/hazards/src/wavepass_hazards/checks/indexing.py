"""The registers that an instruction reaches through an index in M0, which its operands do not name."""

import re
from typing import NamedTuple

from wavepass.asm import Function, Instruction

_RELATIVE = re.compile(r"[sv]_movrel(s|d|sd)_|v_swaprel")
_FIELDS = ("SRC0", "SRC1", "SRC2", "DST")
_LONGEST_VECTOR = 32
"""A compiler indexes no more registers than this."""


class Indexed(NamedTuple):
    registers: list[str]
    is_known: bool
    """Whether the index is a constant. If not, they are all that it may reach."""


def indexed_accesses(function: Function) -> dict[Instruction, Indexed]:
    found: dict[Instruction, Indexed] = {}
    fields: list[str] = []
    for block in function.blocks:
        constants: dict[str, int] = {}
        for each in block.instructions:
            opcode, index = each.opcode, constants.get("m0")
            if relative := _RELATIVE.match(opcode):
                found[each] = _reach(each, {"s": ["SRC0"], "d": ["DST"]}.get(relative[1], ["SRC0", "DST"]), index)
            elif fields and opcode.startswith("v_"):
                found[each] = _reach(each, fields, index)
            elif opcode.startswith("s_set_gpr_idx") and not opcode.endswith("idx"):
                fields = [] if opcode.endswith("off") else _fields(each)
            _follow_constants(each, constants)
    return found


def _fields(switch: Instruction) -> list[str]:
    mask = switch.operands[-1].value if switch.operands else None
    return [name for bit, name in enumerate(_FIELDS) if (name in switch.arguments if mask is None else mask >> bit & 1)]


def _follow_constants(instruction: Instruction, constants: dict[str, int]) -> None:
    operands, sets_index = instruction.operands, instruction.opcode in ("s_set_gpr_idx_on", "s_set_gpr_idx_idx")
    is_move = instruction.opcode in ("s_mov_b32", "s_movk_i32")
    source = operands[0 if sets_index else -1] if (sets_index or is_move) and operands else None
    value = None if source is None else constants.get(source.registers[0]) if source.registers else source.value
    for register in ["m0"] if sets_index else instruction.writes:
        constants.pop(register, None)
        if value is not None:
            constants[register] = value


def _reach(instruction: Instruction, fields: list[str], index: int | None) -> Indexed:
    places = [(_FIELDS.index(field) + 1) % len(_FIELDS) for field in fields]
    bases = [
        name for place in places for operand in instruction.operands[place : place + 1] for name in operand.registers
    ]
    steps = range(_LONGEST_VECTOR) if index is None else [index]
    return Indexed(
        [f"{base[0]}{int(base[1:]) + step}" for base in bases if base[1:].isdigit() for step in steps],
        index is not None,
    )
