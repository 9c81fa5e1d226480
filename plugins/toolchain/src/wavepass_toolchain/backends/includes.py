"""Assembly as one text, since Triton's assembler takes neither `--defsym` nor `-I`."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import attrs

from wavepass import ReadOptions

_DIRECTIVE = re.compile(r'([ \t]*(?:[\w.$]+:[ \t]*)*)\.inc(lude|bin)[ \t]*"([^"]+)"', re.IGNORECASE)


@attrs.frozen
class Line:
    text: str
    file: Path | None = None
    """None for the main file."""
    number: int = 0


def flatten(asm: str, options: ReadOptions, included: tuple[Path, ...]) -> list[Line]:
    """`included` are the files that the reader opened. Any other `.include` is in a branch that is not assembled."""

    def find(name: str, includer: Path | None) -> Path | None:
        beside = [file.parent for file in (includer, options.file) if file]
        paths = (Path(folder, name) for folder in (Path(), *options.include_dirs, *beside))
        return next(filter(os.path.isfile, paths), None)

    def expand(text: str, file: Path | None, open_files: frozenset[Path]) -> Iterator[Line]:
        for number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
            directive = _DIRECTIVE.match(line)
            path = find(directive[3], file) if directive else None
            if directive and path and directive[2].lower() == "bin":
                yield Line(line.replace(f'"{directive[3]}"', f'"{path.absolute()}"', 1), file, number)
            elif directive and path and path.resolve() in set(included) - open_files:
                yield Line(directive[1], file, number)
                yield from expand(path.read_text("utf-8-sig", "surrogateescape"), path, open_files | {path.resolve()})
            else:
                yield Line(line, file, number)

    return [
        *(Line(f".set {name}, {value}") for name, value in options.symbols.items()),
        *expand(asm, None, frozenset()),
    ]
