"""In what two builds of one module differ, apart from what scheduling and register allocation may change.

Each build is reduced to named traits: descriptor fields, metadata, and for each function its entry sequence, its
workarounds and its floating-point operations. A field that this file has never heard of is compared too.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import takewhile

import wavepass
from wavepass import Registry, asm
from wavepass.ir import ControlFlow

Traits = dict[str, str]

_ALLOCATED = re.compile(
    r"\.amdhsa_(next_free_[sv]gpr|accum_offset|reserve_vcc|inst_pref_size)|\.[sva]gpr_(spill_)?count"
    r"|\.(amdhsa_)?private_segment_fixed_size"
)
_SCRATCH_SWITCH = re.compile(r"\.amdhsa_(enable_private_segment|system_sgpr_private_segment_wavefront_offset)")
_ENTRY = re.compile(r"s_setreg|v_nop|global_(prefetch|wb)|s_mov_b64 s\[64:65\], 0$")
_WITH_OPERANDS = re.compile(r"s_(monitor_sleep|sleep$|denorm_mode|round_mode|trap|sethalt)")
_SYNCHRONISING = re.compile(r"s_(barrier|wakeup)|(global|buffer)_(wb|inv|gl\d_inv)|s_dcache")
_ARITHMETIC = re.compile(
    r"[vs]_(?:dual_)?(pk_)?(add|sub|mul|fma|mad|mac|div_[a-z]+|rcp|rsq|sqrt|exp|log|sin|cos|tanh|dot\d|s_[a-z]+)"
    r"\w*?_(b?f(?:16|32|64))(?![a-z\d])"
)
_SAME_ROUNDING = {"sub": "add", "mac": "mad"}


def differences(direct: str, ours: str, registry: Registry) -> dict[str, str]:
    """By trait, a phrase for each way in which the assembly `ours` departs from the direct build's."""
    expected, actual = _traits(direct, registry), _traits(ours, registry)
    return {
        trait: f"{trait}: {_brief(actual.get(trait))} against {_brief(expected.get(trait))}"
        for trait in expected | actual
        if actual.get(trait) != expected.get(trait)
        # More waits and cache operations are safe: LLVM 22 can read only fences that cover every address space.
        and not (trait.endswith(" in use") and trait not in expected)
    }


def _brief(value: str | None) -> str:
    return "none" if not value else value if len(value) < 200 else f"{value[:200]}..."


def _traits(text: str, registry: Registry) -> Traits:
    functions = list(wavepass.parse(text, "asm", registry=registry).functions)
    traits = dict(_descriptors(text, {each.name: each.kernel for each in functions})) | dict(_metadata(text))
    for function in functions:
        traits |= {f"{function.name}'s {trait}": value for trait, value in _code(function)}
    return traits


def _descriptors(text: str, kernels: Mapping[str, asm.Kernel]) -> Iterator[tuple[str, str]]:
    """Where a kernel calls, one LLVM writes a field as an expression and another as its value."""
    yield from re.findall(r"^\t(\.amdgcn_target|\.amdhsa_code_object_version) (.*)", text, re.MULTILINE)
    for kernel, body in re.findall(r"^\t\.amdhsa_kernel (.*)\n((?:\t\t.*\n)*)", text, re.MULTILINE):
        for field, value in re.findall(r"(\S+) (.*)", body):
            if not _ALLOCATED.fullmatch(field) and not _SCRATCH_SWITCH.fullmatch(field):
                number = kernels.get(kernel.strip('"'), asm.Kernel()).descriptor.get(field)
                yield f"{kernel}'s {field}", value if number is None else str(number)


def _metadata(text: str) -> Iterator[tuple[str, str]]:
    """LLVM prints YAML in one layout, so indentation tells kernels, their fields and their arguments apart."""
    yaml = text.partition("\t.amdgpu_metadata\n")[2].partition("\t.end_amdgpu_metadata")[0]
    for key, value in re.findall(r"^(amdhsa\.\w+):(.*\n(?: .*\n)*)", yaml, re.MULTILINE):
        if key != "amdhsa.kernels":
            yield key, " ".join(value.split())
            continue
        for entry in re.split(r"^  - ", value, flags=re.MULTILINE)[1:]:
            fields = dict(re.findall(r"^    (\.\w+):(.*\n(?:     .*\n)*)", f"    {entry}", re.MULTILINE))
            kernel = fields[".name"].strip()
            for argument in re.split(r"^ +- ", fields.pop(".args", ""), flags=re.MULTILINE)[1:]:
                offset = "".join(re.findall(r"\.offset: +(\d+)", argument))
                yield f"{kernel}'s argument at {offset}", " ".join(argument.split())
            for field, content in fields.items():
                if not _ALLOCATED.fullmatch(field):
                    yield f"{kernel}'s {field}", " ".join(content.split())


def _code(function: asm.Function) -> Iterator[tuple[str, str]]:
    instructions = function.instructions
    yield "entry sequence", "; ".join(map(_spelling, _entry(function, instructions)))
    yield "SGPRs beyond its count", _uncounted_sgprs(function.kernel, instructions)
    yield "tensor operations with no wait between them", _unwaited_tensor_operations(function)
    for instruction in instructions:
        if _WITH_OPERANDS.match(instruction.opcode):
            yield f"'{_spelling(instruction)}'", "present"
        elif _SYNCHRONISING.match(instruction.opcode):
            yield f"{instruction.opcode} in use", "present"
    yield from ((f"count of {name}", str(count)) for name, count in _arithmetic(instructions).items())


def _spelling(instruction: asm.Instruction) -> str:
    return f"{instruction.opcode} {instruction.arguments}".strip()


def _entry(function: asm.Function, instructions: list[asm.Instruction]) -> list[asm.Instruction]:
    """The workarounds at the top, and the loads for firmware that does not preload arguments, which end in padding."""
    header = re.search(r"\ts_branch .*\n(?:(?!\t[a-z]).*\n)*?\t\.p2align\s+8\n", "".join(map(str, function.blocks)))
    start = next(at for at, each in enumerate(instructions, 1) if each.opcode == "s_branch") if header else 0
    loads = [each for each in instructions[:start] if each.opcode != "s_branch"]
    return [*loads, *takewhile(lambda each: _ENTRY.match(_spelling(each)), instructions[start:])]


def _uncounted_sgprs(kernel: asm.Kernel, instructions: list[asm.Instruction]) -> str:
    named = {int(last) for each in instructions for last in re.findall(r"\bs(?:\[\d+:)?(\d+)\b", each.arguments)}
    return " ".join(f"s{number}" for number in sorted(named) if kernel.sgprs is not None and number >= kernel.sgprs)


def _unwaited_tensor_operations(function: asm.Function) -> str:
    """Whether some path leads from one tensor operation to the next without a wait for the tensor counter."""
    successors = ControlFlow.of(function).successors
    marks = {
        block: "".join("T" if each.opcode.startswith("tensor_") else "W" for each in block.instructions
                       if "tensor" in each.opcode)
        for block in function.blocks
    }  # fmt: skip
    reached = [after for block, own in marks.items() if own.endswith("T") for after in successors[block]]
    for block in reached:  # grows through the blocks that have neither
        reached += [] if marks[block] else [after for after in successors[block] if after not in reached]
    is_unbounded = any("TT" in own for own in marks.values()) or any(marks[block][:1] == "T" for block in reached)
    return "present" if is_unbounded else ""


def _arithmetic(instructions: list[asm.Instruction]) -> Counter[str]:
    """The operations that round, by lane. Packing, dual issue, encoding and unit do not change a result."""
    counts: Counter[str] = Counter()
    for instruction in instructions:
        if re.match(r"v_(s?wmma|s?mfma)", instruction.opcode):
            counts["matrix instructions"] += 1
            continue
        for is_packed, name, width in _ARITHMETIC.findall(instruction.text.partition(";")[0]):
            counts[f"{width} {_SAME_ROUNDING.get(name, name.removeprefix('s_'))}"] += 2 if is_packed else 1
    return counts
