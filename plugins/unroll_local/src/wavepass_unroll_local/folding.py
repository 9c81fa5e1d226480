"""Folding one instruction whose operands have become constants."""

from collections.abc import Mapping

from wavepass import llvm
from wavepass.llvm import Expression, Instruction

_BINARY = ("add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "shl", "lshr", "ashr", "and", "or", "xor")
_FOLDABLE = frozenset((*_BINARY, "icmp", "zext", "sext", "trunc", "select"))
_MAX_WIDTH = 1024


def folded(instruction: Instruction, known: Mapping[str, str]) -> str | None:
    """The constant or operand that `instruction` equals, given `known` values. It may stand in for poison."""
    if instruction.opcode not in _FOLDABLE or not instruction.is_understood:
        return None
    values = [known.get(operand.value, operand.value) for operand in instruction.operands]
    numbers = [llvm.integer(value) for value in values]
    if instruction.opcode == "select":
        return None if numbers[0] is None else values[1 if numbers[0] else 2]
    width, source = llvm.integer_width(instruction.type), llvm.integer_width(instruction.operands[0].type)
    if not width or not source or max(width, source) > _MAX_WIDTH or all(number is None for number in numbers):
        return None
    arguments = (
        llvm.leaf(value, source) if number is None else llvm.constant(number, source)
        for value, number in zip(values, numbers, strict=True)
    )
    result = llvm.apply(instruction.predicate or instruction.opcode, *arguments, width=width)
    return result.name or literal(result)


def literal(expression: Expression) -> str | None:
    """A constant as LLVM spells it."""
    if expression.constant is None:
        return None
    return ("false", "true")[expression.constant] if expression.width == 1 else str(expression.signed_constant)
