"""Finding and reading the files that `.include` names."""

import os
import re
from pathlib import Path

import attrs

from wavepass.errors import InputError
from wavepass.files import read_bytes
from wavepass.ir.nodes import ReadOptions, normalise


@attrs.define
class Includes:
    options: ReadOptions = attrs.Factory(ReadOptions)
    texts: dict[Path, str] = attrs.Factory(dict)
    """Of every file read so far, by its resolved path."""

    def find(self, argument: str, includer: Path | None) -> Path:
        """The assembler's places come first, so that both read the same file: the current folder, then each `-I`."""
        if not (quoted := re.fullmatch(r'"((?:[^"\\]|\\.)+)"', argument)):
            raise InputError(f"'.include' takes a file name in quotes, not {argument[:60]!r}")
        name = re.sub(r'\\(["\\])', r"\1", quoted[1])
        beside = [file.parent for file in (includer, self.options.file) if file]
        folders = dict.fromkeys([Path(), *map(Path, self.options.include_dirs), *beside])
        for folder in folders:
            if os.path.isfile(folder / name):
                return folder / name
        searched = ", ".join(f"'{folder}'" for folder in folders)
        raise InputError(f"cannot find the included file '{name}' in {searched}; give its folder with -I")

    def read(self, file: Path) -> str:
        resolved = file.resolve()
        if resolved not in self.texts:
            try:
                data = read_bytes(resolved)
            except InputError as error:
                raise InputError(f"the included file '{file}': {error.message}") from None
            if b"\0" in data:
                raise InputError(f"the included file '{file}' is not UTF-8 text: it holds a NUL byte")
            self.texts[resolved] = normalise(data.decode("utf-8", "surrogateescape"))
        return self.texts[resolved]
