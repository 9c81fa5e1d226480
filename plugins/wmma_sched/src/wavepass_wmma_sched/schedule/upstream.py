"""The WMMA scheduling mutation proposed in llvm/llvm-project pull request 203095.

It adds edges to the dependence graph that hold each LDS load back until the registers it fills fit a budget. The
budget is the least that lets every load arrive in time.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import attrs

from wavepass import Channel
from wavepass.mir import Ordering
from wavepass_wmma_sched.graph import Edge
from wavepass_wmma_sched.mir.graph import MirGraph


@attrs.define(eq=False)
class _Load:
    node: int
    min_pos: int
    max_pos: int
    latest_cycle: int


@attrs.define(eq=False)
class _Fragment:
    register: str
    loads: list[_Load]
    vgprs: int
    start: int
    end: int


def mutation_edges(graph: MirGraph, log: Channel) -> list[Edge]:
    successors: dict[int, list[int]] = defaultdict(list)
    for edge in graph.edges:
        successors[edge.source].append(edge.target)
    added: list[Edge] = []
    wmmas, loads = set(graph.wmmas), set(graph.lds_loads)
    consumers: dict[int, list[int]] = defaultdict(list)
    for source, target in graph.data_flow:
        consumers[source].append(target)
    for span in _scheduling_regions(graph):
        mutation = _Mutation(graph, span, [node for node in span if node in wmmas], successors, added, log)
        if mutation.wmmas and not loads.isdisjoint(span):
            mutation.apply({node: consumers[node] for node in span if node in loads})
    return added


def _scheduling_regions(graph: MirGraph) -> Iterator[range]:
    start = 0
    for index, node in enumerate(graph.nodes):
        if node.gate or node.effects.ordering is Ordering.WALL:
            yield range(start, index)
            start = index


@attrs.define(eq=False)
class _Mutation:
    graph: MirGraph
    span: range
    wmmas: Sequence[int]
    successors: dict[int, list[int]]
    added: list[Edge]
    channel: Channel

    def apply(self, consumers: dict[int, list[int]]) -> None:
        timing = self.graph.timing
        wmma_latency = self.graph.operations[self.wmmas[0]].latency
        sizes = {"wmmas": len(self.wmmas), "loads": len(consumers)}
        self._log("config", **sizes, wmma_latency=wmma_latency, load_latency=timing.lds, spacing=timing.lds_spacing)
        for first, second in pairwise(self.wmmas):
            self._add_edge("order", first, second, 0)
        loads = sorted(self._consumers(consumers, wmma_latency), key=lambda load: load.min_pos)
        furthest = 0
        for earlier, later in pairwise(loads):
            furthest = max(furthest, earlier.node)
            is_cycle = self._reaches(later.node, earlier.node, furthest)
            self._add_edge("spacing", earlier.node, later.node, timing.lds_spacing, closes_cycle=is_cycle)
        for later, earlier in pairwise(reversed(loads)):
            earlier.latest_cycle = min(earlier.latest_cycle, later.latest_cycle - timing.lds_spacing)
        for load in loads:
            self._log("latest", load.node, latest_cycle=load.latest_cycle)
        fragments = self._fragments(loads, wmma_latency)
        histogram = self._histogram(fragments)
        budget = max(histogram)
        self._log("histogram", when="before", live_vgprs=list(histogram))
        self._log("budget", vgprs=budget)
        first_dependent = self._first_dependent_wmmas()
        for fragment in fragments:
            self._debunch(fragment, histogram, budget, first_dependent)
        self._log("histogram", when="after", live_vgprs=histogram)

    def _consumers(self, consumers: dict[int, list[int]], wmma_latency: int) -> Iterator[_Load]:
        position = {node: index for index, node in enumerate(self.wmmas)}
        for node, readers in consumers.items():
            if positions := [position[reader] for reader in readers if reader in position]:
                latency = self.graph.operations[node].latency
                load = _Load(node, min(positions), max(positions), min(positions) * wmma_latency - latency)
                self._log("consumers", node, min_pos=load.min_pos, max_pos=load.max_pos, latest_cycle=load.latest_cycle)
                yield load
            else:
                self._log("load-dropped", node, reason="no-wmma-consumer")

    def _fragments(self, loads: Sequence[_Load], wmma_latency: int) -> list[_Fragment]:
        by_register: dict[str, list[_Load]] = defaultdict(list)
        for load in loads:
            by_register[next(iter(self.graph.nodes[load.node].effects.writes))].append(load)
        fragments = []
        for register, members in by_register.items():
            latest_cycle = min(load.latest_cycle for load in members)
            start, end = max(0, latest_cycle) // wmma_latency, max(load.max_pos for load in members)
            is_virtual = register.startswith("%")
            vgprs = (
                self.graph.registers.words(register)
                if is_virtual
                else len(self.graph.nodes[members[0].node].effects.writes)
            )
            fragments.append(_Fragment(register, members, vgprs, start, end))
            fields = {"register": register, "vgprs": vgprs, "latest_cycle": latest_cycle, "start": start, "end": end}
            self._log("fragment", members[0].node, **fields)
        return fragments

    def _histogram(self, fragments: Sequence[_Fragment]) -> list[int]:
        changes = [0] * (len(self.wmmas) + 1)
        for fragment in fragments:
            changes[fragment.start] += fragment.vgprs
            changes[fragment.end + 1] -= fragment.vgprs
        return list(accumulate(changes[:-1]))

    def _debunch(self, fragment: _Fragment, histogram: list[int], budget: int, first_dependent: dict[int, int]) -> None:
        start = fragment.start
        while start > 0 and histogram[start - 1] + fragment.vgprs <= budget:
            start -= 1
            histogram[start] += fragment.vgprs
        if start == 0:
            self._log("unconstrained", fragment.loads[0].node, register=fragment.register)
            return
        self._log("tie", fragment.loads[0].node, register=fragment.register, wmma=start, to=f"W[{start}]")
        for load in fragment.loads:
            self._add_edge("debunch", self.wmmas[start], load.node, 0, closes_cycle=first_dependent[load.node] <= start)

    def _add_edge(self, purpose: str, source: int, target: int, latency: int, *, closes_cycle: bool = False) -> None:
        fields = {"purpose": purpose, "from_line": self.graph.nodes[source].line, "latency": latency}
        if closes_cycle:
            self._log("edge-dropped", target, **fields, reason="cycle")
            return
        self._log("edge", target, **fields)
        self.successors[source].append(target)
        self.added.append(Edge(source, target, 0, latency, False))

    def _reaches(self, source: int, target: int, furthest: int) -> bool:
        """Only the chain of loads has edges that point back, so no path returns from beyond its `furthest` load."""
        seen, pending = {source}, [source]
        while pending and target not in seen:
            fresh = [node for node in self.successors[pending.pop()] if node <= furthest and node not in seen]
            seen.update(fresh)
            pending += fresh
        return target in seen

    def _first_dependent_wmmas(self) -> dict[int, int]:
        """The position of the first WMMA that must follow each node. Ties that close no cycle do not change it."""
        predecessors: dict[int, list[int]] = defaultdict(list)
        for node in self.span:
            for target in self.successors[node]:
                predecessors[target].append(node)
        first: dict[int, int] = {}
        for position, wmma in enumerate(self.wmmas):
            pending = [wmma]
            while pending:
                if (node := pending.pop()) not in first:
                    first[node] = position
                    pending += predecessors[node]
        return first

    def _log(self, step: str, node: int | None = None, **fields: object) -> None:
        self.channel(step, line=self.graph.nodes[self.span[0] if node is None else node].line, **fields)
