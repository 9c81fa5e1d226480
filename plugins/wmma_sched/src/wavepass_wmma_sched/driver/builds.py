"""What the assembly of a trial build says of a function's matrix loops."""

import re
from collections.abc import Sequence
from contextlib import suppress
from operator import itemgetter

import attrs

import wavepass
from wavepass import asm
from wavepass.machine import FEW_TRIPS
from wavepass.targets import Occupancy, Target, Unit
from wavepass_wmma_sched.search.plans import merit

_LONE_TRIPS = (2, 4)  # to warm up and to measure; a lone wave settles sooner than many
_LONG_TRIP = 400  # instructions; queues drain within so long a trip, if no branch can skip a part of it
_FUSED = re.compile(r"\bv_(?:dual_)?(pk_)?(?:fma|mad|mac)\w*_(?:b?f\d\d|mix)")
AT_FLOOR = 1.03  # a gain of under 3% is not worth a build
_STARVED = 1.1  # by a tenth, which is more than another barrier costs
_MANY_CONFLICTS = 0.1  # of the matrix pipe's time, in one SIMD's own conflict cycles
_FEW_WAVES = 4  # tiles that leave room for more waves are small, so a launch has many of them
NOISE = 1.004  # the model of the same code varies this much with where its trips start
_PRICE_OF_A_WAVE = 0.97  # a build with fewer waves must be 3% faster


@attrs.frozen
class LoopFigures:
    cycles: float
    """The SIMD's, for one trip of one wave."""
    lone_cycles: float
    bound: int
    floor: int
    matrix_instructions: int
    spills: int
    """Scratch accesses in a trip."""
    fused: int
    """Multiplications in a trip whose product is not rounded."""
    packed: int
    """Instructions in a trip that wait for the matrix pipe, and that LLVM could take apart."""
    folded_copies: int
    """Copies into LDS with an offset. It moves both addresses, so an addition just before each takes it off one."""
    written_vgprs: int
    """How many VGPRs and AGPRs a trip writes."""
    shortest_cycles: float
    """When its branches skip all that they can."""
    conflict_free_cycles: float | None
    """If bank conflicts cost much. What they cost is uncertain, so a build must be no slower without them either."""
    is_starved: bool
    """A workgroup that waits for all its loads before it asks for more cannot keep the busiest unit busy."""

    @property
    def merit(self) -> float:
        return merit(self.cycles, self.lone_cycles)

    @property
    def is_full(self) -> bool:
        """Whether the resident waves keep the busiest unit busy, so that only a lone wave has anything to gain."""
        return self.cycles <= self.floor * AT_FLOOR


@attrs.frozen
class TrialBuild:
    loops: Sequence[LoopFigures]
    """In the order of the function's own."""
    waves: int
    vgprs: int
    scratch_bytes: int
    can_launch: bool
    scratch_accesses: int
    """In a run of the kernel in which each loop makes `asm.USUAL_TRIPS`."""

    @property
    def merit(self) -> float:
        return sum(loop.merit for loop in self.loops)

    @property
    def has_loop_spills(self) -> bool:
        return any(loop.spills for loop in self.loops)

    def is_finished(self, loop: int) -> bool:
        """A lone wave's time still matters to a large tile, of which a launch may have few."""
        figures = self.loops[loop]
        return figures.is_full and (self.waves > _FEW_WAVES or figures.lone_cycles <= figures.floor * AT_FLOOR)

    def most_resident_vgprs(self, loop: int) -> int:
        """At most so many hold values that the loop does not compute, with those that were spilled."""
        return self.vgprs + self.scratch_bytes // 4 - self.loops[loop].written_vgprs

    def is_faster_than(self, other: "TrialBuild", loop: int) -> bool:
        """With every resident wave, or with a lone wave's time counted too."""
        ours, theirs = self.loops[loop], other.loops[loop]
        return ours.cycles < theirs.cycles or ours.merit < theirs.merit

    def is_slower_than(self, other: "TrialBuild", loop: int) -> bool:
        """How waves overlap is the least certain part of the model, so giving one up has to pay clearly."""
        ours, theirs = self.loops[loop], other.loops[loop]
        allowed = _PRICE_OF_A_WAVE if self.waves < other.waves else NOISE
        is_slower = ours.cycles > theirs.cycles * allowed or ours.shortest_cycles > theirs.shortest_cycles * NOISE
        if theirs.conflict_free_cycles:
            is_slower |= (ours.conflict_free_cycles or ours.cycles) > theirs.conflict_free_cycles * NOISE
        return is_slower or ours.merit > theirs.merit * NOISE

    def spills_more_than(self, other: "TrialBuild") -> bool:
        """Spills count by where they run: more outside the loops is a fair price for fewer inside."""
        ours, theirs = (sum(loop.spills for loop in build.loops) for build in (self, other))
        return (ours, self.scratch_bytes) > (theirs, other.scratch_bytes) or asm.needs_more_scratch(self, other)


@attrs.frozen
class BuildReader:
    name: str
    target: Target
    lds_bytes: int
    matrix_instructions: Sequence[int]
    """Of each of the function's loops."""
    registry: wavepass.Registry = attrs.Factory(wavepass.Registry.discover)
    _profiles: dict[str, asm.Profile | None] = attrs.field(init=False, factory=dict)

    def profile(self, assembly: str) -> asm.Profile | None:
        """That of the function, if the assembly can be read and has it."""
        if assembly not in self._profiles:
            self._profiles[assembly] = None
            with suppress(wavepass.InputError):
                for function in wavepass.parse(assembly, "asm", registry=self.registry).functions:
                    if function.name == self.name:
                        self._profiles[assembly] = asm.profile_of(function, self.target, self.lds_bytes)
        return self._profiles[assembly]

    def read(self, assembly: str) -> TrialBuild | None:
        """None if its loops cannot be told apart, or are not those of the function."""
        if (profile := self.profile(assembly)) is None:
            return None
        function = profile.function
        if not (occupancy := profile.occupancy) or len(profile.matrix_trips) != len(self.matrix_instructions):
            return None
        ours = [(sum(map(asm.matrix_instructions, trip.loop.blocks)), trip) for trip in profile.matrix_trips]
        sites = [(count, index) for index, count in enumerate(self.matrix_instructions)]
        trips = {index: trip for (_, index), (_, trip) in asm.pair_loops(sites, ours, itemgetter(0))}
        loops = [_figures(profile, trips[index], occupancy) for index in range(len(sites))]
        scratch_bytes = function.kernel.scratch_bytes or 0
        accesses = profile.scratch_accesses() if scratch_bytes else 0
        sizes = occupancy.waves, asm.vgprs_of(function), scratch_bytes
        return TrialBuild(loops, *sizes, occupancy.workgroups > 0, accesses)


def _figures(profile: asm.Profile, trip: asm.Trip, occupancy: Occupancy) -> LoopFigures:
    settles_soon = len(trip.instructions) >= _LONG_TRIP and len(trip.loop.blocks) == 1
    trips, lone_trips = (_LONE_TRIPS, (1, 2)) if settles_soon else (FEW_TRIPS, _LONE_TRIPS)
    run = trip.run(occupancy, trips=trips)
    lone = trip.run(trips=lone_trips) if occupancy.waves > 1 else run
    spills = profile.spills_in(trip)[asm.Spill.MEMORY]
    fused = sum(1 + bool(packed) for each in trip.instructions for packed in _FUSED.findall(each.text))
    packed = sum(
        op.excludes_matrix and "_pk_" in each.opcode
        for each, op in zip(trip.instructions, trip.operations, strict=True)
    )
    folded = sum(each.unit is Unit.ASYNC and "offset" in each.modifiers for each in trip.instructions)
    written = sum(map(asm.is_vector, {name for each in trip.instructions for name in each.writes}))
    short = profile.trip(trip.loop, asm.Path.SHORTEST)
    shortest = run if len(short.instructions) == len(trip.instructions) else short.run(occupancy, trips=trips)
    counts = trip.matrix_instructions, spills, fused, packed, folded, written
    is_starved = _round_trip(trip, occupancy) > _STARVED * occupancy.waves * run.floor
    conflicts = sum(profile.conflicts[each].cycles for each in profile.conflicts.keys() & trip.instructions)
    conflict_free = None
    if conflicts > _MANY_CONFLICTS * run.bound:
        conflict_free = asm.Trip.of(trip.loop, trip.timing).run(occupancy, trips=trips).cycles
    times = run.cycles, lone.cycles, run.bound, run.floor
    return LoopFigures(*times, *counts, shortest.cycles, conflict_free, is_starved)


def _round_trip(trip: asm.Trip, occupancy: Occupancy) -> float:
    """From when a workgroup's waves on one SIMD ask for a trip's loads until the last has arrived."""
    size = occupancy.waves_of_workgroup * sum(each.size for each in trip.operations if each.unit is Unit.LOAD)
    bandwidth = trip.timing.bandwidth
    return trip.timing.global_memory + size * bandwidth.cycles_per_kib / 1024 if bandwidth else 0
