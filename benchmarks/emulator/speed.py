"""One workgroup of a 128x128 GEMM against Triton's code generator on the same kernel, and growth with the trip count.

Times are CPU time in one process, the best of several runs, and take in reading the assembly.
"""

import gc
import sys
import time
import tracemalloc

import emulator_kernels as kernels
import triton_codegen

import wavepass_emulator

NAMES = ("gemm_f16_128_gfx1250", "tdm_gemm_f16_128_gfx1250", "gemm_fp8_128_gfx950")
TRIPS, RUNS = 4, 5
# Peak memory varies by a few parts in a thousand from run to run.
MOST_RATIO, MOST_GROWTH, MOST_MEMORY = 2, 11, 1.01


def seconds(function):
    start = time.process_time()
    function()
    return time.process_time() - start


def peak_bytes(function):
    gc.collect()
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def launcher(name, trips):
    case = kernels.case(name, trips)
    return lambda: wavepass_emulator.launch(case.stock, args=case.args, **case.settings)


def meets_targets(name):
    row, short, long = kernels.ROWS[name], launcher(name, TRIPS), launcher(name, 10 * TRIPS)
    ir = row["path"].with_suffix(".ll").read_text()
    rivals = (lambda: triton_codegen.from_ir(ir, row["target"], None, False), short, long)
    peer, ours, longer = map(min, zip(*([seconds(each) for each in rivals] for _ in range(RUNS)), strict=True))
    small, large = (min(peak_bytes(each) for _ in range(2)) for each in (short, long))
    print(f"| {name} | {ours:.3f} s | {peer:.3f} s | {ours / peer:.2f} | {longer / ours:.1f} | {large / small:.3f} |")
    return ours <= MOST_RATIO * peer and longer <= MOST_GROWTH * ours and large <= MOST_MEMORY * small


def main():
    print("| Kernel | 4 trips | Triton's code generator | Ratio | Time, 40 trips over 4 | Memory, 40 trips over 4 |")
    print("|---|---|---|---|---|---|")
    return not all([meets_targets(name) for name in NAMES])  # noqa: C419


if __name__ == "__main__":
    sys.exit(main())
