"""Whether to unroll a loop, how, and by how much. The rules and their order are LLVM 24's, without peeling."""

from typing import Literal

import attrs

from wavepass.ir import Loop
from wavepass.llvm import Block
from wavepass_unroll_local.expansion import cost_of
from wavepass_unroll_local.preferences import Preferences
from wavepass_unroll_local.requests import Request
from wavepass_unroll_local.size import BACK_EDGE_COST, Costs
from wavepass_unroll_local.trips import Trips

_PRAGMA_THRESHOLD = 16384
_RUNTIME_COUNTS = (8, 4, 2)
_MAX_UPPER_BOUND = 8
_MAX_BOOST = 4
_EXPANSION_BUDGET = 4


@attrs.frozen
class Decision:
    kind: Literal["full", "partial", "runtime", "none"]
    """Only `runtime` has a remainder; `partial` keeps whichever exit tests it needs."""
    count: int
    reason: str

    def growth(self, loop: Loop[Block]) -> int:
        """How many instructions it adds, at most. Debug records do not count: they must not change the code."""
        copies = self.count - (self.kind != "runtime")
        return copies * sum(not each.is_debug for block in loop.blocks for each in block.instructions)


def declined(reason: str) -> Decision:
    return Decision("none", 1, reason)


def decide(
    loop: Loop[Block], costs: Costs, size: int, trips: Trips, preferences: Preferences, request: Request
) -> Decision:
    if requested := _requested(trips, request):
        return requested
    threshold, partial_threshold = preferences.threshold, preferences.partial_threshold
    if not trips.count:
        return _runtime(trips, _copies_within(partial_threshold, size), preferences, request)
    if request.is_explicit:
        threshold, partial_threshold = max(threshold, _PRAGMA_THRESHOLD), max(partial_threshold, _PRAGMA_THRESHOLD)
    if trips.count <= _copies_within(threshold - 1, size):
        return Decision("full", trips.count, "under-threshold")
    if not loop.children and trips.count <= preferences.simulated_iterations:
        rolled, unrolled = costs.simulate(loop, trips.count, _MAX_BOOST * threshold) or (0, 1)
        if unrolled * max(unrolled, 1) < threshold * min(rolled, _MAX_BOOST * max(unrolled, 1)):
            return Decision("full", trips.count, "folds-under-threshold")
    return _partial(trips.count, _copies_within(partial_threshold, size))


def _copies_within(threshold: int, size: int) -> int:
    return (threshold - BACK_EDGE_COST) // (size - BACK_EDGE_COST)


def _requested(trips: Trips, request: Request) -> Decision | None:
    count, source = request.count, request.source
    if count is None:
        if request.is_full and trips.count:
            return Decision("full", trips.count, source)
        if request.is_enabled and not trips.count and trips.maximum and trips.maximum <= _MAX_UPPER_BOUND:
            return Decision("full", trips.maximum, source)
        return None
    if trips.maximum and trips.maximum <= count:
        return Decision("full", trips.maximum, source)
    if trips.count or trips.multiple % count == 0:
        return Decision("partial", count, source)
    if trips.is_divergent:
        return declined("divergent-convergent")
    return Decision("partial" if trips.remainder_refusal or request.forbids_runtime else "runtime", count, source)


def _partial(trip_count: int, most: int) -> Decision:
    if trip_count <= most:
        return Decision("full", trip_count, "under-threshold")
    # A threshold from metadata can be huge; no factor beyond this would pass the growth limit.
    divisors = (count for count in range(min(most, 2**20), 1, -1) if trip_count % count == 0)
    count = next(divisors, None) or next((count for count in _RUNTIME_COUNTS if count <= most), None)
    return Decision("partial", count, "constant-trip-count") if count else declined("too-large")


def _runtime(trips: Trips, most: int, preferences: Preferences, request: Request) -> Decision:
    if request.forbids_runtime:
        return declined("runtime-disabled")
    if trips.maximum and trips.maximum <= _MAX_UPPER_BOUND:
        return declined("small-upper-bound")
    if preferences.runtime_refusal and not request.is_enabled:
        return declined(preferences.runtime_refusal)
    counts = [count for count in _RUNTIME_COUNTS if count <= most]
    if not counts:
        return declined("too-large")
    if trips.is_divergent:  # a remainder would send lanes that ran a convergent call together to different copies
        counts = [count for count in counts if trips.multiple % count == 0]
    if counts and trips.multiple % counts[0] == 0:
        return Decision("partial", counts[0], "trip-multiple")
    if trips.remainder_refusal or not trips.backedges:
        return declined(trips.remainder_refusal or "unknown-trip-count")
    if not counts:
        return declined("divergent-convergent")
    if not request.is_enabled and cost_of(trips.backedges + 1, trips.available) > _EXPANSION_BUDGET:
        return declined("expensive-trip-count")
    return Decision("runtime", counts[0], "pragma" if request.is_enabled else "runtime-trip-count")
