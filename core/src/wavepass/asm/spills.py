"""Spills and reloads: to scratch, to a lane of a VGPR, or to an AGPR."""

import enum
import re
from functools import cached_property
from typing import Protocol

from wavepass.asm.nodes import Function, Instruction

_FIXED_SCRATCH = re.compile(r"scratch_(load|store)_(dword|b32|b64|b96|b128)")
_COMMENT = re.compile(r";.*\b(Spill|Reload)\b")

USUAL_TRIPS = 16
"""How often a loop is taken to run, each time that it is entered."""


class UsesScratch(Protocol):
    @property
    def scratch_bytes(self) -> int: ...

    @property
    def scratch_accesses(self) -> int:
        """As `Profile.scratch_accesses` counts them."""


def needs_more_scratch(build: UsesScratch, other: UsesScratch) -> bool:
    """Spills count by how often they run, so more bytes are a fair price for fewer accesses."""
    return build.scratch_bytes > other.scratch_bytes and build.scratch_accesses >= other.scratch_accesses


class Spill(enum.Enum):
    MEMORY = enum.auto()
    LANE = enum.auto()
    AGPR = enum.auto()


class Spills:
    """A fixed lane of a VGPR, or a fixed word of scratch, is a *slot*. Analyses follow it like a register."""

    def __init__(self, function: Function) -> None:
        code = function.instructions
        self._saved = {each: _slots(each) for each in code if each.opcode.startswith(("scratch_store", "v_writelane"))}
        self._slots = {slot for slots in self._saved.values() for slot in slots}
        self._holders = {name for each in self._saved if each.opcode == "v_writelane_b32" for name in each.writes}
        self._function = function

    def kind(self, instruction: Instruction) -> Spill | None:
        """Before gfx940 only LLVM's comment tells a spill from any other buffer access."""
        opcode = instruction.opcode
        if opcode in ("v_writelane_b32", "v_readlane_b32"):
            return None if self._lanes.isdisjoint(_slots(instruction)) else Spill.LANE
        if opcode.startswith("scratch_") or _COMMENT.search(instruction.text):
            return Spill.MEMORY if instruction.unit.is_memory else Spill.AGPR
        return None

    def is_private_array(self, instruction: Instruction) -> bool:
        """Whether a scratch access is to one of the program's own variables. `kind` counts those as spills."""
        if not instruction.opcode.startswith("scratch_") or _COMMENT.search(instruction.text):
            return False
        data = instruction.operands[int("store" in instruction.opcode) :][:1]
        addresses = [name for each in instruction.operands if each not in data for name in each.registers]
        return self._has_no_unmarked_spills or any(name[0] == "v" for name in addresses)

    @cached_property
    def _lanes(self) -> set[str]:
        """Those that are written and read back. Hand-written code also builds vectors from scalars, lane by lane."""
        code = self._function.instructions
        return {slot for each in code if each.opcode == "v_readlane_b32" for slot in self.reloaded(each)}

    @cached_property
    def _has_no_unmarked_spills(self) -> bool:
        if self._function.kernel.metadata.get(".vgpr_spill_count") == "0":
            return True
        return any(each.unit.is_memory and _COMMENT.search(each.text) for each in self._function.instructions)

    def saved(self, instruction: Instruction) -> list[str]:
        """The slots that it writes, from the registers of its second operand."""
        return self._saved.get(instruction, [])

    def reloaded(self, instruction: Instruction) -> list[str]:
        """The slots that it reads, into the registers of its first operand."""
        slots = _slots(instruction) if instruction.opcode.startswith(("scratch_load", "v_readlane")) else []
        return slots if slots and slots[0] in self._slots else []

    def held_in(self, register: str) -> list[str]:
        return (
            sorted(slot for slot in self._slots if slot.startswith(f"{register}.")) if register in self._holders else []
        )


def _slots(instruction: Instruction) -> list[str]:
    opcode, operands = instruction.opcode, instruction.operands
    if len(operands) != 3:
        return []
    if opcode in ("v_writelane_b32", "v_readlane_b32") and operands[2].value is not None:
        return [f"{name}.{operands[2].value}" for name in operands["read" in opcode].registers]
    data = operands["store" in opcode]
    is_fixed = not any(each.registers for each in operands if each is not data)
    if _FIXED_SCRATCH.match(opcode) and is_fixed and (offset := instruction.modifier("offset")) is not None:
        return [f"private+{offset + 4 * index}" for index in range(len(data.registers))]
    return []
