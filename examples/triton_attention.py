"""Flash attention in Triton, scheduled and validated. It only compiles, so it needs Triton and no GPU.

python examples/triton_attention.py [PROCESSOR]
"""

import sys

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import wavepass_toolchain


@triton.jit
def attention(q_ptr, k_ptr, v_ptr, o_ptr, length, scale, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr):
    """softmax(Q @ K.T * scale) @ V, for a length that is a multiple of BN."""
    dims = tl.arange(0, D)
    own = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None] * D + dims[None, :]
    q = tl.load(q_ptr + own)
    scale *= 1.44269504  # for exp2
    out = tl.zeros((BM, D), tl.float32)
    peak, total = tl.full((BM,), -1e30, tl.float32), tl.zeros((BM,), tl.float32)
    for first in range(0, length, BN):
        keys = first + tl.arange(0, BN)
        score = tl.dot(q, tl.load(k_ptr + keys[None, :] * D + dims[:, None]))
        new_peak = tl.maximum(peak, tl.max(score, 1) * scale)
        weight, decay = tl.exp2(score * scale - new_peak[:, None]), tl.exp2(peak - new_peak)
        v = tl.load(v_ptr + keys[:, None] * D + dims[None, :])
        out = tl.dot(weight.to(tl.float16), v, out * decay[:, None])
        total, peak = total * decay + tl.sum(weight, 1), new_peak
    tl.store(o_ptr + own, (out / total[:, None]).to(tl.float16))


def compile_attention(cpu="gfx942"):
    """What a launch compiles on that processor, given aligned tensors under 2 GiB."""
    tile = {"BM": 128, "BN": 64, "D": 128}
    signature = dict.fromkeys(attention.arg_names[:4], "*fp16") | {"length": "i32", "scale": "fp32"}
    hints = {(index,): [["tt.divisibility", 16], ["tt.pointer_range", 32]] for index in range(4)}
    source = ASTSource(attention, signature | dict.fromkeys(tile, "constexpr"), tile, hints)
    target = GPUTarget("hip", cpu, 64 if cpu.startswith("gfx9") else 32)
    return triton.compile(source, target=target, options={"num_warps": 4, "enable_fp_fusion": True})


def main(*cpu):
    with wavepass_toolchain.enable("wmma-sched"):
        verdict = compile_attention(*cpu).metadata.wavepass
    print(f"  stock Triton:     {verdict['stock_cycles']:.0f} modelled cycles")
    print(f"  after wmma-sched: {verdict['cycles']:.0f} modelled cycles")
    if validation := verdict["validation"]:
        print(f"  both were run in the emulator: {validation['detail']}")


if __name__ == "__main__":
    main(*sys.argv[1:])
