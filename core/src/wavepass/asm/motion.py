"""Removing, replacing and moving instructions. These keep the text right; the values are the pass's affair."""

import copy
from collections.abc import Collection, Mapping

import attrs

from wavepass.asm.edit import Point, insert, require_current
from wavepass.asm.nodes import Block, Function, Instruction
from wavepass.asm.operands import decode
from wavepass.targets import Flow, opcode_of

_SETS_BANKS = ("s_set_vgpr_msb", "s_setreg")


def can_remove(function: Function, point: Point) -> bool:
    """Whether the instruction at `point` stands alone: it is no branch, and no part of a macro, clause or the like."""
    block, below = point.block, Point(point.block, point.index + 1)
    is_free_below = below.is_open or (below.index == len(block.instructions) and not block.ends_in_macro)
    instruction = block.instructions[point.index]
    is_plain = instruction.flow is Flow.NEXT and not instruction.opcode.startswith(_SETS_BANKS)
    return is_plain and point.is_open and is_free_below and not function.has_fixed_offsets


def can_move(function: Function, source: Point, to: Point) -> bool:
    """Whether the instruction at `source` can be removed, and its text has the same operands at `to`."""
    instruction, there = source.block.instructions[source.index], to.neighbour
    if not (there and to.is_open and can_remove(function, source)) or instruction.is_opaque:
        return False
    if to.index == len(to.block.instructions) and there.opcode.startswith(_SETS_BANKS):
        return False
    moved = decode(opcode_of(instruction.opcode), instruction.arguments, there.symbols, there.vgpr_msb)
    return [(each.registers, each.value) for each in moved] == [
        (each.registers, each.value) for each in instruction.operands
    ]


def remove(function: Function, points: Collection[Point]) -> None:
    """Remove the instruction at each point, and leave its comments and directives. As `insert`, it makes new blocks."""
    _remove(function, points)


def replace(function: Function, code: Mapping[Point, str]) -> dict[Point, list[Instruction]]:
    """Put lines of assembly in the place of the instruction at each point. Returns the new instructions."""
    require_current(function, code)
    for point in code:
        if point.index == len(point.block.instructions) or not can_remove(function, point):
            raise ValueError(f"the instruction at line {point.line} cannot be replaced")
    trial = copy.copy(function)
    added = insert(trial, {point: text for point, text in code.items() if text.strip()})
    new = {each for instructions in added.values() for each in instructions}
    shifted = (point for point in _points(trial) if point.block.instructions[point.index] not in new)
    _remove(trial, [now for before, now in zip(_points(function), shifted, strict=True) if before in code])
    function.replace_blocks(trial.blocks)
    return {point: added.get(point, []) for point in code}


def _points(function: Function) -> list[Point]:
    return [Point(block, index) for block in function.blocks for index in range(len(block.instructions))]


def move(function: Function, moves: Mapping[Point, Point], guard: str = "") -> dict[Point, list[Instruction]]:
    """Move instructions from the keys to the values. Those that go to one place arrive in the mapping's order.

    `guard` is assembly to put above and below each such group, such as the family's `settle`.
    """
    require_current(function, [*moves, *moves.values()])
    code: dict[Point, str] = {}
    for source, to in moves.items():
        if not can_move(function, source, to):
            raise ValueError(f"the instruction at line {source.line} cannot move to line {to.line}")
        code[to] = code.get(to, "") + _spelled_out(source.block.instructions[source.index])
    trial = copy.copy(function)
    rebuilt = _remove(trial, moves)

    def shifted(point: Point) -> Point:
        above = sum(source.block is point.block and source.index < point.index for source in moves)
        return Point(rebuilt.get(point.block, point.block), point.index - above)

    merged: dict[Point, str] = {}
    for point in sorted(code, key=lambda point: point.index):
        merged[shifted(point)] = merged.get(shifted(point), "") + code[point]
    added = insert(trial, {point: guard * _lacks(guard, point) + text + guard for point, text in merged.items()})
    function.replace_blocks(trial.blocks)
    return {point: added[shifted(point)] for point in code}


def _lacks(guard: str, point: Point) -> bool:
    """Whether `guard` is not already just above, as it is after an earlier move to the same place."""
    above = point.block.instructions[: point.index][-guard.count("\n") :]
    return "".join(each.text for each in above).split() != guard.split()


def _spelled_out(instruction: Instruction) -> str:
    """Its own text, unless that calls a macro, which need not be defined yet where it goes."""
    mnemonic = next(iter(instruction.text.split()), "")
    is_written_out = opcode_of(mnemonic).name == instruction.opcode
    return instruction.text if is_written_out else f"\t{instruction.mnemonic} {instruction.arguments}\n"


def _remove(function: Function, points: Collection[Point]) -> dict[Block, Block]:
    require_current(function, points)
    doomed: dict[Block, set[int]] = {}
    for point in points:
        if not can_remove(function, point):
            raise ValueError(f"the instruction at line {point.line} cannot be removed")
        doomed.setdefault(point.block, set()).add(point.index)
    rebuilt = {block: _without(block, indices) for block, indices in doomed.items()}
    function.replace_blocks([rebuilt.get(block, block) for block in function.blocks])
    return rebuilt


def _without(block: Block, indices: Collection[int]) -> Block:
    kept, orphaned = [], ""
    for index, instruction in enumerate(block.instructions):
        if index in indices:
            orphaned += instruction.leading
            continue
        kept.append(copy.copy(instruction) if orphaned else instruction)
        kept[-1].leading, orphaned = orphaned + instruction.leading, ""
    return attrs.evolve(block, instructions=kept, trailer=orphaned + block.trailer)
