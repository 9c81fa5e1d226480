"""Generate the kernels of the scheduling benchmark: `kernels.py SET FOLDER [TEXT]`.

`others` and `unseen` cover gfx942, gfx950 and gfx1250. The rest are for gfx1250: `corpus` is the yardstick's own list,
`variants` are other tiles, types and warp counts, and `awkward` leans to small register budgets. `unseen` and `holdout`
were not used for tuning.
"""

import argparse
import csv
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from kernel_sources import (
    attention_dkdv,
    attention_dq,
    gated_gemm,
    masked_gemm,
    persistent_gemm,
    persistent_tdm_gemm,
)

sys.path.insert(0, str(Path(__file__).parents[2] / "tests" / "reference" / "corpus" / "triton"))

import make_corpus as corpus
from make_corpus import BF16, F16, FP8, MX, attention, gemm, mx_gemm

BF8 = ["fp8e5", "fp8e5", "fp16"]
QKVO = ["fp16"] * 4
DQ, DKDV = ["bf16"] * 5 + ["fp32"] * 2, ["bf16"] * 6 + ["fp32"] * 2
AWKWARD_GEMMS = [
    ((128, 128, 32), 8, 2), ((128, 128, 128), 8, 2), ((256, 128, 32), 8, 2), ((128, 64, 64), 8, 1),
    ((128, 128, 64), 8, 1), ((256, 64, 64), 8, 3), ((64, 64, 32), 1, 2), ((32, 32, 64), 1, 1),
    ((256, 128, 32), 4, 3), ((128, 128, 64), 4, 1), ((64, 256, 32), 4, 2), ((128, 128, 64), 16, 2),
]  # fmt: skip


def on(target, name, kernel, types, tile, warps, stages):
    name = f"{name}_{'x'.join(map(str, tile))}_w{warps}_s{stages}_{target}"
    return corpus.tiled(name, target, kernel, types, tile, warps, stages)


def tiled(*shape):
    return on("gfx1250", *shape)


def tdm(dtype, tile, warps, slots):
    return corpus.tdm(f"tdm_{dtype}_{'x'.join(map(str, tile))}_w{warps}_s{slots}_gfx1250", dtype, tile, warps, slots)


SETS = {
    "others": [
        on("gfx942", "attention_dq", attention_dq, DQ, (128, 32, 128), 4, 1),
        on("gfx942", "persistent_f16", persistent_gemm, F16, (128, 128, 64), 4, 2),
        on("gfx942", "gemm_f16", gemm, F16, (256, 256, 32), 4, 2),
        on("gfx942", "masked_bf16", masked_gemm, BF16, (256, 128, 64), 4, 2),
        on("gfx950", "attention_dkdv", attention_dkdv, DKDV, (32, 128, 128), 4, 1),
        on("gfx950", "persistent_bf16", persistent_gemm, BF16, (256, 128, 64), 4, 3),
        on("gfx950", "gemm_f16", gemm, F16, (256, 256, 64), 4, 2),
        on("gfx950", "gated_bf16", gated_gemm, ["bf16"] * 4, (256, 128, 64), 8, 2),
        on("gfx1250", "attention_dq", attention_dq, DQ, (128, 64, 128), 4, 2),
        on("gfx1250", "persistent_f16", persistent_gemm, F16, (256, 128, 64), 4, 2),
        on("gfx1250", "gemm_bf16", gemm, BF16, (256, 256, 64), 4, 2),
        tdm("fp16", (256, 256, 64), 4, 2),
    ],
    "unseen": [
        on("gfx942", "attention_dkdv", attention_dkdv, DKDV, (32, 128, 64), 4, 1),
        on("gfx942", "gated_f16", gated_gemm, ["fp16"] * 4, (128, 128, 64), 4, 2),
        on("gfx942", "persistent_bf16", persistent_gemm, BF16, (256, 256, 32), 4, 2),
        on("gfx942", "attention", attention, QKVO, (128, 64, 64), 4, 2),
        on("gfx950", "attention_dq", attention_dq, DQ, (128, 64, 128), 4, 2),
        on("gfx950", "masked_f16", masked_gemm, F16, (256, 256, 64), 8, 2),
        on("gfx950", "gemm_bf16", gemm, BF16, (256, 256, 32), 4, 3),
        on("gfx950", "persistent_f16", persistent_gemm, F16, (256, 256, 64), 8, 2),
        on("gfx1250", "attention_dkdv", attention_dkdv, DKDV, (32, 128, 128), 4, 1),
        on("gfx1250", "gated_f16", gated_gemm, ["fp16"] * 4, (256, 128, 64), 4, 2),
        on("gfx1250", "persistent_bf16", persistent_gemm, BF16, (256, 256, 64), 4, 2),
        tdm("bf16", (256, 128, 128), 4, 3),
    ],
    "corpus": [case for case in corpus.CASES if case.arch == "gfx1250"],
    "variants": [
        replace(tdm("fp16", (128, 128, 64), 4, 2), name="persistent_tdm_128x128x64_w4_s2", kernel=persistent_tdm_gemm),
        tiled("persistent_f16", persistent_gemm, F16, (128, 128, 64), 4, 2),
        tiled("persistent_bf16", persistent_gemm, BF16, (128, 64, 64), 8, 2),
        tiled("gemm_f16", gemm, F16, (128, 64, 32), 4, 2),
        tiled("gemm_f16", gemm, F16, (64, 128, 128), 4, 3),
        tiled("gemm_f16", gemm, F16, (128, 128, 32), 4, 1),
        tiled("gemm_f16", gemm, F16, (64, 64, 64), 4, 2),
        tiled("gemm_bf16", gemm, BF16, (256, 128, 64), 8, 2),
        tiled("gemm_bf16", gemm, BF16, (128, 128, 64), 8, 2),
        tiled("gemm_bf16", gemm, BF16, (128, 256, 64), 4, 2),
        tiled("gemm_fp8", gemm, FP8, (128, 128, 128), 4, 2),
        tiled("gemm_fp8", gemm, FP8, (128, 128, 64), 8, 2),
        tiled("masked_f16", masked_gemm, F16, (128, 128, 64), 4, 2),
        tiled("mx_gemm", mx_gemm, MX, (64, 128, 256), 4, 2),
        tiled("attention", attention, QKVO, (64, 64, 64), 4, 2),
        tiled("attention", attention, QKVO, (128, 32, 128), 8, 1),
        tdm("fp16", (128, 256, 64), 4, 2),
        tdm("bf16", (128, 128, 128), 4, 3),
        tdm("fp16", (256, 128, 64), 8, 2),
        tdm("fp16", (64, 64, 64), 2, 2),
        tdm("bf16", (64, 128, 64), 4, 2),
        tdm("bf16", (256, 256, 64), 8, 2),
        tdm("fp16", (128, 128, 32), 4, 2),
    ],
    "awkward": [
        *(tiled("gemm_f16", gemm, F16, *shape) for shape in AWKWARD_GEMMS),
        tiled("gemm_fp8", gemm, FP8, (128, 128, 128), 8, 2),
        tiled("gemm_fp8", gemm, FP8, (64, 64, 128), 4, 1),
        tiled("gemm_f32", gemm, ["fp32"] * 3, (64, 64, 32), 4, 2),
        tiled("mx_gemm", mx_gemm, MX, (128, 128, 256), 8, 2),
        tiled("attention", attention, QKVO, (128, 64, 64), 8, 2),
        tiled("attention", attention, QKVO, (64, 32, 128), 4, 1),
        tiled("attention", attention, QKVO, (64, 128, 64), 2, 2),
        tiled("persistent_f16", persistent_gemm, F16, (128, 128, 32), 4, 1),
        tiled("masked_f16", masked_gemm, F16, (64, 128, 32), 8, 2),
        tdm("fp16", (128, 128, 128), 8, 2),
        tdm("fp16", (64, 64, 128), 4, 2),
        tdm("fp16", (256, 256, 32), 4, 3),
        tdm("fp16", (128, 64, 64), 8, 2),
        tdm("fp16", (64, 128, 128), 2, 2),
        tdm("fp16", (64, 64, 256), 4, 2),
    ],
    "holdout": [
        tiled("persistent_f16", persistent_gemm, F16, (64, 128, 64), 4, 3),
        tiled("gemm_f16", gemm, F16, (128, 64, 64), 2, 2),
        tiled("gemm_bf16", gemm, BF16, (128, 256, 32), 8, 3),
        tiled("gemm_bf16", gemm, BF16, (64, 128, 64), 4, 1),
        tiled("gemm_fp8", gemm, FP8, (256, 128, 128), 8, 2),
        tiled("gemm_bf8", gemm, BF8, (128, 128, 64), 4, 2),
        tiled("mx_gemm", mx_gemm, MX, (128, 128, 128), 4, 2),
        tiled("attention", attention, QKVO, (128, 64, 64), 4, 2),
        tdm("fp16", (128, 64, 128), 4, 2),
        tdm("bf16", (128, 128, 64), 8, 3),
        tdm("fp16", (128, 128, 64), 2, 2),
        tdm("bf16", (256, 128, 128), 4, 2),
    ],
}


def write(case, folder):
    kernel = corpus.compile_case(case)
    ir = corpus.neutral_paths(kernel.asm["llir"])
    with tempfile.TemporaryDirectory() as scratch:
        mir = corpus.mir_before_scheduler(ir, case.arch, Path(scratch))
    for suffix, text in {"ll": ir, "s": corpus.neutral_paths(kernel.asm["amdgcn"]), "mir": mir}.items():
        (folder / f"{case.name}.{suffix}").write_text(text)
    with (folder / "INDEX.tsv").open("a", newline="") as index:
        rows = [["name", "target", "shared"]] * (not index.tell()) + [[case.name, case.arch, kernel.metadata.shared]]
        csv.writer(index, delimiter="\t").writerows(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", choices=SETS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("only", nargs="?", default="")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for case in SETS[args.set]:
        if args.only in case.name and not (args.folder / f"{case.name}.mir").exists():
            write(case, args.folder)


if __name__ == "__main__":
    main()
