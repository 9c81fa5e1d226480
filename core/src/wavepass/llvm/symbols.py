"""What a module declares outside its function bodies: attributes, globals, named types and metadata."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import attrs

from wavepass.llvm.layout import Layout
from wavepass.llvm.syntax import bare, code_of, integer, split

if TYPE_CHECKING:
    from wavepass.llvm.nodes import Instruction

_ATTRIBUTE = re.compile(r'(#\d+)|"([^"]*)"(?:\s*=\s*"([^"]*)")?|([a-z_]\w*)(?:\(([^()]*)\))?')
_TUPLE = re.compile(r"(?:distinct\s+)?!\{(.*)\}", re.DOTALL)


@attrs.define(eq=False, repr=False)
class Symbols:
    triple: str = ""
    layout: Layout = attrs.Factory(Layout)
    globals: dict[str, str] = attrs.Factory(dict)
    """The text after `=` of each variable and alias, by `@name`."""
    signatures: dict[str, str] = attrs.Factory(dict)
    """What stands around each function's name and parameters, by bare name."""
    defined: set[str] = attrs.Factory(set)
    """The bare names of the functions that have a body."""
    groups: dict[str, str] = attrs.Factory(dict)
    metadata: dict[str, str] = attrs.Factory(dict)
    """The text after `=` of each node, by `!number`."""
    mentions: Counter[str] = attrs.Factory(Counter)
    """How often the input spells each `@name`, its definition included."""
    has_block_addresses: bool = False
    appended: list[str] = attrs.Factory(list)
    """The lines that passes have added to the end of the module."""
    _next_node: int = 0
    _parsed: dict[str, Mapping[str, str]] = attrs.Factory(dict)

    def attributes(self, text: str) -> Mapping[str, str]:
        """The attributes in `text`, groups expanded: `{"nounwind": "", "memory": "none", "target-cpu": "gfx942"}`."""
        if text not in self._parsed:
            groups = " ".join(self.groups.get(found[0], "") for found in _ATTRIBUTE.findall(text))
            found = _ATTRIBUTE.findall(f"{text} {groups}")
            self._parsed[text] = {key or word: value or inner for group, key, value, word, inner in found if not group}
        return self._parsed[text]

    def attributes_of(self, function: str) -> Mapping[str, str]:
        return self.attributes(self.signatures.get(function, ""))

    def call_attributes(self, call: "Instruction") -> Mapping[str, str]:
        """The callee's attributes, overlaid with the call's own."""
        declared = self.signatures.get(bare(call.callee), "") if call.callee.startswith("@") else ""
        own = self.attributes(call.decoded.suffix.partition("[")[0])
        return {**self.attributes(declared), **own} if own else self.attributes(declared)

    def type_of(self, instruction: "Instruction") -> str:
        """The result's type, looking into named structs; empty if unknown."""
        if instruction.type or instruction.opcode != "extractvalue" or not instruction.is_understood:
            return instruction.type
        type = instruction.operands[0].type
        for index in instruction.decoded.detail.split(","):
            type = (self.layout.member(type, int(index)) or (0, ""))[1]
        return type

    def node(self, reference: str) -> list[str]:
        """The operands of a metadata tuple, given as `!7` or inline; none for any other kind of node."""
        tuple_ = _TUPLE.fullmatch(code_of(self.metadata.get(reference, reference)).strip())
        return split(tuple_[1]) if tuple_ else []

    def add_node(self, operands: Sequence[str], *, is_identity: bool = False) -> str:
        """Append a tuple and return its `!number`. An identity, as of a loop or a scope, names itself first."""
        if not self._next_node:
            self._next_node = 1 + max((integer(name[1:]) or 0 for name in self.metadata), default=-1)
        while (name := f"!{self._next_node}") in self.metadata:
            self._next_node += 1
        listed = ", ".join([name, *operands] if is_identity else operands)
        self.metadata[name] = f"{'distinct ' if is_identity else ''}!{{{listed}}}"
        self.appended.append(f"{name} = {self.metadata[name]}\n")
        return name

    def properties(self, loop_id: str) -> dict[str, list[str]]:
        """The named entries of a loop id, such as `{"llvm.loop.unroll.count": ["i32 4"]}`."""
        entries = (self.node(entry) for entry in self.node(loop_id)[1:])
        return {bare(entry[0]): entry[1:] for entry in entries if entry and entry[0].startswith('!"')}
