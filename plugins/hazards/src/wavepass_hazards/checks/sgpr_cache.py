"""RDNA4's SGPR hazard: once a vector instruction has read a pair of SGPRs, a later write of them can be seen late.

    v_add_f32 v0, s4, v1
    s_mov_b32 s4, 0
    s_wait_alu depctr_sa_sdst(0)    ; without it, the next read may get the old value
    v_add_f32 v0, s4, v0

Whether the hardware still remembers the first read cannot be told from the code, so every finding is a doubt.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Self

import attrs

from wavepass.asm import Flow, Instruction
from wavepass.targets import Unit
from wavepass_hazards.families.counting import Counting
from wavepass_hazards.paths.findings import Conflict, Fix, name
from wavepass_hazards.paths.flow import Paths
from wavepass_hazards.paths.in_flight import hides_code

_WAITS_FOR_ALL = ("s_load", "s_buffer_", "buffer_", "tbuffer_", "image_")


@attrs.define
class SgprState:
    cached: set[str] = attrs.Factory(set)
    """The pairs or registers that a vector instruction has read."""
    unsettled: dict[tuple[str, str], Instruction] = attrs.Factory(dict)
    """The writes of those since, by counter and register."""

    def copy(self) -> Self:
        return attrs.evolve(self, cached=self.cached.copy(), unsettled=self.unsettled.copy())

    def merge(self, other: Self) -> bool:
        size = len(self.cached) + len(self.unsettled)
        self.cached |= other.cached
        self.unsettled = other.unsettled | self.unsettled
        return len(self.cached) + len(self.unsettled) > size

    def settle(self, counter: str) -> None:
        self.unsettled = {key: writer for key, writer in self.unsettled.items() if key[0] != counter}


def conflicts(paths: Paths, counting: Counting) -> list[Conflict]:
    # Where code out of sight runs too, LLVM takes every pair for read, and so any scalar read for a wait.
    everything = [each for block in paths.blocks for each in block.instructions]
    has_calls = any(
        each.flow is Flow.CALL or (each.opcode == "s_set_pc_i64" and not each.target) for each in everything
    )

    def run(code: Sequence[Instruction], state: SgprState) -> Iterator[Conflict]:
        for instruction in code:
            if instruction.opcode.startswith(_WAITS_FOR_ALL) or hides_code(instruction):
                state.unsettled = {}
            for counter, count in counting.waits(instruction).items():
                if not count:
                    state.settle(counter)
            if not instruction.unit.is_memory:
                yield from _reads(instruction, state, counting, has_calls)
                for register in instruction.writes:
                    if pair_of(register) in state.cached:
                        state.unsettled[counter_of(instruction.unit, register), register] = instruction

    return paths.solve(SgprState(), run)


def _reads(instruction: Instruction, state: SgprState, counting: Counting, has_calls: bool) -> Iterator[Conflict]:
    for register in filter(pair_of, instruction.reads):
        from_vector = counter_of(Unit.VALU, register)
        if instruction.unit.is_vector:
            state.cached.add(pair_of(register))
        elif has_calls or pair_of(register) in state.cached:
            state.settle(from_vector)  # The hardware makes a scalar instruction wait for these.
        for counter in ("sa_sdst", from_vector):
            if writer := state.unsettled.get((counter, register)):
                problem = f"{instruction.mnemonic} reads {register}, which {name(writer)} may not have written"
                fix = Fix.wait(counting, counter, 0)
                doubt = "it is a fault only while the hardware remembers an earlier read by a vector instruction"
                yield Conflict("sgpr-cache", writer, instruction, problem, fix, doubt)
                state.settle(counter)


def counter_of(writer: Unit, register: str) -> str:
    return "sa_sdst" if writer is Unit.SALU else "va_vcc" if register.startswith("vcc") else "va_sdst"


@cache
def pair_of(register: str) -> str:
    """Its pair's name; none for a register without the hazard."""
    if numbered := re.fullmatch(r"(s|ttmp)(\d+)", register):
        return f"{numbered[1]}{int(numbered[2]) & ~1}"
    return "vcc" if register.startswith("vcc") else ""
