"""A signal that serves the next trip needs a twin on each way into its loop, and a wait on each way out.

gate
loop:
    cluster wait; workgroup barrier; tensor load; gate; work
    branch loop
cluster wait
"""

from wavepass.asm import Block, Point
from wavepass.ir import Loop
from wavepass_cluster_barrier.barriers import barrier_of, is_tensor_load
from wavepass_cluster_barrier.placement.handshakes import OPPOSITE_BRANCHES, Carry, Exit
from wavepass_cluster_barrier.placement.layout import Layout, ends_segment

_Edges = dict[tuple[Block, Block], None]
"""An ordered set."""


def carry_of(layout: Layout, loop: Loop[Block], signal: Point, wait: Point, lead: int) -> Carry | None:
    """None if some edge has no room."""
    edges = _open_exits(layout, loop, signal, wait)
    entries = [_entry(layout, block, loop.header, lead) for block in loop.entering]
    exits = [_exit(layout, edge, edges) for edge in edges]
    if not (entries and all(entries) and all(exits)):
        return None
    return Carry(tuple(filter(None, entries)), tuple(dict.fromkeys(filter(None, exits))))


def _open_exits(layout: Layout, loop: Loop[Block], signal: Point, wait: Point) -> _Edges:
    """The edges that leave between the signal and the wait."""
    edges: _Edges = {}
    seen, pending = {signal.block, wait.block}, [signal.block]
    while pending:
        block = pending.pop()
        for successor in layout.flow.successors[block]:
            if successor not in loop:
                edges[block, successor] = None
            elif successor not in seen:
                seen.add(successor)
                pending.append(successor)
    return edges


def _entry(layout: Layout, block: Block, header: Block, lead: int) -> Point | None:
    end = Point(block, len(block.instructions))
    if len(layout.flow.successors[block]) > 1:
        return end if _falls_into(layout, end, header) and not layout.liveness.is_live("scc", end) else None
    if block is layout.function.blocks[0]:  # its first instructions may set the wave up
        return layout.first_for_gate(block, range(end.index, -1, -1))
    top = end.index
    for above in reversed(block.instructions[-lead:]):  # each takes a cycle or more
        if barrier_of(above) or is_tensor_load(above) or ends_segment(above):
            break
        top -= 1
    return layout.first_for_gate(block, range(top, end.index + 1))


def _exit(layout: Layout, edge: tuple[Block, Block], edges: _Edges) -> Exit | None:
    block, target = edge
    top, end = Point(target, 0), Point(block, len(block.instructions))
    if target.instructions and all((each, target) in edges for each in layout.flow.predecessors[target]):
        return Exit(top, target) if top.is_open else None
    if _falls_into(layout, end, target):
        return Exit(end, target)
    branch, above = block.terminator, Point(block, end.index - 1)
    if branch and branch.target == target.name and branch.opcode in OPPOSITE_BRANCHES and above.is_open:
        return Exit(above, target, if_taken=branch.opcode)
    return None


def _falls_into(layout: Layout, end: Point, below: Block) -> bool:
    return end.is_below_branch and layout.rank[below] == layout.rank[end.block] + 1
