"""How well `LdsBarriers` does: `lds_mutants.py [mutants] [speed] [growth] [model] [--only REGEX]`.

mutants  Delete, and weaken by one, the last wait on each counter above each barrier of the corpus kernels. A mutant
         matters if the emulator, which shares no logic with the check, stops at a race or at a use before its wait.
speed    The check's CPU time over that of Triton's code generator, on each corpus kernel.
growth   Its time and memory on ten times the lines, and on ten times the branches.
model    Random kernels against the brute-force model of the tests.

The exit status is 1 if a target is missed.
"""

import argparse
import re
import statistics
import sys
import time
import tracemalloc
from collections import Counter

import emulator_kernels
import lds_kernels
import lds_model

import wavepass
from wavepass_emulator import ExecutionError
from wavepass_hazards import waits

LEAST_REPORTED, MOST_TIME, MOST_GROWTH = 0.98, 0.5, 13
TRIPS = (3, 1, 2, 5)
MODEL_KERNELS = 2000


def mutants(only):
    tally = Counter()
    for name in filter(only, emulator_kernels.NAMES):
        cases = [emulator_kernels.case(name, trips) for trips in TRIPS]
        for line, change, text in lds_kernels.weakened(cases[0].stock.read_text()):
            module = wavepass.parse(text, "asm")
            said = min((each.severity for each in lds_kernels.findings(module)), default="silent")
            # More trip counts are tried only to confirm a report.
            fault = next(
                filter(None, (fault_of(case, module) for case in cases[: 2 if said == "silent" else None])), ""
            )
            kind = "harmless" if not fault else "LDS race" if "LDS address" in fault else "register"
            tally[kind, said] += 1
            if kind == "register" and not lds_kernels.findings(module, waits.check):
                print(f"{name}:{line}: {change}: WaitCounts is silent; {fault}", flush=True)
                tally["unreported", ""] += 1
            if (kind, said == "silent") in (("LDS race", True), ("harmless", False)):
                print(f"{name}:{line}: {change}: {said}; {fault or 'the emulator finds no fault'}", flush=True)
    print("| The emulator finds | error | warning | silent |\n|---|---|---|---|")
    for kind in ("LDS race", "register", "harmless"):
        print(f"| {kind} | {tally[kind, 'error']} | {tally[kind, 'warning']} | {tally[kind, 'silent']} |")
    print(f"Registers are for WaitCounts, which misses {tally['unreported', '']} of those")
    races = sum(count for (kind, _), count in tally.items() if kind == "LDS race")
    return tally["LDS race", "silent"] <= (1 - LEAST_REPORTED) * races


def fault_of(case, module):
    try:
        case.run(module)
    except ExecutionError as error:
        return str(error)
    return ""


def speed(only):
    import triton_codegen

    ratios = {}
    for name in filter(only, emulator_kernels.NAMES):
        path, cpu = emulator_kernels.ROWS[name]["path"], emulator_kernels.ROWS[name]["target"]
        theirs = seconds(triton_codegen.from_ir, path.with_suffix(".ll").read_text(), cpu, None, False)
        ratios[name] = min(seconds(lds_kernels.findings, wavepass.load(path)) for _ in range(3)) / theirs
    worst = max(ratios, key=ratios.get)
    print(f"Over the code generator's time: median {statistics.median(ratios.values()):.2f}, ", end="")
    print(f"at most {ratios[worst]:.2f} ({worst})")
    return ratios[worst] <= MOST_TIME


def growth(_):
    print("| Ten times the | Lines | Seconds | Time ratio | Memory ratio |\n|---|---|---|---|---|")
    ratios = []
    for axis, stages in (("lines", 60), ("branches", 30), ("loops", 10)):
        texts = [lds_kernels.long_kernel(axis, count) for count in (stages, 10 * stages)]
        times = [min(seconds(lds_kernels.findings, wavepass.parse(text, "asm")) for _ in range(3)) for text in texts]
        small, large = map(peak_bytes, texts)
        ratios += [times[1] / times[0], large / small]
        print(f"| {axis} | {len(texts[1].splitlines())} | {times[1]:.2f} | {ratios[-2]:.1f} | {ratios[-1]:.1f} |")
    return max(ratios) <= MOST_GROWTH


def model(_):
    tally = Counter()
    for seed in range(MODEL_KERNELS):
        kernel = lds_kernels.random_kernel(seed)
        tally[bool(lds_model.races(kernel)), bool(lds_kernels.findings(lds_kernels.assembly(kernel)))] += 1
    racing, clean = (tally[has_race, True] + tally[has_race, False] for has_race in (True, False))
    print(f"Reported: {tally[True, True]} of {racing} kernels with a race, {tally[False, True]} of {clean} without")
    return tally[True, True] >= LEAST_REPORTED * racing and not tally[False, True]


def seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def peak_bytes(text):
    module = wavepass.parse(text, "asm")
    tracemalloc.start()
    lds_kernels.findings(module)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    parts = {part.__name__: part for part in (mutants, speed, growth, model)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--only", type=re.compile, default="")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    results = [parts[name](arguments.only.search) for name in arguments.parts or parts]
    return not all(results)


if __name__ == "__main__":
    sys.exit(main())
