"""What the checker makes of one instruction, worked out once since it runs several times."""

import re
from collections.abc import Sequence
from functools import cache

import attrs

from wavepass import llvm
from wavepass.llvm import Instruction, Operand, Symbols
from wavepass_wmma_sched.checking import ADDED
from wavepass_wmma_sched.ir.history import Kind, kind_of

Bytes = tuple[int, ...]
"""For each byte of a value, the computation that it comes from, shifted by `OFFSET_BITS`, and its offset there."""

OFFSET_BITS = 12  # enough for any byte of the widest vector
POISON = 0

# An intrinsic that is not the processor's own may expand into arithmetic.
_ARITHMETIC = re.compile(
    r"(?:f(?:add|sub|mul|div|rem|neg|pext|ptrunc)|[su]itofp)$|@llvm\.amdgcn\.(?:rcp|rsq|sqrt|fma|fmul|fdiv|div)"
    r"|@llvm\.(?!amdgcn|masked|(?:min|max)(?:num|imum))"
)
_MATRIX = re.compile(r"@llvm\.amdgcn\.s?(?:mfma|wmma)")
_IDENTITIES = ("@llvm.arithmetic.fence", 'asm "", "=a,0"', 'asm "", "=v,0"')


@attrs.define(eq=False)
class Step:
    name: str
    operands: Sequence[Operand]
    picks: Sequence[int] | None = None
    """If it only moves bytes: which of its operands' bytes, laid end to end and followed by poison, it takes."""
    is_opaque: bool = False
    """Nothing fuses through it."""
    form: int = 0
    size: int = 0
    is_arithmetic: bool = False
    kind: Kind | None = None
    instruction: Instruction | None = None
    is_matrix: bool = False


def result(origin: int, size: int) -> Bytes:
    first = origin << OFFSET_BITS
    return tuple(range(first, first + size))


class Decoder:
    def __init__(self, symbols: Symbols) -> None:
        self.symbols = symbols
        self.size = cache(lambda type: min(symbols.layout.size(type) or 1, 1 << OFFSET_BITS))
        self._picks = cache(self._find_picks)
        self._kinds: dict[object, Kind | None] = {}

    def steps(self, code: Sequence[Instruction]) -> list[Step]:
        hints = ("@llvm.amdgcn.sched.barrier(", ADDED)
        kept = (each for each in code if not each.is_debug and not any(hint in each.text for hint in hints))
        return list(map(self._step, kept))

    def _step(self, instruction: Instruction) -> Step:
        name, opcode, operands, callee = instruction.name, instruction.opcode, instruction.operands, instruction.callee
        if callee.startswith(_IDENTITIES):
            return Step(name, operands, range(self.size(instruction.type)), is_opaque=True)
        if opcode in ("bitcast", "extractelement", "insertelement", "shufflevector"):
            selector = "" if opcode == "bitcast" else operands[-1].value
            if picks := self._picks(opcode, operands[0].type, instruction.type, selector):
                return Step(name, operands[:-1] or operands, picks)
        decoded = instruction.decoded
        form = hash((opcode, decoded.type, decoded.flags, decoded.detail, decoded.attachments))
        if opcode == "fence":
            form = hash((form, instruction.code))
        if (key := (form, *(each.type for each in operands))) not in self._kinds:
            self._kinds[key] = kind_of(instruction, self.symbols)
        size = self.size(self.symbols.type_of(instruction)) if name else 0
        read = _without_reuse_bits(operands) if "wmma" in callee else operands
        is_float = "half" in instruction.type or "float" in instruction.type or "double" in instruction.type
        is_arithmetic = is_float and _ARITHMETIC.match(callee or opcode) is not None
        is_matrix = _MATRIX.match(callee) is not None
        return Step(name, read, None, False, form, size, is_arithmetic, self._kinds[key], instruction, is_matrix)

    def _find_picks(self, opcode: str, source: str, type: str, selector: str) -> Sequence[int] | None:
        """None where lanes are not whole bytes, or are chosen at run time."""
        lanes, element = llvm.vector_shape(source)
        width, size = self.size(element), self.size(source)
        if "i1>" in source + type or lanes * width != size:
            return None
        if opcode == "bitcast":
            return range(size)
        if opcode == "shufflevector":
            count = llvm.vector_shape(type)[0]
            mask = ["0"] * count if selector == "zeroinitializer" else re.findall(r"i32 (\w+)", selector)
            picks = [int(at) * width + byte if at.isdigit() else -1 for at in mask for byte in range(width)]
            return picks if len(mask) == count else None
        if not selector.isdigit() or (start := int(selector) * width) >= size:
            return None
        if opcode == "extractelement":
            return range(start, start + width)
        return [*range(start), *range(size, size + width), *range(start + width, size)]


def _without_reuse_bits(operands: Sequence[Operand]) -> Sequence[Operand]:
    """They are the first two flags after the last matrix, and change no result."""
    last = max(index for index, each in enumerate(operands) if each.type[0] == "<")
    flags = [index for index, each in enumerate(operands) if index > last and each.type == "i1"]
    return [each for index, each in enumerate(operands) if len(flags) < 2 or index not in flags[:2]]
