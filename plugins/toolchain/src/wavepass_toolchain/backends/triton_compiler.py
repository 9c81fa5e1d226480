"""The back end that uses the LLVM inside Triton's wheel."""

import importlib.util
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from wavepass_toolchain.backends import mir_state as state
from wavepass_toolchain.backends import repairs, workarounds, worker
from wavepass_toolchain.backends.compiler import Compiler, NoMirRoute, Outcome, Tool, ToolError, as_text

INSTALL_TRITON = "install Triton 3.7 or later (pip install triton)"
_FOR_STOCK_ONLY = re.compile(r"TRITON_(DUMP|SWAP)_MIR\w*|\w+_ENABLE_(DUMP|TIMING)")


# Once it has written the MIR, Triton reads it back to print a graph, and LLVM cannot read all that it writes.
_MIR_SYNTAX_ERROR = re.compile(r"^error: .*\n.*\n *\^$", re.MULTILINE)


def has_triton() -> bool:
    return importlib.util.find_spec("triton") is not None


@attrs.frozen
class TritonCompiler(Compiler):
    advice: str = "if the file comes from another LLVM, try --backend llc; --keep DIR saves each stage"
    options: Mapping[str, Any] = attrs.Factory(dict)
    """The fields of the `HIPOptions` that Triton compiles this kernel with."""

    def ir_to_asm(self, ir: str) -> str:
        try:
            return as_text(self._run("ir_to_asm", "code generator", repairs.with_features(ir, self.machine.features)))
        except ToolError as error:
            if not (settings := self.machine.target_id_settings) or "module flag" not in error.message:
                raise
        others = ",".join(each for each in self.machine.features.split(",") if each not in settings)
        compiler = attrs.evolve(self, machine=attrs.evolve(self.machine, features=others))
        return compiler.ir_to_asm(repairs.with_target_id_flags(ir, settings))

    def ir_to_mir(self, ir: str) -> str:
        if self._reads_mir_with_older_llvm():
            ir = repairs.as_tritons_code_generator_reads(ir, fp_fusion=self.machine.fp_fusion)
        return as_text(self._run("ir_to_mir", "instruction selector", repairs.with_features(ir, self.machine.features)))

    def mir_to_asm(self, mir: str) -> str:
        is_older = self._reads_mir_with_older_llvm()
        mir = state.with_dynamic_lds(repairs.readable_mir(mir))
        asm = state.with_descriptor_state(as_text(self._run("mir_to_asm", "MIR compiler", mir)), mir)
        if not is_older:
            return asm
        asm = workarounds.with_tensor_drains(workarounds.with_current_prologue(asm))
        bounded = workarounds.with_bounded_sleeps(asm)
        return asm if bounded == asm or self._may_sleep_for_ever() else bounded

    def assemble(self, asm: str) -> bytes:
        return self._run("assemble", "assembler", asm)

    def asm_to_hsaco(self, asm: str) -> bytes:
        return self._run("asm_to_hsaco", "assembler", asm)

    def try_reading(self, ttgir: str) -> None:
        """Raise `ToolError` for TritonGPU IR that would abort this process if it were parsed here."""
        self._run("read_ttgir", "MLIR parser", ttgir)

    def _may_sleep_for_ever(self) -> bool:
        """The assembler is the code generator's own, and refuses this sleep on the processors where it is bounded."""
        try:
            self.asm_to_hsaco(f"s_monitor_sleep {workarounds.SLEEP_FOR_EVER}\n")
        except ToolError:
            return False
        return True

    def _reads_mir_with_older_llvm(self) -> bool:
        """Older than its code generator's, that is. Raises `NoMirRoute` if it reads none."""
        route = self._run("mir_route", "code generator", "")
        if route == b"none":
            raise NoMirRoute("this Triton resumes from MIR only with LLVM's schedulers off")
        if route == b"older" and self.machine.cpu.endswith("-strict"):
            raise NoMirRoute(f"the LLVM with which Triton reads and writes MIR does not know {self.machine.cpu}")
        return route == b"older"

    def _run(self, step: str, title: str, text: str) -> bytes:
        if not has_triton():
            raise ToolError(f"Triton is not installed; {INSTALL_TRITON}, or give --backend llc")
        options = {**self.options, "enable_fp_fusion": self.machine.fp_fusion}

        def run_in(folder: str) -> Outcome:
            return worker.ask(_program(self.machine.cpu), (folder, step, options, self.machine.features), self.seconds)

        harmless = _MIR_SYNTAX_ERROR if step == "ir_to_mir" else None
        return Tool(f"Triton's {title}", run_in, self.advice, harmless).run(text, self.warn)


def _program(cpu: str) -> worker.Program:
    """The child must find the Triton that this process would, however it got on the path and whatever it is called."""
    package = getattr(sys.modules.get("triton"), "__name__", "triton")
    environment = {name: value for name, value in os.environ.items() if not _FOR_STOCK_ONLY.fullmatch(name)}
    environment.pop("WAVEPASS_EXEC", None)  # this is no process of the user's
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    child = Path(__file__).with_name("triton_child.py")
    return worker.Program([sys.executable, "-P", str(child), package, cpu], environment)
