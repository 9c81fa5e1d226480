"""Macros, repetitions and conditionals: which statements the assembler really sees."""

import operator
import re
from collections.abc import Iterable, Iterator
from itertools import repeat

import attrs

from wavepass.asm.symbols import NAME, Symbols
from wavepass.errors import InputError

MAX_DEPTH = 20  # the assembler's own limit
MAX_STATEMENTS = 1_000_000
MAX_CHARACTERS = 2**27
MAX_ARGUMENT = 4096

_TOO_MUCH = f"macros and repetitions expand to more code than {MAX_STATEMENTS} statements or 128 MiB"
_REPETITIONS = (".rept", ".rep", ".irp", ".irpc")
_MACRO_ENDS = (".endm", ".endmacro")
_COMPARISONS = {
    ".if": operator.ne,
    ".elseif": operator.ne,
    ".ifne": operator.ne,
    ".ifeq": operator.eq,
    ".ifgt": operator.gt,
    ".ifge": operator.ge,
    ".iflt": operator.lt,
    ".ifle": operator.le,
}
# Commas part arguments, and so do spaces that are not beside an operator.
_ARGUMENT = re.compile(r'(?:"[^"]*"?|\([^)]*\)?|\[[^\]]*\]?|\s*[-+*/|&^=<>%]+\s*|[^\s,])+|,')
_PARAMETER = re.compile(rf"({NAME})(?::(\w+))?(?:\s*=\s*(.*))?")
_KEYWORD = re.compile(rf"({NAME})\s*=(?!=)\s*(.*)")
_REFERENCE = re.compile(r"\\(\(\)|@|[\w$.]+)")


@attrs.define
class _Definition:
    """A macro, or the body of a repetition."""

    directive: str
    arguments: str
    line: int
    body: list[str] = attrs.Factory(list)
    nesting: int = 1


@attrs.define
class _Conditional:
    line: int
    is_active: bool
    is_settled: bool


@attrs.define
class Preprocessor:
    macros: dict[str, _Definition] = attrs.Factory(dict)
    is_diverting: bool = False
    """Statements are being skipped, or recorded as a body."""
    _expansions: list[tuple[Iterator[str], int]] = attrs.Factory(list)
    _conditionals: list[_Conditional] = attrs.Factory(list)
    _recording: _Definition | None = None
    _invocations: int = 0
    _statements: int = 0
    _characters: int = 0

    @property
    def is_in_repetition(self) -> bool:
        return self._recording is not None and self._recording.directive != ".macro"

    def consume(self, head: str, rest: str, symbols: Symbols, line: int) -> bool:
        """Act on a statement, and say whether that leaves nothing of it for the reader."""
        directive = head.lower()
        if self._recording:
            self._record(self._recording, head, rest, symbols)
        elif directive.startswith(".if") or directive in (".elseif", ".else", ".endif"):
            self._branch(directive, rest, symbols, line)
        elif self.is_diverting:
            pass
        elif head in self.macros:
            self._invoke(self.macros[head], rest, line)
        elif directive == ".macro" or directive in _REPETITIONS:
            self._recording = _Definition(directive, rest, line)
        elif directive == ".purgem":
            self.macros.pop(rest, None)
        elif directive == ".exitm" and self._expansions:
            del self._conditionals[self._expansions.pop()[1] :]
        elif directive in (*_MACRO_ENDS, ".endr"):
            raise InputError(f"'{head}' closes nothing", line)
        else:
            return False
        self.is_diverting = bool(self._recording or (self._conditionals and not self._conditionals[-1].is_active))
        return True

    def expanded(self, line: int) -> Iterator[str]:
        """The statements that the last one expands to. Each must be dealt with before the next is asked for."""
        while self._expansions:
            code = next(self._expansions[-1][0], None)
            if code is None:
                self._expansions.pop()
                continue
            self._statements += 1
            self._characters += len(code)
            if self._statements > MAX_STATEMENTS or self._characters > MAX_CHARACTERS:
                raise InputError(_TOO_MUCH, line)
            yield code

    def finish(self) -> None:
        if self._recording:
            closing = ".endr" if self.is_in_repetition else ".endm"
            raise InputError(f"'{self._recording.directive}' has no '{closing}'", self._recording.line)
        if self._conditionals:
            raise InputError("'.if' has no '.endif'", self._conditionals[-1].line)

    def _record(self, definition: _Definition, head: str, rest: str, symbols: Symbols) -> None:
        opening, closing = (_REPETITIONS, (".endr",)) if self.is_in_repetition else ((".macro",), _MACRO_ENDS)
        definition.nesting += (head.lower() in opening) - (head.lower() in closing)
        if definition.nesting:
            definition.body.append(f"{head} {rest}" if rest else head)
            return
        self._recording = None
        name, *values = _split(definition.arguments) or [""]
        if definition.directive == ".macro":
            self.macros[name] = definition
        elif definition.directive.startswith(".irp"):
            each = "".join(values) if definition.directive == ".irpc" else values
            self._push(definition, ({name: value} for value in each), definition.line)
        else:
            count = _integer(definition.arguments, symbols, definition.line)
            if count * len(definition.body) > MAX_STATEMENTS:
                raise InputError(_TOO_MUCH, definition.line)
            self._push(definition, repeat({}, count if definition.body else 0), definition.line)

    def _invoke(self, macro: _Definition, arguments: str, line: int) -> None:
        if len(arguments) > MAX_ARGUMENT:
            raise InputError(f"a macro's arguments are over {MAX_ARGUMENT} characters long", line)
        name, *declared = _split(macro.arguments)
        parameters = [parameter for text in declared if (parameter := _PARAMETER.match(text))]
        values = {parameter[1]: parameter[3] or "" for parameter in parameters}
        given = _split(arguments)
        for index, text in enumerate(given):
            if (keyword := _KEYWORD.match(text)) and keyword[1] in values:
                values[keyword[1]] = keyword[2]
            elif index >= len(parameters):
                raise InputError(f"too many arguments for the macro '{name}'", line)
            elif parameters[index][2] == "vararg":
                values[parameters[index][1]] = ", ".join(given[index:])
                break
            elif text:
                values[parameters[index][1]] = text.strip('"')
        self._push(macro, [values | {"@": str(self._invocations)}], line)
        self._invocations += 1

    def _push(self, definition: _Definition, bindings: Iterable[dict[str, str]], line: int) -> None:
        if len(self._expansions) >= MAX_DEPTH:
            raise InputError(f"macros are nested more than {MAX_DEPTH} deep", line)
        codes = (_substitute(code, values) for values in bindings for code in definition.body)
        self._expansions.append((codes, len(self._conditionals)))

    def _branch(self, directive: str, condition: str, symbols: Symbols, line: int) -> None:
        if directive.startswith(".if"):
            self._conditionals.append(_Conditional(line, is_active=False, is_settled=self.is_diverting))
        elif not self._conditionals:
            raise InputError(f"'{directive}' has no '.if'", line)
        if directive == ".endif":
            self._conditionals.pop()
            return
        current = self._conditionals[-1]
        current.is_active = not current.is_settled and _holds(directive, condition, symbols, line)
        current.is_settled |= current.is_active


def _holds(directive: str, condition: str, symbols: Symbols, line: int) -> bool:
    if directive in _COMPARISONS:
        return bool(_COMPARISONS[directive](_integer(condition, symbols, line), 0))
    left, _, right = condition.partition(",")
    match directive:
        case ".else":
            return True
        case ".ifdef" | ".ifndef" | ".ifnotdef":
            return (symbols.evaluate(condition) is not None) == (directive == ".ifdef")
        case ".ifb" | ".ifnb":
            return bool(condition) == (directive == ".ifnb")
        case ".ifc" | ".ifeqs" | ".ifnc" | ".ifnes":
            return (left.strip() == right.strip()) == (directive in (".ifc", ".ifeqs"))
    raise InputError(f"unknown conditional '{directive}'", line)


def _integer(expression: str, symbols: Symbols, line: int) -> int:
    value = symbols.evaluate(expression)
    if value is None:
        raise InputError(f"cannot evaluate {expression[:60]!r}: it must be made of numbers and defined symbols", line)
    return value


def _split(arguments: str) -> list[str]:
    words, previous = [], ","
    for word in _ARGUMENT.findall(" ".join(arguments.split())):
        if word != "," or previous == ",":
            words.append("" if word == "," else word.strip())
        previous = word
    return words


def _substitute(code: str, values: dict[str, str]) -> str:
    if "\\" not in code or not values:
        return code
    return _REFERENCE.sub(lambda found: "" if found[1] == "()" else values.get(found[1], found[0]), code)
