"""Delete or weaken each wait and nop that LLVM inserted: `deletions.py [--sample N] [--seeds N] [--list]`.

The kernels are the corpus as Triton built it, the same as LLVM 22 builds it, and generated ones. A change that is not
reported is set aside if LLVM 22 does not undo it either, or if the text or a separate model shows that it guards no
register. All others count as missed. The exit status is 1 if fewer than 98% of those deletions are reported.
"""

import argparse
import random
import re
import sys
from collections import Counter

import hazard_kernels
import hazard_oracle as oracle
from judges import corpus, reference

LEAST_REPORTED = 0.98


def kernels(seeds):
    for folder in ("triton", "cdna", "library"):
        for path in corpus(f"{folder}/*[0-9].s"):
            yield "corpus", path, oracle.Kernel(reference(path).read_text())
    for path in corpus("triton/*.llvm22.ll"):
        # In expert mode LLVM 22 leaves the operands of asynchronous loads unguarded, which would hide other findings.
        ir = reference(path).read_text().replace('"amdgpu-expert-scheduling-mode"="true"', "")
        yield "corpus, LLVM 22", path, oracle.Compiled(ir, re.search(r"gfx\d+", path)[0])
    for cpu in hazard_kernels.CPUS:
        for seed in range(seeds):
            flags = ["-amdgpu-expert-scheduling-mode"] if cpu.startswith("gfx12") and seed % 3 == 2 else []
            yield "generated", f"{cpu} seed {seed}", oracle.Compiled(hazard_kernels.kernel(seed, cpu), cpu, *flags)


def outcome(kernel, mutant):
    if verdict := kernel.verdict(mutant):
        return verdict
    if purpose := oracle.purpose(kernel, mutant):
        return f"set aside: {purpose}"
    if isinstance(kernel, oracle.Compiled) and not kernel.matters(mutant):
        return "set aside: LLVM does not undo it"
    return "missed: " + " ".join(re.findall(r"[sv]_nop|[a-z]+cnt(?<!waitcnt)|(?<=depctr_)\w+", mutant.old))


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sample", type=int, default=sys.maxsize, help="the most changes to one kernel")
    parser.add_argument("--seeds", type=int, default=15, help="generated kernels for each processor")
    parser.add_argument("--list", action="store_true", help="print each change that is not reported")
    args = parser.parse_args()
    counts = {"deleted": Counter(), "weakened": Counter()}
    for group, name, kernel in kernels(args.seeds):
        mutants = list(oracle.mutants(kernel.text))
        for mutant in random.Random(0).sample(mutants, min(args.sample, len(mutants))):
            result = outcome(kernel, mutant)
            counts["weakened" if mutant.new else "deleted"][result] += 1
            if args.list and ":" in result:
                print(f"{group}: {name}:{mutant.index + 1}: {mutant.old} -> {mutant.new}: {result}", flush=True)
    shares = {}
    for change, results in counts.items():
        reported = results["error"] + results["warning"]
        shares[change] = reported / sum(count for result, count in results.items() if "aside" not in result)
        print(f"{change}: {results.total()}, and {shares[change]:.1%} of those that matter are reported")
        for result, count in sorted(results.items()):
            print(f"{count:8}  {result}")
    return int(shares["deleted"] < LEAST_REPORTED)


if __name__ == "__main__":
    sys.exit(main())
