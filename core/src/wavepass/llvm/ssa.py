"""Restoring SSA form after a value has been copied or moved, or to close it in its loop.

    x = ...           x.peel = ...   x = ...
       |         ->           \\      /
    use x             x.ssa = phi x.peel, x
                      use x.ssa

Phis stand only on the iterated dominance frontier of the definitions, and only where a use needs one.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping

from wavepass.ir import Dominators, Loop
from wavepass.llvm.editor import Editor
from wavepass.llvm.edits import add_phis, set_incoming
from wavepass.llvm.nodes import Block, Instruction

_NewPhis = defaultdict[Block, list[tuple[str, str, list[tuple[str, str]]]]]


def repair_ssa(
    editor: Editor,
    dominators: Dominators[Block],
    versions: Mapping[str, Mapping[Block, str]],
    suffix: str = ".ssa",
    *,
    closing: Loop[Block] | None = None,
) -> list[Instruction]:
    """Give each use of the values in `versions` the definition that reaches it, and return the phis that this took.

    `versions` lists the other definitions of each value, such as `{"%x": {peeled: "%x.peel"}}`. One that its block
    does not compute, such as a constant, holds from the start of that block. A path with no definition brings poison.
    With `closing`, a loop with exit blocks of its own, uses outside it go through phis in those blocks.

    `dominators` must be those of the edges as they now are. No edge changes, and debug records add no phi.
    """
    exits = {target for _, target in closing.exits} if closing else set()
    phis: _NewPhis = defaultdict(list)
    renamed: defaultdict[Instruction, dict[str, str]] = defaultdict(dict)
    on_edges: defaultdict[Instruction, dict[tuple[str, str], str]] = defaultdict(dict)
    for name, others in versions.items():
        users = [each for each in editor.users(name, debug=True) if not closing or editor.block_of(each) not in closing]
        if not users or not (definition := editor.definition(name)):
            continue
        variable = _Variable(editor, dominators, definition, others, exits, suffix)
        for user in sorted(users, key=lambda each: each.is_debug):
            if user.opcode == "phi":
                for edge in (edge for edge in user.incoming if edge[0] == name):
                    if (value := variable.leaving(editor.block(edge[1]))) != name:
                        on_edges[user][edge] = value
            elif (value := variable.before(user)) != name:
                renamed[user][name] = value
            variable.complete(phis)
    for user, mapping in renamed.items():
        editor.substitute(user, mapping)
    for phi, values in on_edges.items():
        set_incoming(editor, phi, [(values.get(edge, edge[0]), edge[1]) for edge in phi.incoming])
    return [phi for block, new in phis.items() for phi in add_phis(editor, block, new)]


class _Variable:
    """One value and its other versions."""

    def __init__(
        self,
        editor: Editor,
        dominators: Dominators[Block],
        definition: Instruction,
        others: Mapping[Block, str],
        exits: Collection[Block],
        suffix: str,
    ) -> None:
        self._editor, self._dominators, self._definition, self._suffix = editor, dominators, definition, suffix
        self._versions = {**others, editor.block_of(definition): definition.name}
        self._joins = dominators.iterated_frontier([*self._versions, *exits]).union(exits)
        self._arriving: dict[Block, str] = {}
        self._unfilled: list[Block] = []

    def leaving(self, block: Block) -> str:
        return self._versions.get(block) or self._entering(block)

    def before(self, user: Instruction) -> str:
        block = self._editor.block_of(user)
        if version := self._versions.get(block):
            source, order = self._editor.definition(version), block.instructions
            if not source or self._editor.block_of(source) is not block or order.index(source) < order.index(user):
                return version
        return self._entering(block, may_add_phi=not user.is_debug)

    def complete(self, phis: _NewPhis) -> None:
        """Find the operands of the phis that were asked for, and of those that they need in turn."""
        while self._unfilled:
            join = self._unfilled.pop()
            incoming = [
                (self.leaving(source), source.label)
                for source in self._dominators.flow.predecessors[join]
                for label in source.terminator.targets
                if label == join.label
            ]
            phis[join].append((self._arriving[join], self._editor.symbols.type_of(self._definition), incoming))

    def _entering(self, block: Block, may_add_phi: bool = True) -> str:
        passed = []
        while block not in self._arriving:
            above = self._dominators.immediate(block)
            if block in self._joins:
                if not may_add_phi:
                    return "poison"
                self._arriving[block] = self._editor.fresh(self._definition.name, self._suffix)
                self._unfilled.append(block)
            elif above is None or above in self._versions:
                self._arriving[block] = self._versions[above] if above else "poison"
            else:
                passed.append(block)
                block = above
        self._arriving.update(dict.fromkeys(passed, self._arriving[block]))
        return self._arriving[block]
