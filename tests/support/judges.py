"""The outside judges of the test suite: LLVM 22, Triton's LLVM, the oracles and the reference corpus."""

import subprocess
import sys
from pathlib import Path

from wavepass.testing import require_tool, unavailable

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared"
YARDSTICK = ROOT / "benchmarks" / "yardstick"


def shared(path):
    """A file or folder of the reference material, which a user's checkout does not have."""
    if not (SHARED / path).exists():
        unavailable(f"../shared/{path}")
    return SHARED / path


def corpus(pattern):
    """Corpus paths to parametrise over; pass each to `shared`. Without the corpus, one that skips or fails."""
    return sorted(str(path.relative_to(SHARED)) for path in SHARED.glob(f"corpus/{pattern}")) or [f"corpus/{pattern}"]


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
    """Run a script of the yardstick or, failing that, of the reference material."""
    script = YARDSTICK / name if (YARDSTICK / name).exists() else shared(f"tools/{name}")
    return succeed(sys.executable, script, *arguments, **options)


def wavepass(*arguments, **options):
    """Run the command line, whatever its exit status."""
    return execute(sys.executable, "-m", "wavepass", *arguments, **options)
