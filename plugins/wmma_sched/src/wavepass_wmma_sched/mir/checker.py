"""Checking a rewritten region against the original, with no knowledge of how it was scheduled.

Both versions run on symbolic values, in step from branch to branch. They agree if every branch tests the same value,
every store, barrier and wall sees the same values in the same order, the same loads lie between them, and at every
exit each live lane holds the same value.

Every branch within the loop is taken both ways, but not in every combination. What an opcode may touch comes from the
core's table of effects, which the scheduler trusts too.
"""

import re
from collections.abc import Mapping
from copy import copy

import attrs

from wavepass.machine import Effects, Lanes
from wavepass.mir import Block, Instruction, Ordering, Registers, effects_of
from wavepass.targets import Memory
from wavepass_wmma_sched.checking import TRIPS, IllegalScheduleError

_FLAGS = re.compile(r"\b(?:undef|killed)\s+|,? debug-instr-number \d+,?|%bb\.\S+|[\s,]+")
_SPACES = (Memory.LDS, Memory.GLOBAL, Memory.PRIVATE)


@attrs.frozen
class Version:
    entry: str
    header: str
    """The block at which each later trip starts."""
    blocks: Mapping[str, Block]
    following: Mapping[str, str]
    """Where each block falls through to."""


@attrs.define
class _Machine:
    version: Version
    registers: Registers
    decoded: dict[str, tuple[int, Effects]]
    block: str
    index: int = 0
    trips: int = 0
    lanes: dict[str, tuple[int, ...]] = attrs.Factory(dict)
    memory: tuple[int, ...] = (1, 2, 3)
    loads: int = 0
    """A sum, since loads may swap."""

    def fork(self) -> "_Machine":
        twin = copy(self)
        twin.lanes = dict(self.lanes)
        return twin

    def run_to_branch(self) -> tuple[int, str] | None:
        """The value and target of the next conditional branch; None on leaving the region."""
        while self.trips < TRIPS and (block := self.version.blocks.get(self.block)):
            if self.index == len(block.instructions):
                self.jump(self.version.following.get(self.block, ""))
                continue
            instruction = block.instructions[self.index]
            self.index += 1
            if instruction.opcode == "S_BRANCH":
                self.jump(instruction.targets[0] if instruction.targets else "")
            elif instruction.is_terminator and instruction.targets:
                return self._execute(instruction), instruction.targets[0]
            elif not instruction.is_debug and instruction.opcode != "SCHED_BARRIER":
                self._execute(instruction)
                if not instruction.falls_through:
                    self.jump("")
        return None

    def jump(self, block: str) -> None:
        self.block, self.index = block, 0
        self.trips += block == self.version.entry or block == self.version.header

    def read(self, name: str, mask: int) -> tuple[int, ...]:
        values = self.lanes.get(name) or self._initial(name)
        return tuple([value for lane, value in enumerate(values) if mask >> lane & 1])

    def _initial(self, name: str) -> tuple[int, ...]:
        width = self.registers.all_lanes(name).bit_length() if name.startswith("%") else 4
        self.lanes[name] = tuple([hash((name, lane)) for lane in range(width)])
        return self.lanes[name]

    def _execute(self, instruction: Instruction) -> int:
        if instruction.text not in self.decoded:
            self.decoded[instruction.text] = (
                hash(_FLAGS.sub("", instruction.text)),
                effects_of(instruction, self.registers),
            )
        identity, effects = self.decoded[instruction.text]
        value = hash((identity, *[self.read(name, mask) for name, mask in effects.reads.items()]))
        if effects.ordering is not Ordering.REGISTERS:
            touched = [space in effects.memory or effects.ordering >= Ordering.BARRIER for space in _SPACES]
            value = hash((value, *(state for state, hit in zip(self.memory, touched, strict=True) if hit)))
            if effects.ordering is Ordering.LOAD:
                self.loads += value
            elif not instruction.is_terminator:
                self.memory = tuple(value if hit else state for state, hit in zip(self.memory, touched, strict=True))
        for name, mask in effects.writes.items():
            old = self.lanes.get(name) or self._initial(name)
            keeps = name not in effects.discards
            new = [hash((value, name, lane)) if mask >> lane & 1 else kept * keeps for lane, kept in enumerate(old)]
            self.lanes[name] = tuple(new)
        return value


def check_rewrite(old: Version, new: Version, registers: Registers, live_in: Mapping[str, Lanes]) -> None:
    """Raise `IllegalScheduleError` unless `new` computes what `old` does. `live_in` is by the name of an exit."""
    decoded: dict[str, tuple[int, Effects]] = {}
    pending = [(_Machine(old, registers, decoded, old.entry), _Machine(new, registers, decoded, new.entry), False)]
    visits: set[tuple[str, int, int, bool]] = set()
    while pending:
        before, after, was_taken = pending.pop()
        branch, new_branch = before.run_to_branch(), after.run_to_branch()
        if branch is None or new_branch is None:
            if branch != new_branch or before.block != after.block:
                raise IllegalScheduleError(f"control reaches {after.block} instead of {before.block}")
            if before.trips < TRIPS:
                _compare_at_exit(before, after, live_in.get(before.block, {}))
        elif branch[0] != new_branch[0]:
            raise IllegalScheduleError(f"the branch in {before.block} sees other values or other memory")
        elif (visit := (before.block, before.index, before.trips, was_taken)) not in visits:
            visits.add(visit)
            taken = before.fork(), after.fork()
            taken[0].jump(branch[1])
            taken[1].jump(new_branch[1])
            pending += [(before, after, False), (*taken, True)]


def _compare_at_exit(before: _Machine, after: _Machine, live: Lanes) -> None:
    if (before.memory, before.loads) != (after.memory, after.loads):
        raise IllegalScheduleError(f"memory is touched differently on the way to {before.block or 'the end'}")
    for name, mask in live.items():
        if before.read(name, mask) != after.read(name, mask):
            raise IllegalScheduleError(f"{name} holds another value on the way to {before.block}")
