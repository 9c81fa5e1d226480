"""The events from which the report draws a schedule."""

from wavepass import Channel
from wavepass_wmma_sched.graph import Graph
from wavepass_wmma_sched.schedule.pressure import LiveRanges
from wavepass_wmma_sched.schedule.result import Schedule


def log_timelines(log: Channel, before: Schedule[Graph], after: Schedule[Graph], **fields: object) -> None:
    for which, schedule in (("before", before), ("after", after)) if log else ():
        is_loop = schedule.staged.graph.is_loop
        log("timeline", **fields, which=which, is_loop=is_loop, cycles=schedule.cycles, points=_points(schedule))


def _points(schedule: Schedule[Graph]) -> list[list[int | str]]:
    graph = schedule.staged.graph
    profile = LiveRanges(schedule.staged).profile(schedule.order)
    return [
        [
            cycle,
            max(1, graph.operations[node].latency),
            graph.kind(node),
            graph.lines[node],
            live + graph.resident_vgprs,
        ]
        for node, cycle, live in zip(schedule.order, schedule.trace.issued, profile, strict=True)
    ]
