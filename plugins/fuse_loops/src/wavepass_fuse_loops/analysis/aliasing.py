"""Which memory a pointer may reach, and whether two pointers may reach the same."""

import re
from collections import defaultdict
from typing import Literal

import attrs

from wavepass import llvm
from wavepass.llvm import Instruction, Operand

# Constant memory and buffers are views of global memory. A generic pointer may reach any kind.
_KINDS = {
    1: "global",
    2: "region",
    3: "lds",
    4: "global",
    5: "private",
    6: "global",
    7: "global",
    8: "global",
    9: "global",
}
_CONSTANT_SPACES = (4, 6)
_KEEPS_OBJECT = ("@llvm.amdgcn.make.buffer.rsrc", "@llvm.ptrmask")
_ACCESSES = ("@llvm.memcpy", "@llvm.memmove", "@llvm.memset.p", "@llvm.lifetime", "@llvm.amdgcn.raw.ptr.buffer.load")
_GLOBAL_IN_CONSTANT = re.compile(r'(?:(?:getelementptr|addrspacecast)\b[^@]*)?(@(?:"[^"]*"|[-\w$.]+))[^@]*')
_VARIABLE = re.compile(r"[^@\"]*?\b(?:global|constant) ")
_SCOPE_DECLARATION = "@llvm.experimental.noalias.scope.decl"


@attrs.frozen
class Origin:
    """Where a pointer comes from."""

    source: Literal["noalias", "argument", "global", "alloca", "unknown", "any"]
    """An `unknown` pointer, such as one loaded from memory, reaches only what has escaped. `any` has no limit."""
    name: str = ""
    kind: str = ""
    """The kind of memory; empty if it may be any."""
    may_escape: bool = True
    is_constant: bool = False

    def may_meet(self, other: "Origin") -> bool:
        if self.kind and other.kind and self.kind != other.kind:
            return False
        if "any" in (self.source, other.source):
            return True
        if "unknown" in (self.source, other.source):
            return self.may_escape and other.may_escape
        if (self.source, self.name) == (other.source, other.name):
            return True
        return {self.source, other.source} in ({"argument"}, {"argument", "global"})


@attrs.frozen(cache_hash=True)
class Region:
    origins: frozenset[Origin]
    scopes: frozenset[frozenset[str]] = frozenset()
    """Its `!alias.scope` list, as one set for each domain."""
    excluded: frozenset[str] = frozenset()
    """Its `!noalias` list."""

    def may_meet(self, other: "Region") -> bool:
        if any(scopes <= two.excluded for one, two in ((self, other), (other, self)) for scopes in one.scopes):
            return False
        return any(mine.may_meet(theirs) for mine in self.origins for theirs in other.origins)

    @property
    def shared(self) -> "Region":
        """What of it another work-item may write. Alias scopes speak of one work-item only."""
        return Region(frozenset(each for each in self.origins if each.kind != "private" and not each.is_constant))


ANYWHERE = Region(frozenset({Origin("any")}))


class Aliasing:
    def __init__(self, editor: llvm.Editor, structure: llvm.Structure) -> None:
        self._editor, self._symbols = editor, editor.symbols
        self._has_amdgpu_spaces = editor.symbols.triple.startswith("amdg") or not editor.symbols.triple
        self._origins: dict[Operand, frozenset[Origin]] = {}
        self._escaping: dict[str, bool] = {}
        self._declared_at: defaultdict[str, list[int]] = defaultdict(list)
        for block in structure.flow.order:
            loop = structure.loops.innermost(block)
            for call in block.instructions:
                if call.opcode == "call" and call.callee == _SCOPE_DECLARATION:
                    for scope in (scope for each in call.operands for scope in self._symbols.node(each.value)):
                        self._declared_at[scope].append(loop.depth if loop else 0)
        self._depths = {depth for depths in self._declared_at.values() for depth in depths}

    def region(self, pointer: Operand, access: Instruction, depth: int) -> Region:
        """What `access` reaches through `pointer`, for comparison with code in the same loop of that `depth`."""
        attachments = access.attachments
        domains = defaultdict(set)
        for scope in self._symbols.node(attachments.get("!alias.scope", "")):
            domains[tuple(self._symbols.node(scope)[1:2])].add(scope)
        scopes = (frozenset(each) for each in domains.values() if all(self._holds(scope, depth) for scope in each))
        excluded = (scope for scope in self._symbols.node(attachments.get("!noalias", "")) if self._holds(scope, depth))
        origins, kind = self._origins_of(pointer), self._kind(pointer.type)
        if kind and not all(origin.kind for origin in origins):
            origins = frozenset(attrs.evolve(origin, kind=kind) for origin in origins)
        return Region(origins, frozenset(scopes), frozenset(excluded))

    def scope_depth(self, depth: int) -> int:
        """The least depth at which `region` answers as it does at `depth`."""
        return max((each for each in self._depths if each <= depth), default=0)

    def _holds(self, scope: str, depth: int) -> bool:
        """A scope begins anew each time that a declaration of it runs."""
        depths = self._declared_at.get(scope, [0])
        return len(depths) == 1 and depths[0] <= depth

    def _origins_of(self, pointer: Operand) -> frozenset[Origin]:
        found: set[Origin] = set()
        seen, pending, chain = {pointer.value}, [pointer], [pointer]
        is_straight = True
        while pending:
            operand = pending.pop()
            if operand in self._origins:
                found |= self._origins[operand]
            elif sources := self._sources(operand.value):
                # Until the walk first forks, every pointer on it has the origins that it will find.
                is_straight = is_straight and len(sources) == 1
                chain += sources if is_straight else ()
                pending += (source for source in sources if source.value not in seen)
                seen.update(source.value for source in sources)
            elif operand.value != "poison":
                found.add(self._origin(operand))
        origins = frozenset(found)
        self._origins.update(dict.fromkeys(chain, origins))
        return origins

    def _sources(self, pointer: str) -> tuple[Operand, ...]:
        definition = self._editor.definition(pointer)
        if not definition or not definition.is_understood:
            return ()
        if definition.opcode in ("getelementptr", "addrspacecast") or definition.callee.startswith(_KEEPS_OBJECT):
            return definition.operands[:1]
        return {"phi": definition.operands[::2], "select": definition.operands[1:]}.get(definition.opcode, ())

    def _origin(self, pointer: Operand) -> Origin:
        kind = self._kind(pointer.type)
        is_constant = bool(kind) and llvm.address_space(pointer.type) in _CONSTANT_SPACES
        if argument := self._editor.arguments.get(pointer.value):
            words = argument.attributes.split()
            if "noalias" not in words:
                return Origin("argument", pointer.value, kind, is_constant=is_constant)
            return Origin(
                "noalias", pointer.value, kind, self._escapes(pointer.value), is_constant or "readonly" in words
            )
        if (definition := self._editor.definition(pointer.value)) and definition.opcode == "alloca":
            return Origin("alloca", pointer.value, kind, self._escapes(pointer.value))
        named = _GLOBAL_IN_CONSTANT.fullmatch(pointer.value)
        if named and (variable := _VARIABLE.match(self._symbols.globals.get(named[1], ""))):
            # All LDS variables that are only declared start at one address: that of the launch's dynamic LDS.
            is_dynamic = "addrspace(3)" in variable[0] and "external" in variable[0]
            return Origin("global", "" if is_dynamic else named[1], kind, is_constant=is_constant)
        return Origin("unknown", kind=kind, is_constant=is_constant)

    def _escapes(self, root: str) -> bool:
        """Whether a pointer based on `root` may be made in a way that `_sources` cannot trace.

        `captures(none)` does not say: it allows copies that end with the call.
        """
        if root not in self._escaping:
            self._escaping[root] = self._finds_escape(root)
        return self._escaping[root]

    def _finds_escape(self, root: str) -> bool:
        seen, pending = {root}, [root]
        while pending:
            value = pending.pop()
            for user in self._editor.users(value):
                if any(source.value == value for source in self._sources(user.name)):
                    pending += {user.name} - seen
                    seen.add(user.name)
                elif not _only_accesses(user, value):
                    return True
        return False

    def _kind(self, type: str) -> str:
        return _KINDS.get(llvm.address_space(type) or 0, "") if self._has_amdgpu_spaces else ""


def _only_accesses(user: Instruction, pointer: str) -> bool:
    if user.opcode == "store" and user.is_understood:
        return user.operands[0].value != pointer
    return user.opcode in ("load", "icmp") or user.callee.startswith(_ACCESSES)
