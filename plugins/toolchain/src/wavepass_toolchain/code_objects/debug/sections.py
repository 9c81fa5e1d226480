"""The debug sections of a changed code object."""

import io
import re
from functools import partial
from typing import Any

from elftools.common.exceptions import DWARFError, ELFError
from elftools.construct import ConstructError
from elftools.elf.elffile import ELFFile

from wavepass import InputError
from wavepass_toolchain.code_objects.debug.encoding import Stream, fixed, units
from wavepass_toolchain.code_objects.debug.frames import moved_frames
from wavepass_toolchain.code_objects.debug.lines import moved_table
from wavepass_toolchain.code_objects.debug.lists import move_old_list, moved_lists
from wavepass_toolchain.code_objects.debug.moves import Moves
from wavepass_toolchain.code_objects.elf import CodeObject, Section

_DEBUG = re.compile(r"\.(z?debug_\w+|eh_frame)")
_UNDERSTOOD = re.compile(
    r"\.eh_frame|\.debug_(abbrev|addr|aranges|frame|info|line|line_str|loc|loclists|ranges|rnglists|str|str_offsets"
    r"|names|(gnu_)?pub(names|types)|macinfo)"
)
_RANGE_ATTRIBUTES = ("DW_AT_ranges", "DW_AT_start_scope", "DW_AT_rnglists_base")
_OTHER_OFFSETS = ("DW_AT_str_offsets_base", "DW_AT_addr_base", "DW_AT_macro_info")
_OP_ADDRESS = 3


def debug_sections(code: CodeObject) -> list[Section]:
    return [section for section in code.sections if _DEBUG.fullmatch(section.name) and section.size]


def moved_sections(code: CodeObject, moves: Moves) -> dict[str, bytes]:
    """By name."""
    try:
        return _Dwarf(code, moves).moved()
    except (DWARFError, ELFError, ConstructError, ValueError, LookupError, OverflowError, AssertionError) as error:
        cause = f"its debug information cannot follow the changed code ({error})"
        raise InputError(f"{cause}, so nothing is written; give --strip-debug to drop it") from None


class _Dwarf:
    def __init__(self, code: CodeObject, moves: Moves) -> None:
        self._moves, self._sections = moves, {section.name: section for section in debug_sections(code)}
        self._elf = ELFFile(io.BytesIO(code.data))
        self._new = {name: bytearray(section.data) for name, section in self._sections.items()}
        self._offsets: dict[tuple[str, int], int] = {}
        """For the sections that are encoded again, where each table or list now is."""

    def moved(self) -> dict[str, bytes]:
        for name in self._sections:
            section = self._elf.get_section_by_name(name)
            if not _UNDERSTOOD.fullmatch(name) or (section is not None and section.compressed):
                raise ValueError(f"{name} is compressed, or of an unknown kind")
        if frames := [self._sections[name] for name in (".debug_frame", ".eh_frame") if name in self._sections]:
            self._new.pop(".eh_frame", None)
            self._new[".debug_frame"] = bytearray(moved_frames(frames, self._moves))
        for name in self._new.keys() & {".debug_line", ".debug_rnglists", ".debug_loclists"}:
            self._new[name].clear()
        self._move_addresses()
        if ".debug_info" in self._sections:
            for unit in self._elf.get_dwarf_info().iter_CUs():
                for entry in unit.iter_DIEs():
                    self._move_entry(entry)
        if any(not content for content in self._new.values()):
            raise ValueError("it has tables that no compilation unit names")
        return {name: bytes(content) for name, content in self._new.items()}

    def _move_addresses(self) -> None:
        """The two tables of plain addresses. Each has a header of four bytes, or of twelve, after its length."""
        for offset, content in units(self._data(".debug_addr")):
            for at in range(4, len(content), 8):
                address = Stream(content[at : at + 8]).number(8)
                self._patch(".debug_addr", offset + 4 + at, self._moves.start(address), 8)
        for offset, content in units(self._data(".debug_aranges")):
            for at in range(12, len(content), 16):
                stream = Stream(content[at : at + 16])
                first, last = self._moves.span(start := stream.number(8), start + stream.number(8))
                self._patch(".debug_aranges", offset + 4 + at, first | last - first << 64, 16)

    def _move_entry(self, entry: Any) -> None:
        for name, attribute in entry.attributes.items():
            patch, form, value = partial(self._patch, ".debug_info", attribute.offset), attribute.form, attribute.value
            if form == "DW_FORM_addr":
                patch(self._moves.end(value) if name == "DW_AT_high_pc" else self._moves.start(value), 8)
            elif name == "DW_AT_high_pc" and form.startswith("DW_FORM_data"):
                first, last = self._moves.span(start := entry.attributes["DW_AT_low_pc"].value, start + value)
                patch(last - first, int(form[-1]))
            elif form == "DW_FORM_exprloc" and value[:1] == [_OP_ADDRESS]:
                address = int.from_bytes(value[1:9], "little")
                self._patch(".debug_info", attribute.offset + 2, self._moves.start(address), 8)
            elif name == "DW_AT_stmt_list":
                patch(self._line_table(entry.cu, value), 4)
            elif form == "DW_FORM_sec_offset" and name not in _OTHER_OFFSETS:
                patch(self._list(entry.cu, value, has_locations=name not in _RANGE_ATTRIBUTES), 4)

    def _line_table(self, unit: Any, offset: int) -> int:
        if (key := (".debug_line", offset)) not in self._offsets:
            content, program = dict(units(self._data(key[0])))[offset], unit.dwarfinfo.line_program_for_CU(unit)
            self._offsets[key] = len(self._new[key[0]])
            self._new[key[0]] += moved_table(content, program, self._moves)
        return self._offsets[key]

    def _list(self, unit: Any, offset: int, *, has_locations: bool) -> int:
        """Move a list, and return its new offset."""
        low = unit.get_top_DIE().attributes.get("DW_AT_low_pc")
        base, moves = low.value if low else 0, self._moves
        if unit["version"] < 5:
            name = ".debug_loc" if has_locations else ".debug_ranges"
            move_old_list(self._data(name), self._new[name], offset, base, moves, has_locations=has_locations)
            return offset
        name = ".debug_loclists" if has_locations else ".debug_rnglists"
        if (name, offset) not in self._offsets:
            start, content = max(each for each in units(self._data(name)) if each[0] < offset)
            indexed = partial(unit.dwarfinfo.get_addr, unit)
            moved, offsets = moved_lists(content, base, indexed, moves, has_locations=has_locations)
            self._offsets |= {(name, start + old): len(self._new[name]) + new for old, new in offsets.items()}
            self._new[name] += moved
        return self._offsets[name, offset]

    def _data(self, name: str) -> bytes:
        return self._sections[name].data if name in self._sections else b""

    def _patch(self, name: str, offset: int, value: int, size: int) -> None:
        self._new[name][offset : offset + size] = fixed(value, size)
