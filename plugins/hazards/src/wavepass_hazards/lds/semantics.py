"""What an instruction leaves in the registers that it writes, as expressions of what they held before."""

import operator
import re
from collections.abc import Container, Sequence
from functools import cache
from typing import Any

import attrs

from wavepass.asm import Instruction, Operand
from wavepass.targets import Unit, opcode_of
from wavepass_hazards.lds import arithmetic
from wavepass_hazards.lds.arithmetic import CARRYING, HALVES, PAIRS, WORDS, comparison, high_word, on_pairs, signed
from wavepass_hazards.lds.values import WORD, Function, ballot, read_lane, select

Expression = int | str | tuple[Any, ...] | None
"""A number, a register, a function followed by its arguments, or None for what is not modelled."""
Results = dict[str, Expression]

LANE, EPOCH = "lane", "epoch"
"""Registers of the model: the lane's number, and how many barriers the wave has passed."""
LOADED = "loaded"
"""In place of a function: the word at a place in memory, which is the same input wherever it is loaded."""

_MOVES = re.compile(r"[sv]_(mov_b(32|64)|accvgpr_(read|write|mov)(_b32)?)$")
_COMPARE = re.compile(r"([sv])_cmp([kx]?)_(eq|ne|lg|lt|le|gt|ge)_([iu])(16|32|64)$")
_SAVE_EXEC = re.compile(r"s_(\w+)_saveexec_b(32|64)$")
_UNMODELLED = re.compile(r"clamp|row_|quad_perm|dpp8|wave_[sr]|op_sel|mul:|div:|neg\(|abs\(|\||(^|[ ,])-[sv]")
_SCRATCH = re.compile(r"scratch_(load|store)_(dword|b32|b64|b96|b128)")
_PARTS = {"BYTE": 8, "WORD": 16}
_REAL = re.compile(r"-?\d+\.\d+$")


def modifier(instruction: Instruction, name: str) -> int | None:
    """The number after `name:`, 0 if there is none, or None if it cannot be evaluated."""
    found = re.search(rf"\b{name}\s*:\s*(.+?)(?=(?<=[\w)\]])\s+[A-Za-z_]|\s*::|\s*,|$)", instruction.arguments)
    return instruction.symbols.evaluate(found[1]) if found else 0


def word(operand: Operand, index: int = 0) -> Expression:
    if operand.registers:
        return None if not operand.is_resolved else operand.registers[index] if index < len(operand.registers) else 0
    if operand.value is not None:
        return operand.value >> 32 * index & WORD
    if _REAL.match(operand.text) and not index:
        return arithmetic.float_bits(float(operand.text))
    return 0 if operand.text.split()[0] in ("null", "off") else None


def is_spill(instruction: Instruction) -> bool:
    return instruction.opcode.startswith(("scratch_store", "v_writelane"))


def spill_slots(instruction: Instruction) -> list[str]:
    """Names for the fixed lane or the fixed words of scratch memory that it writes or reads."""
    opcode, operands = instruction.opcode, instruction.operands
    if len(operands) != 3:
        return []
    if opcode in ("v_writelane_b32", "v_readlane_b32") and operands[2].value is not None:
        return [f"{name}.{operands[2].value}" for name in operands[not is_spill(instruction)].registers]
    data = operands[is_spill(instruction)]
    is_fixed = not any(each.registers for each in operands if each is not data)
    if _SCRATCH.match(opcode) and is_fixed and (offset := modifier(instruction, "offset")) is not None:
        return [f"private+{offset + 4 * index}" for index in range(len(data.registers))]
    return []


def lane_bit(mask: Sequence[Expression]) -> Expression:
    """The lane's own bit of a mask in one or two registers."""
    return (_bit_of_mask, LANE, *mask)


def _bit_of_mask(lane: int, low: int, high: int = 0) -> int:
    return (low | high << 32) >> lane & 1


def _count_below(mask: int, count: int, lane: int, first: int) -> int:
    return (mask & (1 << max(lane - first, 0)) - 1).bit_count() + count


def _extract(value: int, start: int, bits: int, is_signed: int) -> int:
    return signed(value >> start, bits) if is_signed else value >> start & (1 << bits) - 1


def _insert(old: int, value: int, start: int, bits: int) -> int:
    mask = (1 << bits) - 1 << start
    return old & ~mask | value << start & mask


@attrs.frozen
class Meaning:
    """The meaning of one instruction, for waves of `lanes` lanes."""

    instruction: Instruction
    lanes: int
    is_masked: bool
    """EXEC may have lanes off here."""
    spilled: Container[str]
    """The function's spill slots."""

    @property
    def exec(self) -> tuple[str, ...]:
        return ("exec_lo", "exec_hi")[: self.lanes // 32]

    @property
    def vcc(self) -> tuple[str, ...]:
        return ("vcc_lo", "vcc_hi")[: self.lanes // 32]

    def results(self) -> Results:
        """Registers that it writes and that are left out become unknown. Lanes that are off are not allowed for."""
        return {name: result for name, result in self._results().items() if _is_well_formed(result)}

    def _results(self) -> Results:
        instruction = self.instruction
        opcode, operands = instruction.opcode, instruction.operands
        if instruction.is_opaque or not operands or not all(operand.is_resolved for operand in operands):
            return {}
        if slots := spill_slots(instruction):
            if is_spill(instruction):
                return {slot: word(operands[1], index) for index, slot in enumerate(slots)}
            if slots[0] in self.spilled:
                return dict(zip(operands[0].registers, slots, strict=True))
        if instruction.unit.is_memory:
            return self._load(opcode, operands)
        if "::" not in instruction.arguments:
            return {} if _UNMODELLED.search(instruction.arguments) else self._compute(opcode, operands)
        first, second = instruction.arguments.split("::")[:2]
        count = first.count(",") + 1
        names = (each.replace("v_dual_", "v_") for each in (opcode, opcode_of("".join(second.split()[:1])).name))
        return self._compute(next(names), operands[:count]) | self._compute(next(names), operands[count:])

    def _load(self, opcode: str, operands: Sequence[Operand]) -> Results:
        offset = modifier(self.instruction, "offset")
        if not self.instruction.writes or offset is None or len(operands) < 2:
            return {}
        if self.instruction.unit is Unit.SCALAR_MEMORY and "_load_" in opcode:
            offset += sum(operand.value or 0 for operand in operands[2:])
            place = [word(operands[1]), *(word(operand) for operand in operands[2:] if operand.registers)]
        elif re.match(r"ds_(read|load)_b\d+$", opcode):
            place = [word(operands[1]), EPOCH]
        else:
            return {}
        return {name: (LOADED, offset + 4 * index, *place) for index, name in enumerate(operands[0].registers)}

    def _compute(self, opcode: str, operands: Sequence[Operand]) -> Results:
        if compare := _COMPARE.match(opcode):
            return self._compare(compare, operands)
        if opcode in ("s_bitcmp0_b32", "s_bitcmp1_b32") and len(operands) == 2:
            bit = (operator.and_, (WORDS["s_lshr_b32"], *map(word, operands)), 1)
            return {"scc": (operator.eq, bit, int(opcode[8]))}
        if len(operands) < 2 or not operands[0].registers:
            return {}
        to, sources = operands[0].registers, operands[1:]
        if _MOVES.match(opcode):
            return {name: word(sources[0], index) for index, name in enumerate(to)}
        if opcode in PAIRS:
            words = [
                word(each, index) for each in sources[opcode.startswith(("v_mad_u", "v_mad_co")) :] for index in (0, 1)
            ]
            function = on_pairs(PAIRS[opcode])
            return dict(zip(to, [(function, *words), (high_word(function), *words)], strict=False))
        return self._scalar(opcode, to, sources) if opcode[0] == "s" else self._vector(opcode, operands)

    def _scalar(self, opcode: str, to: Sequence[str], sources: Sequence[Operand]) -> Results:
        words = [word(source) for source in sources]
        halves = [[word(source, index) for source in sources] for index in range(len(to))]
        if function := CARRYING.get(opcode[2:]):
            words += ["scc"] * ("_ci_" in opcode)
            return {to[0]: (function, *words), "scc": (operator.and_, (high_word(function), *words), 1)}
        if opcode.startswith("s_cselect_"):
            return {name: (select, "scc", *half) for name, half in zip(to, halves, strict=True)}
        if opcode.startswith("s_cmov_"):
            return {name: (select, "scc", *half, name) for name, half in zip(to, halves, strict=True)}
        if opcode in ("s_addk_co_i32", "s_mulk_i32"):
            return {to[0]: (operator.add if "add" in opcode else operator.mul, to[0], (signed, words[0], 16))}
        if opcode in ("s_bitset0_b32", "s_bitset1_b32"):
            return {to[0]: (_insert, to[0], int(opcode[8]), (operator.and_, words[0], 31), 1)}
        if (save := _SAVE_EXEC.match(opcode)) and (function := WORDS.get(f"s_{save[1]}_b32")):
            masks = {name: (function, *half, name) for name, half in zip(self.exec, halves, strict=False)}
            return {**dict(zip(to, self.exec, strict=False)), **masks, "scc": (_is_nonzero, *masks.values())}
        if not (function := WORDS.get(re.sub(r"(?<!i32)_b64$", "_b32", opcode))) or opcode == "s_brev_b64":
            return {}
        results: Results = {name: (function, *half) for name, half in zip(to, halves, strict=True)}
        if "scc" in self.instruction.writes and not re.match(r"s_(add|sub|min|max|lshl\d)_", opcode):
            results["scc"] = (_is_nonzero, *results.values())
        return results

    def _vector(self, opcode: str, operands: Sequence[Operand]) -> Results:
        to, sources = operands[0].registers[0], operands[1:]
        words = [self._part(source, f"src{index}_sel") for index, source in enumerate(sources)]
        name = re.sub(r"(_e64)?_sdwa$", "", opcode)
        if function := CARRYING.get(name[2:]):
            words = [*words[1:3], *(lane_bit(self._mask(each)) for each in sources[3:])]
            return {to: (function, *words), **self._ballot(sources[0].registers, (high_word(function), *words))}
        if name == "v_readfirstlane_b32":
            return {to: (read_lane, words[0], (arithmetic.lowest_bit, *self.exec) if self.is_masked else 0)}
        if name == "v_readlane_b32":
            return {to: (read_lane, *words)}
        if name == "v_cndmask_b32" and len(words) > 1:
            result: Expression = (select, lane_bit(self._mask(sources[2]) if sources[2:] else self.vcc), *words[1::-1])
        elif name.startswith("v_mbcnt_"):
            result = (_count_below, *words, LANE, 32 * ("_hi_" in name))
        elif name in ("v_bitop3_b32", "v_bitop2_b32"):
            table = modifier(self.instruction, "bitop3")
            result = None if table is None else (arithmetic.truth_table(table), *words)
        elif name == "v_mov_b32":
            result = words[0]
        elif function := WORDS.get(name) or HALVES.get(name):
            result = (function, *words)
        else:
            return {}
        if half := re.search(r"\.([lh])\b", operands[0].text):
            return {to: (_insert, to, result, 16 * (half[1] == "h"), 16)}
        return {} if re.search(r"dst_sel:(BYTE|WORD)", self.instruction.arguments) else {to: result}

    def _compare(self, compare: re.Match[str], operands: Sequence[Operand]) -> Results:
        unit, variant, relation, sign, bits = compare.groups()
        function = comparison(relation, sign == "i", int(bits))
        words = [self._part(source, f"src{index}_sel") for index, source in enumerate(operands[-2:])]
        if bits == "64":
            function, words = on_pairs(function), [word(each, index) for each in operands[-2:] for index in (0, 1)]
        if variant == "k":
            words[-1] = (_extract, words[-1], 0, 16, int(sign == "i"))
        if unit == "s":
            return {"scc": (function, *words)}
        named = operands[0].registers if len(operands) > 2 else () if variant else self.vcc
        return self._ballot(named, (function, *words)) | self._ballot(self.exec if variant else (), (function, *words))

    def _ballot(self, to: Sequence[str], condition: Expression) -> Results:
        return {
            name: (operator.and_, (ballot, condition, 32 * index), mask)
            if self.is_masked
            else (ballot, condition, 32 * index)
            for index, (name, mask) in enumerate(zip(to, self.exec, strict=False))
        }

    def _mask(self, operand: Operand) -> list[Expression]:
        return [word(operand, index) for index in range(len(self.exec))]

    def _part(self, operand: Operand, selector: str) -> Expression:
        """A source, or the byte or half of it that the instruction selects."""
        if half := re.search(r"\.([lh])\b", operand.text):
            return (_extract, word(operand), 16 * (half[1] == "h"), 16, 0)
        if part := re.search(rf"{selector}:(BYTE|WORD)_(\d)", self.instruction.arguments):
            bits = _PARTS[part[1]]
            return (_extract, word(operand), bits * int(part[2]), bits, int(operand.text.startswith("sext")))
        return word(operand)


def _is_well_formed(expression: Expression) -> bool:
    """The reader takes any number of operands, so each function is tried on as many as it was given."""
    if not isinstance(expression, tuple):
        return True
    function, *arguments = expression
    return (function == LOADED or _takes(function, len(arguments))) and all(map(_is_well_formed, arguments))


@cache
def _takes(function: Function, count: int) -> bool:
    if function in (ballot, read_lane):
        return count == 2
    try:
        function(*[1] * count)
    except (TypeError, ValueError):
        return False
    return True


def _is_nonzero(*words: int) -> int:
    return any(words)
