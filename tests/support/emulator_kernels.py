"""For each kernel of the corpora: arguments, a grid, the LDS size, and what NumPy says it computes.

case = emulator_kernels.case("gemm_f16_128_gfx1250", trips=2)
case.check(case.run())                      # stock against NumPy
case.run("scheduled.s")                     # the outputs of another build
"""

import csv
import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np

import wavepass_emulator

CORPUS = Path(__file__).parents[1] / "reference" / "corpus"
F16, BF16, FP8, F32 = np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, np.float32
FP4_VALUES = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


@dataclass
class Case:
    args: list
    expected: dict
    """For the index of each output, its values in f64."""
    grid: tuple = (1, 1, 1)
    cluster: int = 1
    slack: float = 1
    """How many roundings of the output type the result may be off by, at the size of a typical result."""
    row: dict = field(default_factory=dict)

    @property
    def stock(self):
        return self.row["path"]

    @property
    def target(self):
        return self.row["target"]

    @property
    def lds_bytes(self):
        return int(self.row["shared"])

    @property
    def settings(self):
        return {"grid": self.grid, "lds_bytes": self.lds_bytes, "cluster": self.cluster, "progress": None}

    def run(self, kernel=None, **settings):
        """Run on copies of the arguments, and return the outputs."""
        args = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in self.args]
        wavepass_emulator.launch(kernel or self.stock, args=args, **self.settings | settings)
        return [args[index] for index in self.expected]

    def check(self, outputs):
        for output, expected in zip(outputs, self.expected.values(), strict=True):
            step = max(float(ml_dtypes.finfo(output.dtype).eps) * self.slack, 1e-5)
            np.testing.assert_allclose(wide(output), expected, rtol=step, atol=step * np.abs(expected).mean())


def wide(array):
    return array.astype(np.float64)


def same_bits(first, second):
    return all(a.tobytes() == b.tobytes() for a, b in zip(first, second, strict=True))


def normal(rng, dtype, *shape):
    return rng.standard_normal(shape).astype(dtype)


def blank(dtype, *shape):
    return np.full(shape, np.nan, dtype)


def gemm(rng, trips, grid, dtype, tile, sizes, ahead=0, cluster=1):
    """`sizes` names the integer arguments. The kernel reads `ahead` steps past the end of each row."""
    m, n, k = tile[0] * grid[0], tile[1] * grid[1], tile[2] * trips
    a, b = (normal(rng, dtype, rows * k + ahead * tile[2]) for rows in (m, n))
    product = wide(a[: m * k].reshape(m, k)) @ wide(b[: n * k].reshape(n, k)).T
    args = [a, b, blank(BF16 if dtype is FP8 else dtype, m, n), *({"M": m, "N": n, "K": k}[size] for size in sizes)]
    return Case(args, {2: product}, (grid[0] * cluster, grid[1], 1), cluster)


def microscaled(rng, is_fp4, rows, k):
    """The data, its E8M0 scales, and the values that they stand for."""
    scales = rng.integers(124, 131, (rows, k // 32), np.uint8)
    if is_fp4:
        data = rng.integers(0, 256, (rows, k // 2), np.uint8)
        values = FP4_VALUES[np.stack([data & 15, data >> 4], axis=2).reshape(rows, k)]
    else:
        values = wide(data := normal(rng, FP8, rows, k))
    return data, scales, values * np.repeat(2.0 ** (wide(scales) - 127), 32, axis=1)


def mx_gemm(rng, trips, grid, tile, a_is_fp4):
    m, n, k = tile[0] * grid[0], tile[1] * grid[1], tile[2] * trips
    (a, a_scales, left), (b, b_scales, right) = microscaled(rng, a_is_fp4, m, k), microscaled(rng, True, n, k)
    sizes = [k // 32, n] if a_is_fp4 else [k, k // 32, n]
    return Case([a, b, a_scales, b_scales, blank(BF16, m, n), *sizes], {4: left @ right.T}, grid)


def softmax_of(scores):
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def attention(rng, trips, grid, dtype, tile=(128, 64, 128)):
    """One head. `seq` counts the keys, and the grid the queries."""
    queries, keys, head = tile
    q, (k, v) = normal(rng, dtype, queries * grid[0], head), normal(rng, dtype, 2, keys * trips, head)
    out = softmax_of(wide(q) @ wide(k).T / head**0.5) @ wide(v)
    return Case([q, k, v, blank(dtype, *q.shape), keys * trips], {3: out}, (grid[0], 1, 1), slack=3)


def causal_attention(rng, trips, grid):
    """The trip count follows from the workgroup's number: the last one takes `trips` or one more, and two masked."""
    groups = (trips + 1) // 2 + 1
    q, k, v = normal(rng, BF16, 3, 128 * groups, 128)
    scores = np.where(np.tri(len(q), dtype=bool), wide(q) @ wide(k).T / 128**0.5, -np.inf)
    peak = scores.max(axis=1)
    # The kernel adds a natural logarithm to a peak in units of log 2.
    lse = peak / np.log(2) + np.log(np.exp(scores - peak[:, None]).sum(axis=1))
    args = [q, k, v, blank(BF16, *q.shape), blank(F32, len(q))]
    return Case(args, {3: softmax_of(scores) @ wide(v), 4: lse}, (groups, 1, 1), slack=6)


def softmax(rng, trips, grid):
    """It has no loop, so `trips` sets how much of the row is masked."""
    x = normal(rng, F32, grid[0] * grid[1], min(400 * trips, 2048))
    return Case([x, blank(F32, *x.shape), x.shape[1]], {1: softmax_of(wide(x))}, (len(x), 1, 1))


def layernorm(rng, trips, grid):
    x, gain = normal(rng, F16, grid[0] * grid[1], 1024 * trips), normal(rng, F16, 1024 * trips)
    centred = wide(x) - wide(x).mean(axis=1, keepdims=True)
    y = centred / np.sqrt(wide(x).var(axis=1, keepdims=True) + 1e-5) * wide(gain)
    return Case([x, gain, blank(F16, *x.shape), x.shape[1]], {2: y}, (len(x), 1, 1))


def block_scaled(rng, trips, grid, tile):
    m, n, k = tile[0] * grid[0], tile[1] * grid[1], 128 * trips
    a, b = normal(rng, FP8, m, k), normal(rng, FP8, n, k)
    a_scales, b_scales = normal(rng, F32, m, trips), normal(rng, F32, n // 128, trips)
    c = (wide(a) * a_scales.repeat(128, 1)) @ (wide(b) * b_scales.repeat(128, 0).repeat(128, 1)).T
    return Case([a, b, a_scales, b_scales, blank(BF16, m, n), k, n], {4: c}, grid)


def gathered(rng, trips, grid, tile):
    """Some rows are beyond the tokens, and the last step of K is partial."""
    slots, n, k = tile[0] * grid[0], tile[1] * grid[1], 64 * trips - 16
    tokens, rows = slots - 16, rng.permutation(slots).astype(np.int32)
    x, w = normal(rng, BF16, tokens, k), normal(rng, BF16, n, k)
    return Case([x, w, rows, blank(BF16, tokens, n), tokens, k, n], {3: wide(x) @ wide(w).T}, grid)


def clipped_scores(rng, trips, grid):
    q, k, weights = normal(rng, BF16, 64, 128), normal(rng, BF16, 128 * trips, 128), normal(rng, F32, 64)
    y = np.maximum(wide(q) @ wide(k).T * weights[:, None], 0).sum(axis=0)
    return Case([q, k, weights, blank(F32, len(k)), len(k)], {3: y})


def _gemm(dtype, tile, sizes, **more):
    return partial(gemm, dtype=dtype, tile=tile, sizes=sizes, **more)


MAKERS = {
    "gemm_f16_64_gfx1250": _gemm(F16, (64, 64, 64), "KKKN"),
    "gemm_f16_128_gfx1250": _gemm(F16, (128, 128, 64), "KKKN"),
    "gemm_bf16_256_gfx1250": _gemm(BF16, (256, 256, 64), "KKKN"),
    "gemm_fp8_128x256_gfx1250": _gemm(FP8, (128, 256, 128), "KKKN"),
    "mx_gemm_128_gfx1250": partial(mx_gemm, tile=(128, 128, 256), a_is_fp4=False),
    "attention_gfx1250": partial(attention, dtype=F16),
    "layernorm_gfx1250": layernorm,
    "tdm_gemm_f16_128_gfx1250": _gemm(F16, (128, 128, 64), "MNK"),
    "tdm_gemm_bf16_256_gfx1250": _gemm(BF16, (256, 256, 128), "MNK"),
    "tdm_cluster2_nosync_gfx1250": _gemm(F16, (256, 128, 64), "MNK", cluster=2),
    "tdm_cluster4_sync_gfx1250": _gemm(F16, (256, 256, 64), "MNK", cluster=4),
    "gemm_f16_256_gfx950": _gemm(F16, (256, 256, 64), "KKKN"),
    "gemm_fp8_128_gfx950": _gemm(FP8, (128, 128, 128), "KKKN"),
    "attention_gfx950": partial(attention, dtype=BF16),
    "softmax_gfx950": softmax,
    "ring_f16_256_w4_gfx950": _gemm(F16, (256, 256, 64), "KN", ahead=1),
    "quadrant_f16_256_w4_gfx950": _gemm(F16, (256, 256, 128), "KN", ahead=1),
    "gemm_bf16_256_w8_gfx950": _gemm(BF16, (256, 256, 64), "KN"),
    "gemm_fp8_256x128_w4_gfx950": _gemm(FP8, (256, 128, 128), "KN"),
    "mxfp4_256x128_w8_gfx950": partial(mx_gemm, tile=(256, 128, 256), a_is_fp4=True),
    "attention_bf16_w4_gfx950": partial(attention, dtype=BF16),
    "gemm_f16_256_w8_gfx942": _gemm(F16, (256, 256, 64), "KN"),
    "gemm_bf16_256x128_w4_gfx942": _gemm(BF16, (256, 128, 64), "KN"),
    "attention_f16_w4_gfx942": partial(attention, dtype=F16),
    "gemm_f16_128_w4_gfx1201": _gemm(F16, (128, 128, 32), "KN"),
    "attention_f16_w4_gfx1201": partial(attention, dtype=F16, tile=(64, 32, 64)),
    "causal_attention_gfx1250": causal_attention,
    "causal_attention_gfx950": causal_attention,
    "block_scaled_gfx1250": partial(block_scaled, tile=(128, 128)),
    "block_scaled_gfx950": partial(block_scaled, tile=(128, 256)),
    "gathered_gfx1250": partial(gathered, tile=(256, 256)),
    "gathered_gfx942": partial(gathered, tile=(128, 256)),
    "clipped_scores_gfx1250": clipped_scores,
}


def _rows():
    for folder in ("triton", "cdna", "library"):
        with (CORPUS / folder / "INDEX.tsv").open() as index:
            for row in csv.DictReader(index, delimiter="\t"):
                yield row["name"], row | {"path": CORPUS / folder / f"{row['name']}.s"}


ROWS = dict(_rows())
NAMES = list(ROWS)
MATRIX_NAMES = [name for name in NAMES if not re.match("softmax|layernorm", name)]


def case(name, trips, grid=(1, 1, 1)):
    """`trips` counts steps along K, or along the keys."""
    made = MAKERS[name](np.random.default_rng(trips), trips, grid)
    made.row = ROWS[name]
    return made
