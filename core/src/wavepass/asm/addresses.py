"""Addresses that are computed from the program counter, and the code that must not move for them to hold.

    s_get_pc_i64 s[8:9]
    s_add_nc_u64 s[12:13], s[8:9], table@rel64+4

The offset is relative to where it stands, and its `+4` is the way back to the first instruction. So the program
counter and each such offset are followed through the registers, in the order of the text, to the sum where they meet.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence

import attrs

from wavepass.asm.nodes import Instruction
from wavepass.asm.scanner import Item, Label
from wavepass.asm.symbols import NAME
from wavepass.targets import Flow

_RELOCATION = re.compile(r"@(rel|gotpcrel)", re.IGNORECASE)
_NAMED = re.compile(rf"(?<![\w.$@])(?!(?:null|off|lit|lit64|src_\w+)\b)({NAME}|\d+[bf]\b)")
_SUBTRACTED = re.compile(rf"-[\s(]*({NAME}|\d+[bf]\b)")
_TAKES_OFFSET = re.compile(r"[sv]_(dual_)?(c?mov|cselect|add|sub|lshl\d?_add)(?!_pc)")


@attrs.frozen
class _Origin:
    """What a register was computed from, as indices of items."""

    counters: frozenset[int] = frozenset()
    offsets: frozenset[int] = frozenset()


class Addresses:
    def __init__(self, items: Sequence[Item]) -> None:
        self.spans: set[tuple[int, int]] = set()
        """Pairs of items, by index, whose distance must not change."""
        self._items = items
        self._labels = {item.name: index for index, item in enumerate(items) if isinstance(item, Label)}
        self._origins: dict[str, _Origin] = {}
        self._low_words: dict[str, int] = {}
        self._must_meet: set[int] = set()
        self._met: set[int] = set()
        self._lost: set[int] = set()
        for index, item in enumerate(items):
            if isinstance(item, Instruction):
                self._follow(item, index)

    @property
    def unexplained(self) -> Iterator[Item]:
        """A counter that is used with no symbol, or an offset whose start is not found: either may span any code."""
        return (self._items[index] for index in self._must_meet - self._met | self._lost)

    def _follow(self, instruction: Instruction, index: int) -> None:
        takes_offset = _TAKES_OFFSET.match(instruction.opcode) or "@" in instruction.arguments
        if instruction.opcode == "s_get_pc_i64":
            self._write(instruction, _Origin(counters=frozenset([index])))
            self._low_words.update(dict.fromkeys(instruction.writes[:1], index))
        elif (self._origins or takes_offset) and "prefetch" not in instruction.opcode:
            sources = [self._origins[name] for name in instruction.reads if name in self._origins]
            counters = frozenset[int]().union(*(source.counters for source in sources))
            offsets = frozenset[int]().union(*(source.offsets for source in sources))
            self._must_meet.update(self._low_words[name] for name in instruction.reads if name in self._low_words)
            if (takes_offset or counters) and self._has_offset(instruction, index):
                offsets |= {index}
            if counters and offsets:
                self._add_sum(index, counters, offsets)
                self._write(instruction, None)
                # Forgetting spent offsets lets the code that follows go undecoded.
                self._origins = {name: each for name, each in self._origins.items() if not each.offsets & offsets}
                if self._origins and "scc" in instruction.writes:  # the carry takes the offset to the high word
                    self._origins["scc"] = _Origin(offsets=offsets)
            else:
                self._write(instruction, _Origin(counters, offsets) if counters or offsets else None)
        if instruction.flow is Flow.END:
            self._origins.clear()
            self._low_words.clear()

    def _write(self, instruction: Instruction, origin: _Origin | None) -> None:
        for name in instruction.writes:
            self._low_words.pop(name, None)
            if origin:
                self._origins[name] = origin
            else:
                self._origins.pop(name, None)

    def _has_offset(self, instruction: Instruction, index: int) -> bool:
        """Any name without a value may be one: the assembler takes a bare symbol relative to where it stands."""
        text = " ".join(each.text for each in instruction.operands if not each.registers and each.value is None)
        names = _NAMED.findall(text)
        is_difference = any(name in self._labels for name in _SUBTRACTED.findall(text))
        if _RELOCATION.search(text) or (not is_difference and any(name in self._labels for name in names)):
            self._must_meet.add(index)
        return bool(names)

    def _add_sum(self, index: int, counters: frozenset[int], offsets: frozenset[int]) -> None:
        self._met |= counters | offsets
        places = {index, *counters, *offsets}
        for offset in offsets:
            for name in self._anchors(offset):
                if name in self._labels:
                    places.add(self._labels[name])
                elif name[0].isdigit():
                    places.update(self._numbered_label(name, offset))
                else:
                    self._lost.add(offset)
        self.spans.add((min(places), max(places)))

    def _anchors(self, index: int) -> list[str]:
        """In `table - here`, `here` stands for the program counter."""
        item = self._items[index]
        assert isinstance(item, Instruction)
        names = _SUBTRACTED.findall(item.arguments)
        return [name for name in names if name != "." and item.symbols.evaluate(name) is None]

    def _numbered_label(self, reference: str, index: int) -> list[int]:
        places = [place for name, place in self._labels.items() if name.startswith(f"{reference[:-1]}@")]
        split = bisect_left(places, index)
        return places[:split][-1:] if reference.endswith("b") else places[split:][:1]
