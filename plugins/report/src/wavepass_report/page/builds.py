"""The final assembly of a pipeline's input and of its output, explained.

IR and MIR go through whichever plugin has the command `compile`, with no pass. Both get the same code generator, so
what differs is the pipeline's doing.
"""

import io
import re
import tempfile
from contextlib import redirect_stderr
from pathlib import Path

import attrs

from wavepass import InputError, Registry, Result, Settings, WavepassError, asm, parse, write
from wavepass_report.explain.profiles import KernelProfile, profile_module

_COMPILED = ("ll", "mir")
_REJECTED = re.compile(r"(llc\S*|code generator) (failed|crashed)")
"""A code generator ran on the file and gave up, as opposed to there being none that could take it."""
_KEEP_ADVICE = re.compile(r"[;,]? (?:and |or )?--keep DIR[^;]*")
"""`report` has no such option."""


@attrs.frozen
class Builds:
    is_compiled: bool = False
    before: list[KernelProfile] = attrs.Factory(list)
    after: list[KernelProfile] | None = None
    """None if the pipeline changed nothing."""
    why_not: str = ""
    """Why there are none."""


@attrs.frozen
class Builder:
    registry: Registry
    settings: Settings
    lds_bytes: int | None
    backend: str | None
    llvm_bin: str | None
    compiles: bool

    def builds(self, result: Result) -> Builds:
        """Fails `result` if a code generator rejects its IR."""
        if result.text is None:
            return Builds()
        changed = [stage for stage in result.stages if stage.changed]
        texts = [changed[0].before, changed[-1].after] if changed else [result.text]
        format = result.format
        try:
            if format in _COMPILED:
                texts = [self._compile(text, format) for text in texts]
            elif format != "asm":
                return Builds()
            before, *after = (self._profile(text, result.file) for text in texts)
        except WavepassError as error:
            message = _KEEP_ADVICE.sub("", error.message)
            if format == "ll" and _REJECTED.search(message):
                result.fail(InputError(message, file=result.file))
                return Builds()
            return Builds(why_not=message)
        return Builds(format in _COMPILED, before, after[0] if after else None)

    def _compile(self, text: str, format: str) -> str:
        if not self.compiles:
            raise WavepassError("--no-compile was given")
        if "compile" not in self.registry.commands:
            raise WavepassError("no installed plugin has the command `compile`")
        flags = {"--mcpu": self.settings.mcpu, "--backend": self.backend, "--format": format, "--stop-after": "asm"}
        flags["--llvm-bin"] = self.llvm_bin
        # Its warnings are about running the code, and about files that the user never sees.
        with tempfile.TemporaryDirectory() as folder, redirect_stderr(io.StringIO()):
            source, output = Path(folder, f"kernel.{format}"), Path(folder, "kernel.s")
            write(text, source)
            words = [str(source), "-o", str(output), *(f"{flag}={value}" for flag, value in flags.items() if value)]
            if self.registry.commands["compile"].main(words, self.registry):
                raise WavepassError("`compile` failed")
            return output.read_text("utf-8", "replace")

    def _profile(self, text: str, file: str) -> list[KernelProfile]:
        module = parse(text, "asm", file=file, registry=self.registry, options=self.settings.read_options)
        assert isinstance(module, asm.Module)
        kernels, only = (
            profile_module(module, self.registry, self.settings.mcpu, self.lds_bytes),
            self.settings.only_functions,
        )
        return [kernel for kernel in kernels if not only or kernel.name in only]
