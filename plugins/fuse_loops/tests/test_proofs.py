"""The decision procedures, against trying every value."""

import itertools
import math
import operator
import random

import pytest

from wavepass_fuse_loops.symbolic.conditions import NEVER, Conditions
from wavepass_fuse_loops.symbolic.hulls import hull
from wavepass_fuse_loops.symbolic.polynomials import Polynomial
from wavepass_fuse_loops.symbolic.prover import Prover


@pytest.mark.parametrize("seed", range(5))
def test_conditions_are_equal_exactly_when_they_hold_for_the_same_values(seed):
    rng, conditions = random.Random(seed), Conditions()
    points = list(itertools.product(range(8), repeat=2))
    meanings = {}
    for _ in range(12):
        variable, first, count = rng.randrange(2), rng.randrange(-8, 8), rng.randrange(9)
        holds = frozenset(point for point in points if (point[variable] - first) % 8 < count)
        assert meanings.setdefault(conditions.within(variable, 3, first, count), holds) == holds
    for _ in range(300):
        test, then, otherwise = rng.choices(list(meanings), k=3)
        holds = (meanings[test] & meanings[then]) | (meanings[otherwise] - meanings[test])
        assert meanings.setdefault(conditions.choose(test, then, otherwise), holds) == holds
    assert len(set(meanings.values())) == len(meanings)
    for condition in meanings.keys() - {NEVER}:
        signed = [(x + 4) % 8 - 4 for x, _ in meanings[condition]]
        assert conditions.signed_range(condition, 0, 3) == (min(signed), max(signed))


OPERATIONS = [
    (lambda _, x, y, by: x + y, lambda x, y, by: x + y),
    (lambda _, x, y, by: x - y * by, lambda x, y, by: x - y * by),
    (lambda _, x, y, by: x * y, lambda x, y, by: x * y),
    (lambda arithmetic, x, y, by: arithmetic.floor(x, by), lambda x, y, by: x // by),
    (lambda arithmetic, x, y, by: arithmetic.truncate(x, by), lambda x, y, by: math.trunc(x / by)),
    (lambda arithmetic, x, y, by: arithmetic.wrap(x, 3, True), lambda x, y, by: (x + 4) % 8 - 4),
]


def random_terms(rng, arithmetic, points):
    """Polynomials, each with its value at every point."""
    terms = [(arithmetic.unknown(axis, 0, -4, 5), [point[axis] for point in points]) for axis in range(2)]
    terms += [(Polynomial.of(number), [number] * len(points)) for number in (-3, 1, 2)]
    for _ in range(14):
        (left, xs), (right, ys) = rng.choices(terms, k=2)
        (symbolic, concrete), by = rng.choice(OPERATIONS), rng.choice([2, 3, 4])
        terms.append((symbolic(arithmetic, left, right, by), [concrete(x, y, by) for x, y in zip(xs, ys, strict=True)]))
    return terms


def test_what_is_proved_is_true_and_most_true_bounds_are_proved():
    proved = tried = 0
    for seed in range(40):
        rng, arithmetic = random.Random(seed), Prover()
        points = list(itertools.product(range(-4, 6), repeat=2))
        terms = random_terms(rng, arithmetic, points)
        fact, truth = rng.choice(terms)
        if not (allowed := [index for index, value in enumerate(truth) if value >= 0]):
            continue
        arithmetic.assume(fact)
        for (polynomial, values), sign in itertools.product(terms, (1, -1)):
            least = min(sign * values[index] for index in allowed)
            assert not arithmetic.is_nonnegative(polynomial * sign - (least + 1))
            proved, tried = proved + arithmetic.is_nonnegative(polynomial * sign - least), tried + 1
    assert proved > tried * 0.7


@pytest.mark.parametrize("unknowns", [2, 12])
def test_what_is_proved_of_a_hull_holds_for_every_member(unknowns):
    for seed in range(60):
        rng, prover = random.Random(seed), Prover()
        variables = [prover.unknown(index, 0, -1, 2) for index in range(unknowns)]
        step, offset = rng.choice([1, 2, 6]), rng.randrange(6)
        rows = [[step * rng.randrange(-2, 3) for _ in range(unknowns + 1)] for _ in range(rng.randrange(1, 6))]
        members = [sum(map(operator.mul, variables, row), Polynomial.of(row[-1] + offset)) for row in rows]
        cover = hull(members, prover)
        ends = [end for member in members for end in member.interval()]
        assert not prover.is_nonnegative(cover - (min(ends) + 1))
        assert not prover.is_nonnegative(-cover + (max(ends) - 1))
        assert divmod(cover, step)[1] == Polynomial.of(offset % step)
