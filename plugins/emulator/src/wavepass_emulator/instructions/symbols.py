"""Operands that a linker fills in: the distance from an `s_getpc` to a label or to a variable."""

import re
from collections.abc import Callable

from wavepass.asm import Instruction
from wavepass_emulator.errors import Unsupported
from wavepass_emulator.instructions.statement import Statement
from wavepass_emulator.machine.memory import CODE
from wavepass_emulator.machine.registers import WORD
from wavepass_emulator.machine.wave import Wave

_RELOCATION = re.compile(r"([\w.$]+)@(got)?(?:pc)?rel(?:64|32@lo|32@hi)?([-+]\d+)")
_ONE_WORD = re.compile(r"s_(wait|nop|delay_alu)")
_SCALAR_ALU = re.compile(r"s_(add|sub|sext|mov|and|or)_\w*32|s_sext_\w+")
_INLINE = range(-16, 65)


def distance_to_symbol(statement: Statement, index: int) -> Callable[[Wave], int] | None:
    """None for any other operand. Here every instruction takes 4 bytes."""
    operand, layout = statement.operand(index), statement.layout
    if operand.registers or operand.value is not None:
        return None
    above = (pc for pc in range(statement.pc, -1, -1) if getattr(layout.code[pc], "opcode", "") == "s_get_pc_i64")
    if (pc := next(above, None)) is None:
        return None
    origin = CODE + 4 * (pc + 1)

    def part(distance: int) -> int:
        return distance if "64" in statement.name else (distance >> 32 if "_ci_" in statement.name else distance) & WORD

    if label := next((name for name in re.findall(r"[\w.$]+", operand.text) if name in layout.labels), None):
        if "@got" in operand.text:
            return None
        return lambda wave: part(CODE + 4 * layout.labels[label] - origin)
    match = _RELOCATION.fullmatch(operand.text)
    if not match or not any(match[1] in variable.labels for variable in statement.kernel.variables):
        return None
    # The addend makes up for how far the literal is from the end of `s_getpc`. The rest is an offset into the variable.
    literal = sum(_size(each) for each in layout.code[pc + 1 : statement.pc] if each) + 4
    symbol, offset = match[1] + "@got" * bool(match[2]), int(match[3]) - literal
    return lambda wave: part(wave.group.memory.symbols[symbol] + offset - origin)


def _size(instruction: Instruction) -> int:
    """The real size of what compilers put between an `s_getpc` and its sum, such as RDNA's waits."""
    if _ONE_WORD.match(instruction.opcode):
        return 4
    if not _SCALAR_ALU.fullmatch(instruction.opcode):
        raise Unsupported(f"the address depends on the size of {instruction.opcode}, which is not known")
    return 4 + 4 * any(not operand.registers and operand.value not in _INLINE for operand in instruction.operands)
