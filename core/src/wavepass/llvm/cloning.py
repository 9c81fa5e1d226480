"""Copying blocks."""

from collections.abc import Mapping, Sequence

import attrs

from wavepass.llvm.editor import Editor
from wavepass.llvm.nodes import Block, Instruction
from wavepass.llvm.symbols import Symbols

_SCOPE_DECLARATION = "@llvm.experimental.noalias.scope.decl"


@attrs.frozen(eq=False)
class Copy:
    blocks: dict[Block, Block]
    """The copy of each original."""
    names: dict[str, str]
    """What stands for each original value and label in the copy."""

    def of(self, value: str) -> str:
        """The copy's version of a value or label; one from outside stands for itself."""
        return self.names.get(value, value)


def clone_blocks(editor: Editor, blocks: Sequence[Block], suffix: str, given: Mapping[str, str] | None = None) -> Copy:
    """Copy blocks under new names. Put them in the function with `editor.place`, and mend the phis around them.

    A definition named in `given` is not copied; the given value stands for it. Alias scopes that the blocks declare
    hold for one run of the blocks only, so the copy gets scopes of its own.
    """
    given = given or {}
    names = dict(given)
    for block in blocks:
        names[block.label] = editor.fresh(block.label, suffix)
        for instruction in block.instructions:
            if instruction.name and instruction.name not in given:
                names[instruction.name] = editor.fresh(instruction.name, suffix)
    scopes = _Scopes(editor.symbols, blocks)
    copies = {}
    for block in blocks:
        kept = (instruction for instruction in block.instructions if instruction.name not in given)
        instructions = [Instruction.parse(each.substituted(names, names.get(each.name))) for each in kept]
        if scopes.fresh:
            for instruction in instructions:
                scopes.apply(instruction)
        copies[block] = Block(names[block.label][1:], instructions=instructions)
    return Copy(copies, names)


class _Scopes:
    def __init__(self, symbols: Symbols, blocks: Sequence[Block]) -> None:
        self.symbols = symbols
        self.lists: dict[str, str] = {}
        calls = (each for block in blocks for each in block.instructions if each.callee == _SCOPE_DECLARATION)
        declared = dict.fromkeys(
            scope for call in calls for each in call.operands for scope in symbols.node(each.value)
        )
        # A scope is (identity, domain, description); only the domain matters to the copy.
        self.fresh = {scope: symbols.add_node(symbols.node(scope)[1:2], is_identity=True) for scope in declared}

    def apply(self, instruction: Instruction) -> None:
        old = instruction.attachments
        new = {kind: self._list(node) if kind in ("!alias.scope", "!noalias") else node for kind, node in old.items()}
        code = instruction.code
        if instruction.callee == _SCOPE_DECLARATION:
            for operand in instruction.operands:
                code = code.replace(operand.value, self._list(operand.value))
        elif new == old:
            return
        instruction.rewrite(instruction.with_code(code, new))

    def _list(self, node: str) -> str:
        if node not in self.lists:
            scopes = self.symbols.node(node)
            renamed = [self.fresh.get(scope, scope) for scope in scopes]
            self.lists[node] = node if renamed == scopes else self.symbols.add_node(renamed)
        return self.lists[node]
