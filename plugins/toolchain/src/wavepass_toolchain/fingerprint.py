"""The part of Triton's cache key that stands for a pipeline."""

import hashlib
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from wavepass import Pass, Registry, describe

_LARGE = 2**20


def fingerprint(passes: Sequence[Pass], registry: Registry, *settings: object) -> str:
    """Changes with the passes' order, options and code, with wavepass's own code, and with the timing tables."""
    timings = [(name, target.timing) for name, target in registry.targets.items()]
    digest = hashlib.sha256(repr(([(describe(pass_), pass_) for pass_ in passes], timings, settings)).encode())
    # A pass's base classes are its code too. `Pass` is one of them, which brings in the core.
    modules = {base.__module__ for pass_ in passes for base in type(pass_).__mro__[:-1]} | {__name__}
    for package in sorted({name.partition(".")[0] for name in modules}):
        for content in _contents(package):
            digest.update(hashlib.sha256(content).digest())
    return digest.hexdigest()


def _contents(name: str) -> Iterable[bytes]:
    """Every file of a top-level package, data included, since a pass imports its heavy parts only when it runs."""
    module = sys.modules.get(name)
    if folders := getattr(module, "__path__", None):
        paths = [path for folder in folders for path in sorted(Path(folder).rglob("*"))]
    else:
        paths = [Path(getattr(module, "__file__", None) or "")]
    files = [path for path in paths if path.is_file() and "__pycache__" not in path.parts]
    # Code that has no file, as in a notebook, could be anything, and so never matches an earlier run.
    return map(_content, files) if files else [os.urandom(16)]


def _content(path: Path) -> bytes:
    """A pass may live in a package that also holds large libraries, and their size and date will do."""
    status = path.stat()
    return path.read_bytes() if status.st_size < _LARGE else f"{status.st_size} {status.st_mtime_ns}".encode()
