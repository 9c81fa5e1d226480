"""Whether scheduled kernels give stock's bits, at 1, 2 and 5 trips.

emulator_schedules.py [-k PATTERN] [-p PIPELINE]    compile each matrix kernel of the corpora, and run it
emulator_schedules.py FILE.s ...                    run ready-made builds, whose names start with a corpus kernel's
"""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import emulator_kernels as kernels

import wavepass

TRIPS = (1, 2, 5)


def compile_kernel(name, pipeline, folder):
    row, output = kernels.ROWS[name], Path(folder, f"{name}.s")
    options = ["-p", pipeline, "--mcpu", row["target"], "--lds-bytes", row["shared"], "--stop-after", "asm"]
    source = row["path"].with_suffix(".ll")
    subprocess.run([sys.executable, "-m", "wavepass", "compile", source, *options, "-o", output], check=True)
    return output


def code_of(path):
    blocks = (block for function in wavepass.load(path).functions for block in function.blocks)
    return [(each.opcode, each.arguments) for block in blocks for each in block.instructions]


def compare(name, path):
    """Print the verdict, and return whether the build is right."""
    for trips in TRIPS:
        case = kernels.case(name, trips)
        try:
            if not kernels.same_bits(case.run(), outputs := case.run(path, seed=trips)):
                case.check(outputs)
                raise AssertionError("other bits than stock's, though close to NumPy")
        except (wavepass.WavepassError, AssertionError) as error:
            print(f"{name:32} WRONG at {trips} trips: {' '.join(str(error).split())[:300]}", flush=True)
            return False
    print(f"{name:32} same bits{' (the code is stock)' * (code_of(path) == code_of(case.stock))}", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("-k", default="", metavar="PATTERN", help="only kernels whose names match")
    parser.add_argument("-p", default="wmma-sched", metavar="PIPELINE")
    args = parser.parse_args()
    verdicts = []
    for path in args.files:
        if not (names := [name for name in kernels.NAMES if path.name.startswith(name)]):
            parser.error(f"{path.name} does not start with the name of a corpus kernel")
        verdicts.append(compare(names[0], path))
    with tempfile.TemporaryDirectory() as folder:
        for name in [] if args.files else filter(re.compile(args.k).search, kernels.MATRIX_NAMES):
            verdicts.append(compare(name, compile_kernel(name, args.p, folder)))
    print(f"{sum(verdicts)} of {len(verdicts)} give stock's bits")
    return not all(verdicts)


if __name__ == "__main__":
    sys.exit(main())
