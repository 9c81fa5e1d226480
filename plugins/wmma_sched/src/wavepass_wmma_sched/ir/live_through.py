"""The VGPRs that a loop of LLVM IR holds throughout: its invariants, and what merely lives across it."""

from collections.abc import Iterator

import attrs

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Instruction, Operand
from wavepass_wmma_sched.ir.wiring import WORD, Wiring

_SCALAR_TYPES = ("i", "ptr", "<2 x i32", "<4 x i32", "<8 x i32")


@attrs.frozen
class LiveThrough:
    loop: Loop[Block]
    editor: llvm.Editor
    structure: llvm.Structure
    uniformity: llvm.Uniformity

    def is_scalar(self, operand: Operand) -> bool:
        """Whether it will be in SGPRs."""
        if operand.type in ("ptr addrspace(8)", "i1"):
            return True
        return operand.type.startswith(_SCALAR_TYPES) and self.uniformity.is_uniform(operand.value, self.loop.header)

    def vgprs(self, wiring: Wiring) -> int:
        code = (each for each in self.loop.header.instructions if each.opcode != "phi" and not each.is_debug)
        used = [operand for each in code for operand in each.operands if operand.value not in wiring.definitions]
        values = {
            self._base(each) for each in {*used, *self._passing()} if each.value[0] == "%" and each.type != "label"
        }
        return sum(-(-wiring.size(each.type) // WORD) for each in values if not self.is_scalar(each))

    def _passing(self) -> Iterator[Operand]:
        """Indices and addresses that are needed after the loop, and that LLVM cannot sink below it."""
        dominators, loops, header = self.structure.dominators, self.structure.loops, self.loop.header
        order = self.structure.flow.order
        before = [block for block in order[: order.index(header)] if dominators.dominates(block, header)]
        earlier = set(order[: order.index(header)])
        for block in before:
            is_hoisted = self.loop.parent is not None and block not in self.loop.parent
            for instruction in (
                each for each in block.instructions if each.name and each.type.startswith(("i", "ptr"))
            ):
                homes = {self.editor.block_of(user) for user in self.editor.users(instruction.name)}
                later = homes - earlier - {header}
                is_repeated = is_hoisted and any(loops.innermost(home) is self.loop.parent for home in homes)
                if is_repeated or (later and (homes != later or instruction.opcode in ("load", "call", "phi"))):
                    yield Operand(instruction.type, instruction.name)

    def _base(self, address: Operand) -> Operand:
        while (offset := self.editor.definition(address.value)) and _is_constant_offset(offset):
            address = offset.operands[0]
        return Operand(address.type, address.value)


def _is_constant_offset(instruction: Instruction) -> bool:
    indices = instruction.operands[1:] if instruction.opcode == "getelementptr" else None
    return indices is not None and all(llvm.integer(each.value) is not None for each in indices)
