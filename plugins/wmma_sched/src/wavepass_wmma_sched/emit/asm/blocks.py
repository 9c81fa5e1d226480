"""One block of a loop, scheduled by some settings and given registers and waits."""

from collections.abc import Sequence
from functools import cache

import attrs

from wavepass.targets import Timing
from wavepass_wmma_sched.asm.graph import AsmGraph
from wavepass_wmma_sched.asm.region import Region
from wavepass_wmma_sched.asm.statements import Statement
from wavepass_wmma_sched.asm.surroundings import Boundary
from wavepass_wmma_sched.asm.unpacking import unpacked
from wavepass_wmma_sched.asm.wait_states import WaitStates
from wavepass_wmma_sched.emit.asm.registers import allocate
from wavepass_wmma_sched.emit.asm.waits import with_waits
from wavepass_wmma_sched.schedule.asm.deadlines import deadlines
from wavepass_wmma_sched.schedule.asm.forward import BlockOrder, forward_order
from wavepass_wmma_sched.schedule.asm.pacing import BlockSettings, Pacing
from wavepass_wmma_sched.schedule.asm.priorities import Urgency
from wavepass_wmma_sched.schedule.pressure import LiveRanges
from wavepass_wmma_sched.schedule.stages import StagedGraph, deferral

_WIDEST_RENAMED = (32, 1, 0)
"""In words, for each attempt. Where VGPRs are scarce, wide operands find no new room, and then not even single ones."""
_LEAST_WASTE = 2
"""An order with fewer VGPRs to spare has hardly ever been allocated."""
_ROOM_TO_HOIST = 12
"""The VGPRs that deadlines leave for loads to come earlier in."""


@attrs.frozen(eq=False)
class Scheduled:
    """A block in registers, but with no waits or nops yet."""

    region: Region
    order: BlockOrder
    names: dict[str, str]
    timing: Timing
    urgency: Urgency | None = None
    """With one, the wave raises its priority for a stretch of the block, and lowers it again."""

    def body(self) -> list[Statement]:
        code = self._with_waits(self.order.nodes)
        return self.urgency.applied(code, self.timing) if self.urgency else code

    def first_trip(self) -> list[Statement]:
        """For a rotated loop. It has no work to catch up on, and ends in the loop's own branch."""
        return self._with_waits([node for node in self.order.nodes if node >= self.region.deferred])

    def drain(self) -> list[Statement]:
        """What a rotated loop owes at its end. The last trip has waited for all that it reads."""
        return [self._statement(node) for node in self.order.nodes if node < self.region.deferred]

    def _statement(self, node: int) -> Statement:
        statement = self.region.code[node]
        return statement.renamed([tuple([self.names.get(name, name) for name in each]) for each in statement.operands])

    def _with_waits(self, nodes: Sequence[int]) -> list[Statement]:
        code = list(map(self._statement, nodes))
        shadowed = {each for node, each in zip(nodes, code, strict=True) if node in self.order.shadowed}
        code = with_waits(self.region, nodes, code, self.timing)
        return [part for each in code for part in (unpacked(each, self.timing) if each in shadowed else [each])]


class BlockScheduler:
    def __init__(self, work: Sequence[Statement], boundary: Boundary, rules: WaitStates, timing: Timing) -> None:
        self.work, self.boundary, self._rules, self._timing = work, boundary, rules, timing
        self._graph, self._rotation = cache(self._new_graph), cache(self._new_rotation)
        self._misfits: set[int] = set()
        """Those of `_WIDEST_RENAMED` that did not even fit an order close to the input's."""

    def schedule(self, settings: BlockSettings, vgprs: int) -> Scheduled | None:
        """None if the work to defer cannot move."""
        for widest in _WIDEST_RENAMED:
            if widest not in self._misfits and (scheduled := self._attempt(settings, widest, vgprs)):
                return scheduled
            if widest and not (settings.by_work or settings.deferred):
                self._misfits.add(widest)
        return None

    def _attempt(self, settings: BlockSettings, widest: int, vgprs: int) -> Scheduled | None:
        graph = self._graph(settings.unpacking == "all", widest)
        eighths = settings.deferred * self.boundary.may_rotate
        if (rotation := self._rotation(graph, eighths)) is None:
            return None
        graph, ranges = rotation
        pacing, room = Pacing(graph, settings), vgprs - graph.resident_vgprs
        # Where every value stays in its register, any order fits.
        size, most = (room - settings.spare, room - _LEAST_WASTE * (widest > 1)) if widest else (room, room)
        order = forward_order(pacing, deadlines(pacing, ranges, size - _ROOM_TO_HOIST), ranges, size, most)
        if order and (names := _allocate(graph.region, order.nodes, vgprs)) is not None:
            return Scheduled(graph.region, order, names, self._timing)
        return None

    def _new_graph(self, unpacks: bool, widest: int) -> AsmGraph:
        work = [part for each in self.work for part in unpacked(each, self._timing)] if unpacks else self.work
        return AsmGraph(Region(work, self.boundary, self._rules, widest), self._timing)

    def _new_rotation(self, graph: AsmGraph, eighths: int) -> tuple[AsmGraph, LiveRanges] | None:
        if count := len(graph.wmmas) * eighths // 8:
            if (deferred := deferral(graph, graph.wmmas[-count:], "alu")) is None:
                return None
            graph = AsmGraph(graph.region.rotated(deferred), self._timing)
        return graph, LiveRanges(StagedGraph(graph))


def _allocate(region: Region, order: Sequence[int], vgprs: int) -> dict[str, str] | None:
    """The first trip and the drain of a rotated loop use the same registers as the loop."""
    blocks = [([region.code[node] for node in order], region.live_out)]
    if region.deferred:
        drain = [region.code[node] for node in order if node < region.deferred]
        first = [region.code[node] for node in order if node >= region.deferred]
        blocks += [(first, region.live_out), (drain, region.needed)]
    return allocate(blocks, vgprs)
