"""What vector instructions compute, as far as it can decide a branch.

Thread ids, and what is computed from them and constants, are known lane by lane. A term in a VGPR stands for a whole
vector, the same in every wave: TensileLite divides its trip count on the vector unit.
"""

import re
from collections.abc import Mapping
from typing import cast

from wavepass.asm import Instruction
from wavepass.targets import Unit
from wavepass_cluster_barrier.pairing.ranges import MASK
from wavepass_cluster_barrier.pairing.scalar import compare, word
from wavepass_cluster_barrier.pairing.terms import Term, Terms, Value

Lanes = tuple[int, ...]
Content = Value | Lanes
"""What a register of one wave holds."""

_LANES = MASK.bit_length()  # one for each bit of exec_lo
_COMPARE = re.compile(r"v_cmpx?_(eq|ne|lt|le|gt|ge)_([iu])32")
_BINARY = {"v_and_b32": "and", "v_or_b32": "or", "v_xor_b32": "xor", "v_add_nc_u32": "add", "v_sub_nc_u32": "sub"}
_BINARY |= {"v_mul_lo_u32": "mul", "v_mul_hi_u32": "mul_hi"}
_REVERSED = {"v_lshlrev_b32": "shl", "v_lshrrev_b32": "shr", "v_ashrrev_i32": "sar", "v_subrev_nc_u32": "sub"}
# These keep a part of their result's register, or of other registers, that is not among their sources.
_PARTIAL = re.compile(r"[bfiu]16|[bf][fp]8|d16|dpp|sdwa|permlane|_perm:|row_|_sel|clamp|\.[lh]\b")
_PRIVATE_MEMORY = re.compile(r"scratch_|flat_|.*(atomic|_rtn|permute|swizzle|append|consume|addtid|_tr)")


def is_vgpr(register: str) -> bool:
    return register[0] in "va" and not register.startswith("vcc")


def is_tracked(instruction: Instruction) -> bool:
    """Whether its sources can tell anything about its results."""
    if instruction.unit in (Unit.SALU, Unit.SCALAR_MEMORY):
        return True
    text = f"{instruction.opcode} {instruction.arguments}"
    return not (instruction.unit is Unit.MATRIX or _PARTIAL.search(text) or _PRIVATE_MEMORY.match(instruction.opcode))


def execute_vector(terms: Terms, instruction: Instruction, registers: Mapping[str, Content]) -> dict[str, Content]:
    """`registers` holds the old results too, which the lanes that are off keep."""
    opcode, active = instruction.opcode, registers["exec_lo"]
    if opcode == "v_readfirstlane_b32" and len(instruction.reads) == 3 and instruction.writes:
        source = registers[instruction.reads[-1]]
        if isinstance(source, tuple):
            source = source[max((active & -active).bit_length() - 1, 0)] if isinstance(active, int) else None
        elif not isinstance(source, int):
            source = terms.function(opcode, source, cast(Value, active))
        return {instruction.writes[0]: source}
    if instruction.unit.is_vector and (exact := _by_lanes(terms, instruction, registers)):
        return exact
    sources = [registers[name] for name in instruction.reads if not name.endswith("_hi") and name != "m0"]
    if active != MASK:
        sources += [registers[name] for name in instruction.writes if is_vgpr(name)]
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


def _by_lanes(terms: Terms, instruction: Instruction, registers: Mapping[str, Content]) -> dict[str, Content]:
    active, written = registers["exec_lo"], instruction.writes
    if instruction.opcode.startswith("v_dual_"):
        mnemonic = instruction.arguments.partition("::")[2].split()[:1]
        opcodes = [name.replace("v_dual_", "v_") for name in (instruction.opcode, *mnemonic)]
        middle = 2 if opcodes[0] == "v_mov_b32" else 3
        halves = list(zip(opcodes, (instruction.operands[:middle], instruction.operands[middle:]), strict=False))
    else:
        halves = [(instruction.opcode, instruction.operands)]
    results: dict[str, Content] = {}
    for opcode, operands in halves:
        comparison = _COMPARE.fullmatch(opcode)
        if not isinstance(active, int) or not _is_modelled(opcode, len(operands)):
            return results
        sources = [
            word(terms, each, cast(Mapping[str, Value], registers)) for each in operands[-2 if comparison else 1 :]
        ]
        if opcode == "v_mov_b32" and active == MASK and isinstance(sources[0], Term):
            results |= dict.fromkeys(operands[0].registers, terms.function(operands[1].text[0], sources[0]))
        if not all(isinstance(source, int | tuple) for source in sources):
            continue
        columns = [source if isinstance(source, tuple) else (source,) * _LANES for source in sources]
        lanes = tuple(cast(int, _lane(terms, opcode, *column)) for column in zip(*columns, strict=True))
        if comparison:
            return dict.fromkeys(written, active & sum(holds << lane for lane, holds in enumerate(lanes)))
        for name in operands[0].registers[:1]:
            results[name] = _masked(lanes, active, registers[name])
    return results


def _is_modelled(opcode: str, operands: int) -> bool:
    if opcode in _BINARY or opcode in _REVERSED:
        return operands == 3
    if _COMPARE.fullmatch(opcode):
        return operands in (2, 3)
    return (opcode, operands) in (("v_mov_b32", 2), ("v_bfe_u32", 4))


def _lane(terms: Terms, opcode: str, *sources: Value) -> Value:
    if opcode in _BINARY:
        return terms.apply(_BINARY[opcode], *sources)
    if opcode in _REVERSED:
        return terms.apply(_REVERSED[opcode], *reversed(sources))
    if opcode == "v_bfe_u32":
        value, offset, width = sources
        return terms.apply(
            "and", terms.apply("shr", value, offset), terms.apply("sub", terms.apply("shl", 1, width), 1)
        )
    if comparison := _COMPARE.fullmatch(opcode):
        return compare(terms, comparison[1], comparison[2] == "i", *sources)
    return sources[0]


def _masked(lanes: Lanes, active: int, old: Content) -> Content:
    if active != MASK:
        if not isinstance(old, int | tuple):
            return None
        kept = old if isinstance(old, tuple) else (old,) * _LANES
        lanes = tuple(lanes[lane] if active >> lane & 1 else kept[lane] for lane in range(_LANES))
    return lanes[0] if len(set(lanes)) == 1 else lanes
