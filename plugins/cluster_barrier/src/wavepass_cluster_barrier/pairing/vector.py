"""What vector instructions compute, as far as it can decide a branch.

Thread ids, and what is computed from them and constants, are known lane by lane. A term in a VGPR stands for a whole
vector, the same in every wave: TensileLite divides its trip count on the vector unit.
"""

import re
from collections.abc import Mapping
from typing import cast

import attrs

from wavepass.asm import Instruction, is_vector
from wavepass.asm.semantics import Semantics
from wavepass.asm.semantics.expressions import Lanes, evaluate
from wavepass.targets import Unit
from wavepass_cluster_barrier.pairing.ranges import MASK
from wavepass_cluster_barrier.pairing.terms import Term, Terms, Value

Content = Value | Lanes
"""What a register of one wave holds."""

# These keep a part of their result's register, or of other registers, that is not among their sources.
_PARTIAL = re.compile(r"[bfiu]16|[bf][fp]8|d16|dpp|sdwa|permlane|_perm:|row_|_sel|clamp|\.[lh]\b")
_PRIVATE_MEMORY = re.compile(r"scratch_|flat_|.*(atomic|_rtn|permute|swizzle|append|consume|addtid|_tr)")


def is_tracked(instruction: Instruction) -> bool:
    """Whether its sources can tell anything about its results."""
    if instruction.unit in (Unit.SALU, Unit.SCALAR_MEMORY):
        return True
    text = f"{instruction.opcode} {instruction.arguments}"
    return not (instruction.unit is Unit.MATRIX or _PARTIAL.search(text) or _PRIVATE_MEMORY.match(instruction.opcode))


def execute_vector(terms: Terms, semantics: Semantics, registers: Mapping[str, Content]) -> dict[str, Content]:
    """`registers` holds the old results too, which the lanes that are off keep."""
    instruction = semantics.instruction
    opcode, active = instruction.opcode, registers["exec_lo"]
    if opcode == "v_readfirstlane_b32" and len(instruction.reads) == 3 and instruction.writes:
        source = registers[instruction.reads[-1]]
        if isinstance(source, tuple):
            source = source[max((active & -active).bit_length() - 1, 0)] if isinstance(active, int) else None
        elif not isinstance(source, int):
            source = terms.function(opcode, source, cast(Value, active))
        return {instruction.writes[0]: source}
    if instruction.unit.is_vector and (exact := _by_lanes(terms, semantics, registers)):
        return exact
    sources = [registers[name] for name in instruction.reads if not name.endswith("_hi") and name != "m0"]
    if active != MASK:
        sources += [registers[name] for name in instruction.writes if is_vector(name)]
    if any(source is None or isinstance(source, tuple) for source in sources):
        return {}
    if not instruction.unit.is_vector:
        return {name: terms.unknown(is_opaque=True) for name in instruction.writes}
    # The text tells modifiers and constants apart; without registers, it is the same in a copy of the code.
    form = re.sub(r"\b([sv])(\d+\b|\[[^\]]*\])", r"\1", instruction.arguments)
    constants = [operand.value for operand in instruction.operands]
    return {
        name: terms.function(f"{opcode} {index} {form} {constants}", *cast(list[Value], sources))
        for index, name in enumerate(instruction.writes)
    }


def _by_lanes(terms: Terms, semantics: Semantics, registers: Mapping[str, Content]) -> dict[str, Content]:
    """The results that are known in every lane, and copies of a whole vector."""
    if (
        not isinstance(active := registers["exec_lo"], int)
        or "f32" in semantics.instruction.opcode + semantics.instruction.arguments
    ):
        return {}
    results: dict[str, Content] = {}
    for name, expression in attrs.evolve(semantics, is_masked=active != MASK).results().items():
        if (value := evaluate(expression, registers, semantics.lanes)) is not None:
            results[name] = value
        elif isinstance(expression, str) and isinstance(source := registers.get(expression), Term):
            results[name] = terms.function(expression[0], source)
    return results
