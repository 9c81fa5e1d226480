"""The size of a loop, in the units of LLVM's code-size cost model for AMDGPU."""

import re

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Evolution, Instruction
from wavepass.targets import Target
from wavepass_unroll_local.folding import folded

BACK_EDGE_COST = 5
"""The part of a loop's size that unrolling does not copy."""

_FREE = ("phi", "freeze", "fneg", "extractvalue", "unreachable", "alloca")
_FREE_INTRINSIC = re.compile(
    r"@llvm\.(?:assume|fabs|dbg|lifetime|invariant|expect|sideeffect|experimental\.noalias|is\.constant|objectsize)\b"
)
_FREE_CASTS = {("zext", "i16", "i32"), ("zext", "i32", "i64"), ("trunc", "i64", "i32")}
_ONE_PER_LANE = ("add", "sub", "and", "or", "xor", "shl", "lshr", "ashr", "fadd", "fsub", "fmul")
_FULL_RATE_64 = ("gfx90a", "gfx942", "gfx950", "gfx1251")
_PACKED_F32 = ("gfx90a", "gfx942", "gfx950", "gfx125")
_MAX_OFFSET = {0: 4096, 1: 4096, 3: 65536, 4: 2**20, 5: 4096}
_CONDITIONAL_BRANCH = 5


class Costs:
    def __init__(self, evolution: Evolution, target: Target | None) -> None:
        self._evolution = evolution
        self._editor = evolution.editor
        self._cpu = target.name if target else ""

    def of_loop(self, loop: Loop[Block]) -> int:
        instructions = [each for block in loop.blocks for each in block.instructions]
        ephemeral = self._ephemeral(instructions)
        return max(BACK_EDGE_COST + 1, sum(self.of(each) for each in instructions if each not in ephemeral))

    def simulate(self, loop: Loop[Block], trips: int, limit: int) -> tuple[int, int] | None:
        """The cost of running an innermost loop rolled, and of all its copies once constants are folded.

        None if the second passes `limit`, or if a real call makes the comparison meaningless.
        """
        costs = {each: self.of(each) for block in loop.blocks for each in block.instructions}
        if any(each.callee and not each.callee.startswith("@llvm.") for each in costs):
            return None
        rolled = unrolled = 0
        known: dict[str, str] = {}
        for iteration in range(trips):
            source = loop.latches[0] if iteration else loop.entering[0]
            carried = {phi.name: llvm.value_from(phi, source) for phi in loop.header.phis}
            values = {name: known.get(value, value) for name, value in carried.items()}
            known = {name: value for name, value in values.items() if llvm.integer(value) is not None}
            live = {loop.header.label}
            for block in (block for block in loop.blocks if block.label in live):
                for instruction in block.instructions[:-1]:
                    rolled += costs[instruction]
                    if (value := folded(instruction, known)) is not None:
                        known[instruction.name] = value
                    else:
                        unrolled += costs[instruction]
                branch, targets = block.terminator, block.terminator.targets
                condition = branch.operands[0].value if branch.opcode == "br" else ""
                outcome = llvm.integer(known.get(condition, condition))
                live.update(targets if outcome is None else [targets[outcome == 0]])
                rolled += costs[branch]
                unrolled += costs[branch] if outcome is None and len(targets) > 1 else 0
            if unrolled > limit:
                return None
        return rolled, unrolled

    def of(self, instruction: Instruction) -> int:
        opcode, operands = instruction.opcode, instruction.operands
        if opcode in _FREE or opcode[0] == "#":
            return 0
        if opcode == "br":
            return _CONDITIONAL_BRANCH if len(operands) == 3 else 1
        if opcode == "switch":
            return (_CONDITIONAL_BRANCH + 1) * (len(operands) // 2)
        if opcode == "call":
            return self._call(instruction)
        if opcode == "getelementptr":
            return 0 if self._fits_addressing_mode(instruction) else 1
        if opcode in ("extractelement", "insertelement", "shufflevector"):
            return self._lane_access(instruction)
        if opcode in _ONE_PER_LANE or opcode in ("mul", "udiv", "sdiv", "urem", "srem", "fdiv", "frem"):
            return self._arithmetic(instruction)
        return 0 if len(operands) == 1 and self._is_free_cast(instruction) else 1

    def _ephemeral(self, instructions: list[Instruction]) -> set[Instruction]:
        """What only feeds `llvm.assume`."""
        found: set[Instruction] = set()
        for instruction in reversed(instructions):
            if instruction.callee == "@llvm.assume":
                found.add(instruction)
            elif found and instruction.name and (users := self._editor.users(instruction.name)):
                is_pure = llvm.effects_of(instruction, self._editor.symbols).is_speculatable
                if is_pure and found.issuperset(users):
                    found.add(instruction)
        return found

    def _call(self, call: Instruction) -> int:
        if _FREE_INTRINSIC.match(call.callee):
            return 0
        if not call.callee.startswith("@llvm."):
            return len(call.operands) + 1
        return (
            1 if call.callee.startswith("@llvm.amdgcn.") else self._operations(call.type, is_float="fma" in call.callee)
        )

    def _fits_addressing_mode(self, gep: Instruction) -> bool:
        base, *indices = gep.operands
        if base.value.startswith("@"):
            return False
        space = llvm.address_space(base.type) or 0
        variable = [index for index in indices if llvm.integer(index.value) is None]
        if variable:
            return space in (3, 5) and len(indices) == 1 and gep.element_type == "i8"
        address, start = self._evolution.expression(llvm.Operand(gep.type, gep.name)), self._evolution.expression(base)
        offset = (address - start).signed_constant if address and start and address.width == start.width else None
        lowest = -_MAX_OFFSET[1] if space == 1 else 0
        return offset is not None and lowest <= offset < _MAX_OFFSET.get(space, 1)

    def _lane_access(self, instruction: Instruction) -> int:
        element_bits = self._bits(instruction.operands[0].type)
        if instruction.opcode == "shufflevector":
            return 0 if element_bits >= 32 else 1
        lane = llvm.integer(instruction.operands[-1].value)
        if lane is None:
            return 2
        return 0 if element_bits >= 32 or (element_bits == 16 and lane == 0) else 1

    def _arithmetic(self, instruction: Instruction) -> int:
        opcode, is_wide = instruction.opcode, self._bits(instruction.type) > 32
        if opcode == "fmul" and self._fuses(instruction):
            return 0
        if opcode[1:] in ("div", "rem"):
            return llvm.vector_shape(instruction.type)[0] * 12 if opcode[0] == "f" else 4
        if opcode == "mul":
            each = 12 if is_wide else 2
        elif opcode[0] == "f" or "sh" in opcode:
            each = 2 if is_wide and self._cpu not in _FULL_RATE_64 else 1
        else:
            each = 2 if is_wide else 1
        return each * self._operations(instruction.type, is_float=opcode[0] == "f")

    def _operations(self, type: str, *, is_float: bool) -> int:
        """One for each lane, or for each two where the hardware packs them."""
        lanes, bits = llvm.vector_shape(type)[0], self._bits(type)
        is_packed = bits == 16 or (is_float and bits == 32 and self._cpu.startswith(_PACKED_F32))
        return -(-lanes // 2) if is_packed else lanes

    def _fuses(self, product: Instruction) -> bool:
        users = self._editor.users(product.name)
        is_addend = len(users) == 1 and users[0].opcode in ("fadd", "fsub")
        return is_addend and all({"contract", "fast"}.intersection(each.flags) for each in (product, users[0]))

    def _is_free_cast(self, cast: Instruction) -> bool:
        source = cast.operands[0].type
        if cast.opcode == "addrspacecast":
            return {llvm.address_space(source), llvm.address_space(cast.type)} <= {0, 1, 4}
        return cast.opcode in ("bitcast", "ptrtoint", "inttoptr") or (cast.opcode, source, cast.type) in _FREE_CASTS

    def _bits(self, type: str) -> int:
        return self._editor.symbols.layout.bits(llvm.vector_shape(type)[1]) or 32
