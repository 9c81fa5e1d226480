"""What a register holds, in every thread of a workgroup at once.

A value is an `int` if it is the same everywhere, a `Spread` if it is known but differs between waves or lanes, and a
`Term` if it depends on the kernel's inputs. Equal values are one object, so they compare and hash by identity.
"""

import operator
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain, product, repeat

import attrs

from wavepass.asm.semantics.expressions import ACROSS_LANES, WORD, Function, select
from wavepass_hazards.lds.samples import SAMPLES, Samples

_MAX_DEPTH = 120
"""A deeper term is taken as unknown, which keeps evaluation within Python's stack."""
_MOST_CHOICES = 8


@attrs.frozen(eq=False)
class Spread:
    items: tuple[int, ...]
    """One for each wave, or one for each thread."""


@attrs.define(eq=False)
class Term:
    """A function of other values or, with no arguments, an input."""

    function: Function
    arguments: "tuple[Value, ...]"
    inputs: frozenset[int]
    is_data: bool
    """It depends on something that may differ from lane to lane in unknown ways, such as a loaded vector."""
    is_uniform: bool = True
    """Nothing in it depends on the thread's number."""
    depth: int = 0


Known = int | Spread
Value = Known | Term
Case = Mapping[int, int]
"""For each input, which of its samples it takes."""


_ABSORBING: dict[Function, int] = {operator.and_: 0, operator.mul: 0, operator.or_: WORD}


class Workgroup:
    """Makes and evaluates the values of `waves` waves of `lanes` lanes."""

    def __init__(self, waves: int, lanes: int, samples: Samples) -> None:
        self.waves, self.lanes, self._samples = waves, lanes, samples
        self._spreads: dict[tuple[int, ...], Known] = {}
        self._inputs: dict[Hashable, Term] = {}
        self._results: dict[Hashable, Value] = {}
        self._in_case: dict[Hashable, Known] = {}
        self._sampled: dict[tuple[Term, int], Sequence[int]] = {}
        self._choices: dict[Term, frozenset[Known] | None] = {}
        self._set: dict[tuple[Term, int], int] = {}

    def spread(self, items: Iterable[int]) -> Known:
        """The simplest value with these items, which are one for each wave or for each thread."""
        items = tuple(items)
        if (value := self._spreads.get(items)) is None:
            if items.count(items[0]) == len(items):
                value = items[0]
            elif len(items) > self.waves and items == self._widen(items[:: self.lanes]):
                value = self.spread(items[:: self.lanes])
            else:
                value = Spread(items)
            self._spreads[items] = value
        return value

    def unknown(self, name: Hashable, is_data: bool) -> Term:
        if (term := self._inputs.get(name)) is None:
            term = self._inputs[name] = Term(int, (), frozenset({len(self._inputs)}), is_data)
        return term

    def apply(self, function: Function, arguments: tuple[Value, ...]) -> Value:
        """The low 32 bits of `function` in each thread."""
        if (result := self._results.get(key := (function, arguments))) is None:
            result = self._results[key] = self._compute(function, arguments)
        return result

    def of_wave(self, value: Known, wave: int) -> int:
        """In the wave's first lane."""
        return value if isinstance(value, int) else value.items[wave * len(value.items) // self.waves]

    def lanes_of(self, value: Known, wave: int) -> Sequence[int]:
        if isinstance(value, int) or len(value.items) == self.waves:
            return (self.of_wave(value, wave),) * self.lanes
        return value.items[wave * self.lanes : (wave + 1) * self.lanes]

    def in_case(self, value: Value, case: Case) -> Known:
        if not isinstance(value, Term):
            return value
        key = (value, *map(case.__getitem__, value.inputs))
        if (known := self._in_case.get(key)) is None:
            if value.arguments:
                result = self.apply(value.function, tuple([self.in_case(each, case) for each in value.arguments]))
                assert not isinstance(result, Term)
            else:
                [number] = value.inputs
                result = self._samples.of(number)[case[number]]
            known = self._in_case[key] = result
        return known

    def choices(self, value: Value) -> frozenset[Known] | None:
        """A few known values, one of which it equals in each lane whatever the inputs. None if there are none such."""
        if not isinstance(value, Term):
            return frozenset({value})
        if value not in self._choices:
            is_select = value.function is select
            parts = [self.choices(each) for each in value.arguments[is_select:]]
            known = [part for part in parts if part]
            found: Iterable[Value] = ()
            if len(known) == len(parts) > 0 and value.function not in ACROSS_LANES:
                found = chain(*known) if is_select else (self.apply(value.function, each) for each in product(*known))
            choices = frozenset(each for each in found if not isinstance(each, Term))
            self._choices[value] = choices if 0 < len(choices) <= _MOST_CHOICES else None
        return self._choices[value]

    def sampled(self, value: Value, wave: int) -> Sequence[int]:
        """Its value under each sample of the inputs. The wave's first lane stands for all of them."""
        if not isinstance(value, Term):
            return (self.of_wave(value, wave),) * SAMPLES
        key = (value, 0 if value.is_uniform else wave)
        if key not in self._sampled:
            columns = [self.sampled(each, wave) for each in value.arguments]
            if not columns:
                self._sampled[key] = self._samples.of(*value.inputs)
            elif value.function in ACROSS_LANES:
                rows = list(zip(*columns, strict=True))
                results = {row: value.function((row[0],) * self.lanes, row[1]) for row in set(rows)}
                self._sampled[key] = [results[row] for row in rows]
            else:
                self._sampled[key] = [each & WORD for each in map(value.function, *columns)]
        return self._sampled[key]

    def where_set(self, term: Term, wave: int) -> int:
        """A bit for each sample under which it is not 0."""
        if (key := (term, 0 if term.is_uniform else wave)) not in self._set:
            self._set[key] = sum([1 << place for place, each in enumerate(self.sampled(term, wave)) if each])
        return self._set[key]

    def _compute(self, function: Function, arguments: tuple[Value, ...]) -> Value:
        if function is select and (isinstance(arguments[0], int) or arguments[1] == arguments[2]):
            return arguments[1] if arguments[0] else arguments[2]
        if function in _ABSORBING and _ABSORBING[function] in arguments:
            return _ABSORBING[function]
        known = [each for each in arguments if not isinstance(each, Term)]
        if len(known) < len(arguments):
            return self._term(function, arguments)
        if function in ACROSS_LANES:
            waves = range(self.waves)
            return self.spread(function(self.lanes_of(known[0], wave), self.of_wave(known[1], wave)) for wave in waves)
        count = max((len(each.items) for each in known if isinstance(each, Spread)), default=0)
        if not count:
            return function(*known) & WORD
        return self.spread([each & WORD for each in map(function, *(self._column(each, count) for each in known))])

    def _term(self, function: Function, arguments: tuple[Value, ...]) -> Term:
        terms = [each for each in arguments if isinstance(each, Term)]
        depth = 1 + max(term.depth for term in terms)
        if depth > _MAX_DEPTH:
            return self.unknown((function, arguments), is_data=True)
        inputs = terms[0].inputs.union(*(term.inputs for term in terms[1:]))
        is_uniform = all(term.is_uniform for term in terms) and Spread not in map(type, arguments)
        return Term(function, arguments, inputs, any(term.is_data for term in terms), is_uniform, depth)

    def _column(self, value: Known, count: int) -> Iterable[int]:
        if isinstance(value, int):
            return repeat(value)
        return value.items if len(value.items) == count else self._widen(value.items)

    def _widen(self, of_waves: Iterable[int]) -> tuple[int, ...]:
        return tuple(chain.from_iterable([(each,) * self.lanes for each in of_waves]))
