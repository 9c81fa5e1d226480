"""The paths of a function whose branches agree with one another.

A hand-written kernel may test one condition twice, to skip a load and then its wait. Here a block stands once for each
set of facts that it can be entered with, and a branch has only the edges that those allow. A fact is kept only while
some branch can still depend on it, so that the copies merge again.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping

from wavepass.asm import Block, Flow, Function, Instruction
from wavepass.ir import ControlFlow
from wavepass_hazards.paths import conditions
from wavepass_hazards.paths.conditions import Facts
from wavepass_hazards.paths.flow import Paths

_MOST_COPIES = 16
"""Of one block. Paths that would need more are left out."""


def feasible_paths(function: Function) -> tuple[Paths, bool]:
    """With whether none was left out."""
    flow = ControlFlow.of(function)
    needed = _needed_at_entries(flow)
    steps = {block: _slice(block, flow, needed)[1] for block in flow.order}
    following = dict(zip(function.blocks, function.blocks[1:], strict=False))
    start = Block("")
    copies: dict[Block, dict[Facts, Block]] = defaultdict(dict, {flow.order[0]: {frozenset(): start}})
    start.instructions = flow.order[0].instructions
    edges: dict[Block, list[Block]] = {start: []}
    waiting, is_complete = deque([(flow.order[0], Facts())]), True
    while waiting:
        block, entered = waiting.popleft()
        states = [entered]
        for instruction, kept in steps[block]:
            results = (each for facts in states for each in _after(instruction, facts))
            states = list(dict.fromkeys(_only(facts, kept) for facts in results))
            is_complete &= len(states) <= _MOST_COPIES
            del states[_MOST_COPIES:]
        for successor, learnt in (way for facts in states for way in _ways(block, facts, flow, following)):
            facts, known = _only(learnt, needed[successor]), copies[successor]
            if facts not in known and len(known) < _MOST_COPIES:
                known[facts] = Block(successor.name, instructions=successor.instructions)
                edges[known[facts]] = []
                waiting.append((successor, facts))
            if facts in known:
                edges[copies[block][entered]].append(known[facts])
            is_complete &= facts in known
    return Paths.from_flow(ControlFlow.from_edges([start], edges)), is_complete


def _ways(
    block: Block, facts: Facts, flow: ControlFlow[Block], following: Mapping[Block, Block]
) -> Iterator[tuple[Block, Facts]]:
    last = block.terminator
    if last is None or last.flow is not Flow.BRANCH:
        yield from ((successor, facts) for successor in flow.successors[block])
        return
    for is_taken, learnt in conditions.outcomes(last, facts):
        for successor in flow.successors[block]:
            if successor.name == last.target if is_taken else successor is following.get(block):
                yield successor, learnt


def _after(instruction: Instruction, facts: Facts) -> Iterator[Facts]:
    return iter([Facts()]) if _may_write_anything(instruction) else conditions.after(instruction, facts)


def _may_write_anything(instruction: Instruction) -> bool:
    return (instruction.is_opaque and instruction.opcode != "s_setvskip") or instruction.flow is Flow.CALL


def _only(facts: Facts, registers: set[str]) -> Facts:
    return frozenset(
        fact for fact in facts if fact.left in registers and (fact.right in registers or isinstance(fact.right, int))
    )


def _needed_at_entries(flow: ControlFlow[Block]) -> dict[Block, set[str]]:
    """The registers that some branch below may depend on."""
    needed: dict[Block, set[str]] = {block: set() for block in flow.order}
    waiting = dict.fromkeys(flow.order)
    while waiting:
        block, _ = waiting.popitem()
        if (above := _slice(block, flow, needed)[0]) != needed[block]:
            needed[block] = above
            waiting.update(dict.fromkeys(each for each in flow.predecessors[block] if each in needed))
    return needed


def _slice(
    block: Block, flow: ControlFlow[Block], needed: Mapping[Block, set[str]]
) -> tuple[set[str], list[tuple[Instruction, set[str]]]]:
    """What is needed above the block, and the instructions that write a needed register, with what is needed below."""
    below = set[str]().union(*(needed[successor] for successor in flow.successors[block]))
    if block.terminator:
        below |= conditions.tested_by(block.terminator)
    steps = []
    for instruction in reversed(block.instructions):
        if _may_write_anything(instruction):
            steps.append((instruction, below))
            below = set()
        elif not below.isdisjoint(written := conditions.written_by(instruction)):
            steps.append((instruction, below))
            below = below - written | conditions.followed_through(instruction)
    return below, steps[::-1]
