"""What can go wrong, and the exit status each kind earns."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import attrs


@attrs.frozen
class Diagnostic:
    """One finding of a verifier or a constraint.

    `code` and `function` identify a fault across a pass, since lines move. `notes` are further (line, text) pairs,
    such as the steps of a path.
    """

    message: str
    line: int = 0
    function: str = ""
    code: str = ""
    severity: Literal["error", "warning"] = "error"
    notes: tuple[tuple[int, str], ...] = ()
    constraint: str = ""
    other_lines: tuple[int, ...] = ()
    """Where the same finding holds too, if one message stands for several."""
    fix: str | None = None
    """Lines of code that mend it when they are inserted above `line`."""
    is_pedantic: bool = False
    """It says only that a compiler would do otherwise, so `check` shows it only on request."""
    sites: tuple["Diagnostic", ...] = ()
    """The findings that it stands for, each with its own message and fix. Empty if it stands for itself."""

    def unfolded(self) -> list["Diagnostic"]:
        """One finding for each line at which it holds."""
        if self.sites:
            return [attrs.evolve(each, function=self.function, constraint=self.constraint) for each in self.sites]
        like = f"it is like the finding at line {self.line}, where {self.message}"
        alone = attrs.evolve(self, other_lines=())
        return [alone, *(attrs.evolve(alone, message=like, line=line, notes=(), fix=None) for line in self.other_lines)]

    def render(self, file: str, source: Sequence[str] = ()) -> str:
        """With `source`, the file's lines, each line that it names is quoted."""

        def entry(line: int, text: str) -> str:
            quotation = f"\n    {' '.join(source[line - 1].split())}" if 0 < line <= len(source) else ""
            return f"{location(file, line)}: {text}{quotation}"

        tag = f" [{self.constraint}]" if self.constraint else ""
        lines = [entry(self.line, f"{self.severity}: {self.message}{tag}")]
        return "\n".join(lines + [entry(line, f"note: {text}") for line, text in self.notes])


def location(file: str, line: int) -> str:
    return f"{file}:{line}" if line else file


class WavepassError(Exception):
    """A failure that the user can act on; its text is the whole report."""

    exit_status: ClassVar[int] = 1

    def __init__(self, message: str, line: int = 0, file: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.line = line
        self.file = file

    def __str__(self) -> str:
        return f"{location(self.file or 'wavepass', self.line)}: error: {self.message}"


class InputError(WavepassError):
    """A file cannot be read, or cannot be given to a pass. Readers and passes may leave `file` to the caller."""


class UsageError(WavepassError):
    """A pipeline, an option or a flag is wrong."""

    exit_status = 2


class VerificationError(WavepassError):
    """A pass made a valid module invalid."""


class PluginError(WavepassError):
    """A plugin crashed; `__cause__` holds its exception."""
