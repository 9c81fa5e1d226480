"""The paths through a function, and carrying a state along all of them."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, Self, TypeVar

import attrs

from wavepass.asm import Block, Function, Instruction
from wavepass.ir import ControlFlow


class State(Protocol):
    def copy(self) -> Self: ...

    def merge(self, other: Self) -> bool: ...


StateT = TypeVar("StateT", bound=State)
ResultT = TypeVar("ResultT")


@attrs.frozen
class Paths:
    """A graph of blocks, numbered in reverse postorder. A block may stand in it more than once."""

    blocks: Sequence[Block]
    successors: Sequence[Sequence[int]]

    @classmethod
    def of(cls, function: Function) -> Self:
        return cls.from_flow(ControlFlow.of(function))

    @classmethod
    def from_flow(cls, flow: ControlFlow[Block]) -> Self:
        numbers = {block: number for number, block in enumerate(flow.order)}
        return cls(flow.order, [[numbers[each] for each in flow.successors[block]] for block in flow.order])

    def solve(self, start: StateT, run: Callable[[Sequence[Instruction], StateT], Iterable[ResultT]]) -> list[ResultT]:
        """`run` takes a state through a block's code. Gives what it yields once no state changes any more."""
        entering, waiting = {0: start}, [0] if self.blocks else []
        results: dict[int, list[ResultT]] = {}
        is_waiting = set(waiting)
        while waiting:
            is_waiting.remove(number := heapq.heappop(waiting))
            state = entering[number].copy()
            results[number] = list(run(self.blocks[number].instructions, state))
            for successor in self.successors[number]:
                if is_new := successor not in entering:
                    entering[successor] = state.copy()
                if (is_new or entering[successor].merge(state)) and successor not in is_waiting:
                    is_waiting.add(successor)
                    heapq.heappush(waiting, successor)
        return [result for number in sorted(results) for result in results[number]]
