"""Whether short branches still reach their labels once code is inserted.

A short branch holds a signed 16-bit count of words. Nothing is encoded here, so each size is an upper bound: exact for
the common instructions, and the longest form on any processor for the others.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Sequence
from functools import cache

from wavepass.asm.nodes import Block, Instruction
from wavepass.asm.operands import Operand
from wavepass.asm.symbols import Symbols
from wavepass.targets import Flow

_WORD = 4
_REACH = 2**15 * _WORD
_UNBOUNDED = 2 * _REACH
_LONGEST = 20
_INLINE_INTEGERS = range(-16, 65)
_INLINE = re.compile(r"null|off|-?(0\.5|[124]\.0)|0\.0|src_\w+")

# Bytes without a literal, and whether one may follow. The first match counts.
_FORMS = (
    (r"s_(load|store|buffer|scratch|atomic|dcache|gl1|atc|mem|prefetch|setreg_imm)", 8, False),
    (
        r"s_(c?branch|call|wait|nop|delay|clause|sleep$|setprio|set_vgpr|endpgm|barrier_wait|sendmsg|[gs]etreg)",
        4,
        False,
    ),
    (r"s_(c?mov|cmp|add|mul)k_", 4, False),
    (r"s_", 4, True),
    (r"v_\w*(wmma|mfma)_scale", 16, False),
    (r"v_(s?wmma|s?mfma)|ds_|exp", 8, False),
    (r"v_dual_", 12, False),
    (r"v_", 8, True),
    (r"(global|t?buffer|flat|scratch|cluster|tensor)_", 12, False),
)
_ONE_WORD_VECTOR = re.compile(
    r"\s*(v_\w+_e32\s.*|v_nop\s*|v_mov_b32\s+v[\w\[\]+]+\s*,\s*[\w\[\]+]+\s*"
    r"|v_((add|sub|mul)_f32|(and|or|xor)_b32)\s+v[\w\[\]+]+\s*,\s*[\w\[\]+]+\s*,\s*v(\d+|\[[\w+]+\])\s*)",
    re.DOTALL,
)
_COMMENT = re.compile(r"/\*.*?\*/|(?://|;)[^\n]*", re.DOTALL)
_DATA_BYTES = {"byte": 1, "short": 2, "2byte": 2, "hword": 2, "quad": 8, "8byte": 8, "double": 8, "octa": 16}
_DATA_BYTES |= dict.fromkeys(("long", "int", "word", "inst", "4byte", "float"), 4)
_FILLING = re.compile(
    rf"(?:^|:)[ \t]*\.({'|'.join(_DATA_BYTES)}|(?:p2|b)?align[wl]?|fill|space|skip|zero|asci[iz]|string|org|incbin)"
    r"\b(.*)",
    re.MULTILINE | re.IGNORECASE,
)
_REPETITION = re.compile(r"\.(rept?|irpc?)\b")


def overstretched(blocks: Sequence[Block], new: Collection[Instruction]) -> tuple[Instruction, Instruction] | None:
    """A short branch that may be out of reach, and the one of `new` that is to blame."""
    address, symbols = 0, Symbols()
    labels: dict[str, int] = {}
    branches: list[tuple[Instruction, str, int]] = []
    growth: list[tuple[int, Instruction]] = []

    def skip(text: str) -> int:
        padding = _padding(text, symbols)
        if padding and growth and "align" in text:  # what is inserted above an alignment may widen it
            growth.append((address, growth[-1][1]))
        return address + padding

    for block in blocks:
        symbols = block.instructions[0].symbols if block.instructions else symbols
        address = labels[block.name] = skip(block.header)
        for instruction in block.instructions:
            symbols = instruction.symbols
            address = skip(instruction.leading)
            if instruction in new:
                growth.append((address, instruction))
            address += max_bytes(instruction)
            if target := _short_target(instruction):
                branches.append((instruction, target, address))
        address = skip(block.trailer)
    for branch, target, origin in branches:
        if target in labels and not -_REACH <= labels[target] - origin < _REACH:
            low, high = sorted((origin, labels[target]))
            first = bisect_left(growth, low, key=lambda each: each[0])
            if branch in new:
                return branch, branch
            if first < len(growth) and growth[first][0] < high:
                return branch, growth[first][1]
    return None


def max_bytes(instruction: Instruction) -> int:
    opcode = instruction.opcode
    if opcode.startswith("."):
        return _directive_bytes(opcode[1:], instruction.arguments, instruction.symbols)
    size, takes_literal = _form(opcode)
    if opcode.startswith("v_") and _ONE_WORD_VECTOR.fullmatch(_COMMENT.sub("", instruction.text)):
        size = _WORD
    if opcode.startswith("v_") and re.search(
        r"dpp|sdwa|_perm:|row_|wave_|_sel:[A-Z]", f"{opcode} {instruction.arguments}"
    ):
        return size + _WORD
    if takes_literal and (any(map(_is_literal, instruction.operands)) or re.search(r"(fma|mad)[am]k", opcode)):
        return size + _WORD * (2 if "64" in opcode else 1)
    return size


@cache
def _form(opcode: str) -> tuple[int, bool]:
    return next(((size, literal) for start, size, literal in _FORMS if re.match(start, opcode)), (_LONGEST, False))


def _is_literal(operand: Operand) -> bool:
    is_inline = operand.value is not None and operand.value in _INLINE_INTEGERS and "lit" not in operand.text
    return not (operand.registers or is_inline or _INLINE.fullmatch(operand.text))


def _short_target(instruction: Instruction) -> str | None:
    if instruction.opcode == "s_call_i64":
        return instruction.arguments.rpartition(",")[2].strip(' \t"')
    if instruction.flow is Flow.BRANCH or instruction.opcode == "s_branch":
        return instruction.target or instruction.arguments
    return None


def _padding(text: str, symbols: Symbols) -> int:
    """The most that the directives between two instructions emit."""
    if "." not in text:
        return 0
    code = _COMMENT.sub("", text)
    total = sum(_directive_bytes(name.lower(), arguments, symbols) for name, arguments in _FILLING.findall(code))
    return _UNBOUNDED if total and _REPETITION.search(code) else total


def _directive_bytes(name: str, arguments: str, symbols: Symbols) -> int:
    values = [symbols.evaluate(each.strip()) for each in arguments.split(",")]
    if name in _DATA_BYTES:
        return _DATA_BYTES[name] * len(values)
    if name in ("ascii", "asciz", "string"):
        return len(arguments.encode(errors="replace"))
    count, width, *_ = *values, 1
    if count is None or name in ("org", "incbin") or (name == "fill" and width is None):
        return _UNBOUNDED
    if "align" in name:
        return max((1 << min(max(count, 0), 32) if name.startswith("p2") else count) - _WORD, 0)
    return max(count * (width or 0) if name == "fill" else count, 0)
