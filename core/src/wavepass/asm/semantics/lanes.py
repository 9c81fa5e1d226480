"""Where the lanes of a wave point in each access to LDS or to global memory.

The first wave of the first workgroup is followed on its first trip. Scalars that the code does not give, such as the
kernel's arguments, take a few sample values. Only the instructions that an address needs are evaluated.
"""

import re
import zlib
from collections.abc import Iterator
from operator import add, mul
from typing import Any

import attrs

from wavepass.asm.effects import is_vector
from wavepass.asm.nodes import Block, Function, Instruction
from wavepass.asm.semantics.expressions import LANE, WORD, Expression, Lanes, evaluate, registers_in, signed
from wavepass.asm.semantics.instructions import Semantics, word
from wavepass.asm.semantics.launch import Launch
from wavepass.asm.semantics.lds import bytes_of, lds_access, lds_access_kind
from wavepass.asm.spills import Spills
from wavepass.ir import ControlFlow
from wavepass.targets import Target, Unit

_SAMPLES = 3
"""A pattern that depends on the unknown scalars is most unlikely to be the same under all."""
_GLOBAL = re.compile(r"(global|flat|buffer)_(load|store)(?!_format|_addtid|_block)")
_OUT_OF_RANGE = 0x7FFF_FFF0
"""Compilers mask a lane of a buffer access by giving it an offset from here on."""

Registers = dict[str, Any]


@attrs.frozen
class LaneAccess:
    size: int
    """Bytes a lane, at each of the `offsets`."""
    offsets: tuple[int, ...]
    samples: tuple[dict[int, int], ...]
    """For each sample of the unknown scalars, the low word of the address of each lane that is on."""

    @property
    def distances(self) -> dict[int, int] | None:
        """From the first lane that is on. None if they depend on the unknown scalars."""
        first, *others = (
            {lane: signed(address - sample[min(sample)]) for lane, address in sample.items()} for sample in self.samples
        )
        return first if all(other == first for other in others) else None


@attrs.frozen
class _Place:
    """An access before it is evaluated. A lane's address is `base + index`."""

    base: Expression
    index: Expression
    size: int
    offsets: tuple[int, ...]
    is_buffer: bool = False


def is_global_access(instruction: Instruction) -> bool:
    return bool(_GLOBAL.match(instruction.opcode))


def access_bytes(opcode: str) -> int:
    """What each lane of a global access moves."""
    return 1 if "byte" in opcode else 2 if "short" in opcode else bytes_of(opcode)


def lane_accesses(function: Function, target: Target) -> dict[Instruction, LaneAccess]:
    """An access is left out if its address depends on loaded data, or on an instruction that is not modelled.

    A copy between memory and LDS has its addresses in memory. A lane counts as on unless it is known to be off.
    """
    return dict(_Follower(function, Launch.of(function, target)).accesses())


def lane_addresses(function: Function, target: Target) -> dict[Instruction, Lanes]:
    """In each LDS access that no argument changes, each lane's distance in bytes from lane 0, be it on or off."""
    return {
        instruction: tuple(distances.values())
        for instruction, access in _Follower(function, Launch.of(function, target), obeys_exec=False).accesses()
        if instruction.unit is Unit.LDS and (distances := access.distances)
    }


class _Follower:
    def __init__(self, function: Function, launch: Launch, *, obeys_exec: bool = True) -> None:
        self.function, self.launch, self.lanes = function, launch, launch.lanes
        self.flow, self.spills = ControlFlow.of(function), Spills(function)
        self.exec = ("exec_lo", "exec_hi")[: self.lanes // 32] if obeys_exec else ()
        self.places: dict[Instruction, _Place] = {}
        self.steps: dict[Instruction, dict[str, Expression]] = {}
        """The results that some address needs."""
        rank = {block: index for index, block in enumerate(self.flow.order)}
        self.previous: dict[Block, Block | None] = {}
        """Of the ways into a block, the one that skips the least."""
        for block in self.flow.order:
            earlier = (each for each in self.flow.predecessors[block] if rank.get(each, len(rank)) < rank[block])
            self.previous[block] = max(earlier, key=rank.__getitem__, default=None)

    def accesses(self) -> Iterator[tuple[Instruction, LaneAccess]]:
        inputs = self._slice()
        ends: dict[Block | None, list[Registers]] = {None: [self._start(inputs, each) for each in range(_SAMPLES)]}
        for block in self.flow.order:
            states = ends[block] = [dict(each) for each in ends[self.previous[block]]]
            for instruction in block.instructions:
                if (place := self.places.get(instruction)) and (access := self._access(place, states)):
                    yield instruction, access
                if instruction in self.steps:
                    self._execute(instruction, states)

    def _slice(self) -> set[str]:
        """Fill in `places` and `steps`, going backwards. Returns what they need at the function's start."""
        wanted: dict[Block | None, set[str]] = {block: set() for block in (None, *self.flow.order)}
        for block in reversed(self.flow.order):
            needed = wanted[block]
            for instruction in reversed(block.instructions):
                semantics = Semantics(instruction, self.lanes, False, self.spills)
                if written := needed.intersection((*instruction.writes, *self.spills.saved(instruction))):
                    results = semantics.results()
                    is_loaded = instruction.unit.is_memory and not self._moves_slots(instruction)
                    step = self.steps[instruction] = {
                        name: None if is_loaded else results.get(name) for name in written
                    }
                    needed -= written
                    needed.update(name for each in step.values() for name in registers_in(each))
                if instruction.unit.is_memory and (place := self._place(semantics)):
                    self.places[instruction] = place
                    needed.update(registers_in(place.base), registers_in(place.index), self.exec)
            wanted[self.previous[block]] |= needed
        return wanted[None]

    def _moves_slots(self, instruction: Instruction) -> bool:
        return bool(self.spills.saved(instruction) or self.spills.reloaded(instruction))

    def _place(self, semantics: Semantics) -> _Place | None:
        instruction = semantics.instruction
        if instruction.unit is not Unit.LDS:
            return _global_place(instruction) if is_global_access(instruction) else None
        access = lds_access(semantics, self.launch.target.lds_bytes)
        return _Place(0, access.operands[0], bytes_of(instruction.opcode), access.offsets) if access else None

    def _start(self, inputs: set[str], sample: int) -> Registers:
        registers: Registers = {name: _sample(sample, name, 0) for name in inputs if re.match(r"s\d|m0", name)}
        registers |= dict.fromkeys(self._workgroup_ids(), 0)
        for name, values in self.launch.registers().items():
            registers[name] = values[: self.lanes] if name in (LANE, "v0") else values[0]
        return registers

    def _workgroup_ids(self) -> list[str]:
        descriptor = self.function.kernel.descriptor
        first = descriptor.get(".amdhsa_user_sgpr_count")
        if self.launch.target.wave_index or first is None:
            return ["ttmp6", "ttmp7", "ttmp9"]
        given = (descriptor.get(f".amdhsa_system_sgpr_workgroup_id_{axis}", axis == "x") for axis in "xyz")
        return [f"s{first + index}" for index in range(sum(map(bool, given)))]

    def _execute(self, instruction: Instruction, states: list[Registers]) -> None:
        results = {name: self._values(each, states) for name, each in self.steps[instruction].items()}
        for name, values in results.items():
            # A vector instruction's other scalar results are lane masks, which no sample can stand for.
            is_scalar = not instruction.unit.is_vector and self.steps[instruction][name] is None
            is_uniform = not is_vector(name) and (is_scalar or instruction.opcode.startswith("v_read"))
            for sample, (registers, value) in enumerate(zip(states, values, strict=True)):
                registers[name] = _sample(sample, name, instruction.line) if value is None and is_uniform else value

    def _values(self, expression: Expression, states: list[Registers]) -> list[int | Lanes | None]:
        first, names = evaluate(expression, states[0], self.lanes), set(registers_in(expression))
        return [
            first
            if all(each.get(name) == states[0].get(name) for name in names)
            else evaluate(expression, each, self.lanes)
            for each in states
        ]

    def _access(self, place: _Place, states: list[Registers]) -> LaneAccess | None:
        on, samples = self._lanes_on(states), []
        for base, index in zip(self._values(place.base, states), self._values(place.index, states), strict=True):
            if index is None or not isinstance(base, int):
                return None
            indices = index if isinstance(index, tuple) else (index,) * self.lanes
            kept = (lane for lane in on if not place.is_buffer or indices[lane] < _OUT_OF_RANGE)
            samples.append({lane: base + indices[lane] & WORD for lane in kept})
        return LaneAccess(place.size, place.offsets, tuple(samples)) if all(samples) else None

    def _lanes_on(self, states: list[Registers]) -> list[int]:
        masks, *others = ([each.get(name) for name in self.exec] for each in states)
        if any(other != masks for other in others) or not any(masks) or not all(isinstance(m, int) for m in masks):
            return list(range(self.lanes))
        return [lane for lane in range(self.lanes) if states[0][self.exec[lane // 32]] >> lane % 32 & 1]


def _global_place(instruction: Instruction) -> _Place | None:
    opcode, operands, offset = instruction.opcode, instruction.operands, instruction.modifier("offset")
    size, is_copy = access_bytes(opcode), lds_access_kind(instruction) is not None
    if offset is None or len(operands) < 2:
        return None
    if opcode.startswith("buffer_"):
        if len(operands) < 3 or re.search(r"\b(idxen|addr64)\b", instruction.arguments):
            return None
        index, resource, scalar = operands[-3:]
        return _Place((add, word(resource), word(scalar)), word(index), size, (offset,), is_buffer=True)
    is_first = "store" in opcode or (is_copy and "async" not in opcode)
    address = word(operands[not is_first])
    scalars = [each for each in operands[1:] if each.registers and not is_vector(each.registers[0])]
    if "scale_offset" in instruction.arguments:
        address = (mul, address, size)
    return _Place(word(scalars[0]) if scalars else 0, address, size, (offset,))


def _sample(sample: int, name: str, line: int) -> int:
    """Like a large size, stride or pointer: positive, aligned, and no power of two."""
    return (zlib.crc32(f"{sample} {name} {line}".encode()) & 0x3FFF | 0x201) << 8
