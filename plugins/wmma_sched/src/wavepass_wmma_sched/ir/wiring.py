"""Seeing through the instructions that only name other values' registers.

Triton takes every accumulator apart into scalars and puts it together again, and builds fragments with shuffles. Such
*wiring* costs nothing, so it is no node of the graph, and is written out again wherever it is needed.
"""

import re
from collections.abc import Sequence
from functools import cache

from wavepass import llvm
from wavepass.llvm import Block, Instruction, Operand, Symbols
from wavepass_wmma_sched.ir.accesses import COPY

WORD = 4  # the bytes of a register

Byte = tuple[str, int] | None
"""A value and an offset in it; None for poison."""

_MASK_ENTRY = re.compile(r"i32 (\w+)")


class Wiring:
    """That of a loop of one block."""

    def __init__(self, block: Block, symbols: Symbols) -> None:
        self.block, self.symbols = block, symbols
        self.size = cache(lambda type: symbols.layout.size(type) or WORD)
        self.definitions = {each.name: each for each in block.instructions if each.name}
        self.carried = {phi.name: llvm.value_from(phi, block) for phi in block.phis}
        """What each phi takes from the back edge."""
        self.work: list[Instruction] = []
        """All that is neither wiring, a phi nor a debug record."""
        self.permutes: dict[str, int] = {}
        """Shuffles that are work after all, with how many words they have to put together from pieces."""
        copies = (each for each in block.instructions if each.opcode == "call" and COPY.match(each.callee))
        self._copied = {operand.value for each in copies for operand in each.operands}
        """The one offset of a copy into LDS is for both its addresses, so it takes no constant from either."""
        self._bytes: dict[str, Sequence[Byte]] = {}
        self._sources: dict[str, dict[str, None]] = {}
        for instruction in block.instructions[len(self.carried) :]:
            if not instruction.is_debug and not self._add_wire(instruction):
                self.work.append(instruction)

    def is_wire(self, value: str) -> bool:
        return value in self._sources

    def sources(self, value: str) -> Sequence[str]:
        """The values of this trip, and those from outside, that `value` is wired to."""
        return [*self._sources[value]] if value in self._sources else [value] if value[0] == "%" else []

    def bytes_of(self, operand: Operand) -> Sequence[Byte]:
        if (value := operand.value) not in self._bytes:
            size = self.size(operand.type)
            if value[0] != "%":
                return [None] * size if value in ("poison", "undef") else [(value, at) for at in range(size)]
            self._bytes[value] = [(value, at) for at in range(size)]
        return self._bytes[value]

    def through_phi(self, byte: Byte) -> Byte:
        """What a phi's byte was in the trip before."""
        assert byte is not None
        return self.bytes_of(Operand(self.definitions[byte[0]].type, self.carried[byte[0]]))[byte[1]]

    def whole(self, wire: str) -> tuple[str, int] | None:
        """The value that a wire merely puts together again, and how many trips earlier that was computed."""
        pieces, distance = self._bytes[wire], 0
        if "ptr" in self.definitions[wire].type:  # it may have the same registers and another offset
            return None
        if all(byte and byte[0] in self.carried for byte in pieces) and len(self._sources[wire]) > 1:
            pieces, distance = [self.through_phi(byte) for byte in pieces], 1
        source = self.definitions.get(pieces[0][0]) if pieces[0] else None
        if source is None or source.type != self.definitions[wire].type or self.is_wire(source.name):
            return None
        return (source.name, distance) if pieces == self.bytes_of(Operand(source.type, source.name)) else None

    def _add_wire(self, instruction: Instruction) -> bool:
        if (pieces := self._wired(instruction)) is None:
            return False
        if instruction.opcode in ("shufflevector", "insertelement") and self._lane(instruction.type) < WORD:
            known = {word for each in instruction.operands[:2] for word in _words(self.bytes_of(each))}
            if mixed := sum(word not in known and _is_mixed(word) for word in _words(pieces)):
                self.permutes[instruction.name] = mixed
                return False
        if len(pieces) == 1 and pieces[0] and pieces[0][1] % 2:  # a byte has to be shifted down
            return False
        self._bytes[instruction.name] = pieces
        inputs = (source for each in instruction.operands for source in self.sources(each.value))
        self._sources[instruction.name] = dict.fromkeys(inputs)
        return True

    def _wired(self, instruction: Instruction) -> Sequence[Byte] | None:
        opcode = instruction.opcode
        if opcode not in ("bitcast", "getelementptr", "extractelement", "insertelement", "shufflevector"):
            return None
        if not instruction.is_understood:
            return None
        first, *others = instruction.operands
        if opcode == "getelementptr":
            # A constant offset goes into the instruction that uses the address.
            is_constant = all(llvm.integer(each.value) is not None for each in others)
            is_free = is_constant and instruction.type == first.type and instruction.name not in self._copied
            return self.bytes_of(first) if is_free else None
        if not (lane := self._lane(first.type)) or not self._lane(instruction.type):
            return None
        pieces = self.bytes_of(first)
        if opcode == "bitcast":
            return pieces
        if opcode == "shufflevector":
            pieces = [*pieces, *self.bytes_of(others[0])]
            mask = _mask(others[1].value, llvm.vector_shape(instruction.type)[0])
            if mask is None:
                return None
            return [byte for at in mask for byte in ([None] * lane if at is None else pieces[at * lane :][:lane])]
        index = llvm.integer(others[-1].value)
        if index is None or not 0 <= (start := index * lane) < len(pieces):
            return None
        if opcode == "extractelement":
            return pieces[start : start + lane]
        return [*pieces[:start], *self.bytes_of(others[0]), *pieces[start + lane :]]

    def _lane(self, type: str) -> int:
        """The bytes of one element; 0 if they are not packed side by side."""
        lanes, element = llvm.vector_shape(type)
        return 0 if element == "i1" or lanes * self.size(element) != self.size(type) else self.size(element)


@cache
def _mask(text: str, lanes: int) -> list[int | None] | None:
    entries = [llvm.integer(entry) for entry in _MASK_ENTRY.findall(text)]
    return [0] * lanes if text == "zeroinitializer" else entries if len(entries) == lanes else None


def _words(pieces: Sequence[Byte]) -> list[tuple[Byte, ...]]:
    return [tuple(pieces[at : at + WORD]) for at in range(0, len(pieces) - WORD + 1, WORD)]


def _is_mixed(word: Sequence[Byte]) -> bool:
    first, last = word[0], word[-1]
    if first is None or None in word:
        return False
    return first[1] % WORD != 0 or last != (first[0], first[1] + WORD - 1)
