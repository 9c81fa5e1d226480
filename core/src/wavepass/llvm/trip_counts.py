"""How often a loop's back edge is taken before an exit test ends it."""

import attrs

from wavepass.ir import Loop
from wavepass.llvm.effects import effects_of
from wavepass.llvm.evolution import Evolution, Recurrence
from wavepass.llvm.expressions import NEGATED, SWAPPED, Expression, apply, constant
from wavepass.llvm.loop_form import loop_id
from wavepass.llvm.nodes import Block, Instruction
from wavepass.llvm.operands import Operand
from wavepass.llvm.ranges import Facts, limits

_MAX_SIMULATED = 100


@attrs.frozen
class ExitTest:
    """The loop goes on while `counter predicate bound`. Equal tests run equally often, with or without a count."""

    counter: Recurrence
    predicate: str
    bound: Expression
    compare: Instruction = attrs.field(eq=False)
    tested: Operand = attrs.field(eq=False)
    """The operand of `compare` that `counter` describes."""


def exit_test(evolution: Evolution, loop: Loop[Block], block: Block) -> ExitTest | None:
    """The test of an exiting block that runs once in every iteration, if it compares a counter with an invariant."""
    if not (staying := _staying_target(evolution, loop, block)):
        return None
    compare = evolution.editor.definition(block.terminator.operands[0].value)
    if not compare or compare.opcode != "icmp" or compare.predicate not in SWAPPED:
        return None
    predicate = compare.predicate if block.terminator.targets[0] == staying.label else NEGATED[compare.predicate]
    left, right = (evolution.recurrence(operand, loop) for operand in compare.operands)
    if not left or not right or (left.step.constant == 0) == (right.step.constant == 0):
        return None
    if right.step.constant == 0:
        return ExitTest(left, predicate, right.start, compare, compare.operands[0])
    return ExitTest(right, SWAPPED[predicate], left.start, compare, compare.operands[1])


def backedge_count(
    evolution: Evolution, loop: Loop[Block], block: Block, assuming: Expression | None = None
) -> Expression | None:
    """How often the test in `block` passes before it fails, if no other exit is taken first; None if unknown.

    The count is unsigned and exact. The trip count is one more, and so may wrap to zero. `assuming` is a condition
    that the caller will test at run time.
    """
    test, count = exit_test(evolution, loop, block), None
    if test and (step := test.counter.step.signed_constant):
        if test.predicate == "ne":
            count = _until_equal(evolution, loop, test, step)
        elif test.predicate[1] == ("l" if step > 0 else "g"):
            signs = "su" if "samesign" in test.compare.flags else test.predicate[0]
            facts = Facts(filter(None, [*evolution.facts(loop.header).conditions, assuming]))
            is_next = _is_next_value(evolution, loop, test.tested)
            # Past the end of its range such a counter meets only values that it has had, and so would never stop.
            cannot_wrap = abs(step).bit_count() == 1 and _must_end_by_its_test(evolution, loop)
            counts = (_until_past(test, step, sign, facts, is_next, cannot_wrap) for sign in signs)
            count = min(filter(None, counts), key=lambda each: each.size, default=None)
    return count if count and count.constant is not None else _simulated(evolution, loop, block) or count


def has_hidden_exit(evolution: Evolution, loop: Loop[Block]) -> bool:
    """Whether an iteration may stop short without taking an exit edge: in a call, or in an irreducible cycle."""
    calls = (each for block in loop.blocks for each in block.instructions if each.opcode == "call")
    if not all(effects_of(call, evolution.editor.symbols).will_return for call in calls):
        return True
    flow, dominators = evolution.structure.flow, evolution.structure.dominators
    position = {block: index for index, block in enumerate(loop.blocks)}
    return any(
        target in loop and position[target] < position[block] and not dominators.dominates(target, block)
        for block in loop.blocks
        for target in flow.successors[block]
    )


def _has_one_way_out(evolution: Evolution, loop: Loop[Block]) -> bool:
    return len(loop.exits) == 1 and not loop.children and not has_hidden_exit(evolution, loop)


def _must_end_by_its_test(evolution: Evolution, loop: Loop[Block]) -> bool:
    """Under `mustprogress`, a loop that only computes, loads and stores may be taken to end."""
    editor = evolution.editor
    if "mustprogress" not in editor.function.attributes and "llvm.loop.mustprogress" not in editor.symbols.properties(
        loop_id(loop)
    ):
        return False
    for block in loop.blocks:
        for instruction in block.instructions:
            effects = effects_of(instruction, editor.symbols)
            if effects.is_ordered or (effects.writes and instruction.opcode != "store"):
                return False
    return _has_one_way_out(evolution, loop)


def _staying_target(evolution: Evolution, loop: Loop[Block], block: Block) -> Block | None:
    structure = evolution.structure
    inside = [target for target in structure.flow.successors[block] if target in loop]
    if block.terminator.opcode != "br" or len(block.terminator.operands) != 3 or len(inside) != 1:
        return None
    if len(structure.flow.successors[block]) != 2 or structure.loops.innermost(block) is not loop:
        return None
    return inside[0] if all(structure.dominators.dominates(block, latch) for latch in loop.latches) else None


def _is_next_value(evolution: Evolution, loop: Loop[Block], operand: Operand) -> bool:
    """Whether `operand` is a phi of the header plus one step, and is what that phi takes next."""
    increment = evolution.editor.definition(operand.value)
    phi = evolution.editor.definition(increment.operands[0].value) if increment and increment.operands else None
    if not phi or phi.opcode != "phi" or evolution.editor.block_of(phi) is not loop.header:
        return False
    values = evolution.phi_values(phi, loop)
    return values is not None and values[1] == operand


def _until_equal(evolution: Evolution, loop: Loop[Block], test: ExitTest, step: int) -> Expression | None:
    """Solve `start + count * step == bound`, modulo the width."""
    counter, width = test.counter, test.bound.width
    distance = (test.bound - counter.start) * (1 if step > 0 else -1)
    zeros = constant(step, width).trailing_zeros
    if distance.trailing_zeros < zeros:
        # The counter may step over its bound. That is ruled out only where it would be undefined behaviour.
        would_be_poison = (counter.nsw or counter.nuw) and _has_one_way_out(evolution, loop)
        if distance.constant is not None or not (would_be_poison or _must_end_by_its_test(evolution, loop)):
            return None
    inverse = pow(abs(step) >> zeros, -1, 1 << width)
    return apply("udiv", distance * inverse, constant(1 << zeros, width))


def _until_past(
    test: ExitTest, step: int, sign: str, facts: Facts, is_next_value: bool, cannot_wrap: bool
) -> Expression | None:
    """The count for an ordering test whose counter moves towards its bound."""
    start, bound, width = test.counter.start, test.bound, test.bound.width
    is_signed, is_rising, is_strict = sign == "s", step > 0, test.predicate.endswith("t")
    direction, stride, predicate = (1 if is_rising else -1), abs(step), sign + test.predicate[1:]
    never_wraps = test.counter.nsw if is_signed else test.counter.nuw
    ends = limits(width, is_signed)
    room_ahead = abs(ends[is_rising] - facts.range(bound, is_signed)[is_rising])
    room_behind = abs(ends[not is_rising] - facts.range(start, is_signed)[not is_rising])
    slack = stride - is_strict
    if room_ahead < slack and not (never_wraps or cannot_wrap):
        return None
    if room_behind >= slack or (is_next_value and never_wraps):
        # Measured from just past the value before the first, the division needs no rounding up and cannot overflow.
        base = start - direction * slack
        if not (facts.implies(predicate, start - step, bound) or facts.implies(predicate[:2] + "e", base, bound)):
            bound = apply(sign + ("max" if is_rising else "min"), bound, base)
        return apply("udiv", (bound - base) * direction, constant(stride, width))
    if stride == 1 and not room_ahead:
        return None
    passes = apply("udiv", (bound - start) * direction - is_strict, constant(stride, width)) + 1
    if facts.implies(predicate, start, bound):
        return passes
    return apply("select", apply(predicate, start, bound), passes, constant(0, width))


def _simulated(evolution: Evolution, loop: Loop[Block], block: Block) -> Expression | None:
    """Run a short loop whose test depends on constants alone, such as `for (s = 32; s > 0; s >>= 1)`."""
    staying = _staying_target(evolution, loop, block)
    if not staying or not (goes_on := evolution.condition(block, staying)):
        return None
    state: dict[str, Expression] = {}
    following: dict[str, Expression] = {}
    pending = list(goes_on.leaves())
    while pending:
        if (name := pending.pop()) in state:
            continue
        phi = evolution.editor.definition(name)
        if not phi or phi.opcode != "phi" or evolution.editor.block_of(phi) is not loop.header:
            return None
        first, second = (
            map(evolution.expression, values) if (values := evolution.phi_values(phi, loop)) else (None, None)
        )
        if not first or not second or first.constant is None:
            return None
        state[name], following[name] = first, second
        pending += second.leaves()
    for count in range(_MAX_SIMULATED):
        if (outcome := goes_on.substitute(state).constant) != 1:
            return None if outcome is None else constant(count, 32)
        state = {name: value.substitute(state) for name, value in following.items()}
        if any(value.constant is None for value in state.values()):
            break
    return None
