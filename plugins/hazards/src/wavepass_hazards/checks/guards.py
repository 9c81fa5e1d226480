"""Pairs of instructions that only a certain wait keeps apart, however much code lies between."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import Self

import attrs

from wavepass.asm import Instruction
from wavepass_hazards.families.rules import Family, Guard
from wavepass_hazards.families.signatures import hardware_field
from wavepass_hazards.paths.findings import Conflict, Fix, name
from wavepass_hazards.paths.flow import Paths
from wavepass_hazards.paths.in_flight import hides_code

_MOST_LATER = 64


@attrs.define
class _Open:
    firsts: dict[Guard, tuple[int, Instruction]] = attrs.Factory(dict)
    """The newest first instruction of each guard, with the fewest later members of its counter on any path."""

    def copy(self) -> Self:
        return attrs.evolve(self, firsts=dict(self.firsts))

    def merge(self, other: Self) -> bool:
        nearer = {
            guard: first
            for guard, first in other.firsts.items()
            if guard not in self.firsts or first[0] < self.firsts[guard][0]
        }
        self.firsts |= nearer
        return bool(nearer)


def conflicts(paths: Paths, family: Family) -> list[Conflict]:
    texts = {_text(each) for block in paths.blocks for each in block.instructions}
    needed = tuple(guard for guard in family.guards if _occurs(guard.second, texts) and _occurs(guard.needs, texts))
    return paths.solve(_Open(), partial(_run, family, needed)) if needed else []


def _occurs(pattern: str, texts: set[str]) -> bool:
    return any(map(re.compile(pattern).match, texts))


def _run(family: Family, guards: Sequence[Guard], code: Sequence[Instruction], state: _Open) -> Iterator[Conflict]:
    for instruction in code:
        text, waits = _text(instruction), family.counting.waits(instruction)
        counters = {queue.counter for queue in family.counting.queues(instruction)}
        for guard in guards:
            later, first = state.firsts.pop(guard, (0, None))
            is_over = waits.get(guard.counter, _MOST_LATER) <= later or _matches(guard.ended_by, text)
            if first and not is_over and not hides_code(instruction):
                if _matches(guard.second, text):
                    problem = f"{instruction.mnemonic} {guard.problem.format(first=name(first))}"
                    fix = Fix((guard.fix,)) if guard.fix else Fix.wait(family.counting, guard.counter, later)
                    yield Conflict(guard.code, first, instruction, problem, fix, guard.doubt, guard.counter)
                else:
                    state.firsts[guard] = min(later + (guard.counter in counters), _MOST_LATER - 1), first
            if _matches(guard.first, text):
                state.firsts[guard] = 0, instruction


def _text(instruction: Instruction) -> str:
    """What a guard's patterns are matched against. A hardware register goes by its name."""
    if instruction.opcode.startswith(("s_getreg", "s_setreg")):
        register, first, width = hardware_field(instruction)
        return f"{instruction.opcode} {register} {first} {width} {instruction.arguments.rpartition(',')[2].strip()}"
    return f"{instruction.opcode} {instruction.arguments}"


@lru_cache(maxsize=65536)
def _matches(pattern: str, text: str) -> bool:
    return re.match(pattern, text) is not None
