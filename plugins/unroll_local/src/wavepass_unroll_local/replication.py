"""Laying copies of a loop's body end to end. Exit tests with a known outcome get a constant, which `tidy` folds."""

import math
from collections.abc import Callable

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Copy, Editor
from wavepass_unroll_local.decision import Decision
from wavepass_unroll_local.requests import Request, unrolled_id
from wavepass_unroll_local.trips import Trips

Outcome = Callable[[Block, int], bool | None]
"""Whether an exiting block leaves the loop in the given copy; None if only the test can tell."""


def unroll_in_place(
    editor: Editor, loop: Loop[Block], trips: Trips, decision: Decision, request: Request, last: Block
) -> list[Block]:
    """Unroll fully or partly, with no remainder. Put the copies after `last`, and return every copy's blocks."""
    count, latch = decision.count, loop.latches[0]
    period = math.gcd(trips.multiple, count)

    def leaves(block: Block, index: int) -> bool | None:
        if decision.kind == "full":
            if index == trips.bounded.get(block):
                return True
            return False if block in trips.exact else None
        if block in trips.exact:
            return None if index == trips.exact[block] % count else False
        return False if block is latch and (index + 1) % period else None

    starts = {phi.name: llvm.value_from(phi, loop.entering[0]) for phi in loop.header.phis}
    copies = replicate(editor, loop, count, leaves, last)
    if decision.kind == "full":
        editor.replace_uses(starts)
        editor.erase(loop.header.phis)
    else:
        editor.attach(copies[-1].blocks[latch].terminator, "!llvm.loop", unrolled_id(request, editor.symbols) or None)
    return [block for copy in copies for block in copy.blocks.values()]


def replicate(editor: Editor, loop: Loop[Block], count: int, leaves: Outcome, last: Block) -> list[Copy]:
    """Make the loop run `count` copies of its body, of which the first is the original. No copy has a loop id."""
    header, latch, blocks = loop.header, loop.latches[0], list(loop.blocks)
    editor.attach(latch.terminator, "!llvm.loop", None)
    carried = {phi.name: llvm.value_from(phi, latch) for phi in header.phis}
    copies = [Copy({block: block for block in blocks}, {})]
    for index in range(1, count):
        given = {name: copies[-1].of(value) for name, value in carried.items()}
        copies.append(llvm.clone_blocks(editor, blocks, f".{index}", given))
    editor.place([block for copy in copies[1:] for block in copy.blocks.values()], after=last)

    exits = loop.exits
    for target in dict.fromkeys(target for _, target in exits):
        for phi in target.phis:
            pairs = phi.incoming
            llvm.set_incoming(
                editor, phi, [(copy.of(value), copy.of(label)) for copy in copies for value, label in pairs]
            )
    for index, copy in enumerate(copies):
        for block, target in exits:
            if (outcome := leaves(block, index)) is not None:
                branch = copy.blocks[block].terminator
                condition = "true" if outcome == (branch.targets[0] == target.label) else "false"
                editor.rewrite(branch, f"br i1 {condition}, {branch.operands[1]}, {branch.operands[2]}")
        llvm.redirect(editor, copy.blocks[latch], copy.blocks[header], copies[(index + 1) % count].blocks[header])
    for phi in header.phis:
        back = (copies[-1].of(carried[phi.name]), copies[-1].of(latch.label))
        llvm.set_incoming(editor, phi, [back if pair[1] == latch.label else pair for pair in phi.incoming])
    return copies
