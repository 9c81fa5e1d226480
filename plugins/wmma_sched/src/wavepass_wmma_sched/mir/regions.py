"""Regions, and the nodes that are scheduled in them.

A region is one block, or a whole innermost loop. A loop's *spine* is the blocks that run on every trip. What lies
between two spine blocks, the branch and any blocks it may visit, is one node: a *gate*. Register-only work may cross a
gate that it does not depend on, and an LDS load may sink below one.
"""

from collections.abc import Collection, Iterable, Sequence

import attrs

from wavepass.ir import Dominators, Loop
from wavepass.machine import Effects, Lanes
from wavepass.mir import Block, Instruction, Liveness, Ordering
from wavepass.targets import Memory

_PLAIN_BRANCHES = ("S_BRANCH", "S_CBRANCH_SCC", "S_CBRANCH_VCC", "S_ENDPGM")
_ALWAYS_LIVE = ("$exec", "$mode", "$sgpr_null", "$ttmp", "$src_")


@attrs.frozen(eq=False)
class Gate:
    block: Block
    side_blocks: Sequence[Block]
    exits: Sequence[tuple[Block, Block]]
    live_at_exits: Lanes


@attrs.define(eq=False)
class Node:
    """Instructions that stay together: one with its debug values, or all from a write of SCC to its last read."""

    instructions: list[Instruction]
    effects: Effects
    gate: Gate | None = None

    @property
    def code(self) -> list[Instruction]:
        return [instruction for instruction in self.instructions if not instruction.is_debug]

    @property
    def with_side_blocks(self) -> list[Instruction]:
        """Its instructions, and those that a gate may visit."""
        sides = self.gate.side_blocks if self.gate else ()
        return [*self.instructions, *(each for block in sides for each in block.instructions)]

    @property
    def line(self) -> int:
        return self.instructions[0].line if self.instructions else 0

    @property
    def is_movable(self) -> bool:
        """Whether it may leave its block. A physical register that crosses a block's edge would need a live-in."""
        reads_lds = self.effects.ordering is Ordering.LOAD and self.effects.memory is Memory.LDS
        if self.gate or not (reads_lds or self.effects.ordering is Ordering.REGISTERS):
            return False
        reads_only_virtual = all(name.startswith(("%", *_ALWAYS_LIVE)) for name in self.effects.reads)
        return reads_only_virtual and all(name.startswith("%") for name in self.effects.writes)


@attrs.frozen(eq=False)
class Region:
    blocks: Sequence[Block]
    nodes: Sequence[Node]
    """In the order of the input. The last is a gate."""
    live_in: Lanes
    loop: Loop[Block] | None
    loaded: Collection[str]
    """The registers that a load fills somewhere in the function, so that they may be in flight on entry."""

    @property
    def header(self) -> Block:
        return self.blocks[0]


def loaded_registers(liveness: Liveness) -> set[str]:
    loads = (effects for effects in liveness.effects.values() if effects.ordering is Ordering.LOAD)
    return {name for effects in loads for name in effects.writes}


def block_region(block: Block, liveness: Liveness, loaded: Collection[str]) -> Region:
    exits = [(block, successor) for successor in liveness.flow.successors[block]]
    return _region([Gate(block, (), exits, liveness.live_out(block))], liveness, None, loaded)


def loop_region(
    loop: Loop[Block], dominators: Dominators[Block], liveness: Liveness, loaded: Collection[str]
) -> Region | None:
    """None if a cycle other than the loop's own runs through it."""
    position = {block: index for index, block in enumerate(loop.blocks)}
    for block, index in position.items():
        if any(0 < position.get(target, 0) <= index for target in loop.flow.successors[block]):
            return None
    groups: list[list[Block]] = []
    for block in loop.blocks:
        if all(dominators.dominates(block, latch) for latch in loop.latches):
            groups.append([])
        groups[-1].append(block)
    gates = []
    for group in groups:
        exits = [(block, to) for block in group for to in loop.flow.successors[block] if to not in loop]
        gates.append(Gate(group[0], group[1:], exits, _union(liveness.live_in[to] for _, to in exits)))
    return _region(gates, liveness, loop, loaded)


def _region(gates: Sequence[Gate], liveness: Liveness, loop: Loop[Block] | None, loaded: Collection[str]) -> Region:
    blocks = [block for gate in gates for block in (gate.block, *gate.side_blocks)]
    nodes = [node for gate in gates for node in _nodes(gate, liveness)]
    # Where every live range of SCC lies inside a node, its clobbers order nothing.
    scc_escapes = any("$scc" in liveness.live_in[block] or "$scc" in liveness.live_out(block) for block in blocks)
    if not scc_escapes:
        for node in nodes:
            node.effects.writes.pop("$scc", None)
    return Region(blocks, nodes, liveness.live_in[blocks[0]], loop, loaded)


def _nodes(gate: Gate, liveness: Liveness) -> list[Node]:
    body = gate.block.instructions[: len(gate.block.instructions) - len(gate.block.terminators)]
    nodes: list[Node] = []
    for instruction in body:
        if instruction.is_debug and nodes:
            nodes[-1].instructions.append(instruction)
        else:
            nodes.append(Node([instruction], _in_sequence([liveness.effects[instruction]])))
    nodes.append(Node(gate.block.terminators, _gate_effects(gate, liveness), gate))
    return _join_scc_ranges(nodes)


def _gate_effects(gate: Gate, liveness: Liveness) -> Effects:
    def of(instruction: Instruction) -> Effects:
        effects = liveness.effects[instruction]
        is_plain = instruction.opcode.startswith(_PLAIN_BRANCHES)
        return attrs.evolve(effects, ordering=Ordering.BARRIER, memory=Memory.NONE, reason="") if is_plain else effects

    code = [*gate.block.terminators, *(each for block in gate.side_blocks for each in block.instructions)]
    parts = [Effects(ordering=Ordering.BARRIER), *map(of, code)]
    effects = _in_sequence(parts)
    if gate.side_blocks:
        effects.writes = _union([effects.writes, *(part.discards for part in parts)])
        effects.discards, effects.clobbers = {}, set()
        # A write that may not happen lets the old value through, which is as good as a read.
        touched = _union([effects.writes, *(part.reads for part in parts)])
        live = _union(
            [liveness.live_out(gate.block), *(liveness.effects[each].reads for each in gate.block.terminators)]
        )
        effects.reads = {name: lanes & live[name] for name, lanes in touched.items() if lanes & live.get(name, 0)}
    return effects


def _join_scc_ranges(nodes: list[Node]) -> list[Node]:
    joined: list[Node] = []
    start = None
    for node in nodes:
        joined.append(node)
        if "$scc" in node.effects.reads and start is not None:
            joined[start:] = _join(joined[start:])
        if "$scc" in joined[-1].effects.writes:
            start = len(joined) - 1
    return joined


def _join(span: list[Node]) -> list[Node]:
    """Make one node of a live range of SCC. What merely stood inside it moves ahead of it."""
    ahead: list[Node] = []
    whole = span[0]
    for node in span[1:]:
        if "$scc" in node.effects.reads or _conflict(whole.effects, node.effects):
            whole = Node(whole.instructions + node.instructions, _in_sequence([whole.effects, node.effects]), node.gate)
        else:
            ahead.append(node)
    return [*ahead, whole]


def _conflict(first: Effects, second: Effects) -> bool:
    if Ordering.WALL in (first.ordering, second.ordering) or (first.ordering and second.ordering):
        return True
    written = not first.writes.keys().isdisjoint([*second.reads, *second.writes])
    return written or not first.reads.keys().isdisjoint(second.writes)


def _in_sequence(parts: Iterable[Effects]) -> Effects:
    whole = Effects()
    for part in parts:
        for name, lanes in part.reads.items():
            if exposed := lanes & ~whole.writes.get(name, 0):
                whole.reads[name] = whole.reads.get(name, 0) | exposed
        for name, lanes in part.writes.items():
            whole.writes[name] = whole.writes.get(name, 0) | lanes
            if discarded := whole.discards.pop(name, 0) | part.discards.get(name, 0):
                whole.discards[name] = discarded & ~whole.writes[name]
        whole.clobbers = whole.clobbers.difference(part.writes) | part.clobbers
        whole.ordering = max(whole.ordering, part.ordering)
        whole.memory |= part.memory
        whole.reason = whole.reason or part.reason
    return whole


def _union(sets: Iterable[Lanes]) -> Lanes:
    union: Lanes = {}
    for lanes_by_name in sets:
        for name, lanes in lanes_by_name.items():
            union[name] = union.get(name, 0) | lanes
    return union
