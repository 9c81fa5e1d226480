"""The registers that an instruction needs and changes, as the verifier counts them.

Beyond what the instruction says: a call changes what its callee may, and a VGPR lane that holds a spilled SGPR is a
register of its own, such as `v5.3`.
"""

from collections.abc import Collection
from functools import cached_property

from wavepass.asm import Block, Flow, Function, Instruction, Module, Spills, is_vector
from wavepass.targets import Unit
from wavepass_cluster_barrier.barriers import (
    CLUSTER,
    Barrier,
    barrier_of,
    indexes_registers,
    is_callee,
    is_unknown,
    is_vector_data,
)
from wavepass_cluster_barrier.pairing.vector import is_tracked


class RegisterAccesses:
    def __init__(self, function: Function, module: Module, reachable: Collection[Block]) -> None:
        self._module = module
        self._unreached = [each for block in function.blocks if block not in reachable for each in block.instructions]
        self.spills = Spills(function)

    def is_opaque(self, instruction: Instruction) -> bool:
        return is_unknown(instruction) or (instruction.flow is Flow.CALL and self._may_call_barriers)

    def spill(self, instruction: Instruction) -> tuple[str, str] | None:
        """Where a spill or a reload copies from, and to."""
        if instruction.opcode == "v_writelane_b32" and (slots := self.spills.saved(instruction)):
            return "".join(instruction.operands[1].registers), slots[0]
        if instruction.opcode == "v_readlane_b32" and (slots := self.spills.reloaded(instruction)):
            return slots[0], "".join(instruction.writes)
        return None

    def inputs(self, instruction: Instruction) -> tuple[str, ...]:
        if spill := self.spill(instruction):
            return spill[:1]
        if instruction.flow is Flow.CALL or instruction.is_opaque or not is_tracked(instruction):
            return ()
        if instruction.unit in (Unit.SALU, Unit.SCALAR_MEMORY):
            return instruction.reads
        return instruction.reads + tuple(filter(is_vector, instruction.writes))

    def outputs(self, instruction: Instruction, live: Collection[str]) -> tuple[str, ...]:
        """Those of `live` that it changes."""
        written = instruction.writes
        if is_vector_data(instruction):
            return tuple(sorted(filter(is_vector, live)))
        if indexes_registers(instruction):
            bank = instruction.opcode[0]
            return tuple(sorted(name for name in live if name in written or (name[0] == bank and name[1].isdigit())))
        if instruction.flow is Flow.CALL:
            if self._subroutine_writes is None:
                return tuple(sorted(name for name in live if not name.startswith(("ttmp", "exec"))))
            written += self._subroutine_writes
        spill = self.spill(instruction)
        written += spill[1:] if spill else tuple(slot for name in written for slot in self.spills.held_in(name))
        return tuple(name for name in written if name in live)

    @cached_property
    def _subroutine_writes(self) -> tuple[str, ...] | None:
        """TensileLite's subroutines lie in the kernel, where no branch leads. None if the callee is elsewhere."""
        code = self._unreached
        returns = any(each.flow is Flow.JUMP and each.target is None for each in code)
        is_known = returns and not any(each.is_opaque or each.flow is Flow.CALL for each in code)
        return tuple(dict.fromkeys(name for each in code for name in each.writes)) if is_known else None

    @cached_property
    def _may_call_barriers(self) -> bool:
        callees = filter(is_callee, self._module.functions)
        elsewhere = (instruction for callee in callees for instruction in callee.instructions)
        return any(barrier_of(each) or is_unknown(each) for each in self._unreached) or any(
            barrier_of(each) in (*CLUSTER, Barrier.INDIRECT) or is_unknown(each) for each in elsewhere
        )
