"""One polynomial that stands for many, so that one proof serves for them all.

8*i,  8*i + 8*m,  8*i + 16*m,  8*i + 24*m   ->   8*i + 8*m*t,  for t from 0 to 3
"""

from collections import defaultdict
from collections.abc import Sequence
from math import gcd

from wavepass_fuse_loops.symbolic.polynomials import Monomial, Polynomial
from wavepass_fuse_loops.symbolic.prover import Prover

_MAX_VARYING = 8


def hull(members: Sequence[Polynomial], prover: Prover) -> Polynomial:
    """A polynomial with new unknowns, for some values of which it equals each of `members`."""
    coefficients: defaultdict[Monomial, dict[int, int]] = defaultdict(dict)
    for index, member in enumerate(members):
        for monomial, coefficient in (*member.terms, ((), member.constant)):
            coefficients[monomial][index] = coefficient
    varying = {
        monomial: column
        for monomial, column in coefficients.items()
        if len(column) < len(members) or len(set(column.values())) > 1
    }
    result = members[0]
    if len(varying) > _MAX_VARYING:  # too many for a proof to handle: keep only their common factor
        ends = [end for member in members for end in (member - result).interval()]
        factor = gcd(*(each for monomial, column in varying.items() if monomial for each in column.values()))
        factor = gcd(factor, *(member.constant - result.constant for member in members))
        return result + prover.parameter(min(ends) // factor, max(ends) // factor) * factor
    # Terms that rise and fall together share an unknown.
    directions: defaultdict[tuple[int, ...], list[tuple[Monomial, int]]] = defaultdict(list)
    for monomial, column in varying.items():
        offsets = [column.get(index, 0) - column.get(0, 0) for index in range(len(members))]
        step = gcd(*offsets) * (1 if next(filter(None, offsets)) > 0 else -1)
        directions[tuple(offset // step for offset in offsets)].append((monomial, step))
    for multiples, terms in sorted(directions.items(), key=lambda item: item[0]):
        result += Polynomial.summing(terms) * prover.parameter(min(multiples), max(multiples))
    return result
