"""The part of Triton's cache key that stands for a pipeline."""

import hashlib
import os
import re
import sys
import sysconfig
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from wavepass import Pass, Registry, describe

_LARGE = 2**20
_IMPORT = re.compile(rb"(?:^|[;:])[ \t]*(?:from[ \t]+(\w+)[\w. \t]*import\b|import[ \t]+([\w., \t]+))", re.MULTILINE)
# A file that does one of these depends on something that no reading of it shows.
_HIDDEN_INPUT = re.compile(
    rb"\b(?:(?:import_module|__import__|run_path|exec|open|read_text|read_bytes|load|loadtxt|getenv)\(|environ\b|sys\.path)"
)
_LIBRARY_FOLDERS = [Path(sysconfig.get_path(name)) for name in ("purelib", "platlib")]


def fingerprint(passes: Sequence[Pass], registry: Registry, *settings: object) -> str:
    """Changes with the passes' order, options and code, with every plugin, and with the timing tables."""
    timings = [(name, target.timing) for name, target in registry.targets.items()]
    digest = hashlib.sha256(repr(([(describe(pass_), pass_) for pass_ in passes], timings, settings)).encode())
    # A pass's base classes are its code too, and the other plugins check and validate its work.
    modules = {base.__module__ for pass_ in passes for base in type(pass_).__mro__[:-1]} | {__name__}
    modules |= {each.__name__ if isinstance(each, ModuleType) else type(each).__module__ for each in registry.plugins}
    for content in _contents({name.partition(".")[0] for name in modules}):
        digest.update(hashlib.sha256(content).digest())
    return digest.hexdigest()


def _contents(packages: set[str]) -> Iterator[bytes]:
    """Every file of these top-level packages, data included, and of what they import, even if only when they run."""
    pending, seen = sorted(packages), {*packages, *sys.stdlib_module_names}
    for name in pending:
        origin, folders = _location(name)
        if name not in packages and (origin is None or _is_library(origin)):
            yield _stamp(origin) if origin else b"absent"
            if origin or not folders:
                continue
        paths = [path for folder in folders for path in sorted(folder.rglob("*"))] if folders else [origin or Path()]
        files = [path for path in paths if path.is_file() and "__pycache__" not in path.parts]
        contents = [path.read_bytes() if path.stat().st_size < _LARGE else _stamp(path) for path in files]
        code = b"\n".join(content for path, content in zip(files, contents, strict=True) if path.suffix == ".py")
        # Code that has no file, as in a notebook, could be anything, and so never matches an earlier run.
        is_unknown = not files or (not folders and _HIDDEN_INPUT.search(code))
        yield from [os.urandom(16)] if is_unknown else contents
        pending += sorted(imported := _imports(code) - seen)
        seen |= imported


def _location(name: str) -> tuple[Path | None, list[Path]]:
    """A module's file, and its folders if it is a package. Nothing is imported."""
    if module := sys.modules.get(name):
        file, folders = getattr(module, "__file__", None), getattr(module, "__path__", None)
    else:
        spec = find_spec(name)
        file, folders = (spec.origin, spec.submodule_search_locations) if spec else (None, None)
    return Path(file) if file else None, [Path(folder) for folder in folders or ()]


def _imports(code: bytes) -> set[str]:
    parts = (part for single, listed in _IMPORT.findall(code) for part in (single or listed).decode().split(","))
    return {name for part in parts if (name := "".join(part.split()[:1]).partition(".")[0]).isidentifier()}


def _is_library(path: Path) -> bool:
    return any(path.is_relative_to(folder) for folder in _LIBRARY_FOLDERS) or "site-packages" in path.parts


def _stamp(path: Path) -> bytes:
    """For a large file, or the entry of an installed library, which is written anew with each version."""
    status = path.stat() if path.exists() else None
    return f"{status.st_size} {status.st_mtime_ns}".encode() if status else b"absent"
