"""Scheduling a function: pick the regions, schedule each, check the result, and put it in place."""

from collections.abc import Iterator, Sequence

import attrs

from wavepass import Channel, Context
from wavepass.ir import Dominators, Loops
from wavepass.mir import Block, Function, Liveness, Registers
from wavepass_wmma_sched import CHANNEL, WmmaSched
from wavepass_wmma_sched.budget import choose_budget
from wavepass_wmma_sched.checker import IllegalScheduleError
from wavepass_wmma_sched.frugal import frugal_order
from wavepass_wmma_sched.graph import Graph
from wavepass_wmma_sched.install import Installer
from wavepass_wmma_sched.kernel import Kernel
from wavepass_wmma_sched.list_scheduler import Tactics
from wavepass_wmma_sched.lowering import kind_of
from wavepass_wmma_sched.pool import Pool
from wavepass_wmma_sched.pressure import LiveRanges
from wavepass_wmma_sched.regions import Region, block_region, loop_region
from wavepass_wmma_sched.schedule import Schedule
from wavepass_wmma_sched.search import Goal, Search
from wavepass_wmma_sched.upstream import mutation_edges
from wavepass_wmma_sched.wmma_orders import wmma_orders

_MARGIN = 0
_COLD_MARGIN = 16


def schedule_function(function: Function, context: Context, options: WmmaSched) -> None:
    log = context.channel(CHANNEL)
    if reason := _why_not(function, context):
        log("skipped", line=function.line, reason=reason, target=context.target and context.target.name)
        return
    assert context.target is not None and context.target.timing is not None
    timing = context.target.timing
    if options.load_latency is not None:
        timing = attrs.evolve(timing, lds=options.load_latency)
    registers = Registers(function)
    liveness = Liveness.of(function, registers)
    regions = _regions(function, liveness, log, whole_loops=options.strategy == "best")
    if not (graphs := [Graph(region, registers, timing) for region in regions]):
        return
    hot = [graph for graph in graphs if graph.is_loop] or graphs
    budget = choose_budget(function, context, hot, options.vgpr_budget)
    log("register-limit", line=function.line, **attrs.asdict(budget))
    installer = Installer(function, registers, liveness)
    for graph in graphs:
        where = {"line": graph.region.header.line, "block": graph.region.header.name}
        before = Schedule.as_written(graph)
        if options.strategy == "best":
            is_hot = graph in hot
            limit = budget.vgprs - (_MARGIN if is_hot else _COLD_MARGIN)
            effort = 9000 + 10 * graph.size if is_hot else 3 * graph.size
            price = 0.02 if graph.is_loop else 0.3
            after = Search(graph, wmma_orders(graph), Goal(limit, effort, price, options.pipelining, is_hot), log).run()
        else:
            after = _schedule_once(graph, budget.vgprs, log, mutate=options.strategy == "upstream")
        figures = {"cycles_before": before.cycles, "cycles": after.cycles, "vgprs_before": before.vgprs}
        figures["vgprs"] = after.vgprs
        if after.cycles >= before.cycles and (before.vgprs <= budget.vgprs or after.vgprs >= before.vgprs):
            log("skipped", **where, reason="nothing-to-gain", **figures)
            continue
        try:
            installer.add(after)
        except IllegalScheduleError as error:
            log("skipped", **where, reason="check-failed", detail=str(error))
            continue
        log("scheduled", **where, strategy=options.strategy, **figures, deferred=len(after.deferred))
        for which, schedule in (("before", before), ("after", after)) if log else ():
            log("timeline", **where, which=which, cycles=schedule.cycles, budget=budget.vgprs, points=_points(schedule))
    installer.finish()


def _why_not(function: Function, context: Context) -> str | None:
    if context.target is None:
        return "no-target"
    if "gfx1250-insts" not in context.target.features or context.target.timing is None:
        return "unsupported-target"
    opcodes = {instruction.opcode for block in function.blocks for instruction in block.instructions}
    if not any(opcode.startswith(("V_WMMA", "V_SWMMAC")) for opcode in opcodes):
        return "no-wmma"
    return "has-phis" if opcodes & {"PHI", "G_PHI"} else None


def _regions(function: Function, liveness: Liveness, log: Channel, *, whole_loops: bool) -> Iterator[Region]:
    dominators = Dominators(liveness.flow)
    loops = Loops(liveness.flow, dominators)
    taken: set[Block] = set()
    for block in function.blocks:
        loop = loops.innermost(block)
        if whole_loops and loop and not loop.children and loop.header not in taken:
            region = None if _obstacle(list(loop.blocks)) else loop_region(loop, dominators, liveness)
            spine = [node.gate.block for node in region.nodes if node.gate] if region else []
            if region and not _obstacle(spine):
                taken.update(loop.blocks)
                yield region
        if block in taken:
            continue
        if reason := _obstacle([block]):
            log("skipped", line=block.line, block=block.name, reason=reason)
        else:
            yield block_region(block, liveness)


def _obstacle(blocks: Sequence[Block]) -> str | None:
    opcodes = {instruction.opcode for block in blocks for instruction in block.instructions}
    if not any(opcode.startswith(("V_WMMA", "V_SWMMAC")) for opcode in opcodes):
        return "no-wmma"
    if not any(opcode.startswith(("DS_READ", "DS_LOAD")) for opcode in opcodes):
        return "no-lds-load"
    # These ask LLVM's scheduler for an order, which pins would defeat.
    return "author-schedule" if opcodes & {"SCHED_GROUP_BARRIER", "IGLP_OPT"} else None


def _schedule_once(graph: Graph, limit: int, log: Channel, *, mutate: bool) -> Schedule:
    kernel = Kernel(graph, extra_edges=mutation_edges(graph, log) if mutate else ())
    ranges = LiveRanges(kernel)
    start = frugal_order(kernel, ranges, graph.wmmas)
    return Schedule.within(kernel, Pool(ranges, start, limit - graph.resident_vgprs), Tactics())


def _points(schedule: Schedule) -> list[list[int | str]]:
    graph = schedule.kernel.graph
    points: list[list[int | str]] = []
    for node, cycle, live in zip(
        schedule.order, schedule.trace.issued, LiveRanges(schedule.kernel).profile(schedule.order), strict=True
    ):
        operation = graph.operations[node]
        kind = kind_of(graph.nodes[node], operation)
        points.append([cycle, max(1, operation.latency), kind, graph.nodes[node].line, live + graph.resident_vgprs])
    return points
