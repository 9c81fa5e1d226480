"""How good a compiled kernel is."""

import attrs

from wavepass import asm
from wavepass.machine import FEW_TRIPS
from wavepass.targets import Occupancy, Target


@attrs.frozen
class MatrixLoop:
    """An innermost loop with matrix instructions."""

    header: str
    depth: int
    matrix_instructions: int
    cycles: float
    """A SIMD's time for one trip of one wave, with every resident wave."""
    bound: int
    """For how much of that the matrix pipe is busy."""

    @property
    def pace(self) -> float:
        return self.cycles / self.matrix_instructions


@attrs.frozen
class Figures:
    vgprs: int
    scratch_bytes: int
    loops: int
    scratch_accesses: int
    """In a run of the kernel in which each loop makes `asm.USUAL_TRIPS`."""
    resident_workgroups: int | None = None
    """None for a processor that wavepass does not know."""
    waves: int | None = None
    cycles: float | None = None
    """Modelled, for a trip of the hot loop or else each instruction once. None without a timing model."""
    matrix_instructions: int = 0
    bound: int = 0
    has_hot_loop: bool = False
    """Whether a loop holds matrix instructions."""
    matrix_loops: tuple[MatrixLoop, ...] = ()
    """The smallest first, so the last is the hot loop."""


def measure(function: asm.Function, target: Target | None, lds_bytes: int, *, loops_only: bool = False) -> Figures:
    """With `loops_only`, a kernel that has no matrix loop is not timed."""
    kernel, profile = function.kernel, asm.profile_of(function, target, lds_bytes)
    accesses = profile.scratch_accesses() if kernel.scratch_bytes else 0
    figures = Figures(kernel.vgprs or 0, kernel.scratch_bytes or 0, len(profile.loops), accesses)
    if not (profile.target and (occupancy := profile.occupancy)):
        return figures
    figures = attrs.evolve(figures, resident_workgroups=occupancy.workgroups, waves=occupancy.waves)
    if (timing := profile.target.timing) is None:
        return figures
    timed = [_timed(trip, occupancy) for trip in profile.matrix_trips]
    timed.sort(key=lambda loop: (loop.matrix_instructions, loop.depth))
    if timed:
        cycles, matrix, bound = timed[-1].cycles, timed[-1].matrix_instructions, timed[-1].bound
    elif loops_only:
        return figures
    else:
        once = asm.estimate(function, timing)
        cycles, matrix, bound = once.cycles, once.matrix_instructions, once.matrix_cycles
    return attrs.evolve(
        figures,
        cycles=cycles,
        matrix_instructions=matrix,
        bound=bound,
        has_hot_loop=bool(timed),
        matrix_loops=tuple(timed),
    )


def _timed(trip: asm.Trip, occupancy: Occupancy) -> MatrixLoop:
    loop, run = trip.loop, trip.run(occupancy, trips=FEW_TRIPS)
    return MatrixLoop(loop.header.name, loop.depth, max(trip.matrix_instructions, 1), round(run.cycles, 1), run.bound)
