"""Polynomials over the mathematical integers, in unknowns that carry their own bounds."""

from collections.abc import Iterable, Mapping
from math import prod

import attrs

_MAX_TERMS = 16
_MAX_DEGREE = 4
_MAX_BITS = 256


@attrs.define(eq=False)
class Unknown:
    rank: tuple[int, int]
    """The depth of the innermost loop in which it varies, then a serial number. Bounds name only lower ranks."""
    least: int
    greatest: int
    lower: list[tuple[int, "Polynomial"]] = attrs.Factory(list)
    """Pairs (scale, bound) for which scale * unknown >= bound."""
    upper: list[tuple[int, "Polynomial"]] = attrs.Factory(list)


Monomial = tuple[Unknown, ...]


@attrs.frozen
class Polynomial:
    terms: frozenset[tuple[Monomial, int]] = frozenset()
    """The terms with unknowns in them. No coefficient is zero."""
    constant: int = 0

    @staticmethod
    def of(value: "Polynomial | Unknown | int") -> "Polynomial":
        if isinstance(value, Unknown):
            return Polynomial(frozenset({((value,), 1)}))
        return Polynomial(constant=value) if isinstance(value, int) else value

    @staticmethod
    def summing(terms: Iterable[tuple[Monomial, int]]) -> "Polynomial":
        totals: dict[Monomial, int] = {}
        for monomial, coefficient in terms:
            totals[monomial] = totals.get(monomial, 0) + coefficient
        constant = totals.pop((), 0)
        return Polynomial(frozenset(term for term in totals.items() if term[1]), constant)

    def __add__(self, other: "Polynomial | int") -> "Polynomial":
        if isinstance(other, int):
            return Polynomial(self.terms, self.constant + other)
        return Polynomial.summing((*self._all_terms, *other._all_terms))

    def __neg__(self) -> "Polynomial":
        return self * -1

    def __sub__(self, other: "Polynomial | int") -> "Polynomial":
        return self + -other

    def __mul__(self, other: "Polynomial | int") -> "Polynomial":
        return Polynomial.summing(
            (tuple(sorted(left + right, key=_rank)), left_coefficient * right_coefficient)
            for left, left_coefficient in self._all_terms
            for right, right_coefficient in Polynomial.of(other)._all_terms
        )

    def __divmod__(self, divisor: int) -> tuple["Polynomial", "Polynomial"]:
        """Take out the terms that `divisor` divides: self == quotient * divisor + rest."""
        whole = frozenset((monomial, factor // divisor) for monomial, factor in self.terms if factor % divisor == 0)
        rest = frozenset(term for term in self.terms if term[1] % divisor)
        return Polynomial(whole, self.constant // divisor), Polynomial(rest, self.constant % divisor)

    @property
    def unknowns(self) -> set[Unknown]:
        return {unknown for monomial, _ in self.terms for unknown in monomial}

    @property
    def leading(self) -> Unknown:
        return max(self.unknowns, key=_rank)

    @property
    def depth(self) -> int:
        return self.leading.rank[0] if self.terms else 0

    @property
    def sort_key(self) -> list[tuple[list[tuple[int, int]], int]]:
        """Puts polynomials that differ in one coefficient in the order of that coefficient."""
        return sorted((list(map(_rank, monomial)), coefficient) for monomial, coefficient in self.terms)

    @property
    def is_unwieldy(self) -> bool:
        """Repeated squaring would otherwise grow without bound."""
        excesses = (
            len(monomial) > _MAX_DEGREE or factor.bit_length() > _MAX_BITS for monomial, factor in self._all_terms
        )
        return len(self.terms) > _MAX_TERMS or any(excesses)

    def split(self, unknown: Unknown) -> tuple["Polynomial", "Polynomial"]:
        """The pair for which self == factor * unknown + rest, with no `unknown` in the rest."""
        factor, rest = [], []
        for monomial, coefficient in self._all_terms:
            if unknown in monomial:
                at = monomial.index(unknown)
                factor.append((monomial[:at] + monomial[at + 1 :], coefficient))
            else:
                rest.append((monomial, coefficient))
        return Polynomial.summing(factor), Polynomial.summing(rest)

    def substitute(self, values: Mapping[Unknown, "Polynomial"]) -> "Polynomial":
        if values.keys().isdisjoint(self.unknowns):
            return self
        terms = (
            prod((values.get(each) or Polynomial.of(each) for each in monomial), start=Polynomial.of(coefficient))
            for monomial, coefficient in self._all_terms
        )
        return sum(terms, Polynomial())

    def interval(self) -> tuple[int, int]:
        """Constant bounds, from those of each unknown on its own."""
        least = greatest = self.constant
        for monomial, coefficient in self.terms:
            low = high = coefficient
            for unknown in monomial:
                corners = [end * other for end in (low, high) for other in (unknown.least, unknown.greatest)]
                low, high = min(corners), max(corners)
            least, greatest = least + low, greatest + high
        return least, greatest

    @property
    def _all_terms(self) -> tuple[tuple[Monomial, int], ...]:
        return (*self.terms, ((), self.constant))


def _rank(unknown: Unknown) -> tuple[int, int]:
    return unknown.rank
