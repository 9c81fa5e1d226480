"""The facts about a build: its waves, loops and spills, and which loop of another build is the same.

What counts as better is for each plugin to say.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import attrs

from wavepass.asm.cycles import Trip, matrix_instructions, occupancy
from wavepass.asm.nodes import Block, Function
from wavepass.asm.spills import Spill, Spills
from wavepass.ir import ControlFlow, Loops
from wavepass.targets import Occupancy, Target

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

    @cached_property
    def matrix_trips(self) -> list[Trip]:
        """One for each innermost loop with matrix instructions. There are none without a timing model."""
        timing = self.target.timing if self.target else None
        return [Trip.of(loop, timing) for loop in self.loops if timing and loop.is_innermost_with(matrix_instructions)]

    def spills_in(self, trip: Trip) -> Counter[Spill]:
        return Counter(filter(None, map(self.spills.kind, trip.instructions)))

    def scratch_accesses(self, trips: int) -> int:
        """In a run of the kernel in which each loop makes so many trips."""
        total = 0
        for block in self.function.blocks:
            depth = loop.depth if (loop := self.loops.innermost(block)) else 0
            total += trips**depth * sum(self.spills.kind(each) is Spill.MEMORY for each in block.instructions)
        return total


def profile_of(function: Function, target: Target | None, lds_bytes: int = 0) -> Profile:
    """`lds_bytes` is what a launch asks for, if that is more than the kernel declares."""
    resident = occupancy(function, target, lds_bytes) if target else None
    loops = Loops(ControlFlow.of(function))
    return Profile(function, target and function.kernel.runs_on(target), resident, loops, Spills(function))


def pair_loops(ours: Sequence[_A], theirs: Sequence[_B], work: Callable[[Any], Any]) -> list[tuple[_A, _B]]:
    """Labels differ between builds, so loops pair by their rank in `work`, the largest first."""
    return list(zip(sorted(ours, key=work, reverse=True), sorted(theirs, key=work, reverse=True), strict=False))
