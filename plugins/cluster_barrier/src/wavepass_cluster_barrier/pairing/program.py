"""A function cut down to what bears on its barriers: they, the branches that decide them, and what those depend on."""

import enum
from collections import Counter
from collections.abc import Iterable

import attrs

from wavepass.asm import Block, Flow, Function, Instruction, Module
from wavepass.asm.semantics.instructions import BRANCHES
from wavepass.ir import ControlFlow, Dominators
from wavepass_cluster_barrier.barriers import Barrier, Workgroup, barrier_of
from wavepass_cluster_barrier.pairing.register_accesses import RegisterAccesses

CONDITIONS = {name: (flag if flag == "scc" else f"{flag}_lo", if_set) for name, (flag, if_set) in BRANCHES.items()}
"""A chip with clusters has waves of 32 lanes."""
_MOST_ROUNDS = 6
"""Of finding branches that matter because others do. After so many all are kept, so that the time stays linear."""


class Kind(enum.Enum):
    PASS = enum.auto()
    COMPUTE = enum.auto()
    BARRIER = enum.auto()
    BRANCH = enum.auto()
    END = enum.auto()
    LEAVE = enum.auto()
    """Off the end of the text, or out of a section."""
    LOST = enum.auto()
    """To a place that is not known."""
    HALT = enum.auto()
    """Never ends, as after a failed assertion."""
    OPAQUE = enum.auto()


@attrs.define(eq=False)
class Step:
    kind: Kind
    block: Block
    instruction: Instruction
    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    """Those of its results that matter."""
    barrier: Barrier | None = None
    live: frozenset[str] = frozenset()
    """The registers that matter above it."""
    successors: tuple[int, ...] = ()
    """Indices of steps: the next, then a branch's target."""
    is_join: bool = False
    is_loop_head: bool = False


@attrs.frozen
class Detour:
    """The code between a branch and the place where its sides meet, when it has no barrier."""

    end: int
    writes: frozenset[str]


class Program:
    """Steps are in reverse postorder, so running the lowest first lets paths and waves meet again."""

    def __init__(self, function: Function, module: Module, workgroup: Workgroup) -> None:
        self.function, self.workgroup = function, workgroup
        self._flow = ControlFlow.of(function)
        self.accesses = RegisterAccesses(function, module, set(self._flow.order))
        self._named = {block.name: block for block in function.blocks}
        self._following = dict(zip(function.blocks, function.blocks[1:], strict=False))
        self._eventful = {block for block in self._flow.order if self._has_event(block)}
        self._relevant = self._reaching(self._eventful)
        self._ends = self._reaching(b for b in self._flow.order if b.terminator and b.terminator.flow is Flow.END)
        self._live: dict[Block, frozenset[str]] = dict.fromkeys(function.blocks, frozenset())
        self._detours: dict[Block, Detour | None] = {}
        self._last = next(block.instructions[-1] for block in reversed(function.blocks) if block.instructions)
        self._post_dominators = Dominators(self._flow.reversed())
        self._deciding: set[Block] = set()
        self._lay_out(self._slice_branches())

    def leads_to(self, earlier: int, later: int) -> bool:
        """Whether every path from one step to an end passes the block of another."""
        return self._post_dominators.dominates(self.steps[later].block, self.steps[earlier].block)

    def meeting(self, branching: Block) -> int | None:
        """The step at which the sides of a branch meet again."""
        end = self._post_dominators.immediate(branching)
        return None if end is None else self._starts[end]

    def detour(self, branching: Block) -> Detour | None:
        if branching not in self._detours:
            self._detours[branching] = self._find_detour(branching)
        return self._detours[branching]

    def _find_detour(self, branching: Block) -> Detour | None:
        end = self._post_dominators.immediate(branching)
        if end is None:
            return None
        seen, pending, writes = {end}, list(self._flow.successors[branching]), set[str]()
        while pending:
            if (block := pending.pop()) in self._eventful and block is not end:
                return None
            if block not in seen:
                seen.add(block)
                writes.update(*(self.accesses.outputs(each, self._live[end]) for each in block.instructions))
                pending += self._flow.successors[block]
        return Detour(self._starts[end], frozenset(writes))

    def _targets(self, block: Block) -> list[Block | None]:
        last = block.terminator
        targets = [self._following.get(block)] if block.falls_through else []
        return [*targets, self._named.get(last.target or "")] if last and last.flow is not Flow.END else targets

    def _has_event(self, block: Block) -> bool:
        return None in self._targets(block) or any(
            barrier_of(each) or self.accesses.is_opaque(each) for each in block.instructions
        )

    def _reaching(self, goals: Iterable[Block]) -> dict[Block, Block]:
        """The blocks that lead to a goal, each with one such goal."""
        reached = {goal: goal for goal in goals}
        pending = list(reached)
        while pending:
            block = pending.pop()
            for predecessor in self._flow.predecessors[block]:
                if predecessor not in reached:
                    reached[predecessor] = reached[block]
                    pending.append(predecessor)
        return reached

    def _slice_branches(self) -> dict[Block, list[Step]]:
        """A branch matters if it decides whether a step that matters runs. Any other goes to where its sides meet."""
        ending = set(self._post_dominators.flow.order)
        parting = {
            block
            for block in self._relevant
            if self._post_dominators.immediate(block) is None
            or None in self._targets(block)
            or not ending.issuperset(self._flow.successors[block])
        }
        needed = (self._eventful | parting) & ending
        for _ in range(_MOST_ROUNDS):
            self._deciding = parting | self._post_dominators.iterated_frontier(needed)
            sliced = self._slice()
            needed |= {block for block in ending & sliced.keys() if any(step.outputs for step in sliced[block])}
            if self._post_dominators.iterated_frontier(needed) <= self._deciding:
                return sliced
        self._deciding = set(self._relevant)
        return self._slice()

    def _slice(self) -> dict[Block, list[Step]]:
        sliced: dict[Block, list[Step]] = {}
        order = [block for block in reversed(self._flow.order) if block in self._relevant]
        stale = set(order)
        while stale:
            for block in order:
                if block in stale:
                    stale.remove(block)
                    live = set[str]().union(*(self._live[successor] for successor in self._flow.successors[block]))
                    sliced[block] = self._slice_block(block, live)
                    if live != self._live[block]:
                        self._live[block] = frozenset(live)
                        stale.update(each for each in self._flow.predecessors[block] if each in sliced)
        return sliced

    def _slice_block(self, block: Block, live: set[str]) -> list[Step]:
        steps, last = [], block.terminator
        if not (last and last.flow is Flow.BRANCH and block in self._deciding):
            kind = Kind.END if last and last.flow is Flow.END else Kind.PASS
            steps.append(Step(kind, block, last or self._last, live=frozenset(live)))
        for instruction in reversed(block.instructions):
            barrier, outputs = barrier_of(instruction), self.accesses.outputs(instruction, live)
            if instruction.flow is Flow.BRANCH and block in self._deciding:
                step = Step(Kind.BRANCH, block, instruction, CONDITIONS.get(instruction.opcode, ())[:1])
            elif barrier:
                inputs = instruction.reads if outputs or barrier is Barrier.INDIRECT else ()
                step = Step(Kind.BARRIER, block, instruction, inputs, outputs, barrier)
            elif self.accesses.is_opaque(instruction):
                step = Step(Kind.OPAQUE, block, instruction)
            elif outputs:
                step = Step(Kind.COMPUTE, block, instruction, self.accesses.inputs(instruction), outputs)
            else:
                continue
            live.difference_update(step.outputs)
            live.update(step.inputs)
            step.live = frozenset(live)
            steps.append(step)
            if step.kind is Kind.BRANCH and instruction.is_opaque:
                steps.append(Step(Kind.OPAQUE, block, instruction, live=step.live))
        return steps[::-1]

    def _lay_out(self, sliced: dict[Block, list[Step]]) -> None:
        self.steps: list[Step] = []
        self._starts: dict[Block, int] = {}
        exits: list[Step] = []
        for block in self._flow.order:
            self._starts[block] = len(self.steps)
            if block not in sliced:
                kind = Kind.END if block in self._ends else Kind.HALT
                self.steps.append(Step(kind, block, self._ends.get(block, block).terminator or self._last))
                continue
            steps = sliced[block]
            for step in steps:
                self.steps.append(step)
                step.successors = (len(self.steps),)
                step.is_join = bool(step.barrier and step.outputs)  # an election multiplies paths: merge them first
            exits.append(steps[-1])
        for step in exits:
            is_skipped = len(self._targets(step.block)) > 1 and step.block not in self._deciding
            targets = [self._post_dominators.immediate(step.block)] if is_skipped else self._targets(step.block)
            step.successors = tuple(self._entry(step, target) for target in targets)
        self._mark_joins()

    def _entry(self, source: Step, target: Block | None) -> int:
        if target is not None:
            return self._starts[target]
        last = source.block.terminator
        is_lost = last and last.target not in self._named and not (last.target and self.function.is_section)
        self.steps.append(Step(Kind.LOST if is_lost else Kind.LEAVE, source.block, source.instruction))
        return len(self.steps) - 1

    def _mark_joins(self) -> None:
        entries, pending = Counter([0]), [0]
        while pending:
            place = pending.pop()
            for successor in set(self.steps[place].successors):
                entries[successor] += 1
                step = self.steps[successor]
                step.is_loop_head |= successor <= place
                step.is_join |= step.is_loop_head or entries[successor] > 1
                if entries[successor] == 1:
                    pending.append(successor)
