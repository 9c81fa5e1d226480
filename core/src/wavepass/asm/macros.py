"""A macro's parameters, the arguments of a call, and putting the one in place of the other."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import attrs

from wavepass.asm.conditionals import integer
from wavepass.asm.symbols import NAME, Symbols
from wavepass.errors import InputError

MAX_ARGUMENT = 2**16

_TOKEN = re.compile(r'(\s*+)("(?:[^"\\]|\\.)*+"|[\w.$@?]++|.)')
_OPERATORS = frozenset("+-~/*.=|^&!<>")
_SEPARATOR = re.compile(r"\s*+,?\s*+")
_PARAMETER = re.compile(rf"({NAME})(?:\s*:\s*(req|vararg)\b)?(\s*=)?")
_KEYWORD = re.compile(rf"({NAME})\s*=(?!=)\s*")
_ANGLED = re.compile(r"<((?:[^>!]|!.)*+)>")
_REFERENCE = re.compile(r"\\(\(\)|[@+]|[\w$.]+)")
_ALTERNATE_REFERENCE = re.compile(r"\\(\(\)|[@+])|\\?([\w$.]+)&?")


class Origin(NamedTuple):
    """Where a statement is written that the assembler meets at another line."""

    line: int
    file: Path | None = None
    """None for the main file."""
    macro: str = ""


Body = list[tuple[str, Origin]]


@attrs.frozen
class Parameter:
    name: str
    qualifier: str = ""
    """`req` or `vararg`."""
    default: str = ""


@attrs.define
class Macro:
    name: str
    parameters: list[Parameter]
    body: Body
    calls: int = 0

    @classmethod
    def declared_as(cls, declaration: str, body: Body) -> "Macro":
        """`declaration` is what follows `.macro`."""
        parameters, position = list[Parameter](), 0
        while position < len(declaration) or not parameters:
            if not (found := _PARAMETER.match(declaration, position)):
                raise InputError(f"expected a macro's name and parameters, not {declaration[:60]!r}")
            default, position = _argument(declaration, found.end()) if found[3] else ("", found.end())
            parameters.append(Parameter(found[1], found[2] or "", default or ""))
            position = _next_argument(declaration, position)
        return cls(parameters[0].name, parameters[1:], body)

    def bind(self, arguments: str, symbols: Symbols, *, is_alternate: bool) -> dict[str, str]:
        """The text of each parameter in one call."""
        if len(arguments) > MAX_ARGUMENT:
            raise InputError(f"a macro's arguments are over {MAX_ARGUMENT} characters long")
        values = {each.name: None if each.qualifier == "req" else each.default for each in self.parameters}
        remaining, position = iter(self.parameters), 0
        while position < len(arguments):
            if not (parameter := next(remaining, None)):
                raise InputError(f"too many arguments for the macro '{self.name}'")
            name = parameter.name
            if keyword := _KEYWORD.match(arguments, position):
                name, position = keyword[1], keyword.end()
                if name not in values:
                    raise InputError(f"the macro '{self.name}' has no parameter '{name}'")
            if is_alternate and (special := _alternate_argument(arguments, position, symbols)):
                values[name], position = special
            elif parameter.qualifier == "vararg":
                values[name], position = arguments[position:] or values[name], len(arguments)
            else:
                value, position = _argument(arguments, position)
                values[name] = values[name] if value is None else value
            position = _next_argument(arguments, position)
        if missing := [name for name, value in values.items() if value is None]:
            raise InputError(f"the macro '{self.name}' needs a value for '{missing[0]}'")
        return {name: value or "" for name, value in values.items()}


def split_arguments(arguments: str, symbols: Symbols, *, is_alternate: bool) -> Iterator[str]:
    """The values that an `.irp` lists."""
    position = 0
    while position < len(arguments):
        special = _alternate_argument(arguments, position, symbols) if is_alternate else None
        value, position = special or _argument(arguments, position)
        yield value or ""
        position = _next_argument(arguments, position)


def substitute(code: str, values: Mapping[str, str], *, is_alternate: bool) -> str:
    """Under `.altmacro` a parameter needs no backslash, and an `&` after it joins it to what follows."""

    def replace(reference: re.Match[str]) -> str:
        name = reference[1] or reference[2]
        return "" if name == "()" else values.get(name, reference[0])

    if is_alternate:
        return _ALTERNATE_REFERENCE.sub(replace, code)
    return _REFERENCE.sub(replace, code) if "\\" in code else code


def _argument(text: str, position: int, operators: frozenset[str] = _OPERATORS) -> tuple[str | None, int]:
    """An argument, None if it is left out, and where it ends.

    Outside parentheses a comma ends it, and so does a space that is not beside an operator. Strings lose their quotes.
    """
    pieces: list[str] = []
    depth, is_joined = 0, True
    while token := _TOKEN.match(text, position):
        space, word = token.groups()
        if depth:
            pieces.append(space)
        elif word == "," or (space and not is_joined and word not in operators):
            break
        depth = max(0, depth + (word == "(") - (word == ")"))
        pieces.append(word[1:-1] if word[0] == '"' else word)
        is_joined, position = word in operators, token.end()
    return "".join(pieces) if pieces else None, position


def _alternate_argument(text: str, position: int, symbols: Symbols) -> tuple[str, int] | None:
    """Under `.altmacro`, `%expression` stands for its value and `<text>` for its text."""
    if text.startswith("%", position):
        expression, end = _argument(text, position + 1, _OPERATORS | {"%"})
        return str(integer(expression or "", symbols)), end
    angled = _ANGLED.match(text, position)
    return (re.sub(r"!(.)", r"\1", angled[1]), angled.end()) if angled else None


def _next_argument(text: str, position: int) -> int:
    found = _SEPARATOR.match(text, position)
    assert found
    return found.end()
