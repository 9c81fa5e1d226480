"""LLVM IR's modules, functions, blocks and instructions. A value is its spelling: `%x`, `@g`, `42`."""

import re
from collections.abc import Mapping
from itertools import takewhile
from typing import ClassVar, Self

import attrs

from wavepass import ir
from wavepass.llvm import syntax
from wavepass.llvm.operands import Decoded, Operand, decode
from wavepass.llvm.symbols import Symbols

EXOTIC_TERMINATORS = frozenset(["invoke", "callbr", "indirectbr", "resume", "catchswitch", "catchret", "cleanupret"])
TERMINATORS = frozenset({"br", "switch", "ret", "unreachable"}) | EXOTIC_TERMINATORS
HEAD = (
    rf"[ \t]*+(?:(%{syntax.NAME}){syntax.GAP}={syntax.GAP})?+(?:(?:tail|musttail|notail)\b{syntax.GAP})?+(#?[a-z]\w*+)"
)

_HEAD = re.compile(HEAD)
_RESULT = re.compile(rf"([ \t]*+)(?:%{syntax.NAME}{syntax.GAP}={syntax.GAP})?+")
_TARGET = re.compile(rf'\blabel\b{syntax.GAP}(%{syntax.NAME})|"[^"]*"|{syntax.COMMENT}|[%@]{syntax.NAME}')


@attrs.define(eq=False)
class Instruction(ir.Instruction):
    """An instruction or a debug record, decoded on first use. Change it through an `Editor`."""

    _name: str = ""
    _opcode: str = ""
    _start: int = attrs.field(default=0, repr=False)
    _decoded: Decoded | None = attrs.field(default=None, repr=False)
    _operands: tuple[Operand, ...] = attrs.field(default=(), repr=False)

    @property
    def name(self) -> str:
        """The value it defines, such as `%x`; empty if none."""
        return self._name

    @property
    def opcode(self) -> str:
        return self._opcode

    @classmethod
    def parse(cls, text: str) -> Self:
        """Build one from code such as `%x = add i32 %y, 1`."""
        instruction = cls("")
        instruction.rewrite(text if text.endswith("\n") else f"  {text.strip()}\n")
        return instruction

    def rewrite(self, text: str) -> None:
        """Replace the whole text, indentation and newline included."""
        if not (head := _HEAD.match(text)):
            raise ValueError(f"not an instruction: {text!r}")
        self.text, self._name, self._opcode = text, syntax.canonical(head[1] or ""), head[2]
        self._start, self._decoded = head.end(), None

    def substituted(self, mapping: Mapping[str, str], name: str | None = None) -> str:
        """This instruction's text with its uses replaced, and its result renamed if `name` is given."""
        result = _RESULT.match(self.text)
        assert result
        name = self.name if name is None else name
        return result[1] + (f"{name} = " if name else "") + syntax.substitute(self.text[result.end() :], mapping)

    def with_code(self, code: str, attachments: Mapping[str, str]) -> str:
        """The text of other code in this instruction's place, with its indentation and trailing comment."""
        indentation = self.text[: len(self.text) - len(self.text.lstrip(" \t"))]
        last_line = self.text.rstrip("\n").rpartition("\n")[2]
        comment = last_line[len(syntax.code_of(last_line)) :]
        metadata = "".join(f", {kind} {node}" for kind, node in attachments.items())
        return f"{indentation}{code.strip()}{metadata}{comment}\n"

    @property
    def decoded(self) -> Decoded:
        return self._decoded or self._decode()

    def _decode(self) -> Decoded:
        code = syntax.single_spaced(syntax.code_of(self.text[self._start :]))
        self._decoded, self._operands = decode(self.opcode, code)
        return self._decoded

    @property
    def is_understood(self) -> bool:
        """If false, only `name`, `opcode`, `uses` and `targets` mean anything, and it may do anything."""
        return self.decoded.is_understood

    @property
    def type(self) -> str:
        """The result's type, or `void`. Empty if the text does not show it: `Symbols.type_of` knows more."""
        return self.decoded.type

    @property
    def operands(self) -> tuple[Operand, ...]:
        """In the order of the text. For a call, its arguments; for a phi, values and labels in turn."""
        if self._decoded is None:
            self._decode()
        return self._operands

    @property
    def flags(self) -> tuple[str, ...]:
        """Such as `nsw`, `inbounds`, `volatile`, `atomic` and `contract`."""
        return self.decoded.flags

    @property
    def predicate(self) -> str:
        return self.decoded.detail if self.opcode in ("icmp", "fcmp") else ""

    @property
    def callee(self) -> str:
        """`@name`, `%pointer` or `asm ...`; empty unless this is a call."""
        return self.decoded.detail if self.opcode == "call" else ""

    @property
    def element_type(self) -> str:
        """What a getelementptr steps over, or an alloca allocates."""
        return self.decoded.detail if self.opcode in ("getelementptr", "alloca") else ""

    @property
    def pointer(self) -> Operand | None:
        """The address of a load, a store or an atomic."""
        if self.opcode not in ("load", "store", "atomicrmw", "cmpxchg") or not self.is_understood:
            return None
        return self.operands[self.opcode == "store"]

    @property
    def incoming(self) -> list[tuple[str, str]]:
        """A phi's (value, label) pairs, one for each edge."""
        values = [operand.value for operand in self.operands]
        return list(zip(values[::2], values[1::2], strict=True))

    @property
    def attachments(self) -> dict[str, str]:
        """Its metadata, such as `{"!dbg": "!12"}`."""
        return dict(piece.split(None, 1) for piece in self.decoded.attachments)

    @property
    def uses(self) -> list[str]:
        """Every `%name` it mentions: values, labels and named types, operand bundles included."""
        return syntax.locals_in(self.text[self._start :])

    @property
    def targets(self) -> list[str]:
        """The labels it may branch to, one for each edge."""
        return [syntax.canonical(label) for label in _TARGET.findall(self.text, self._start) if label]

    @property
    def is_debug(self) -> bool:
        """A debug record or intrinsic. Its uses keep nothing alive and need no dominance."""
        return self.opcode[0] == "#" or (self.opcode == "call" and self.callee.startswith("@llvm.dbg."))

    @property
    def code(self) -> str:
        """The text on one line, without comments or metadata: for events, and to build on."""
        pieces = syntax.split(syntax.code_of(self.text))
        return ", ".join(pieces[: len(pieces) - len(self.decoded.attachments)])


@attrs.define(eq=False, repr=False)
class Block(ir.Block[Instruction]):
    @property
    def label(self) -> str:
        """The block as an operand: `%name`."""
        return "%" + self.name

    @property
    def phis(self) -> list[Instruction]:
        return list(takewhile(lambda instruction: instruction.opcode == "phi", self.instructions))

    @property
    def terminator(self) -> Instruction:
        return self.instructions[-1]


@attrs.define(eq=False, repr=False)
class Function(ir.Function[Block]):
    arguments: tuple[Operand, ...] = ()
    symbols: Symbols = attrs.Factory(Symbols)
    """The module's declarations, types and metadata."""

    @property
    def attributes(self) -> Mapping[str, str]:
        """Its calling convention and attributes: see `Symbols.attributes`."""
        return self.symbols.attributes_of(self.name)

    def edges(self) -> dict[Block, list[Block]]:
        blocks = {block.label: block for block in self.blocks}
        return {block: [blocks[label] for label in block.terminator.targets] for block in self.blocks}


@attrs.define(eq=False, repr=False)
class Module(ir.Module[Function]):
    format: ClassVar[str] = "ll"

    symbols: Symbols = attrs.Factory(Symbols)

    def render(self) -> str:
        return super().render() + "".join(self.symbols.appended)

    def drop_comments(self) -> None:
        for index, part in enumerate(self.parts):
            if isinstance(part, str):
                self.parts[index] = syntax.drop_comments(part)
                continue
            part.header, part.trailer = syntax.drop_comments(part.header), syntax.drop_comments(part.trailer)
            for block in part.blocks:
                block.header = syntax.drop_comments(block.header)
                for instruction in block.instructions:
                    instruction.leading = syntax.drop_comments(instruction.leading)
                    if ";" in instruction.text:
                        instruction.text = syntax.drop_comments(instruction.text)
