"""What scalar instructions compute, for one wave."""

import re
from collections.abc import Mapping

from wavepass.asm import Instruction
from wavepass.asm.semantics import Semantics
from wavepass.asm.semantics.expressions import Expression
from wavepass.targets import Unit
from wavepass_cluster_barrier.pairing.ranges import MASK, ZERO
from wavepass_cluster_barrier.pairing.terms import OPERATIONS, Terms, Value

_PRIMITIVES = {function: name for name, function in OPERATIONS.items()}
_OWN_TO_EACH_WAVE = re.compile(r"s_(getreg|get_|mem|sendmsg|barrier|alloc|scratch|\w*atomic)")
# LLVM reads the cluster's size from this register to work out the workgroup's id.
_SHARED_REGISTER = re.compile(r"hwreg\(\s*(HW_REG_(WAVE_)?IB_STS2|28)\b")
_BIT_FIELD = re.compile(r",\s*(\d+)\s*,\s*(\d+)\s*\)")
_FLAT_PLACE = range(21, 25)
"""Its bits that number the workgroups of a cluster."""
_COHERENT = re.compile(r"\b(glc|dlc|scope:SCOPE_(DEV|SYS))")


class _NotModelledError(Exception):
    pass


def execute_scalar(terms: Terms, semantics: Semantics, registers: Mapping[str, Value]) -> dict[str, Value]:
    """Values for the registers that it writes. One that is left out becomes unknown."""
    instruction = semantics.instruction
    if _OWN_TO_EACH_WAVE.match(instruction.opcode) and not _SHARED_REGISTER.search(instruction.arguments):
        return {}
    if instruction.unit is Unit.SCALAR_MEMORY:
        return _load(terms, instruction, registers)
    # Hardware's float operations are approximate.
    expressions, values = {} if "f32" in instruction.opcode else semantics.results(), {}
    for index, name in enumerate(instruction.writes):
        try:
            values[name] = _value(terms, expressions.get(name), registers)
        except _NotModelledError:
            constants = [
                each.text if each.value is None else each.value for each in instruction.operands if not each.registers
            ]
            sources = [registers[each] for each in instruction.reads]
            values[name] = terms.function(f"{instruction.opcode} {index} {constants}", *sources)
    if restores_lanes(instruction) and values["exec_lo"] is None:
        values["exec_lo"] = MASK
    return values


def _value(terms: Terms, expression: Expression, registers: Mapping[str, Value]) -> Value:
    if expression is None:
        raise _NotModelledError
    if not isinstance(expression, tuple):
        return registers.get(expression) if isinstance(expression, str) else expression
    function, *parts = expression
    arguments = [_value(terms, part, registers) for part in parts]
    if all(isinstance(each, int) for each in arguments):
        return int(function(*arguments)) & MASK
    match _PRIMITIVES.get(function):
        case None:
            raise _NotModelledError
        case "select":
            return terms.select(*arguments)
        case "equal" if arguments[1] == 0:
            return terms.test(arguments[0], ZERO)
        case name:
            return terms.apply(name, *arguments)


def restores_lanes(instruction: Instruction) -> bool:
    """A compiler's masked region ends so, with its lanes back on."""
    return instruction.opcode == "s_or_b32" and [each.text for each in instruction.operands[:2]] == ["exec_lo"] * 2


def reads_place_in_cluster(instruction: Instruction) -> bool:
    if instruction.opcode != "s_getreg_b32" or not _SHARED_REGISTER.search(instruction.arguments):
        return False
    field = _BIT_FIELD.search(instruction.arguments)
    return not field or any(0 <= bit - int(field[1]) < int(field[2]) for bit in _FLAT_PLACE)


def _load(terms: Terms, load: Instruction, registers: Mapping[str, Value]) -> dict[str, Value]:
    """Memory that is read through the scalar cache does not change, so one address always gives one value."""
    if len(load.operands) < 2 or _COHERENT.search(load.arguments):
        return {}
    last = load.operands[-1]
    is_plain = last.value is not None and len(last.text.split()) == 1 + last.text.endswith(" nv")
    offset, form = (last.value or 0, "") if is_plain else (0, last.text)
    size = re.sub(r"_(b\d\d\d?|dword\w*)$", "", load.opcode)
    address = [registers[name] for name in load.reads]
    return {
        name: terms.function(f"{size} {offset + 4 * index} {form}", *address, is_opaque=False)
        for index, name in enumerate(load.writes)
    }
