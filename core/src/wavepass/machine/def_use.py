"""Which instructions define what another reads, and which use what it writes."""

from collections.abc import Iterator, Mapping
from typing import Any, Generic

from wavepass.ir import ControlFlow
from wavepass.machine.effects import Effects
from wavepass.machine.liveness import BlockT


class DefUse(Generic[BlockT]):
    """A snapshot that follows a register from an instruction along every path. Each query walks the function."""

    def __init__(self, flow: ControlFlow[BlockT], effects: Mapping[Any, Effects]) -> None:
        self.flow = flow
        self.effects = effects
        self._places = {each: (block, at) for block in flow.successors for at, each in enumerate(block.instructions)}

    def definitions(self, instruction: Any, register: str) -> list[Any]:
        """The instructions whose write of `register` it may read. None stands for the value on entry."""
        lanes = self.effects[instruction].reads.get(register, 0)
        reached = self._walk(instruction, register, lanes, is_forward=False)
        found = (each for each, alive in reached if not each or self.effects[each].writes.get(register, 0) & alive)
        return list(dict.fromkeys(found))

    def uses(self, instruction: Any, register: str) -> list[Any]:
        """The instructions that may read what it writes to `register`."""
        lanes = self.effects[instruction].writes.get(register, 0)
        reached = self._walk(instruction, register, lanes, is_forward=True)
        found = (each for each, alive in reached if each and self.effects[each].reads.get(register, 0) & alive)
        return list(dict.fromkeys(found))

    def _walk(self, start: Any, register: str, lanes: int, *, is_forward: bool) -> Iterator[tuple[Any, int]]:
        """Each instruction on the way, with the lanes that nothing between has written."""
        block, at = self._places[start]
        edges = self.flow.successors if is_forward else self.flow.predecessors
        pending = [(block, block.instructions[at + 1 :] if is_forward else block.instructions[:at], lanes)]
        seen: dict[BlockT, int] = {}
        while pending:
            block, code, alive = pending.pop()
            for instruction in code if is_forward else reversed(code):
                yield instruction, alive
                effects = self.effects[instruction]
                alive &= ~effects.writes.get(register, 0) & ~effects.discards.get(register, 0)
                if not alive:
                    break
            if alive and not is_forward and block in self.flow.roots:
                yield None, alive
            for other in edges[block]:
                if fresh := alive & ~seen.get(other, 0):
                    seen[other] = seen.get(other, 0) | fresh
                    pending.append((other, other.instructions, fresh))
