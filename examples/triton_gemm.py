"""A Triton GEMM with and without a wavepass pipeline. It only compiles, so it needs Triton and no GPU.

python examples/triton_gemm.py ['PIPELINE' [PROCESSOR]]
"""

import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import wavepass_toolchain

PIPELINE = "fuse-loops,unroll-local,wmma-sched,cluster-barrier"


@triton.jit
def gemm(a_ptr, b_ptr, c_ptr, K, lda, ldb, ldc, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """C = A @ B.T, for sizes that are multiples of the tile."""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    ks = tl.arange(0, BK)
    a_at = a_ptr + rows[:, None] * lda + ks[None, :]
    b_at = b_ptr + cols[None, :] * ldb + ks[:, None]
    acc = tl.zeros((BM, BN), tl.float32)
    for _ in range(K // BK):
        acc = tl.dot(tl.load(a_at), tl.load(b_at), acc)
        a_at += BK
        b_at += BK
    tl.store(c_ptr + rows[:, None] * ldc + cols[None, :], acc.to(tl.float16))


def compile_gemm(cpu="gfx950"):
    """What the launch `gemm[grid](a, b, ...)` compiles on that processor, given aligned tensors under 2 GiB."""
    tile = {"BM": 256, "BN": 256, "BK": 64}
    pointers, sizes = gemm.arg_names[:3], gemm.arg_names[3:7]
    signature = dict.fromkeys(pointers, "*fp16") | dict.fromkeys(sizes, "i32") | dict.fromkeys(tile, "constexpr")
    hints = {(index,): [["tt.divisibility", 16]] for index in range(7)}
    for index in range(3):
        hints[index,].append(["tt.pointer_range", 32])
    target = GPUTarget("hip", cpu, 64 if cpu.startswith("gfx9") else 32)
    return triton.compile(ASTSource(gemm, signature, tile, hints), target=target, options={"num_warps": 8})


def main():
    wavepass_toolchain.enable(sys.argv[1] if len(sys.argv) > 1 else PIPELINE)  # the one line
    kernel = compile_gemm(*sys.argv[2:])

    verdict = kernel.metadata.wavepass
    for name in ("stock", "ours"):
        figures = verdict[name]
        pace = figures["cycles"] / figures["matrix_instructions"]
        resources = f"{figures['vgprs']} VGPRs, {figures['waves']} waves"
        print(f"{name:6}{pace:6.2f} modelled cycles per matrix instruction, {resources}")
    print(f"kept: {verdict['kept']}; applied: {', '.join(verdict['applied']) or 'nothing'}")
    print(f"code object: {len(kernel.asm['hsaco'])} bytes")


if __name__ == "__main__":
    main()
