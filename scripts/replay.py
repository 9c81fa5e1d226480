"""Show that a refactoring changed no output: `python scripts/replay.py REVISION [FILTER]`.

The revision and the working tree each check, explain, transform and compile the reference kernels. Every output file,
message, exit status and event must be the same, byte for byte. The revision's results are kept in `build/replay`.
"""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = ROOT / "tests" / "reference"
MODEL_ONLY = ["--disable-plugin", "toolchain"]
# The files, and the command that each is given to.
JOBS = {
    "check": ("**/*.s", ["check", *MODEL_ONLY]),
    "explain": ("corpus/[cdt]*/*.s", ["explain", "--json"]),
    "barrier": ("corpus/barrier/**/*.s", ["opt", "-p", "cluster-barrier", *MODEL_ONLY]),
    "fuse": ("corpus/fuse/*.ll", ["opt", "-p", "fuse-loops"]),
    "unroll": ("corpus/unroll/*.ll", ["opt", "-p", "unroll-local"]),
    "schedule-ir": ("corpus/[clst]*/*.ll", ["opt", "-p", "wmma-sched", *MODEL_ONLY]),
    "schedule-mir": ("corpus/[ct]*/*.mir", ["opt", "-p", "wmma-sched", *MODEL_ONLY]),
    "compile": ("corpus/[cs]*/*.ll", ["compile", "-p", "wmma-sched", "--stop-after", "asm"]),
}


def record(folder, pattern):
    """Run each job with whichever wavepass is on the path."""
    from wavepass.cli import main

    os.chdir(REFERENCE)
    for job, (files, (command, *options)) in JOBS.items():
        for path in sorted(Path().glob(files)):
            stem = Path(folder, job, path)
            if not re.search(pattern, f"{job}/{path}") or Path(f"{stem}.said").exists():
                continue
            stem.parent.mkdir(parents=True, exist_ok=True)
            outputs = ["-o", f"{stem}.out", "--log", f"{stem}.log"] if command in ("opt", "compile") else []
            with (
                contextlib.redirect_stdout(said := io.TextIOWrapper(io.BytesIO(), write_through=True)),
                contextlib.redirect_stderr(said),
            ):
                status = main([command, str(path), *options, *outputs])
            Path(f"{stem}.said").write_text(f"{said.buffer.getvalue().decode()}exit {status}\n".replace(folder, ""))


def start(tree, folder, pattern):
    sources = os.pathsep.join(map(str, [tree / "core" / "src", *tree.glob("plugins/*/src")]))
    command = [sys.executable, __file__, "--record", str(folder), pattern]
    return subprocess.Popen(command, env=os.environ | {"PYTHONPATH": sources})


def compare(revision, pattern=""):
    commit = subprocess.check_output(["git", "rev-parse", "--short", revision], cwd=ROOT, text=True).strip()
    tree, old, new = (ROOT / "build" / "replay" / name for name in (f"{commit}-tree", commit, "working"))
    if not tree.exists():
        tree.mkdir(parents=True)
        archive = subprocess.check_output(["git", "archive", commit, "core", "plugins"], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", tree], input=archive, check=True)
    shutil.rmtree(new, ignore_errors=True)
    if any([process.wait() for process in (start(tree, old, pattern), start(ROOT, new, pattern))]):  # noqa: C419
        sys.exit("a run crashed")
    names = {path.relative_to(side) for side in (old, new) for path in side.rglob("*") if path.is_file()}
    names = sorted(name for name in names if re.search(pattern, str(name.with_suffix(""))))
    different = [name for name in names if _content(old / name) != _content(new / name)]
    print(*different, f"{len(names) - len(different)} of {len(names)} files are the same as at {commit}", sep="\n")
    sys.exit(bool(different))


def _content(path):
    return path.read_bytes() if path.exists() else None


if __name__ == "__main__":
    record(*sys.argv[2:]) if sys.argv[1] == "--record" else compare(*sys.argv[1:])
