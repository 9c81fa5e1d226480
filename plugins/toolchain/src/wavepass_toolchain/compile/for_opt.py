"""Trial builds and validation for `opt` and `report`, which name no back end and hand over no machine code."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs

from wavepass import Pass, Runner, Validation, WavepassError
from wavepass.ir import Module
from wavepass_toolchain.backends.compiler import ToolError
from wavepass_toolchain.backends.generator import Generator
from wavepass_toolchain.backends.llc_compiler import LlcCompiler
from wavepass_toolchain.backends.machines import machine_of
from wavepass_toolchain.backends.triton_compiler import TritonCompiler, has_triton
from wavepass_toolchain.building.build import Build
from wavepass_toolchain.building.facts import facts_of
from wavepass_toolchain.choice.selection import Selection
from wavepass_toolchain.choice.verdict import Verdict, log_records


@attrs.define(slots=False)
class OptBuilds:
    module: Module[Any]
    source: str
    """The module's text before the passes."""
    runner: Runner
    warn: Callable[[str], object]

    def trial_build(self, text: str) -> str | None:
        return self._generator.try_building(self.module.format, text) if self._generator else None

    def review(self, passes: Sequence[Pass], text: str) -> str:
        module, generator = self.module, self._generator
        if generator is None:
            self._log_unvalidated(passes, "no installed back end can compile the input")
            return text
        lds_bytes = max((facts.get("lds_bytes", 0) for facts in self.runner.facts.values()), default=0)
        runner = attrs.evolve(self.runner, facts=facts_of(module, lds_bytes=lds_bytes or None))
        stem, sources = Path(module.file).stem, {module.format: module.file}
        build = Build(passes, runner, generator.compiler, self.warn, stem, None, sources, module.options)
        build.first, build.generator = module.format, generator
        build.adopt(self.source)
        selection = Selection(build, None, self.source, text, lds_bytes, ir_only=True, is_for_opt=True)
        try:
            verdict = Verdict(selection, selection.decide())
        except ToolError as error:
            self._log_unvalidated(passes, error.message)
            return text
        if verdict.records():
            verdict.log(module.file)
        else:
            self._log_unvalidated(passes, "the file has no kernel to run")
        if verdict.choice.kept.kind != "pipeline":
            self.warn(verdict.message(()))
        return verdict.choice.kept.ir

    @cached_property
    def _generator(self) -> Generator | None:
        """The first back end that can build the input. A file from one LLVM is often beyond another."""
        with suppress(WavepassError):
            machine = machine_of(self.module, self.runner.registry, self.runner.mcpu)
            for kind in (TritonCompiler, LlcCompiler) if has_triton() else (LlcCompiler,):
                generator = Generator(kind(machine, lambda warning: None))
                if self.module.format == "asm" or generator.try_building(self.module.format, self.source):
                    return generator
        return None

    def _log_unvalidated(self, passes: Sequence[Pass], detail: str) -> None:
        record = {"kept": "pipeline", "reason": "unvalidated", "reasons": ["unvalidated"]}
        record |= {"applied": [pass_.name for pass_ in passes], "dropped": []}
        validation = attrs.asdict(Validation("unvalidated", detail))
        records = {each.name: {**record, "validation": validation} for each in self.module.functions}
        log_records(self.runner, self.module.file, len(passes), records)
