"""Triton kernels of the scheduling benchmark that the yardstick's corpus lacks."""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.amd import gfx1250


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


@triton.jit
def attention_dq(
    q_ptr, k_ptr, v_ptr, do_ptr, dq_ptr, lse_ptr, delta_ptr, seq, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr
):
    """Attention backward: the gradient of a block of queries. Three products a trip."""
    queries, dims = tl.program_id(0) * BM + tl.arange(0, BM), tl.arange(0, D)
    at = queries[:, None] * D + dims[None, :]
    q, do = tl.load(q_ptr + at), tl.load(do_ptr + at)
    lse, delta = tl.load(lse_ptr + queries) * 1.4426950409, tl.load(delta_ptr + queries)
    dq = tl.zeros((BM, D), tl.float32)
    for first in range(0, seq, BN):
        keys = (first + tl.arange(0, BN))[None, :] * D + dims[:, None]
        k, v = tl.load(k_ptr + keys), tl.load(v_ptr + keys)
        weight = tl.exp2(tl.dot(q, k) * (1.4426950409 / D**0.5) - lse[:, None])
        slope = weight * (tl.dot(do, v) - delta[:, None])
        dq = tl.dot(slope.to(k.dtype), tl.trans(k), dq)
    tl.store(dq_ptr + at, dq.to(q.dtype))


@triton.jit
def attention_dkdv(
    q_ptr, k_ptr, v_ptr, do_ptr, dk_ptr, dv_ptr, lse_ptr, delta_ptr, seq,
    BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr,
):  # fmt: skip
    """Attention backward: the gradients of a block of keys and values. Four products a trip, and two accumulators."""
    dims = tl.arange(0, D)
    at = (tl.program_id(0) * BN + tl.arange(0, BN))[:, None] * D + dims[None, :]
    k, v = tl.load(k_ptr + at), tl.load(v_ptr + at)
    dk, dv = tl.zeros((BN, D), tl.float32), tl.zeros((BN, D), tl.float32)
    for first in range(0, seq, BM):
        queries = first + tl.arange(0, BM)
        rows = queries[:, None] * D + dims[None, :]
        q, do = tl.load(q_ptr + rows), tl.load(do_ptr + rows)
        weight = tl.exp2(tl.dot(k, tl.trans(q)) * (1.4426950409 / D**0.5) - tl.load(lse_ptr + queries)[None, :])
        dv = tl.dot(weight.to(do.dtype), do, dv)
        slope = weight * (tl.dot(v, tl.trans(do)) - tl.load(delta_ptr + queries)[None, :])
        dk = tl.dot(slope.to(q.dtype), q, dk)
    tl.store(dk_ptr + at, dk.to(k.dtype))
    tl.store(dv_ptr + at, dv.to(v.dtype))


@triton.jit
def gated_gemm(x_ptr, gate_ptr, up_ptr, y_ptr, K, N, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """Two products that share their left side."""
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    cols = tl.program_id(1) * BN + tl.arange(0, BN)
    gate, up = tl.zeros((BM, BN), tl.float32), tl.zeros((BM, BN), tl.float32)
    for first in range(0, K, BK):
        ks = first + tl.arange(0, BK)
        x, at = tl.load(x_ptr + rows[:, None] * K + ks[None, :]), cols[None, :] * K + ks[:, None]
        gate, up = tl.dot(x, tl.load(gate_ptr + at), gate), tl.dot(x, tl.load(up_ptr + at), up)
    tl.store(y_ptr + rows[:, None] * N + cols[None, :], (gate * tl.sigmoid(gate) * up).to(y_ptr.dtype.element_ty))
