"""Trip counts that `wavepass.llvm` does not give: of a counter that may wrap, or whose stride is a run-time value."""

import attrs

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Evolution, ExitTest, Expression, Facts


@attrs.frozen
class GuardedCount:
    backedges: Expression
    preconditions: tuple[Expression, ...] = ()
    """What must be tested before the loop for `backedges` to hold."""


def guarded_count(loop: Loop[Block], evolution: Evolution) -> GuardedCount | None:
    """The count of the latch's test."""
    latch = loop.latches[0]
    test = llvm.exit_test(evolution, loop, latch)
    if test is None or test.predicate == "eq":
        return None
    facts = evolution.facts(loop.header)
    if not (step := test.counter.step.signed_constant):
        return _until_equal(test, facts) if test.predicate == "ne" else _until_past(test, facts)
    if test.predicate == "ne":
        return None
    # Triton's `k += 64; k < n` has no `nsw`, so it has a count only if n leaves room for one more step.
    has_room = llvm.apply(*_room_for_a_step(test, is_rising=step > 0))
    backedges = llvm.backedge_count(evolution, loop, latch, assuming=has_room)
    return GuardedCount(backedges, (has_room,)) if backedges else None


def _until_past(test: ExitTest, facts: Facts) -> GuardedCount:
    counter, bound, predicate = test.counter, test.bound, test.predicate
    is_rising, is_strict = predicate[1] == "l", predicate.endswith("t")
    direction, zero = (1 if is_rising else -1), llvm.constant(0, bound.width)
    stride = counter.step * direction
    needs = [("sgt", stride, zero)]
    # Flags make wrapping undefined, but `i <= n` may still pass for every value, which no count can express.
    if not (is_strict and (counter.nsw if predicate[0] == "s" else counter.nuw)):
        needs.append(_room_for_a_step(test, is_rising=is_rising))
    passes = llvm.apply("udiv", (bound - counter.start) * direction - is_strict, stride) + 1
    return GuardedCount(
        llvm.apply("select", llvm.apply(predicate, counter.start, bound), passes, zero),
        tuple(llvm.apply(*need) for need in needs if not facts.implies(*need)),
    )


def _until_equal(test: ExitTest, facts: Facts) -> GuardedCount:
    step, zero = test.counter.step, llvm.constant(0, test.bound.width)
    # A wrong guess at the direction only sends the loop to the epilogue.
    is_subtracted = all(factor >> (step.width - 1) for factor in step.terms.values())
    direction = -1 if is_subtracted or facts.implies("slt", step, zero) else 1
    stride, distance = step * direction, (test.bound - test.counter.start) * direction
    lands_on_bound = llvm.apply("eq", llvm.apply("urem", distance, stride), zero)
    return GuardedCount(llvm.apply("udiv", distance, stride), (llvm.apply("ne", stride, zero), lands_on_bound))


def _room_for_a_step(test: ExitTest, *, is_rising: bool) -> tuple[str, Expression, Expression]:
    """The comparison under which the counter gets past its bound before it wraps."""
    width, sign, is_strict = test.bound.width, test.predicate[0], test.predicate.endswith("t")
    lowest = -(1 << (width - 1)) if sign == "s" else 0
    end = lowest + (1 << width) - 1 + is_strict if is_rising else lowest - is_strict
    return sign + ("le" if is_rising else "ge"), test.bound, llvm.constant(end, width) - test.counter.step
