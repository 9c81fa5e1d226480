"""Modelled cycles of the loops of an assembly function."""

from collections.abc import Iterable, Sequence

import attrs

from wavepass.asm.lowering import lower_path
from wavepass.asm.nodes import Block, Function, Instruction
from wavepass.ir import ControlFlow, Dominators, Loop, Loops
from wavepass.machine import TRIPS, Operation, Residents, Run, simulate
from wavepass.targets import Occupancy, Target, Timing, Unit


@attrs.frozen
class Estimate:
    cycles: float
    """Of one trip of the hot loop in its steady state; of one run through the function if it has no hot loop."""
    matrix_instructions: int
    matrix_cycles: int
    """How long the matrix pipe is busy: no order of these instructions takes less."""
    loop: str | None
    """The name of the hot loop's header."""


@attrs.frozen(eq=False)
class Trip:
    """The way round a loop that has the most matrix instructions, and of those the longest or the shortest."""

    loop: Loop[Block]
    timing: Timing
    instructions: Sequence[Instruction]
    operations: Sequence[Operation]
    """One for each instruction."""
    is_ping_pong: bool
    """Some waves pass an extra barrier before the loop."""

    @classmethod
    def of(cls, loop: Loop[Block], timing: Timing, *, is_shortest: bool = False) -> "Trip":
        blocks = _heaviest_path(loop, -1 if is_shortest else 1)
        code = [instruction for block in blocks for instruction in block.instructions]
        return cls(loop, timing, code, lower_path(blocks, timing), _is_ping_pong(loop))

    @property
    def matrix_instructions(self) -> int:
        return sum(operation.unit is Unit.MATRIX for operation in self.operations)

    def run(self, occupancy: Occupancy | None = None, *, trips: tuple[int, int] = TRIPS) -> Run:
        """With every resident wave, or else with one alone."""
        waves, together = (occupancy.waves, occupancy.waves_of_workgroup) if occupancy else (1, 1)
        residents = Residents(waves, together, self.is_ping_pong and together > 1)
        return simulate(self.operations, self.timing, residents, trips=trips)


def estimate(function: Function, timing: Timing) -> Estimate:
    """Model one wave alone in the hot loop. `Trip.run` counts every resident wave."""
    loop = hot_loop(Loops(ControlFlow.of(function)))
    run = Trip.of(loop, timing).run() if loop else simulate(lower_path(function.blocks, timing), timing, is_loop=False)
    matrix = sum(operation.unit is Unit.MATRIX for operation in run.code)
    return Estimate(run.cycles, matrix, run.bound, loop.header.name if loop else None)


def hot_loop(loops: Iterable[Loop[Block]]) -> Loop[Block] | None:
    """Of the innermost loops that hold matrix instructions, the one with the most."""
    innermost = [loop for loop in loops if loop.is_innermost_with(matrix_instructions)]
    return max(innermost, key=lambda loop: sum(map(matrix_instructions, loop.blocks)), default=None)


def occupancy(function: Function, target: Target, lds_bytes: int = 0) -> Occupancy:
    """`lds_bytes` is what a launch asks for, if that is more than the kernel declares.

    Where the file does not say, a workgroup has one wave on each SIMD.
    """
    kernel = function.kernel
    target = kernel.runs_on(target)
    threads = kernel.workgroup_size or target.simds * target.wave_size
    return target.occupancy(vgprs_of(function), threads, max(lds_bytes, kernel.lds_bytes or 0), kernel.sgprs or 0)


def vgprs_of(function: Function) -> int:
    """AGPRs included: as the kernel declares them, or else up to the last that its code names."""
    if function.kernel.vgprs is not None:
        return function.kernel.vgprs
    code = function.instructions
    names = {name for instruction in code for name in (*instruction.reads, *instruction.writes) if name[1:].isdigit()}
    return sum(max((int(name[1:]) + 1 for name in names if name[0] == file), default=0) for file in "va")


def matrix_instructions(block: Block) -> int:
    return sum(instruction.unit is Unit.MATRIX for instruction in block.instructions)


def _heaviest_path(loop: Loop[Block], weight: int) -> list[Block]:
    # The blocks are in reverse postorder, so this sees a block after all that follow it. An inner loop runs once.
    best: dict[Block, tuple[int, int, Block | None]] = {}
    for block in reversed(loop.blocks):
        onward = [(*best[other][:2], other) for other in loop.flow.successors[block] if other in best]
        if onward or block in loop.latches:
            matrix, length, following = max(onward, key=lambda way: way[:2], default=(0, 0, None))
            best[block] = matrix + matrix_instructions(block), length + weight * len(block.instructions), following
    path = [loop.header]
    while following := best[path[-1]][2]:
        path.append(following)
    return path


def _is_ping_pong(loop: Loop[Block]) -> bool:
    order = loop.flow.order
    barriers = [
        block
        for block in order[: order.index(loop.header)]
        if any(each.opcode.startswith("s_barrier") for each in block.instructions)
        and all(each.opcode.startswith(("s_barrier", "s_wait")) for each in block.instructions)
    ]
    dominators = Dominators(loop.flow) if barriers else None
    return any(dominators and not dominators.dominates(block, loop.header) for block in barriers)
