"""The instructions that touch LDS, and where each takes its address from."""

import enum
import re
from collections.abc import Sequence
from functools import cache

import attrs

from wavepass.asm.nodes import Instruction
from wavepass.asm.semantics.expressions import LANE, Expression
from wavepass.asm.semantics.instructions import Semantics, word
from wavepass.targets import Unit

_NO_ACCESS = re.compile(r"ds_(b?permute|swizzle|nop|gws|append|consume|ordered|param|direct|bvh|\w+_gs_reg)")
OFFSET_REACH = 1 << 16


class AccessKind(enum.Enum):
    READ = "read"
    WRITE = "write"
    ATOMIC = "update"


@attrs.frozen(eq=False)
class LdsAccess:
    """An instruction that touches LDS."""

    instruction: Instruction
    kind: AccessKind
    operands: tuple[Expression, ...]
    """The address, the bytes that follow it in each lane, and EXEC if lanes may be off."""
    offsets: tuple[int, ...] = (0,)
    is_copy: bool = attrs.field(init=False)
    """It moves data between LDS and memory, and does not queue with the wave's own LDS instructions."""

    @is_copy.default
    def _is_copy(self) -> bool:
        return self.instruction.unit is not Unit.LDS

    def conflicts_with(self, other: "LdsAccess") -> bool:
        return self.kind is not other.kind or self.kind is AccessKind.WRITE


def lds_access_kind(instruction: Instruction) -> AccessKind | None:
    """What it does to LDS, if anything."""
    unit = instruction.unit
    if unit is Unit.LOAD and re.search(r"\slds\b", instruction.arguments):
        return AccessKind.WRITE
    return _kind_of_opcode(instruction.opcode) if unit.is_memory and " gds" not in instruction.arguments else None


@cache
def _kind_of_opcode(opcode: str) -> AccessKind | None:
    if not opcode.startswith("ds_"):
        return (
            AccessKind.READ
            if "from_lds" in opcode
            else AccessKind.WRITE
            if re.search(r"to_lds|load_lds", opcode)
            else None
        )
    if _NO_ACCESS.match(opcode):
        return None
    if opcode.startswith(("ds_read", "ds_load")):
        return AccessKind.READ
    return AccessKind.WRITE if re.match(r"ds_(write|store)(?!xchg)", opcode) else AccessKind.ATOMIC


def lds_access(semantics: Semantics, lds_bytes: int) -> LdsAccess | None:
    instruction = semantics.instruction
    if (kind := lds_access_kind(instruction)) is None:
        return None
    opcode, operands = instruction.opcode, instruction.operands
    if instruction.unit is Unit.TENSOR:
        return LdsAccess(
            instruction, kind, _tile([word(each, index) for each in operands for index in range(len(each.registers))])
        )
    size = bytes_of(opcode)
    offsets = [instruction.modifier("offset")]
    if pair := re.search(r"(?:(?:read|write|xchg)2|2addr_?)(st64|stride64)?", opcode):
        fields = (instruction.modifier(name) for name in ("offset0", "offset1"))
        offsets = [each and each * size * (64 if pair[1] else 1) for each in fields]
    address: Expression
    if "addtid" in opcode:
        address = (_in_lane_order, "m0", OFFSET_REACH, LANE, size)
    elif instruction.unit in (Unit.LDS, Unit.ASYNC):
        place = int("from_lds" in opcode or bool(instruction.writes))
        address = word(operands[place]) if place < len(operands) else None
    else:
        size = max(size, 4)
        address = (_in_lane_order, "m0", 1 << (lds_bytes - 1).bit_length(), LANE, 4 if size == 4 else 16)
    if None in offsets:
        address = None
    mask = semantics.exec if semantics.is_masked else ()
    return LdsAccess(instruction, kind, (address, size, *mask), tuple(each or 0 for each in offsets))


def _in_lane_order(m0: int, reach: int, lane: int, stride: int) -> int:
    return m0 % reach + lane * stride


@cache
def bytes_of(opcode: str) -> int:
    if words := re.search(r"dword(?:x(\d))?", opcode):
        return 4 * int(words[1] or 1)
    bits = re.search(r"_[biuf](8|16|32|64|96|128)(?![a-z\d])", opcode)
    return int(bits[1]) // 8 if bits and "_pk_" not in opcode else 4


def _tile(descriptor: Sequence[Expression]) -> tuple[Expression, ...]:
    """A tensor copy, from its descriptor's words, as an access by lane 0."""
    if len(descriptor) < 12:
        return (None, 4)
    control, address, _, _, layout, _, _, width, heights, *_ = descriptor
    outer = descriptor[15:19:3] if len(descriptor) >= 20 else ()
    return (address, (_tile_bytes, control, layout, width, heights, *outer), (_is_counted, control, layout))


def _is_counted(control: int, layout: int) -> int:
    """It is switched on, and its end is not announced through a barrier in LDS."""
    return bool(control & 3) and not layout >> 18 & 1


def _tile_bytes(control: int, layout: int, width: int, heights: int, fourth: int = 0, fifth: int = 0) -> int:
    """Padding between the rows counts as part of the tile."""
    size = (width >> 16) * max(heights & 0xFFFF, 1) << (layout >> 16 & 3)
    gathers, iterates, pads = control >> 31, layout >> 19 & 1, layout >> 20 & 1
    if not gathers:
        size *= max(heights >> 16, 1) * (1 if iterates else max(fourth >> 16, 1) * max(fifth >> 16, 1))
    if pads and size:
        size += (size - 1) // (8 << (layout >> 22 & 7)) * 4 * ((layout >> 25) + 1)
    return min(size, 1 << 30)
