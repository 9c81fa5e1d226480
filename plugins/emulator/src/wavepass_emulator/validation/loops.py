"""A build's loops, as places in its program, and which of them another build lacks."""

import re

import attrs

from wavepass.ir import ControlFlow, Loops
from wavepass.targets import Flow, Unit
from wavepass_emulator.execution.program import Program


@attrs.frozen(eq=False)
class Loop:
    name: str
    header: int
    places: frozenset[int]
    code: tuple[str, ...]
    """Its instructions, without those of inner loops and without the labels that they name."""
    is_innermost: bool

    @property
    def has_matrix_work(self) -> bool:
        return any(Unit.of(text.split()[0]) is Unit.MATRIX for text in self.code)


def loops_of(program: Program) -> list[Loop]:
    """Those of the kernel and of every function that it may call."""
    kernel, places = program.kernel, {each: place for place, each in enumerate(program.layout.code)}
    calls = any(each.flow is Flow.CALL for each in kernel.function.instructions)
    callees = [each for each in kernel.module.functions if calls and not each.kernel.descriptor]
    found = []
    for function in (kernel.function, *callees):
        loops = Loops(ControlFlow.of(function))
        for loop in loops:
            every = [places[each] for block in loop.blocks for each in block.instructions]
            own = [each for block in loop.blocks if loops.innermost(block) is loop for each in block.instructions]
            code = tuple(re.sub(r"\.L\w+", "", f"{each.opcode} {each.arguments}") for each in own)
            found.append(Loop(loop.header.name, every[0], frozenset(every), code, not loop.children))
    return found


def changed_loops(loops: list[Loop], others: list[Loop]) -> list[Loop]:
    known = {each.code for each in others}
    return [each for each in loops if each.code not in known]
