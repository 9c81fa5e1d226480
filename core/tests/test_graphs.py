"""Dominators and loops against their definitions, applied by brute force."""

import random

import pytest

from wavepass import InputError
from wavepass.ir import Block, ControlFlow, Dominators, Loops
from wavepass.ir.loops import MAX_DEPTH


def flow_of(edges):
    blocks = [Block(str(index), line=index + 1) for index in range(len(edges))]
    return ControlFlow.from_edges(blocks[:1], {blocks[at]: [blocks[to] for to in tos] for at, tos in enumerate(edges)})


def random_flow(seed):
    """Mostly a chain, with jumps anywhere: self loops, double edges, irreducible cycles and dead blocks."""
    rng = random.Random(seed)
    size = rng.randint(1, 16)
    chain = [[at + 1] if at + 1 < size and rng.random() < 0.8 else [] for at in range(size)]
    return flow_of([tos + rng.choices(range(size), k=rng.choice([0, 0, 1, 1, 2])) for tos in chain])


def reach(starts, edges, without=None):
    seen = {start for start in starts if start is not without}
    while more := {to for block in seen for to in edges[block] if to is not without} - seen:
        seen |= more
    return seen


def dominated_by(flow):
    """A block dominates what cannot be reached without it."""
    live = reach(flow.roots, flow.successors)
    return {block: live - reach(flow.roots, flow.successors, block) for block in flow.successors}


@pytest.mark.parametrize("backwards", [False, True])
def test_dominators_match_their_definition(backwards):
    for seed in range(600):
        flow = random_flow(seed).reversed() if backwards else random_flow(seed)
        dominators, expected = Dominators(flow), dominated_by(flow)
        assert set(flow.order) == reach(flow.roots, flow.successors)
        for block in flow.successors:
            assert {below for below in flow.successors if dominators.dominates(block, below)} == expected[block], seed
            strict = [above for above in flow.successors if block in expected[above] and above is not block]
            assert dominators.immediate(block) is min(strict, key=lambda each: len(expected[each]), default=None), seed


def test_loops_match_their_definition():
    deepest = 0
    for seed in range(600):
        flow = random_flow(seed)
        dominated, bodies = dominated_by(flow), {}
        for header in flow.order:
            if latches := set(flow.predecessors[header]) & dominated[header]:
                bodies[header] = {header} | reach(latches, flow.predecessors, header) & set(flow.order)
        loops = Loops(flow)
        assert {loop.header: set(loop.blocks) for loop in loops} == bodies, seed
        earlier = []
        for loop in loops:
            around = [other for other in loops if loop.header in other and other is not loop]
            assert loop.parent is min(around, key=lambda other: len(other.blocks), default=None)
            assert loop.depth == len(around) + 1
            assert loop.parent is None or (loop.parent in earlier and loop in loop.parent.children)
            assert next(iter(loop.blocks)) is loop.header
            assert set(loop.latches) | set(loop.entering) == set(flow.predecessors[loop.header])
            assert set(loop.exits) == {
                (at, to) for at in loop.blocks for to in set(flow.successors[at]) - bodies[loop.header]
            }
            earlier.append(loop)
            deepest = max(deepest, loop.depth)
        for block in flow.successors:
            around = [loop for loop in loops if block in loop]
            assert loops.innermost(block) is max(around, key=lambda loop: loop.depth, default=None)
    assert deepest >= 4


def nest(depth):
    headers = [[at + 1] for at in range(depth)]
    return flow_of([*headers, *([depth - 1 - at, depth + at + 1] for at in range(depth)), []])


def test_a_long_chain_needs_no_recursion():
    flow = flow_of([*([at + 1, at] for at in range(20_000)), []])
    assert Dominators(flow.reversed()).dominates(flow.order[-1], flow.order[0])
    assert len(Loops(flow)) == 20_000


def test_nesting_is_limited():
    assert max(loop.depth for loop in Loops(nest(MAX_DEPTH))) == MAX_DEPTH
    with pytest.raises(InputError, match=f"limit of {MAX_DEPTH} deep"):
        Loops(nest(20_000))


def test_a_function_without_blocks_has_no_loops():
    assert not list(Loops(flow_of([])))
