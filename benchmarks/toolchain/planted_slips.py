"""Does validation catch a wrong schedule? `planted_slips.py [--each N] [KERNEL...]`.

Slips are planted in the scheduled IR of the serving kernels. One changes a result if the build stores other bits than
stock, or fails, with the arguments in INDEX.tsv. Validation sees neither those arguments nor the slip. The exit status
is 1 if it catches fewer than 98% of those.
"""

import argparse
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import serving
import slips

import wavepass
import wavepass.cli
from wavepass_emulator import ExecutionError

TARGET = 0.98


def compiled(kernel, ir, *options):
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "kernel.ll"), Path(folder, "output")
        source.write_text(ir)
        status = wavepass.cli.main(
            ["compile", str(source), *kernel.options, "--no-verify", "-o", str(output), *options]
        )
        return None if status else output.read_text()


def outcomes(kernel, each):
    """The kind of each slip, whether it changes a result, and whether it is caught."""
    registry, source = wavepass.Registry.discover(), kernel.ir.read_text()
    scheduled, expected = (
        compiled(kernel, source, "-p", "wmma-sched", "--stop-after", "ll"),
        kernel.results(kernel.stock),
    )
    known = {"reference": wavepass.parse(kernel.stock, "asm"), "ir": wavepass.parse(source, "ll")}
    known |= {"kernel": next(known["ir"].functions).name, "facts": {"lds_bytes": kernel.lds_bytes}}
    for kind, found in slips.slips(scheduled).items():
        for slip in random.Random(0).sample(found, min(each, len(found))):
            if (assembly := compiled(kernel, slips.planted(scheduled, slip), "--stop-after", "asm")) is None:
                continue
            try:
                is_wrong = kernel.results(assembly) != expected
            except ExecutionError:
                is_wrong = True
            comparison = wavepass.Comparison(changed=wavepass.parse(assembly, "asm"), **known)
            is_caught = registry.ask("wavepass_validate", comparison=comparison, registry=registry).outcome != "same"
            if is_wrong and not is_caught:
                print(f"missed in {kernel.name}, line {slip[0] + 1}: {slip[1].strip()[:150]}", flush=True)
            yield kind, is_wrong, is_caught


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("kernels", nargs="*", default=list(serving.INDEX))
    parser.add_argument("--each", type=int, default=6, help="slips of each kind in each kernel")
    args = parser.parse_args()
    counts = Counter(outcome for name in args.kernels for outcome in outcomes(serving.Kernel(name), args.each))
    print("| Slip | Planted | Change a result | Caught of those | Caught of the others |\n|---|---|---|---|---|")
    for kind in dict.fromkeys(kind for kind, _, _ in counts):
        caught, wrong = counts[kind, True, True], counts[kind, True, True] + counts[kind, True, False]
        total = sum(count for key, count in counts.items() if key[0] == kind)
        print(f"| {kind} | {total} | {wrong} | {caught} | {counts[kind, False, True]} |")
    wrong = [is_caught for (_, is_wrong, is_caught) in counts.elements() if is_wrong]
    print(f"\nCaught: {sum(wrong)} of {len(wrong)}, {sum(wrong) / len(wrong):.1%}")
    return int(sum(wrong) < TARGET * len(wrong))


if __name__ == "__main__":
    sys.exit(main())
