"""Inserting code."""

import copy
from collections.abc import Iterable, Mapping

import attrs

from wavepass.asm.branches import Linker
from wavepass.asm.nodes import Block, Function, Instruction
from wavepass.asm.reach import overstretched
from wavepass.asm.reader import blocks_of
from wavepass.asm.scanner import Item, Label, Scanner
from wavepass.errors import InputError
from wavepass.targets import Flow


@attrs.frozen
class Point:
    """The place above `block.instructions[index]`, below its comments and directives; or the block's end."""

    block: Block
    index: int

    @property
    def neighbour(self) -> Instruction | None:
        """The instruction below it, else the one above."""
        instructions = self.block.instructions
        return instructions[min(self.index, len(instructions) - 1)] if instructions else None

    @property
    def line(self) -> int:
        return self.neighbour.line if self.neighbour else self.block.line

    @property
    def is_open(self) -> bool:
        """Whether code may be inserted here."""
        if self.index < len(self.block.instructions):
            return not self.block.instructions[self.index].is_pinned
        return self.neighbour is not None and self.block.terminator is None and not self.block.ends_in_macro

    @property
    def is_only_delayed(self) -> bool:
        """Whether only an `s_delay_alu` keeps it from being open. Code inserted here may misdirect that hint."""
        return self.index < len(self.block.instructions) and self.block.instructions[self.index].is_only_delayed

    @property
    def is_below_branch(self) -> bool:
        """Whether it is on the way that a conditional branch does not take. Code may be inserted there too."""
        last = self.block.terminator
        is_at_end = self.index == len(self.block.instructions) and not self.block.ends_in_macro
        return is_at_end and last is not None and last.flow is Flow.BRANCH


def insert(
    function: Function, code: Mapping[Point, str], *, within_delays: bool = False
) -> dict[Point, list[Instruction]]:
    """Insert lines of assembly, which may hold labels and branches, at open points, all in one walk.

    The function gets new blocks and the old ones are untouched, so putting them back undoes the change.
    Returns the new instructions, which have the line number 0. If a short branch might no longer reach its label,
    nothing changes and an `InputError` names the line of a point that is to blame.
    `within_delays` allows the points that are `is_only_delayed` too.
    """
    require_current(function, code)
    changed: dict[Block, dict[int, str]] = {}
    for point, text in code.items():
        is_allowed = point.is_open or point.is_below_branch or (within_delays and point.is_only_delayed)
        if not is_allowed or function.has_fixed_offsets:
            raise ValueError(f"no code may be inserted at line {point.line}")
        changed.setdefault(point.block, {})[point.index] = text.removesuffix("\n") + "\n"
    blocks: list[Block] = []
    added: dict[Point, list[Instruction]] = {}
    for block in function.blocks:
        blocks += _rebuilt(block, changed[block], added) if block in changed else [block]
    points = {instruction: point for point, new in added.items() for instruction in new}
    if found := overstretched(blocks, points):
        branch, point = found[0], points[found[1]]
        where = f"the branch at line {branch.line}" if branch.line else "its own branch"
        raise InputError(f"code inserted here may put {where} out of reach; make that a long branch", point.line)
    function.replace_blocks(blocks)
    return added


def require_current(function: Function, points: Iterable[Point]) -> None:
    """An edit at a point of a block that the function no longer has would be lost."""
    blocks = set(function.blocks)
    for point in points:
        if point.block not in blocks:
            advice = "give all points to one call, or find them again after each edit"
            raise ValueError(f"the point at line {point.line} is from before an earlier edit; {advice}")
        if not 0 <= point.index <= len(point.block.instructions):
            raise ValueError(f"the block at line {point.block.line} has no place {point.index}")


def _rebuilt(block: Block, code: Mapping[int, str], added: dict[Point, list[Instruction]]) -> list[Block]:
    items: list[Item] = [Label(block.name, block.header, block.line, "")]
    trailer = ""
    for index, instruction in enumerate([*block.instructions, None]):
        if index in code:
            context = instruction or block.instructions[-1]
            leading = instruction.leading if instruction else ""
            scanner = Scanner(context.symbols, context.vgpr_msb, items=[context]).scan(code[index])
            new = scanner.items[1:]
            Linker(new).link()
            for item in new:
                item.line, item.leading, leading = 0, leading + item.leading, ""
            items += new
            added[Point(block, index)] = [item for item in new if isinstance(item, Instruction)]
            if instruction:
                instruction = copy.copy(instruction)
                instruction.leading = leading + scanner.trailer
            else:
                trailer = scanner.trailer
        if instruction:
            items.append(instruction)
    blocks = blocks_of(items, {item.name for item in items if isinstance(item, Label)}, {})
    blocks[-1].trailer, blocks[-1].ends_in_macro = trailer + block.trailer, block.ends_in_macro
    return blocks
