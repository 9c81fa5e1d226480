"""What an instruction may do beside computing its result."""

import re
from collections.abc import Mapping

import attrs

from wavepass.llvm.layout import integer_width
from wavepass.llvm.nodes import Instruction
from wavepass.llvm.symbols import Symbols
from wavepass.llvm.syntax import integer

# LLVM knows an intrinsic's attributes whatever the file says, and hand-written files often say nothing.
_CROSS_LANE = re.compile(
    r"@llvm\.amdgcn\.(?:[sm]?mfmac?|s?wmmac?|readfirstlane|readlane|writelane|permlane\w*|update\.dpp|mov\.dpp8?|"
    r"ballot|icmp|fcmp|ds\.(?:swizzle|b?permute)|wave\.reduce|set\.inactive)\b"
)
_PLAIN = re.compile(
    r"@llvm\.(?:[su](?:min|max)|abs|fabs|fma|fmuladd|sqrt|(?:min|max)(?:num|imum)|copysign|floor|ceil|trunc|rint|"
    r"round|exp2?|log2?|sin|cos|pow|ldexp|fsh[lr]|ct(?:pop|lz|tz)|bswap|bitreverse|[su](?:add|sub|mul)|expect|"
    r"vector\.reduce|dbg|amdgcn\.(?:rcp|rsq|exp2|make\.buffer\.rsrc))\b"
)
_POSITION = re.compile(
    r"@llvm\.amdgcn\.(?:(?:workitem|workgroup|wave)\.id|mbcnt|(?:dispatch|implicitarg|kernarg\.segment)\.ptr)\b"
)
_HINTS = ("@llvm.assume", "@llvm.experimental.noalias.scope.decl")
_NEVER_RETURNS = re.compile(r"@llvm\.(?:\w*trap|amdgcn\.(?:endpgm|kill|s\.sethalt|s\.sendmsghalt)|experimental\.deopt)")
_DIVISIONS = ("udiv", "sdiv", "urem", "srem")


@attrs.frozen
class Effects:
    reads: bool = False
    writes: bool = False
    reach: str = "any"
    """The memory that it reads or writes: `any`, that of its pointer `arguments`, or `inaccessible` to the IR."""
    is_ordered: bool = False
    """Volatile, atomic, a fence, or inline assembly with side effects."""
    is_convergent: bool = False
    will_return: bool = True
    """Control always goes on to the next instruction."""
    is_speculatable: bool = False
    """It is harmless to run where the original would not have."""
    can_duplicate: bool = True


_NONE = Effects(is_speculatable=True)
_UNKNOWN = Effects(True, True, is_ordered=True, is_convergent=True, will_return=False, can_duplicate=False)


def effects_of(instruction: Instruction, symbols: Symbols) -> Effects:
    """An instruction that is not understood has every effect."""
    opcode = instruction.opcode
    if not instruction.is_understood:
        return _UNKNOWN
    if opcode == "call":
        return _call_effects(instruction, symbols.call_attributes(instruction))
    if opcode in ("load", "store"):
        is_ordered = "volatile" in instruction.flags or "atomic" in instruction.flags
        return Effects(opcode == "load", opcode == "store", "arguments", is_ordered)
    if opcode in ("atomicrmw", "cmpxchg", "fence"):
        return Effects(True, True, "any" if opcode == "fence" else "arguments", is_ordered=True)
    if opcode in _DIVISIONS:
        divisor, width = integer(instruction.operands[1].value), integer_width(instruction.type)
        # Zero traps, and so does -1 under the most negative dividend.
        return Effects(is_speculatable=bool(divisor and width and 0 < divisor % 2**width < 2**width - 1))
    return Effects() if opcode in ("phi", "alloca", "br", "switch", "ret", "unreachable") else _NONE


def is_plain_function(callee: str) -> bool:
    """Whether this is an intrinsic whose result depends on its arguments alone."""
    return _PLAIN.match(callee) is not None


def _call_effects(call: Instruction, attributes: Mapping[str, str]) -> Effects:
    callee = call.callee
    is_intrinsic, is_assembly = callee.startswith("@llvm."), callee.startswith("asm")
    is_cross_lane = _CROSS_LANE.match(callee) is not None
    has_token = '"convergencectrl"' in call.decoded.suffix or callee.startswith("@llvm.experimental.convergence")
    if is_plain_function(callee) or _POSITION.match(callee):
        return _NONE
    if callee in _HINTS:
        return Effects(writes=True, reach="inaccessible")
    reads, writes, reach = (False, False, "any") if is_cross_lane else _memory(attributes)
    is_undescribed = is_intrinsic and "nounwind" not in attributes
    is_volatile = callee.startswith("@llvm.mem") and any(str(each) == "i1 true" for each in call.operands)
    is_ordered = is_volatile or (is_assembly and "sideeffect" in callee.partition('"')[0])
    if is_intrinsic:
        will_return = "noreturn" not in attributes and not _NEVER_RETURNS.match(callee)
    else:
        will_return = "willreturn" in attributes and "nounwind" in attributes
    is_convergent = "convergent" in attributes or is_cross_lane or has_token
    is_convergent |= callee.startswith("@llvm.amdgcn.") and (is_undescribed or "barrier" in callee)
    return Effects(
        reads,
        writes,
        reach,
        is_ordered,
        is_convergent,
        will_return,
        is_speculatable="speculatable" in attributes and not is_convergent,
        can_duplicate="noduplicate" not in attributes,
    )


def _memory(attributes: Mapping[str, str]) -> tuple[bool, bool, str]:
    """Read `memory(read, argmem: readwrite)`, or the older spellings."""
    if "memory" not in attributes:
        is_free = "readnone" in attributes
        reads, writes = not (is_free or "writeonly" in attributes), not (is_free or "readonly" in attributes)
        return reads, writes, "arguments" if "argmemonly" in attributes else "any"
    entries = (entry.rpartition(":") for entry in attributes["memory"].split(","))
    accesses = {place.strip(): access.strip() for place, _, access in entries if access.strip() != "none"}
    reach = {"argmem": "arguments", "inaccessiblemem": "inaccessible"}.get(",".join(accesses), "any")
    kinds = set(accesses.values())
    return bool(kinds - {"write"}), bool(kinds - {"read"}), reach
