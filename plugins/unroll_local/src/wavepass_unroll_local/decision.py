"""Whether to unroll a loop, how, and by how much. The rules and their order are LLVM 24's, without peeling."""

import math
from collections.abc import Mapping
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
RUNTIME_COUNTS = (8, 4, 2)
_MAX_UPPER_BOUND = 8
_MAX_BOOST = 4
_EXPANSION_BUDGET = 4

Kind = Literal["full", "partial", "runtime", "none"]


@attrs.frozen
class Decision:
    kind: Kind
    """Only `runtime` has a remainder; `partial` keeps whichever exit tests it needs."""
    count: int
    reason: str
    figures: Mapping[str, int] = attrs.Factory(dict)
    """The quantity and the limit that decided, as fields of the event."""

    def growth(self, loop: Loop[Block]) -> int:
        """How many instructions it adds, at most. Debug records do not count: they must not change the code."""
        copies = self.count - (self.kind != "runtime")
        return copies * sum(not each.is_debug for block in loop.blocks for each in block.instructions)


@attrs.frozen
class _Limit:
    """A threshold, as it bears on copies of a loop of this size."""

    threshold: int
    size: int

    def cost(self, copies: int) -> int:
        return (self.size - BACK_EDGE_COST) * copies + BACK_EDGE_COST

    @property
    def most_copies(self) -> int:
        return (self.threshold - BACK_EDGE_COST) // (self.size - BACK_EDGE_COST)

    def allow(self, kind: Kind, count: int, reason: str) -> Decision:
        return Decision(kind, count, reason, {"unrolled_size": self.cost(count), "threshold": self.threshold})

    def refuse(self, copies: int = 2) -> Decision:
        return declined("too-large", unrolled_size=self.cost(copies), threshold=self.threshold)


def declined(reason: str, **figures: int) -> Decision:
    return Decision("none", 1, reason, figures)


def decide(
    loop: Loop[Block], costs: Costs, size: int, trips: Trips, preferences: Preferences, request: Request
) -> Decision:
    if requested := _requested(trips, request):
        return requested
    if not trips.count:
        return _runtime(trips, _Limit(preferences.partial_threshold, size), preferences, request)
    floor = _PRAGMA_THRESHOLD if request.is_explicit else 0
    full = _Limit(max(preferences.threshold, floor), size)
    if full.cost(trips.count) < full.threshold:
        return full.allow("full", trips.count, "under-threshold")
    if not loop.children and trips.count <= preferences.simulated_iterations:
        rolled, unrolled = costs.simulate(loop, trips.count, _MAX_BOOST * full.threshold) or (0, 1)
        boosted = min(math.ceil(full.threshold * rolled / max(unrolled, 1)), _MAX_BOOST * full.threshold)
        if unrolled < boosted:
            figures = {"unrolled_size": unrolled, "threshold": boosted}
            return Decision("full", trips.count, "folds-under-threshold", figures)
    return _partial(trips.count, _Limit(max(preferences.partial_threshold, floor), size))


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


def _partial(trip_count: int, limit: _Limit) -> Decision:
    most = limit.most_copies
    if trip_count <= most:
        return limit.allow("full", trip_count, "under-threshold")
    # A threshold from metadata can be huge; no factor beyond this would pass the growth limit.
    divisors = (count for count in range(min(most, 2**20), 1, -1) if trip_count % count == 0)
    count = next(divisors, None) or next((count for count in RUNTIME_COUNTS if count <= most), None)
    return limit.allow("partial", count, "constant-trip-count") if count else limit.refuse(min(trip_count, 2))


def _runtime(trips: Trips, limit: _Limit, preferences: Preferences, request: Request) -> Decision:
    if request.forbids_runtime:
        return declined("runtime-disabled")
    if trips.maximum and trips.maximum <= _MAX_UPPER_BOUND:
        return declined("small-upper-bound")
    if preferences.runtime_refusal and not request.is_enabled:
        return declined(preferences.runtime_refusal)
    counts = [count for count in RUNTIME_COUNTS if count <= limit.most_copies]
    if not counts:
        return limit.refuse()
    if trips.is_divergent:  # a remainder would send lanes that ran a convergent call together to different copies
        counts = [count for count in counts if trips.multiple % count == 0]
    if counts and trips.multiple % counts[0] == 0:
        return limit.allow("partial", counts[0], "trip-multiple")
    if trips.remainder_refusal or not trips.backedges:
        return declined(trips.remainder_refusal or "unknown-trip-count")
    if not counts:
        return declined("divergent-convergent")
    if not request.is_enabled and (cost := cost_of(trips.backedges + 1, trips.available)) > _EXPANSION_BUDGET:
        return declined("expensive-trip-count", trip_count_cost=cost, budget=_EXPANSION_BUDGET)
    return limit.allow("runtime", counts[0], "pragma" if request.is_enabled else "runtime-trip-count")
