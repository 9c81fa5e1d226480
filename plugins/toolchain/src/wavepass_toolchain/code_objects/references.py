"""Turning the distances that the assembler and the linker worked out back into names, so that code may move.

    s_getpc_b64 s[4:5]                      s_getpc_b64 s[4:5]
    s_add_u32 s4, s4, 0xffffef3c     ->     s_add_u32 s4, s4, table@rel32@lo+4
    s_addc_u32 s5, s5, -1                   s_addc_u32 s5, s5, table@rel32@hi+12

Only the sequences that LLVM and TensileLite write are known. Any other use of the program counter is an obstacle: the
code is still read, but never written again with a change.
"""

import re
from collections.abc import Iterator, Sequence

from wavepass_toolchain.code_objects.elf import ABSOLUTE_64, DESCRIPTOR_BYTES, RELATIVE_64, CodeObject, Section
from wavepass_toolchain.code_objects.jumps import Jumps, sgprs
from wavepass_toolchain.code_objects.listing import Line
from wavepass_toolchain.code_objects.names import AFTER_ADD_PC, AFTER_GET_PC, Names, is_carried, quoted

_USES_COUNTER = re.compile(r"s_(c?branch|call_|subvector_loop|[gs]et_?pc|add_pc|rfe)|\.")
_SHORT_BRANCH = re.compile(r"s_(branch|cbranch_(?!join|g_fork)|call_|subvector_loop)")
_INDIRECT = re.compile(r"s_(set|swap)_?pc")
_WAITS = ("s_nop", "s_delay_alu", "s_wait_alu", "s_waitcnt_depctr")
_LONGEST_SEQUENCE = 24

# These match one instruction a line, in the newest spelling, after `s_get_pc_i64`.
_PAIR = r"s_get_pc_i64 (?P<pair>s\[(?P<low>\d+):(?P<high>\d+)\])\n(?:s_sext_i32_i16 s(?P=high), s(?P=high)\n)?"
_NUMBER = r"(?:lit(?:64)?\()?-?(?:0x[0-9a-f]+|\d+)\)?"
_LOW, _HIGH, _JUMP = "s(?P=low), s(?P=low), ", "s(?P=high), s(?P=high), ", r"s_set_pc_i64 (?P=pair)\n"
_SUM = re.compile(
    rf"{_PAIR}(?:s_add_co_u32 {_LOW}{_NUMBER}\ns_add_co_ci_u32 {_HIGH}{_NUMBER}"
    rf"|s_add_nc_u64 (?P=pair), (?P=pair), {_NUMBER})\n(?P<use>{_JUMP}|s_swap_pc_i64 \S+, (?P=pair)\n)?"
)
_FORWARD = rf"s_add_co_u32 {_LOW}(?P=offset)\ns_add_co_ci_u32 {_HIGH}0\n{_JUMP}"
_BACKWARD = rf"s_abs_i32 (?P=offset), (?P=offset)\ns_sub_co_u32 {_LOW}(?P=offset)\ns_sub_co_ci_u32 {_HIGH}0\n{_JUMP}"
_EITHER_WAY = rf"s_cmp_ge_i32 (?P=offset), 0\ns_cbranch_scc1 .*\n{_BACKWARD}{_FORWARD}"
_TENSILE_BRANCH = re.compile(
    rf"{_PAIR}s_add_co_i32 (?P<offset>s\d+), {_NUMBER}, 4\n(?:{_FORWARD}|{_BACKWARD}|{_EITHER_WAY})"
)


class References:
    """Rewrites the text of the lines that hold a distance."""

    def __init__(self, code: CodeObject, listing: dict[Section, list[Line]], names: Names) -> None:
        self.rewritten: set[Line] = set()
        self.sequences: dict[int, Sequence[Line | str]] = {}
        """Runs of lines whose offsets hold only while nothing comes between them."""
        self.obstacles: list[Line] = []
        self._code, self._names = code, names
        self._starts = {line.address for lines in listing.values() for line in lines}
        self._explained: set[Line] = set()
        self._targets: dict[Line, int] = {}
        kernels = {each.entry for each in code.descriptors}
        functions = {each.address for each in code.symbols if each.kind == "FUNC"}
        for section, lines in listing.items():
            is_in_kernel = False
            for index, line in enumerate(lines):
                if line.address in kernels or line.address in functions:
                    is_in_kernel = line.address in kernels
                if _USES_COUNTER.match(line.text) and not self._explain(section, lines, index, is_in_kernel):
                    self.obstacles.append(line)
            self.obstacles += self._computed_jumps(lines, kernels | functions)

    def _computed_jumps(self, lines: list[Line], entries: set[int]) -> Iterator[Line]:
        indirect = [line for line in lines if _INDIRECT.match(line.text) and line not in self._explained]
        jumps = Jumps(lines, self._targets, entries) if indirect else None
        for line in indirect:
            origin = jumps.origin(line, self._explained) if jumps and sgprs(line.operands[-1]) else "computed"
            if origin == "computed" or (origin == "vector" and self._has_distance_in_data()):
                yield line

    def _has_distance_in_data(self) -> bool:
        """Whether some word, added to its own address or to that of its table, leads to an instruction."""
        for section in (each for each in self._code.sections if is_carried(each) and not each.is_code):
            table = section.address
            for offset in range(0, len(section.data) - 3, 4):
                address = section.address + offset
                is_named = address in self._names.symbols[section] or address in self._names.labels[section]
                table = address if is_named else table
                value = int.from_bytes(section.data[offset : offset + 4], "little", signed=True)
                is_entry = any(0 <= address - each.symbol.address < DESCRIPTOR_BYTES for each in self._code.descriptors)
                if value and not is_entry and not self._starts.isdisjoint((table + value, address + value)):
                    return True
        return False

    def _explain(self, section: Section, lines: list[Line], index: int, is_in_kernel: bool) -> bool:
        line = lines[index]
        if line.text[0] == ".":
            return not line.is_doubtful
        if _SHORT_BRANCH.match(line.text):
            target = self._targets[line] = line.end + 4 * _signed(line.words[0], 16)
            return self._is_code(section, target) and self._rewrite(line, self._names.at(section, target))
        if line.opcode == "s_add_pc_i64":
            return self._add_pc(section, line)
        if line.opcode == "s_get_pc_i64":
            return self._get_pc(section, lines[index : index + _LONGEST_SEQUENCE])
        # A function returns this way. In a kernel it is a jump to a place that was computed somehow.
        return line.opcode == "s_set_pc_i64" and (line in self._explained or not is_in_kernel)

    def _add_pc(self, section: Section, jump: Line) -> bool:
        if not re.fullmatch(_NUMBER, jump.operands[0]) or (distance := _wide_constant(jump)) is None:
            return False
        if not self._is_code(section, target := jump.end + distance):
            return False
        self._targets[jump] = target
        here = self._names.label(section, jump.end, AFTER_ADD_PC)
        self.sequences[jump.address] = [jump, f"{here}:"]
        return self._rewrite(jump, f"{self._names.at(section, target)}-{here}")

    def _get_pc(self, section: Section, window: list[Line]) -> bool:
        steps = [line for line in window if line.opcode not in _WAITS]
        text = "".join(f"{line.opcode} {', '.join(line.operands)}\n" for line in steps)
        if not (found := _SUM.match(text) or _TENSILE_BRANCH.match(text)):
            return False
        steps = steps[: found[0].count("\n")]
        additions = [line for line in steps if line.opcode.startswith("s_add_")]
        if found.re is _SUM:
            is_known = self._sum(section, steps[0].end, additions, is_used_at_once=bool(found["use"]))
        else:
            del additions[1:]
            is_known = self._tensile_branch(section, steps[0].end, additions[0])
        if is_known:
            self._explained.update(steps)
            self.sequences[window[0].address] = window[: window.index(additions[-1]) + 1]
        return is_known

    def _tensile_branch(self, section: Section, counter: int, addition: Line) -> bool:
        """The assembler takes a bare label relative to the literal that holds it."""
        target = addition.address + 4 + _signed(addition.words[-1], 32)
        if addition.address != counter or len(addition.words) != 2 or not self._is_code(section, target):
            return False
        return self._rewrite(addition, self._names.at(section, target), operand=1)

    def _sum(self, section: Section, counter: int, additions: list[Line], *, is_used_at_once: bool) -> bool:
        if len(additions) == 1:
            distance, parts = _wide_constant(additions[0]), ["64"]
        else:
            low, high = (_constant(line) % 2**32 for line in additions)
            distance, parts = _signed(high << 32 | low, 64), ["32@lo", "32@hi"]
        if distance is None or (home := self._code.section_at(target := counter + distance)) is None:
            return False
        if home.is_code:
            if is_used_at_once and not self._is_function(home, target):  # a long branch
                self._targets[additions[-1]] = target
            # An address inside a function may be the base of a computed jump.
            is_whole = any(each.kind in ("FUNC", "OBJECT") for each in self._names.symbols[home].get(target, ()))
            if not (self._is_code(home, target) and (is_whole or is_used_at_once)):
                return False
        if home is section and not self._is_function(home, target):
            span = f"{self._names.at(home, target)}-{self._names.label(home, counter, AFTER_GET_PC)}"
            texts = [span] if len(additions) == 1 else [f"({span})&4294967295", f"({span})>>32"]
            return all(self._rewrite(line, text) for line, text in zip(additions, texts, strict=True))
        # A relocation makes a literal, so any other form would grow, and the offsets below it would be wrong.
        has_literals = all(len(line.words) == 4 - len(additions) for line in additions)
        if not has_literals or (name := self._relocated(home, target)) is None:
            return False
        for line, part in zip(additions, parts, strict=True):
            specifier = f"{name}{part}".replace("@gotpcrel64", "@gotpcrel")
            self._rewrite(line, f"{specifier}+{line.address + 4 - counter}")
        return True

    def _relocated(self, section: Section, address: int) -> str | None:
        """A symbol and the start of its specifier."""
        if is_carried(section):
            return f"{self._names.at(section, address)}@rel"
        slot = self._code.relocations.get(address)
        if slot and slot.kind == ABSOLUTE_64 and slot.symbol and not slot.addend:
            return f"{quoted(slot.symbol)}@gotpcrel"
        if slot and slot.kind == RELATIVE_64 and (home := self._code.section_at(slot.addend)):
            # The assembler would give a local symbol the slot of its section.
            for symbol in self._names.symbols[home].get(slot.addend, ()):
                if symbol.binding != "LOCAL" or symbol.visibility == "HIDDEN":
                    return f"{self._names.of_symbol[symbol]}@gotpcrel"
        return None

    def _is_function(self, section: Section, address: int) -> bool:
        return any(each.kind == "FUNC" for each in self._names.symbols[section].get(address, ()))

    def _is_code(self, section: Section, address: int) -> bool:
        return section.address <= address < section.end and address in self._starts

    def _rewrite(self, line: Line, text: str, operand: int = -1) -> bool:
        operands = line.operands
        operands[operand] = text
        line.text = f"{line.text.partition(' ')[0]} {', '.join(operands)}"
        self.rewritten.add(line)
        return True


def _constant(line: Line) -> int:
    """Its last operand, which is a number."""
    return int(line.operands[-1].rpartition("(")[2].rstrip(")"), 0)


def _wide_constant(line: Line) -> int | None:
    """Whether a literal of one word is sign-extended depends on the opcode, so a negative one is left alone."""
    value = _constant(line)
    return None if len(line.words) == 2 and line.words[1] >> 31 else _signed(value, 64)


def _signed(value: int, bits: int) -> int:
    half = 1 << bits - 1
    return (value + half) % (2 * half) - half
