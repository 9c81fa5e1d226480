"""The text of a section of code: its instructions, with labels, alignment and padding as a compiler writes them."""

from collections.abc import Iterator
from itertools import groupby, pairwise

from wavepass.targets import Flow, opcode_of
from wavepass_toolchain.code_objects.disassembly import Disassembly, alignment, opening
from wavepass_toolchain.code_objects.elf import Section
from wavepass_toolchain.code_objects.listing import NOP, Line
from wavepass_toolchain.code_objects.names import AFTER_ADD_PC, FUNCTION_END

_KERNEL_ALIGNMENT = 256
_PRELOADED_ENTRY = 256
"""Firmware that preloads a kernel's arguments starts it this many bytes in."""
_PADDING = {f"{word:08X}" for word in (NOP, 0xBF9F0000, 0)}
"""`s_nop 0`, `s_code_end` and the linker's zeros."""


def print_code(disassembly: Disassembly, section: Section, lines: list[Line]) -> Iterator[str]:
    names = disassembly.names
    symbols, labels = names.symbols[section], names.labels[section]
    indices = {line.address: index for index, line in enumerate(lines)} | {section.end: len(lines)}
    for symbol in (each for group in symbols.values() for each in group):
        if symbol.kind == "FUNC" and symbol.size and symbol.address + symbol.size in indices:
            names.mark_end(section, symbol)
    aligned = {entry for entry in _entries(disassembly, section) if entry % _KERNEL_ALIGNMENT == 0}
    places = sorted({section.address, section.end, *symbols, *labels})
    disassembly.obstacles += [
        f"the name at {each:#x} is inside an instruction" for each in places if each not in indices
    ]
    yield opening(section)
    for start, end in pairwise(each for each in places if each in indices):
        run = lines[indices[start] : indices[end]]
        if start in aligned and start != section.address:
            yield alignment(_KERNEL_ALIGNMENT)
        elif run[0].is_data:
            yield alignment(start | section.alignment)
        yield names.definitions(section, start)
        ends = [label.startswith((FUNCTION_END, AFTER_ADD_PC)) for label in labels.get(start, ())]
        length = _without_padding(run, is_entered=start in symbols or not ends or not all(ends))
        yield from map(str, run[:length])
        yield from _padding(run[length:], is_aligned_below=end in aligned)
    yield names.definitions(section, section.end)


def _entries(disassembly: Disassembly, section: Section) -> Iterator[int]:
    """Where a wave may start. Nothing in the file names a second entry, so the writer holds it in its place."""
    for descriptor in disassembly.code.descriptors:
        yield descriptor.entry
        second = descriptor.entry + _PRELOADED_ENTRY
        if descriptor.preloads_arguments and section.address <= descriptor.entry < second < section.end:
            label, kernel = disassembly.names.label(section, second), disassembly.names.at(section, descriptor.entry)
            disassembly.exact[f"\n{label}:\n"] = f"\n\t.org {kernel}+{_PRELOADED_ENTRY}\n{label}:\n"
            yield second


def _without_padding(run: list[Line], *, is_entered: bool) -> int:
    """How many lines remain without the filler at the end, which execution cannot reach."""
    length = len(run)
    while length and run[length - 1].encoding in _PADDING and not run[length - 1].is_data:
        length -= 1
    is_reached = opcode_of(run[length - 1].opcode).flow not in (Flow.JUMP, Flow.END) if length else is_entered
    return len(run) if is_reached else length


def _padding(lines: list[Line], *, is_aligned_below: bool) -> Iterator[str]:
    runs = [(word, len(list(group))) for word, group in groupby(line.words[0] for line in lines)]
    if is_aligned_below and runs and runs[-1][0] == NOP:  # `.p2align` makes these again
        runs[-1] = NOP, runs[-1][1] - runs[-1][1] % (_KERNEL_ALIGNMENT // 4)
    return (f"\t.fill {count}, 4, {word:#x}\n" for word, count in runs if count)
