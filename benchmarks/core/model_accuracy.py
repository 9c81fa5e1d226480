"""How near the timing simulator is to published traces and to AMD's simulator. Prints two Markdown tables."""

import csv
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import amd_sim
import attrs

import wavepass
from wavepass import asm

CORPUS = Path(__file__).parents[2] / "tests" / "reference" / "corpus"
REGISTRY = wavepass.Registry.discover()


def estimate(text):
    module = wavepass.parse(text, "asm", registry=REGISTRY)
    return asm.estimate(next(module.functions), REGISTRY.target(module.cpu).timing)


def against_hardware():
    print("| Loop | Published cycles | Modelled | Error |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            [sys.executable, CORPUS / "measured/check.py", "--write", folder], check=True, capture_output=True
        )
        for row in csv.DictReader((CORPUS / "measured/index.tsv").read_text().splitlines(), delimiter="\t"):
            if row["kind"] in ("loop", "attention"):
                module = wavepass.load(Path(folder, f"{row['name']}.s"), registry=REGISTRY)
                profile = asm.profile_of(next(module.functions), REGISTRY.target(module.cpu))
                waves = int(row["waves"])
                resident = attrs.evolve(profile.occupancy, waves=waves, waves_of_workgroup=waves // int(row["groups"]))
                ours = profile.matrix_trips[0].run(resident)
                theirs = 100 * ours.bound / float(row["mfma_efficiency"])
                print(f"| {row['name']} | {theirs:.0f} | {ours.cycles:.0f} | {ours.cycles / theirs - 1:+.1%} |")


def against_amds_simulator():
    generator, errors = amd_sim.Generator("triton", []), {False: [], True: []}
    for path in sorted(CORPUS.glob("triton/*_gfx1250.ll")):
        for strategy in amd_sim.STRATEGIES if "amdgcn.wmma" in (ir := path.read_text()) else ():
            text = generator.from_ir(amd_sim.with_strategy(ir, strategy))
            errors["s_wait_asynccnt" in text].append(abs(estimate(text).cycles / amd_sim.read_report(text).cycles - 1))
    print("\n| gfx1250 schedules | Count | Median error | Worst |\n|---|---|---|---|")
    for name, found in {"All": errors[False] + errors[True], "Without `s_wait_asynccnt`": errors[False]}.items():
        print(f"| {name} | {len(found)} | {statistics.median(found):.1%} | {max(found):.1%} |")


if __name__ == "__main__":
    against_hardware()
    against_amds_simulator()
