"""The one record of settings from which a schedule follows."""

from collections.abc import Iterable

import attrs

from wavepass_wmma_sched.schedule.stages import Feeders


@attrs.frozen(kw_only=True)
class ScheduleSettings:
    limit: int = 0
    """VGPRs for the whole wave, AGPRs included."""
    order: int = 0
    """Which order of the matrix instructions."""
    deferred: int = 0
    """How many of them run in the next trip."""
    cut: int | None = None
    """The first barrier that runs in the next trip, with all that follows it."""
    exponentials: int = 0
    """How many eighths of the transcendentals run in the next trip, with all that follows them."""
    feeders: Feeders = "none"
    tied: bool = False
    """With the upstream mutation's edges."""
    prefetch: bool = True
    slack: int = 64
    """The most VGPRs that it takes beyond the fewest that its order needs."""
    unused: int = 0
    """VGPRs below the limit that it leaves alone, so that the allocator has a choice."""
    reserve: int = 0
    """VGPRs that only loads may take early."""
    load_lead: int = 0
    """Cycles by which LDS loads count as more urgent than they are."""
    wait_delay: int = 0
    """Cycles of other work to put before a wait for the last trip's copies, so that a trip can be shorter than one."""
    quiet_before_drain: bool = True
    """Stop issuing vector work in time for a wait that will have to drain it."""
    kinds_apart: bool = False
    """Fill no gap with a VALU instruction while only WMMAs are in flight: the next wait would drain them all."""
    matrix_first: bool = False
    """Never leave the matrix pipe idle for more urgent work: a matrix instruction takes only one turn from that."""

    @property
    def priorities(self) -> tuple[int, ...]:
        """Those that the list scheduler reads."""
        return self.load_lead, self.wait_delay, self.quiet_before_drain, self.kinds_apart, self.matrix_first

    def record(self, names: Iterable[str]) -> dict[str, object]:
        return {name: getattr(self, name) for name in names}
