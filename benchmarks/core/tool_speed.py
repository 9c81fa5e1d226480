"""The speed of wavepass itself: `tool_speed.py [start-up] [lines] [scaling] [--only TEXT]`.

Every figure is a ratio to a peer, or to a smaller input, measured in turn with it in the same run. Each is the
median of several such pairs, in CPU time. The exit status is 1 if a target is missed.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import synthetic

BENCHMARKS = Path(__file__).parents[1]
BIN = Path(sys.executable).parent

MOST_START_UP = 0.7
LEAST_SPEED_UP = 15
MOST_GROWTH = 13

REAL_KERNELS = ["gemm_bf16_256_gfx1250", "attention_gfx1250"]
XDSL_OPERATIONS = 5000
GROWTH = 10
# Pipeline, format, the smaller number of functions with their length, and the smaller length of one function.
# The unroller leaves a long loop alone unless it is told a count.
SCALING = [
    ("fuse-loops", ".ll", (20, 4), 100),
    ("unroll-local<loop=first;count=4>", ".ll", (20, 4), 100),
    ("wmma-sched", ".mir", (2, 8), 200),
    ("wmma-sched<strategy=upstream>", ".mir", (10, 16), 100),
    ("wmma-sched<strategy=list>", ".mir", (10, 16), 100),
    ("cluster-barrier", ".s", (20, 32), 400),  # a longer loop would be out of its branch's range
]


def start_up(folder, only):
    print("| Empty file | wavepass opt, ms | xdsl-opt, ms | Ratio |\n|---|---|---|---|")
    (peer := folder / "empty.mlir").write_text("builtin.module {}\n")  # xdsl-opt refuses a file with nothing in it
    for suffix in filter(only, synthetic.BY_SUFFIX):
        (empty := folder / f"empty{suffix}").touch()
        commands = [BIN / "wavepass", "opt", empty], [BIN / "xdsl-opt", peer]
        ours, theirs = compare(21, *(partial(cpu_seconds, *command) for command in commands))
        yield row(ours / theirs <= MOST_START_UP, suffix, f"{ours * 1e3:.0f}", f"{theirs * 1e3:.0f}", ours / theirs)


def lines(folder, only):
    print("| File | Lines | Lines a second | xDSL's | Ratio |\n|---|---|---|---|---|")
    for name in REAL_KERNELS:
        run(sys.executable, BENCHMARKS / "support" / "kernels.py", "corpus", folder, name)
    paths = [folder / f"{name}{suffix}" for suffix in synthetic.BY_SUFFIX for name in REAL_KERNELS]
    peer = partial(probe, "xdsl_lines_a_second", XDSL_OPERATIONS)
    for path in (path for path in paths if only(path.name)):
        ours, theirs = compare(7, partial(probe, "wavepass_lines_a_second", path), peer)
        cells = path.name, path.read_text().count("\n"), f"{ours:,.0f}", f"{theirs:,.0f}", ours / theirs
        yield row(ours / theirs >= LEAST_SPEED_UP, *cells)

    # LLVM 22 cannot read Triton's IR, so this comparison is on generated IR.
    (large := folder / "large.ll").write_text(synthetic.llvm_ir(100, 100))
    (empty := folder / "empty.ll").touch()

    def opt_lines_a_second():
        return large.read_text().count("\n") / (cpu_seconds("opt-22", "-S", large) - cpu_seconds("opt-22", "-S", empty))

    ours, theirs = compare(5, partial(probe, "wavepass_lines_a_second", large), opt_lines_a_second)
    print(f"\nOn generated IR: {ours:,.0f} lines a second, {ours / theirs:.2f} of the {theirs:,.0f} of `opt -S`.")


def scaling(folder, only):
    print("| Pass | Ten times the | Lines | Seconds | Time ratio | Memory ratio |\n|---|---|---|---|---|---|")
    for pipeline, suffix, (functions, short), length in (case for case in SCALING if only(case[0])):
        shapes = {
            "functions": [(functions, short), (GROWTH * functions, short)],
            "block length": [(1, length), (1, GROWTH * length)],
        }
        for axis, sizes in shapes.items():
            tiny, *paths = (generate(folder, suffix, *size) for size in [(1, min(short, 8)), *sizes])
            small, large = compare(5, *(partial(probe, "pass_seconds", pipeline, tiny, path) for path in paths))
            low, high = (probe("pass_bytes", pipeline, tiny, path) for path in paths)
            for path in paths:
                assert Path(f"{path}.out").read_text() != path.read_text(), f"{pipeline} left {path.name} alone"
            counts = " to ".join(str(path.read_text().count("\n")) for path in paths)
            cells = f"`{pipeline}`", axis, counts, f"{small:.2f} to {large:.2f}", large / small, high / low
            yield row(max(large / small, high / low) <= MOST_GROWTH, *cells)


def generate(folder, suffix, functions, length):
    path = folder / f"{functions}x{length}{suffix}"
    path.write_text(synthetic.BY_SUFFIX[suffix](functions, length))
    return path


def compare(tries, first, second):
    """Measure the two back to back, `tries` times, and give the pair whose ratio is the median.

    A shared machine's speed drifts by half within seconds, so the best figures of each may come from unlike spells.
    """
    pairs = sorted(((first(), second()) for _ in range(tries)), key=lambda pair: pair[0] / pair[1])
    return pairs[tries // 2]


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def cpu_seconds(*command):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(*command)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def probe(name, *arguments):
    return float(run(sys.executable, BENCHMARKS / "support" / "probes.py", name, *map(str, arguments)))


def row(is_met, *cells):
    texts = [f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells]
    print(f"| {' | '.join(texts)}{'' if is_met else ' MISSED'} |", flush=True)
    return is_met


def main():
    parts = {"start-up": start_up, "lines": lines, "scaling": scaling}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts), help="default: all")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the files or passes whose name holds it")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"unknown part '{min(unknown)}'")
    verdicts = []
    with tempfile.TemporaryDirectory() as folder:
        # Both tools run from compiled bytecode, as they do once installed, whatever this shell says.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = folder
        for name in args.parts or parts:
            verdicts += parts[name](Path(folder), lambda text: args.only in text)
            print()
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
