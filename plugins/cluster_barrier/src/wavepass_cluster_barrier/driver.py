"""The pass: plan handshakes by the rules, insert them, and keep those that the verifier accepts.

The rules go by landmarks, and a kernel may have the landmark without the property that it stands for. So the result
is checked here, and a handshake that would break the protocol is declined rather than the whole run failed.
"""

from collections import defaultdict
from collections.abc import Sequence

import attrs

from wavepass import Channel, Context, InputError
from wavepass.asm import Function, Module, Point, insert
from wavepass.targets import TARGETS, Timing
from wavepass_cluster_barrier import ClusterBarrier
from wavepass_cluster_barrier.barriers import Workgroup, first_unknown, has_cluster_barrier, has_clusters, is_callee
from wavepass_cluster_barrier.pairing import Prover
from wavepass_cluster_barrier.placement import knobs, landmarks
from wavepass_cluster_barrier.placement.handshakes import Handshake, Refusal, Writer, names_wave_index
from wavepass_cluster_barrier.placement.in_loop import LoopRule
from wavepass_cluster_barrier.placement.layout import Layout
from wavepass_cluster_barrier.placement.workgroup_syncs import with_syncs

MAX_ATTEMPTS = 8

_NOT_A_CLUSTER = ((1, 1, 1), (0, 0, 0))


@attrs.frozen
class _Failure:
    reason: str
    blamed: Handshake | None
    cause: str | None = None


def insert_handshakes(options: ClusterBarrier, function: Function, context: Context) -> None:
    assert isinstance(context.module, Module)
    log = context.channel("InsertClusterBarrierPass")
    if reason := _unsuitable(options, function, context):
        log("declined", line=function.line, reason=reason)
        return
    if unknown := first_unknown(function):
        log("declined", line=unknown.line, reason="opaque-instruction")
        return
    layout = Layout(function, Workgroup.of(function, context.target))
    plan = (
        list(landmarks.section(layout)) if options.style == "section" else _plan_kernel(options, layout, context, log)
    )
    if not plan:
        log("declined", line=function.line, reason="existing" if has_cluster_barrier(function) else "no-trigger")
    for refusal in plan:
        if isinstance(refusal, Refusal):
            log("declined", **attrs.asdict(refusal))
    handshakes = sorted((each for each in plan if isinstance(each, Handshake)), key=lambda h: layout.position(h.wait))
    for handshake in _insert_provable(layout, context.module, handshakes, log):
        in_loop = {
            "signal_cycle": handshake.signal_cycle,
            "wait_cycle": handshake.wait_cycle,
            "trip_cycles": handshake.trip_cycles,
            "entry_lines": [point.line for point in handshake.carry.entries],
            "exit_lines": [way.point.line for way in handshake.carry.exits],
        }
        log(
            "handshake",
            rule=handshake.rule,
            loop=handshake.loop,
            line=handshake.line,
            signal_line=handshake.signal.line,
            wait_line=handshake.wait.line,
            **(in_loop if handshake.wait_cycle is not None else {}),
        )


def _unsuitable(options: ClusterBarrier, function: Function, context: Context) -> str | None:
    if context.target and not has_clusters(context.target):
        if options.style == "section":
            others = ", ".join(target.name for target in TARGETS if has_clusters(target))
            raise InputError(f"{context.target.name} has no cluster barriers; these do: {others}", function.line)
        return "no-cluster-barriers"
    if (
        tuple(context.facts.get("cluster_dims") or ()) in _NOT_A_CLUSTER
        or function.kernel.cluster_dims in _NOT_A_CLUSTER
    ):
        return "not-a-cluster"
    if is_callee(function):
        return "not-a-kernel"
    return "numeric-branch" if function.has_fixed_offsets else None


def _plan_kernel(options: ClusterBarrier, layout: Layout, context: Context, log: Channel) -> list[Handshake | Refusal]:
    timing = layout.workgroup.target.timing or Timing()
    statistics = knobs.measure(layout, timing)
    reduce = knobs.reduce_per_loop(options.reduce_per_loop, statistics)
    lead = knobs.signal_lead(options.lead_cycles, statistics)
    for knob in (reduce, lead):
        context.channel("SchedulingKnobHeuristics")(
            "knob",
            line=layout.function.line,
            **attrs.asdict(knob),
            wmma=statistics.matrix_instructions,
            dsLoadCount=statistics.lds_loads,
            sumWmmaLatencyCycles=statistics.matrix_cycles,
        )
    plan = [*landmarks.opening(layout), *landmarks.tail(layout)]
    waits = {each.wait for each in plan if isinstance(each, Handshake)}
    rule = LoopRule(
        layout=layout,
        timing=timing,
        reduces=bool(reduce.value),
        lead=lead.value,
        is_lead_given=lead.source == "user",
        other_waits=waits,
        log=log,
    )
    return [*plan, *rule.plan()]


def _insert_provable(layout: Layout, module: Module, handshakes: list[Handshake], log: Channel) -> list[Handshake]:
    """Each failure costs the handshake that it points to, with the others of its loop. Returns those that went in.

    A failure that points to a signal in the trip before only brings such signals back into their own trips.
    """
    writer, prover = Writer(layout, module), Prover(module, layout.workgroup)
    for attempt in range(1, MAX_ATTEMPTS + 1):
        if not handshakes:
            break
        synced = with_syncs(layout, handshakes)
        failure = _insert_with_either_gate(layout, prover, writer, synced)
        if failure is None:
            return synced
        suspects = [failure.blamed] if failure.blamed else handshakes
        if attempt < MAX_ATTEMPTS and any(each.within_trip for each in suspects):
            handshakes = [each.within_trip or each for each in handshakes]
            continue
        # With nothing to point to, the opening handshake is the only one whose halves can be far apart.
        group = (failure.blamed.rule, failure.blamed.loop) if failure.blamed else (1, None)
        dropped = {each for each in handshakes if (each.rule, each.loop) == group}
        if not dropped or attempt == MAX_ATTEMPTS:
            dropped = set(handshakes)
        cause = {"cause": failure.cause} if failure.cause else {}
        for each in handshakes:
            if each in dropped:
                log("declined", rule=each.rule, line=each.line, reason=failure.reason, loop=each.loop, **cause)
        handshakes = [each for each in handshakes if each not in dropped]
    return []


def _insert_with_either_gate(
    layout: Layout, prover: Prover, writer: Writer, handshakes: Sequence[Handshake]
) -> _Failure | None:
    """The kernel's own wave index makes a shorter gate, if it is proved to hold the index."""
    has_choice = any(names_wave_index(each.signal) for each in handshakes)
    if has_choice and _insert(layout, prover, writer, handshakes, trusts_wave_index=True) is None:
        return None
    return _insert(layout, prover, writer, handshakes, trusts_wave_index=False)


def _insert(
    layout: Layout, prover: Prover, writer: Writer, handshakes: Sequence[Handshake], *, trusts_wave_index: bool
) -> _Failure | None:
    """On failure the function is as it was."""
    function, original = layout.function, layout.function.blocks
    code: defaultdict[Point, str] = defaultdict(str)
    owners: dict[Point, Handshake] = {}
    for handshake in handshakes:
        for point, text in writer.code(handshake, trusts_wave_index=trusts_wave_index):
            code[point] += text
            owners[point] = handshake
    try:
        added = insert(function, code)
    except InputError as error:
        return _Failure("branch-range", next((owners[point] for point in code if point.line == error.line), None))
    objection = prover.objection(function)
    if objection is None:
        return None
    function.blocks = original
    blamed = (owners[point] for each in objection.instructions for point, new in added.items() if each in new)
    return _Failure("unproven", next(blamed, None), objection.cause)
