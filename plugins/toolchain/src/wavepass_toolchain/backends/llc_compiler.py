"""The back end that uses `llc`, `llvm-mc` and `ld.lld`."""

import os
import re
import subprocess
from functools import cache
from pathlib import Path

import attrs

from wavepass_toolchain.backends import mir_state as state
from wavepass_toolchain.backends import repairs, workarounds
from wavepass_toolchain.backends.compiler import Compiler, Tool, ToolError, as_text

_TRIPLE = "amdgcn-amd-amdhsa"
_ADVICE = (
    "if the file comes from a newer LLVM, give that one with --llvm-bin DIR or try --backend triton; "
    "--keep DIR saves each stage"
)


class MissingTool(ToolError):
    pass


@attrs.frozen
class LlcCompiler(Compiler):
    folder: Path | None = None
    """Where the tools are; None to search for them."""

    def ir_to_asm(self, ir: str) -> str:
        return self._llc(ir, "-x=ir")

    def ir_to_mir(self, ir: str) -> str:
        return self._llc(ir, "-x=ir", "-stop-before=machine-scheduler")

    def mir_to_asm(self, mir: str) -> str:
        mir = state.with_dynamic_lds(repairs.readable_mir(mir))
        resume = ("-x=mir", "-start-before=machine-scheduler")
        try:
            asm = self._llc(mir, *resume)
        except ToolError:
            # Wider fences cost waits, so only an LLVM that cannot read the narrow ones gets them.
            if (widened := repairs.without_fence_scopes(mir)) == mir:
                raise
            asm = self._llc(widened, *resume)
        return state.with_descriptor_state(asm, mir)

    def assemble(self, asm: str) -> bytes:
        # Operands such as v1.l, which LLVM 24 writes, are not accepted by default in LLVM 22.
        has_halves = re.search(r"\bv\d+\.[lh]\b", asm)
        target = self._target("+real-true16" if has_halves else "")
        return self._run("llvm-mc", repairs.portable_asm(asm), f"-triple={_TRIPLE}", *target, "-filetype=obj")

    def asm_to_hsaco(self, asm: str) -> bytes:
        # An intrinsic that llc does not know becomes a call, which would only fail when the kernel is loaded.
        return self._run("ld.lld", self.assemble(asm), "-shared", "--no-undefined")

    def _llc(self, text: str, *arguments: str) -> str:
        fusion = ["-fp-contract=fast"] if self.machine.fp_fusion else []
        output = as_text(self._run("llc", text, f"-mtriple={_TRIPLE}", *self._target(), "-O3", *fusion, *arguments))
        return workarounds.with_current_prologue(output)

    def _target(self, feature: str = "") -> list[str]:
        return [f"-mcpu={self.machine.cpu}", f"-mattr={','.join(filter(None, (feature, self.machine.features)))}"]

    def _run(self, name: str, content: str | bytes, *arguments: str) -> bytes:
        path = find_tool(name, self.folder)
        command = [path, *arguments, "input", "-o", "output"]
        return Tool.of_command(path, command, _ADVICE, self.seconds).run(content, self.warn)


def find_tool(name: str, folder: Path | None = None) -> str:
    """The newest `name` or `name-NN`: an old system LLVM often stands first on PATH, and knows no recent GPU."""
    rocm = Path(os.environ.get("ROCM_PATH") or "/opt/rocm")
    folders = [folder] if folder else [*map(Path, os.get_exec_path()), rocm / "llvm/bin", rocm / "lib/llvm/bin"]
    found: dict[Path, str] = {}
    for place in folders:
        for path in sorted(place.glob(f"{name}*")):
            if re.fullmatch(r"(-\d+)?", path.name.removeprefix(name)) and path.is_file() and os.access(path, os.X_OK):
                found.setdefault(path.resolve(), str(path.absolute()))  # lld acts on the name it is called by
    if not found:
        where = f"in {folder}" if folder else f"on PATH or under {rocm}"
        remedy = "install LLVM and LLD 22 or ROCm, name their folder with --llvm-bin DIR, or give --backend triton"
        raise MissingTool(f"there is no {name} {where}; {remedy}")
    paths = list(found.values())
    return max(paths, key=_version) if len(paths) > 1 else paths[0]


@cache
def _version(path: str) -> int:
    try:
        said = subprocess.run([path, "--version"], capture_output=True, check=False).stdout
    except OSError:
        return 0
    version = re.search(rb"(?:LLVM version|LLD) (\d+)", said)
    return int(version[1]) if version else 0
