"""Assembler symbols, whose values depend on where they are used, and the expressions over them."""

import operator
import re
from bisect import bisect_right
from collections.abc import Callable
from typing import Any

import attrs

NAME = r"[A-Za-z_.$][\w.$]*"

_TOKEN = re.compile(rf"\d\w*|{NAME}|<<|>>|[<>=!]=|<>|&&|\|\||\S")
_INTEGER = re.compile(r"0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|(0[0-7]{1,22})|0|[1-9][0-9]{0,19}")
_MAX_FORWARD_REFERENCES = 32


def _quotient(left: int, right: int) -> int:
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


# The assembler's precedence is not C's, and a true comparison is -1.
_BINARY: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "||": (1, lambda a, b: int(bool(a or b))),
    "&&": (2, lambda a, b: int(bool(a and b))),
    "==": (3, lambda a, b: -(a == b)),
    "!=": (3, lambda a, b: -(a != b)),
    "<>": (3, lambda a, b: -(a != b)),
    "<": (3, lambda a, b: -(a < b)),
    "<=": (3, lambda a, b: -(a <= b)),
    ">": (3, lambda a, b: -(a > b)),
    ">=": (3, lambda a, b: -(a >= b)),
    "+": (4, operator.add),
    "-": (4, operator.sub),
    "|": (5, operator.or_),
    "^": (5, operator.xor),
    "&": (5, operator.and_),
    "*": (6, operator.mul),
    "/": (6, _quotient),
    "%": (6, lambda a, b: a - b * _quotient(a, b)),
    "<<": (6, lambda a, b: a << (b & 63)),
    ">>": (6, lambda a, b: a % 2**64 >> (b & 63)),
}
_UNARY: dict[str, tuple[int, Callable[[int, int], int]]] = {
    "+": (7, operator.add),
    "-": (7, operator.sub),
    "~": (7, lambda _, b: ~b),
    "!": (7, lambda _, b: int(not b)),
}
_PARENTHESIS = (0, operator.add)


def signed(value: int, bits: int) -> int:
    return (value + (1 << bits - 1) & (1 << bits) - 1) - (1 << bits - 1)


@attrs.define(eq=False, repr=False)
class Symbols:
    """The symbols as they stand at one place in a file. All places share one history, so a `.set` copies nothing."""

    _history: dict[str, list[tuple[int, int | str]]] = attrs.Factory(dict)
    _clock: int = 0
    _values: dict[str, int | None] = attrs.Factory(dict)
    operand_cache: dict[str, Any] = attrs.Factory(dict)

    def define(self, name: str, expression: str) -> "Symbols":
        """The symbols after `.set name, expression`. An expression with no value yet is kept until it is used."""
        value = self.evaluate(expression)
        self._history.setdefault(name, []).append((self._clock + 1, expression if value is None else value))
        return Symbols(self._history, self._clock + 1)

    def was_set(self, name: str) -> bool:
        """Whether a `.set` above names it, if only to retire it."""
        return name in self._history and self._history[name][0][0] <= self._clock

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

    def _atom(self, token: str, depth: int) -> int:
        if number := _INTEGER.fullmatch(token):
            return signed(int(token, 8 if number[1] else 0), 64)
        if self.was_set(token) and depth < _MAX_FORWARD_REFERENCES:
            history = self._history[token]
            meaning = history[bisect_right(history, self._clock, key=operator.itemgetter(0)) - 1][1]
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
            if wants_value and token == "(":
                pending.append(_PARENTHESIS)
            elif wants_value and token in _UNARY:
                values.append(0)
                pending.append(_UNARY[token])
            elif wants_value:
                values.append(self._atom(token, depth))
                wants_value = False
            elif token == ")":
                reduce(1)
                pending.pop()
            else:
                reduce(_BINARY[token][0])
                pending.append(_BINARY[token])
                wants_value = True
        return None if pending else values[0]
