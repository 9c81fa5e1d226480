"""Reading LLVM IR. The reader finds where each item starts and ends; operands are decoded when a pass asks."""

import re
from collections.abc import Iterable, Iterator

from wavepass.errors import InputError
from wavepass.llvm.boundaries import (
    ALL_OPCODES,
    BRACKETED,
    ENTITY,
    MAX_NESTING,
    end_of_entity,
    end_of_instruction,
    may_share_lines,
    names_an_opcode,
)
from wavepass.llvm.nodes import HEAD, TERMINATORS, Block, Function, Instruction, Module
from wavepass.llvm.operands import OPCODES, Operand, split_type
from wavepass.llvm.symbols import Symbols
from wavepass.llvm.syntax import (
    COMMENT,
    GAP,
    GROUP,
    NAME,
    bare,
    canonical,
    code_of,
    integer,
    is_numbered,
    single_spaced,
    split,
)
from wavepass.targets import cpu_of_triple

_BLANK = r"(?:[ \t]*+(?:(?:;.*+)?+\n|/\*(?s:.*?)\*/))*+"
# Nearly every item fills its lines, and one pattern takes it. `boundaries` finds the end of the others.
_REST = rf'(?:[^][()<>{{}}";/=:\n]++|{BRACKETED}|"[^"]*+")*+(?:;.*+)?+\n'

_SKIP = re.compile(_BLANK)
_REST_OF_ENTITY = re.compile(rf"{_REST}(?={_BLANK}(?:{ENTITY.pattern}|\Z))")
_ENTITY_WORD = re.compile(r"de(?:fine|clare)\b|module\s|uselistorder")
_END_OF_LINE = r"(?:[ \t]*+(?:;.*+)?+\n)?+"
_BODY_ITEM = re.compile(rf"({_BLANK})(?:[ \t]*+({NAME}):{_END_OF_LINE}|({HEAD}({_REST})?+)|[ \t]*+}}{_END_OF_LINE})")
_SIGNATURE = re.compile(rf'((?:[^@";/]++|"[^"]*+"|{COMMENT})*+)(@{NAME}){GAP}({GROUP})')
_DATA = rf"(?:prefix|prologue){GAP}(?:{GROUP}|%{NAME}){GAP}(?:{GROUP})?+"
_OPENING = re.compile(
    rf'((?:{_DATA}|!\s*+{BRACKETED}|(?!\{{){BRACKETED}|[%@!]?{NAME}|{COMMENT}|[^{{}}";])*+)\{{{_END_OF_LINE}'
)
_PARAMETER_NAME = re.compile(rf"%{NAME}$")
_REFERENCE = re.compile(rf'[@!";/](?:(?<=@){NAME}|(?<=!)\d++|(?<=")[^"]*+"|(?<=;).*+|(?<=/)\*(?s:.*?)\*/)')
_UNCLOSED = f"a bracket or a quote is not closed, or brackets nest more than {MAX_NESTING} deep"
_YIELDS_NOTHING = TERMINATORS | {"store", "fence"}
_STANDS_ALONE = _YIELDS_NOTHING | {"call"}


def read(text: str) -> Module:
    return _Reader(text).module()


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0
        self.symbols = Symbols(has_block_addresses=_has_block_addresses(text))
        self._may_share_lines = may_share_lines(text)
        self._counted = (0, 1)

    def module(self) -> Module:
        module, text, printed = Module(symbols=self.symbols), self.text, 0
        while (start := self._skip_blank()) < len(text):
            if not (entity := ENTITY.match(text, start)):
                raise self._unexpected("a definition, a declaration, a global or metadata", start)
            self.position = entity.end()
            if entity[2] == "define":
                module.parts += text[printed:start], self._function(start)
                printed = self.position
            elif entity[2] == "declare":
                signature = self._signature(start)
                self.symbols.signatures[bare(canonical(signature[2]))] = code_of(f"{signature[1]} {self._rest()}")
            else:
                self._record(entity[1] or "", self._rest())
        module.parts.append(text[printed:])
        self._check_references()
        module.cpu = cpu_of_triple(self.symbols.triple)
        for function in module.functions:
            function.cpu = function.attributes.get("target-cpu") or None
        return module

    def _record(self, name: str, value: str) -> None:
        symbols = self.symbols
        if name.startswith("!"):
            symbols.metadata[name] = value
        elif name.startswith("@"):
            symbols.globals[canonical(name)] = value
        elif name.startswith("%"):
            symbols.layout.types[canonical(name)] = single_spaced(code_of(value)).strip().removeprefix("type").strip()
        elif name.startswith("attributes"):
            symbols.groups["#" + name.rpartition("#")[2]] = code_of(value)
        elif name.endswith("triple"):
            symbols.triple = code_of(value).strip('" \t\n')
        elif name.endswith("datalayout"):
            symbols.layout.text = code_of(value).strip('" \t\n') or symbols.layout.text

    def _function(self, start: int) -> Function:
        signature = self._signature(start)
        name = bare(canonical(signature[2]))
        if not (opening := _OPENING.match(self.text, self.position)):
            raise self._error(f"the function '{name}' has no body", start)
        if name in self.symbols.defined:
            raise self._error(f"the function '{name}' is defined twice", start)
        self.position = opening.end()
        self.symbols.signatures[name] = code_of(f"{signature[1]} {opening[1]}")
        self.symbols.defined.add(name)
        function = Function(name, self.text[start : self.position], line=self._line(start), symbols=self.symbols)
        try:
            function.arguments = _arguments(signature[3][1:-1])
        except ValueError:
            raise self._error(f"cannot read the parameters of '{name}'", start) from None
        body = self.position
        if not self._body(function, by_lines=True):
            function.blocks, self.position = [], body
            self._body(function, by_lines=False)
        _check_blocks(function)
        return function

    def _body(self, function: Function, *, by_lines: bool) -> bool:
        """Reading `by_lines` is quick, but gives up at a line that may go on from the one above."""
        text, position, line = self.text, self.position, self._line(self.position)
        block: Block | None = None
        while item := _BODY_ITEM.match(text, position):
            leading, label, source, name, opcode, rest = item.groups()
            position = item.end()
            if leading:
                line += leading.count("\n")
            if opcode is not None:
                if by_lines and not name and opcode not in _STANDS_ALONE and opcode[0] != "#":
                    return False
                if rest is None or not by_lines or (self._may_share_lines and names_an_opcode(rest)):
                    position = end_of_instruction(text, item.start(3))
                    source, rest = text[item.start(3) : position], text[item.end(5) : position]
                lines = source.count("\n")
                if lines > 1 and "\n}" in rest:  # the function's own brace must not close a bracket
                    raise InputError(_UNCLOSED, line)
                name = canonical(name) if name and name[-1] == '"' else name or ""
                instruction = Instruction(source, line, leading, name, opcode, len(source) - len(rest))
                line += lines
                if block is None:
                    if opcode == "uselistorder" and function.blocks:
                        function.blocks[-1].trailer += leading + source
                        continue
                    function.blocks.append(
                        block := Block(_next_number(_names_upward(function))[1:], line=instruction.line)
                    )
                if not name and _yields_unnamed_value(instruction):
                    instruction._name = _next_number(_names_upward(function))
                block.instructions.append(instruction)
                if opcode in TERMINATORS:
                    block = None
            elif label is not None:
                function.blocks.append(block := Block(canonical("%" + label)[1:], item[0], line=line))
                line += text.count("\n", item.end(1), position)
            else:
                function.trailer, self.position = item[0], position
                return True
        if by_lines:
            return False
        self.position = position
        if self._skip_blank() == len(text):
            raise self._error(f"the file ends inside the function '{function.name}'", len(text) - 1)
        raise self._unexpected("an instruction, a label or '}'", self.position)

    def _signature(self, start: int) -> re.Match[str]:
        signature = _SIGNATURE.match(self.text, self.position)
        if not signature or not signature[3].startswith("("):
            raise self._error("cannot read the function's name and parameters", start)
        self.position = signature.end()
        return signature

    def _rest(self) -> str:
        start, line = self.position, _REST_OF_ENTITY.match(self.text, self.position)
        self.position = line.end() if line and not _ENTITY_WORD.search(line[0]) else end_of_entity(self.text, start)
        return self.text[start : self.position].strip()

    def _skip_blank(self) -> int:
        blank = _SKIP.match(self.text, self.position)
        assert blank
        self.position = blank.end()
        return self.position

    def _check_references(self) -> None:
        """A file cut between two items shows only in what it mentions and no longer defines."""
        symbols = self.symbols

        def is_missing(token: str) -> bool:
            if token[0] == "!":
                return token not in symbols.metadata
            if token[0] != "@" or token.startswith("@llvm."):  # intrinsics need no declaration
                return False
            return canonical(token) not in symbols.globals and bare(canonical(token)) not in symbols.signatures

        symbols.mentions.update(_REFERENCE.findall(self.text))
        if missing := set(filter(is_missing, symbols.mentions)):
            first = next(token for token in _REFERENCE.finditer(self.text) if token[0] in missing)
            raise self._error(f"{first[0]!r} is used but not defined; is the file cut short?", first.start())

    def _line(self, position: int) -> int:
        counted, line = self._counted if self._counted[0] <= position else (0, 1)
        self._counted = (position, line + self.text.count("\n", counted, position))
        return self._counted[1]

    def _unexpected(self, wanted: str, position: int) -> InputError:
        is_unclosed = self.text[position : position + 200].lstrip().startswith(tuple('([<{"'))
        return self._error(_UNCLOSED if is_unclosed else f"expected {wanted}", position)

    def _error(self, cause: str, position: int) -> InputError:
        return InputError(cause, self._line(position))


def _arguments(parameters: str) -> tuple[Operand, ...]:
    arguments: list[Operand] = []
    for text in split(single_spaced(code_of(parameters))):
        if text != "...":
            type, attributes, rest = split_type(text)
            name = _PARAMETER_NAME.search(rest)
            value = canonical(name[0]) if name else _next_number(each.value for each in reversed(arguments))
            arguments.append(Operand(type, value, f"{attributes} {rest[: name.start()] if name else rest}".strip()))
    return tuple(arguments)


def _names_upward(function: Function) -> Iterator[str]:
    for block in reversed(function.blocks):
        yield from (instruction.name for instruction in reversed(block.instructions))
        yield block.label
    yield from (argument.value for argument in reversed(function.arguments))


def _next_number(names_above: Iterable[str]) -> str:
    """Follow LLVM's numbering: what has no name takes the number after the last."""
    last = next(filter(is_numbered, names_above), "%-1")
    return f"%{(integer(last[1:]) or 0) + 1}"


def _has_block_addresses(text: str) -> bool:
    """Whether anything but branches and phis may name a block or depend on its uses."""
    if "blockaddress" not in text and "uselistorder" not in text:
        return False
    return re.search(r"\bblockaddress\s*\(|\buselistorder", code_of(text)) is not None


def _yields_unnamed_value(instruction: Instruction) -> bool:
    opcode = instruction.opcode
    if opcode in _YIELDS_NOTHING or opcode[0] == "#" or (opcode == "call" and " call void " in instruction.text):
        return False
    if opcode not in ALL_OPCODES and not instruction.uses:
        raise InputError(f"'{opcode}' is not an instruction", instruction.line)
    return instruction.is_understood and instruction.type != "void"


def _check_blocks(function: Function) -> None:
    if not function.blocks:
        raise InputError(f"the function '{function.name}' has no blocks", function.line)
    labels = set()
    for block in function.blocks:
        if block.label in labels:
            raise InputError(f"the block {block.label!r} is defined twice", block.line)
        labels.add(block.label)
    for block in function.blocks:
        # An unknown opcode may be a terminator of a later LLVM.
        if not block.instructions or block.terminator.opcode in OPCODES - TERMINATORS:
            raise InputError(f"the block {block.label!r} does not end in a terminator", block.line)
        for label in block.terminator.targets:
            if label not in labels:
                raise InputError(f"a branch to {label!r}, which is not a block", block.terminator.line)
