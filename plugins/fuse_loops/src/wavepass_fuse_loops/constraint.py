"""The constraint `BodyOfOnlyOneNode`: if a block lies in two loops, one of them contains the other.

Natural loops nest by construction, so loops are taken here from the cycles that the control flow really has. Every
block at which a cycle can be entered heads a loop, and the edges to it from within the cycle are its back edges.
A cycle with two such blocks is two loops, each of which runs into the middle of the other.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from wavepass import Diagnostic
from wavepass.ir import Block, ControlFlow, Dominators, Function

Edges = Mapping[Block[Any], Sequence[Block[Any]]]


def overlapping_loops(function: Function[Any]) -> Iterator[Diagnostic]:
    flow = ControlFlow.of(function)
    sources = _forward_sources(flow)
    for cycle in _cycles(flow.order, sources):
        headers = [block for block in cycle if any(each not in cycle for each in sources[block])]
        first, *others = sorted(headers, key=lambda block: block.line)
        inside = cycle.keys() - headers
        first_body = _leading_to(first, sources, inside)
        for second in others:
            common = first_body & _leading_to(second, sources, inside) & inside
            shared = next((block for block in cycle if block in common), second)
            yield Diagnostic(
                f"loops '{first.name}' and '{second.name}' share block '{shared.name}', and neither contains the other",
                shared.line,
                code="overlapping-loops",
                notes=tuple((header.line, f"loop '{header.name}' is entered here") for header in (first, second)),
            )


def _forward_sources(flow: ControlFlow[Any]) -> Edges:
    """The reachable predecessors of each block, without the back edges of natural loops."""
    dominators, reachable = Dominators(flow), set(flow.order)
    return {
        block: [
            each for each in flow.predecessors[block] if each in reachable and not dominators.dominates(block, each)
        ]
        for block in flow.order
    }


def _cycles(order: Sequence[Block[Any]], sources: Edges) -> Iterator[dict[Block[Any], None]]:
    """The strongly connected sets of blocks, by Kosaraju's algorithm. `order` is a reverse postorder."""
    position = {block: index for index, block in enumerate(order)}
    unclaimed = set(order)
    for block in order:
        if block in unclaimed:
            component = _leading_to(block, sources, unclaimed)
            unclaimed -= component
            if len(component) > 1:
                yield dict.fromkeys(sorted(component, key=position.__getitem__))


def _leading_to(target: Block[Any], sources: Edges, allowed: Collection[Block[Any]]) -> set[Block[Any]]:
    found, pending = {target}, [target]
    while pending:
        for source in sources[pending.pop()]:
            if source in allowed and source not in found:
                found.add(source)
                pending.append(source)
    return found
