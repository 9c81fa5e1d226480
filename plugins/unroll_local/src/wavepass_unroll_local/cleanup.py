"""Tidying after unrolling: fold constants and increments, drop what is dead, and merge chains of blocks."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Editor, Instruction
from wavepass_unroll_local.folding import folded, literal


def tidy(editor: Editor, bodies: Sequence[Block], loops: Sequence[Loop[Block]]) -> None:
    """Tidy the blocks that `loops` have become. `bodies` lists definitions before their uses."""
    headers = {loop.header for loop in loops}
    _fold_values(editor, bodies)
    _fold_branches(editor, bodies, headers)
    llvm.erase_unreachable(editor)
    exits = (target for loop in loops for _, target in loop.exits)
    blocks = [block for block in dict.fromkeys([*bodies, *exits]) if block in editor]
    candidates = [instruction for block in bodies for instruction in block.instructions]
    llvm.fold_phis(editor, blocks)
    llvm.merge_chains(editor, [block for block in blocks if not block.line and block not in headers])
    llvm.erase_dead(editor, candidates)


def _fold_values(editor: Editor, blocks: Sequence[Block]) -> None:
    known: dict[str, str] = {}
    for block in blocks:
        for instruction in block.instructions:
            if (value := folded(instruction, known)) is not None:
                known[instruction.name] = value
            elif instruction.opcode == "add" and not instruction.line:
                _fold_increment(editor, instruction)
    editor.replace_uses(known)


def _fold_increment(editor: Editor, outer: Instruction) -> None:
    """`(x + 1) + 1` becomes `x + 2`, so that the copies do not wait for each other."""
    inner, width = editor.definition(outer.operands[0].value), llvm.integer_width(outer.type)
    if not inner or inner.opcode != "add" or not inner.is_understood or not width:
        return
    numbers = [llvm.integer(each.operands[1].value) for each in (inner, outer)]
    if numbers[0] is None or numbers[1] is None:
        return
    first, second = llvm.constant(numbers[0], width), llvm.constant(numbers[1], width)
    total = first + second
    is_exact = {
        "nuw": total.offset == first.offset + second.offset,
        "nsw": total.signed_constant == (first.signed_constant or 0) + (second.signed_constant or 0),
    }
    flags = [flag for flag in outer.flags if flag in inner.flags and is_exact.get(flag)]
    editor.rewrite(outer, " ".join([outer.name, "= add", *flags, f"{inner.operands[0]}, {literal(total)}"]))


def _fold_branches(editor: Editor, blocks: Sequence[Block], headers: Collection[Block]) -> None:
    lost: defaultdict[str, set[str]] = defaultdict(set)
    for block in blocks:
        branch = block.terminator
        outcome = llvm.integer(branch.operands[0].value) if branch.opcode == "br" else None
        if outcome is not None and len(set(branch.targets)) == 2:
            taken, other = branch.targets if outcome else reversed(branch.targets)
            identity = branch.attachments.get("!llvm.loop")
            llvm.jump(editor, block, editor.block(taken))
            if editor.block(taken) in headers:
                editor.attach(branch, "!llvm.loop", identity)
            lost[other].add(block.label)
    for label, sources in lost.items():
        llvm.drop_incoming(editor, editor.block(label), sources)
