"""The back end that uses the LLVM inside Triton's wheel."""

import importlib.util
import os
import sys
from collections.abc import Callable
from pathlib import Path

import attrs

from wavepass_toolchain import repairs
from wavepass_toolchain.compiler import Machine, NoMirRoute, Tool, ToolError, as_text
from wavepass_toolchain.route import state, workarounds

INSTALL_TRITON = "install Triton 3.9 (pip install 'triton==3.9.*')"


def has_triton() -> bool:
    return importlib.util.find_spec("triton") is not None


@attrs.frozen
class TritonCompiler:
    machine: Machine
    warn: Callable[[str], object]
    advice: str = "if the file comes from another LLVM, try --backend llc; --keep DIR saves each stage"

    def ir_to_asm(self, ir: str) -> str:
        return as_text(self._run("ir-to-asm", "code generator", ir))

    def ir_to_mir(self, ir: str) -> str:
        self._require_mir_route()
        ir = repairs.as_tritons_code_generator_reads(ir, fp_fusion=self.machine.fp_fusion)
        return as_text(self._run("ir-to-mir", "instruction selector", ir))

    def mir_to_asm(self, mir: str) -> str:
        self._require_mir_route()
        mir = state.with_dynamic_lds(repairs.readable_mir(mir))
        asm = state.with_descriptor_state(as_text(self._run("mir-to-asm", "MIR compiler", mir)), mir)
        asm = workarounds.with_tensor_drains(workarounds.with_current_prologue(asm))
        bounded = workarounds.with_bounded_sleeps(asm)
        return asm if bounded == asm or self._may_sleep_for_ever() else bounded

    def asm_to_hsaco(self, asm: str) -> bytes:
        return self._run("asm-to-hsaco", "assembler", asm)

    def try_reading(self, ttgir: str) -> None:
        """Raise `ToolError` for TritonGPU IR that would abort this process if it were parsed here."""
        self._run("read-ttgir", "MLIR parser", ttgir)

    def _may_sleep_for_ever(self) -> bool:
        """The assembler is the code generator's own, and refuses this sleep on the processors where it is bounded."""
        try:
            self.asm_to_hsaco(f"s_monitor_sleep {workarounds.SLEEP_FOR_EVER}\n")
        except ToolError:
            return False
        return True

    def _require_mir_route(self) -> None:
        if self.machine.cpu.endswith("-strict"):
            raise NoMirRoute(f"the LLVM with which Triton reads and writes MIR does not know {self.machine.cpu}")

    def _run(self, step: str, title: str, text: str) -> bytes:
        if not has_triton():
            raise ToolError(f"Triton is not installed; {INSTALL_TRITON}, or give --backend llc")
        child, machine = Path(__file__).with_name("triton_child.py"), self.machine
        command = [sys.executable, "-P", str(child), step, machine.cpu, machine.features, str(machine.fp_fusion)]
        # The child must find the Triton that this process would, however it got on the path.
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        return Tool(f"Triton's {title}", command, self.advice, environment).run(text, self.warn)
