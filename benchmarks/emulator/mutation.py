"""Remove or weaken each wait and barrier of each GEMM's main loop in turn: `mutation.py [PATTERN]`.

A mutant that still gives stock's bits must be one that the kernel does not need. `wavepass check`, which shares no
logic with the emulator, is the judge of that: a survivor in which it finds an error is a miss.
"""

import re
import sys

import emulator_kernels as kernels
import emulator_mutants

import wavepass

# Enough for a loop that prefetches three tiles to come round to its first buffer.
TRIPS = 5


def errors(text):
    return [each for each in wavepass.check(wavepass.parse(text, "asm")) if each.severity == "error"]


def main():
    misses = 0
    for name in filter(re.compile("".join(sys.argv[1:2]) or "gemm|ring|quadrant|mxfp4|tdm").search, kernels.NAMES):
        case = kernels.case(name, TRIPS)
        stock, mutants = case.run(), list(emulator_mutants.mutants(case.stock))
        survivors = [mutant for mutant in mutants if not emulator_mutants.failure(case, mutant, stock)]
        missed = [(mutant, found[0]) for mutant in survivors if (found := errors(mutant.text))]
        failed, spare = len(mutants) - len(survivors), len(survivors) - len(missed)
        counts = f"{failed:4} fail {spare:4} pass check too {len(missed):3} missed"
        print(f"{name:32}{len(mutants):4} mutants {counts}", flush=True)
        for mutant, error in missed:
            print(f"    {mutant}: {error.message}", flush=True)
        misses += len(missed)
    return misses > 0


if __name__ == "__main__":
    sys.exit(main())
