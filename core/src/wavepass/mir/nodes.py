"""Machine blocks, functions and modules."""

import re
from collections.abc import Mapping
from itertools import zip_longest
from typing import ClassVar

import attrs

from wavepass import ir
from wavepass.mir.instruction import Instruction, blocks_named, retargeted, without_comments

_SUCCESSORS = re.compile(r"^[ \t]*successors:.*", re.MULTILINE)
_LIVE_INS = re.compile(r"^[ \t]*liveins:.*", re.MULTILINE)
_REGISTER_TABLE = re.compile(r"^registers:[ \t]*(?:\[[ \t]*\])?[ \t]*\n", re.MULTILINE)
_TABLE_ROW = re.compile(r"(\{ *id: *(\d+), *class: *\w+)(?:,\s*preferred-register: *'[^']*')?")


@attrs.define(eq=False, repr=False)
class Block(ir.Block[Instruction]):
    """Named `bb.N`. The header holds the label and the `successors:` and `liveins:` lines."""

    @property
    def listed_successors(self) -> list[str] | None:
        """The names on the `successors:` line; None if there is none, and LLVM infers them."""
        lines = _SUCCESSORS.findall(self.header)
        return [name for line in lines for name in blocks_named(line)] if lines else None

    @property
    def live_ins(self) -> list[str]:
        """The physical registers that are declared live on entry."""
        return [
            name for line in _LIVE_INS.findall(self.header) for name in re.findall(r"\$\w+", without_comments(line))
        ]

    @property
    def terminators(self) -> list[Instruction]:
        """The instructions from the first terminator on."""
        first = len(self.instructions)
        for index in reversed(range(first)):
            if self.instructions[index].is_terminator:
                first = index
            elif not self.instructions[index].is_debug:
                break
        return self.instructions[first:]

    @property
    def falls_through(self) -> bool:
        return all(terminator.falls_through for terminator in self.terminators)

    def retarget(self, names: Mapping[str, str]) -> None:
        """Redirect its branches and its successor list. Falling through is the caller's concern."""
        self.header = _SUCCESSORS.sub(lambda line: retargeted(line[0], names), self.header)
        if terminators := self.terminators:
            self.instructions[-len(terminators) :] = [old.with_text(retargeted(old.text, names)) for old in terminators]


@attrs.define(eq=False, repr=False)
class Function(ir.Function[Block]):
    """The header is the YAML down to `body:`."""

    attributes: Mapping[str, str] = attrs.Factory(dict)
    """The string attributes of the embedded IR function, such as `amdgpu-flat-work-group-size`."""

    def edges(self) -> dict[Block, list[Block]]:
        named = {block.name: block for block in self.blocks}
        edges = {}
        for block, following in zip_longest(self.blocks, self.blocks[1:]):
            listed = block.listed_successors
            names = [*(listed or ()), *(name for branch in block.terminators for name in branch.targets)]
            if listed is None and following and block.falls_through:
                names.append(following.name)
            edges[block] = [named[name] for name in dict.fromkeys(names)]
        return edges

    def declare(self, classes: Mapping[str, str], preferred: Mapping[str, str]) -> None:
        """Enter numbered registers in the `registers:` table, with the physical register each would like.

        `classes` names every register to enter; those that are there already keep their row.
        """
        missing = dict(classes)

        def hint(register: str) -> str:
            return f", preferred-register: '{preferred.get(register, '')}'"

        def update(row: re.Match[str]) -> str:
            missing.pop(register := f"%{row[2]}", None)
            return row[1] + hint(register) if register in preferred else row[0]

        header = _TABLE_ROW.sub(update, self.header)
        if rows := [f"- {{ id: {name[1:]}, class: {kind}{hint(name)} }}\n" for name, kind in missing.items()]:
            if not (table := _REGISTER_TABLE.search(header)):
                header = re.sub(r"(?m)^(?=body:)", "registers:\n", header, count=1)
                table = _REGISTER_TABLE.search(header)
            assert table is not None
            old_rows = re.compile(r"(?:([ \t]*)-.*\n|[ \t].*\n|\n)*").match(header, table.end())
            assert old_rows is not None
            indent = "  " if old_rows[1] is None else old_rows[1]
            new_rows = "".join(indent + row for row in rows)
            header = f"{header[: table.start()]}registers:\n{old_rows[0]}{new_rows}{header[old_rows.end() :]}"
        self.header = header


@attrs.define(eq=False, repr=False)
class Module(ir.Module[Function]):
    format: ClassVar[str] = "mir"
