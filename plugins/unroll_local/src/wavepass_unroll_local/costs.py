"""What one instruction costs in LLVM 24's code-size model for AMDGPU. Rare types and intrinsics are estimates."""

import re

from wavepass import llvm
from wavepass.llvm import Evolution, Instruction
from wavepass.targets import Target

_FREE = ("phi", "freeze", "fneg", "extractvalue", "unreachable", "alloca", "ptrtoint", "inttoptr")
_FREE_INTRINSIC = re.compile(
    r"@llvm\.(?:assume|fabs|dbg|lifetime|invariant|expect|sideeffect|experimental\.noalias|is\.constant|objectsize)\b"
)
_FREE_CASTS = {("zext", "i8", "i32"), ("zext", "i16", "i32"), ("zext", "i32", "i64"), ("trunc", "i64", "i32")}
_CASTS = ("zext", "sext", "trunc", "fpext", "fptrunc", "sitofp", "uitofp", "fptosi", "fptoui")
_ARITHMETIC = ("add", "sub", "mul", "and", "or", "xor", "shl", "lshr", "ashr", "fadd", "fsub", "fmul")
_CONDITIONAL_BRANCH = 5
_INTEGER_DIVISION = 4
_REGISTER_BITS = 32
# For one lane of 16, 32 and 64 bits. Each 64-bit figure here doubles where such operations run at half rate.
_EXPANSIONS = {
    "fdiv": (8, 12, 11),
    "exp2": (1, 7, 20),
    "exp": (2, 15, 21),
    "log2": (1, 7, 1),
    "log": (2, 15, 1),
    "sqrt": (1, 19, 1),
    "sin": (2, 3, 1),
    "cos": (2, 3, 1),
    "maxnum": (2, 2, 1),
    "minnum": (2, 2, 1),
    "fshl": (3, 3, 3),
}
_PACKED_INTRINSICS = ("fma", "fmuladd", "copysign")
_EXTREMES = ("maxnum", "minnum", "maximum", "minimum", "smax", "smin", "umax", "umin")
_FLAT, _GLOBAL, _LOCAL, _CONSTANT, _PRIVATE = 0, 1, 3, 4, 5
# The offset fields that LLVM assumes for LDS, scalar and scratch accesses.
_OFFSET_BITS = {_LOCAL: 16, _CONSTANT: 20, _PRIVATE: 12}


class InstructionCosts:
    def __init__(self, evolution: Evolution, target: Target | None, *, fp_fusion: bool) -> None:
        """With `fp_fusion`, products fuse into sums whatever their flags."""
        self._evolution = evolution
        self._editor = evolution.editor
        self._target = target or Target("")
        self._fp_fusion = fp_fusion

    def of(self, instruction: Instruction) -> int:
        opcode, operands = instruction.opcode, instruction.operands
        if opcode in _FREE or opcode[0] == "#":
            return 0
        match opcode:
            case "br":
                return _CONDITIONAL_BRANCH if len(operands) == 3 else 1
            case "switch":
                return (_CONDITIONAL_BRANCH + 1) * (len(operands) // 2)
            case "call":
                return self._call(instruction)
            case "getelementptr":
                return 0 if self._fits_addressing_mode(instruction) else 1
            case "extractelement" | "insertelement":
                return self._lane_access(instruction)
            case "shufflevector":
                return self._shuffle(instruction)
            case "icmp" | "fcmp" | "select":
                return _lanes(operands[0].type) + (self._packing(operands[-1].type) if "<" in operands[0].type else 0)
            case "udiv" | "sdiv" | "urem" | "srem":
                return _INTEGER_DIVISION
            case "fdiv" | "frem":
                return _lanes(instruction.type) * self._expansion("fdiv", instruction.type)
            case "bitcast":
                return self._bitcast(operands[0].type, instruction.type)
            case "addrspacecast":
                spaces = {llvm.address_space(operands[0].type), llvm.address_space(instruction.type)}
                return 0 if spaces <= {_FLAT, _GLOBAL, _CONSTANT} else 1
        if opcode in _CASTS:
            return self._cast(instruction)
        return self._arithmetic(instruction) if opcode in _ARITHMETIC else 1

    def _call(self, call: Instruction) -> int:
        if _FREE_INTRINSIC.match(call.callee):
            return 0
        if not call.callee.startswith("@llvm."):
            return len(call.operands) + 1
        name, type = call.callee.split(".")[1], call.type
        if name == "amdgcn":
            return 1
        if name in _PACKED_INTRINSICS:
            return self._operations(type, is_float=True) * (self._wide_rate() if self._bits(type) > 32 else 1)
        if name in _EXTREMES and self._bits(type) == 16:
            return self._operations(type, is_float=False) * self._expansion(name, type)
        return _lanes(type) * self._expansion(name, type) + 2 * self._packing(type)

    def _expansion(self, name: str, type: str) -> int:
        if name not in _EXPANSIONS:
            return 1
        narrow, single, wide = _EXPANSIONS[name]
        bits = self._bits(type)
        return narrow if bits < 32 else single if bits == 32 else wide * self._wide_rate()

    def _fits_addressing_mode(self, gep: Instruction) -> bool:
        base, *indices = gep.operands
        if base.value.startswith("@"):
            return False
        space = llvm.address_space(base.type) or _FLAT
        if any(llvm.integer(index.value) is None for index in indices):
            return space in (_LOCAL, _PRIVATE) and len(indices) == 1 and gep.element_type == "i8"
        address, start = self._evolution.expression(llvm.Operand(gep.type, gep.name)), self._evolution.expression(base)
        offset = (address - start).signed_constant if address and start and address.width == start.width else None
        if space in (_FLAT, _GLOBAL):
            reach = 1 << max(self._target.flat_offset_bits - 1, 0)
            return offset is not None and (-reach if space == _GLOBAL else 0) <= offset < reach
        return offset is not None and 0 <= offset < 1 << _OFFSET_BITS.get(space, 0)

    def _lane_access(self, instruction: Instruction) -> int:
        bits, lane = self._bits(instruction.operands[0].type), llvm.integer(instruction.operands[-1].value)
        if lane is None:
            return 2
        is_byte_read = bits == 8 and instruction.opcode == "extractelement"
        return 0 if bits >= _REGISTER_BITS or (bits == 16 and lane == 0) or is_byte_read else 1

    def _shuffle(self, shuffle: Instruction) -> int:
        """Whole registers move for free. Any other takes one v_perm for each source register after the first."""
        source, mask = shuffle.operands[0].type, shuffle.operands[-1].value
        lanes, per_register = _lanes(source), _REGISTER_BITS // self._bits(source)
        if per_register <= 1:
            return 0
        picks = [llvm.integer(word) for word in re.findall(r"i32 (\w+)", mask)] or [0] * _lanes(shuffle.type)
        if lanes == len(picks) == per_register == 2 and all((pick or 0) < lanes for pick in picks):
            return 0  # a packed instruction selects its halves itself
        if len(picks) > 1 and set(picks) == {0}:
            return 1
        cost = 0
        for first in range(0, len(picks), per_register):
            parts = {slot: pick for slot, pick in enumerate(picks[first : first + per_register]) if pick is not None}
            registers = {(pick // lanes, pick % lanes // per_register) for pick in parts.values()}
            is_moved = any(pick % lanes % per_register != slot for slot, pick in parts.items())
            ends_mid_register = len(parts) < per_register and any(pick >= lanes for pick in parts.values())
            cost += max(len(registers) - 1, is_moved) + ends_mid_register
        return cost

    def _arithmetic(self, instruction: Instruction) -> int:
        opcode, is_wide = instruction.opcode, self._bits(instruction.type) > 32
        if opcode == "fmul" and self._fuses(instruction):
            return 0
        if opcode == "mul":
            each = 12 if is_wide else 2
        elif opcode[0] == "f" or "sh" in opcode:
            each = self._wide_rate() if is_wide else 1
        else:
            each = 2 if is_wide else 1
        return each * self._operations(instruction.type, is_float=opcode[0] == "f")

    def _fuses(self, product: Instruction) -> bool:
        users = self._editor.users(product.name)
        is_addend = len(users) == 1 and users[0].opcode in ("fadd", "fsub")
        may_contract = all({"contract", "fast"}.intersection(each.flags) for each in (product, *users))
        return is_addend and (may_contract or self._fp_fusion)

    def _cast(self, cast: Instruction) -> int:
        lanes, source = llvm.vector_shape(cast.operands[0].type)
        kind = (cast.opcode, source, llvm.vector_shape(cast.type)[1])
        if kind in _FREE_CASTS or (kind == ("trunc", "i32", "i16") and lanes > 1):
            return 0
        if cast.opcode != "fptrunc":
            return lanes
        is_emulated = kind[2] == "bfloat" and "bf16-cvt-insts" not in self._target.features
        return lanes * (4 if is_emulated else 1) + 2 * self._packing(cast.type)

    def _bitcast(self, source: str, result: str) -> int:
        """Vectors of bytes are no legal type, so they are taken apart and put together again."""
        if llvm.vector_shape(source) == llvm.vector_shape(result) or "ptr" in source:
            return 0
        if _lanes(result) > 1 and self._bits(result) == 8:
            return _lanes(result) * (2 if _lanes(source) > 1 else 1)
        if _lanes(source) > 1 and self._bits(source) == 8:
            return _lanes(result) if _lanes(result) > 1 else 0
        return 0 if _lanes(source) > 1 and _lanes(result) > 1 else 1

    def _operations(self, type: str, *, is_float: bool) -> int:
        """One for each lane, or for each two where the hardware packs them."""
        bits = self._bits(type)
        is_packed = bits == 16 or (is_float and bits == 32 and "packed-fp32-ops" in self._target.features)
        return -(-_lanes(type) // 2) if is_packed else _lanes(type)

    def _packing(self, type: str) -> int:
        """The cost of putting single lanes into a vector whose lanes share registers."""
        lanes = _lanes(type)
        return {8: lanes, 16: lanes - 1}.get(self._bits(type), 0) if lanes > 1 else 0

    def _wide_rate(self) -> int:
        return 1 if "full-rate-64-ops" in self._target.features else 2

    def _bits(self, type: str) -> int:
        return self._editor.symbols.layout.bits(llvm.vector_shape(type)[1]) or 32


def _lanes(type: str) -> int:
    return llvm.vector_shape(type)[0]
