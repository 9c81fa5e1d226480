"""How many VGPRs a wave may use without costing a resident workgroup, compared with stock LLVM's kernel.

The Triton hook knows stock's count. MIR alone does not say, so it is estimated, and on the low side:
- a scheduler that minds occupancy comes within one more fragment of the order that needs fewest;
- coexec issues loads as early as it can, so it needs about what the input's order does, less part of what the LDS
  queue makes it hold back.
"""

import re
from collections.abc import Sequence

import attrs

from wavepass import Context
from wavepass.machine import words_of
from wavepass.mir import Function, Ordering
from wavepass.targets import Target
from wavepass_wmma_sched.dag.graph import Graph
from wavepass_wmma_sched.ordering.min_pressure import min_pressure_order
from wavepass_wmma_sched.ordering.pressure import LiveRanges
from wavepass_wmma_sched.ordering.stages import StagedGraph
from wavepass_wmma_sched.ordering.wmma_orders import wmma_orders

_FRAGMENT = 8
_COEXEC_SAVES_OF_EXCESS = 0.1
_COEXEC_SAVES_OF_STREAMED = 0.6


@attrs.frozen
class Budget:
    vgprs: int
    source: str
    """`user`, `stock` or `estimate`."""
    stock_vgprs: int | None = None


def choose_budget(function: Function, context: Context, graphs: Sequence[Graph], requested: int | None) -> Budget:
    target = context.target
    assert target is not None
    threads = max(_numbers(function, "amdgpu-flat-work-group-size"), default=target.max_threads)
    fewest_waves, most_waves = _waves_per_simd(function, target, threads)
    # LLVM spills rather than go above this.
    ceiling = min([target.vgprs_for(fewest_waves), *_numbers(function, "amdgpu-num-vgpr")])
    if requested is not None:
        return Budget(min(requested, ceiling), "user")
    stock, source = context.facts.get("stock_vgprs"), "stock"
    if stock is None:
        is_coexec = function.attributes.get("amdgpu-sched-strategy") == "coexec"
        stock, source = max(_estimate_stock(graph, target, is_coexec) for graph in graphs), "estimate"
    # LLVM pads a kernel's VGPRs until no more than `most_waves` fit, so using fewer wins nothing.
    resident = target.resident_workgroups(max(stock, target.vgprs_for(most_waves)), threads)
    sizes = range(target.vgpr_granule, ceiling + 1, target.vgpr_granule)
    fitting = (size for size in sizes if target.resident_workgroups(size, threads) >= resident)
    return Budget(max(fitting, default=ceiling), source, stock)


def _estimate_stock(graph: Graph, target: Target, is_coexec: bool) -> int:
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


def _streamed_vgprs(graph: Graph) -> int:
    """The VGPRs of the LDS loads after the last barrier, but for the first queue-full."""
    barriers = [index for index, node in enumerate(graph.nodes) if node.effects.ordering >= Ordering.BARRIER]
    last = max((index for index in barriers if index < max(graph.lds_loads, default=0)), default=-1)
    streamed = [graph.nodes[load] for load in graph.lds_loads if load > last][graph.timing.in_flight :]
    return sum(len(words_of(lanes)) for node in streamed for lanes in node.effects.writes.values())


def _waves_per_simd(function: Function, target: Target, threads: int) -> tuple[int, int]:
    """The range of `amdgpu-waves-per-eu`. LLVM ignores one that is empty, or too low for one workgroup."""
    needed, possible = -(-threads // (target.wave_size * target.simds)), target.max_waves_per_simd
    given = re.match(r"\s*(\d{1,6})(?:\s*,\s*(\d{1,6}))?", function.attributes.get("amdgpu-waves-per-eu", ""))
    fewest, most = (int(given[1]), int(given[2] or possible)) if given else (needed, possible)
    return (fewest, most) if needed <= fewest <= most <= possible else (needed, possible)


def _numbers(function: Function, attribute: str) -> list[int]:
    return [int(number) for number in re.findall(r"[1-9]\d{0,5}", function.attributes.get(attribute, ""))]
