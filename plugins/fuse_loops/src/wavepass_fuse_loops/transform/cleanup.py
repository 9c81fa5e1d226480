"""Clearing up after a rewrite: equal counters and phis are merged, and dead code and empty blocks go."""

from collections.abc import Hashable, Iterable, Iterator

from wavepass import llvm
from wavepass.ir import ControlFlow
from wavepass.llvm import Block, Instruction
from wavepass_fuse_loops.transform.rewrite import Changes

_MAX_STEPS = 32


def clean_up(editor: llvm.Editor, changes: Changes) -> None:
    suspects = dict.fromkeys(value for phi in changes.retired for value in phi.uses) | changes.values
    editor.replace_uses({name: _resolved(name, changes.aliases) for name in changes.aliases})
    editor.erase(phi for phi in changes.retired if phi.name in changes.aliases)
    reachable = set(ControlFlow.of(editor.function).order)
    abandoned = (each for block in editor.function.blocks if block not in reachable for each in block.instructions)
    suspects |= dict.fromkeys(value for each in abandoned for value in each.uses)
    llvm.erase_unreachable(editor)
    structure, fused = editor.structure(), set(changes.headers)
    suspects |= dict.fromkeys(phi.name for phi in _restore_dominance(editor, structure, changes.values))
    for block in filter(changes.blocks.__contains__, structure.flow.order):
        llvm.fold_phis(editor, [block])
        _merge_equal_phis(editor, block, structure, is_header=block in fused)
    disturbed, headers = set(changes.blocks), {loop.header for loop in structure.loops}
    while suspects:
        disturbed |= _erase_dead(editor, suspects)
        blocks = [block for block in structure.flow.order if block in disturbed and block in editor]
        suspects = _remove_empty_blocks(editor, blocks, headers)
    llvm.merge_chains(editor, [block for block in structure.flow.order if block in disturbed and block in editor])


def _restore_dominance(editor: llvm.Editor, structure: llvm.Structure, values: Iterable[str]) -> list[Instruction]:
    """A value defined under one guard and used under an equivalent one is ready in time, but needs a phi between them.

    Where the definition is skipped nothing reads that phi, so it takes poison, and not an earlier iteration's value.
    """
    versions: dict[str, dict[Block, str]] = {}
    for value in values:
        home = editor.home(value)
        if home and not all(structure.dominators.dominates(home, block) for block in _readers(editor, value)):
            versions[value], loop = {}, structure.loops.innermost(home)
            while loop:
                versions[value][loop.header], loop = "poison", loop.parent
    return llvm.repair_ssa(editor, structure.dominators, versions, ".joined")


def _readers(editor: llvm.Editor, value: str) -> Iterator[Block]:
    for user in editor.users(value):
        if user.opcode == "phi":
            yield from (editor.block(label) for each, label in user.incoming if each == value)
        else:
            yield editor.block_of(user)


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


def _remove_empty_blocks(editor: llvm.Editor, blocks: list[Block], headers: set[Block]) -> dict[str, None]:
    """Send the edges into empty blocks straight on. Return the conditions of the branches that this makes pointless."""
    removed: list[Block] = []
    conditions: dict[str, None] = {}
    for block in blocks:
        *contents, jump = block.instructions
        if len(jump.targets) != 1 or "!llvm.loop" in jump.attachments or not all(each.is_debug for each in contents):
            continue
        sources, target = editor.predecessors(block), editor.block(jump.targets[0])
        if not sources or (len(sources) > 1 and target in headers) or _tells_paths_apart(block, sources, target):
            continue
        for source in dict.fromkeys(sources):
            llvm.redirect(editor, source, block, target)
            if source.terminator.targets == [target.label] * 2 and "!llvm.loop" not in source.terminator.attachments:
                conditions[source.terminator.operands[0].value] = None
                llvm.jump(editor, source, target)
        editor.erase([jump])
        labels = llvm.incoming_labels(editor, target)
        for phi in target.phis:
            old = phi.incoming
            places = {label: index for index, (_, label) in enumerate(old)}
            entries = sorted((places.get(label, places[block.label]), label) for label in labels)
            llvm.set_incoming(editor, phi, [(old[index][0], label) for index, label in entries])
        removed.append(block)
    editor.erase_blocks(removed)
    return conditions


def _tells_paths_apart(block: Block, sources: list[Block], target: Block) -> bool:
    """Whether a phi of `target` takes one value from a source directly, and another by way of `block`."""
    direct = [source for source in sources if target.label in source.terminator.targets]
    return any(llvm.value_from(phi, source) != llvm.value_from(phi, block) for source in direct for phi in target.phis)
