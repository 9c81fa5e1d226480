"""Whether generated kernels give stock's bits through the Triton hook: `generated.py [--random N] [SET...]`.

The sets are those of `kernels.py`. `--random` adds seeded kernels of any kind, chip, tile, warp count and depth. Each
runs at 0, 1, 2 and 5 trips. The exit status is 1 if a bit differs.
"""

import argparse
import random
import sys
import tempfile
import warnings

import kernels
import ml_dtypes
import numpy as np
import triton
from kernels import BF16, DKDV, DQ, F16, QKVO, corpus

import wavepass
import wavepass_emulator
import wavepass_toolchain

TRIPS = (0, 1, 2, 5)
ELEMENTS = 1 << 19
"""Enough for any operand, and for the steps that a kernel reads ahead."""
TYPES = {
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp32": np.float32,
    "fp8e4nv": ml_dtypes.float8_e4m3fn,
    "fp8e5": ml_dtypes.float8_e5m2,
}
KINDS = [
    (corpus.gemm, F16),
    (corpus.gemm, ["fp32"] * 3),
    (corpus.attention, QKVO),
    (kernels.masked_gemm, BF16),
    (kernels.persistent_gemm, F16),
    (kernels.gated_gemm, ["bf16"] * 4),
    (kernels.attention_dq, DQ),
    (kernels.attention_dkdv, DKDV),
]


def random_case(seed):
    pick = random.Random(seed).choice
    kernel, types = pick(KINDS)
    tile = pick((32, 64, 128, 256)), pick((32, 64, 128)), pick((32, 64, 128))
    chip, name = pick(("gfx942", "gfx950", "gfx1250")), f"{kernel.__name__}_{types[0]}"
    return kernels.on(chip, name, kernel, types, tile, pick((2, 4, 4, 8)), pick((1, 2, 2, 3)))


def arguments(case, trips):
    """For one workgroup. A persistent kernel gets two tiles."""
    rng, tile = np.random.default_rng(trips), case.constants
    k = tile.get("BK", 0) * trips
    sizes = {"M": tile["BM"] * (1 + ("persistent" in case.name)), "N": tile["BN"], "ldc": tile["BN"], "lds": k // 32}
    sizes |= {"K": k, "lda": k, "ldb": k, "seq": trips * tile["BM" if "dkdv" in case.name else "BN"]}
    arrays = [
        rng.integers(124, 131, ELEMENTS, np.uint8) if kind == "u8" else rng.normal(0, 0.5, ELEMENTS).astype(TYPES[kind])
        for kind in case.pointers
    ]
    return arrays + [sizes[name] for name in case.kernel.arg_names if name in sizes]


def outputs(compiled, case, trips):
    args = arguments(case, trips)
    wavepass_emulator.launch(compiled, grid=(1, 1, 1), args=args, seed=trips, progress=None)
    return [arg.tobytes() for arg in args if isinstance(arg, np.ndarray)]


def verdict(case, pipeline):
    stock = corpus.compile_case(case)
    with wavepass_toolchain.enable(pipeline), warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always", wavepass_toolchain.KernelWarning)
        ours = corpus.compile_case(case)
    if not ours.metadata.wavepass["applied"]:
        return ": ".join(["unchanged", *ours.metadata.wavepass["reasons"]])
    for trips in TRIPS:
        try:
            expected = outputs(stock, case, trips)
        except wavepass.WavepassError as error:  # such as a tile that needs more LDS than the chip has
            return f"not run: stock fails at {trips} trips: {error}"
        try:
            if outputs(ours, case, trips) != expected:
                return f"WRONG: other bits at {trips} trips"
        except wavepass.WavepassError as error:
            return f"WRONG: at {trips} trips: {error}"
    return ": ".join(["same bits", *(str(each.message) for each in told)])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sets", nargs="*", default=["others", "unseen"])
    parser.add_argument("--random", type=int, default=40, metavar="N")
    parser.add_argument("--seed", type=int, default=0, help="of the first random kernel")
    parser.add_argument("-p", default="wmma-sched", metavar="PIPELINE")
    args = parser.parse_args()
    cases = [case for name in args.sets for case in kernels.SETS[name]]
    verdicts = []
    for case in cases + [random_case(args.seed + index) for index in range(args.random)]:
        verdicts.append(verdict(case, args.p))
        print(f"{case.name:48}{verdicts[-1]}", flush=True)
    kinds = [each.partition(":")[0] for each in verdicts]
    print(", ".join(f"{kinds.count(kind)} {kind}" for kind in dict.fromkeys(kinds)))
    return "WRONG" in kinds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as triton.knobs.cache.dir:
        sys.exit(main())
