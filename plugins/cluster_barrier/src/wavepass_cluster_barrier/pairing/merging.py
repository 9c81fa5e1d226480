"""Merging two paths into a state that covers both.

Values that differ become unknowns, one for each way of differing, so registers and waves that agree on both paths,
even up to a constant, still agree. A value that both paths compute alike from such unknowns stays that computation:
one wave may hold the next tile's number while its sibling has yet to work it out.
"""

from wavepass_cluster_barrier.pairing.ranges import EVERYTHING, MASK, Ranges, coarsened, merged, shifted
from wavepass_cluster_barrier.pairing.states import State
from wavepass_cluster_barrier.pairing.terms import COMMUTATIVE, Term, Terms, Value, split, values_of
from wavepass_cluster_barrier.pairing.vector import Content

_JOINS_BEFORE_WIDENING = 3
_DEEPEST_COMPUTATION = 4

_Difference = tuple[Term | None, Term | None, int]
"""The terms of the kept and of the arriving value, and how their constants differ."""


def join(terms: Terms, kept: State, arriving: State) -> State | None:
    """None if `kept` covers both already."""
    joined = _Join(terms, kept, arriving).state()
    return None if joined.registers == kept.registers and joined.facts == kept.facts else joined


def widen(kept: State, joined: State) -> None:
    """Forget the facts that keep changing round a loop."""
    if joined.joins > _JOINS_BEFORE_WIDENING:
        for term, ranges in list(joined.facts.items()):
            if term in kept.facts and ranges != kept.facts[term]:
                del joined.facts[term]


class _Join:
    def __init__(self, terms: Terms, kept: State, arriving: State) -> None:
        self._terms, self._kept, self._arriving = terms, kept, arriving
        self._stand_ins: dict[_Difference, tuple[Term, int]] = {}
        self._known: dict[Term, Ranges] = {}
        """The values of each stand-in and of what is computed from them."""

    def state(self) -> State:
        kept, arriving, joined = self._kept, self._arriving, self._kept.fork()
        rows = {
            name: list(zip(row, arriving.registers.get(name, (None,) * len(row)), strict=True))
            for name, row in kept.registers.items()
        }
        pairs = dict.fromkeys(pair for row in rows.values() for pair in row)
        results = {pair: self._generalised(*pair) for pair in sorted(pairs, key=_sources_first)}
        joined.registers = {name: tuple(results[pair] for pair in row) for name, row in rows.items()}
        joined.joins, joined.variables = kept.joins + 1, set(self._known)
        for term, ranges in kept.facts.items():
            if term in arriving.facts and term not in kept.variables:
                self._known[term] = merged(ranges + arriving.facts[term])
        facts = ((term, coarsened(ranges)) for term, ranges in self._known.items())
        joined.facts = {term: ranges for term, ranges in facts if ranges != EVERYTHING}
        return joined

    def _generalised(self, old: Content, new: Content) -> Content:
        if not (isinstance(old, int | Term) and isinstance(new, int | Term)):
            return old if old == new else None
        if (common := self._common(old, new, _DEEPEST_COMPUTATION)) is not None:
            return common
        base, offset = split(old)
        if base in self._kept.variables and base not in self._known and not base.arguments:
            self._stand_in(old, new, base, 0)
        else:
            self._stand_in(old, new, self._terms.unknown(), offset)
        return self._common(old, new, 0)

    def _common(self, old: int | Term, new: int | Term, depth: int) -> Value:
        """A value that is `old` on one path and `new` on the other, made of the stand-ins that there are."""
        (base, offset), (new_base, new_offset) = split(old), split(new)
        if old == new and base not in self._kept.variables:
            return old
        difference = (base, new_base, new_offset - offset & MASK)
        is_open = depth and offset == new_offset and difference not in self._stand_ins
        if is_open and base and new_base and (computed := self._computed_alike(base, new_base, depth)):
            self._stand_in(old, new, computed, 0)
        if difference not in self._stand_ins:
            return None
        stand_in, origin = self._stand_ins[difference]
        return self._terms.apply("add", stand_in, offset - origin & MASK)

    def _computed_alike(self, old: Term, new: Term, depth: int) -> Term | None:
        is_alike = (old.operation, old.ranges, len(old.arguments)) == (new.operation, new.ranges, len(new.arguments))
        if not (is_alike and old.arguments):
            return None
        for others in (new.arguments, new.arguments[::-1])[: 1 + (old.operation in COMMUTATIVE)]:
            arguments = [self._common(*pair, depth - 1) for pair in zip(old.arguments, others, strict=True)]
            computed = None if None in arguments else self._terms.redo(old, arguments)
            if isinstance(computed, Term) and self._is_new(computed):
                return computed
        return None

    def _is_new(self, term: Term) -> bool:
        """Whether it is computed from this join's stand-ins, and was not simplified into one that has a meaning."""
        sources = (split(argument)[0] for argument in term.arguments)
        return split(term)[0] is term and term not in self._known and any(each in self._known for each in sources)

    def _stand_in(self, old: int | Term, new: int | Term, stand_in: Term, origin: int) -> None:
        """`origin` is the constant of `old` that the stand-in includes."""
        (base, offset), (new_base, new_offset) = split(old), split(new)
        self._stand_ins[base, new_base, new_offset - offset & MASK] = stand_in, origin
        ranges = values_of(old, self._kept.facts) + values_of(new, self._arriving.facts)
        self._known[stand_in] = shifted(merged(ranges), origin - offset)


def _sources_first(pair: tuple[Content, Content]) -> tuple[int, ...]:
    bases = (split(each)[0] if isinstance(each, Term) else None for each in pair)
    return tuple(base.serial if base else -1 for base in bases)
