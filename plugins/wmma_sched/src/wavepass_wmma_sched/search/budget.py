"""How many VGPRs a wave may use without costing a resident workgroup, compared with stock LLVM's kernel.

The Triton hook knows stock's count. MIR alone does not say, so it is estimated, and on the low side:
- a scheduler that minds occupancy comes within one more fragment of the order that needs fewest;
- coexec issues loads as early as it can, so it needs about what the input's order does, less part of what the LDS
  queue makes it hold back.
"""

from collections.abc import Sequence

import attrs

from wavepass import Context
from wavepass.machine import words_of
from wavepass.mir import Function, Ordering
from wavepass.targets import Target
from wavepass_wmma_sched.mir.graph import MirGraph
from wavepass_wmma_sched.schedule.min_pressure import min_pressure_order
from wavepass_wmma_sched.schedule.pressure import LiveRanges
from wavepass_wmma_sched.schedule.stages import StagedGraph
from wavepass_wmma_sched.schedule.wmma_orders import wmma_orders
from wavepass_wmma_sched.search.limits import OccupancyLimits

_FRAGMENT = 8  # the VGPRs of one matrix operand
_COEXEC_SAVES_OF_EXCESS = 0.1  # of the VGPRs that the input's order needs beyond the fewest
_COEXEC_SAVES_OF_STREAMED = 0.6  # of those that the LDS queue holds back


@attrs.frozen
class Budget:
    vgprs: int
    source: str
    """`user`, `stock` or `estimate`."""
    stock_vgprs: int | None = None


def choose_budget(function: Function, context: Context, graphs: Sequence[MirGraph], requested: int | None) -> Budget:
    target = context.target
    assert target is not None
    residency = OccupancyLimits.of(function.attributes, target)
    if requested is not None:
        return Budget(min(requested, residency.ceiling), "user")
    stock, source = context.facts.get("stock_vgprs"), "stock"
    if stock is None:
        is_coexec = function.attributes.get("amdgpu-sched-strategy") == "coexec"
        stock, source = max(_estimate_stock(graph, target, is_coexec) for graph in graphs), "estimate"
    return Budget(residency.limit_for(stock), source, stock)


def _estimate_stock(graph: MirGraph, target: Target, is_coexec: bool) -> int:
    staged = StagedGraph(graph)
    ranges = LiveRanges(staged)
    orders = [range(graph.size), *(min_pressure_order(staged, ranges, order) for order in wmma_orders(graph))]
    peaks = [graph.resident_vgprs + max(ranges.profile(order)) for order in orders]
    written, least = peaks[0], min(peaks)
    modest = min(least + _FRAGMENT, written)
    if is_coexec:
        saved = _COEXEC_SAVES_OF_EXCESS * (written - least) + _COEXEC_SAVES_OF_STREAMED * _streamed_vgprs(graph)
        return max(modest, int(written - saved))
    # Full occupancy is what the other schedulers aim for, and they reach it if any order does.
    return least if least <= target.vgprs_for(target.max_waves_per_simd) else modest


def _streamed_vgprs(graph: MirGraph) -> int:
    """The VGPRs of the LDS loads after the last barrier, but for the first queue-full."""
    barriers = [index for index, node in enumerate(graph.nodes) if node.effects.ordering >= Ordering.BARRIER]
    last = max((index for index in barriers if index < max(graph.lds_loads, default=0)), default=-1)
    streamed = [graph.nodes[load] for load in graph.lds_loads if load > last][graph.timing.in_flight :]
    return sum(len(words_of(lanes)) for node in streamed for lanes in node.effects.writes.values())
