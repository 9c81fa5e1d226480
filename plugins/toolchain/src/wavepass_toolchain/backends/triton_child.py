"""Triton's compiler as a worker: `triton_child.py PACKAGE CPU`. Each request turns a file `input` into `output`.

Tritons differ in where their code generator is and in what they tell it, so none of that is written down here: Triton's
own `amdgcn` stage is run on an empty kernel, and the call that it makes is repeated with other text.
"""

import os
import pickle
import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Any

_EMPTY_KERNEL = "define amdgpu_kernel void @empty() {\n  ret void\n}\n"


class Steps:
    """What can be asked for. `options` are fields of Triton's `HIPOptions`."""

    def __init__(self, package: str, options: dict[str, Any], features: str) -> None:
        self.hip = hip = import_module(f"{package}.backends.amd.compiler")
        self.options, self.features = hip.HIPOptions(**options), features
        owner, name = (hip, "compile_amdgpu") if hasattr(hip, "compile_amdgpu") else (hip.llvm, "translate_to_asm")
        self.generate = getattr(owner, name)
        setattr(owner, name, lambda _text, *arguments, **keywords: (arguments, keywords))
        arguments, self.keywords = hip.HIPBackend.make_amdgcn(_EMPTY_KERNEL, {}, self.options)
        setattr(owner, name, self.generate)
        triple, cpu, own_features, *self.arguments = arguments
        self.machine = (triple, cpu, ",".join(filter(None, (own_features, features))))
        self.flags = self.keywords["flags"] if self.keywords else self.arguments[0]

    def ir_to_asm(self, ir: str) -> Any:
        return self.generate(ir, *self.machine, *self.arguments, **self.keywords)

    def mir_route(self, _text: str) -> str:
        """Which LLVM stops and resumes at MIR: the code generator's "own", an "older" one, or "none"."""
        if hasattr(self.hip, "translate_to_mir"):
            return "own"
        if not hasattr(self.hip.knobs.amd, "swap_mir_enable_misched"):  # it would leave the rest unscheduled
            return "none"
        return "older" if hasattr(self.hip, "compile_amdgpu") else "own"

    def ir_to_mir(self, ir: str) -> Any:
        self.hip.llvm.init_targets()
        if hasattr(self.hip, "translate_to_mir"):
            return self.hip.translate_to_mir(ir, *self._mir_arguments, "dump", ".", "", False)
        if hasattr(self.hip.llvm, "to_bitcode"):
            self.hip.llvm.to_bitcode(ir)  # explains bad IR, where the translation would only abort
        with self.hip.knobs.amd.scope():
            self.hip.knobs.amd.dump_mir = "."  # without it the result is empty
            return self.hip.llvm.translate_to_mir(ir, *self._mir_arguments, "dump")

    def mir_to_asm(self, _mir: str) -> Any:
        """LLVM's schedulers stay on; a pass pins its own order with SCHED_BARRIER."""
        self.hip.llvm.init_targets()
        is_object, is_scheduled = False, True
        if hasattr(self.hip, "translate_mir_to_asm"):
            return self.hip.translate_mir_to_asm("input", *self._mir_arguments, is_object, is_scheduled, False)
        return self.hip.llvm.translate_mir_to_asm("input", *self._mir_arguments, is_object, is_scheduled)

    def assemble(self, asm: str) -> Any:
        assemble = getattr(self.hip, "assemble_amdgcn", None) or self.hip.amd.assemble_amdgcn
        return assemble(asm, *self.machine[1:])

    def asm_to_hsaco(self, asm: str) -> bytes:
        Path("object").write_bytes(self.assemble(asm))
        self.hip.amd.link_hsaco("object", "linked")
        return Path("linked").read_bytes()

    def read_ttgir(self, _ttgir: str) -> str:
        context = self.hip.ir.context()
        self.hip.ir.load_dialects(context)
        self.hip.amd.load_dialects(context)
        self.hip.ir.parse_mlir_module("input", context)
        return ""

    @property
    def _mir_arguments(self) -> tuple[Any, ...]:
        # The older LLVM would fuse more than `contract` flags allow, even within the expansion of a logarithm.
        return *self.machine, self.flags, self.options.enable_fp_fusion and self.mir_route("") != "older"


def _import_lightly(package: str) -> None:
    """The back end alone. The packages above it would bring in the language, the runtime and every other back end."""
    for name in (package, f"{package}.backends"):
        spec = find_spec(name)
        assert spec
        sys.modules[name] = module_from_spec(spec)
    hip = import_module(f"{package}.backends.amd.compiler")
    if not hasattr(hip, "compile_amdgpu"):
        hip.llvm.init_targets()


def serve(package: str, cpu: str) -> None:
    """A worker keeps to one processor, since LLVM's flags are process-wide."""
    answers = os.dup(1)
    os.dup2(2, 1)
    _import_lightly(package)
    while True:  # until its input ends
        folder, step, options, features = pickle.load(sys.stdin.buffer)
        os.chdir(folder)
        steps = Steps(package, options | {"arch": cpu}, features)
        result = getattr(steps, step)(Path("input").read_text("utf-8", "replace"))
        Path("output").write_bytes(result.encode() if isinstance(result, str) else result)
        os.chdir("/")
        os.write(answers, b".")


if __name__ == "__main__":
    try:
        serve(*sys.argv[1:])
    except Exception as error:
        sys.exit(f"error: {error}")
