"""The edges that keep the meaning of memory, and of rounding."""

from collections.abc import Iterator, Mapping, Sequence

from wavepass.llvm import Instruction, Symbols
from wavepass.targets import Ordering
from wavepass_wmma_sched.dag.graph import Edge
from wavepass_wmma_sched.dag.ir.accesses import BARRIER, COPY, NO_ACCESS, Place, awaits_lds
from wavepass_wmma_sched.dag.ir.nodes import Node

_ARITHMETIC = ("fadd", "fsub", "fmul", "fdiv", "fneg", "fpext", "fptrunc")
_ARITHMETIC_CALLS = ("@llvm.fma", "@llvm.fabs", "@llvm.sqrt", "@llvm.amdgcn.rcp", "@llvm.amdgcn.sqrt")


def may_fuse(instruction: Instruction) -> bool:
    """Whether LLVM may combine it with another of its kind in the same block, and round once for both."""
    return instruction.opcode in _ARITHMETIC or instruction.callee.startswith(_ARITHMETIC_CALLS)


def memory_edges(nodes: Sequence[Node]) -> Iterator[Edge]:
    """From each access to the later ones that conflict with it, up to one that stands for the rest."""
    accesses = [(index, node.access) for index, node in enumerate(nodes) if node.access is not NO_ACCESS]
    kinds = {access: number for number, (_, access) in enumerate(accesses)}
    conflicting = {
        number: {kinds[each] for each in kinds if each.conflicts(access)} for access, number in kinds.items()
    }
    trips = [(trip, index, kinds[access]) for trip in range(2) for index, access in accesses]
    for position, (_, source, kind) in enumerate(trips[: len(accesses)]):
        uncovered = set(conflicting[kind])
        for trip, target, other in trips[position + 1 : position + len(accesses)]:
            if other in uncovered:
                yield Edge(source, target, trip, 0, False)
            if other in conflicting[kind] and not (uncovered := uncovered - conflicting[other]):
                break


def implied_waits(nodes: Sequence[Node], readers: Mapping[int, Sequence[int]], symbols: Symbols) -> Iterator[Edge]:
    """A barrier with no fence waits for no load, and nor does a copy. Then the load's first use must stay ahead.

    `readers` are those of each load within a trip, in order.
    """
    fenced = [node.is_barrier and awaits_lds(node.instructions[0], symbols) for node in nodes]
    frees = [
        index
        for index, node in enumerate(nodes)
        if node.instructions[0].callee.startswith(BARRIER)
        or node.is_barrier
        or (not any(fenced) and COPY.match(node.instructions[0].callee))
    ]
    for load, uses in readers.items():
        if not uses or not frees or nodes[load].access.ordering is not Ordering.LOAD:
            continue
        is_lds = nodes[load].access.reads == Place.LDS
        distance, free = next(((0, each) for each in frees if each > uses[0]), (1, frees[0]))
        is_awaited = any(fenced[load : free + 1]) or (distance and any(fenced[load:] + fenced[: free + 1]))
        # A barrier that is fenced for LDS alone says that it frees nothing else.
        if not is_awaited and (is_lds or nodes[free].access.writes & Place.GLOBAL):
            yield Edge(uses[0], free, distance, 0, False)
