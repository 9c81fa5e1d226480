"""A program that compiles the example's GEMM through the hook, on whichever Triton it finds, and prints the results."""

import json
import runpy
import sys
import warnings
from pathlib import Path

import triton

import wavepass_toolchain

HERE = Path(__file__).parent


def compile_with(pipeline, **options):
    example = runpy.run_path(str(HERE.parents[1] / "examples" / "triton_gemm.py"))
    enabled = wavepass_toolchain.enable(pipeline, plugins=[HERE / "toolchain_passes.py"], **options)
    with enabled, warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always", wavepass_toolchain.KernelWarning)
        kernel = example["compile_gemm"]("gfx950")
    notes = [str(each.message) for each in told if each.category is wavepass_toolchain.KernelWarning]
    return {"ir": kernel.asm["llir"], "asm": kernel.asm["amdgcn"], "told": notes, **kernel.metadata.wavepass}


if __name__ == "__main__":
    results = {"scheduled": compile_with("wmma-sched<effort=quick>"), "mir": compile_with("mark-mir", fallback="never")}
    json.dump({"version": triton.__version__, **results}, sys.stdout)
