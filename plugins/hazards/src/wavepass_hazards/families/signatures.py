"""The word by which the tables know an instruction: its opcode, and the traits that only its operands show.

`buffer_load_dword v1, s[0:3], 0 offen lds` has the signature `buffer_load_dword +lds`. A table's patterns are matched
at its start.
"""

import re
from functools import lru_cache

from wavepass.asm import Instruction, Operand, is_vector
from wavepass.targets import Unit

VMEM = r"(global|t?buffer|flat|scratch|cluster|image)_"
SMEM = r"s_(buffer_|scratch_)?(load|store|atomic)|s_(mem(real)?time|dcache|atc_probe)"
MATRIX = r"v_(mfma|smfmac|wmma|swmmac)_(?!ld_scale)"
TRANS = r"v_(s_)?(exp|log|rcp|rsq|sqrt|sin|cos|tanh)_"
VALU = rf"(?!{MATRIX}|v_nop)v_"
"""Transcendentals included."""
UNDECODED = "v_undecoded"
"""A vector instruction that is given as data. It takes its turn, and its registers are not known."""

_DPP = re.compile(r"\b(?:quad_perm|dpp8|row_\w+|wave_(?:sh|ro)[lr])\b")
_SDWA_PART = re.compile(r"\bdst_sel:(?:BYTE|WORD)")
_OP_SEL = re.compile(r"\bop_sel:\[([01, ]+)\]")
_NARROW_FORMAT = re.compile(r"\b(?:cbsz|blgp):[234]|\bmatrix_[ab]_fmt:MATRIX_FMT_FP4")
_HARDWARE_REGISTER = re.compile(r"hwreg\s*\(([^()]*)\)")
_HARDWARE_NAMES = {1: "MODE", 2: "STATUS", 3: "TRAPSTS", 4: "STATE_PRIV", 26: "SCHED_MODE"}
_HARDWARE_NAMES |= {17: "EXCP_FLAG_PRIV", 18: "EXCP_FLAG_USER", 33: "XNACK_STATE_PRIV", 34: "XNACK_MASK"}
_NARROW_STORE = re.compile(r"_(store|write)(_d16_hi)?_(b8|b16|byte|short)(_d16_hi)?$")
_WIDE = 3
"""A store of so many registers goes on reading them after it has issued."""


def signature_of(instruction: Instruction) -> str:
    opcode, unit, arguments = instruction.opcode, instruction.unit, instruction.arguments
    if len(instruction.encodings) == 1 and instruction.encodings[0].unit is Unit.VALU:
        return UNDECODED
    if unit.is_vector:
        return _vector_signature(opcode, arguments) if ":" in arguments or "z" in arguments else opcode
    if unit is Unit.STORE:
        is_buffer = "buffer" in opcode
        traits = {
            "returns": bool(instruction.writes),
            "wide": len(stored(instruction)) >= _WIDE,
            "soffset": is_buffer and len(instruction.operands) > 3 and bool(instruction.operands[3].registers),
        }
        return _spelled(opcode, traits)
    if unit is Unit.LOAD and not instruction.writes:
        return opcode + " +lds"
    return opcode + " +dealloc" if "DEALLOC_VGPRS" in arguments else opcode


def stored(instruction: Instruction) -> tuple[str, ...]:
    """The registers that hold the data of a store or an atomic."""
    vectors = [operand for operand in instruction.operands if _is_vector(operand)]
    return vectors[0 if "buffer" in instruction.opcode else -1].registers if vectors else ()


def half_of(instruction: Instruction, register: str) -> str:
    """`l` or `h` if it touches only that half of the register."""
    if re.search(r"_d16(?!_format_x[yzw])", instruction.opcode) and register in instruction.writes:
        return "" if register in instruction.reads else "h" if "d16_hi" in instruction.opcode else "l"
    named = [operand.text for operand in instruction.operands if register in operand.registers]
    if len(named) == 1 and _NARROW_STORE.search(instruction.opcode) and register in stored(instruction):
        return "h" if "d16_hi" in instruction.opcode else "l"
    halves = {found[1] if (found := re.search(r"\.([lh])\b", text)) else "" for text in named}
    return halves.pop() if len(halves) == 1 else ""


def hardware_field(instruction: Instruction) -> tuple[str, int, int]:
    """The register, first bit and width that an `s_setreg` or `s_getreg` names."""
    evaluate = instruction.symbols.evaluate
    if not (found := _HARDWARE_REGISTER.search(instruction.arguments)):
        operands = instruction.operands
        code = (operands[-1 if "getreg" in instruction.opcode else 0].value or 0) if operands else 0
        return _HARDWARE_NAMES.get(code & 63, str(code & 63)), code >> 6 & 31, (code >> 11 & 31) + 1
    name, *bits = (word.strip() for word in found[1].split(","))
    number = evaluate(name)
    name = re.sub(r"^HW_REG_(WAVE_)?", "", name) if number is None else _HARDWARE_NAMES.get(number, str(number))
    return (name, evaluate(bits[0]) or 0, evaluate(bits[1]) or 0) if len(bits) == 2 else (name, 0, 32)


def _is_vector(operand: Operand) -> bool:
    return bool(operand.registers) and is_vector(operand.registers[0])


@lru_cache(maxsize=8192)
def _vector_signature(opcode: str, arguments: str) -> str:
    traits = {
        "dpp": bool(_DPP.search(arguments)),
        "part": bool(_SDWA_PART.search(arguments)) or _selects_result_part(opcode, arguments),
        "narrow": "f8f6f4" in opcode and len(_NARROW_FORMAT.findall(arguments)) == 2,
        "vccz": "vccz" in arguments,
        "execz": "execz" in arguments,
    }
    return _spelled(opcode, traits)


def _selects_result_part(opcode: str, arguments: str) -> bool:
    """Outside packed math, the last bit of `op_sel` is the result's. A conversion that writes a byte has two."""
    found = _OP_SEL.search(arguments)
    if not found or opcode.startswith(("v_pk_", "v_fma_mix", "v_mad_mix", "v_dot", "v_mfma", "v_permlane")):
        return False
    bits = re.findall("[01]", found[1])
    sources = _OP_SEL.split(arguments)[0].count(",")
    writes_byte = re.match(r"v_cvt_(scalef32_)?sr_[bf][fp]8_", opcode)
    return "1" in bits[2 if writes_byte else sources :]


def _spelled(opcode: str, traits: dict[str, bool]) -> str:
    return " +".join([opcode, *(name for name, holds in traits.items() if holds)])
