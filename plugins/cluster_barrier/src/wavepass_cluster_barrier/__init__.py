"""Cluster barrier handshakes for gfx1250: a pass that inserts them and a constraint that proves them paired."""

from collections.abc import Iterable
from typing import Any, Literal

import attrs

from wavepass import Constraint, Context, Pass, deferred, hookimpl, option
from wavepass_cluster_barrier.reasons import REASONS

__all__ = ["ClusterBarrier"]


@attrs.frozen
class ClusterBarrier(Pass):
    """Keep the workgroups of a cluster in step with the fewest signal and wait pairs."""

    name = "cluster-barrier"
    format = "asm"
    channels = ("InsertClusterBarrierPass", "SchedulingKnobHeuristics")
    reason_codes = REASONS

    reduce_per_loop: int = option(
        -1, "0: a handshake at every trigger; above 0: one a loop and each 2000 cycles; below 0: decide"
    )
    lead_cycles: int = option(-1, "how many modelled cycles a signal should precede its wait; below 0: decide")
    style: Literal["kernel", "section"] = option("kernel", "the rules for a whole kernel, or for one subtile section")

    def run(self, function: Any, context: Context) -> None:
        from wavepass_cluster_barrier.driver import insert_handshakes

        insert_handshakes(self, function, context)


@hookimpl
def wavepass_passes() -> Iterable[type[Pass]]:
    return [ClusterBarrier]


@hookimpl
def wavepass_constraints() -> Iterable[Constraint]:
    return [Constraint("ClusterBarrierPairing", "asm", deferred(f"{__name__}.pairing:check_pairing"))]
