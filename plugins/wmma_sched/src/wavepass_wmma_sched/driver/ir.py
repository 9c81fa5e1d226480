"""Scheduling a function of LLVM IR: plan each matrix loop, choose a candidate, and give each loop its verdict."""

import attrs

from wavepass import Channel, Context, llvm
from wavepass.targets import Target
from wavepass_wmma_sched import CHANNEL, WmmaSched
from wavepass_wmma_sched.driver.builds import BuildReader, TrialBuild
from wavepass_wmma_sched.driver.candidates import Candidate, CandidateEmitter, LoopState
from wavepass_wmma_sched.driver.effort import EFFORTS
from wavepass_wmma_sched.driver.timeline import log_timelines
from wavepass_wmma_sched.driver.timing import timing_for
from wavepass_wmma_sched.driver.trials import Trials
from wavepass_wmma_sched.ir.graph import IrGraph
from wavepass_wmma_sched.ir.selection import matrix_instructions, matrix_loops, may_need_agprs, why_not_loop
from wavepass_wmma_sched.schedule.result import Schedule
from wavepass_wmma_sched.search.ir import IrSearch
from wavepass_wmma_sched.search.limits import OccupancyLimits
from wavepass_wmma_sched.search.plans import Plan, record_of

_WORTHWHILE = 0.97
"""Without trial builds, a plan must beat the model of the input by this much."""


def schedule_function(function: llvm.Function, context: Context, options: WmmaSched) -> None:
    log, target = context.channel(CHANNEL), context.target
    reason = _why_not_function(function, target)
    if reason or not target:
        log("skipped", line=function.line, reason=reason, target=target and target.name)
        return
    editor = llvm.Editor(function)
    structure = editor.structure()
    loops = matrix_loops(structure.loops)
    if not loops:
        log("skipped", line=function.line, reason="no-loop", target=target.name)
        return
    sites = [LoopState(loop, None, why_not_loop(loop, function.symbols) or "") for loop in loops]
    residency = OccupancyLimits.of(function.attributes, target, context.facts.get("lds_bytes", 0), options.vgpr_budget)
    residency = attrs.evolve(residency, needs_agprs=may_need_agprs(function.blocks))
    emitter, trials = CandidateEmitter(editor, context, sites), None
    if context.trial_build and not all(site.reason == "author-schedule" for site in sites):
        reader = BuildReader(
            function.name, target, residency.lds_bytes, [matrix_instructions(loop.blocks) for loop in loops]
        )
        trials = Trials(emitter, context.trial_build, reader, residency, log)
        # Under `opt`, the installed back ends may be unable to read the file at all.
        trials = trials if trials.has_built else None
    stock, effort = trials.stock if trials else None, EFFORTS[options.effort]
    for index, site in enumerate(sites):
        if trials and not stock:
            site.reason = site.reason or "build-failed"
        elif not (stock.can_launch if stock else residency.occupancy(0).workgroups):
            site.reason = "cannot-launch"
        elif stock and stock.is_finished(index) and site.reason != "author-schedule":
            site.reason = "at-floor"
    open_sites = [site for site in sites if not site.reason]
    for site in open_sites:
        timed = attrs.evolve(target, timing=timing_for(function.attributes, target, options))
        graph = IrGraph(site.loop, editor, structure, timed)
        _plan(
            site,
            IrSearch(graph, residency, log, pipelining=options.pipelining),
            stock,
            effort.candidates // len(open_sites),
        )
    if trials and stock and stock.can_launch:
        trials.run(effort)
        for index, site in enumerate(sites):
            if site.reason == "nothing-to-gain":
                site.reason = trials.why_not(index)
    chosen = trials.best if trials else _by_model(emitter, log)
    emitter.adopt(chosen)
    for index, site in enumerate(sites):
        _log_verdict(log, site, chosen, index, trials.builds[chosen] if trials else None, stock)


def _why_not_function(function: llvm.Function, target: Target | None) -> str | None:
    if not matrix_instructions(function.blocks):
        return "no-wmma"
    return "no-target" if target is None else "unsupported-target" if target.timing is None else None


def _plan(site: LoopState, search: IrSearch, stock: TrialBuild | None, candidates: int) -> None:
    is_full = stock is not None and all(loop.is_full for loop in stock.loops)
    search.search(stock.vgprs if stock else None, max(candidates, 2), keeps_waves=is_full)
    site.search, site.reason = search, "nothing-to-gain" if search.ranked() else "over-budget"


def _by_model(emitter: CandidateEmitter, log: Channel) -> Candidate:
    plans: list[Plan | None] = []
    for index, site in enumerate(emitter.sites):
        plan = site.search.next_plan() if site.search else None
        if plan and site.search:
            written = site.search.as_written()
            if plan.cost > written.cost * _WORTHWHILE:
                site.reason = "small-gain" if plan.cycles < written.cycles else site.reason
                plan = None
        if plan and (fault := emitter.fault(index, plan)):
            log("rejected", line=site.loop.header.line, reason="check-failed", detail=fault)
            plan, site.reason = None, "check-failed"
        plans.append(plan)
    return Candidate.unlimited(plans)


def _log_verdict(
    log: Channel, site: LoopState, chosen: Candidate, index: int, build: TrialBuild | None, stock: TrialBuild | None
) -> None:
    """The figures are the assembly's where there is any, and otherwise the model's."""
    header, plan, kept = site.loop.header, chosen.plans[index], chosen.name(index)
    figures: dict[str, object] = dict.fromkeys(("cycles", "stock_cycles", "lone_cycles", "bound", "waves", "vgprs"))
    if build and stock:
        loop = build.loops[index]
        figures |= {"cycles": loop.cycles, "stock_cycles": stock.loops[index].cycles, "lone_cycles": loop.lone_cycles}
        figures |= {"bound": loop.bound, "floor": loop.floor, "waves": build.waves, "vgprs": build.vgprs}
    elif site.search and log:
        written = site.search.as_written()
        ours = plan or written
        figures |= {"cycles": ours.cycles, "cycles_before": written.cycles, "lone_cycles": ours.schedule.cycles}
        figures |= {"bound": site.search.bound, "waves": ours.waves, "vgprs": ours.schedule.vgprs}
    if plan and log:
        before = Schedule.as_written(plan.schedule.staged.graph)
        log_timelines(log, before, plan.schedule, line=header.line, block=header.name, budget=plan.limit)
        figures |= {"deferred": len(plan.schedule.deferred), "recipe": record_of(plan.settings)}
    reason = _reason(site, kept, index, build, stock)
    log("verdict", line=header.line, loop=header.name, kept=kept, reason=reason, **figures)


def _reason(site: LoopState, kept: str, index: int, build: TrialBuild | None, stock: TrialBuild | None) -> str:
    if kept == "stock":
        is_full = stock is not None and stock.loops[index].is_full
        return "at-floor" if is_full and site.reason == "nothing-to-gain" else site.reason
    if build is None or stock is None:
        return "unvalidated"
    return "faster" if build.is_faster_than(stock, index) else "no-worse"
