"""Every stock kernel of the corpora against NumPy, at 1, 2 and 5 trips: `corpus.py [PATTERN]`.

The run at 2 trips has a grid of several workgroups. AMD's schedule of a kernel must give the bits that stock gives.
"""

import re
import sys
import time

import emulator_kernels as kernels

import wavepass

RUNS = ((1, (1, 1, 1)), (2, (2, 2, 1)), (5, (1, 1, 1)))


def verdict(name, trips, grid):
    case = kernels.case(name, trips, grid)
    try:
        case.check(outputs := case.run(seed=trips))
        if trips == 5 and (peer := case.stock.with_suffix(".amd.s")).exists():
            assert kernels.same_bits(outputs, case.run(peer)), f"{peer.name} gives other bits"
    except (wavepass.WavepassError, AssertionError) as error:
        return " ".join(str(error).split())[:300]
    return "ok"


def main():
    failures = 0
    for name in filter(re.compile("".join(sys.argv[1:2])).search, kernels.NAMES):
        start = time.process_time()
        verdicts = [verdict(name, *run) for run in RUNS]
        failures += set(verdicts) != {"ok"}
        print(f"{name:32} {time.process_time() - start:5.1f} s ", *verdicts, sep="  ", flush=True)
    return failures > 0


if __name__ == "__main__":
    sys.exit(main())
