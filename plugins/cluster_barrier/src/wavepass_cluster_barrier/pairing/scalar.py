"""What scalar instructions compute, for one wave."""

import re
from collections.abc import Mapping

from wavepass.asm import Instruction, Operand
from wavepass.targets import Unit
from wavepass_cluster_barrier.pairing.ranges import MASK, NONZERO, ZERO
from wavepass_cluster_barrier.pairing.terms import SIGN, Terms, Value

_COMPARE = re.compile(r"s_cmp(k?)_(eq|lg|lt|le|gt|ge)_([iu])(32|64)")
_LOGIC = re.compile(r"s_(and|or|xor)(_not1)?(_saveexec)?_b(32|64)")
_SHIFTS = {"s_lshl_b32": "shl", "s_lshr_b32": "shr", "s_ashr_i32": "sar"}
_PRODUCTS = {"s_mul_i32": "mul", "s_mul_hi_u32": "mul_hi"}
_OWN_TO_EACH_WAVE = re.compile(r"s_(getreg|get_|mem|sendmsg|barrier|alloc|scratch|\w*atomic)")
# LLVM reads the cluster's size from this register to work out the workgroup's id.
_SHARED_REGISTER = re.compile(r"hwreg\(\s*(HW_REG_(WAVE_)?IB_STS2|28)\b")
_BIT_FIELD = re.compile(r",\s*(\d+)\s*,\s*(\d+)\s*\)")
_FLAT_PLACE = range(21, 25)
"""Its bits that number the workgroups of a cluster."""
_COHERENT = re.compile(r"\b(glc|dlc|scope:SCOPE_(DEV|SYS))")


def compare(terms: Terms, relation: str, is_signed: bool, a: Value, b: Value) -> Value:
    if relation in ("eq", "lg", "ne"):
        holds = terms.apply("equal", a, b)
    else:
        a, b = (
            terms.apply("add", value, SIGN * is_signed) for value in ((a, b) if relation in ("lt", "ge") else (b, a))
        )
        holds = terms.apply("less", a, b)
    return holds if relation in ("eq", "lt", "gt") else terms.test(holds, ZERO)


def word(terms: Terms, operand: Operand, registers: Mapping[str, Value], index: int = 0) -> Value:
    """One 32-bit word of a source."""
    if operand.registers:
        return registers[operand.registers[index]] if index < len(operand.registers) else None
    if operand.value is not None:
        return operand.value >> 32 * index & MASK
    return 0 if operand.text == "null" else terms.function(f"{index} {operand.text}")


def execute_scalar(terms: Terms, instruction: Instruction, registers: Mapping[str, Value]) -> dict[str, Value]:
    """Values for the registers that it writes. One that is left out becomes unknown; a surplus one is ignored."""
    opcode, operands = instruction.opcode, instruction.operands
    if _OWN_TO_EACH_WAVE.match(opcode) and not _SHARED_REGISTER.search(instruction.arguments):
        return {}
    if instruction.unit is Unit.SCALAR_MEMORY:
        return _load(terms, instruction, registers)
    width = 2 if opcode.endswith("64") else 1
    words = [
        [word(terms, operand, registers, index) if _is_read(operand, registers) else None for operand in operands]
        for index in range(width)
    ]
    if len(operands) >= 2 and (found := _COMPARE.fullmatch(opcode)) and (width == 1 or found[2] in ("eq", "lg")):
        a, b = words[0][:2]
        if width == 2:
            a, b = terms.apply("or", *(terms.apply("xor", *half[:2]) for half in words)), 0
        elif found[1] and isinstance(b, int):
            b = _short(b) if found[3] == "i" else b & 0xFFFF
        return {"scc": compare(terms, found[2], found[3] == "i", a, b)}
    if len(operands) >= 2 and (written := _modelled(terms, opcode, words, registers)):
        results, hidden = written
        if results[0] is None and restores_lanes(instruction):
            results = [MASK]
        return dict(zip(operands[0].registers, results, strict=False)) | hidden
    constants = ",".join(
        operand.text if operand.value is None else str(operand.value) for operand in operands if not operand.registers
    )
    sources = [registers[name] for name in instruction.reads]
    return {name: terms.function(f"{opcode} {n} {constants}", *sources) for n, name in enumerate(instruction.writes)}


def restores_lanes(instruction: Instruction) -> bool:
    """A compiler's masked region ends so, with its lanes back on."""
    return instruction.opcode == "s_or_b32" and [each.text for each in instruction.operands[:2]] == ["exec_lo"] * 2


def reads_place_in_cluster(instruction: Instruction) -> bool:
    if instruction.opcode != "s_getreg_b32" or not _SHARED_REGISTER.search(instruction.arguments):
        return False
    field = _BIT_FIELD.search(instruction.arguments)
    return not field or any(0 <= bit - int(field[1]) < int(field[2]) for bit in _FLAT_PLACE)


def _is_read(operand: Operand, registers: Mapping[str, Value]) -> bool:
    return all(name in registers for name in operand.registers)


def _modelled(
    terms: Terms, opcode: str, words: list[list[Value]], registers: Mapping[str, Value]
) -> tuple[list[Value], dict[str, Value]] | None:
    """The words of the result, and the registers that are written besides."""
    scc = registers.get("scc")
    if opcode in ("s_mov_b32", "s_mov_b64"):
        return [half[1] for half in words], {}
    if opcode in ("s_cselect_b32", "s_cselect_b64"):
        return [terms.select(scc, half[1], half[-1]) for half in words], {}
    if opcode in ("s_cmov_b32", "s_cmov_b64"):
        return [terms.select(scc, half[1], half[0]) for half in words], {}
    if (logic := _LOGIC.fullmatch(opcode)) and not (logic[3] and len(words) == 2):
        results = []
        for half in words:
            other = registers["exec_lo"] if logic[3] else half[-1]
            results.append(terms.apply(logic[1], half[1], terms.apply("xor", other, MASK) if logic[2] else other))
        hidden = {"scc": terms.test(terms.apply("or", results[0], results[-1]), NONZERO)}
        return ([registers["exec_lo"]], hidden | {"exec_lo": results[0]}) if logic[3] else (results, hidden)
    if len(words) == 1 and (computed := _arithmetic(terms, opcode, words[0])):
        result, carry = computed
        return [result], {"scc": carry}
    return None


def _arithmetic(terms: Terms, opcode: str, operands: list[Value]) -> tuple[Value, Value] | None:
    """A 32-bit result, and SCC."""
    apply, (a, b) = terms.apply, operands[-2:]
    if "k_" in opcode and isinstance(b, int):
        b = _short(b)
    match opcode:
        case "s_add_co_u32":
            return apply("add", a, b), apply("less", apply("xor", b, MASK), a)
        case "s_sub_co_u32":
            return apply("sub", a, b), apply("less", a, b)
        case "s_add_co_i32" | "s_addk_co_i32" | "s_sub_co_i32":
            return apply(opcode[2:5], a, b), terms.function(f"{opcode} overflow", a, b)
        case "s_min_u32" | "s_min_i32" | "s_max_u32" | "s_max_i32":
            is_first = compare(terms, "lt" if "min" in opcode else "gt", "i32" in opcode, a, b)
            return terms.select(is_first, a, b), terms.function(f"{opcode} chose", a, b)
        case "s_bitcmp0_b32" | "s_bitcmp1_b32":
            bit = apply("and", a, apply("shl", 1, b))
            return a, terms.test(bit, ZERO if opcode == "s_bitcmp0_b32" else NONZERO)
        case "s_movk_i32":
            result = b
        case "s_mulk_i32" | "s_mul_i32" | "s_mul_hi_u32":
            result = apply(_PRODUCTS.get(opcode, "mul"), a, b)
        case "s_not_b32":
            result = apply("xor", b, MASK)
        case "s_bitset0_b32":
            result = apply("and", a, apply("xor", apply("shl", 1, b), MASK))
        case "s_bitset1_b32":
            result = apply("or", a, apply("shl", 1, b))
        case "s_bfe_u32" if isinstance(b, int):
            result = apply("and", apply("shr", a, b & 31), (1 << (b >> 16 & 127)) - 1 & MASK)
        case _ if opcode in _SHIFTS:
            result = apply(_SHIFTS[opcode], a, b)
        case _:
            return None
    return result, terms.test(result, NONZERO)


def _short(immediate: int) -> int:
    """A 16-bit immediate, with its sign extended."""
    return ((immediate & 0xFFFF ^ 0x8000) - 0x8000) & MASK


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
