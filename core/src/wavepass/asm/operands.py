"""Decoding operands, and the registers that an instruction reads and writes.

A register is a name such as `s5`, `v300`, `ttmp8`, `vcc_lo` or `scc`, whatever symbol the text calls it by.
"""

import re
from functools import lru_cache

import attrs

from wavepass.asm.opcodes import Opcode, opcode_of
from wavepass.asm.symbols import Symbols
from wavepass.targets import Unit

_OPERAND = re.compile(r"(?:[^,(\[]+|\([^)]*\)?|\[[^\]]*\]?)+")
_REGISTER = re.compile(
    r"(?<![\w.$@])(?:(s|v|a|acc|ttmp)(?:([0-9]{1,9})|\[([^\[\]]*)\])|(?:src_)?((?:vcc|exec)(?:_lo|_hi)?|m0|scc))(?!\w)"
)
_MODIFIER = re.compile(r"(?<=[\w)\]])\s+(?=[A-Za-z_])")
# The assembler lets the comma after a register be left out.
_MISSING_COMMA = re.compile(r"\s+(?=[sv][\d\[]|-?\d|vcc|exec|m0\b|ttmp)")
_BANK_SIZES = {"s": 106, "v": 1024, "a": 256, "ttmp": 16}
_VGPRS_PER_BANK = 256
_SOURCE_SHIFTS, _RESULT_SHIFT = (0, 2, 4), 6


@attrs.frozen
class Operand:
    text: str
    """With the modifiers that follow it, such as `offset:32`."""
    registers: tuple[str, ...] = ()
    value: int | None = None
    """An integer immediate, with its symbols evaluated."""
    is_resolved: bool = True
    """False for a register whose number is unknown or impossible. It then goes by its text."""


@attrs.frozen
class Decoded:
    operands: tuple[Operand, ...]
    reads: tuple[str, ...]
    writes: tuple[str, ...]


def decode(opcode: Opcode, arguments: str, symbols: Symbols, vgpr_msb: int) -> Decoded:
    arguments, _, second_half = arguments.partition("::")
    operands: list[Operand] = []
    cache = symbols.operand_cache
    for text in _OPERAND.findall(arguments) if "(" in arguments or "[" in arguments else arguments.split(","):
        if text not in cache:
            cache[text] = _parse(text.strip(), symbols)
        operands += cache[text]

    results, writes, reads = opcode.results, opcode.writes, opcode.reads
    if len(operands) == 2 and opcode.name.startswith("v_cmp"):
        results, writes = 0, writes or ("vcc_lo",)
    elif len(operands) == 3 and opcode.name.startswith("v_cndmask"):
        reads += ("vcc_lo", "vcc_hi")
    if vgpr_msb and opcode.unit is not Unit.SALU:
        operands = _in_banks(operands, opcode, results, vgpr_msb)
    for operand in operands[:results]:
        writes += operand.registers
    for operand in operands if opcode.reads_results else operands[results:]:
        reads += operand.registers
    if second_half.strip():
        mnemonic, *rest = second_half.split(None, 1)
        other = decode(opcode_of(mnemonic), "".join(rest).partition("::")[0], symbols, vgpr_msb)
        return Decoded((*operands, *other.operands), reads + other.reads, writes + other.writes)
    return Decoded(tuple(operands), reads, writes)


def _parse(text: str, symbols: Symbols) -> list[Operand]:
    operands = []
    while (first := _REGISTER.match(text)) and (gap := _MISSING_COMMA.match(text, first.end())):
        operands.append(_operand(first[0], symbols))
        text = text[gap.end() :]
    return [*operands, _operand(text, symbols)] if text else operands


def _operand(text: str, symbols: Symbols) -> Operand:
    registers: tuple[str, ...] = ()
    for bank, number, bounds, special in _REGISTER.findall(text):
        if special:
            registers += (f"{special}_lo", f"{special}_hi") if special in ("vcc", "exec") else (special,)
            continue
        bank = "a" if bank == "acc" else bank
        first, _, last = (number or bounds).partition(":")
        low, high = symbols.evaluate(first), symbols.evaluate(last or first)
        if low is None or high is None or not 0 <= low <= high < _BANK_SIZES[bank]:
            return Operand(text, (f"{bank}[{number or bounds}]",), is_resolved=False)
        registers += _span(bank, low, high)
    return Operand(text, registers, None if registers else symbols.evaluate(_MODIFIER.split(text, maxsplit=1)[0]))


@lru_cache(maxsize=8192)
def _span(bank: str, low: int, high: int) -> tuple[str, ...]:
    return tuple(f"{bank}{number}" for number in range(low, high + 1))


def _in_banks(operands: list[Operand], opcode: Opcode, results: int, mode: int) -> list[Operand]:
    """Apply `s_set_vgpr_msb`, which has two bits for the result and two for each of three sources."""
    if opcode.name.startswith(("buffer_", "tbuffer_", "image_")):
        results = 1  # stored data is addressed as a result is
    elif "atomic" in opcode.name and not re.search(r"RETURN|_rtn", opcode.name + operands[-1].text if operands else ""):
        results = 0
    banked = list(operands)
    for index, shift in enumerate(((_RESULT_SHIFT,) * results + _SOURCE_SHIFTS)[: len(operands)]):
        operand, offset = operands[index], (mode >> shift & 3) * _VGPRS_PER_BANK
        if offset and operand.registers and (moved := _moved(operand.registers, offset)):
            banked[index] = Operand(operand.text, moved)
    return banked


@lru_cache(maxsize=8192)
def _moved(registers: tuple[str, ...], offset: int) -> tuple[str, ...]:
    return tuple(f"v{int(name[1:]) + offset}" for name in registers if name[0] == "v" and name[1:].isdigit())
