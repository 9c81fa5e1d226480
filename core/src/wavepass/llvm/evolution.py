"""Values as expressions, and how they change from one iteration of a loop to the next."""

from collections.abc import Callable, Iterable
from typing import TypeVar

import attrs

from wavepass.ir import Loop
from wavepass.llvm.editor import Editor, Structure
from wavepass.llvm.expressions import EXTREMES, SWAPPED, Expression, apply, constant, leaf, signed
from wavepass.llvm.layout import address_space, integer_width
from wavepass.llvm.nodes import Block, Instruction
from wavepass.llvm.operands import Operand
from wavepass.llvm.ranges import Facts
from wavepass.llvm.syntax import integer

_ARITHMETIC = ("add", "sub", "mul", "shl", "lshr", "ashr", "and", "or", "xor", "zext", "sext", "trunc", "select")
_DIVISIONS = ("udiv", "sdiv", "urem", "srem")
_MAX_SIZE = 48  # a larger expression stays a leaf, which bounds every walk over one
_MAX_WIDTH = 1024
_MAX_GUARDS = 32

_T = TypeVar("_T")


@attrs.frozen
class Recurrence:
    """A value that is `start + i * step` in iteration i.

    With `nsw` or `nuw`, that holds without wrapping, for `start` taken as signed or unsigned and `step` as signed,
    as long as the value has not been poison.
    """

    start: Expression
    step: Expression
    nsw: bool = attrs.field(default=False, eq=False)
    nuw: bool = attrs.field(default=False, eq=False)


class Evolution:
    """Scalar evolution for integers and pointers. It caches, so make a new one after an edit."""

    def __init__(self, editor: Editor, structure: Structure) -> None:
        self.editor = editor
        self.structure = structure
        self._expressions: dict[Operand, Expression | None] = {}
        self._recurrences: dict[Loop[Block], dict[Operand, Recurrence | None]] = {}

    def width(self, type: str) -> int | None:
        """The bits of an integer or of a pointer that is a plain address; None for what has no expression."""
        is_address = type.startswith("ptr") and address_space(type) in range(7)
        width = self.editor.symbols.layout.bits(type) if is_address else integer_width(type)
        return width if width and width <= _MAX_WIDTH else None

    def expression(self, operand: Operand) -> Expression | None:
        """Look through arithmetic, comparisons and getelementptr down to phis, loads, calls and arguments."""
        return _solve(_plain(operand), self.inputs, self._express, self._expressions)

    def inputs(self, operand: Operand) -> list[Operand]:
        """The operands that `expression` looks through to; none for a leaf."""
        definition = self.editor.definition(operand.value)
        if not definition or not _operation(definition) or definition.type != operand.type:
            return []
        return list(map(_plain, definition.operands)) if self.width(operand.type) else []

    def is_invariant(self, expression: Expression, loop: Loop[Block]) -> bool:
        return all(self.editor.home(name) not in loop.blocks and name != "undef" for name in expression.leaves())

    def recurrence(self, operand: Operand, loop: Loop[Block]) -> Recurrence | None:
        """How an integer or a pointer steps through `loop`. An invariant has the step 0."""

        def inputs(each: Operand) -> list[Operand]:
            return self.inputs(each) if self.editor.home(each.value) in loop.blocks else []

        cache = self._recurrences.setdefault(loop, {})
        return _solve(_plain(operand), inputs, lambda each, inner: self._recur(each, inner, loop), cache)

    def phi_values(self, phi: Instruction, loop: Loop[Block]) -> tuple[Operand, Operand] | None:
        """A header phi's first and next value, if each is the same on all its edges."""
        sides: tuple[set[str], set[str]] = (set(), set())
        for value, label in phi.incoming:
            sides[self.editor.block(label) in loop].add(value)
        if len(sides[0]) != 1 or len(sides[1]) != 1:
            return None
        return Operand(phi.type, sides[0].pop()), Operand(phi.type, sides[1].pop())

    def condition(self, block: Block, target: Block) -> Expression | None:
        """What is true when a two-way branch goes from `block` to `target`."""
        branch = block.terminator
        if branch.opcode != "br" or len(set(branch.targets)) != 2:
            return None
        condition = self.expression(branch.operands[0])
        if condition is None or branch.targets[0] == target.label:
            return condition
        return apply("xor", condition, constant(1, 1))

    def facts(self, block: Block) -> Facts:
        """What the nearest dominating branches guarantee on entry to `block`."""
        flow, dominators = self.structure.flow, self.structure.dominators
        pending = []
        for _ in range(_MAX_GUARDS):
            if not (above := dominators.immediate(block)):
                break
            others = (source for source in flow.predecessors[block] if source is not above)
            if all(dominators.dominates(block, source) for source in others):
                pending.append(self.condition(above, block))
            block = above
        conditions = []
        while pending:
            if (condition := pending.pop()) is None or "undef" in condition.leaves():
                continue
            if condition.op == "and" or (condition.op == "select" and condition.arguments[2].constant == 0):
                pending += condition.arguments[:2]
            else:
                conditions.append(condition)
        return Facts(conditions)

    def _express(self, operand: Operand, inner: list[Expression | None]) -> Expression | None:
        if not (width := self.width(operand.type)):
            return None
        if (number := integer(operand.value)) is not None:
            return constant(number, width)
        definition, arguments = self.editor.definition(operand.value), [each for each in inner if each]
        result = None
        if definition and arguments and len(arguments) == len(inner):
            if definition.opcode == "getelementptr":
                result = self._address(definition, arguments)
            else:
                result = _applied(_operation(definition), arguments, width)
        return result if result and result.size <= _MAX_SIZE else leaf(operand.value, width)

    def _address(self, gep: Instruction, arguments: list[Expression]) -> Expression | None:
        if not (scales := self.scales(gep)):
            return None
        address = arguments[0] + scales[0]
        for index, scale in zip(arguments[1:], scales[1], strict=True):
            address += _resized(index, address.width) * scale
        return address

    def scales(self, gep: Instruction) -> tuple[int, list[int]] | None:
        """The bytes that struct members add to a getelementptr, and the bytes for one unit of each index."""
        layout, type = self.editor.symbols.layout, gep.element_type
        offset, scales = 0, []
        for position, index in enumerate(gep.operands[1:]):
            if element := (layout.element(type) if position else type):
                if (size := layout.size(element)) is None:
                    return None
                type = element
                scales.append(size)
            elif (number := integer(index.value)) is not None and (member := layout.member(type, number)):
                offset, type = offset + member[0], member[1]
                scales.append(0)
            else:
                return None
        return offset, scales

    def _recur(self, operand: Operand, inner: list[Recurrence | None], loop: Loop[Block]) -> Recurrence | None:
        if (expression := self.expression(operand)) is None:
            return None
        if self.is_invariant(expression, loop):
            return Recurrence(expression, constant(0, expression.width), nsw=True, nuw=True)
        definition, parts = self.editor.definition(operand.value), [each for each in inner if each]
        if definition and definition.opcode == "phi" and self.editor.block_of(definition) is loop.header:
            return self._induction(definition, expression, loop) if definition.type == operand.type else None
        if (
            not definition
            or not parts
            or len(parts) != len(inner)
            or expression == leaf(operand.value, expression.width)
        ):
            return None
        if definition.opcode == "getelementptr":
            result = self._moving_address(definition, parts)
        else:
            result = _combined(definition, parts, expression.width)
        return result if result and result.start.size + result.step.size <= 2 * _MAX_SIZE else None

    def _moving_address(self, gep: Instruction, parts: list[Recurrence]) -> Recurrence | None:
        scales, base = self.scales(gep), parts[0]
        if not scales:
            return None
        start, step, width = base.start + scales[0], base.step, base.start.width
        for index, scale in zip(parts[1:], scales[1], strict=True):
            if index.start.width < width and not index.nsw:
                return None
            start, step = start + _resized(index.start, width) * scale, step + _resized(index.step, width) * scale
        is_fixed_offset = all(index.step.constant == 0 for index in parts[1:])
        return Recurrence(start, step, nuw=base.nuw and is_fixed_offset and _keeps(gep, "nuw"))

    def _induction(self, phi: Instruction, itself: Expression, loop: Loop[Block]) -> Recurrence | None:
        if not (values := self.phi_values(phi, loop)):
            return None
        start, following = map(self.expression, values)
        if not start or not following or "undef" in start.leaves() or not self.is_invariant(following - itself, loop):
            return None
        step = following - itself
        return Recurrence(start, step, *(self._never_wraps(phi, values[1], step, flag) for flag in ("nsw", "nuw")))

    def _never_wraps(self, phi: Instruction, value: Operand, step: Expression, flag: str) -> bool:
        """Whether the additions from `phi` to its next `value` all carry `flag`, and truly add up to `step`."""
        total = 0
        for _ in range(_MAX_SIZE):
            if value.value == phi.name:
                return total == step.signed_constant
            link = self.editor.definition(value.value)
            if not link or _operation(link) not in ("add", "sub", "getelementptr") or not _keeps(link, flag):
                return False
            after, before = self.expression(value), self.expression(link.operands[0])
            if not after or not before or after.width != before.width:
                return False
            if (added := (after - before).constant) is None:
                is_one_addition = total == 0 and link.opcode == "add" and phi.name in link.uses
                return flag == "nsw" and is_one_addition  # of an invariant, which is then the step
            total += _exact_increment(link, added, after.width, flag)
            value = link.operands[0]
        return False


def _exact_increment(link: Instruction, added: int, width: int, flag: str) -> int:
    """The integer that `link` adds, given what it adds modulo 2**width."""
    if link.opcode == "sub":
        return -(signed(-added, width) if flag == "nsw" else -added % (1 << width))
    is_signed = flag == "nsw" or (link.opcode == "getelementptr" and "nuw" not in link.flags)
    return signed(added, width) if is_signed else added


def _keeps(instruction: Instruction, flag: str) -> bool:
    flags = instruction.flags
    if instruction.opcode == "getelementptr":
        return flag == "nuw" and bool(flags)
    return flag in flags or "disjoint" in flags


def _combined(definition: Instruction, parts: list[Recurrence], width: int) -> Recurrence | None:
    op, first, last = _operation(definition), parts[0], parts[-1]
    if op == "trunc":
        return Recurrence(apply(op, first.start, width=width), apply(op, first.step, width=width))
    if op in ("zext", "sext"):
        if op == "zext" and first.nuw:
            return Recurrence(apply(op, first.start, width=width), _resized(first.step, width), nsw=True, nuw=True)
        if first.nsw and (op == "sext" or "nneg" in definition.flags):
            return Recurrence(_resized(first.start, width), _resized(first.step, width), nsw=True, nuw=op == "zext")
        return None
    if op == "mul" and first.step.constant == 0:
        first, last = last, first
    own, other, factor = first.step.signed_constant, last.step.signed_constant, last.start.signed_constant
    if op in ("add", "sub"):
        step = apply(op, first.step, last.step)
        exact = None if own is None or other is None else own + (other if op == "add" else -other)
        is_exact = other == 0 or (op == "add" and own == 0) or (exact is not None and exact == step.signed_constant)
    elif op in ("mul", "shl") and other == 0:
        step = apply(op, first.step, last.start)
        if own is None or factor is None or not 0 <= factor < (width if op == "shl" else 1 << width):
            is_exact = False
        else:
            is_exact = own * (1 << factor if op == "shl" else factor) == step.signed_constant
    else:
        return None
    nsw = is_exact and first.nsw and last.nsw and _keeps(definition, "nsw")
    nuw = is_exact and first.nuw and last.nuw and _keeps(definition, "nuw")
    return Recurrence(apply(op, first.start, last.start), step, nsw, nuw)


def _operation(instruction: Instruction) -> str:
    """The operation that models an instruction; empty if none does."""
    opcode = instruction.opcode
    if not instruction.is_understood:
        return ""
    if opcode == "call":
        intrinsic = instruction.callee.removeprefix("@llvm.").partition(".")[0]
        return intrinsic if intrinsic in EXTREMES and len(instruction.operands) == 2 else ""
    if opcode == "icmp":
        return instruction.predicate if instruction.predicate in SWAPPED else ""
    if opcode in _DIVISIONS:  # only one that cannot trap may be computed again elsewhere
        return opcode if (integer(instruction.operands[1].value) or 0) > 0 else ""
    if opcode == "or" and "disjoint" in instruction.flags:
        return "add"
    return opcode if opcode in _ARITHMETIC or opcode == "getelementptr" else ""


def _applied(op: str, arguments: list[Expression], width: int) -> Expression | None:
    """None where the types are wrong, as they can be in a file that LLVM would reject."""
    if op in ("zext", "sext", "trunc"):
        is_valid = arguments[0].width > width if op == "trunc" else arguments[0].width < width
    else:
        is_valid = op in SWAPPED or all(each.width == width for each in arguments[-2:])
    return apply(op, *arguments, width=width) if is_valid else None


def _resized(expression: Expression, width: int) -> Expression:
    return apply("sext" if expression.width < width else "trunc", expression, width=width)


def _plain(operand: Operand) -> Operand:
    return Operand(operand.type, operand.value) if operand.attributes else operand


def _solve(
    root: Operand,
    inputs: Callable[[Operand], Iterable[Operand]],
    compute: Callable[[Operand, list[_T | None]], _T | None],
    cache: dict[Operand, _T | None],
) -> _T | None:
    """Compute `root` after its inputs, without recursion. An input on a cycle counts as unknown."""
    stack = [(root, False)]
    while stack:
        operand, is_ready = stack.pop()
        if is_ready:
            cache[operand] = compute(operand, [cache[each] for each in inputs(operand)])
        elif operand not in cache:
            cache[operand] = None
            stack.append((operand, True))
            stack += ((each, False) for each in inputs(operand))
    return cache[root]
