"""A function, cut down to its LDS accesses, waits and barriers, and the arithmetic that addresses and branches need."""

import enum
import heapq
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Self

import attrs

from wavepass.asm import Block, Flow, Function, Instruction, Spills, masked_instructions
from wavepass.asm.semantics import Launch, LdsAccess, Semantics, lds_access, lds_access_kind
from wavepass.asm.semantics.expressions import Expression, registers_in
from wavepass.asm.semantics.instructions import Results
from wavepass.ir import ControlFlow, Loops
from wavepass_hazards.families.counting import Counting, Queue
from wavepass_hazards.paths.in_flight import hides_code


class Scope(enum.Enum):
    """Who meets at a barrier, by its number."""

    WORKGROUP = -1
    CLUSTER = -3
    NAMED = 1


@attrs.frozen
class Assign:
    instruction: Instruction
    results: Results


@attrs.frozen
class Issue:
    """A memory instruction joins its queues."""

    instruction: Instruction
    queues: tuple[Queue, ...]
    site: LdsAccess | None


@attrs.frozen
class Wait:
    counter: str
    count: int


@attrs.frozen
class Signal:
    instruction: Instruction
    scope: Scope


@attrs.frozen
class BarrierWait:
    """The wait at a barrier."""

    scope: Scope


@attrs.frozen
class Hidden:
    """Code that is out of sight, which may hold any wait or barrier."""

    instruction: Instruction


Step = Assign | Issue | Wait | Signal | BarrierWait | Hidden


@attrs.define(eq=False)
class SlicedBlock:
    """What is left of a block."""

    number: int
    steps: list[Step] = attrs.Factory(list)
    needs: frozenset[str] = frozenset()
    """The registers that matter at its start."""
    condition: Expression = 0
    taken: "SlicedBlock | None" = None
    """Where it goes if the condition is not 0. None ends the wave."""
    otherwise: "SlicedBlock | None" = None
    leaves_loop: bool = False
    """One of its two ways does."""
    predecessors: "list[SlicedBlock]" = attrs.Factory(list)

    @property
    def is_join(self) -> bool:
        return len(self.predecessors) > 1 or self.number == 0

    @property
    def sites(self) -> list[LdsAccess]:
        return [step.site for step in self.steps if isinstance(step, Issue) and step.site]


@attrs.frozen
class Program:
    pieces: Sequence[SlicedBlock]
    """The entry comes first."""

    @classmethod
    def of(cls, function: Function, counting: Counting, launch: Launch) -> Self:
        blocks, flow = function.blocks, ControlFlow.of(function)
        slicer = _Slicer(flow, Spills(function), counting, launch)
        pieces = {block: SlicedBlock(number) for number, block in enumerate(flow.order)}
        named = {block.name: piece for block, piece in pieces.items()}
        following = dict(pairwise(blocks))
        for block, piece in pieces.items():
            piece.predecessors = [pieces[each] for each in flow.predecessors[block] if each in pieces]
            piece.otherwise = pieces[following[block]] if block.falls_through and block in following else None
            if (last := block.terminator) and last.flow is not Flow.END:
                piece.taken, piece.condition = named.get(last.target or ""), slicer.semantics(last).branch_condition
        for loop in Loops(flow):
            for block, _ in loop.exits:
                pieces[block].leaves_loop = True
        # Last blocks first, so that most are cut once.
        waiting = list(range(1 - len(pieces), 1))
        is_waiting = set(waiting)
        while waiting:
            is_waiting.remove(number := heapq.heappop(waiting))
            piece = pieces[block := flow.order[-number]]
            needs = set(registers_in(piece.condition)).union(*(pieces[each].needs for each in flow.successors[block]))
            piece.steps = list(slicer.cut(block, needs))[::-1]
            if needs != piece.needs:
                piece.needs = frozenset(needs)
                for number in {-each.number for each in piece.predecessors} - is_waiting:
                    is_waiting.add(number)
                    heapq.heappush(waiting, number)
        return cls(list(pieces.values()))


def signalled_scope(instruction: Instruction) -> Scope | None:
    opcode = instruction.opcode
    return _scope(instruction) if opcode == "s_barrier" or opcode.startswith("s_barrier_signal") else None


class _Slicer:
    def __init__(self, flow: ControlFlow[Block], spills: Spills, counting: Counting, launch: Launch) -> None:
        self._counting, self._lanes, self._lds_bytes = counting, launch.lanes, launch.target.lds_bytes
        code = [instruction for block in flow.order for instruction in block.instructions]
        changes_mask = any("exec_lo" in each.writes or "exec_hi" in each.writes for each in code)
        self._masked = masked_instructions(flow) if changes_mask else set()
        if launch.threads % launch.lanes:
            self._masked = set(code)
        self._spills = spills
        self._counters = {queue.counter for each in code if lds_access_kind(each) for queue in counting.queues(each)}
        self._events = {each: self._events_of(each) for each in code if not each.unit.is_vector}
        self._results: dict[Instruction, Results] = {}

    def semantics(self, instruction: Instruction) -> Semantics:
        return Semantics(instruction, self._lanes, instruction in self._masked, self._spills)

    def cut(self, block: Block, needs: set[str]) -> Iterator[Step]:
        """Its steps, last first. `needs` goes from what matters below the block to what matters above it."""
        for instruction in reversed(block.instructions):
            if written := needs.intersection((*instruction.writes, *self._spills.saved(instruction))):
                results = {name: self._result(instruction, name) for name in sorted(written)}
                needs -= written
                needs.update(*map(registers_in, results.values()))
                yield Assign(instruction, results)
            for step in reversed(self._events.get(instruction, ())):
                if isinstance(step, Issue) and step.site:
                    needs.update(*map(registers_in, step.site.operands))
                yield step

    def _result(self, instruction: Instruction, name: str) -> Expression:
        if instruction not in self._results:
            self._results[instruction] = self.semantics(instruction).results()
        return self._results[instruction].get(name)

    def _events_of(self, instruction: Instruction) -> list[Step]:
        if hides_code(instruction):
            return [Hidden(instruction)]
        if scope := signalled_scope(instruction):
            return [Signal(instruction, scope), *([BarrierWait(scope)] if instruction.opcode == "s_barrier" else [])]
        if instruction.opcode == "s_barrier_wait":
            return [BarrierWait(_scope(instruction))]
        if instruction.unit.is_memory:
            queues = tuple(each for each in self._counting.queues(instruction) if each.counter in self._counters)
            return (
                [Issue(instruction, queues, lds_access(self.semantics(instruction), self._lds_bytes))] if queues else []
            )
        if instruction.opcode == "s_wait_idle":
            return [Wait(counter, 0) for counter in self._counters]
        return [Wait(*each) for each in self._counting.waits(instruction).items() if each[0] in self._counters]


def _scope(instruction: Instruction) -> Scope:
    if not instruction.operands:
        return Scope.WORKGROUP
    number = instruction.operands[0].value
    return next(
        (scope for scope in Scope if number is not None and (number - scope.value) % (1 << 16) == 0), Scope.NAMED
    )
