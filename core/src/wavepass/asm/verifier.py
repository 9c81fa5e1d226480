"""What the assembler or the loader would refuse, as far as the core can tell without them."""

import re
from collections.abc import Iterator

import attrs

from wavepass.asm.allocation import beyond_descriptor
from wavepass.asm.nodes import Function, Instruction, Module
from wavepass.asm.symbols import NAME
from wavepass.errors import Diagnostic
from wavepass.extensions import Context
from wavepass.targets import Target, opcode_of
from wavepass.targets.opcodes import older_spelling

_COUNT = re.compile(r"(?:cnt|cnt_sat|depctr_\w+)\s*\(((?:[^()]|\([^()]*\))*)\)")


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
            for fault in _faults(instruction, context.target, is_whole=is_whole):
                yield attrs.evolve(fault, notes=instruction.notes)
    if is_whole:
        yield from function.undefined_targets(module.labels)
    if context.target and function.kernel.descriptor:
        yield from beyond_descriptor(function, context)


def _faults(instruction: Instruction, target: Target | None, *, is_whole: bool) -> Iterator[Diagnostic]:
    line, mnemonic = instruction.line, instruction.mnemonic
    for operand in instruction.operands:
        if not operand.is_resolved:
            yield from _bad_register(instruction, operand.registers[0], is_whole)
    halves = [mnemonic, *(half.opcode for half in instruction.halves[1:])]
    if unknown := next((each for each in halves if each[0] != "." and not opcode_of(each).is_known), None):
        yield Diagnostic(f"'{unknown}' is neither an instruction nor a macro", line, code="unknown-instruction")
    elif target and target.family.name == "gfx9" and (spelling := older_spelling(mnemonic.lower())):
        yield Diagnostic(f"{target.name} has no '{mnemonic}'; write '{spelling}'", line, code="unknown-instruction")
    elif is_whole and instruction.opcode.startswith(("s_wait", "s_nop")):
        counts = _COUNT.findall(instruction.arguments) or [instruction.arguments.rpartition(",")[2]]
        if names := [name for count in counts for name in sorted(instruction.symbols.unset_names(count))]:
            yield Diagnostic(f"the symbol '{names[0]}' is not defined", line, code="undefined-symbol")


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
