"""Turning a trip count back into instructions."""

from collections.abc import Callable

import attrs

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Evolution, Expression, Operand
from wavepass_unroll_local.folding import literal

_COSTS = {"ptrtoint": 0, "zext": 0, "trunc": 0, "mul": 2, "udiv": 5, "sdiv": 5, "urem": 5, "srem": 5}

Available = dict[Expression, Operand]


def available_for(loop: Loop[Block], evolution: Evolution) -> Available:
    """The values from before the loop that the latch's test is computed from.

    Only these may be reused. Another value of the same structure may carry flags that make it poison, whereas poison
    in one of these would have reached the branch. A select can hide poison, and a phi's next value may go unused,
    so below those only leaves are taken.
    """
    editor, branch = evolution.editor, loop.latches[0].terminator
    available: Available = {}
    pending, seen = [(operand, False) for operand in branch.operands[:1]], set()
    while pending:
        operand, is_hidden = entry = pending.pop()
        if entry in seen or not (expression := evolution.expression(operand)):
            continue
        seen.add(entry)
        definition, home = editor.definition(operand.value), editor.home(operand.value)
        is_leaf = expression.name == operand.value
        if home not in loop.blocks and (is_leaf or not is_hidden):
            available.setdefault(expression, operand)
        if definition and definition.opcode == "phi" and home is loop.header:
            if values := evolution.phi_values(definition, loop):
                pending += ((values[0], is_hidden), (values[1], True))
        elif definition and not is_leaf:
            pending += ((each, is_hidden or definition.opcode == "select") for each in evolution.inputs(operand))
    return available


def cost_of(expression: Expression, available: Available) -> int:
    opcodes = []

    def record(code: str) -> str:
        opcodes.append(code.split()[0])
        return "%0"

    Expander(available, record).expand(expression)
    return sum(_COSTS.get(opcode, 1) for opcode in opcodes)


@attrs.define
class Expander:
    """Emits code without flags, so that it is poison only where its inputs are."""

    available: Available
    emit: Callable[[str], str]
    """Takes an instruction's code and returns the name of its result."""
    _done: dict[Expression, str] = attrs.Factory(dict)

    def expand(self, expression: Expression) -> str:
        if expression not in self._done:
            self._done[expression] = literal(expression) or self._build(expression)
        return self._done[expression]

    def _build(self, expression: Expression) -> str:
        op, type = expression.op, f"i{expression.width}"
        if operand := self.available.get(expression):
            return operand.value if operand.type == type else self.emit(f"ptrtoint {operand} to {type}")
        if op == "sum":
            return self._sum(expression, type)
        source, values = f"i{expression.arguments[0].width}", [self.expand(each) for each in expression.arguments]
        if op in ("zext", "sext", "trunc"):
            return self.emit(f"{op} {source} {values[0]} to {type}")
        if op[1:] in ("min", "max"):
            compare = self.emit(f"icmp {op[0]}{'lt' if op[1:] == 'min' else 'gt'} {type} {values[0]}, {values[1]}")
            op, values = "select", [compare, *values]
        if op == "select":
            return self.emit(f"select i1 {values[0]}, {type} {values[1]}, {type} {values[2]}")
        if op == "udiv" and (divisor := expression.arguments[1].constant) and divisor.bit_count() == 1:
            return self.emit(f"lshr {type} {values[0]}, {divisor.bit_length() - 1}")
        if op in ("udiv", "urem") and expression.arguments[1].constant is None:
            values[1] = self._safe_divisor(values[1], type)
        is_comparison = op in ("eq", "ne") or op[1:] in ("lt", "le")
        return self.emit(f"{'icmp ' if is_comparison else ''}{op} {source} {values[0]}, {values[1]}")

    def _safe_divisor(self, stride: str, type: str) -> str:
        """The division runs before any test of the stride, and to divide by zero or by poison is undefined."""
        frozen = self.emit(f"freeze {type} {stride}")
        is_zero = self.emit(f"icmp eq {type} {frozen}, 0")
        return self.emit(f"select i1 {is_zero}, {type} 1, {type} {frozen}")

    def _sum(self, expression: Expression, type: str) -> str:
        width = expression.width
        for near in (*self._done, *self.available):
            if near != expression and near.width == width and (offset := literal(expression - near)):
                return self.emit(f"add {type} {self.expand(near)}, {offset}")
        terms = [(term, llvm.constant(factor, width).signed_constant or 0) for term, factor in expression.terms.items()]
        total = ""
        for term, factor in sorted(terms, key=lambda pair: pair[1] < 0):
            value, size = self.expand(term), abs(factor)
            if size.bit_count() > 1:
                value = self.emit(f"mul {type} {value}, {size}")
            elif size > 1:
                value = self.emit(f"shl {type} {value}, {size.bit_length() - 1}")
            if total or factor < 0:
                value = self.emit(f"{'sub' if factor < 0 else 'add'} {type} {total or 0}, {value}")
            total = value
        if not expression.offset:
            return total
        return self.emit(f"add {type} {total}, {literal(llvm.constant(expression.offset, width))}")
