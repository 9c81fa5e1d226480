"""What the branches above a block show about the values in it."""

from collections.abc import Iterable

from wavepass.llvm.expressions import EXTREMES, SWAPPED, Expression, apply, signed

Interval = tuple[int, int]


def limits(width: int, is_signed: bool) -> Interval:
    return (-(1 << (width - 1)), (1 << (width - 1)) - 1) if is_signed else (0, (1 << width) - 1)


class Facts:
    """Conditions that are known to be true, and the ranges that follow from them."""

    def __init__(self, conditions: Iterable[Expression] = ()) -> None:
        self.conditions = list(conditions)
        self._ranges: dict[Expression, tuple[Interval, Interval]] = {}
        self._bounds: dict[Expression, list[tuple[str, int]]] = {}
        for condition in self.conditions:
            if condition.op in SWAPPED:
                left, right = condition.arguments
                for predicate, subject, bound in ((condition.op, left, right), (SWAPPED[condition.op], right, left)):
                    if bound.constant is not None:
                        self._bounds.setdefault(subject, []).append((predicate, bound.constant))

    def range(self, expression: Expression, is_signed: bool = False) -> Interval:
        """The least and greatest value that `expression` can have."""
        if expression not in self._ranges:
            self._ranges[expression] = self._narrowed(expression)
        return self._ranges[expression][is_signed]

    def implies(self, predicate: str, left: Expression, right: Expression) -> bool:
        """Whether `left predicate right` is known, for an ordering predicate such as `slt` or `uge`."""
        if predicate[1] == "g":
            predicate, left, right = SWAPPED[predicate], right, left
        sign, is_strict = predicate[0], predicate.endswith("t")
        if self.range(left, sign == "s")[1] + is_strict <= self.range(right, sign == "s")[0]:
            return True
        return apply(predicate, left, right) in self.conditions or apply(f"{sign}lt", left, right) in self.conditions

    def _narrowed(self, expression: Expression) -> tuple[Interval, Interval]:
        width = expression.width
        ranges = [limits(width, False), limits(width, True)]

        def narrow(interval: Interval) -> None:
            """The value is congruent to some integer in `interval`."""
            for is_signed in (False, True):
                low = signed(interval[0], width) if is_signed else interval[0] % (1 << width)
                high = low + interval[1] - interval[0]
                both = max(low, ranges[is_signed][0]), min(high, ranges[is_signed][1])
                if high <= limits(width, is_signed)[1] and both[0] <= both[1]:
                    ranges[is_signed] = both

        for is_signed in (False, True):
            if interval := self._by_structure(expression, is_signed):
                narrow(interval)
        for predicate, bound in self._bounds.get(expression, ()):
            for is_signed in (False, True) if predicate in ("eq", "ne") else (predicate[0] == "s",):
                narrow(_restricted(ranges[is_signed], predicate, signed(bound, width) if is_signed else bound))
        return ranges[0], ranges[1]

    def _by_structure(self, expression: Expression, is_signed: bool) -> Interval | None:
        op = expression.op
        if op in ("zext", "sext", "udiv", "urem", "and", *EXTREMES) and is_signed != op.startswith("s"):
            return None
        inner = [self.range(argument, is_signed) for argument in expression.arguments]
        if op == "sum":
            low = high = expression.offset
            for interval, coefficient in zip(inner, expression.coefficients, strict=True):
                ends = [end * signed(coefficient, expression.width) for end in interval]
                low, high = low + min(ends), high + max(ends)
            return low, high
        if op in ("zext", "sext", "trunc"):
            return inner[0]
        if op in EXTREMES:
            pick = min if op.endswith("min") else max
            return pick(inner[0][0], inner[1][0]), pick(inner[0][1], inner[1][1])
        if op == "select":
            return min(inner[1][0], inner[2][0]), max(inner[1][1], inner[2][1])
        if op == "and":
            return 0, min(inner[0][1], inner[1][1])
        if op in ("udiv", "urem") and inner[1][0] > 0:
            return (inner[0][0] // inner[1][1], inner[0][1] // inner[1][0]) if op == "udiv" else (0, inner[1][1] - 1)
        return None


def _restricted(interval: Interval, predicate: str, bound: int) -> Interval:
    low, high = interval
    if predicate == "eq":
        return bound, bound
    if predicate == "ne":
        return low + (low == bound), high - (high == bound)
    is_strict = predicate.endswith("t")
    return (low, min(high, bound - is_strict)) if predicate[1] == "l" else (max(low, bound + is_strict), high)
