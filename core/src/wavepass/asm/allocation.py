"""The registers, LDS and scratch that a kernel's code uses, against what its descriptor allocates."""

import re
from collections.abc import Iterator, Sequence

from wavepass.asm.nodes import Function, Instruction
from wavepass.errors import Diagnostic
from wavepass.extensions import Context
from wavepass.targets import Target, Unit

_FILES = {"v": "VGPRs", "a": "AGPRs", "s": "SGPRs"}
_NO_LDS_ADDRESS = re.compile(r"ds_(b?permute|swizzle|nop|gws|param|direct|bvh)")


def beyond_descriptor(function: Function, context: Context) -> Iterator[Diagnostic]:
    """At the first instruction that passes each limit."""
    assert context.target
    target = function.kernel.runs_on(context.target)
    code = function.instructions
    # A code object's descriptor has only whole blocks of registers.
    yield from _registers(function, code, target, is_exact=context.module.binary is None)
    yield from _lds(function, code, target, context.facts.get("lds_bytes"))
    yield from _scratch(function, code)


def _registers(
    function: Function, code: Sequence[Instruction], target: Target, *, is_exact: bool
) -> Iterator[Diagnostic]:
    named = {name for each in code for operand in each.operands for name in operand.registers if name[1:].isdigit()}
    split = function.kernel.descriptor.get(".amdhsa_accum_offset") or 0
    if shared := sorted(
        int(name[1:]) for name in named if split and name[0] == "a" and f"v{int(name[1:]) + split}" in named
    ):
        vgpr = f"v{shared[0] + split}"
        first = next(each for each in code if any(vgpr in operand.registers for operand in each.operands))
        message = f"{vgpr} and a{shared[0]} are one register, since the descriptor's accum_offset is {split}"
        yield Diagnostic(message, first.line, code="aliased-agprs", severity="warning", notes=first.notes)
    for file, (declared, allocated) in _register_limits(function, target).items():
        highest = max((int(name[1:]) for name in named if name[0] == file), default=-1)
        if highest >= (declared if is_exact else allocated):
            is_error, limit = highest >= allocated, allocated if highest >= allocated else declared
            beyond = {name for name in named if name[0] == file and int(name[1:]) >= limit}
            first = next(each for each in code if any(not beyond.isdisjoint(op.registers) for op in each.operands))
            message = f"the code uses {file}{highest}, and the descriptor declares {declared} {_FILES[file]}"
            message += "" if is_error else "; it works only because the hardware rounds that up"
            yield Diagnostic(
                message,
                first.line,
                code=f"undeclared-{_FILES[file].lower()}",
                severity="error" if is_error else "warning",
                notes=first.notes,
            )


def _register_limits(function: Function, target: Target) -> dict[str, tuple[int, int]]:
    """For each file, the count that is declared and the count that a wave then gets."""
    vgprs, sgprs, split = (
        function.kernel.descriptor.get(f".amdhsa_{name}")
        for name in ("next_free_vgpr", "next_free_sgpr", "accum_offset")
    )
    limits = {} if sgprs is None else {"s": (sgprs, target.allocated_sgprs(sgprs))}
    if vgprs is None:
        return limits
    total = target.allocated_vgprs(vgprs)
    if split is None:
        return limits | {"v": (vgprs, total)}
    # The two files are one block, so a VGPR beyond the split is an AGPR by another name. AMD's own kernels use that.
    return limits | {"v": (vgprs, total), "a": (max(vgprs - split, 0), max(total - split, 0))}


def _lds(function: Function, code: Sequence[Instruction], target: Target, launched: int | None) -> Iterator[Diagnostic]:
    """Only an instruction's own offset is known here, and a launch may add LDS."""
    kernel = function.kernel
    declared = max(kernel.lds_bytes or 0, launched or 0)
    is_compiled = ".sgpr_spill_count" in kernel.metadata
    # A compiler's kernel with no LDS of its own gets it from the launch, and so does one that does not say.
    is_left_open = not declared and (is_compiled or ".amdhsa_group_segment_fixed_size" not in kernel.descriptor)
    if launched is None and ("dynamic_" in kernel.metadata.get(".args", "") or is_left_open):
        return
    allocated = -(-declared // target.lds_granule) * target.lds_granule
    for each in code:
        if (
            each.unit is Unit.LDS
            and not _NO_LDS_ADDRESS.match(each.opcode)
            and (byte := _last_offset(each)) >= allocated
        ):
            is_error = not is_compiled and (launched is not None or declared > 0)
            message = f"{each.mnemonic} reaches LDS byte {byte} or beyond, and the kernel has {declared} bytes"
            message += "" if launched is not None else "; if the launch adds more, give --lds-bytes"
            yield Diagnostic(
                message,
                each.line,
                code="undeclared-lds",
                severity="error" if is_error else "warning",
                notes=each.notes,
            )
            return


def _scratch(function: Function, code: Sequence[Instruction]) -> Iterator[Diagnostic]:
    descriptor = function.kernel.descriptor
    declared = descriptor.get(".amdhsa_private_segment_fixed_size", 0)
    if declared is None or descriptor.get(".amdhsa_uses_dynamic_stack", 0) != 0:
        return
    for each in (each for each in code if each.opcode.startswith("scratch_")):
        is_constant = sum(operand.text.startswith("off") for operand in each.operands) == 2
        if not declared or (is_constant and _last_offset(each) >= declared):
            where = f"scratch byte {_last_offset(each)}" if is_constant else "scratch"
            message = f"{each.mnemonic} reaches {where}, and the descriptor declares {declared} bytes"
            yield Diagnostic(message, each.line, code="undeclared-scratch", notes=each.notes)
            return


def _last_offset(access: Instruction) -> int:
    """In bytes. With two addresses, each offset counts elements."""
    element = 8 if access.opcode.endswith("64") else 4
    unit = element * (64 if re.search(r"st(ride)?64", access.opcode) else 1)
    return max(access.modifier("offset") or 0, *((access.modifier(f"offset{n}") or 0) * unit for n in (0, 1)))
