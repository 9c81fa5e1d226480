"""What the Triton hook adds to the compile time of a kernel that no pass touches: `hook_overhead.py`.

Each kernel is compiled with and without the hook in turn, in one process. A ratio is the median of several such pairs,
in CPU time with every child's. The exit status is 1 if a target is missed.
"""

import os
import statistics
import sys
import tempfile
import time
import warnings
from contextlib import nullcontext
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import wavepass_toolchain

MOST = 1.2
PAIRS = 7
PIPELINES = ["wmma-sched", "fuse-loops,unroll-local,wmma-sched,cluster-barrier"]
TARGETS = [GPUTarget("hip", "gfx950", 64), GPUTarget("hip", "gfx1250", 32)]


@triton.jit
def add(x_ptr, y_ptr, n):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(y_ptr + at, tl.load(x_ptr + at, at < n) + tl.load(y_ptr + at, at < n), at < n)


@triton.jit
def softmax(x_ptr, y_ptr, n):
    columns = tl.arange(0, 4096)
    x = tl.load(x_ptr + tl.program_id(0) * n + columns, columns < n, -float("inf")).to(tl.float32)
    e = tl.exp(x - tl.max(x))
    tl.store(y_ptr + tl.program_id(0) * n + columns, e / tl.sum(e), columns < n)


@triton.jit
def rms_norm(x_ptr, y_ptr, n):
    at = tl.program_id(0) * n + tl.arange(0, 1024)
    squares = tl.zeros((1024,), tl.float32)
    for start in range(0, n, 1024):
        x = tl.load(x_ptr + at + start).to(tl.float32)
        squares += x * x
    scale = tl.rsqrt(tl.sum(squares) / n)
    for start in range(0, n, 1024):
        tl.store(y_ptr + at + start, tl.load(x_ptr + at + start) * scale)


@triton.jit
def one_tile(x_ptr, y_ptr, n):
    at = tl.arange(0, 64)[:, None] * n + tl.arange(0, 64)[None, :]
    tl.store(y_ptr + at, tl.dot(tl.load(x_ptr + at), tl.load(y_ptr + at)))


def cpu_seconds():
    """Of this process and its children, also the worker that is still running."""
    running = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    nanoseconds = sum(int(Path(f"/proc/{child}/schedstat").read_text().split()[0]) for child in running)
    return time.process_time() + sum(os.times()[2:4]) + nanoseconds / 1e9


def timed(kernel, target, pipeline):
    signature = {"x_ptr": "*fp16", "y_ptr": "*fp16", "n": "i32"}
    source = ASTSource(kernel, signature, {}, {(index,): [["tt.divisibility", 16]] for index in range(3)})
    with wavepass_toolchain.enable(pipeline) if pipeline else nullcontext():
        start = cpu_seconds()
        compiled = triton.compile(source, target=target)
        seconds = cpu_seconds() - start
    assert not pipeline or not compiled.metadata.wavepass["applied"]
    return seconds


def main():
    warnings.simplefilter("ignore")
    triton.knobs.compilation.always_compile = True
    print("| Kernel | Chip | Stock, ms |", " | ".join(f"`{each}`" for each in PIPELINES), "|\n|---|---|---|---|---|")
    worst = 0
    for kernel in (add, softmax, rms_norm, one_tile):
        for target in TARGETS:
            rounds = [[timed(kernel, target, each) for each in (None, *PIPELINES)] for _ in range(PAIRS)]
            ratios = [statistics.median(times[at] / times[0] for times in rounds) for at in (1, 2)]
            stock = statistics.median(times[0] for times in rounds)
            print(f"| {kernel.__name__} | {target.arch} | {stock * 1e3:.0f} | {ratios[0]:.2f} | {ratios[1]:.2f} |")
            worst = max(worst, *ratios)
    return int(worst > MOST)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as triton.knobs.cache.dir:
        sys.exit(main())
