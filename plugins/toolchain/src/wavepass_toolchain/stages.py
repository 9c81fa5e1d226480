"""A pipeline as Triton's `llir` and `amdgcn` stages."""

import dataclasses
import warnings
from collections.abc import Callable, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import attrs
from triton import knobs

import wavepass
from wavepass import Event, Pass, Registry, Runner
from wavepass.cli import as_json
from wavepass_toolchain import unrolling
from wavepass_toolchain.build import Build
from wavepass_toolchain.choice import Candidate, Contest, Fallback, Verdict
from wavepass_toolchain.compiler import Machine, ToolError
from wavepass_toolchain.facts import facts_of
from wavepass_toolchain.figures import measure
from wavepass_toolchain.triton_compiler import TritonCompiler

Metadata = dict[str, Any]
TritonStage = Callable[[Any, Metadata], Any]


class KernelWarning(UserWarning):
    """A kernel is not simply what its pipeline asked for, or is worse than stock Triton's."""


@attrs.frozen
class Pipeline:
    passes: Sequence[Pass]
    registry: Registry
    fallback: Fallback
    log: Path | None
    keep: Path | None
    key: str

    @property
    def unrollers(self) -> list[Pass]:
        """LLVM's unroller gives way to a pass that answers to its name."""
        return [pass_ for pass_ in self.passes if "loop-unroll" in (pass_.name, *pass_.aliases)]

    @property
    def unrolls_as_stock(self) -> bool:
        """With no option, `unroll-local` asks for LLVM's own decisions, which only LLVM makes exactly."""
        return {wavepass.describe(pass_) for pass_ in self.unrollers} == {"unroll-local"}

    @property
    def before_unrolling(self) -> list[Pass]:
        return list(takewhile(lambda pass_: pass_ not in self.unrollers, self.passes))


@attrs.define
class Compilation:
    """One kernel's stages. The choice is made in `llir`, so that `kernel.asm` holds the IR of the code that is kept."""

    pipeline: Pipeline
    options: Any
    stock_amdgcn: TritonStage
    _verdict: Verdict | None = None
    _events: list[Event] = attrs.Factory(list)
    _notes: list[str] = attrs.Factory(list)

    def llir(self, stock_llir: TritonStage, module: Any, metadata: Metadata) -> str:
        held = self._hold(module)  # first, since lowering consumes the module
        stock_ir = stock_llir(module, metadata)
        held_ir = unrolling.release(stock_llir(held, dict(metadata))) if held else None
        self._verdict = self._decide(stock_ir, held_ir, metadata)
        return self._verdict.kept.ir

    def amdgcn(self, ir: str, metadata: Metadata) -> str:
        if self._verdict is None or ir != self._verdict.kept.ir:  # another hook or an override has replaced the IR
            self._verdict = self._decide(ir, None, metadata, runs_ir_passes=False)
        verdict = self._verdict
        metadata["wavepass"] = {"pipeline": ",".join(map(wavepass.describe, self.pipeline.passes)), **verdict.record}
        for note in dict.fromkeys(filter(None, [*self._notes, verdict.message])):
            warnings.warn(f"wavepass: {metadata['name']}: {note}", KernelWarning, stacklevel=1)
        if knobs.amd.dump_amdgcn:  # Triton has printed the stock kernel
            print(f"// -----// AMDGCN Dump after wavepass //----- //\n{verdict.asm}")
        return verdict.asm

    def hsaco(self, stock_hsaco: TritonStage, asm: str, metadata: Metadata) -> Any:
        if "wavepass" not in metadata:
            note = "another hook replaced the amdgcn stage, so the MIR and assembly passes had no effect"
            warnings.warn(f"wavepass: {metadata.get('name')}: {note}", KernelWarning, stacklevel=1)
        return stock_hsaco(asm, metadata)

    @property
    def _compiler(self) -> TritonCompiler:
        cpu = self.options.arch
        machine = Machine(cpu, fp_fusion=self.options.enable_fp_fusion, target=self.pipeline.registry.targets.get(cpu))
        return TritonCompiler(
            machine, self._notes.append, "keep=DIR saves each stage", dataclasses.asdict(self.options)
        )

    def _hold(self, module: Any) -> Any | None:
        if not self.pipeline.unrollers or (self.pipeline.unrolls_as_stock and not self.pipeline.before_unrolling):
            return None
        try:
            return unrolling.hold(module, self._compiler)
        except ToolError as error:
            self._notes.append(f"Triton's -O3 could not be kept from unrolling: {error.message}")
            return None

    def _decide(self, stock_ir: str, held: str | None, metadata: Metadata, *, runs_ir_passes: bool = True) -> Verdict:
        """`held` is the kernel's IR with no loop unrolled, if the pipeline may want it."""
        stock_asm = self.stock_amdgcn(stock_ir, metadata)
        lds_bytes = metadata.get("shared")
        figures = measure(stock_asm, self.options.arch, self.pipeline.registry, lds_bytes or 0)
        stock = Candidate("stock", stock_ir, stock_asm, figures)
        facts = {"lds_bytes": lds_bytes, "stock_vgprs": figures.vgprs, "fp_fusion": self.options.enable_fp_fusion}
        if self.pipeline.unrolls_as_stock and not (held and self._is_changed_before_unrolling(held, facts)):
            held, facts["llvm_unrolled"] = None, True
        runner = self._runner(stock_ir, facts, wavepass.logger_into(self._events.append) if self.pipeline.log else None)
        stem = f"{metadata['name'][:150]}-{metadata['hash'][:8]}"
        build = Build(self.pipeline.passes, runner, self._compiler, self._notes.append, stem, self.pipeline.keep)
        try:
            ir = self._run_ir_passes(build, held or stock_ir, stock_ir) if runs_ir_passes else stock_ir
            verdict = Contest(build, self.pipeline.fallback, stock, ir, lds_bytes or 0).decide()
            if runner.logger:
                where = {"schema": 1, "file": stem, "pass": "toolchain", "pass_index": len(build.passes)}
                runner.logger.debug("toolchain", step="verdict", **where, function=metadata["name"], **verdict.record)
            return verdict
        finally:
            self._write_log()

    def _runner(self, ir: str, facts: dict[str, Any], logger: Any = None) -> Runner:
        registry, cpu = self.pipeline.registry, self.options.arch
        known = facts_of(wavepass.parse(ir, "ll", registry=registry), **facts)
        return Runner(registry=registry, mcpu=cpu if cpu in registry.targets else None, logger=logger, facts=known)

    def _is_changed_before_unrolling(self, held: str, facts: dict[str, Any]) -> bool:
        """Stock Triton has made no decision on loops that, say, fusion has just made."""
        runner, module = self._runner(held, facts), wavepass.parse(held, "ll", registry=self.pipeline.registry)
        return any(runner.run_pass(module, pass_, at) for at, pass_ in enumerate(self.pipeline.before_unrolling))

    def _run_ir_passes(self, build: Build, start: str, stock_ir: str) -> str:
        ir, changed = build.run_passes("ll", start), build.changed["ll"]
        # To leave rolled what LLVM would unroll is a change too.
        if start != stock_ir and unrolling.opcodes(start) != unrolling.opcodes(stock_ir):
            changed += [pass_.name for pass_ in self.pipeline.unrollers if pass_.name not in changed]
        return ir if changed else stock_ir

    def _write_log(self) -> None:
        if self.pipeline.log:
            # One unbuffered write, so that kernels compiled at once do not mix their lines.
            with self.pipeline.log.open("ab", buffering=0) as log:
                log.write("".join(f"{as_json(event)}\n" for event in self._events).encode())
            self._events.clear()
