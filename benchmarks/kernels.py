"""Generate the kernels of the scheduling benchmark: `kernels.py SET FOLDER [TEXT]`.

`corpus` is the yardstick's own list. `variants` are other tiles, types and warp counts, and `awkward` leans to small
register budgets; the heuristics were tuned on these three. `holdout` was not used for tuning.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import triton
import triton.language as tl

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "reference" / "corpus" / "triton"))

import make_corpus as corpus
from make_corpus import BF16, F16, FP8, MX, attention, gemm, gfx1250, gl, gluon, mx_gemm


@triton.jit
def persistent_gemm(a_ptr, b_ptr, c_ptr, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """Each program walks over many tiles, so the K loop is nested in another."""
    tiles_across = N // BN
    for tile in range(tl.program_id(0), (M // BM) * tiles_across, tl.num_programs(0)):
        rows = tile // tiles_across * BM + tl.arange(0, BM)
        cols = tile % tiles_across * BN + tl.arange(0, BN)
        acc = tl.zeros((BM, BN), tl.float32)
        for first in range(0, K, BK):
            ks = first + tl.arange(0, BK)
            a = tl.load(a_ptr + rows[:, None] * K + ks[None, :])
            acc = tl.dot(a, tl.load(b_ptr + cols[None, :] * K + ks[:, None]), acc)
        tl.store(c_ptr + rows[:, None] * N + cols[None, :], acc.to(c_ptr.dtype.element_ty))


@triton.jit
def masked_gemm(a_ptr, b_ptr, c_ptr, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """C = A @ B with B row-major and every edge masked."""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    acc = tl.zeros((BM, BN), tl.float32)
    for first in range(0, K, BK):
        ks = first + tl.arange(0, BK)
        a = tl.load(a_ptr + rows[:, None] * K + ks[None, :], (rows[:, None] < M) & (ks[None, :] < K), 0.0)
        b = tl.load(b_ptr + ks[:, None] * N + cols[None, :], (ks[:, None] < K) & (cols[None, :] < N), 0.0)
        acc = tl.dot(a, b, acc)
    inside = (rows[:, None] < M) & (cols[None, :] < N)
    tl.store(c_ptr + rows[:, None] * N + cols[None, :], acc.to(c_ptr.dtype.element_ty), inside)


@gluon.jit
def persistent_tdm_gemm(
    a_ptr, b_ptr, c_ptr, M, N, K,
    BM: gl.constexpr, BN: gl.constexpr, BK: gl.constexpr, SLOTS: gl.constexpr,
    MMA: gl.constexpr, A_LDS: gl.constexpr, B_LDS: gl.constexpr, CLUSTER_SYNC: gl.constexpr,
):  # fmt: skip
    """The yardstick's tensor-load GEMM, inside a loop over tiles."""
    a_desc = gfx1250.tdm.make_tensor_descriptor(a_ptr, (M, K), (K, 1), (BM, BK), A_LDS)
    b_desc = gfx1250.tdm.make_tensor_descriptor(b_ptr, (N, K), (K, 1), (BN, BK), B_LDS)
    a_ring = gl.allocate_shared_memory(a_ptr.dtype.element_ty, (SLOTS, BM, BK), A_LDS)
    b_ring = gl.allocate_shared_memory(b_ptr.dtype.element_ty, (SLOTS, BN, BK), B_LDS)
    tiles_across = N // BN
    for tile in range(gl.program_id(0), (M // BM) * tiles_across, 256):
        row, col = tile // tiles_across * BM, tile % tiles_across * BN
        for slot in gl.static_range(SLOTS - 1):
            gfx1250.tdm.async_load(a_desc, [row, slot * BK], a_ring.index(slot))
            gfx1250.tdm.async_load(b_desc, [col, slot * BK], b_ring.index(slot))
        acc = gl.zeros((BM, BN), gl.float32, MMA)
        for step in range(K // BK):
            ahead = step + SLOTS - 1
            gfx1250.tdm.async_load(a_desc, [row, ahead * BK], a_ring.index(ahead % SLOTS))
            gfx1250.tdm.async_load(b_desc, [col, ahead * BK], b_ring.index(ahead % SLOTS))
            gfx1250.tdm.async_wait(2 * (SLOTS - 1))
            a = a_ring.index(step % SLOTS).load(gl.DotOperandLayout(0, MMA, 8))
            b = b_ring.index(step % SLOTS).permute((1, 0)).load(gl.DotOperandLayout(1, MMA, 8))
            acc = gfx1250.wmma(a, b, acc)
        gfx1250.tdm.async_wait(0)
        rows = row + gl.arange(0, BM, gl.SliceLayout(1, MMA))
        cols = col + gl.arange(0, BN, gl.SliceLayout(0, MMA))
        gl.store(c_ptr + rows[:, None] * N + cols[None, :], acc.to(c_ptr.dtype.element_ty))


BF8 = ["fp8e5", "fp8e5", "fp16"]
QKVO = ["fp16"] * 4
AWKWARD_GEMMS = [
    ((128, 128, 32), 8, 2), ((128, 128, 128), 8, 2), ((256, 128, 32), 8, 2), ((128, 64, 64), 8, 1),
    ((128, 128, 64), 8, 1), ((256, 64, 64), 8, 3), ((64, 64, 32), 1, 2), ((32, 32, 64), 1, 1),
    ((256, 128, 32), 4, 3), ((128, 128, 64), 4, 1), ((64, 256, 32), 4, 2), ((128, 128, 64), 16, 2),
]  # fmt: skip


def tiled(name, kernel, types, tile, warps, stages):
    return corpus.tiled(
        f"{name}_{'x'.join(map(str, tile))}_w{warps}_s{stages}", "gfx1250", kernel, types, tile, warps, stages
    )


def tdm(dtype, tile, warps, slots):
    return corpus.tdm(f"tdm_{dtype}_{'x'.join(map(str, tile))}_w{warps}_s{slots}", dtype, tile, warps, slots)


SETS = {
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
