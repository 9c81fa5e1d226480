"""Race wmma-sched against LLVM's best strategy on generated Triton kernels: `schedules.py [SET...]`.

Prints one Markdown table for each set of `kernels.py`. The kernels are kept in build/kernels. All cycles are modelled.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
NEAR_BOUND = 1.05
ROW = re.compile(
    r"(?P<name>\S+) +(?P<ratio>[\d.]+)  cycles (?P<cycles>\d+) vs (?P<peer>\d+) \((?P<strategy>\S+)\),"
    r" bound (?P<bound>\d+); vgprs (?P<vgprs>\d+) vs (?P<stock>\d+) .* time (?P<time>[\d.]+)x(?P<loses> LOSES)?"
)


def run(script, *arguments):
    done = subprocess.run([sys.executable, HERE / script, *arguments], capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{script} failed: {done.stderr[-2000:]}")
    return done.stdout


def race(folder, strategy):
    command = shlex.join([sys.executable, "-m", "wavepass", "opt", "{}", "-p", f"wmma-sched<strategy={strategy}>"])
    *rows, summary = run("yardstick/race_mir.py", folder, "--command", command).splitlines()
    return [ROW.match(row) for row in rows], json.loads(summary)


def report(name):
    folder = HERE.parent / "build" / "kernels" / name
    run("kernels.py", name, folder)
    (best, summary), (upstream, upstream_summary) = race(folder, "best"), race(folder, "upstream")
    print(f"\n### {name}\n")
    print("| Kernel | Bound | LLVM's best | `best` | Ratio | `upstream` ratio | VGPRs (stock) | Time |")
    print("|---|---|---|---|---|---|---|---|")
    for ours, theirs in zip(best, upstream, strict=True):
        cells = [ours["name"], ours["bound"], f"{ours['peer']} ({ours['strategy']})", ours["cycles"], ours["ratio"]]
        cells.append(theirs["ratio"] + (" loses" if theirs["loses"] else ""))
        cells += [f"{ours['vgprs']} ({ours['stock']}){' loses' if ours['loses'] else ''}", ours["time"]]
        print(f"| {' | '.join(cells)} |")
    slower = (row for row in best if float(row["ratio"]) > 1.02 and int(row["cycles"]) > NEAR_BOUND * int(row["bound"]))
    print(f"\n- `best`: `{json.dumps(summary)}`\n- `upstream`: `{json.dumps(upstream_summary)}`")
    print(f"- Over 1.02 and not near the bound: {', '.join(row['name'] for row in slower) or 'none'}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=["corpus", "variants", "holdout", "awkward"])
    for name in parser.parse_args().sets:
        report(name)


if __name__ == "__main__":
    main()
