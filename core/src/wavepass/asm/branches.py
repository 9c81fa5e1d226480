"""Where branches go, and which instructions must stay together.

A long branch reads the program counter, adds the distance to a label and jumps there:

    s_getpc_b64 s[4:5]; s_add_i32 s6, label, 4; s_add_u32 s4, s4, s6; s_addc_u32 s5, s5, 0; s_setpc_b64 s[4:5]

In disassembly a distance may be a number, which the address in each line's comment turns into a place.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property

from wavepass.asm.addresses import Addresses
from wavepass.asm.nodes import Instruction
from wavepass.asm.scanner import Item, Label
from wavepass.asm.symbols import NAME, signed
from wavepass.targets import Flow

_LONGEST_SEQUENCE = 24
_ADDRESS = re.compile(r"// ([0-9A-Fa-f]{8,16}):")
_BRANCH_WORD = re.compile(r"// [0-9A-F]{8,16}: BF[0-9A-F]{2}([0-9A-F]{4})")
_ARITHMETIC = re.compile(r"s_(add|sub)_(co|nc)_|s_abs_i32|s_sext_i32_i16")
_DISTANCE = re.compile(rf"\(*\s*({NAME})")
_NUMBERED_LABEL = re.compile(r"(\d+)([bf])")
_SKIP = re.compile(r"NEXT|SKIP_([1-4])")
_CONTROL = ("s_branch", "s_cbranch_", "s_get_pc_i64", "s_set_pc_i64", "s_add_pc_i64", "s_call_i64")


class Linker:
    """Sets `target` and `is_pinned` on the instructions of a list."""

    def __init__(self, items: Sequence[Item]) -> None:
        self.items = items
        self.unlabelled: dict[Instruction, str] = {}
        """The instructions that a numeric branch goes to, each with a name for its block."""
        self.numeric: set[Item] = set()
        """Those that rely on a distance which the assembler does not work out, so that no code may move."""
        self.branches: list[Instruction] = []
        self.labels: set[str] = set()
        self.label_indices: list[int] = []
        self._numbered: dict[str, list[int]] = {}
        self._repeated: set[str] = set()

    def link(self) -> "Linker":
        control, delayed, pinned, delay = [], [], 0, 0
        for index, item in enumerate(self.items):
            if isinstance(item, Label):
                self._add_label(item, index)
                item.is_pinned |= pinned > 0 or delay > 0
                continue
            if pinned:
                item.is_pinned, pinned = True, pinned - 1
            if delay:
                delayed.append(item)
                delay -= 1
            if (opcode := item.opcode) == "s_clause":
                pinned = max(pinned, ((item.symbols.evaluate(item.arguments) or 0) & 63) + 1)
            elif opcode == "s_delay_alu":
                skip = _SKIP.search(item.arguments)
                delay = max(delay, 2 + int(skip[1] or 0) if skip else 1)
            elif opcode.startswith(_CONTROL):
                control.append((index, item))
        for index, item in control:
            self.branches.append(item)
            if item.opcode == "s_get_pc_i64":
                self._long_branch(item, index)
            elif item.opcode == "s_add_pc_i64":
                self._add_pc(item)
            elif item.opcode == "s_call_i64":
                self._short_call(item)
            elif item.opcode != "s_set_pc_i64":
                self._short_branch(item, index)
        if any(item.opcode == "s_get_pc_i64" for _, item in control):
            self._pin_addresses()
        for item in delayed:
            item.is_only_delayed, item.is_pinned = item.is_only_delayed or not item.is_pinned, True
        return self

    def _pin_addresses(self) -> None:
        addresses, pinned_to = Addresses(self.items), 0
        self.numeric.update(addresses.unexplained)
        for first, last in sorted(addresses.spans):
            for item in self.items[max(first, pinned_to) + 1 : last + 1]:
                item.is_pinned = True
            pinned_to = max(pinned_to, last)

    def _short_call(self, call: Instruction) -> None:
        name = call.arguments.rpartition(",")[2].strip(' \t"')
        is_label = re.fullmatch(NAME, name) or _NUMBERED_LABEL.fullmatch(name)
        if not is_label or call.symbols.evaluate(name) is not None:
            self.numeric.add(call)

    def _add_label(self, label: Label, index: int) -> None:
        if label.name.isdigit():
            self._numbered.setdefault(label.name, []).append(index)
            label.name = f"{label.name}@{index}"
        elif label.is_disassembled and label.name in self.labels:
            # Objects that were linked together share local names, and --symbolize-operands counts anew at each symbol.
            self._repeated.add(label.name)
            label.name = f"{label.name}@{index}"
        self.labels.add(label.name)
        self.label_indices.append(index)

    def _short_branch(self, branch: Instruction, index: int) -> None:
        name = branch.arguments.strip('"')
        words = None if name in self.labels else branch.symbols.evaluate(name)
        if words is not None:
            self._by_distance(branch, branch, 4 + 4 * signed(words, 16))
        elif numbered := _NUMBERED_LABEL.fullmatch(name):
            places = self._numbered.get(numbered[1], [])
            nearest = bisect_left(places, index) - (numbered[2] == "b")
            branch.target = f"{numbered[1]}@{places[nearest]}" if 0 <= nearest < len(places) else name
        elif (name not in self.labels or name in self._repeated) and (encoded := _BRANCH_WORD.search(branch.text)):
            # Of two labels at one address, disassembly may print one above the code and the other in a branch.
            self._by_distance(branch, branch, 4 + 4 * signed(int(encoded[1], 16), 16))
        elif name in self.labels or (re.fullmatch(NAME, name) and name != "."):
            branch.target = name
        else:
            self.numeric.add(branch)

    def _add_pc(self, jump: Instruction) -> None:
        distance = _distance(jump)
        if distance is None:
            jump.target = self._label_in(jump.arguments)
        else:
            encoding = jump.text.rpartition(":")[2].partition("<")[0].split()
            self._by_distance(jump, jump, 4 * len(encoding) + distance)

    def _long_branch(self, start: Instruction, index: int) -> None:
        """TensileLite's form for either direction has a branch inside it, and two jumps."""
        address, scratch = set(start.writes), set[str]()
        sequence: list[Instruction] = []
        label, distance, inner = None, None, None
        for item in self.items[index + 1 : index + _LONGEST_SEQUENCE]:
            if isinstance(item, Label):
                if item.name == inner:
                    inner = None
                elif not item.name.startswith((".Lpost", ".Ltmp")):
                    return
                continue
            sequence.append(item)
            if _ARITHMETIC.match(item.opcode):
                scratch.update(item.writes)
                for operand in item.operands[1:]:
                    label = label or self._label_in(operand.text)
                if distance is None:
                    distance = _distance(item)
            elif item.opcode == "s_set_pc_i64" and set(item.reads) == address and address <= scratch:
                if label:
                    item.target = label
                elif distance:  # 0 is a relocation that the linker has yet to fill in
                    self._by_distance(item, start, 4 + distance)
            elif item.flow is Flow.BRANCH and not address & scratch:
                inner = item.arguments
            elif item.flow is not Flow.NEXT or item.is_opaque or (address | scratch - {"scc"}) & set(item.writes):
                return
            if item.flow is Flow.JUMP:
                for member in sequence:
                    member.is_pinned = True
            if item.flow is Flow.JUMP and inner is None:
                return

    def _label_in(self, expression: str) -> str | None:
        found = _DISTANCE.match(expression)
        return found[1] if found and found[1] in self.labels else None

    def _by_distance(self, branch: Instruction, origin: Instruction, distance: int) -> None:
        self.numeric.add(branch)
        if origin in self._addresses:
            address, section = self._addresses[origin]
            item = section.get(place := address + distance)
            if isinstance(item, Instruction):
                branch.target = self.unlabelled.setdefault(item, f"%{place:#x}")
            elif item:
                branch.target = item.name

    @cached_property
    def _addresses(self) -> dict[Instruction, tuple[int, dict[int, Item]]]:
        """Each instruction's address, with the instruction or label at every address of its section.

        Until they are linked, sections all start at 0.
        """
        addresses, section = {}, dict[int, Item]()
        for above, item in zip([None, *self.items], self.items, strict=False):
            if isinstance(item, Label) and "Disassembly of section " in item.leading:
                section = {}
            elif isinstance(item, Instruction) and (found := _ADDRESS.search(item.text)):
                addresses[item] = int(found[1], 16), section
                section[int(found[1], 16)] = above if isinstance(above, Label) else item
        return addresses


def _distance(addition: Instruction) -> int | None:
    values = [operand.value for operand in addition.operands if operand.value is not None]
    return signed(-sum(values) if "sub" in addition.opcode else sum(values), 32) if values else None
