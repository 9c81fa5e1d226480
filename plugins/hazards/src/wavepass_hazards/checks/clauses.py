"""Runs of memory instructions that could not be issued a second time.

With XNACK on, a page fault replays every instruction of an unbroken run of scalar, or of vector, memory instructions.
So in a run of more than one, none may write a register that one of them reads, itself included.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Self

import attrs

from wavepass.asm import Instruction
from wavepass_hazards.families.signatures import SMEM, VMEM
from wavepass_hazards.paths.findings import Conflict, Fix, name, spell
from wavepass_hazards.paths.flow import Paths


@attrs.define
class _Run:
    members: dict[Instruction, None] = attrs.Factory(dict)
    """The memory instructions directly above, in order."""

    def copy(self) -> Self:
        return attrs.evolve(self, members=self.members.copy())

    def merge(self, other: Self) -> bool:
        """Only one block falls into another, and a branch ends a run."""
        is_new = bool(other.members) and not self.members
        self.members = self.members or other.members.copy()
        return is_new


def conflicts(paths: Paths) -> list[Conflict]:
    return paths.solve(_Run(), _check)


def _check(code: Sequence[Instruction], run: _Run) -> Iterator[Conflict]:
    for instruction in code:
        kind = _kind(instruction.opcode)
        if run.members and _kind(next(iter(run.members)).opcode) != kind:
            run.members = {}
        if kind:
            run.members[instruction] = None
            if conflict := _clash(list(run.members)):
                yield conflict
                run.members = {instruction: None}


def _clash(members: Sequence[Instruction]) -> Conflict | None:
    *above, last = members
    if not any(each.writes for each in above):
        return None
    readers = {register: each for each in members for register in each.reads}
    for writer in members:
        if shared := [register for register in writer.writes if register in readers]:
            problem = (
                f"{last.mnemonic} continues a run of memory instructions in which {name(writer)} overwrites "
                f"{spell(shared)}, a source of {name(readers[shared[0]])}"
            )
            doubt = "it matters only if a page fault replays the run, with XNACK on"
            return Conflict("replayed-clause", writer, last, problem, Fix(("s_nop 0",)), doubt)
    return None


@cache
def _kind(opcode: str) -> str:
    return next((pattern for pattern in (SMEM, VMEM) if re.match(pattern, opcode)), "")
