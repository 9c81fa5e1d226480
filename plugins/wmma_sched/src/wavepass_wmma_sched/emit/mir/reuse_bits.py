"""Clearing `matrix_a_reuse` and `matrix_b_reuse` where they no longer hold.

Each promises that the next WMMA is of the same kind and takes the same matrix.
"""

import re
from collections.abc import Collection

from wavepass.mir import Block, Function, Instruction

_WMMA = re.compile(r"V_(?:WMMA|SWMMAC)_\w+?(?=_t(?:wo|hree)addr|$)")
_A_BIT_FROM_END = (
    (r"V_WMMA_F32_\w+_F(?:8F6F)?4_", None),
    (r"\w+_IU8_", 3),
    (r"V_SWMMAC_\w+_[BF][FP]8_", 2),
    (r"", 4),
)
"""MIR does not name operands. B's bit follows A's, and then come the `neg_lo` and `neg_hi` that an opcode has."""


def clear_broken_promises(function: Function, reordered: Collection[Block]) -> None:
    """Another block is left as it is, but for its last WMMA, whose successor may lie in a reordered one."""
    for block in function.blocks:
        code = block.instructions
        wmmas = [index for index, each in enumerate(code) if _WMMA.match(each.opcode)]
        for index, following in list(zip(wmmas, [*wmmas[1:], None], strict=False))[0 if block in reordered else -1 :]:
            for side, position in enumerate(_bit_positions(code[index])):
                is_set = code[index].operands[position].text != "0"
                if is_set and (following is None or not _shares_matrix(code[index : following + 1], side)):
                    code[index] = code[index].with_operand(position, "0")


def _bit_positions(wmma: Instruction) -> list[int]:
    from_end = next(count for pattern, count in _A_BIT_FROM_END if re.match(pattern, wmma.opcode))
    immediates = [index for index, each in enumerate(wmma.operands) if re.fullmatch(r"-?\d+", each.text)]
    return immediates[-from_end:][:2] if from_end else []


def _shares_matrix(span: list[Instruction], side: int) -> bool:
    """Whether the WMMAs at the two ends of `span` see the same A (side 0) or B."""

    def matrix(wmma: Instruction) -> tuple[str, str, str]:
        operand = [each for each in wmma.operands if each.register and not each.is_def][side]
        return operand.register, operand.subregister, _WMMA.findall(wmma.opcode)[0]

    written = {operand.register for each in span[:-1] for operand in each.operands if operand.is_def}
    return matrix(span[0]) == matrix(span[-1]) and matrix(span[0])[0] not in written
