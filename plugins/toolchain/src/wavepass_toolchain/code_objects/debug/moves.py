"""Where the instructions, functions and data of a code object are after a change."""

import re
import struct
from bisect import bisect_left
from itertools import accumulate

from wavepass_toolchain.code_objects.elf import CodeObject

MAP_SECTION = ".wavepass.moves"
_ADDRESS = re.compile(r"// ([0-9A-F]{12,16}): [0-9A-F]{8}")


def with_map(text: str) -> str:
    """Label each instruction that still names its old address, and list both addresses in a section."""
    lines: list[str] = []
    old: list[int] = []
    for line in text.splitlines(keepends=True):
        if line[0] in " \t" and (found := _ADDRESS.search(line)) and not line.lstrip().startswith(("//", ";")):
            lines.append(f".Lmoved_{len(old)}:\n")
            old.append(int(found[1], 16))
        lines.append(line)
    table = (f"\t.quad {address}, .Lmoved_{number}\n" for number, address in enumerate(old))
    return "".join([*lines, f'\t.section {MAP_SECTION},"",@progbits\n', *table])


class Moves:
    def __init__(self, old: CodeObject, new: CodeObject) -> None:
        """`new` was assembled `with_map`."""
        self._old, self._sections = old, {section.name: section for section in new.sections}
        self.instructions: list[tuple[int, int]] = sorted(struct.iter_unpack("<QQ", self._sections[MAP_SECTION].data))
        """The old and the new address of each."""
        # A pass may have moved instructions past each other, and a range must still not end before it starts.
        self._earliest = list(accumulate((new for _, new in reversed(self.instructions)), min))[::-1]
        functions = {symbol.name: symbol for symbol in new.symbols if symbol.kind == "FUNC"}
        pairs = [(each, functions[each.name]) for each in old.symbols if each.kind == "FUNC" and each.name in functions]
        self._starts = {was.address: now.address for was, now in pairs}
        self._ends = {was.address + was.size: now.address + now.size for was, now in pairs if was.size}

    def start(self, address: int) -> int:
        """Of a range or a variable. One in no section, such as the 0 of discarded code, stays."""
        section = self._old.section_at(address)
        if section is None or section.name not in self._sections:
            return address
        if not section.is_code:
            return address - section.address + self._sections[section.name].address
        index = bisect_left(self.instructions, (address, 0))
        is_inside = index < len(self.instructions) and self.instructions[index][0] < section.end
        return self._starts.get(address) or (self._earliest[index] if is_inside else self._sections[section.name].end)

    def end(self, address: int) -> int:
        return self._ends.get(address) or self.start(address)

    def span(self, start: int, end: int) -> tuple[int, int]:
        new = self.start(start)
        return new, max(new, self.end(end)) if end > start else new
