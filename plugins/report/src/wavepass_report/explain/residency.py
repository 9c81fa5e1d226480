"""How many waves of a kernel a SIMD holds, what caps them, and what it would take to hold more."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence

import attrs

from wavepass import asm
from wavepass.asm.semantics import lds_access_kind
from wavepass.targets import Occupancy, Target


@attrs.frozen(kw_only=True)
class Residency:
    waves: int
    together: int
    """How many of them meet at one barrier."""
    capped_by: str
    """An `Occupancy.limit`; or `assumed`, for want of the LDS size; or `given`."""
    vgprs: int
    sgprs: int | None
    lds_bytes: int | None
    """None if the kernel uses LDS and nothing says how much."""
    next_waves: int | None
    """The next number of waves that a smaller kernel could reach."""
    next_needs: dict[str, int]
    """The most `vgprs`, `sgprs` and `lds_bytes` that `next_waves` allows, for those that may stand in its way."""
    notes: list[str]
    """What had to be assumed."""


def residency_of(
    function: asm.Function, trips: Sequence[asm.Trip], target: Target, lds_bytes: int | None, waves: int | None
) -> Residency:
    """`lds_bytes` and `waves` are what the user says, if anything."""
    kernel, notes = function.kernel, []
    threads = kernel.workgroup_size
    if threads is None:
        # Ping-pong takes two waves of one workgroup on each SIMD.
        together = 2 if any(trip.is_ping_pong for trip in trips) else 1
        threads = together * target.simds * target.wave_size
        notes.append(f"The file gives no workgroup size: assumed {threads} threads.")
    lds: int | None = max(lds_bytes or 0, kernel.lds_bytes or 0)
    if lds_bytes is None and not lds and _uses_lds(function.instructions):
        lds = None
    used = {"vgprs": asm.vgprs_of(function), "sgprs": kernel.sgprs or 0, "lds_bytes": lds or 0}
    found = target.occupancy(threads=threads, **used)
    if not found.workgroups:
        notes.append(f"Not even one workgroup fits on {target.name}: modelled as if one did.")
    if waves is not None:
        found = attrs.evolve(found, waves=waves, limit="given")
    elif lds is None and any(_uses_lds(trip.instructions) for trip in trips):
        notes.append("The file gives no LDS size: assumed one resident workgroup. Give --lds-bytes.")
        if found.workgroups > 1:
            found = attrs.evolve(found, waves=found.waves_of_workgroup, limit="assumed")
    elif lds is None:
        notes.append("The file gives no LDS size: assumed too little to matter. Give --lds-bytes.")
    next_waves, most = _next_step(target, threads, found) if waves is None else (None, {})
    return Residency(
        waves=max(found.waves, found.waves_of_workgroup) if waves is None else waves,
        together=min(found.waves_of_workgroup, waves or found.waves_of_workgroup),
        capped_by=found.limit,
        vgprs=used["vgprs"],
        sgprs=kernel.sgprs,
        lds_bytes=lds,
        next_waves=next_waves,
        next_needs={name: most[name] for name in most if used[name] > most[name] or (name, lds) == ("lds_bytes", None)},
        notes=notes,
    )


def _uses_lds(instructions: Iterable[asm.Instruction]) -> bool:
    return any(map(lds_access_kind, instructions))


def _next_step(target: Target, threads: int, now: Occupancy) -> tuple[int | None, dict[str, int]]:
    """The next number of waves, and the most of each resource that allows it."""
    waves, nothing = max(now.waves, now.waves_of_workgroup), {"vgprs": 0, "sgprs": 0, "lds_bytes": 0}

    def waves_with(**used: int) -> int:
        return target.occupancy(threads=threads, **nothing | used).waves

    def is_too_much(name: str) -> Callable[[int], bool]:
        return lambda amount: waves_with(**{name: amount}) <= waves

    if waves_with() <= waves:
        return None, {}
    most = {name: bisect_left(range(target.lds_bytes + 1), True, key=is_too_much(name)) - 1 for name in nothing}
    return waves_with(**most), most
