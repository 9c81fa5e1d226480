"""How many VGPRs a wave may use without costing a resident workgroup."""

import re
from collections.abc import Sequence

import attrs

from wavepass import Context
from wavepass.mir import Function, Ordering
from wavepass.targets import Target
from wavepass_wmma_sched.frugal import frugal_order
from wavepass_wmma_sched.graph import Graph
from wavepass_wmma_sched.kernel import Kernel
from wavepass_wmma_sched.pressure import LiveRanges
from wavepass_wmma_sched.values import words_of
from wavepass_wmma_sched.wmma_orders import wmma_orders

_LARGEST_WORKGROUP = 1024


@attrs.frozen
class Budget:
    vgprs: int
    source: str
    """`user`, `stock` or `estimate`."""
    stock_vgprs: int | None = None
    least: int = 0
    written: int = 0


def choose_budget(function: Function, context: Context, graphs: Sequence[Graph], requested: int | None) -> Budget:
    assert context.target is not None
    threads = _numbers(function, "amdgpu-flat-work-group-size")[-1:] or [_LARGEST_WORKGROUP]
    ceiling = _ceiling(function, context.target, threads[0])
    if requested is not None:
        return Budget(min(requested, ceiling), "user")
    stock, source = context.facts.get("stock_vgprs"), "stock"
    least, written = map(max, zip(*map(_pressure_range, graphs), strict=True))
    if stock is None:
        is_coexec = function.attributes.get("amdgpu-sched-strategy") == "coexec"
        stock = max(
            min(least + 8, written),
            int(written - 0.1 * (written - least) - 0.6 * max(map(_streamed_vgprs, graphs))) if is_coexec else 0,
        )
        source = "estimate"
    resident = context.target.resident_workgroups
    sizes = range(context.target.vgpr_granule, ceiling + 1, context.target.vgpr_granule)
    vgprs = max((size for size in sizes if resident(size, threads[0]) >= resident(stock, threads[0])), default=ceiling)
    return Budget(vgprs, source, stock, least, written)


def _pressure_range(graph: Graph) -> tuple[int, int]:
    """The fewest VGPRs that any order we know needs, and how many the input's order does."""
    kernel = Kernel(graph)
    ranges = LiveRanges(kernel)
    written = max(ranges.profile(range(graph.size)))
    least = min(written, *(max(ranges.profile(frugal_order(kernel, ranges, order))) for order in wmma_orders(graph)))
    return least + graph.resident_vgprs, written + graph.resident_vgprs


def _streamed_vgprs(graph: Graph) -> int:
    """The VGPRs of the loads that cannot issue before the first WMMA: those beyond a queue-full after the last barrier."""
    barriers = [index for index, node in enumerate(graph.nodes) if node.effects.ordering >= Ordering.BARRIER]
    last = max((index for index in barriers if index < graph.lds_loads[-1]), default=-1)
    streamed = [graph.nodes[load] for load in graph.lds_loads if load > last][graph.timing.in_flight :]
    return sum(len(words_of(lanes)) for node in streamed for lanes in node.effects.writes.values())


def _ceiling(function: Function, target: Target, threads: int) -> int:
    """LLVM spills rather than go above what one workgroup, or the function's attributes, allow."""
    waves = -(-threads // (target.wave_size * target.simds))
    waves = max([waves, *_numbers(function, "amdgpu-waves-per-eu")[:1]])
    fitting = target.vgprs_per_simd // waves // target.vgpr_granule * target.vgpr_granule
    return min([fitting, *_numbers(function, "amdgpu-num-vgpr")])


def _numbers(function: Function, attribute: str) -> list[int]:
    return [int(number) for number in re.findall(r"[1-9]\d{0,5}", function.attributes.get(attribute, ""))]
