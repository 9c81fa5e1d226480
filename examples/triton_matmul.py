"""An ordinary Triton program, which knows nothing of wavepass. With no GPU, run it as

wavepass exec -p wmma-sched --emulate gfx950 -- python examples/triton_matmul.py
"""

import numpy as np
import triton
import triton.language as tl


@triton.jit
def matmul(a, b, c, N, K, TILE: tl.constexpr, STEP: tl.constexpr):
    """C = A @ B.T, for sizes that are multiples of the tile."""
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    ks = tl.arange(0, STEP)
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, K, STEP):
        left = tl.load(a + rows[:, None] * K + (k + ks)[None, :])
        right = tl.load(b + columns[None, :] * K + (k + ks)[:, None])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * N + columns[None, :], total)


def main():
    a, b = np.random.default_rng(0).integers(-4, 4, (2, 256, 256)).astype(np.float16)
    c = np.empty((256, 256), np.float32)
    matmul[(1, 1)](a, b, c, 256, 256, TILE=256, STEP=64, num_warps=8)
    assert np.array_equal(c, a.astype(np.float32) @ b.astype(np.float32).T)
    print("the product is right")


if __name__ == "__main__":
    main()
