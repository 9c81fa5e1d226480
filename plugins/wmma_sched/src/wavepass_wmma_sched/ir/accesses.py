"""Which instructions must keep their order for the sake of memory.

Each reads and writes some *places*, and two keep their order if one writes a place that the other touches. A fence, a
barrier or a wait writes the places that it orders. A queue is a place too, where a wait counts what is in it.
"""

import enum
import re
from collections.abc import Iterable

import attrs

from wavepass import llvm
from wavepass.llvm import Function, Instruction, Symbols
from wavepass.targets import Counter, Counters, Ordering


class Place(enum.IntFlag):
    NONE = 0
    LDS = enum.auto()
    GLOBAL = enum.auto()
    PRIVATE = enum.auto()
    COPY_QUEUE = enum.auto()
    LDS_QUEUE = enum.auto()
    PHASE = enum.auto()
    """Which barriers and waits have been passed. Whatever its fences say, a program may use one to order stores."""
    ALL = LDS | GLOBAL | PRIVATE | COPY_QUEUE | LDS_QUEUE | PHASE


COPY = re.compile(r"@llvm\.amdgcn\.[\w.]*load\.[\w.]*\blds\b")
MARK, MARK_WAIT = "@llvm.amdgcn.asyncmark", "@llvm.amdgcn.wait.asyncmark"
BARRIER = "@llvm.amdgcn.s.barrier"
WAIT = "@llvm.amdgcn.s.wait"
MARKED_ACCESS = re.compile(r"\b(?:load|store) (?:atomic|volatile)\b")

_COPY_WAIT = re.compile(r"@llvm\.amdgcn\.(?:wait\.asyncmark|s\.wait\.(?:async|tensor)cnt)$")
_PLAIN_ACCESS = re.compile(
    r"@llvm\.amdgcn\.(?:(?:raw|struct)\.ptr\.buffer\.(load|store)|(?:ds|global)\.(?:read|load)\.tr)"
)
_WRITES_GLOBAL_LATER = re.compile(r"@llvm\.amdgcn\.[\w.]*store\.[\w.]*\blds\b")
_SPACES = {1: Place.GLOBAL, 3: Place.LDS, 4: Place.GLOBAL, 5: Place.PRIVATE, 7: Place.GLOBAL, 8: Place.GLOBAL}
_ANY_MEMORY = Place.LDS | Place.GLOBAL | Place.PRIVATE


@attrs.frozen
class Access:
    ordering: Ordering
    reads: int = 0
    writes: int = 0
    scopes: frozenset[str] = frozenset()
    apart_from: frozenset[str] = frozenset()
    """Its `!noalias` scopes."""

    def conflicts(self, other: "Access") -> bool:
        shared = self.writes & (other.reads | other.writes) | self.reads & other.writes
        if (self.scopes and self.scopes <= other.apart_from) or (other.scopes and other.scopes <= self.apart_from):
            shared &= ~int(_ANY_MEMORY)
        return bool(shared)


NO_ACCESS = Access(Ordering.REGISTERS)
_FULL_BARRIER = Access(Ordering.BARRIER, writes=int(Place.ALL))


class Accesses:
    """Those of one function. A counted wait anywhere in it fixes the order of what it counts."""

    def __init__(self, function: Function, counters: Counters, *, reads_are_stable: bool = False) -> None:
        self._symbols, self._reads_are_stable = function.symbols, reads_are_stable
        calls = [each for block in function.blocks for each in block.instructions if each.opcode == "call"]
        waits = [wait for each in calls if WAIT in each.text for wait in waits_of(each, counters)]
        counted = {counter for counter, outstanding in waits if outstanding}
        by_hand = any("asm" in each.text and "s_wait" in each.callee for each in calls)
        self._counts_global = by_hand or bool(counted & {Counter.VM, Counter.LOAD, Counter.STORE})
        self._counts_lds = by_hand or bool(counted & {Counter.LGKM, Counter.DS})
        self._has_late_stores = any(".lds" in each.text and _WRITES_GLOBAL_LATER.match(each.callee) for each in calls)

    def of(self, instruction: Instruction) -> Access:
        effects, callee = llvm.effects_of(instruction, self._symbols), instruction.callee
        if COPY.match(callee) and not is_volatile(instruction):
            return self._scoped(instruction, Ordering.BARRIER, Place.GLOBAL, Place.LDS | Place.COPY_QUEUE)
        if callee == MARK:
            return Access(Ordering.BARRIER, writes=int(Place.COPY_QUEUE))
        if self._is_local_fence(instruction) or (_COPY_WAIT.match(callee) and not self._has_late_stores):
            return Access(Ordering.BARRIER, int(Place.GLOBAL), int(Place.LDS | Place.COPY_QUEUE | Place.PHASE))
        is_harmless = callee.startswith(("asm", "@llvm.assume")) and not effects.is_ordered
        if is_harmless or not (effects.reads or effects.writes or effects.is_ordered):
            return NO_ACCESS
        plain = _PLAIN_ACCESS.match(callee)
        if effects.is_ordered or not (instruction.pointer or plain) or is_volatile(instruction):
            return _FULL_BARRIER
        pointer = instruction.pointer or next(each for each in instruction.operands if each.type.startswith("ptr"))
        place = _SPACES.get(llvm.address_space(pointer.type) or 0, _ANY_MEMORY)
        queues = Place.COPY_QUEUE if self._counts_global and place != Place.LDS else Place.NONE
        queues |= Place.LDS_QUEUE if self._counts_lds and place & Place.LDS else Place.NONE
        if instruction.opcode == "store" or (plain and plain[1] == "store"):
            return self._scoped(instruction, Ordering.STORE, Place.NONE, place | queues)
        phase = Place.PHASE if place & Place.GLOBAL and not self._reads_are_stable else Place.NONE
        return self._scoped(instruction, Ordering.LOAD, place | phase, queues)

    def of_barrier(self, group: Iterable[Instruction]) -> Access:
        """A barrier orders what its fences say. With none, it is taken to order everything."""
        fences = {self.of(each) for each in group if each.opcode == "fence"}
        return fences.pop() if len(fences) == 1 else _FULL_BARRIER

    def _scoped(self, instruction: Instruction, ordering: Ordering, reads: Place, writes: Place) -> Access:
        lists = (instruction.attachments.get(kind, "") for kind in ("!alias.scope", "!noalias"))
        return Access(ordering, int(reads), int(writes), *(frozenset(self._symbols.node(each)) for each in lists))

    def _is_local_fence(self, instruction: Instruction) -> bool:
        tags = self._symbols.node(instruction.attachments.get("!mmra", "")) if instruction.opcode == "fence" else []
        return tags in (['!"amdgpu-synchronize-as"', '!"local"'], ['!"amdgpu-as"', '!"local"'])


def waits_of(call: Instruction, counters: Counters) -> list[tuple[Counter, int]]:
    count = llvm.integer(call.operands[0].value) if call.callee.startswith(WAIT) and call.operands else None
    mnemonic = call.callee.removeprefix("@llvm.amdgcn.").replace(".", "_")
    return [] if count is None else counters.waits(mnemonic, count & 0xFFFF)


def awaits_lds(instruction: Instruction, symbols: Symbols) -> bool:
    """Whether it is a fence that LLVM turns into a wait for the wave's LDS accesses."""
    if instruction.opcode != "fence" or re.search(r'"(?:wavefront|singlethread)|one-as|\bacquire', instruction.code):
        return False
    tags = symbols.node(instruction.attachments.get("!mmra", ""))
    return not tags or '!"local"' in tags


def is_volatile(call: Instruction) -> bool:
    """The top bit of the last argument, which is the cache policy."""
    policy = llvm.integer(call.operands[-1].value) if call.opcode == "call" and call.operands else None
    return policy is not None and not 0 <= policy < 1 << 31
