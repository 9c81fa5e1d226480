"""What follows from a choice of VGPRs: new dependences and hazards between the values that share them, and banks."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from wavepass.machine import Hazards, words_of
from wavepass_wmma_sched.graph import Edge
from wavepass_wmma_sched.mir.graph import MirGraph
from wavepass_wmma_sched.schedule.allocation import extent, hinted_end, load_clauses
from wavepass_wmma_sched.schedule.stages import StagedGraph


def after_allocation(
    staged: StagedGraph[MirGraph], order: Sequence[int], placement: Mapping[str, int]
) -> tuple[list[Hazards], list[Edge]]:
    """The hazards of `order`, and the edges that any other order must respect for `placement` to stay valid."""
    graph, stage = staged.graph, staged.stage
    hazards, edges = [each.copy() for each in graph.hazards], []
    writer: dict[int, tuple[int, int]] = {}
    readers: dict[int, list[tuple[int, int]]] = {}
    shared = {name: placement[name] for name in placement.keys() - set(graph.resident)}
    effects = ((node, graph.nodes[node].effects) for node in order)
    accesses = [(node, vgprs_of(each.reads, shared), vgprs_of(each.writes, shared)) for node, each in effects]
    for trip in range(2 if graph.is_loop else 1):
        for node, reads, writes in accesses:
            earlier: dict[tuple[int, int], bool] = {}
            for vgpr in writes:
                if trip == graph.is_loop:
                    earlier |= dict.fromkeys(readers.get(vgpr, ()), False)
                    earlier |= {writer[vgpr]: True} if vgpr in writer else {}
                writer[vgpr], readers[vgpr] = (node, trip), []
            for (source, source_trip), wrote in earlier.items():
                before, after = graph.operations[source], graph.operations[node]
                hazards[node].follow(after, source, before, reads=False, wrote=wrote)
                latency = (
                    graph.timing.retire_factor * before.latency if before.unit.is_vector and after.unit.is_memory else 1
                )
                edges.append(Edge(source, node, trip - source_trip + stage[source] - stage[node], latency, False))
            for vgpr in reads:
                if vgpr not in writes:
                    readers.setdefault(vgpr, []).append((node, trip))
    if extent(graph, placement) > graph.timing.vgprs_per_bank:
        _assign_banks(graph, hazards, placement)
    return hazards, edges


def _assign_banks(graph: MirGraph, hazards: Sequence[Hazards], placement: Mapping[str, int]) -> None:
    """Which of the unhinted registers LLVM puts in which bank is a guess."""
    words = graph.registers.words
    unhinted = sorted((name for name in graph.resident if name not in placement), key=words, reverse=True)
    above = hinted_end(graph, placement)
    firsts = dict(zip(unhinted, accumulate(map(words, unhinted), initial=above), strict=False)) | dict(placement)
    for slots, each in zip(graph.operand_slots, hazards, strict=True):
        for slot, name in slots:
            if name in firsts:
                each.bank_mask |= 3 << 2 * slot
                each.banks |= firsts[name] // graph.timing.vgprs_per_bank % 4 << 2 * slot


def clauses_fit(graph: MirGraph, order: Sequence[int], placement: Mapping[str, int]) -> bool:
    """Whether no global load overwrites the address of an earlier one in its run."""
    for clause in load_clauses(graph, order):
        addresses: set[int] = set()
        for node in clause:
            addresses.update(vgprs_of(graph.nodes[node].effects.reads, placement))
            if not addresses.isdisjoint(vgprs_of(graph.nodes[node].effects.writes, placement)):
                return False
    return True


def vgprs_of(lanes_by_name: Mapping[str, int], placement: Mapping[str, int]) -> list[int]:
    hinted = (name for name in lanes_by_name if name in placement)
    return [placement[name] + word for name in hinted for word in words_of(lanes_by_name[name])]
