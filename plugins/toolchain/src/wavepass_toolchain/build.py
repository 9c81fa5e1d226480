"""One module on its way from LLVM IR to a code object, meeting each pass at its own level."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import attrs

from wavepass import Pass, ReadOptions, Runner, UsageError, WavepassError, parse, write
from wavepass_toolchain.compiler import Compiler, NoMirRoute, RouteMismatch, ToolError
from wavepass_toolchain.generator import Generator
from wavepass_toolchain.includes import flatten
from wavepass_toolchain.route.comparison import differences
from wavepass_toolchain.route.workarounds import lacks_prologue

LEVELS = ("ll", "mir", "asm")
_SUFFIXES = {"ll": ".ll", "mir": ".mir", "asm": ".s"}

Output = TypeVar("Output")


def levels_of(passes: Sequence[Pass], first: str = "ll") -> list[str | None]:
    """Where each pass runs: as early as it can, after the one before it. None if the input is already past it.

    Order comes from the pipeline's text alone, so the text must follow the compiler.
    """
    placed: list[str | None] = []
    for at, pass_ in enumerate(passes):
        if not (own := [level for level in LEVELS if pass_.takes(level)]):
            raise UsageError(f"pass '{pass_.name}' works on {pass_.format} files, which are no stage of compilation")
        reached = next(filter(None, reversed(placed)), first)
        placed.append(next((level for level in own if level in LEVELS[LEVELS.index(reached) :]), None))
        if placed[-1] is None and reached != first:
            earlier = passes[placed.index(reached, 0, at)]
            cause = f"'{pass_.name}' works on {own[-1]}, so it must come before '{earlier.name}' ({reached})"
            raise UsageError(f"{cause}; the levels run in the order {', '.join(LEVELS)}")
    return placed


def kept_files(folder: Path | None, stem: str) -> list[Path]:
    """Every file that a build may save in `folder`."""
    names = [f"{stem}.{side}{suffix}" for side in ("in", "out") for suffix in _SUFFIXES.values()]
    return [folder / name for name in names] if folder else []


@attrs.define
class Build:
    passes: Sequence[Pass]
    runner: Runner
    compiler: Compiler
    warn: Callable[[str], object]
    stem: str
    keep: Path | None = None
    """A folder for each level's text, before and after its passes."""
    sources: dict[str, str] = attrs.Factory(dict)
    """The file that a level was read from, if it was."""
    options: ReadOptions = attrs.Factory(ReadOptions)
    included: tuple[Path, ...] = ()
    """The files that the source includes."""
    changed: dict[str, list[str]] = attrs.Factory(dict)
    """By level, the passes that changed something."""
    first: str = "ll"
    """The level of the input."""
    _generator: Generator = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self._generator = Generator(self.compiler)

    def turns(self, level: str | None) -> list[tuple[int, Pass]]:
        """The passes that run at a level, with their places in the pipeline."""
        levels = levels_of(self.passes, self.first)
        return [(index, pass_) for index, pass_ in enumerate(self.passes) if levels[index] == level]

    def run_passes(self, level: str, text: str) -> str:
        self._save(level, "in", text)
        self.changed[level] = []
        if turns := self.turns(level):
            module = parse(
                text, level, file=self._name(level, "in"), registry=self.runner.registry, options=self.options
            )
            trial_build = None if level == "asm" else partial(self._generator.try_building, level)
            runner = attrs.evolve(self.runner, trial_build=trial_build)
            self.changed[level] = [pass_.name for index, pass_ in turns if runner.run_pass(module, pass_, index)]
            text = module.render()
        self._save(level, "out", text)
        return text

    def to_mir(self, ir: str) -> str:
        return self.run_passes("mir", self._lower("ll", self.compiler.ir_to_mir, ir))

    def through_mir(self, ir: str, direct: Callable[[], str] | None = None) -> str | None:
        """Assembly by way of the MIR passes. None if they change nothing: the direct route is then the better.

        `direct` gives the direct build of `ir`, for a caller that keeps one.
        """
        names = [pass_.name for _, pass_ in self.turns("mir")]
        if not names:
            return None
        try:
            untouched = self._lower("ll", self.compiler.ir_to_mir, ir)
        except NoMirRoute as error:
            self.warn(f"{', '.join(names)} did not run: {error.message}")
            return None
        mir = self.run_passes("mir", untouched)
        if not self.changed["mir"]:
            return None
        asm = self.to_asm("mir", mir)
        self._refuse_unexplained(direct() if direct else self._lower("ll", self.compiler.ir_to_asm, ir), asm, untouched)
        return asm

    def _refuse_unexplained(self, direct: str, asm: str, untouched_mir: str) -> None:
        """A difference is the route's, and not a pass's, if the MIR that no pass has touched shows it too."""
        if found := differences(direct, asm, self.runner.registry):
            control = differences(direct, self.compiler.mir_to_asm(untouched_mir), self.runner.registry)
            if unexplained := [phrase for trait, phrase in found.items() if trait in control]:
                cause = (
                    f"the MIR route departs from the direct build, and no pass explains it: {'; '.join(unexplained)}"
                )
                raise RouteMismatch(cause, file=self._name("ll", "in"))

    def to_asm(self, level: str, text: str) -> str:
        asm = self._lower(level, partial(self._generator.build, level), text)
        cpu = self.compiler.machine.cpu
        if self.compiler.machine.has("gfx1250-insts") and (kernels := lacks_prologue(asm)):
            cause = f"this LLVM does not emit the entry prologue that {cpu} needs, so {', '.join(kernels)} is unfit"
            self.warn(f"{cause} to run; use --backend triton or a newer LLVM")
        return asm

    def to_hsaco(self, asm: str) -> bytes:
        lines = flatten(asm, self.options, self.included)
        try:
            return self._lower("asm", self.compiler.asm_to_hsaco, "".join(f"{line.text}\n" for line in lines))
        except ToolError as error:
            if 0 < error.line <= len(lines):
                origin = lines[error.line - 1]
                error.file, error.line = str(origin.file or error.file), origin.number
            raise

    def _lower(self, level: str, step: Callable[[str], Output], text: str) -> Output:
        try:
            return step(text)
        except ToolError as error:
            error.file = self._name(level, "out" if self.changed.get(level) else "in")
            raise

    def _name(self, level: str, side: str) -> str:
        """What messages and events call a text. Unless it is kept, or the source, there is no such file."""
        if side == "in" and level in self.sources:
            return self.sources[level]
        return str(Path(self.keep or "", f"{self.stem}.{side}{_SUFFIXES[level]}"))

    def _save(self, level: str, side: str, text: str) -> None:
        if self.keep is None or (side == "in" and level in self.sources):
            return
        try:
            self.keep.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise WavepassError(f"cannot make this folder: {error.strerror}", file=str(self.keep)) from None
        write(text, self._name(level, side))
