"""Small Triton and Gluon kernels, compiled with no GPU."""

import runpy

import judges
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon._runtime import GluonASTSource
from triton.experimental.gluon.language.amd import gfx1250

gemm = runpy.run_path(str(judges.ROOT / "examples" / "triton_gemm.py"))["gemm"]


@gluon.jit
def tensor_gemm(
    a_ptr, b_ptr, c_ptr, M, N, K,
    BM: gl.constexpr, BN: gl.constexpr, BK: gl.constexpr, MMA: gl.constexpr, A_LDS: gl.constexpr, B_LDS: gl.constexpr,
):  # fmt: skip
    row, col = gl.program_id(0) * BM, gl.program_id(1) * BN
    a_desc = gfx1250.tdm.make_tensor_descriptor(a_ptr, (M, K), (K, 1), (BM, BK), A_LDS)
    b_desc = gfx1250.tdm.make_tensor_descriptor(b_ptr, (N, K), (K, 1), (BN, BK), B_LDS)
    a_ring = gl.allocate_shared_memory(gl.float16, (2, BM, BK), A_LDS)
    b_ring = gl.allocate_shared_memory(gl.float16, (2, BN, BK), B_LDS)
    gfx1250.tdm.async_load(a_desc, [row, 0], a_ring.index(0))
    gfx1250.tdm.async_load(b_desc, [col, 0], b_ring.index(0))
    acc = gl.zeros((BM, BN), gl.float32, MMA)
    for step in range(K // BK):
        gfx1250.tdm.async_load(a_desc, [row, (step + 1) * BK], a_ring.index((step + 1) % 2))
        gfx1250.tdm.async_load(b_desc, [col, (step + 1) * BK], b_ring.index((step + 1) % 2))
        gfx1250.tdm.async_wait(2)
        a = a_ring.index(step % 2).load(gl.DotOperandLayout(0, MMA, 8))
        b = b_ring.index(step % 2).permute((1, 0)).load(gl.DotOperandLayout(1, MMA, 8))
        acc = gfx1250.wmma(a, b, acc)
    gfx1250.tdm.async_wait(0)
    rows = row + gl.arange(0, BM, gl.SliceLayout(1, MMA))
    cols = col + gl.arange(0, BN, gl.SliceLayout(0, MMA))
    gl.store(c_ptr + rows[:, None] * N + cols[None, :], acc.to(gl.float16))


@triton.jit
def hinted_loops(x_ptr, n):
    at = x_ptr + tl.arange(0, 32)
    for i in tl.range(0, n, loop_unroll_factor=1, disable_licm=True):
        tl.store(at + i * 32, 1.0)
    for i in tl.range(0, n, loop_unroll_factor=3):
        tl.store(at + i * 32, 2.0)
    j = 0
    while j < n:
        tl.store(at + j * 32, 3.0)
        j += 1
    for outer in range(n):
        for inner in tl.range(n, num_stages=1):
            tl.store(at + outer + inner * 32, 4.0)


def new_fill():
    """Each call gives another kernel with the same name and text."""

    @triton.jit
    def fill(x_ptr):
        tl.store(x_ptr + tl.arange(0, 32), 1.0)

    return fill


def compile_kernel(kernel, constants=(), cpu="gfx1250", **options):
    """Specialise as a launch would for aligned f16 tensors under 2 GiB."""
    constants, signature, hints = dict(constants), {}, {}
    for index, name in enumerate(kernel.arg_names):
        is_pointer = name.endswith("_ptr")
        signature[name] = "constexpr" if name in constants else "*fp16" if is_pointer else "i32"
        if name not in constants:
            hints[index,] = [["tt.divisibility", 16]] + [["tt.pointer_range", 32]] * is_pointer
    source = (GluonASTSource if kernel.is_gluon() else ASTSource)(kernel, signature, constants, hints)
    return triton.compile(source, target=GPUTarget("hip", cpu, 64 if cpu.startswith("gfx9") else 32), options=options)


def compile_gemm(tile=(16, 16, 32), cpu="gfx1250", **options):
    return compile_kernel(gemm, zip(("BM", "BN", "BK"), tile, strict=True), cpu, **options)


def compile_tensor_gemm(tile, cluster=False):
    (bm, bn, bk), ctas = tile, [[1, 0]] * cluster
    padded = gl.PaddedSharedLayout.with_identity_for
    constants = {
        "BM": bm,
        "BN": bn,
        "BK": bk,
        "MMA": gl.amd.AMDWMMALayout(3, True, [[0, 1], [1, 0]], instr_shape=[16, 16, 32], cga_layout=ctas),
        "A_LDS": padded([[bk, 8]], [bm, bk], [1, 0], ctas),
        "B_LDS": padded([[bk, 8]], [bn, bk], [1, 0], [[0, 0]] * cluster),
    }
    return compile_kernel(tensor_gemm, constants, num_ctas=1 + cluster)
