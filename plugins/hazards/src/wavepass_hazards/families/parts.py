"""The parts of an instruction that the tables speak of. Each gives registers."""

import re
from collections.abc import Callable, Collection

from wavepass.asm import Instruction, is_vector
from wavepass_hazards.families.signatures import hardware_field, stored

Part = Callable[[Instruction], Collection[str]]

_KEEPS_PART = re.compile(r"v_fma_mix(lo|hi)|v_cvt_(scalef32_)?(pk|sr|sr_pk)_(fp8|bf8|fp4)_")


def results(instruction: Instruction) -> Collection[str]:
    return instruction.writes


def vector_results(instruction: Instruction) -> Collection[str]:
    return [register for register in instruction.writes if is_vector(register)]


def scalar_results(instruction: Instruction) -> Collection[str]:
    return [register for register in instruction.writes if not is_vector(register)]


def sources(instruction: Instruction) -> Collection[str]:
    """Without the EXEC mask that every vector instruction obeys."""
    if "exec" in instruction.arguments:
        return instruction.reads
    return [register for register in instruction.reads if register[0] != "e"]


def vector_sources(instruction: Instruction) -> Collection[str]:
    return [register for register in instruction.reads if is_vector(register)]


def everything(instruction: Instruction) -> Collection[str]:
    return (*sources(instruction), *instruction.writes)


def consumed(instruction: Instruction) -> Collection[str]:
    """The sources, and a result of which it keeps a part."""
    keeps = _KEEPS_PART.match(instruction.opcode) or "UNUSED_PRESERVE" in instruction.arguments
    return everything(instruction) if keeps else sources(instruction)


def store_data(instruction: Instruction) -> Collection[str]:
    return stored(instruction)


def hardware_register(instruction: Instruction) -> Collection[str]:
    return hardware_field(instruction)[:1]


def operands(*positions: int) -> Part:
    def part(instruction: Instruction) -> Collection[str]:
        named = instruction.operands
        return [register for position in positions if position < len(named) for register in named[position].registers]

    return part


def fixed(*registers: str) -> Part:
    return lambda _: registers


EXEC, VCC, M0 = fixed("exec_lo", "exec_hi"), fixed("vcc_lo", "vcc_hi"), fixed("m0")
NOTHING = fixed()
REGARDLESS = fixed("")
"""For a rule that needs no register in common."""
