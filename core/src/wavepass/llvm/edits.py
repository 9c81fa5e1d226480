"""Edits of phis, branches and blocks, and the removal of what they leave dead."""

from collections.abc import Collection, Iterable, Sequence

from wavepass.ir import ControlFlow
from wavepass.llvm.editor import Editor
from wavepass.llvm.effects import effects_of
from wavepass.llvm.nodes import Block, Instruction
from wavepass.llvm.numbering import LABEL_LINE

Incoming = Iterable[tuple[str, str]]


def add_phis(editor: Editor, block: Block, phis: Iterable[tuple[str, str, Incoming]]) -> list[Instruction]:
    """Add phis after those of `block`: each is a name from `editor.fresh`, a type, and (value, label) pairs."""
    codes = [f"{name} = phi {type} {_listed(incoming)}" for name, type, incoming in phis]
    return editor.insert(block, len(block.phis), *codes)


def set_incoming(editor: Editor, phi: Instruction, incoming: Incoming) -> None:
    editor.rewrite(phi, " ".join([phi.name, "= phi", *phi.flags, phi.type, _listed(incoming)]))


def value_from(phi: Instruction, block: Block) -> str:
    """What `phi` takes when control comes from `block`."""
    return next(value for value, label in phi.incoming if label == block.label)


def incoming_labels(editor: Editor, block: Block) -> list[str]:
    """What a phi of `block` must list: a source's label once for each of its edges, of which a switch may have many."""
    return [each.label for each in editor.predecessors(block) for to in each.terminator.targets if to == block.label]


def jump(editor: Editor, block: Block, target: Block) -> None:
    """Make `block` end in a plain branch to `target`. It keeps its debug location; no phi is changed."""
    location = {kind: node for kind, node in block.terminator.attachments.items() if kind == "!dbg"}
    editor.rewrite(block.terminator, f"br label {target.label}", location)


def redirect(editor: Editor, block: Block, old: Block, new: Block) -> None:
    """Send the edges from `block` to `old` to `new` instead. No phi is changed."""
    editor.substitute(block.terminator, {old.label: new.label})


def drop_incoming(editor: Editor, block: Block, labels: Collection[str]) -> None:
    """Remove the entries for `labels` from the phis of `block`, which must keep a predecessor."""
    for phi in block.phis:
        set_incoming(editor, phi, [pair for pair in phi.incoming if pair[1] not in labels])


def split_predecessors(editor: Editor, block: Block, sources: Sequence[Block], suffix: str) -> Block:
    """Route the edges from `sources` to `block` through a new block, with phis where their values differ."""
    middle = editor.new_block(block.label, suffix, before=block)
    labels = {source.label for source in sources}
    for phi in block.phis:
        moved = [pair for pair in phi.incoming if pair[1] in labels]
        value = moved[0][0]
        if any(other != value for other, _ in moved):
            value = editor.fresh(phi.name, ".ph")
            editor.append(middle, f"{value} = phi {phi.type} {_listed(moved)}")
        set_incoming(editor, phi, [(value, middle.label), *(pair for pair in phi.incoming if pair[1] not in labels)])
    editor.append(middle, f"br label {block.label}")
    for source in sources:
        redirect(editor, source, block, middle)
    return middle


def fold_phis(editor: Editor, blocks: Iterable[Block]) -> None:
    """Replace each phi of `blocks` that has only one value by that value. This undoes LCSSA form."""
    mapping: dict[str, str] = {}

    def resolved(value: str) -> str:
        path = []
        while value in mapping:
            path.append(value)
            value = mapping[value]
        mapping.update(dict.fromkeys(path, value))
        return value

    folded = []
    for block in blocks:
        for phi in block.phis:
            values = {resolved(value) for value, _ in phi.incoming} - {phi.name}
            if len(values) == 1:
                mapping[phi.name] = values.pop()
                folded.append(phi)
    editor.replace_uses({name: resolved(name) for name in list(mapping)})
    editor.erase(folded)


def merge_chains(editor: Editor, blocks: Iterable[Block]) -> None:
    """Merge each of `blocks` into its predecessor, where the two have no other edge out and in."""
    follower: dict[Block, Block] = {}
    for block in blocks:
        sources = editor.predecessors(block)
        if len(sources) == 1 and sources[0] is not block and sources[0].terminator.targets == [block.label]:
            follower[sources[0]] = block
    fold_phis(editor, follower.values())
    absorbed, renamed = set(follower.values()), {}
    for head in [block for block in follower if block not in absorbed]:
        block = head
        chain = []
        while block in follower:
            block = follower[block]
            chain.append(block)
        editor.erase(each.terminator for each in (head, *chain[:-1]))
        for block in chain:
            renamed[block.label] = head.label
            if block.instructions and ";" in (comments := LABEL_LINE.sub("", block.header)):
                block.instructions[0].leading = comments + block.instructions[0].leading
            editor.move(list(block.instructions), head, len(head.instructions))
    editor.erase_blocks(map(editor.block, renamed))
    editor.replace_uses(renamed)


def erase_unreachable(editor: Editor) -> None:
    """Remove the blocks that control cannot reach."""
    flow = ControlFlow.of(editor.function)
    dead = set(editor.function.blocks).difference(flow.order)
    labels = {block.label for block in dead}
    for survivor in (block for block in flow.order if not dead.isdisjoint(flow.predecessors[block])):
        drop_incoming(editor, survivor, labels)
    editor.erase_blocks(dead)


def erase_dead(editor: Editor, candidates: Iterable[Instruction]) -> None:
    """Remove the candidates that have no effect and that only other such candidates use, dead counters included."""
    dead = {each: None for each in candidates if each.name and each in editor and _is_removable(editor, each)}
    live = [each for each in dead if any(user not in dead for user in editor.users(each.name))]
    while live:
        instruction = live.pop()
        if instruction in dead:
            del dead[instruction]
            live += filter(None, map(editor.definition, instruction.uses))
    editor.erase(dead)


def _is_removable(editor: Editor, instruction: Instruction) -> bool:
    effects = effects_of(instruction, editor.symbols)
    return effects.will_return and not (effects.writes or effects.is_ordered)


def _listed(incoming: Incoming) -> str:
    return ", ".join(f"[ {value}, {label} ]" for value, label in incoming)
