"""Why a race that some run has may yet do no harm, and is only a warning."""

from bisect import bisect_left

import attrs

from wavepass.asm import Instruction
from wavepass.asm.semantics import AccessKind, Launch, LdsAccess
from wavepass_hazards.distance.hidden_waits import HiddenWaits as Timing
from wavepass_hazards.paths.in_flight import Pending

_READS_IN_ORDER = "gfx940-insts"
"""With this feature LDS seems to serve a read before any write that is issued later. No document promises it, but
LLVM's memory model assumes one order for all waves, and AMD's hand-written kernels rely on it in every trip."""
_PARTS = 16
"""The time between two instructions is measured in so many parts of an access's usual time."""

Leg = tuple[Instruction, Instruction]


@attrs.frozen
class Severity:
    launch: Launch
    timing: Timing
    _parts: dict[tuple[Leg, int], int] = attrs.Factory(dict)

    def excuse(self, first: Pending, second: LdsAccess, last_wave: int, legs: list[Leg]) -> str:
        """`legs` lead from `first` to `second`: one within a wave, or to a barrier and on from it."""
        site, latency = first.tag.site, first.queue.usual_latency
        if last_wave * self.launch.lanes >= self.launch.sure_threads:
            return "the workgroup may be smaller"
        if _READS_IN_ORDER in self.launch.target.features and site.kind is AccessKind.READ and not site.is_copy:
            return "this processor seems to serve an LDS read before any later write"
        # A wait above a barrier is meant for the reads below it. If they come too early, its count is wrong.
        waiter = legs[0][1] if second.kind is AccessKind.READ else second.instruction
        if not latency or self.timing.follows_wait(waiter, first.queue.counter):
            return ""
        if sum(self._parts_of(leg, latency) for leg in legs) >= _PARTS:
            return f"the code between takes at least {latency} cycles, in which the access usually finishes"
        return ""

    def _parts_of(self, leg: Leg, latency: int) -> int:
        if (leg, latency) not in self._parts:
            times = [latency * part // _PARTS for part in range(1, _PARTS + 1)]
            self._parts[leg, latency] = bisect_left(times, True, key=lambda time: not self.timing.is_far(*leg, time))
        return self._parts[leg, latency]
