"""What a compiler does, and how its tools are run: always in a child process, since LLVM aborts on bad input."""

import re
import signal
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs

from wavepass import WavepassError, write
from wavepass.targets import Target

_DIAGNOSIS = re.compile(r"error:|ERROR:|Bad machine code|Assertion")
_REPORTED_ERROR = re.compile(r"(?:^|: )(?:error|LLVM ERROR): ", re.MULTILINE)
_ILLEGAL_COPY = re.compile(r"^[ \t]*; illegal copy .*", re.MULTILINE)
_PLACE = re.compile(r":(\d+):\d+: | at line (\d+)")
_WARNING = re.compile(r"\bwarning: (.*)")
_UNKNOWN_NAME = re.compile(r"('.*') is not a recognized (processor|feature)")


class ToolError(WavepassError):
    """One of LLVM's tools is missing, or failed."""

    cause = ""
    """The tool's own words."""


class UnknownTarget(ToolError):
    """A tool is too old for the processor."""


class NoMirRoute(ToolError):
    """A back end cannot stop at MIR for this processor."""


class RouteMismatch(ToolError):
    """The way through MIR changed a kernel in a way that no pass explains."""


@attrs.frozen
class Machine:
    """What code is generated for."""

    cpu: str
    features: str = ""
    fp_fusion: bool = False
    target: Target | None = None
    """None for a processor that wavepass does not know."""

    @property
    def target_id_settings(self) -> list[str]:
        """The features that go into a code object's header, such as `+xnack`."""
        return [each for each in self.features.split(",") if each[1:] in ("xnack", "sramecc")]

    def has(self, feature: str) -> bool:
        return self.target is not None and feature in self.target.features


@attrs.frozen
class Compiler(ABC):
    """An LLVM. MIR is taken, and given back, just before the machine scheduler."""

    machine: Machine
    warn: Callable[[str], object]
    seconds: float | None = attrs.field(default=None, kw_only=True)
    """How long a tool may run."""

    @abstractmethod
    def ir_to_asm(self, ir: str) -> str: ...

    @abstractmethod
    def ir_to_mir(self, ir: str) -> str: ...

    @abstractmethod
    def mir_to_asm(self, mir: str) -> str: ...

    @abstractmethod
    def assemble(self, asm: str) -> bytes:
        """To an object that is not linked."""

    @abstractmethod
    def asm_to_hsaco(self, asm: str) -> bytes: ...


class Outcome(NamedTuple):
    status: int
    stderr: bytes


@attrs.frozen
class Tool:
    """A program that reads the file `input` and writes the file `output`, in a folder of its own."""

    title: str
    run_in: Callable[[str], Outcome]
    advice: str
    harmless: re.Pattern[str] | None = None
    """What it may say that looks like an error, and has no bearing on its output."""

    @classmethod
    def of_command(cls, title: str, command: Sequence[str], advice: str, seconds: float | None = None) -> "Tool":
        def run_in(folder: str) -> Outcome:
            done = subprocess.run(command, cwd=folder, capture_output=True, check=False, timeout=seconds)
            return Outcome(done.returncode, done.stderr)

        return cls(title, run_in, advice)

    def run(self, content: str | bytes, warn: Callable[[str], object]) -> bytes:
        with tempfile.TemporaryDirectory(prefix="wavepass-") as folder:
            write(content, Path(folder, "input"))
            try:
                done = self.run_in(folder)
            except OSError as error:
                raise ToolError(f"cannot start {self.title}: {error.strerror}") from None
            except subprocess.TimeoutExpired as error:
                raise ToolError(f"{self.title} did not finish in {error.timeout:.0f} seconds") from None
            said, output = done.stderr.decode(errors="replace"), Path(folder, "output")
            if unknown := _UNKNOWN_NAME.search(said):  # LLVM would go on, and generate code for something else
                raise UnknownTarget(f"{self.title} does not know the {unknown[2]} {unknown[1]}; {self.advice}")
            relevant = self.harmless.sub("", said) if self.harmless else said
            # Triton's code generator reports an error and goes on, with code that does something else.
            if done.status or not output.exists() or _REPORTED_ERROR.search(relevant):
                raise self._failure(done.status, said)
            for warning in dict.fromkeys(_WARNING.findall(said)):
                warn(f"{self.title}: {warning}")
            return output.read_bytes()

    def _failure(self, status: int, said: str) -> ToolError:
        """The first diagnosis is the cause; what follows is its consequences, or a stack dump."""
        ending = f"crashed ({signal.strsignal(-status)})" if status < 0 else "failed"
        lines = said.strip().splitlines() or [f"exit status {status}"]
        diagnosis = next(filter(_DIAGNOSIS.search, lines), lines[0])
        if "Broken " in diagnosis:  # the IR verifier has spoken first
            diagnosis = " ".join(lines[:2])
        place = _PLACE.search(diagnosis)
        cause = diagnosis.rpartition("error: ")[2].strip()[:400]
        if diagnosis.startswith("<instantiation>"):  # in a macro, whose outermost call is the last note
            place = next(filter(None, (_PLACE.search(line) for line in lines if line.startswith("input"))), None)
        error = ToolError(f"{self.title} {ending}: {cause}; {self.advice}", int(place[1] or place[2]) if place else 0)
        error.cause = cause
        return error


def as_text(output: bytes) -> str:
    return output.decode(errors="surrogateescape")


def illegal_copy(asm: str) -> str | None:
    """LLVM writes a comment where it could not make a move, and the register then holds whatever it held."""
    found = _ILLEGAL_COPY.search(asm)
    return f"LLVM left out a move that it could not make ({found[0].strip().removeprefix('; ')})" if found else None
