"""What an order costs when several waves share the SIMD."""

from collections.abc import Sequence

import attrs

from wavepass.machine import Cause, Operation, Residents, simulate
from wavepass.targets import Occupancy
from wavepass_wmma_sched.graph import Graph
from wavepass_wmma_sched.schedule.replay import Trace

_TRIPS = (2, 3)  # to warm up and to measure: few, since every candidate is timed


def throughput(graph: Graph, order: Sequence[int], trace: Trace, occupancy: Occupancy) -> float:
    """The SIMD's time for one trip of one wave."""
    if occupancy.waves == 1:
        return trace.cycles
    code = [_linked(graph, node) for node in order if graph.operations[node].issue_cycles]
    residents = Residents(occupancy.waves, occupancy.waves_of_workgroup)
    return max(simulate(code, graph.timing, residents, trips=_TRIPS).cycles, trace.cycles / occupancy.waves)


def _linked(graph: Graph, node: int) -> Operation:
    hazards = graph.hazards[node]
    operation = attrs.evolve(graph.operations[node], reads=[*hazards.inputs, *hazards.loads], writes=(node,))
    if operation.spent_on is Cause.BARRIER:
        # The simulator adds the time for which waves stand at a barrier.
        operation.issue_cycles -= graph.timing.barrier
    return operation
