"""A guess at the machine instructions that LLVM will select, as the timing model sees them.

A wrong guess costs speed only: nothing that is legal or not depends on it.
"""

import re

from wavepass import llvm
from wavepass.llvm import Instruction
from wavepass.machine import Operation, operation_of
from wavepass.targets import Ordering, Timing, Unit, opcode_of
from wavepass_wmma_sched.ir.accesses import COPY, Access, Place
from wavepass_wmma_sched.ir.selection import MATRIX
from wavepass_wmma_sched.ir.wiring import WORD, Wiring

_FORMATS = ("fp8", "bf8", "fp6", "bf6", "fp4")
_FREE = ("trunc", "zext", "ptrtoint", "inttoptr", "freeze", "fneg", "extractvalue", "insertvalue", "addrspacecast")
_FREE_CALLS = ("@llvm.assume", "@llvm.fabs")
_PACKED = ("fadd", "fsub", "fmul")
_TRANSCENDENTAL = re.compile(r"@llvm\.(?:amdgcn\.)?(?:exp2?|log2?|rcp|rsq|sqrt|sin|cos|tanh)\.")
_THROUGH_LDS = ("@llvm.amdgcn.ds.",)
_WIDEST_ACCESS = 16  # bytes; LLVM splits a wider access into several
_DIVISION_STEPS = 10  # the instructions that an exact f32 division expands to


class Lowering:
    def __init__(self, wiring: Wiring, timing: Timing) -> None:
        self._wiring, self._timing = wiring, timing

    def named(self, mnemonic: str, count: int = 1, *, is_narrow: bool = False) -> Operation:
        """So many of one instruction in a row."""
        operation = operation_of(opcode_of(mnemonic), self._timing, is_narrow=is_narrow)
        if count != 1:
            operation.latency += max(0, count - 1) * operation.issue_cycles
            operation.issue_cycles *= count
            operation.valu_cycles *= count
            operation.busy *= count
            operation.size *= count
        return operation

    def of_access(self, group: list[Instruction], access: Access) -> Operation:
        """One load, store or copy, or several that LLVM will merge."""
        first, size = group[0], self._wiring.size
        if COPY.match(first.callee):
            return self._copy(first)
        is_store = first.type == "void"
        total = sum(size(each.operands[0].type if is_store and each.operands else each.type) for each in group)
        space = "global" if (access.reads | access.writes) & Place.GLOBAL else "ds"
        bits = 8 * min(_WIDEST_ACCESS, max(WORD, total))
        verb = "load" if access.ordering is Ordering.LOAD else "store"
        return self.named(f"{space}_{verb}_b{bits}", -(-total // _WIDEST_ACCESS))

    def of_computation(self, instruction: Instruction, *, is_scalar: bool) -> Operation:
        opcode, callee = instruction.opcode, instruction.callee
        if MATRIX.match(callee):
            return self._matrix(instruction)
        if opcode in _FREE or callee.startswith(_FREE_CALLS):
            return self.named("s_mov_b32", 0)
        if is_scalar:
            # An address takes an instruction for each word, and a buffer resource one for each that changes.
            return self.named("s_add_i32", min(3, -(-self._wiring.size(instruction.type) // WORD)))
        lanes = llvm.vector_shape(instruction.type)[0]
        words = -(-self._wiring.size(instruction.type) // WORD)
        if callee.startswith(_THROUGH_LDS):
            return self.named("ds_bpermute_b32")
        if _TRANSCENDENTAL.match(callee):
            return self.named("v_exp_f32", lanes)
        if opcode in ("getelementptr", "add", "sub", "shl") and words == 2 * lanes:
            return self.named("v_lshl_add_u64", lanes)
        if opcode in _PACKED and words == lanes > 1 and self._packs_beside_matrix():
            return self.named("v_add_f32", -(-words // 2))
        count = 1 if opcode == "sext" or "permlane" in callee else self._wiring.permutes.get(instruction.name, words)
        return self.named("v_add_f32", count * (_DIVISION_STEPS if opcode == "fdiv" else 1))

    def _packs_beside_matrix(self) -> bool:
        """Where a packed instruction would wait for the matrix pipe, LLVM takes it apart."""
        return not self.named("v_pk_mul_f32").excludes_matrix

    def _matrix(self, call: Instruction) -> Operation:
        mnemonic = "v_" + re.sub(r"\.v\d.*", "", call.callee.removeprefix("@llvm.amdgcn.")).replace(".", "_")
        codes = [llvm.integer(each.value) for each in call.operands if each.type == "i32"][:2]
        narrow = [_FORMATS.index(name) for name in self._timing.narrow_formats]
        return self.named(mnemonic, is_narrow="f8f6f4" in mnemonic and all(code in narrow for code in codes))

    def _copy(self, call: Instruction) -> Operation:
        if ".tensor." in call.callee:
            return self.named("tensor_load_to_lds")
        if bits := re.search(r"\.b(\d+)$", call.callee):
            return self.named(f"global_load_async_to_lds_b{bits[1]}")
        operation = self.named(f"buffer_load_b{8 * (llvm.integer(call.operands[2].value) or WORD)}")
        if ".async." in call.callee:
            operation.unit = Unit.ASYNC
        # The LDS address goes into M0 first, and a nop follows that.
        operation.issue_cycles *= 3
        return operation
