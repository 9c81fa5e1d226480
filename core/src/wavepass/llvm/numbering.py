"""Numbered values. LLVM wants the numbers to rise through the text, and allows gaps."""

import re
from collections.abc import Iterator

from wavepass.llvm.nodes import Block, Function
from wavepass.llvm.syntax import NAME, integer, is_numbered

LABEL_LINE = re.compile(rf"^([ \t]*){NAME}:(.*\n?)\Z", re.MULTILINE)


def first_out_of_order(function: Function) -> tuple[str, int] | None:
    """The first numbered name that LLVM would reject, and its line."""
    last = -1
    for name, line in _numbered(function):
        number = integer(name[1:]) or 0
        if number <= last:
            return name, line
        last = number
    return None


def renumber(function: Function) -> None:
    """Make the numbers rise, changing as few as a single sweep can, and write out those that the text left implied."""
    mapping, last = {}, -1
    for name, _ in _numbered(function):
        last = max(last + 1, integer(name[1:]) or 0)
        if name != f"%{last}":
            mapping[name] = f"%{last}"
    for block in function.blocks:
        if block.label in mapping or (block is not function.blocks[0] and not LABEL_LINE.search(block.header)):
            _relabel(block, mapping.get(block.label, block.label)[1:])
        for instruction in block.instructions:
            is_implied = instruction.name and not instruction.text.lstrip().startswith("%")
            if is_implied or (mapping and not mapping.keys().isdisjoint([instruction.name, *instruction.uses])):
                instruction.rewrite(instruction.substituted(mapping, mapping.get(instruction.name)))


def _relabel(block: Block, name: str) -> None:
    block.name = name
    block.header, labelled = LABEL_LINE.subn(rf"\g<1>{name}:\2", block.header)
    if not labelled:
        block.header += f"{name}:\n"


def _numbered(function: Function) -> Iterator[tuple[str, int]]:
    names = [(argument.value, function.line) for argument in function.arguments]
    for block in function.blocks:
        names.append((block.label, block.line))
        names += ((instruction.name, instruction.line) for instruction in block.instructions)
    return (entry for entry in names if is_numbered(entry[0]))
