"""Machine integers and addresses as exact polynomials in the loops' iteration numbers.

A polynomial equals its value as a mathematical integer. Where no flag and no known range rules out wrapping, it
carries a term for the wrap. `nsw` and its kin may be trusted because an access through poison is undefined.

Every method takes a `scope`, the innermost loop around the use. Seen from outside, a loop is in its last iteration.
"""

from collections.abc import Hashable, Iterable

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Expression, Instruction, Operand
from wavepass_fuse_loops.analysis.equality import Values
from wavepass_fuse_loops.analysis.paths import Paths
from wavepass_fuse_loops.symbolic.conditions import NEVER, Condition
from wavepass_fuse_loops.symbolic.polynomials import Polynomial, Unknown
from wavepass_fuse_loops.symbolic.prover import Prover

Scope = Loop[Block] | None

_MAX_NESTING = 60
_ENDLESS = 1 << 128
# A getelementptr that may wrap is trusted if its offset leaves this many bits of the address unused.
_SPARE_BITS = 8


class Integers:
    """What is known in one iteration of `parent`, given that `condition` holds and so all of `blocks` run."""

    def __init__(
        self,
        evolution: llvm.Evolution,
        values: Values,
        paths: Paths,
        parent: Scope,
        condition: Condition,
        blocks: Iterable[Block],
    ) -> None:
        self.depth = parent.depth if parent else 0
        self.prover = Prover()
        self._evolution, self._editor, self._loops = evolution, evolution.editor, evolution.structure.loops
        self._values, self._paths = values, paths
        self._parent, self._condition = parent, condition
        self._guards: dict[Loop[Block], list[Polynomial]] = {}
        self._tied: dict[Unknown, Polynomial] = {}
        self._known: dict[Hashable, Polynomial] = {}
        self._nesting = 0
        for fact in dict.fromkeys(fact for block in blocks for fact in evolution.facts(block).conditions):
            if (nonnegative := self._inequality(fact, parent)) is not None:
                self.prover.assume(nonnegative)

    def value(self, operand: Operand, scope: Scope, signed: bool = True) -> Polynomial | None:
        """An integer, or a pointer as an unknown base plus bytes. None for any other type."""
        if (expression := self._evolution.expression(operand)) is None:
            return None
        key = (operand.value, expression.width, scope, signed)
        if key not in self._known:
            definition = self._editor.definition(operand.value)
            self._nesting += 1
            found = self._by_flags(definition, scope, signed) if definition and self._nesting < _MAX_NESTING else None
            self._nesting -= 1
            if found is None or found.is_unwieldy:
                is_address = operand.type.startswith("ptr")
                found = self._base(operand, scope) if is_address else self._wrapped(expression, scope, signed)
            self._known[key] = found
        return self._known[key]

    def counter(self, loop: Loop[Block]) -> Polynomial:
        """The number of the current iteration, from zero."""
        if (key := ("counter", loop)) not in self._known:
            self._known[key] = self.prover.unknown(key, loop.depth, 0, _ENDLESS)
            self.prover.assume(self.last(loop) - self._known[key])
        return self._known[key]

    def tie(self, loop: Loop[Block], leader: Loop[Block]) -> None:
        """From now on, take two loops that run equally often to be in the same iteration."""
        shared, own = self.counter(leader), self._known.get(("counter", loop))
        self._known["counter", loop] = shared
        if own:
            self._tied[own.leading] = shared
            self.prover.assume(own - shared)
            self.prover.assume(shared - own)

    def address(self, pointer: Operand, scope: Scope) -> Polynomial | None:
        """The value of `pointer`, with one unknown for all the counters that are tied."""
        found = self.value(pointer, scope)
        return found and found.substitute(self._tied)

    def last(self, loop: Loop[Block]) -> Polynomial:
        """The number of the last iteration."""
        if (key := ("last", loop)) not in self._known:
            exits = loop.exits
            count = llvm.backedge_count(self._evolution, loop, exits[0][0]) if len(exits) == 1 else None
            if count:
                self._known[key] = self._exact(count, loop.parent, signed=False)
            else:
                self._known[key] = self.prover.unknown(key, loop.depth - 1, 0, _ENDLESS)
        return self._known[key]

    def guards(self, loop: Loop[Block]) -> list[Polynomial]:
        """Quantities that are not negative whenever `loop` runs."""
        if loop not in self._guards:
            found = (self._inequality(fact, loop.parent) for fact in self._evolution.facts(loop.header).conditions)
            self._guards[loop] = [each for each in found if each is not None]
        return self._guards[loop]

    def _inequality(self, fact: Expression, scope: Scope) -> Polynomial | None:
        if fact.op not in ("slt", "sle", "ult", "ule", "ne"):
            return None
        left, right = (self._exact(side, scope, signed=fact.op[0] != "u") for side in fact.arguments)
        if fact.op != "ne":
            return right - left - fact.op.endswith("t")
        return left - right - 1 if self.prover.is_nonnegative(left - right) else None

    def _by_flags(self, definition: Instruction, scope: Scope, signed: bool) -> Polynomial | None:
        """The value of an instruction that promises not to wrap, from the values of its operands."""
        opcode, flags = definition.opcode, definition.flags
        if not definition.is_understood:
            return None
        if opcode == "phi":
            return self._phi(definition, scope, signed)
        if opcode == "getelementptr":
            return self._element(definition, scope)
        if source := self._values.unfrozen(definition):
            return self.value(source, scope, signed)
        if opcode == "zext" or (opcode == "sext" and signed):
            return self.value(definition.operands[0], scope, signed=opcode == "sext" or "nneg" in flags)
        if not (("nsw" if signed else "nuw") in flags or "disjoint" in flags):
            return None
        left, right = (self.value(definition.operands[at], scope, signed) for at in (0, -1))
        if left is None or right is None:
            return None
        if opcode == "shl":
            return None if right.terms or not 0 <= right.constant < 128 else left * (1 << right.constant)
        if opcode in ("add", "or", "sub"):
            return left - right if opcode == "sub" else left + right
        return left * right if opcode == "mul" else left if opcode == "trunc" else None

    def _element(self, gep: Instruction, scope: Scope) -> Polynomial | None:
        base, *indices = (self.value(operand, scope) for operand in gep.operands)
        if base is None or not (scales := self._evolution.scales(gep)):
            return None
        offset = Polynomial.of(scales[0])
        for index, scale in zip(indices, scales[1], strict=True):
            if index is None:
                return None
            offset += index * scale
        cannot_wrap = "inbounds" in gep.flags or "nusw" in gep.flags or self._is_small(offset, gep.type)
        return base + offset if cannot_wrap else None

    def _is_small(self, offset: Polynomial, pointer_type: str) -> bool:
        limit = 1 << max(0, (self._evolution.width(pointer_type) or 0) - _SPARE_BITS)
        return self.prover.lies_in(offset, -limit, limit)

    def _phi(self, phi: Instruction, scope: Scope, signed: bool) -> Polynomial | None:
        block = self._editor.block_of(phi)
        loop = self._loops.innermost(block)
        if loop and block is loop.header:
            return self._induction(phi, loop, scope, signed)
        if _common_loop(loop, self._parent) is not loop or _common_loop(loop, scope) is not loop:
            return None  # the condition says nothing about the branches within an iteration of that loop
        conditions = self._paths.conditions
        arms: dict[Polynomial, Condition] = {}
        for value, label in phi.incoming:
            edge = self._paths.along_edge.get((self._editor.block(label), block), NEVER)
            if (taken := conditions.both(edge, self._condition)) != NEVER:
                if (arm := self.value(Operand(phi.type, value), loop, signed)) is None:
                    return None
                arms[arm] = conditions.any_of([arms.get(arm, NEVER), taken])
        if len(arms) < 2:
            return next(iter(arms), None)
        # Two joins that choose the same values on the same conditions are the same unknown.
        ends = [end for arm in arms for end in arm.interval()]
        return self.prover.unknown((frozenset(arms.items()), loop), loop.depth if loop else 0, min(ends), max(ends))

    def _induction(self, phi: Instruction, loop: Loop[Block], scope: Scope, signed: bool) -> Polynomial | None:
        recurrence = self._evolution.recurrence(Operand(phi.type, phi.name), loop)
        if not recurrence or not (values := self._evolution.phi_values(phi, loop)):
            return None
        outside = _common_loop(loop.parent, scope)
        if (start := self.value(values[0], outside, signed)) is None:
            return None
        if _common_loop(loop, scope) is loop:
            iteration = self.counter(loop)
        elif outside is loop.parent:
            iteration = self.last(loop)
        else:
            return None
        travel = self._exact(recurrence.step, outside, signed=True) * iteration
        if phi.type.startswith("ptr"):
            return start + travel if recurrence.nuw or self._is_small(travel, phi.type) else None
        if recurrence.nsw if signed else recurrence.nuw:
            return start + travel
        return self.prover.wrap(start + travel, recurrence.start.width, signed)

    def _exact(self, expression: Expression, scope: Scope, signed: bool) -> Polynomial:
        definition = self._editor.definition(expression.name)
        is_named = definition and llvm.integer_width(definition.type) == expression.width
        found = self.value(Operand(f"i{expression.width}", expression.name), scope, signed) if is_named else None
        return found or self._wrapped(expression, scope, signed)

    def _wrapped(self, expression: Expression, scope: Scope, signed: bool) -> Polynomial:
        """The value without the help of flags."""
        if (key := (expression, scope, signed)) not in self._known:
            self._nesting += 1
            congruent = self._congruent(expression, scope) if self._nesting < _MAX_NESTING else None
            self._nesting -= 1
            if congruent is None or congruent.is_unwieldy:
                congruent = self._opaque(expression, scope)
            self._known[key] = self.prover.wrap(congruent, expression.width, signed)
        return self._known[key]

    def _congruent(self, expression: Expression, scope: Scope) -> Polynomial | None:
        """A polynomial that agrees with `expression` in all of its bits, and perhaps not beyond."""
        op, arguments = expression.op, expression.arguments
        if op not in ("sum", "mul", "zext", "sext", "trunc", "and", "udiv", "urem", "sdiv", "srem", "smax", "umax"):
            return None
        parts = [self._exact(each, scope, signed=op[0] not in "uz") for each in arguments]
        if op == "sum":
            factors = (
                llvm.constant(factor, expression.width).signed_constant or 0 for factor in expression.terms.values()
            )
            scaled = (part * factor for part, factor in zip(parts, factors, strict=True))
            return sum(scaled, Polynomial.of(llvm.constant(expression.offset, expression.width).signed_constant or 0))
        if len(parts) == 1:
            return parts[0]
        left, right = parts
        if op == "mul":
            return left * right
        if op.endswith("max"):
            ordered = (one for one, other in (parts, parts[::-1]) if self.prover.is_nonnegative(one - other))
            return next(ordered, None)
        if not (number := arguments[1].constant) or (op != "and" and right.constant <= 0):
            return None
        if op == "and":
            lowest_bit = number & -number
            past_highest = number + lowest_bit
            if past_highest.bit_count() != 1:
                return None
            floor = self.prover.floor
            return floor(left, lowest_bit) * lowest_bit - floor(left, past_highest) * past_highest
        quotient = self.prover.truncate(left, number)
        return quotient if op.endswith("div") else left - quotient * number

    def _opaque(self, expression: Expression, scope: Scope) -> Polynomial:
        name, loop = self._values.canonical(expression), self._varies_in(expression.leaves(), scope)
        least, greatest = self._paths.conditions.signed_range(self._condition, name, expression.width)
        if loop and _common_loop(loop, self._parent) is not loop:  # the condition may speak of its last value only
            least, greatest = -(1 << expression.width - 1), (1 << expression.width - 1) - 1
        return self.prover.unknown((name, loop), loop.depth if loop else 0, least, greatest)

    def _base(self, pointer: Operand, scope: Scope) -> Polynomial:
        loop = self._varies_in([pointer.value], scope)
        return self.prover.unknown((pointer.value, loop), loop.depth if loop else 0, -(_ENDLESS**2), _ENDLESS**2)

    def _varies_in(self, names: Iterable[str], scope: Scope) -> Scope:
        """The innermost loop around `scope` that defines one of `names`."""
        homes = filter(None, map(self._editor.home, names))
        loops = filter(None, (_common_loop(self._loops.innermost(home), scope) for home in homes))
        return max(loops, key=lambda loop: loop.depth, default=None)


def _common_loop(loop: Scope, other: Scope) -> Scope:
    while loop and (other is None or other.header not in loop):
        loop = loop.parent
    return loop
