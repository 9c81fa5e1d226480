"""Integer expressions in a normal form, so that equal structure means equal value. All arithmetic wraps."""

import operator
from collections.abc import Callable, Iterator, Mapping

import attrs

SWAPPED = {"eq": "eq", "ne": "ne"} | {
    sign + one: sign + other for sign in "su" for one, other in (("lt", "gt"), ("gt", "lt"), ("le", "ge"), ("ge", "le"))
}
"""The predicate that holds with the operands exchanged."""
NEGATED = {"eq": "ne", "ne": "eq"} | {
    sign + one: sign + other for sign in "su" for one, other in (("lt", "ge"), ("ge", "lt"), ("le", "gt"), ("gt", "le"))
}
EXTREMES = ("smin", "smax", "umin", "umax")
_COMMUTATIVE = ("mul", "and", "or", "xor", "eq", "ne", *EXTREMES)


@attrs.frozen(order=True, cache_hash=True, repr=False)
class Expression:
    """Build one with `constant`, `leaf`, `apply` and the operators `+`, `-` and `*`.

    `op` is `sum` (`offset` plus each of `arguments` times its coefficient; a constant has no arguments), `leaf` (the
    value `name`), or an LLVM opcode, predicate or min/max intrinsic applied to `arguments`.
    """

    op: str
    width: int
    name: str = ""
    arguments: tuple["Expression", ...] = ()
    coefficients: tuple[int, ...] = ()
    offset: int = 0
    size: int = attrs.field(default=1, eq=False, order=False)

    @property
    def constant(self) -> int | None:
        """Its unsigned value, if it is a constant."""
        return self.offset if self.op == "sum" and not self.arguments else None

    @property
    def signed_constant(self) -> int | None:
        return None if self.constant is None else signed(self.offset, self.width)

    @property
    def terms(self) -> dict["Expression", int]:
        """It is `offset` plus these expressions times their coefficients."""
        return dict(zip(self.arguments, self.coefficients, strict=True)) if self.op == "sum" else {self: 1}

    def leaves(self) -> Iterator[str]:
        pending = [self]
        while pending:
            expression = pending.pop()
            pending += expression.arguments
            if expression.op == "leaf":
                yield expression.name

    def substitute(self, values: Mapping[str, "Expression"]) -> "Expression":
        """Replace leaves by name, and fold."""
        if self.op == "leaf":
            value = values.get(self.name, self)
            return value if value.width == self.width else self
        arguments = [argument.substitute(values) for argument in self.arguments]
        if self.op != "sum":
            return apply(self.op, *arguments, width=self.width)
        terms = (argument * factor for argument, factor in zip(arguments, self.coefficients, strict=True))
        return sum(terms, constant(self.offset, self.width))

    @property
    def trailing_zeros(self) -> int:
        """How many low bits are known to be zero."""
        inner = [argument.trailing_zeros for argument in self.arguments]
        if self.op == "sum":
            scaled = (
                zeros + _zeros(factor, self.width) for zeros, factor in zip(inner, self.coefficients, strict=True)
            )
            return min([_zeros(self.offset, self.width), *scaled])
        if self.op in ("mul", "and"):
            return min(self.width, sum(inner) if self.op == "mul" else max(inner))
        if self.op == "udiv" and (divisor := self.arguments[1].constant) and divisor.bit_count() == 1:
            return max(0, inner[0] - inner[1])
        return min(self.width, *inner) if self.op in ("or", "xor", "zext", "sext", "trunc", *EXTREMES) else 0

    def __add__(self, other: "Expression | int") -> "Expression":
        if isinstance(other, int):
            return _sum(self.terms, self.offset + other, self.width)
        terms = self.terms
        for term, coefficient in other.terms.items():
            terms[term] = terms.get(term, 0) + coefficient
        return _sum(terms, self.offset + other.offset, self.width)

    def __sub__(self, other: "Expression | int") -> "Expression":
        return self + other * -1

    def __mul__(self, other: "Expression | int") -> "Expression":
        if not isinstance(other, int):
            return apply("mul", self, other)
        return _sum({term: each * other for term, each in self.terms.items()}, self.offset * other, self.width)

    def __repr__(self) -> str:
        if self.op == "leaf":
            return self.name
        if self.op != "sum":
            return f"{self.op}({', '.join(map(repr, self.arguments))})"
        factors = ((term, signed(each, self.width)) for term, each in self.terms.items())
        parts = [repr(term) if factor == 1 else f"{factor}*{term!r}" for term, factor in factors]
        if self.offset or not parts:
            parts.append(str(signed(self.offset, self.width)))
        return " + ".join(parts).replace("+ -", "- ")


def signed(value: int, width: int) -> int:
    half = 1 << (width - 1)
    return (value + half) % (2 * half) - half


def constant(value: int, width: int) -> Expression:
    return Expression("sum", width, offset=value % (1 << width))


def leaf(name: str, width: int) -> Expression:
    return Expression("leaf", width, name)


def apply(op: str, *arguments: Expression, width: int = 0) -> Expression:
    """Apply an operation, such as `and`, `udiv`, `slt`, `smax` or `select`. Only a cast needs the `width`."""
    first, last = arguments[0], arguments[-1]
    width = 1 if op in SWAPPED else width or last.width
    values = [argument.offset for argument in arguments if argument.constant is not None]
    if len(values) == len(arguments) and (folded := evaluate(op, values, first.width)) is not None:
        return constant(folded, width)
    if op[1:] in ("gt", "ge") or (op in _COMMUTATIVE and _rank(last) < _rank(first)):
        op, arguments = SWAPPED.get(op, op), (last, first)
    return _simplified(op, arguments, width) or _node(op, arguments, width)


def evaluate(op: str, values: list[int], width: int) -> int | None:
    """Fold an operation on unsigned `width`-bit values; None where the result is poison or undefined."""
    if op == "select":
        return values[1] if values[0] else values[2]
    if op in ("sext", "ashr", "sdiv", "srem", "smin", "smax") or (op in SWAPPED and op[0] == "s"):
        values = [signed(value, width) for value in values]
    if op in ("zext", "sext", "trunc"):
        return values[0]
    left, right = values
    if op in ("shl", "lshr", "ashr") and not 0 <= right < width:
        return None
    if op[1:] in ("div", "rem"):
        if right == 0:
            return None
        quotient = abs(left) // abs(right) * (-1 if (left < 0) != (right < 0) else 1)
        return quotient if op[1:] == "div" else left - quotient * right
    function = _OPERATIONS.get(op) or _OPERATIONS.get(op[1:])
    return int(function(left, right)) if function else None


def _simplified(op: str, arguments: tuple[Expression, ...], width: int) -> Expression | None:
    first, last = arguments[0], arguments[-1]
    right, ones = last.constant, (1 << width) - 1
    if op in ("add", "sub"):
        return first + last if op == "add" else first - last
    if op in ("zext", "sext", "trunc"):
        return _cast(op, first, width)
    if op == "select":
        return None if first.constant is None else arguments[1] if first.constant else last
    if first == last and op in ("and", "or", *EXTREMES):
        return first
    if right is None:
        return None
    if op == "mul" or (op == "shl" and right < width):
        return first * (right if op == "mul" else 1 << right)
    if op == "lshr" and right < width:
        return apply("udiv", first, constant(1 << right, width))
    if op == "urem" and right.bit_count() == 1:
        return apply("and", first, last - 1)
    if op == "xor" and right == ones:
        return apply(NEGATED[first.op], *first.arguments) if first.op in NEGATED else last - first
    if (op, right) in (("udiv", 1), ("and", ones), ("or", 0), ("xor", 0), ("ashr", 0)):
        return first
    return last if (op, right) in (("and", 0), ("or", ones)) else None


def _cast(op: str, value: Expression, width: int) -> Expression | None:
    if value.width == width:
        return value
    if op == "trunc" and value.op == "sum":
        terms = (apply(op, term, width=width) * factor for term, factor in value.terms.items())
        return sum(terms, constant(value.offset, width))
    if value.op in ("zext", "sext") and op in ("trunc", "sext", value.op):
        inner = value.arguments[0]
        return apply(value.op if inner.width < width else "trunc", inner, width=width)
    return None


def _node(op: str, arguments: tuple[Expression, ...], width: int) -> Expression:
    return Expression(op, width, "", arguments, size=1 + sum(argument.size for argument in arguments))


def _sum(terms: Mapping[Expression, int], offset: int, width: int) -> Expression:
    modulus = 1 << width
    kept = sorted((term, factor % modulus) for term, factor in terms.items() if factor % modulus)
    if len(kept) == 1 and kept[0][1] == 1 and offset % modulus == 0:
        return kept[0][0]
    arguments, size = tuple(term for term, _ in kept), 1 + sum(term.size for term, _ in kept)
    return Expression("sum", width, "", arguments, tuple(factor for _, factor in kept), offset % modulus, size)


def _rank(expression: Expression) -> tuple[bool, Expression]:
    """Constants go last."""
    return expression.constant is not None, expression


def _zeros(value: int, width: int) -> int:
    return (value & -value).bit_length() - 1 if value else width


_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": operator.lshift,
    "lshr": operator.rshift,
    "ashr": operator.rshift,
    "min": min,
    "max": max,
    **{name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
}
