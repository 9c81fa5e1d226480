"""Assembler symbols, whose values depend on where they are used, and the expressions over them."""

import operator
import re
from bisect import bisect_right
from collections.abc import Callable, Mapping
from typing import Any

import attrs

NAME = r"[A-Za-z_.$][\w.$]*"

UNKNOWN_PROCESSOR = ".unknown_processor"
"""What the processor's version symbols stand for while nothing has named it."""

_SYMBOL = re.compile(r'[A-Za-z_.$][\w.$?]*|"[^"]*"')
_TOKEN = re.compile(rf"\d[\w.]*|(?:max|or)\s*\(|{_SYMBOL.pattern}|'\\?.'|<<|>>|[<>=!]=|<>|&&|\|\||\S")
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]{1,32}|0[bB][01]{1,64}|(0[0-7]{1,22})|0|[1-9][0-9]{0,19})[uU]?[lL]{0,2}")
_ESCAPES = {"\\b": "\b", "\\f": "\f", "\\n": "\n", "\\r": "\r", "\\t": "\t"}
_MAX_FORWARD_REFERENCES = 32


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


# The assembler's precedence is not C's, and a true comparison is -1.
_BINARY: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "||": (2, lambda a, b: int(bool(a or b))),
    "&&": (3, lambda a, b: int(bool(a and b))),
    "==": (4, lambda a, b: -(a == b)),
    "!=": (4, lambda a, b: -(a != b)),
    "<>": (4, lambda a, b: -(a != b)),
    "<": (4, lambda a, b: -(a < b)),
    "<=": (4, lambda a, b: -(a <= b)),
    ">": (4, lambda a, b: -(a > b)),
    ">=": (4, lambda a, b: -(a >= b)),
    "+": (5, operator.add),
    "-": (5, operator.sub),
    "|": (6, operator.or_),
    "!": (6, lambda a, b: a | ~b),
    "^": (6, operator.xor),
    "&": (6, operator.and_),
    "*": (7, operator.mul),
    "/": (7, _quotient),
    "%": (7, lambda a, b: a - b * _quotient(a, b)),
    "<<": (7, lambda a, b: a << (b & 63)),
    ">>": (7, lambda a, b: a % 2**64 >> (b & 63)),
}
_UNARY: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "+": (8, operator.add),
    "-": (8, operator.sub),
    "~": (8, lambda _, b: ~b),
    "!": (8, lambda _, b: int(not b)),
}
_PARENTHESIS = (0, operator.add)
# The commas of a call are operators that bind least, and the opening bracket says which.
_FUNCTIONS: dict[str, tuple[int, Callable[[int, int], int]]] = {"max": (0, max), "or": (0, operator.or_)}


def signed(value: int, bits: int) -> int:
    return (value + (1 << bits - 1) & (1 << bits) - 1) - (1 << bits - 1)


@attrs.define(eq=False, repr=False)
class Symbols:
    """The symbols as they stand at one place in a file. All places share one history, so a `.set` copies nothing."""

    _history: dict[str, list[tuple[int, int | str]]] = attrs.Factory(dict)
    _clock: int = 0
    _values: dict[str, int | None] = attrs.Factory(dict)
    operand_cache: dict[str, Any] = attrs.Factory(dict)

    @classmethod
    def starting_with(cls, values: Mapping[str, int | str]) -> "Symbols":
        return cls({name: [(0, signed(v, 64) if isinstance(v, int) else v)] for name, v in values.items()})

    def define(self, name: str, expression: str) -> "Symbols":
        """The symbols after `.set name, expression`. An expression with no value yet is kept until it is used."""
        value = self.evaluate(expression)
        self._history.setdefault(name, []).append((self._clock + 1, expression if value is None else value))
        return Symbols(self._history, self._clock + 1)

    def was_set(self, name: str) -> bool:
        """Whether a `.set` above names it, if only to retire it."""
        return name in self._history and self._history[name][0][0] <= self._clock

    def unset_names(self, expression: str) -> set[str]:
        """The names that it depends on, directly or through other symbols, and that no `.set` above gives a value."""
        unset, seen, pending = set(), set(), [expression]
        while pending:
            for name in (token.strip('"') for token in _TOKEN.findall(pending.pop()) if _SYMBOL.fullmatch(token)):
                if not self.was_set(name):
                    unset.add(name)
                elif name not in seen and isinstance(meaning := self._meaning(name), str):
                    seen.add(name)
                    pending.append(meaning)
        return unset

    def alias_of(self, name: str) -> str:
        """The name that it stands for after `.set name, other`; otherwise itself."""
        for _ in range(_MAX_FORWARD_REFERENCES):
            meaning = self._meaning(name) if self.was_set(name) else None
            if not (isinstance(meaning, str) and _SYMBOL.fullmatch(meaning.strip())):
                break
            name = meaning.strip(' \t"')
        return name

    def evaluate(self, expression: str, _depth: int = 0) -> int | None:
        """None for what is no integer here: a label, a float, a retired or unknown name."""
        if expression not in self._values:
            self._values[expression] = None  # ends a circular definition
            tokens = _TOKEN.findall(expression)
            try:
                value = self._atom(tokens[0], _depth) if len(tokens) == 1 else self._calculate(tokens, _depth)
                self._values[expression] = value
            except (LookupError, ZeroDivisionError):
                return None
        return self._values[expression]

    def _meaning(self, name: str) -> int | str:
        history = self._history[name]
        return history[bisect_right(history, self._clock, key=operator.itemgetter(0)) - 1][1]

    def _atom(self, token: str, depth: int) -> int:
        if number := _INTEGER.fullmatch(token):
            return signed(int(number[1], 8 if number[2] else 0), 64)
        if token[0] == "'" and len(token) > 1:
            return ord(_ESCAPES.get(token[1:-1], token[-2]))
        if self.was_set(name := token.strip('"')) and depth < _MAX_FORWARD_REFERENCES:
            meaning = self._meaning(name)
            value = self.evaluate(meaning, depth + 1) if isinstance(meaning, str) else meaning
            if value is not None:
                return value
        raise LookupError(token)

    def _calculate(self, tokens: list[str], depth: int) -> int | None:
        values: list[int] = []
        pending = [_PARENTHESIS]

        def reduce(precedence: int) -> None:
            while pending[-1][0] >= precedence:
                right = values.pop()
                values.append(signed(pending.pop()[1](values.pop(), right), 64))

        wants_value = True
        for token in [*tokens, ")"]:
            if wants_value and token[-1] in "([":
                pending.append(_FUNCTIONS.get(token[:-1].rstrip(), _PARENTHESIS))
            elif wants_value and token in _UNARY:
                values.append(0)
                pending.append(_UNARY[token])
            elif wants_value:
                values.append(self._atom(token, depth))
                wants_value = False
            elif token in (")", "]"):
                reduce(1)
                pending.pop()
            elif token == ",":
                reduce(1)
                if pending[-1] is _PARENTHESIS:
                    return None
                pending.append((1, pending[-1][1]))
                wants_value = True
            else:
                reduce(_BINARY[token][0])
                pending.append(_BINARY[token])
                wants_value = True
        return None if pending else values[0]
