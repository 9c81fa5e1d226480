"""Operations whose order a wait counter observes.

`s_waitcnt vmcnt(4)` waits for all but the last four operations, so what it guarantees depends on the order in which
they were issued. No address or attribute shows that, so waits and copies are known here by their names.
"""

import enum
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TypeVar

from wavepass import llvm
from wavepass.ir import ControlFlow, Module
from wavepass.llvm import Block, Function, Instruction
from wavepass.targets import Target

_WAIT = re.compile(r"@llvm\.amdgcn\.(?:s\.wait\.?([\w.]*)cnt|wait\.(async)mark)\b")
_COPY = re.compile(r"@llvm\.amdgcn\.(?:.*async|tensor\.|.*load\.(?:to\.)?lds\b)")
# These are counted even where LLVM says that they touch no memory.
_QUEUED = re.compile(r"@llvm\.amdgcn\.(?:ds\.|image\.|.*\bload\b)")
_COPY_COUNTERS = ("async", "tensor")

_ASSEMBLY_WAIT = re.compile(r'\bs_wait_?(\w*?)cnt(?!_depctr)\w*([^;"\n]*)')
_ASSEMBLY_COPY = re.compile(r"async|tensor_|(?:\b|_)lds(?![a-z])")
_ASSEMBLY_DATA = re.compile(r"\.(?:\d?byte|short|word|long|int|quad|inst|fill)(?![a-z])")
_ALL_ZERO = re.compile(r"(?:[\s,&]|null|[a-z]+\(0\)|0x0|0)*")

_Node = TypeVar("_Node")


class _Role(enum.Flag):
    NONE = 0
    ORDERED = enum.auto()
    """A wait, a mark or an asynchronous copy."""
    COUNTS_COPIES = enum.auto()
    COUNTS_ACCESSES = enum.auto()
    """A wait that leaves some plain loads or stores outstanding."""
    ANY = ORDERED | COUNTS_COPIES | COUNTS_ACCESSES


class Calls:
    """The waits and copies that calls lead to, through any number of the module's functions."""

    def __init__(self, module: Module[Function], target: Target | None) -> None:
        self._module, self._target = module, target
        self._roles: dict[str, _Role] = {}

    def role(self, call: Instruction, symbols: llvm.Symbols) -> _Role:
        if (name := _callee(call)) in symbols.defined:
            return self._role_of_body(name)
        return self._own_role(call, symbols)

    def role_of_callers(self, function: Function) -> _Role:
        """What may run after `function` returns."""
        role = _Role.NONE
        if "amdgpu_kernel" not in function.attributes and function.symbols.mentions[f"@{function.name}"] != 1:
            first = self._callers[function.name] | self._callers[""]
            for caller in _closure(first, self._callers.__getitem__):
                role |= self._role_of_body(caller)
        return role

    def _role_of_body(self, name: str) -> _Role:
        if name not in self._roles:
            role = _Role.NONE
            for function in map(self._functions.__getitem__, _closure([name], self._defined_callees)):
                for call in _calls(function.blocks):
                    if _callee(call) not in self._functions:
                        role |= self._own_role(call, function.symbols)
            self._roles[name] = role
        return self._roles[name]

    def _own_role(self, call: Instruction, symbols: llvm.Symbols) -> _Role:
        callee = call.callee
        if callee.startswith("asm"):
            return _assembly_role(callee)
        if wait := _WAIT.match(callee):
            counter = wait[1] or wait[2]
            return _Role.ORDERED if self._leaves_nothing(call, counter) else _counting(counter)
        if callee.startswith("@llvm."):
            return _Role.ORDERED if _COPY.match(callee) else _Role.NONE
        # Code that cannot be seen may hold a wait, unless its attributes rule out that side effect.
        effects = llvm.effects_of(call, symbols)
        return _Role.ANY if effects.writes and effects.reach != "arguments" else _Role.NONE

    def _leaves_nothing(self, wait: Instruction, counter: str | None) -> bool:
        count = llvm.integer(wait.operands[0].value) if wait.operands else None
        if count and not counter and self._target and self._target.counters.fields:
            return not any(left for _, left in self._target.counters.waits("s_waitcnt", count))
        return count == 0

    def _defined_callees(self, name: str) -> Iterable[str]:
        return {_callee(call) for call in _calls(self._functions[name].blocks)} & self._functions.keys()

    @cached_property
    def _functions(self) -> dict[str, Function]:
        return {function.name: function for function in self._module.functions}

    @cached_property
    def _callers(self) -> defaultdict[str, set[str]]:
        """By callee. Those under the empty name call through a pointer or an alias."""
        callers = defaultdict(set)
        for name, function in self._functions.items():
            for call in _calls(function.blocks):
                if not call.callee.startswith("asm"):
                    callers[_callee(call) if _callee(call) in function.symbols.signatures else ""].add(name)
        return callers


class CountedOrder:
    """What one function must keep in order for the sake of counters."""

    def __init__(self, editor: llvm.Editor, flow: ControlFlow[Block], calls: Calls) -> None:
        self._editor = editor
        self._roles = {call: calls.role(call, editor.symbols) for call in _calls(flow.order)}
        on_return = calls.role_of_callers(editor.function)
        places = [(editor.block_of(call), role) for call, role in self._roles.items()]
        places += [(block, on_return) for block in flow.order if block.terminator.opcode == "ret"]
        self._before = {
            wait: _closure([block for block, role in places if wait in role], flow.predecessors.__getitem__)
            for wait in (_Role.COUNTS_COPIES, _Role.COUNTS_ACCESSES)
        }

    def is_fixed(self, instruction: Instruction) -> bool:
        """Whether it is, or may lead to, a wait, a mark or an asynchronous copy."""
        return bool(self._roles.get(instruction))

    def is_counted(self, instruction: Instruction, effects: llvm.Effects) -> bool:
        """Whether a later wait may tell where it stands among other such operations."""
        block, callee = self._editor.block_of(instruction), instruction.callee
        if callee and not callee.startswith("@llvm."):
            return any(block in blocks for blocks in self._before.values())
        is_queued = effects.reads or effects.writes or _QUEUED.match(callee) is not None
        return is_queued and block in self._before[_Role.COUNTS_ACCESSES]


def _counting(counter: str | None) -> _Role:
    return _Role.ANY & ~_Role.COUNTS_ACCESSES if counter in _COPY_COUNTERS else _Role.ANY


def _assembly_role(callee: str) -> _Role:
    text = callee.lower().replace("\\09", " ").replace("\\0d", "\n").replace("\\0a", "\n")
    if _ASSEMBLY_DATA.search(text):  # it may encode anything
        return _Role.ANY
    role = _Role.ORDERED if _ASSEMBLY_COPY.search(text) else _Role.NONE
    for counter, operands in _ASSEMBLY_WAIT.findall(text):
        role |= _Role.ORDERED if _ALL_ZERO.fullmatch(operands) else _counting(counter)
    return role


def _calls(blocks: Iterable[Block]) -> Iterator[Instruction]:
    return (each for block in blocks for each in block.instructions if each.opcode in ("call", "invoke", "callbr"))


def _callee(call: Instruction) -> str:
    """The bare name of the function that is called directly; otherwise empty."""
    return call.callee[1:].strip('"') if call.callee.startswith("@") else ""


def _closure(starts: Iterable[_Node], following: Callable[[_Node], Iterable[_Node]]) -> set[_Node]:
    found = set(starts)
    pending = list(found)
    while pending:
        new = set(following(pending.pop())) - found
        found |= new
        pending += new
    return found
