"""A machine instruction: its text, and the operands decoded from it on demand."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Self

import attrs

from wavepass import ir

HEAD = re.compile(
    r"[ \t]*(?:(?P<results>[%$a-z_][^=;\n\"]*?)[ \t]*=[ \t]*)?"
    r"(?:[a-z][a-z-]*[ \t]+)*(?P<opcode>[A-Z]\w*)(?=[ \t\n;{]|\Z)"
)
_NOT_REGISTERS = r"(?:bb|ir|ir-block|stack|fixed-stack|const|jump-table|subreg)\."
_REGISTER = re.compile(
    rf"((?:[a-z][a-z-]*[ \t]+)*)(%(?!{_NOT_REGISTERS})[\w-]+|\$(?!noreg\b)\w+)(?:\.(\w+))?(?::(\w+))?"
)
_STRING = r'"[^"\n]*"'
_COMMENT = re.compile(rf"({_STRING})|/\*.*?\*/|;.*")
_VIRTUAL = re.compile(rf"{_STRING}|;.*|%(?!{_NOT_REGISTERS})[\w-]+")
_PUNCTUATION = re.compile(rf"{_STRING}|[(),]")
_BLOCK_REFERENCE = re.compile(rf"{_STRING}|%(bb\.\d+)(?:\.(?:{_STRING}|[\w.$-]*))?")
_TERMINATOR = re.compile(
    r"S_C?BRANCH|S_ENDPGM|S_SETPC|SI_(?:RETURN|TCRETURN|IF$|ELSE|LOOP|WATERFALL_LOOP|BR_UNDEF|CS_CHAIN_TC)"
    r"|SI_WHOLE_WAVE_FUNC_RETURN|G_BR|\w+_term(?:_|$)|\w+_TERMINATOR$"
)
_NO_FALL_THROUGH = re.compile(r"S_BRANCH|S_ENDPGM|S_SETPC|SI_(?:RETURN|TCRETURN|CS_CHAIN_TC|WHOLE_WAVE_FUNC_RET)|G_BR$")


@attrs.frozen
class Operand:
    text: str
    register: str = ""
    """`%12`, `%name` or `$scc`; empty for an immediate, a block or anything else."""
    subregister: str = ""
    register_class: str = ""
    flags: tuple[str, ...] = ()
    """Such as `undef`, `killed`, `dead` and `implicit`."""
    is_def: bool = False

    @property
    def is_virtual(self) -> bool:
        return self.register.startswith("%")


@lru_cache(maxsize=1 << 14)
def _operand(text: str, is_result: bool = False) -> Operand:
    text = text.strip()
    if not (match := _REGISTER.match(text)):
        return Operand(text)
    words, register, subregister, register_class = match.groups("")
    flags = tuple(words.split())
    is_def = is_result or "implicit-def" in flags or "def" in flags
    return Operand(text, register, subregister, register_class, flags, is_def)


def _split(text: str) -> list[str]:
    """Split at the commas that are outside parentheses and strings."""
    if "(" not in text and '"' not in text:
        return text.split(",") if text.strip() else []
    pieces, start, depth = [], 0, 0
    for mark in _PUNCTUATION.finditer(text):
        depth += {"(": 1, ")": -1}.get(mark[0], 0)
        if mark[0] == "," and not depth:
            pieces.append(text[start : mark.start()])
            start = mark.end()
    return [*pieces, text[start:]]


@attrs.define(eq=False)
class Instruction(ir.Instruction):
    """One line, or a whole bundle. Make a changed instruction with `with_text`; the text is decoded only once."""

    _opcode: str = attrs.field(default="", repr=False)
    _operands: tuple[Operand, ...] | None = attrs.field(default=None, init=False, repr=False)

    @property
    def opcode(self) -> str:
        if not self._opcode and (head := HEAD.match(self.text)):
            self._opcode = head["opcode"]
        return self._opcode

    @property
    def operands(self) -> tuple[Operand, ...]:
        """Results first. A bundle has the operands of all its lines."""
        if self._operands is None:
            operands: list[Operand] = []
            for line in without_comments(self.text).split("\n")[:-1]:
                if head := HEAD.match(line):
                    if results := head["results"]:
                        operands += [_operand(piece, True) for piece in _split(results)]
                    operands += map(_operand, _split(line[head.end() :].partition(" :: ")[0].rstrip(" \t{")))
            self._operands = tuple(operands)
        return self._operands

    @property
    def memory(self) -> str:
        """The memory operands: what follows `::`."""
        return without_comments(self.text).partition(" :: ")[2].strip()

    @property
    def is_bundle(self) -> bool:
        return self.text.count("\n") > 1

    @property
    def is_debug(self) -> bool:
        return self.opcode.startswith("DBG_")

    @property
    def is_terminator(self) -> bool:
        return _is_terminator(self.opcode)

    @property
    def falls_through(self) -> bool:
        return not _NO_FALL_THROUGH.match(self.opcode)

    @property
    def targets(self) -> list[str]:
        """The names of the blocks it branches to."""
        if "%bb." not in self.text or self.opcode in ("PHI", "G_PHI"):
            return []
        return blocks_named(self.text)

    def with_text(self, text: str) -> Self:
        return self if text == self.text else type(self)(text, self.line, self.leading)

    def renamed(self, names: Mapping[str, str]) -> Self:
        """With virtual registers replaced, as in `{"%1": "%7"}`."""
        return self.with_text(_VIRTUAL.sub(lambda match: names.get(match[0], match[0]), self.text))

    def without_registers(self, names: Collection[str]) -> Self:
        """With `$noreg` for each of `names`, which is how a debug value says that its variable is unavailable."""
        instruction = self
        for index, operand in enumerate(self.operands):
            if operand.register and operand.register in names:
                instruction = instruction.with_operand(index, "$noreg")
        return instruction

    def with_operand(self, index: int, text: str) -> Self:
        """With `text` in place of `operands[index]`."""
        # Comments are blanked, so that nothing in one is taken for an operand.
        code = _COMMENT.sub(lambda match: match[1] or " " * len(match[0]), self.text)
        head, start, end = HEAD.match(code), 0, 0
        for position, operand in enumerate(self.operands[: index + 1]):
            if head and position == len(_split(head["results"] or "")):
                end = head.end()
            start = code.index(operand.text, end)
            end = start + len(operand.text)
        return self.with_text(self.text[:start] + text + self.text[end:])

    def with_undef(self, register: str, is_undef: bool) -> Self:
        """With the `undef` flag set or cleared on its partial definition of `register`."""
        results, equals, rest = self.text.partition("=")
        pattern = rf"((?:[a-z][a-z-]*[ \t]+)*)(?={re.escape(register)}\.)"

        def reflag(flags: re.Match[str]) -> str:
            return "undef " * is_undef + re.sub(r"undef[ \t]+", "", flags[1])

        return self.with_text(re.sub(pattern, reflag, results, count=1) + equals + rest)

    def without_kills(self) -> Self:
        """Without `killed` on virtual registers. LLVM works those out again, and rejects stale ones."""
        return self.with_text(re.sub(r"\bkilled[ \t]+(?=(?:[a-z-]+[ \t]+)*%)", "", self.text))


def without_comments(text: str) -> str:
    return _COMMENT.sub(r"\1", text) if ";" in text or "/*" in text else text


def blocks_named(text: str) -> list[str]:
    return list(filter(None, _BLOCK_REFERENCE.findall(without_comments(text))))


def retargeted(text: str, names: Mapping[str, str]) -> str:
    return _BLOCK_REFERENCE.sub(lambda match: f"%{names[match[1]]}" if match[1] in names else match[0], text)


@lru_cache(maxsize=1 << 12)
def _is_terminator(opcode: str) -> bool:
    return bool(_TERMINATOR.match(opcode))
