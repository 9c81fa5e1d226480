"""Deciding whether a path to a fault can really be run.

It can if there are inputs under which every branch goes the path's way; they are searched for by pushing each unmet
condition down to an input. Even then the kernel may be right: if one argument decides whether to signal and an
unrelated one whether to wait, the host may always pass them in agreement. Such a path shows nothing.
"""

import random
from collections.abc import Iterable, Sequence

from wavepass_cluster_barrier.barriers import Barrier
from wavepass_cluster_barrier.pairing.interpreter import Interpreter
from wavepass_cluster_barrier.pairing.program import Kind, Step
from wavepass_cluster_barrier.pairing.ranges import EVERYTHING, MASK, Ranges, complement, contains, intersection
from wavepass_cluster_barrier.pairing.states import Trail
from wavepass_cluster_barrier.pairing.terms import OPERATIONS, Term

_ROUNDS = 100
_NEEDS_SIGNAL, _NEEDS_NONE = 1, 2


class Judge:
    def __init__(self, survey: Interpreter) -> None:
        """`survey` has been run over all paths."""
        self._phases = survey.phases
        self._needs = _needs(survey.program.steps, survey.elections)

    def confirms(self, code: str, path: Sequence[Trail]) -> bool:
        wanted: dict[Term, Ranges] = {}
        deciding: set[Term] = set()
        is_murky = False
        for choice in path:
            if choice.subject is None:
                is_murky &= choice.step.barrier is not Barrier.CLUSTER_WAIT
                continue
            wanted[choice.subject] = intersection(wanted.get(choice.subject, EVERYTHING), choice.wanted)
            is_murky |= choice.subject.is_opaque
            chosen, other = (
                self._needs[choice.step.successors[side]] for side in (choice.is_taken, not choice.is_taken)
            )
            if chosen != other:
                is_related = _collect(choice.subject, deciding)
                sorts_phases = len(self._phases[choice.step]) > 1 and not is_related
                if other & (_NEEDS_SIGNAL if choice.is_open else _NEEDS_NONE) and (
                    choice.subject.is_opaque or sorts_phases
                ):
                    return False
        return not (is_murky and code == "no-workgroup-barrier") and _is_satisfiable(wanted)


def _needs(steps: Sequence[Step], elections: set[Step]) -> list[int]:
    """For each step, what the next cluster event on the paths from it needs: a signal outstanding, none, or either."""
    needs = [0] * len(steps)
    predecessors: list[list[int]] = [[] for _ in steps]
    for place, step in enumerate(steps):
        elects = step in elections and any(_signals_at_once(steps, side) for side in step.successors)
        if step.barrier is Barrier.CLUSTER_WAIT:
            needs[place] = _NEEDS_SIGNAL
        elif elects or step.barrier is Barrier.CLUSTER_SIGNAL or step.kind in (Kind.END, Kind.LEAVE):
            needs[place] = _NEEDS_NONE
        else:
            for successor in step.successors:
                predecessors[successor].append(place)
    pending = [place for place, need in enumerate(needs) if need]
    while pending:
        place = pending.pop()
        for predecessor in predecessors[place]:
            if needs[place] & ~needs[predecessor]:
                needs[predecessor] |= needs[place]
                pending.append(predecessor)
    return needs


def _signals_at_once(steps: Sequence[Step], place: int) -> bool:
    while steps[place].kind is Kind.COMPUTE:
        place += 1
    return steps[place].barrier is Barrier.CLUSTER_SIGNAL


def _is_input(term: Term) -> bool:
    return term.operation != "in" and term.operation not in OPERATIONS


def _collect(root: Term, seen: set[Term]) -> bool:
    """Add a term and those it is computed from, down to the inputs. Return whether any was there already."""
    added, pending, is_related = set(), [root], False
    while pending:
        term = pending.pop()
        if term in seen:
            is_related |= term not in added
            continue
        seen.add(term)
        added.add(term)
        pending += () if _is_input(term) else _terms_in(term.arguments)
    return is_related


def _terms_in(arguments: Iterable[int | Term]) -> list[Term]:
    return [argument for argument in arguments if isinstance(argument, Term)]


def _is_satisfiable(wanted: dict[Term, Ranges]) -> bool:
    if not all(wanted.values()):
        return False
    involved: set[Term] = set()
    for term in wanted:
        _collect(term, involved)
    order = sorted(involved, key=lambda term: term.serial)
    values = dict.fromkeys(order, 0)
    chance = random.Random(0)
    for _ in range(_ROUNDS):
        for term in order:
            arguments = [] if _is_input(term) else _values(term, values)
            if term.operation == "in":
                values[term] = int(contains(term.ranges, arguments[0]))
            elif arguments:
                values[term] = OPERATIONS[term.operation](*arguments) & MASK
        unmet = [term for term, ranges in wanted.items() if not contains(ranges, values[term])]
        if not unmet:
            return True
        chance.shuffle(unmet)
        for term in unmet:
            _push_down(term, _pick(wanted[term], chance), values, chance)
    return False


def _values(term: Term, values: dict[Term, int]) -> list[int]:
    return [argument if isinstance(argument, int) else values[argument] for argument in term.arguments]


def _pick(ranges: Ranges, chance: random.Random) -> int:
    low, high = chance.choice(ranges)
    return chance.choice((low, high, chance.randint(low, min(high, low + 2 ** chance.randrange(1, 16)))))


def _push_down(term: Term, target: int, values: dict[Term, int], chance: random.Random) -> None:
    """Change one input so that `term` is likely to become `target`."""
    for _ in range(_ROUNDS):
        if _is_input(term):
            values[term] = target & term.possible
            return
        below = chance.choice(_terms_in(term.arguments))
        position, arguments = term.arguments.index(below), _values(term, values)
        if term.operation == "in":
            target = _pick(term.ranges if target else complement(term.ranges), chance)
        elif term.operation == "select":
            target = target if position else int(arguments[1] == target)
        else:
            target = _inverse(term.operation, position, target, arguments, chance) & MASK
        term = below


def _inverse(operation: str, position: int, target: int, arguments: list[int], chance: random.Random) -> int:
    own, other = arguments[position], arguments[1 - position]
    match operation, position:
        case "add", _:
            return target - other
        case "sub", _:
            return other - target if position else other + target
        case "xor", _:
            return target ^ other
        case "and", _:
            return own & ~other | target
        case "or", _:
            return target
        case "mul", _:
            return -(-target // max(other, 1))
        case "mul_hi", _:
            return -(-(target << 32) // max(other, 1))
        case "shl", 0:
            return target >> (other & 31)
        case "shr" | "sar", 0:
            return target << (other & 31) | own & (1 << (other & 31)) - 1
        case "less" | "equal", _:
            return other + chance.choice((0, 0, -1, 1, chance.randint(-256, 256)))
    return chance.randrange(32)
