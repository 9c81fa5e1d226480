"""Symbolic 32-bit values.

A term stands for one value, the same in every wave that holds it. Equal computations give the same object, so a test
repeated on an unchanged value is recognised wherever the value has been copied. A condition is 0, 1 or an `in` term:
"this term lies in these ranges". None is a value of which nothing is known, not even that the waves agree on it.
"""

import operator
from collections.abc import Callable, Mapping, Sequence

import attrs

from wavepass.asm.semantics.expressions import multiply_high, select, shift_left, shift_right, shift_right_signed
from wavepass_cluster_barrier.pairing.ranges import (
    MASK,
    NONZERO,
    Ranges,
    complement,
    contains,
    intersection,
    merged,
    shifted,
)

OPERATIONS: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "mul_hi": multiply_high,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": shift_left,
    "shr": shift_right,
    "sar": shift_right_signed,
    "less": operator.lt,
    "equal": operator.eq,
    "select": select,
}
COMMUTATIVE = ("add", "mul", "mul_hi", "and", "or", "xor", "equal")
_IDENTITIES = {"add": 0, "mul": 1, "and": MASK, "or": 0, "xor": 0, "shl": 0, "shr": 0, "sar": 0}
_ABSORBING = {"mul": 0, "and": 0, "or": MASK}


@attrs.define(eq=False, repr=False)
class Term:
    operation: str
    arguments: "tuple[int | Term, ...]"
    serial: int
    """Greater than its arguments'."""
    is_opaque: bool = False
    """It comes from an operation that is not modelled, so some of its values may be impossible."""
    ranges: Ranges = ()
    ones: int = 0
    """The bits that are surely set."""
    possible: int = MASK
    """The bits that may be set."""

    @property
    def subject(self) -> "Term":
        """What a condition tests."""
        assert isinstance(self.arguments[0], Term)
        return self.arguments[0]


Value = int | Term | None
Facts = Mapping[Term, Ranges]


def split(value: int | Term) -> tuple[Term | None, int]:
    """A value as a term plus a constant."""
    if isinstance(value, int):
        return None, value
    if value.operation == "add" and isinstance(offset := value.arguments[1], int):
        return value.subject, offset
    return value, 0


def decide(condition: Value, facts: Facts) -> Value:
    """0 or 1 if the facts settle a condition; else the condition."""
    if not isinstance(condition, Term):
        return condition
    known = values_of(condition.subject, facts)
    holding = intersection(known, condition.ranges)
    return 1 if holding == known else condition if holding else 0


def values_of(value: int | Term, facts: Facts) -> Ranges:
    base, offset = split(value)
    if base is None:
        return ((offset, offset),)
    if choice := _choice(base):
        condition, arms = choice
        known = facts.get(condition.subject, ((condition.subject.ones, condition.subject.possible),))
        sides = (condition.ranges, complement(condition.ranges))
        reached = ((arm, arm) for arm, side in zip(arms, sides, strict=True) if intersection(known, side))
        return shifted(merged(reached), offset)
    return shifted(facts.get(base, ((base.ones, base.possible),)), offset)


def _choice(term: Term) -> tuple[Term, tuple[int, int]] | None:
    """A term that is one of two constants: its condition, and its values when that holds and when it fails."""
    if term.operation == "in":
        return term, (1, 0)
    if (
        term.operation == "select"
        and isinstance(a := term.arguments[1], int)
        and isinstance(b := term.arguments[2], int)
    ):
        return term.subject, (a, b)
    return None


class Terms:
    """Makes terms, simplified."""

    def __init__(self) -> None:
        self._made: dict[object, Term] = {}

    def unknown(self, *, is_opaque: bool = False, possible: int = MASK) -> Term:
        term = self._made[len(self._made)] = Term("unknown", (), len(self._made), is_opaque, possible=possible)
        return term

    def function(self, name: str, *arguments: Value, is_opaque: bool = True) -> Value:
        """An operation of which it is only known that equal arguments give equal results."""
        known = tuple(argument for argument in arguments if argument is not None)
        if len(known) < len(arguments):
            return None
        term = self._make(name, known)
        term.is_opaque = is_opaque
        return term

    def apply(self, operation: str, a: Value, b: Value) -> Value:
        if isinstance(a, int) and isinstance(b, int):
            return OPERATIONS[operation](a, b) & MASK
        if operation in COMMUTATIVE and (isinstance(a, int) or (a and isinstance(b, Term) and b.serial < a.serial)):
            a, b = b, a
        if isinstance(b, int) and _IDENTITIES.get(operation) == b:
            return a
        if isinstance(b, int) and _ABSORBING.get(operation) == b:
            return b
        if a is None or b is None:
            return None
        if isinstance(a, Term) and isinstance(b, int) and (choice := _choice(a)):
            return self.select(choice[0], *(self.apply(operation, arm, b) for arm in choice[1]))
        (base, offset), (other_base, other_offset) = split(a), split(b)
        if operation in ("add", "sub") and other_base is None:
            total = OPERATIONS[operation](offset, other_offset) & MASK
            return self._make("add", (base, total)) if base and total else base
        if operation in ("sub", "equal") and base is other_base:
            return self.apply(operation, offset, other_offset)
        if a is b and operation in ("and", "or", "xor", "less"):
            return a if operation in ("and", "or") else 0
        if operation in ("less", "equal"):
            return self._compare(operation, a, b)
        term = self._make(operation, (a, b))
        term.ones, term.possible = _known_bits(operation, a, b)
        return term.ones if term.ones == term.possible else term

    def select(self, condition: Value, a: Value, b: Value) -> Value:
        condition = self.test(condition, NONZERO)
        if isinstance(condition, int) or a == b:
            return b if condition == 0 else a
        if condition is None or a is None or b is None:
            return None
        return condition if (a, b) == (1, 0) else self._make("select", (condition, a, b))

    def test(self, value: Value, ranges: Ranges) -> Value:
        """The condition that `value` lies in `ranges`."""
        if value is None:
            return None
        base, offset = split(value)
        if base is None:
            return int(contains(ranges, offset))
        ranges = shifted(ranges, -offset)
        if choice := _choice(base):
            holds, holds_otherwise = (contains(ranges, arm) for arm in choice[1])
            if holds == holds_otherwise:
                return int(holds)
            base, ranges = choice[0].subject, choice[0].ranges if holds else complement(choice[0].ranges)
        return decide(self._make("in", (base,), ranges), {})

    def redo(self, term: Term, arguments: Sequence[Value]) -> Value:
        """The same operation on other arguments."""
        if term.operation == "in":
            return self.test(arguments[0], term.ranges)
        if term.operation == "select":
            return self.select(*arguments)
        if term.operation in ("less", "equal"):  # the bare comparison, which a condition tests
            condition = self.apply(term.operation, *arguments)
            is_bare = isinstance(condition, Term) and condition.subject.operation == term.operation
            return condition.subject if isinstance(condition, Term) and is_bare else None
        if term.operation in OPERATIONS:
            return self.apply(term.operation, *arguments)
        return self.function(term.operation, *arguments, is_opaque=term.is_opaque)

    def _compare(self, operation: str, a: int | Term, b: int | Term) -> Value:
        if isinstance(b, int):
            return self.test(a, merged([(b, b) if operation == "equal" else (0, b - 1)]))
        if isinstance(a, int):
            return self.test(b, merged([(a + 1, MASK)]))
        term = self._make(operation, (a, b))
        term.possible = 1
        return self.test(term, NONZERO)

    def _make(self, operation: str, arguments: tuple[int | Term, ...], ranges: Ranges = ()) -> Term:
        key = (operation, arguments, ranges)
        if key not in self._made:
            is_opaque = any(isinstance(argument, Term) and argument.is_opaque for argument in arguments)
            self._made[key] = Term(operation, arguments, len(self._made), is_opaque, ranges)
        return self._made[key]


def _known_bits(operation: str, a: int | Term, b: int | Term) -> tuple[int, int]:
    """These operations never clear a bit for a bit that is set, so they map the least and the most that may be set."""
    (a_ones, a_possible), (b_ones, b_possible) = (
        (v, v) if isinstance(v, int) else (v.ones, v.possible) for v in (a, b)
    )
    if operation in ("and", "or") or (operation in ("shl", "shr", "sar") and isinstance(b, int)):
        return OPERATIONS[operation](a_ones, b_ones) & MASK, OPERATIONS[operation](a_possible, b_possible) & MASK
    return 0, MASK
