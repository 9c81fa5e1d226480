"""Restoring dominance after code has moved between twin blocks.

A value defined under one guard and used under an equivalent one is always ready in time, but LLVM wants a phi at the
join between them. On the paths that skip the definition, nothing reads the phi, so it takes poison there.
"""

from collections.abc import Iterable

from wavepass import llvm
from wavepass.llvm import Block, Instruction


def restore_dominance(editor: llvm.Editor, values: Iterable[str]) -> list[Instruction]:
    """Mend the uses of `values`, and return the phis that this took."""
    mender = _Mender(editor)
    for definition in filter(None, map(editor.definition, values)):
        mender.mend(definition)
    return [phi for block, phis in mender.phis.items() for phi in llvm.add_phis(editor, block, phis)]


def incoming_labels(editor: llvm.Editor, block: Block) -> list[str]:
    """What a phi of `block` must list: a source's label once for each of its edges, of which a switch may have many."""
    return [each.label for each in editor.predecessors(block) for to in each.terminator.targets if to == block.label]


class _Mender:
    def __init__(self, editor: llvm.Editor) -> None:
        self.phis: dict[Block, list[tuple[str, str, list[tuple[str, str]]]]] = {}
        self._editor = editor
        structure = editor.structure()
        self._dominators = structure.dominators
        self._position = {block: index for index, block in enumerate(structure.flow.order)}

    def mend(self, definition: Instruction) -> None:
        editor, name = self._editor, definition.name
        joins: dict[Block, str] = {}
        for user in editor.users(name):
            if user.opcode == "phi":
                incoming = [
                    (self._value_in(editor.block(label), definition, joins) if value == name else value, label)
                    for value, label in user.incoming
                ]
                if incoming != user.incoming:
                    llvm.set_incoming(editor, user, incoming)
            elif (value := self._value_in(editor.block_of(user), definition, joins)) != name:
                editor.substitute(user, {name: value})

    def _value_in(self, block: Block, definition: Instruction, joins: dict[Block, str]) -> str:
        home = self._editor.block_of(definition)
        pending: list[Block] = []

        def look_up(block: Block) -> str:
            if block is home or self._dominators.dominates(home, block):
                return definition.name
            if self._position.get(block, -1) < self._position[home]:
                return "poison"
            while (above := self._dominators.immediate(block)) and self._position[above] > self._position[home]:
                block = above
            if block not in joins:
                joins[block] = self._editor.fresh(definition.name, ".joined")
                pending.append(block)
            return joins[block]

        result = look_up(block)
        while pending:
            join = pending.pop()
            incoming = [(look_up(self._editor.block(label)), label) for label in incoming_labels(self._editor, join)]
            self.phis.setdefault(join, []).append((joins[join], self._editor.symbols.type_of(definition), incoming))
        return result
