"""Register bank conflicts: the reads of one instruction that fall in one bank take turns."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from wavepass.asm.nodes import Instruction
from wavepass.targets import Timing, Unit, opcode_of

_PORTS = 3


def bank_conflicts(code: Sequence[Instruction], timing: Timing) -> list[int]:
    """The cycles that each instruction of a loop loses, once the operand cache is warm."""
    if not timing.register_banks:
        return []
    cache = _OperandCache(timing)
    sources = [_sources(instruction) for instruction in code]
    for _ in range(2):
        lost = [cache.access(*pair) for pair in zip(code, sources, strict=True)]
    return lost


def _sources(instruction: Instruction) -> list[tuple[str, ...]]:
    if instruction.unit.is_memory:
        return []
    # A matrix instruction's accumulator does not pass through the cache.
    end = 3 if instruction.unit is Unit.MATRIX else None
    halves = instruction.halves
    return [each.registers for opcode, operands in halves for each in operands[opcode_of(opcode).results : end]]


class _OperandCache:
    def __init__(self, timing: Timing) -> None:
        self.banks = dict(timing.register_banks)
        self.size = timing.operand_cache
        self.recent: dict[tuple[int, int], list[str]] = defaultdict(list)

    def access(self, instruction: Instruction, sources: Sequence[tuple[str, ...]]) -> int:
        fetched = {each for port, source in enumerate(sources) for each in source if self._misses(each, port % _PORTS)}
        for register in instruction.writes:
            for port in range(_PORTS * (register[0] == "v" and register[1:].isdigit())):
                if register in (recent := self.recent[self._bank(register), port]):
                    recent.remove(register)
        if instruction.unit is Unit.MATRIX or len(fetched) < 2:
            return 0
        readers = Counter((register[0], self._bank(register)) for register in fetched)
        return sum(max([1, *(n for (file, _), n in readers.items() if file == name)]) - 1 for name in self.banks)

    def _bank(self, register: str) -> int:
        return int(register[1:]) % self.banks[register[0]]

    def _misses(self, register: str, port: int) -> bool:
        if register[0] not in self.banks or not register[1:].isdigit():
            return False
        if register[0] != "v":
            return True
        recent = self.recent[self._bank(register), port]
        if is_hit := register in recent:
            recent.remove(register)
        recent.append(register)
        del recent[: -self.size]
        return not is_hit
