"""Proofs of inequalities between polynomials, and the rounding and wrapping that machine integers need.

To show that p >= 0, the unknown of highest rank is replaced by whichever of its bounds makes p smallest, until
constant bounds settle the question. A failed proof says nothing: the inequality may still hold.
"""

import sys
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager

from wavepass_fuse_loops.symbolic.polynomials import Polynomial, Unknown

# The proofs that real loops need take under twenty steps. This also bounds the depth of the search.
_PROOF_STEPS = 100
_ABOVE_ALL_LOOPS = sys.maxsize


class Prover:
    def __init__(self) -> None:
        self._unknowns: dict[Hashable, Unknown] = {}
        self._steps_left = 0

    def unknown(self, name: Hashable, depth: int, least: int, greatest: int) -> Polynomial:
        if least == greatest:
            return Polynomial.of(least)
        if name not in self._unknowns:
            self._unknowns[name] = Unknown((depth, len(self._unknowns)), least, greatest)
        return Polynomial.of(self._unknowns[name])

    def parameter(self, least: int, greatest: int) -> Polynomial:
        """A new unknown of which only these bounds are known. Proofs replace it first."""
        return self.unknown(object(), _ABOVE_ALL_LOOPS, least, greatest)

    def assume(self, nonnegative: Polynomial) -> list[tuple[int, Polynomial]]:
        """Record a fact as a bound of its leading unknown, and return the list to which it was appended."""
        if not nonnegative.terms:
            return [(1, nonnegative)]
        unknown = nonnegative.leading
        factor, rest = nonnegative.split(unknown)
        if factor.terms:
            return [(1, nonnegative)]
        bounds = unknown.lower if factor.constant > 0 else unknown.upper
        bounds.append((factor.constant, -rest) if factor.constant > 0 else (-factor.constant, rest))
        return bounds

    @contextmanager
    def supposing(self, nonnegatives: Iterable[Polynomial]) -> Iterator[None]:
        extended = [self.assume(each) for each in nonnegatives]
        yield
        for bounds in extended:
            bounds.pop()

    def is_nonnegative(self, value: Polynomial) -> bool:
        self._steps_left = _PROOF_STEPS
        return self._prove(value)

    def lies_in(self, value: Polynomial, least: int, greatest: int) -> bool:
        return self.is_nonnegative(value - least) and self.is_nonnegative(-value + greatest)

    def floor(self, dividend: Polynomial, divisor: int) -> Polynomial:
        """`dividend` over a positive `divisor`, rounded down."""
        if self.lies_in(dividend, 0, divisor - 1):
            return Polynomial()
        whole, rest = divmod(dividend, divisor)
        least, greatest = (end // divisor for end in rest.interval())
        return whole + self._quotient(("floor", rest, divisor), rest, divisor, (least, greatest), 0)

    def truncate(self, dividend: Polynomial, divisor: int) -> Polynomial:
        """`dividend` over a positive `divisor`, rounded toward zero."""
        if self.is_nonnegative(dividend):
            return self.floor(dividend, divisor)
        least, greatest = (end // divisor if end > 0 else -(-end // divisor) for end in dividend.interval())
        return self._quotient(("truncate", dividend, divisor), dividend, divisor, (least, greatest), divisor - 1)

    def wrap(self, value: Polynomial, width: int, signed: bool) -> Polynomial:
        """What is left of `value` in `width` bits."""
        size = 1 << width
        return value - self.floor(value + (size // 2 if signed else 0), size) * size

    def _quotient(
        self, name: Hashable, dividend: Polynomial, divisor: int, ends: tuple[int, int], excess: int
    ) -> Polynomial:
        is_new = name not in self._unknowns
        quotient = self.unknown(name, dividend.depth, *ends)
        if is_new:
            self.assume(dividend + excess - quotient * divisor)
            self.assume(quotient * divisor + (divisor - 1) - dividend)
        return quotient

    def _prove(self, value: Polynomial) -> bool:
        least, greatest = value.interval()
        self._steps_left -= 1
        if least >= 0 or greatest < 0 or self._steps_left < 0:
            return least >= 0
        unknown = value.leading
        factor, rest = value.split(unknown)
        if self._prove(factor):
            bounds, near, far = unknown.lower, unknown.least, unknown.greatest
        elif self._prove(-factor):
            bounds, near, far = unknown.upper, unknown.greatest, unknown.least
        else:
            return False
        # A term for a wrap has two values, and a passing fact may rule one out.
        is_pinned = abs(far - near) == 1 and any(
            self._prove((bound - near * scale) * (far - near) - 1) for scale, bound in bounds
        )
        bounds = [(1, Polynomial.of(far))] if is_pinned else [*bounds, (1, Polynomial.of(near))]
        # An integer is not negative if `scale` times it exceeds -scale.
        return any(self._prove(factor * bound + rest * scale + (scale - 1)) for scale, bound in bounds)
