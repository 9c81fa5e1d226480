"""What a path has learnt about scalar registers from its compares, so that it does not take contradictory branches.

It follows constants, copies, selects, flags and the sign of a counter. Any other value is taken to be free.
"""

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from wavepass.asm import Instruction, Operand
from wavepass.asm.semantics.expressions import SIGN, WORD, signed
from wavepass.asm.semantics.instructions import BRANCHES

_RELATIONS: dict[str, Callable[[int, int], object]] = {
    **{name: getattr(operator, name) for name in ("eq", "lt", "le", "gt", "ge")},
    "lg": operator.ne,
    "and": operator.and_,
    "bit": lambda value, bit: value >> (bit & 31) & 1,
}
_COMPARE = re.compile(r"s_cmpk?_(eq|lg|lt|le|gt|ge)_([iu])32|s_bitcmp([01])_b32|s_(and)_b32")
_FLAG_TO_VCC = re.compile(r"s_and(_not1)?_b(32|64)")

Value = str | int


class Fact(NamedTuple):
    left: str
    relation: str
    right: Value
    holds: bool = True
    is_signed: bool = False


Facts = frozenset[Fact]


def tested_by(branch: Instruction) -> set[str]:
    return {BRANCHES[branch.opcode][0]} if branch.opcode in BRANCHES else set()


def outcomes(branch: Instruction, facts: Facts) -> Iterator[tuple[bool, Facts]]:
    """Whether it is taken, each way that is possible."""
    if branch.opcode not in BRANCHES:
        yield from ((False, facts), (True, facts))
        return
    flag, taken_if_set = BRANCHES[branch.opcode]
    for is_zero, learnt in _either(Fact(flag, "eq", 0), facts):
        yield is_zero != taken_if_set, learnt


def written_by(instruction: Instruction) -> set[str]:
    """VCC and EXEC each go by one name."""
    return {register.partition("_")[0] for register in instruction.writes}


def followed_through(instruction: Instruction) -> set[str]:
    """The registers whose facts decide those of its results."""
    opcode = instruction.opcode
    if opcode.startswith("s_cselect"):
        return {"scc"}
    if _COMPARE.fullmatch(opcode) or opcode.startswith(("s_mov_b", "s_add_co_i", "s_add_co_u", "s_addk")):
        return {register for register in instruction.reads if register[1].isdigit()}
    return {flag} if (flag := _flag_to_vcc(instruction)) else set()


def after(instruction: Instruction, facts: Facts) -> Iterator[Facts]:
    """One set of facts for each way that a compare can come out."""
    written = written_by(instruction)
    for known, results in _results(instruction, facts):
        yield frozenset(fact for fact in known if fact.left not in written and fact.right not in written) | results


def _results(instruction: Instruction, facts: Facts) -> Iterator[tuple[Facts, set[Fact]]]:
    """What is known above it, and what follows for its results."""
    opcode, values = instruction.opcode, [_value(operand) for operand in instruction.operands]
    result = values[0] if values and isinstance(values[0], str) else ""
    if flag := _flag_to_vcc(instruction):
        # Only a flag of all zeros or all ones says what is left of EXEC.
        zero, ones = (Fact(flag, "eq", value) in facts for value in (0, WORD))
        yield facts, {Fact("vcc", "eq", 0, zero != ("not1" in opcode))} if zero or ones else set()
    elif test := _test(opcode, values[-2:]):
        yield from ((known, {Fact("scc", "eq", 0, holds != test.holds)}) for holds, known in _either(test, facts))
    elif opcode.startswith("s_cselect") and result and len(values) == 3:
        for is_zero, known in _either(Fact("scc", "eq", 0), facts):
            chosen = values[2 if is_zero else 1]
            yield known, {Fact(result, "eq", chosen)} if isinstance(chosen, int) else set()
    elif opcode.startswith(("s_mov_b", "s_movk")) and result and len(values) == 2:
        copied = {fact._replace(left=result) for fact in facts if fact.left == values[1] and fact.right != result}
        yield facts, {Fact(result, "eq", values[1])} if isinstance(values[1], int) else copied
    elif opcode.startswith(("s_add_co_i", "s_add_co_u", "s_addk")) and result and _counts_up(values[-2:], facts):
        yield facts, {Fact(result, "gt", 0, is_signed=True)}
    else:
        yield facts, set()


def _value(operand: Operand) -> Value | None:
    """A pair of SGPRs goes by its first."""
    if operand.registers:
        return operand.registers[0] if operand.registers[0][1].isdigit() else None
    return None if operand.value is None else operand.value & WORD


def _test(opcode: str, values: Sequence[Value | None]) -> Fact | None:
    """The fact that it sets SCC for."""
    if not (found := _COMPARE.fullmatch(opcode)) or len(values) != 2:
        return None
    (left, right), relation = values, found[1] or found[4] or "bit"
    if isinstance(left, int) and relation != "bit":
        left, right, relation = right, left, {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}.get(relation, relation)
    if not isinstance(left, str) or right is None:
        return None
    if "cmpk" in opcode and found[2] == "i" and isinstance(right, int):
        right = signed(right, 16) & WORD
    return Fact(left, relation, right, found[3] != "0", found[2] == "i")


def _flag_to_vcc(instruction: Instruction) -> str:
    """The SGPR in `s_and_b64 vcc, exec, s[0:1]`, which is how a compiler branches on a flag."""
    operands = [operand.registers for operand in instruction.operands]
    if not (_FLAG_TO_VCC.fullmatch(instruction.opcode) and len(operands) == 3 and all(operands)):
        return ""
    return operands[2][0] if (operands[0][0], operands[1][0]) == ("vcc_lo", "exec_lo") else ""


def _counts_up(values: Sequence[Value | None], facts: Facts) -> bool:
    """A counter that starts from 0 or above is taken not to wrap."""
    counter, step = sorted(values, key=lambda value: not isinstance(value, str))
    if not (isinstance(counter, str) and isinstance(step, int) and 0 < step < 0x8000):
        return False
    return not _is_possible(Fact(counter, "lt", 0, is_signed=True), facts)


def _either(fact: Fact, facts: Facts) -> Iterator[tuple[bool, Facts]]:
    """A fact that the others imply is not added."""
    ways = [way for way in (fact._replace(holds=True), fact._replace(holds=False)) if _is_possible(way, facts)]
    return ((way.holds, facts | {way} if len(ways) == 2 else facts) for way in ways)


def _is_possible(fact: Fact, facts: Facts) -> bool:
    registers = _registers(fact)
    return _has_solution(frozenset({fact, *(each for each in facts if _registers(each) <= registers)}))


def _registers(fact: Fact) -> set[str]:
    return {fact.left, fact.right} if isinstance(fact.right, str) else {fact.left}


@lru_cache(maxsize=4096)
def _has_solution(facts: Facts) -> bool:
    """If there is one, there is one beside a constant that the facts name, or with some of the bits that they test."""
    constants = {0, SIGN, *(fact.right for fact in facts if isinstance(fact.right, int))}
    values = {(constant + step) & WORD for constant in constants for step in range(-2, 3)}
    for fact in facts:
        if fact.relation in ("and", "bit") and isinstance(fact.right, int):
            mask = fact.right if fact.relation == "and" else 1 << (fact.right & 31)
            values |= {
                value | bits if fact.holds else value & ~mask for value in values for bits in (mask, mask & -mask)
            }
    registers = sorted({register for fact in facts for register in _registers(fact)})
    choices = (dict(zip(registers, choice, strict=True)) for choice in product(values, repeat=len(registers)))
    return any(all(_is_met(fact, choice) for fact in facts) for choice in choices)


def _is_met(fact: Fact, values: dict[str, int]) -> bool:
    left, right = values[fact.left], values[fact.right] if isinstance(fact.right, str) else fact.right
    bias = SIGN if fact.is_signed else 0
    return bool(_RELATIONS[fact.relation](left ^ bias, right ^ bias)) == fact.holds
