"""Clearing up after a rewrite: equal counters and phis are merged, and dead code and empty blocks go."""

from collections.abc import Hashable, Iterable

from wavepass import llvm
from wavepass.ir import ControlFlow
from wavepass.llvm import Block, Instruction
from wavepass_fuse_loops.dominance import restore_dominance
from wavepass_fuse_loops.rewrite import Changes

_MAX_STEPS = 32


def tidy(editor: llvm.Editor, changes: Changes) -> None:
    suspects = dict.fromkeys(value for phi in changes.retired for value in phi.uses) | changes.values
    # A phi that was rebuilt shares its name with the new one, so it must go before any edit can touch it.
    editor.erase(phi for phi in changes.retired if phi.name not in changes.aliases)
    editor.replace_uses({name: _resolved(name, changes.aliases) for name in changes.aliases})
    editor.erase(phi for phi in changes.retired if phi.name in changes.aliases)
    reachable = set(ControlFlow.of(editor.function).order)
    abandoned = (each for block in editor.function.blocks if block not in reachable for each in block.instructions)
    suspects |= dict.fromkeys(value for each in abandoned for value in each.uses)
    llvm.erase_unreachable(editor)
    suspects |= dict.fromkeys(phi.name for phi in restore_dominance(editor, changes.values))
    structure, fused = editor.structure(), set(changes.headers)
    for block in filter(changes.blocks.__contains__, structure.flow.order):
        llvm.fold_phis(editor, [block])
        _merge_equal_phis(editor, block, structure, is_header=block in fused)
    disturbed = changes.blocks.keys() | _erase_dead(editor, suspects)
    blocks = [block for block in structure.flow.order if block in disturbed]
    _remove_empty_blocks(editor, blocks)
    llvm.merge_chains(editor, [block for block in blocks if block in editor])


def _resolved(value: str, aliases: dict[str, str]) -> str:
    while value in aliases:
        value = aliases[value]
    return value


def _erase_dead(editor: llvm.Editor, values: Iterable[str]) -> set[Block]:
    """Erase those of `values` that are dead, and whatever only they used. Return the blocks that lost something."""
    homes: dict[Instruction, Block] = {}
    pending = list(values)
    while pending:
        if (definition := editor.definition(pending.pop())) and definition not in homes:
            homes[definition] = editor.block_of(definition)
            pending += definition.uses
    llvm.erase_dead(editor, homes)
    return {block for instruction, block in homes.items() if instruction not in editor}


def _merge_equal_phis(editor: llvm.Editor, block: Block, structure: llvm.Structure, *, is_header: bool) -> None:
    first: dict[Hashable, list[Instruction]] = {}
    replacements: dict[str, str] = {}
    for phi in block.phis:
        chain = _recurrence(editor, phi) if is_header else []
        anonymous = {each.name: f"#{index}" for index, each in enumerate([phi, *chain])}
        incoming = frozenset((anonymous.get(value, value), label) for value, label in phi.incoming)
        steps = tuple((each.opcode, each.flags, each.element_type, *_operands(each, anonymous)) for each in chain)
        twin = first.setdefault((phi.type, phi.flags, incoming, steps), [phi, *chain])
        for mine, theirs in zip([phi, *chain], twin, strict=True):
            home, other_home = editor.block_of(mine), editor.block_of(theirs)
            is_earlier = mine is phi or (home is not other_home and structure.dominators.dominates(other_home, home))
            if mine is not theirs and is_earlier:
                replacements[mine.name] = theirs.name
    editor.replace_uses(replacements)
    editor.erase(filter(None, map(editor.definition, replacements)))


def _operands(instruction: Instruction, anonymous: dict[str, str]) -> Iterable[tuple[str, str]]:
    return ((operand.type, anonymous.get(operand.value, operand.value)) for operand in instruction.operands)


def _recurrence(editor: llvm.Editor, phi: Instruction) -> list[Instruction]:
    """The arithmetic that leads back from the next value of `phi` to `phi` through first operands, if there is any."""
    for value, _ in phi.incoming:
        chain: list[Instruction] = []
        while (step := editor.definition(value)) and len(chain) < _MAX_STEPS:
            if step is phi:
                return chain
            if step.opcode not in ("add", "sub", "mul", "shl", "lshr", "ashr", "getelementptr") or not step.operands:
                break
            chain.append(step)
            value = step.operands[0].value
    return []


def _remove_empty_blocks(editor: llvm.Editor, blocks: list[Block]) -> None:
    """Send the one edge into an empty block straight on, where the phis beyond can still tell the paths apart."""
    removed = []
    for block in blocks:
        *contents, jump = block.instructions
        sources = editor.predecessors(block)
        if len(jump.targets) != 1 or len(sources) != 1 or not all(each.is_debug for each in contents):
            continue
        source, target = sources[0], editor.block(jump.targets[0])
        edges = source.terminator.targets
        if target.label in edges or edges.count(block.label) != 1 or "!llvm.loop" in jump.attachments:
            continue
        llvm.redirect(editor, source, block, target)
        for phi in target.phis:
            editor.substitute(phi, {block.label: source.label})
        editor.erase([jump])
        removed.append(block)
    editor.erase_blocks(removed)
