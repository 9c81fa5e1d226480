"""Giving each web of a register a name of its own.

LLVM demands that a virtual register's definitions and uses form one connected web. Copying code, as peeling does,
breaks that: a temporary of the copy has nothing to do with the original's.
"""

from collections.abc import Collection, Hashable

from wavepass.ir import ControlFlow
from wavepass.mir.instruction import Instruction
from wavepass.mir.nodes import Block, Function
from wavepass.mir.registers import Registers


class _Webs:
    """Union-find over definitions and block entries."""

    def __init__(self) -> None:
        self._parent: dict[Hashable, Hashable] = {}

    def find(self, item: Hashable) -> Hashable:
        while (parent := self._parent.get(item, item)) != item:
            self._parent[item] = self._parent.get(parent, parent)
            item = parent
        return item

    def join(self, first: Hashable, second: Hashable) -> None:
        self._parent[self.find(first)] = self.find(second)


def split_webs(function: Function, registers: Registers, names: Collection[str]) -> dict[str, str]:
    """Rename all but one web of each of `names`, and return the old name of each new register.

    The name stays with the first web in a block of the input, so that new blocks are the ones to change.
    Debug values join no webs. Each follows the one that reaches it, or loses a register that is dead there.
    """
    webs = _Webs()
    at_exit: dict[Block, dict[str, Hashable]] = {}
    mentions: list[tuple[Block, int, dict[str, Hashable]]] = []
    exposed: list[tuple[Block, str]] = []
    debug_mentions: list[tuple[Block, int, dict[str, Hashable]]] = []
    for block in function.blocks:
        current = at_exit[block] = {}
        for index, instruction in enumerate(block.instructions):
            if instruction.is_debug:
                shown = (each.register for each in instruction.operands if each.register in names)
                debug_mentions.append((block, index, {name: current.get(name, (block, name)) for name in shown}))
                continue
            touched = {}
            for name, continues in _accesses(instruction, names).items():
                if not continues:
                    current[name] = (instruction, name)
                elif name not in current:
                    current[name] = (block, name)
                    exposed.append((block, name))
                touched[name] = current[name]
            if touched:
                mentions.append((block, index, touched))
    flow = ControlFlow.of(function)
    while exposed:
        block, name = exposed.pop()
        for before in flow.predecessors[block]:
            if name not in at_exit[before]:
                at_exit[before][name] = (before, name)
                exposed.append((before, name))
            webs.join(at_exit[before][name], (block, name))

    named: dict[Hashable, str] = {}
    origins: dict[str, str] = {}
    taken: set[str] = set()
    for block, index, touched in sorted(mentions, key=lambda mention: not mention[0].line):
        for name, web in touched.items():
            if (root := webs.find(web)) not in named:
                named[root] = registers.new(name) if name in taken else name
                origins[named[root]] = name
                taken.add(name)
        renames = {name: named[webs.find(web)] for name, web in touched.items()}
        block.instructions[index] = block.instructions[index].renamed(renames)
    origins = {new: old for new, old in origins.items() if new != old}
    split = set(origins.values())
    for block, index, touched in debug_mentions:
        renames = {name: named[root] for name, web in touched.items() if (root := webs.find(web)) in named}
        dead = split.intersection(touched).difference(renames)
        block.instructions[index] = block.instructions[index].without_registers(dead).renamed(renames)
    return origins


def _accesses(instruction: Instruction, names: Collection[str]) -> dict[str, bool]:
    """For each of `names` that it touches, whether it needs the register's earlier value."""
    accesses: dict[str, bool] = {}
    for operand in instruction.operands:
        if operand.register in names and (operand.is_def or "undef" not in operand.flags):
            continues = "undef" not in operand.flags and (not operand.is_def or bool(operand.subregister))
            accesses[operand.register] = accesses.get(operand.register, False) or continues
    return accesses
