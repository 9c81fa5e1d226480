"""The facts about a build: its waves, loops and spills, and which loop of another build is the same.

What counts as better is for each plugin to say.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import attrs

from wavepass.asm.cycles import Role, Trip, occupancy
from wavepass.asm.nodes import Block, Function, Instruction
from wavepass.asm.paths import Path, matrix_instructions
from wavepass.asm.spills import USUAL_TRIPS, Spill, Spills
from wavepass.ir import ControlFlow, Loop, Loops
from wavepass.machine import Operation
from wavepass.targets import Occupancy, Target

if TYPE_CHECKING:  # the semantics are imported on first use, since most commands never need them
    from wavepass.asm.semantics import Conflict, Follower

_A = TypeVar("_A")
_B = TypeVar("_B")


@attrs.frozen(eq=False, slots=False)
class Profile:
    function: Function
    target: Target | None
    """As the kernel runs on it, with its wave size and its mode."""
    occupancy: Occupancy | None
    loops: Loops[Block]
    spills: Spills
    flow: ControlFlow[Block]

    @cached_property
    def matrix_trips(self) -> list[Trip]:
        """The longest of each innermost loop with matrix instructions. There are none without a timing model."""
        return [self.trip(loop) for loop in self._matrix_loops]

    @cached_property
    def likely_trips(self) -> list[Trip]:
        """The same loops as they are likely to run."""
        return [self.likely_trip(loop) for loop in self._matrix_loops]

    def trip(self, loop: Loop[Block], path: Path = Path.LONGEST) -> Trip:
        """Its LDS accesses pay for their bank conflicts. The target must have a timing model."""
        assert self.target and self.target.timing
        if (key := (loop, path if len(loop.blocks) > 1 else Path.LONGEST)) not in self._trips:
            plain = Trip.along(loop, self.target.timing, path)
            self._trips[key] = attrs.evolve(plain, operations=self.charged(plain.instructions, plain.operations))
        return self._trips[key]

    def likely_trip(self, loop: Loop[Block], path: Path = Path.LIKELY) -> Trip:
        """Along the likely path, and beside the loop that the workgroup's other waves run, if they have their own."""
        if loop not in self._partners:
            return self.trip(loop, path)
        role, other = self._partners[loop]
        partner = attrs.evolve(self.trip(other, path), role=self._partners[other][0])
        return attrs.evolve(self.trip(loop, path), role=role, partner=partner)

    def charged(self, code: Sequence[Instruction], operations: Sequence[Operation]) -> list[Operation]:
        """With what their bank conflicts cost.

        The SIMDs that share the LDS are taken to do alike. Where nothing is published of it, a wave pays only its own.
        """
        charged, sharing = list(operations), 1
        if self.target and self.target.lds_banks.published:
            sharing = self.target.simds // self.target.compute_units
        for index, instruction in enumerate(code):
            if (conflict := self.conflicts.get(instruction)) and conflict.cycles:
                operation = charged[index] = charged[index].copy()
                operation.busy += sharing * conflict.cycles
                operation.latency += conflict.cycles
        return charged

    @cached_property
    def conflicts(self) -> "dict[Instruction, Conflict]":
        """For the LDS accesses whose addresses are known: those in loops, or all if the function has no loop."""
        from wavepass.asm.semantics import conflicts_among

        blocks = [block for block in self.flow.order if self.loops.innermost(block)] or self.flow.order
        code = (each for block in blocks for each in block.instructions)
        return conflicts_among(self.follower, code) if self.target else {}

    @cached_property
    def follower(self) -> "Follower":
        """The target must be known."""
        from wavepass.asm.semantics import Follower

        assert self.target
        return Follower(self.function, self.target, self.flow, self.spills)

    @cached_property
    def _partners(self) -> dict[Loop[Block], tuple[Role, Loop[Block]]]:
        from wavepass.asm.semantics import partners_among

        loops = [loop for loop in self.loops if not loop.children or loop in self._matrix_loops]
        return partners_among(self.follower, loops, self.occupancy.waves_of_workgroup) if self.occupancy else {}

    @cached_property
    def _matrix_loops(self) -> list[Loop[Block]]:
        is_timed = self.target and self.target.timing
        return [loop for loop in self.loops if is_timed and loop.is_innermost_with(matrix_instructions)]

    @cached_property
    def _trips(self) -> dict[tuple[Loop[Block], Path], Trip]:
        return {}

    def spills_in(self, trip: Trip) -> Counter[Spill]:
        return Counter(filter(None, map(self.spills.kind, trip.instructions)))

    def scratch_accesses(self, trips: int = USUAL_TRIPS) -> int:
        """In a run of the kernel in which each loop makes so many trips."""
        total = 0
        for block in self.function.blocks:
            depth = loop.depth if (loop := self.loops.innermost(block)) else 0
            total += trips**depth * sum(self.spills.kind(each) is Spill.MEMORY for each in block.instructions)
        return total


def profile_of(function: Function, target: Target | None, lds_bytes: int = 0) -> Profile:
    """`lds_bytes` is what a launch asks for, if that is more than the kernel declares."""
    resident = occupancy(function, target, lds_bytes) if target else None
    flow = ControlFlow.of(function)
    return Profile(function, target and function.kernel.runs_on(target), resident, Loops(flow), Spills(function), flow)


def pair_loops(ours: Sequence[_A], theirs: Sequence[_B], work: Callable[[Any], Any]) -> list[tuple[_A, _B]]:
    """Labels differ between builds, so loops pair by their rank in `work`, the largest first."""
    return list(zip(sorted(ours, key=work, reverse=True), sorted(theirs, key=work, reverse=True), strict=False))
