"""How the time of fuse-loops grows: ten times the input may cost at most 13 times the CPU time.

    python -m benchmarks.fuse_loops.growth [--runs N]

Each shape is timed at two sizes, in this process and through `wavepass opt`. The exit status is 1 if a ratio is over.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import synthetic

from wavepass import Registry
from wavepass.testing import run_pass

TARGET = 13
REGISTRY = Registry.discover()  # once, so that this fixed cost does not flatter the ratios
SHAPES = {"rows": (synthetic.interleaved_rows, 16), "nest depth": (synthetic.deep_nests, 6)}


def in_process(path):
    start = time.process_time()
    outcome = run_pass(path, "fuse-loops", registry=REGISTRY)
    elapsed = time.process_time() - start
    assert outcome.steps("fused") and not outcome.steps("refused"), f"{path} did not fuse fully"
    return elapsed


def by_command(path):
    def spent():
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    start = spent()
    subprocess.run([sys.executable, "-m", "wavepass", "opt", path, "-p", "fuse-loops"], check=True, capture_output=True)
    return spent() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=5, help="take the least time of this many runs")
    runs, is_met = parser.parse_args().runs, True
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "small.ll"), Path(folder, "large.ll")
        for name, (shape, size) in SHAPES.items():
            paths[0].write_text(shape(size))
            paths[1].write_text(shape(10 * size))
            for way, timer in (("in process", in_process), ("wavepass opt", by_command)):
                small, large = map(min, zip(*(map(timer, paths) for _ in range(runs)), strict=True))
                print(f"{name} {size} to {10 * size}, {way}: {small:.3f} s to {large:.3f} s, {large / small:.1f} times")
                is_met &= large <= TARGET * small
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
