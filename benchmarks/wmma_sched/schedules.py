"""Race wmma-sched against stock Triton and the best peer: `schedules.py [--effort E] [RACE...]`.

Prints a Markdown table for each race, and then the figures by chip. Generated kernels are kept in build/kernels. A
race named `mir-SET` is one wave's, for `wavepass opt` on gfx1250 MIR. All cycles are modelled.
"""

import argparse
import csv
import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import wavepass
from wavepass import asm
from wavepass.ir import ControlFlow, Loops

BENCHMARKS = Path(__file__).parents[1]
CORPUS = BENCHMARKS.parent / "tests" / "reference" / "corpus"
WAVEPASS = shlex.join([sys.executable, "-m", "wavepass"])
YARDSTICK_RACES = {"serving": "", "cdna": "gfx9", "library": "", "triton": "gfx1250"}
DEFAULT_RACES = [*YARDSTICK_RACES, "others", "unseen", "other-serving", "unseen-serving", "mir-corpus", "mir-holdout"]
FAR_FROM_FLOOR, AT_FLOOR = 1.2, 1.03
ROW = re.compile(
    r"(?P<name>\S+) +ratio (?P<ratio>\S+) stock (?P<stock>\S+) lone (?P<lone>\S+) busy \S+ over \S+ "
    r"time (?P<time>\S+).*"
    r"\| (?P<cycles>\d+) vs (?P<best>\d+) \((?P<peer>\S+)\).* waves (?P<waves>\d+ vs \d+);(?P<notes>.*)"
)


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{shlex.join(map(str, command))} failed: {done.stderr[-2000:]}")
    return done.stdout


def generated(name):
    folder = BENCHMARKS.parent / "build" / "kernels" / name
    script, *arguments = ["serving_kernels.py"] if name.endswith("-serving") else ["kernels.py", name]
    run(sys.executable, BENCHMARKS / "support" / script, *arguments, folder)
    return folder


def binding(path, lds_bytes):
    """The floor of the hot loop, and where its matrix pipe's idle cycles go if it is far above that."""
    module = wavepass.load(path)
    function, target = next(module.functions), wavepass.Registry.discover().target(module.cpu)
    trip = asm.Trip.of(asm.hot_loop(Loops(ControlFlow.of(function))), target.timing)
    result = trip.run(asm.occupancy(function, target, lds_bytes))
    causes = ", ".join(f"{cause.value} {cycles:.0f}" for cause, cycles in list(result.idle.items())[:3])
    return result.floor, causes if result.cycles > FAR_FROM_FLOOR * result.floor else ""


def race(name, effort):
    folder = CORPUS / name if name in YARDSTICK_RACES else generated(name)
    index = {
        row["name"]: row for row in csv.DictReader((folder / "INDEX.tsv").read_text().splitlines(), delimiter="\t")
    }
    compiler = f"{WAVEPASS} compile {{ir}} -p 'wmma-sched<effort={effort}>' --mcpu {{target}} --lds-bytes {{lds}}"
    options = ["--only", YARDSTICK_RACES.get(name, ""), "--command", compiler, *["--simulate"] * (name == "triton")]
    *lines, summary = run(sys.executable, BENCHMARKS / "yardstick" / "race.py", folder, *options).splitlines()
    print(f"\n### {name}\n\n| Kernel | Cycles | Floor | To stock | To the best peer | Lone | Waves | Time | Idle |")
    print("|---" * 9 + "|")
    for row in (ROW.match(line).groupdict() for line in lines):
        kernel = index[row["name"]]
        command = compiler.format(ir=folder / f"{row['name']}.ll", target=kernel["target"], lds=kernel["shared"])
        with tempfile.NamedTemporaryFile("w", suffix=".s") as file:
            Path(file.name).write_text(run(*shlex.split(command), "--stop-after", "asm"))
            floor, idle = binding(file.name, int(kernel["shared"]))
        stock = row["stock"] + " (more scratch, or slower)" * ("LOSES" in row["notes"])
        cells = [row["name"], row["cycles"], floor, stock, f"{row['ratio']} ({row['peer']})", row["lone"]]
        print(f"| {' | '.join(map(str, [*cells, row['waves'], row['time'], idle]))} |")
        yield row | {"chip": kernel["target"], "has_room": int(row["best"]) > AT_FLOOR * floor}
    print(f"\n`{summary}`", flush=True)


def race_mir(name, effort):
    print(f"\n### MIR: {name}\n")
    for strategy in ("best", "upstream"):
        command = f"{WAVEPASS} opt {{}} -p 'wmma-sched<strategy={strategy};effort={effort}>'"
        output = run(sys.executable, BENCHMARKS / "yardstick" / "race_mir.py", generated(name), "--command", command)
        print(f"- `{strategy}`: `{json.dumps(json.loads(output.splitlines()[-1]))}`", flush=True)


def by_chip(rows):
    print("\n| Chip | Kernels | To stock | To the best peer | Where that has room | Worst to stock, to peer | Time |")
    print("|---" * 7 + "|")
    for chip in sorted({row["chip"] for row in rows}):
        own = [row for row in rows if row["chip"] == chip]
        stock, ratio, time = ([float(row[key]) for row in own] for key in ("stock", "ratio", "time"))
        roomy = [float(row["ratio"]) for row in own if row["has_room"]]
        means = [f"{geometric_mean(each):.2f}" if each else "" for each in (stock, ratio, roomy)]
        print(f"| {chip} | {len(own)} | {' | '.join(means)} | {max(stock):.2f}, {max(ratio):.2f} | {max(time):.1f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="*", default=DEFAULT_RACES)
    parser.add_argument("--effort", default="normal")
    args = parser.parse_args()
    rows = []
    for name in args.races:
        if name.startswith("mir-"):
            race_mir(name.removeprefix("mir-"), args.effort)
        else:
            rows += race(name, args.effort)
    by_chip(rows)


if __name__ == "__main__":
    main()
