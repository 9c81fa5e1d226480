"""What the assembler would refuse: labels defined twice or never, and registers without a number."""

import re
from collections.abc import Iterator

from wavepass.asm.nodes import Function, Instruction, Module
from wavepass.asm.symbols import NAME
from wavepass.errors import Diagnostic
from wavepass.extensions import Context


def verify(function: Function, context: Context) -> Iterator[Diagnostic]:
    module = context.module
    assert isinstance(module, Module)
    is_whole = module.is_whole(function)
    lines: dict[str, int] = {}
    for block in function.blocks:
        if block.name in lines and block.name[0] != "%":
            message = f"the label '{block.name}' is already defined at line {lines[block.name]}"
            yield Diagnostic(message, block.line, code="duplicate-label")
        lines[block.name] = block.line
        for instruction in block.instructions:
            for operand in instruction.operands:
                if not operand.is_resolved:
                    yield from _bad_register(instruction, operand.registers[0], is_whole)
    if is_whole:
        yield from function.undefined_targets(module.labels)


def _bad_register(instruction: Instruction, register: str, is_whole: bool) -> Iterator[Diagnostic]:
    symbols, line = instruction.symbols, instruction.line
    names = re.findall(rf"(?<!\w){NAME}", register.partition("[")[2])
    unknown = next((name for name in names if symbols.evaluate(name) is None), None)
    if unknown is None:
        yield Diagnostic(f"there is no register {register}", line, code="bad-register")
    elif symbols.was_set(unknown):
        yield Diagnostic(f"the symbol '{unknown}' has no value here", line, code="retired-symbol")
    elif is_whole:
        yield Diagnostic(f"the symbol '{unknown}' is not defined", line, code="undefined-symbol")
