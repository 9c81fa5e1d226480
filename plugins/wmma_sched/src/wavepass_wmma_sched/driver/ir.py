"""Scheduling a function of LLVM IR: plan each matrix loop, choose a candidate, and give each loop its verdict."""

import attrs

from wavepass import Channel, Context, llvm
from wavepass.ir import Loop
from wavepass.targets import Target
from wavepass_wmma_sched import CHANNEL, WmmaSched
from wavepass_wmma_sched.driver.builds import BuildReader, LoopFigures, TrialBuild
from wavepass_wmma_sched.driver.candidates import Candidate, CandidateEmitter, LoopState
from wavepass_wmma_sched.driver.effort import EFFORTS, for_size
from wavepass_wmma_sched.driver.preparation import prepare_loops
from wavepass_wmma_sched.driver.proposals import Proposals
from wavepass_wmma_sched.driver.timeline import log_timelines
from wavepass_wmma_sched.driver.timing import timing_for
from wavepass_wmma_sched.driver.trials import Trials
from wavepass_wmma_sched.ir.graph import IrGraph
from wavepass_wmma_sched.ir.selection import (
    has_author_schedule,
    is_plain_in_assembly,
    matrix_instructions,
    matrix_loops,
    may_need_agprs,
    ping_pong_pins,
    why_not_loop,
)
from wavepass_wmma_sched.schedule.result import Schedule
from wavepass_wmma_sched.search.ir import IrSearch
from wavepass_wmma_sched.search.limits import OccupancyLimits
from wavepass_wmma_sched.search.plans import Plan, record_of

_FAR_FROM_FLOOR = 1.15
_FIRST_GUESSES = 4  # the plans that are enough for a large loop whose assembly will be scheduled too
_HOISTED_VGPRS = 40  # a scheduled loop keeps up to so many more values than stock's does
_WORTHWHILE = 0.97
"""Without trial builds, a plan must beat the model of the input by this much."""


def schedule_function(function: llvm.Function, context: Context, options: WmmaSched) -> None:
    log, target = context.channel(CHANNEL), context.target
    reason = _why_not_function(function, target)
    if reason or not target:
        log("skipped", line=function.line, reason=reason, target=target and target.name)
        return
    editor = llvm.Editor(function)
    loops = matrix_loops(editor.structure().loops)
    if not loops:
        log("skipped", line=function.line, reason="no-loop", target=target.name)
        return
    residency = OccupancyLimits.of(function.attributes, target, context.facts.get("lds_bytes", 0), options.vgpr_budget)
    residency = attrs.evolve(residency, needs_agprs=may_need_agprs(function.blocks))
    is_open = any(not has_author_schedule(loop) or ping_pong_pins(loop) for loop in loops)
    is_open |= bool(context.facts.get("unscheduled_source"))
    # Under `opt`, the installed back ends may be unable to read the file at all.
    assembly = context.trial_build(context.module.render()) if context.trial_build and is_open else None
    if assembly is None:
        emitter = _emitter(editor, context)
        _plan_loops(emitter, residency, None, options, is_revised=_is_open_after_codegen(emitter))
        emitter.adopt(chosen := _by_model(emitter, log))
        for index, site in enumerate(emitter.sites):
            _log_verdict(log, site, chosen, index, None, None)
    else:
        _schedule_by_trials(editor, context, residency, assembly, options)


def _emitter(editor: llvm.Editor, context: Context) -> CandidateEmitter:
    loops = matrix_loops(editor.structure().loops)
    sites = [LoopState(loop, None, why_not_loop(loop, editor.symbols) or "") for loop in loops]
    return CandidateEmitter(editor, context, sites)


def _schedule_by_trials(
    editor: llvm.Editor, context: Context, residency: OccupancyLimits, assembly: str, options: WmmaSched
) -> None:
    log, effort = context.channel(CHANNEL), EFFORTS[options.effort]
    loops = matrix_loops(editor.structure().loops)
    counts, is_pinned = [matrix_instructions(loop.blocks) for loop in loops], any(map(has_author_schedule, loops))
    reader = BuildReader(editor.function.name, residency.target, residency.lds_bytes, counts)
    stock = reader.read(assembly)
    if profile := reader.profile(assembly):
        # Only a build shows how much LDS the kernel's own variables take.
        residency = attrs.evolve(residency, lds_bytes=max(residency.lds_bytes, profile.function.kernel.lds_bytes or 0))
    figures = dict(zip((loop.header for loop in loops), stock.loops if stock else (), strict=False))
    starved = [header for header, each in figures.items() if each.is_starved]
    generated = [
        each.header
        for each in loops
        if each.header in figures and _may_lose_priorities(each, figures[each.header], context)
    ]
    restore = prepare_loops(editor, residency, log, starved, generated)
    # Preparing may have numbered the values anew.
    emitter = _emitter(llvm.Editor(editor.function) if restore else editor, context)
    trials = Trials(emitter, stock, assembly, reader, residency)
    trials.drops_priorities = bool(generated)
    if stock is None:
        for site in emitter.sites:
            site.reason = site.reason or "build-failed"
    elif not any(site.reason == "author-schedule" for site in emitter.sites):
        trials.allow_other_waves()
    is_revised = _is_open_after_codegen(emitter)
    _plan_loops(emitter, trials.residency, stock, options, is_revised=is_revised)
    if stock and stock.can_launch:

        def may_revise(candidate: Candidate) -> bool:
            return is_revised and not (candidate.is_stock and is_pinned)

        Proposals(trials, effort, is_prepared=restore is not None, may_revise=may_revise).try_all()
        for index, site in enumerate(emitter.sites):
            site.reason = trials.why_not(index) if site.reason == "nothing-to-gain" else site.reason
    if trials.best.is_stock and restore:
        restore()
    emitter.adopt(trials.best)
    if trials.best.revision and context.after_codegen:
        context.after_codegen(trials.best.revision)
    for index, site in enumerate(emitter.sites):
        _log_verdict(log, site, trials.best, index, trials.builds[trials.best], stock)


def _may_lose_priorities(loop: Loop[llvm.Block], stock: LoopFigures, context: Context) -> bool:
    """Triton's ping-pong is not the author's wish, and is weighed against a schedule where it leaves much to gain."""
    is_generated = context.facts.get("unscheduled_source") and has_author_schedule(loop) and not ping_pong_pins(loop)
    return bool(is_generated) and stock.cycles > stock.floor * _FAR_FROM_FLOOR


def _is_open_after_codegen(emitter: CandidateEmitter) -> bool:
    context, loops = emitter.context, [site.loop for site in emitter.sites]
    is_cdna = context.target is not None and "gfx90a-insts" in context.target.features
    is_plain = all(is_plain_in_assembly(loop, emitter.editor.symbols) for loop in loops)
    return context.after_codegen is not None and is_cdna and is_plain and not any(map(has_author_schedule, loops))


def _plan_loops(
    emitter: CandidateEmitter,
    residency: OccupancyLimits,
    stock: TrialBuild | None,
    options: WmmaSched,
    *,
    is_revised: bool,
) -> None:
    for index, site in enumerate(emitter.sites):
        if not (stock.can_launch if stock else residency.occupancy(0).workgroups):
            site.reason = "cannot-launch"
        elif stock and stock.is_finished(index) and site.reason != "author-schedule":
            site.reason = "at-floor"
    editor, sites = emitter.editor, {index: site for index, site in enumerate(emitter.sites) if not site.reason}
    timing = timing_for(editor.function.attributes, residency.target, options)
    structure = editor.structure()
    loops = {loop.header: loop for loop in structure.loops}
    is_full = stock is not None and all(loop.is_full for loop in stock.loops)
    for index, site in sites.items():
        graph = IrGraph(loops[site.loop.header], editor, structure, attrs.evolve(residency.target, timing=timing))
        if stock:
            # The IR does not show which values LLVM will fold into offsets, or sink below the loop.
            graph.resident_vgprs = min(graph.resident_vgprs, stock.most_resident_vgprs(index) + _HOISTED_VGPRS)
        site.search = IrSearch(graph, residency, emitter.context.channel(CHANNEL), pipelining=options.pipelining)
        site.search.is_revised = is_revised
        if emitter.has_many_loops:
            site.search.allow_for_other_loops()
        effort = max(EFFORTS[options.effort].candidates // len(sites), 2)
        effort = for_size(effort, graph.size, _FIRST_GUESSES) if is_revised else effort
        site.search.search(stock.vgprs if stock else None, effort, keeps_waves=is_full)
        site.reason = "nothing-to-gain" if site.search.ranked() else "over-budget"


def _why_not_function(function: llvm.Function, target: Target | None) -> str | None:
    if not matrix_instructions(function.blocks):
        return "no-wmma"
    if target is None:
        return "no-target"
    return None if target.timing and target.timing.is_grounded else "unsupported-target"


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
        figures |= {"stock_waves": stock.waves, "post_ra": chosen.revision is not None}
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
