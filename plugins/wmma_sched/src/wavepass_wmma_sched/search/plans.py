"""A *plan* is a schedule for a loop of LLVM IR, judged with every wave that its registers leave on the SIMD."""

import attrs

from wavepass_wmma_sched.ir.graph import IrGraph
from wavepass_wmma_sched.schedule.result import Schedule
from wavepass_wmma_sched.schedule.settings import ScheduleSettings
from wavepass_wmma_sched.search.search import PEELING_PRICE

HEADROOM = 40
"""A plan with fewer VGPRs to spare is the more likely to spill, and so to waste a build."""
_CROWDING_PRICE = 0.04
"""What is added for that risk, rising to this share with no VGPR to spare."""
_LONE_WEIGHT = 0.25
"""A SIMD's throughput counts most, but a small launch leaves a wave alone."""
_VGPR_PRICE = 0.0001
"""Only enough to break ties."""
_LOGGED = "limit order deferred cut exponentials feeders slack prefetch load_lead matrix_first kinds_apart"


def merit(cycles: float, lone_cycles: float) -> float:
    """Lower is better."""
    return float(cycles ** (1 - _LONE_WEIGHT) * lone_cycles**_LONE_WEIGHT)


def record_of(settings: ScheduleSettings) -> dict[str, object]:
    return settings.record(_LOGGED.split())


@attrs.frozen(eq=False)
class Plan:
    settings: ScheduleSettings
    schedule: Schedule[IrGraph]
    limit: int
    """The VGPRs that LLVM may use without costing a wave."""
    waves: int
    cycles: float
    """The SIMD's, for one trip of one wave."""
    in_agprs: frozenset[int]

    @property
    def cost(self) -> float:
        price = (1 + _VGPR_PRICE * self.schedule.vgprs) * (PEELING_PRICE if self.schedule.deferred else 1)
        price *= 1 + _CROWDING_PRICE * max(0, 1 - (self.limit - self.schedule.vgprs) / HEADROOM)
        return merit(self.cycles, self.schedule.cycles) * price
