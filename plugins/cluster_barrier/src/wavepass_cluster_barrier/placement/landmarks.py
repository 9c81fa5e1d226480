"""The rules that go by TensileLite's landmarks: the opening handshake, the tail's, and a subtile section's.

Each gives both halves of its handshake or neither.
"""

from collections.abc import Iterator
from itertools import takewhile

from wavepass.asm import Flow, Point
from wavepass.ir import Dominators
from wavepass.targets import Unit
from wavepass_cluster_barrier.barriers import CLUSTER, Barrier, barrier_of, has_cluster_barrier
from wavepass_cluster_barrier.placement.handshakes import Handshake, Refusal
from wavepass_cluster_barrier.placement.in_loop import triggers_of
from wavepass_cluster_barrier.placement.layout import Layout, above_drains, at, ends_segment

_OPENING_LABEL = "label_GSU_1"


def opening(layout: Layout) -> Iterator[Handshake | Refusal]:
    """Rules 1 and 2: a signal once the trip count is known, and its wait before the first tensor load.

    TensileLite skips that load when the count is zero, so the signal is guarded by the same test.
    """
    label = next((Point(block, 0) for block in layout.function.blocks if block.name == _OPENING_LABEL), None)
    load = layout.first_tensor_load()
    if label is None or load is None:
        return
    between = list(layout.points(label, load))
    wait = above_drains(load)
    signal = _gate_from(layout, between[0] if between else load, wait or load)
    is_in_tail = layout.tail is not None and layout.position(layout.tail) <= layout.position(load)
    if any(barrier_of(at(point)) in CLUSTER for point in between):
        reason = "existing"
    elif layout.position(load) < layout.position(label) or is_in_tail:
        reason = "no-prefetch"
    elif any(ends_segment(at(point)) for point in between):
        reason = "opaque-instruction"
    elif wait is None or signal is None:
        reason = "scc-live" if wait else "inside-macro-or-clause"
    elif signal.neighbour and signal.neighbour.symbols.evaluate("sgprLoopCounterL") is None:
        reason = "no-loop-counter"
    else:
        yield Handshake(rule=1, line=load.line, signal=signal, wait=wait, syncs_before_signal=_has_siblings(layout))
        return
    yield Refusal(1, load.line, reason)


def tail(layout: Layout) -> Iterator[Handshake | Refusal]:
    """Rule 4: a signal after the tail's workgroup barrier, and a wait before its tensor load."""
    if layout.tail is None or (load := layout.first_tensor_load(layout.tail)) is None:
        return
    if layout.loops.innermost(load.block) and triggers_of(load.block)[load.index] is not None:
        return  # rule 3 has it
    between = list(layout.points(layout.tail, load))
    if any(barrier_of(at(point)) in CLUSTER for point in between):
        yield Refusal(4, load.line, "existing")
        return
    if (wait := above_drains(load)) is None:
        yield Refusal(4, load.line, "inside-macro-or-clause")
        return
    # A second run looks for this handshake below the banner.
    wait = max(wait, layout.tail, key=layout.position) if layout.tail.is_open else wait
    barrier = next((p for p in reversed(between) if barrier_of(at(p)) is Barrier.WORKGROUP_WAIT), None)
    signal = None
    if barrier and _run_together(layout, barrier, wait):
        signal = _gate_from(layout, Point(barrier.block, barrier.index + 1), wait)
    syncs = signal is None and _has_siblings(layout)
    if signal is None:
        above = (point for point in reversed(between) if point.block is wait.block and point.index < wait.index)
        signal = next(filter(layout.takes_gate, [wait, *takewhile(_may_be_passed, above)]), None)
    if signal is None:
        yield Refusal(4, load.line, "scc-live")
    else:
        yield Handshake(rule=4, line=load.line, signal=signal, wait=wait, syncs_before_signal=syncs)


def section(layout: Layout) -> Iterator[Handshake | Refusal]:
    """The subtile rule: a signal after the first workgroup barrier, and a wait before the next branch."""
    start = next(layout.points())
    if has_cluster_barrier(layout.function):
        yield Refusal("section", start.line, "existing")
        return
    signal, hides_branch = None, False
    barrier = next((point for point in layout.points() if barrier_of(at(point)) is Barrier.WORKGROUP_WAIT), None)
    if barrier:
        run = _straight_run(layout, Point(barrier.block, barrier.index + 1))
        inner = (point for point in run if point.index < len(point.block.instructions))
        matrix = next((point for point in inner if at(point).unit is Unit.MATRIX), None)
        hides_branch = bool(matrix and layout.takes_gate(matrix) and Point(matrix.block, matrix.index + 1).is_open)
        signal = matrix if hides_branch else next(filter(layout.takes_gate, run), None)
    syncs = signal is None
    if signal is None:
        run = _straight_run(layout, start)
        signal = next(filter(layout.takes_gate, run), None)
    if signal is None:
        yield Refusal("section", start.line, "scc-live")
        return
    wait = next(point for point in reversed(run) if point.is_open)
    line = (barrier or start).line
    yield Handshake(
        rule="section", line=line, signal=signal, wait=wait, hides_branch=hides_branch, syncs_before_signal=syncs
    )


def _gate_from(layout: Layout, start: Point, wait: Point) -> Point | None:
    """The first place for a gate from `start` on, in its block and not below the wait."""
    end = wait.index if wait.block is start.block else len(start.block.instructions)
    return layout.first_for_gate(start.block, range(start.index, end + 1))


def _straight_run(layout: Layout, start: Point) -> list[Point]:
    """The points from `start` to the first branch or call, the first label that is jumped to, or the end."""
    run, blocks = [], layout.function.blocks
    for block in blocks[layout.rank[start.block] :]:
        if block is not start.block and len(layout.flow.predecessors[block]) > 1:
            break
        for index in range(start.index if block is start.block else 0, len(block.instructions) + 1):
            run.append(Point(block, index))
            if index < len(block.instructions) and block.instructions[index].flow is not Flow.NEXT:
                return run
    return run


def _has_siblings(layout: Layout) -> bool:
    return layout.workgroup.waves > 1


def _may_be_passed(point: Point) -> bool:
    return not (barrier_of(at(point)) or ends_segment(at(point)))


def _run_together(layout: Layout, above: Point, below: Point) -> bool:
    """Whether each time one is reached, so is the other."""
    if above.block is below.block:
        return True
    return (
        layout.loops.innermost(above.block) is layout.loops.innermost(below.block)
        and layout.dominators.dominates(above.block, below.block)
        and Dominators(layout.flow.reversed()).dominates(below.block, above.block)
    )
