"""Adding workgroup barriers where a cluster signal could otherwise follow a cluster wait without one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import attrs

from wavepass.asm import Block, Point
from wavepass_cluster_barrier.barriers import CLUSTER, Barrier, barrier_of
from wavepass_cluster_barrier.placement.handshakes import Handshake
from wavepass_cluster_barrier.placement.layout import Layout

_Marks = dict[Block, list[tuple[Barrier, Handshake | None, Point]]]
"""Each block's barriers in order, the planned ones included, with their owners and places."""


def with_syncs(layout: Layout, handshakes: Sequence[Handshake]) -> list[Handshake]:
    """The opening wait gets the barrier, since it runs once. After any other wait, the gate that needs it does."""
    planned = list(handshakes)
    if layout.workgroup.waves == 1:
        return planned
    for index, handshake in enumerate(planned):
        if handshake.rule == 1 and _unsynced_signals(layout, _marks(layout, planned), [handshake]):
            planned[index] = attrs.evolve(handshake, syncs_after_wait=True)
    exposed = _unsynced_signals(layout, _marks(layout, planned), [None, *planned])
    return [
        attrs.evolve(
            each,
            syncs_before_signal=each.syncs_before_signal or (each, each.signal) in exposed,
            synced_entries=frozenset(point for point in each.carry.entries if (each, point) in exposed),
        )
        for each in planned
    ]


def _marks(layout: Layout, handshakes: Sequence[Handshake]) -> _Marks:
    placed: _Marks = defaultdict(list)
    pair = (Barrier.WORKGROUP_SIGNAL, Barrier.WORKGROUP_WAIT)
    for each in handshakes:
        # The opening gate has its own barrier, and a path may skip both.
        gate = () if each.rule == 1 else (*pair * each.syncs_before_signal, Barrier.CLUSTER_SIGNAL)
        wait = (Barrier.CLUSTER_WAIT, *pair * each.syncs_after_wait)
        for point, barriers in (
            (each.signal, gate),
            (each.wait, wait),
            *((point, (Barrier.CLUSTER_SIGNAL,)) for point in each.carry.entries),
        ):
            placed[point.block] += [(barrier, each, point) for barrier in barriers]
    marks: _Marks = {}
    for block in layout.function.blocks:
        code = enumerate(block.instructions)
        present = ((barrier, None, Point(block, index)) for index, each in code if (barrier := barrier_of(each)))
        marks[block] = sorted([*placed[block], *present], key=lambda mark: mark[2].index)
    return marks


def _unsynced_signals(
    layout: Layout, marks: _Marks, sources: Iterable[Handshake | None]
) -> set[tuple[Handshake | None, Point]]:
    """The signals that the waits of `sources` reach with no workgroup barrier between. None is existing code."""
    owners, exposed = set(sources), set[tuple[Handshake | None, Point]]()
    pending = [
        (block, index + 1, False)
        for block, barriers in marks.items()
        for index, (barrier, owner, _) in enumerate(barriers)
        if barrier is Barrier.CLUSTER_WAIT and owner in owners
    ]
    pending += [(way.target, 0, False) for each in owners if each for way in each.carry.exits]
    seen = set(pending)
    while pending:
        block, start, has_signalled = pending.pop()
        for index in range(start, len(marks[block])):
            barrier, owner, point = marks[block][index]
            if barrier is Barrier.CLUSTER_SIGNAL:
                exposed.add((owner, point))
            if barrier in CLUSTER or (barrier is Barrier.WORKGROUP_WAIT and has_signalled):
                break
            has_signalled |= barrier is Barrier.WORKGROUP_SIGNAL
        else:
            fresh = {(successor, 0, has_signalled) for successor in layout.flow.successors[block]} - seen
            seen |= fresh
            pending += fresh
    return exposed
