"""The outside judges of the test suite: LLVM 22, Triton's LLVM, the oracles and the reference corpus."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from wavepass.testing import require_tool

ROOT = Path(__file__).parents[2]
REFERENCE = ROOT / "tests" / "reference"
YARDSTICK = ROOT / "benchmarks" / "yardstick"
# LLVM's own tests of the upstream changes are not ours to ship. See tests/reference/README.md.
UPSTREAM = Path(os.environ.get("WAVEPASS_UPSTREAM_TESTS", ROOT.parent / "shared" / "corpus" / "upstream"))


def reference(path):
    """A file or folder of tests/reference, or one of LLVM's own tests, without which the running test skips."""
    folder, _, name = str(path).rpartition("/")
    if folder != "corpus/upstream":
        return REFERENCE / path
    if not (UPSTREAM / name).exists():
        pytest.skip(f"LLVM's {name} is not in WAVEPASS_UPSTREAM_TESTS")
    return UPSTREAM / name


def corpus(pattern):
    """Corpus paths to parametrise over; pass each to `reference`."""
    paths = sorted(str(path.relative_to(REFERENCE)) for path in REFERENCE.glob(f"corpus/{pattern}"))
    if pattern.startswith("upstream/"):
        paths = sorted(f"corpus/upstream/{path.name}" for path in UPSTREAM.glob(Path(pattern).name))
    assert paths or pattern.startswith("upstream/"), f"no corpus file matches {pattern}"
    return paths or [f"corpus/{pattern}"]


def execute(*command, stdin=None, timeout=300, **options):
    words = [str(word) for word in command]
    return subprocess.run(words, input=stdin, capture_output=True, text=True, timeout=timeout, check=False, **options)


def succeed(*command, **options):
    """Run a command that must succeed, and return what it printed."""
    done = execute(*command, **options)
    assert done.returncode == 0, f"{' '.join(map(str, command))}\n{done.stdout[-1000:]}\n{done.stderr[-3000:]}"
    return done.stdout


def llvm(tool, *arguments, **options):
    """Run one of LLVM 22's tools, such as llc, opt, llvm-mc or clang."""
    return succeed(require_tool(f"{tool}-22"), *arguments, **options)


def oracle(name, *arguments, **options):
    """Run a script of the yardstick."""
    return succeed(sys.executable, YARDSTICK / name, *arguments, **options)


def wavepass(*arguments, **options):
    """Run the command line, whatever its exit status."""
    return execute(sys.executable, "-m", "wavepass", *arguments, **options)
