"""Which accumulators live in AGPRs.

LLVM selects every MFMA with its accumulator in VGPRs. When those run out, its allocator moves values to AGPRs and
back, inside the loop. Saying where each accumulator belongs, at every use, keeps them all still.
"""

from collections.abc import Sequence
from itertools import pairwise

from wavepass.targets import Target, Unit
from wavepass_wmma_sched.graph import Graph

_SPARE_VGPRS = 64  # what a loop usually needs beside its accumulators, for operands and addresses
_SPARE_AGPRS = 32
"""After the loop every accumulator is read into a VGPR, and what that displaces needs somewhere to go."""
_LEAST_SPARE_VGPRS = 24  # with fewer to spare, LLVM spills or copies between the two files


def agpr_nodes(graph: Graph, order: Sequence[int], vgprs: int, target: Target) -> frozenset[int] | None:
    """The matrix nodes whose accumulators must leave the VGPRs, in an order that needs `vgprs`.

    LLVM moves fragments there by itself. None if an accumulator would not stay still: with more than two runs of its
    chain in a trip, their results no longer fit only each other's registers.
    """
    chains = _chains(graph)
    if sum(words for _, words in chains) <= target.addressable_vgprs - _SPARE_VGPRS or not target.addressable_agprs:
        return frozenset()
    excess = min(vgprs + _SPARE_VGPRS - target.addressable_vgprs, target.addressable_agprs - _SPARE_AGPRS)
    following = dict(pairwise(node for node in order if graph.operations[node].unit is Unit.MATRIX))
    chosen: set[int] = set()
    for chain, words in chains:
        if (excess := excess - words) < 0:
            break
        if sum(following.get(node) not in chain for node in chain) > 2:
            return None
        chosen.update(chain)
        vgprs -= words
    return frozenset(chosen) if vgprs + _LEAST_SPARE_VGPRS <= target.addressable_vgprs else None


def _chains(graph: Graph) -> list[tuple[Sequence[int], int]]:
    """The cycles of matrix instructions whose results nothing else in the loop reads, with their widths."""
    results = [value for value in graph.values if graph.operations[value.definition].unit is Unit.MATRIX]
    following = {value.definition: value for value in results}
    for value in results:
        if len(value.uses) > 1 or following.get(value.definition) is not value:
            following.pop(value.definition, None)
    chains: list[tuple[Sequence[int], int]] = []
    for first in list(following):
        chain, node, words = [], first, 0
        while node in following:
            value = following.pop(node)
            chain.append(node)
            node, words = value.uses[0][0], len(value.words)
        if chain and node == first:
            chains.append((chain, words))
    return chains
