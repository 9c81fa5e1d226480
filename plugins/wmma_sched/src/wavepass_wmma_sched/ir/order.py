"""The edges that keep the meaning of memory, and of rounding."""

import heapq
import re
from collections.abc import Iterator, Mapping, Sequence

from wavepass.llvm import Instruction, Symbols
from wavepass.targets import Ordering
from wavepass_wmma_sched.graph import Edge
from wavepass_wmma_sched.ir.accesses import BARRIER, COPY, NO_ACCESS, Place, awaits_lds
from wavepass_wmma_sched.ir.nodes import Node
from wavepass_wmma_sched.ir.selection import MATRIX

_ARITHMETIC = ("fadd", "fsub", "fmul", "fdiv", "frem", "fneg", "fpext", "fptrunc", "sitofp", "uitofp")
_FLOAT = re.compile(r"half|float|double")
# Any other intrinsic on floats may expand into arithmetic, as `llvm.log` does into a multiplication.
_ONE_INSTRUCTION = re.compile(r"@llvm\.(?:(?:min|max)(?:num|imum)|masked\.|amdgcn\.(?!rcp|rsq|sqrt|fma|fmul|fdiv|div))")
_ALIGNMENT = re.compile(r"\balign (\d+)")
_WIDEST_LOAD = 16  # bytes; LLVM splits a wider load into several


def may_fuse(instruction: Instruction) -> bool:
    """Whether LLVM may combine it with another of its kind in the same block, and round once for both."""
    callee = instruction.callee
    if callee.startswith("@llvm.") and _FLOAT.search(instruction.type):
        return not _ONE_INSTRUCTION.match(callee)
    return instruction.opcode in _ARITHMETIC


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
    """A barrier with no fence waits for no load, and nor does a copy. Then what completes the load must stay ahead.

    `readers` are those of each node within a trip, in order.
    """
    fenced = [node.is_barrier and awaits_lds(node.instructions[0], symbols) for node in nodes]
    frees = [
        index
        for index, node in enumerate(nodes)
        if node.instructions[0].callee.startswith(BARRIER)
        or node.is_barrier
        or (not any(fenced) and COPY.match(node.instructions[0].callee))
    ]
    loads = (index for index, node in enumerate(nodes) if frees and node.access.ordering is Ordering.LOAD)
    for load in loads:
        is_lds = nodes[load].access.reads == Place.LDS
        for use in _completing_uses(load, nodes, readers, symbols):
            distance, free = next(((0, each) for each in frees if each > use), (1, frees[0]))
            is_awaited = any(fenced[load : free + 1]) or (distance and any(fenced[load:] + fenced[: free + 1]))
            # A barrier that is fenced for LDS alone says that it frees nothing else.
            if not is_awaited and (is_lds or nodes[free].access.writes & Place.GLOBAL):
                yield Edge(use, free, distance, 0, False)


def _completing_uses(
    load: int, nodes: Sequence[Node], readers: Mapping[int, Sequence[int]], symbols: Symbols
) -> Iterator[int]:
    """All that depends on a load, up to the first node that is sure to wait for it.

    A cast emits no instruction, and arithmetic may be folded into its reader. Only a matrix instruction or an access
    is sure to stand where it is written, and it waits only for its own part of a load that LLVM splits.
    """
    is_whole = all(_is_one_load(each, symbols) for each in nodes[load].instructions)
    pending = sorted(readers[load])
    seen = set(pending)
    while pending:
        yield (use := heapq.heappop(pending))
        if nodes[use].access is not NO_ACCESS or MATRIX.match(nodes[use].instructions[0].callee):
            if is_whole:
                return
            continue
        for reader in set(readers[use]) - seen:
            seen.add(reader)
            heapq.heappush(pending, reader)


def _is_one_load(load: Instruction, symbols: Symbols) -> bool:
    size, alignment = symbols.layout.size(load.type) or _WIDEST_LOAD + 1, _ALIGNMENT.search(load.code)
    return size <= _WIDEST_LOAD and (alignment is None or 2 * int(alignment[1]) >= size)
