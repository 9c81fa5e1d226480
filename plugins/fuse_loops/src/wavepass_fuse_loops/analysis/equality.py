"""Comparing values by structure, where the core's expressions stop at a name."""

from collections.abc import Hashable

from wavepass import llvm
from wavepass.llvm import Block, Expression, Instruction, Operand

_MAX_DEPTH = 8
# Poison in any operand of these is poison in the result, and without flags they make none of their own.
_TRANSPARENT = ("add", "sub", "mul", "and", "or", "xor", "zext", "sext", "trunc", "icmp")


class Values:
    """Gives one name to all the instructions that compute the same thing, such as `n / m` under each of two guards."""

    def __init__(self, evolution: llvm.Evolution) -> None:
        self._evolution = evolution
        self._editor = evolution.editor
        self._leaves: dict[str, Expression] = {}
        self._first: dict[Hashable, str] = {}

    def canonical(self, expression: Expression, depth: int = 0) -> Expression:
        replacements = {name: self._leaf(name, depth) for name in expression.leaves()}
        changed = {name: value for name, value in replacements.items() if value and value.name != name}
        return expression.substitute(changed) if changed else expression

    def equate(self, name: str, value: Expression) -> None:
        self._leaves[name] = value

    def unfrozen(self, definition: Instruction) -> Operand | None:
        """The operand of a `freeze` that cannot be poison, so that the freeze does nothing."""
        if definition.opcode != "freeze" or not definition.is_understood:
            return None
        tested = self._tested_above(self._editor.block_of(definition))
        pending = [definition.operands[0].value]
        for _ in range(_MAX_DEPTH * 2):
            if not pending:
                return definition.operands[0]
            value = pending.pop()
            argument, source = self._editor.arguments.get(value), self._editor.definition(value)
            if value in tested or llvm.integer(value) is not None or (argument and "noundef" in argument.attributes):
                continue
            if not source or source.opcode not in _TRANSPARENT or source.flags or not source.is_understood:
                break
            pending += (operand.value for operand in source.operands)
        return None

    def _leaf(self, name: str, depth: int) -> Expression | None:
        definition = self._editor.definition(name)
        if name not in self._leaves and definition and depth < _MAX_DEPTH:
            source = self.unfrozen(definition)
            if source and (expression := self._evolution.expression(source)):
                self._leaves[name] = self.canonical(expression, depth + 1)
            elif width := self._evolution.width(definition.type):
                self._leaves[name] = llvm.leaf(self._representative(definition, depth), width)
        return self._leaves.get(name)

    def _representative(self, definition: Instruction, depth: int) -> str:
        effects = llvm.effects_of(definition, self._editor.symbols)
        is_function = not (effects.reads or effects.writes or effects.is_convergent or effects.is_ordered)
        if not is_function or definition.opcode in ("phi", "alloca", "freeze"):
            return definition.name
        operands = tuple(
            self.canonical(expression, depth + 1) if (expression := self._evolution.expression(operand)) else operand
            for operand in definition.operands
        )
        key = (definition.opcode, definition.type, definition.flags, definition.decoded.detail, operands)
        return self._first.setdefault(key, definition.name)

    def _tested_above(self, block: Block) -> set[str]:
        """Values that cannot be poison in `block`, because a branch on the way there would have been undefined."""
        tested: set[str] = set()
        pending: list[str] = []
        for _ in range(_MAX_DEPTH):
            if not (above := self._evolution.structure.dominators.immediate(block)):
                break
            block = above
            pending += (operand.value for operand in block.terminator.operands[:1])
        while pending and len(tested) < _MAX_DEPTH**2:
            source = self._editor.definition(value := pending.pop())
            if value not in tested and source and source.opcode in _TRANSPARENT:
                pending += (operand.value for operand in source.operands)
            tested.add(value)
        return tested
