"""Where plugins come from: installed distributions and single files."""

import importlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial, reduce
from importlib.machinery import SourceFileLoader
from types import ModuleType

from wavepass.errors import UsageError, WavepassError

Source = tuple[str, Callable[[], object]]
"""A plugin's name, and a function that imports it."""


def installed() -> list[Source]:
    """The entry points of the group `wavepass`, in name order.

    `importlib.metadata` gives the same answer, but importing and asking it would add half to the start-up time.
    """
    entries = []
    for text in _entry_point_files():
        for line in text.partition("[wavepass]\n")[2].partition("\n[")[0].splitlines():
            name, has_target, target = line.partition("=")
            if has_target:
                entries.append((name.strip(), target.partition("[")[0].strip()))
    return [(name, partial(_import_entry, target)) for name, target in sorted(entries)]


def in_files(files: Iterable[str | os.PathLike[str]]) -> list[Source]:
    paths = list(dict.fromkeys(os.fspath(file) for file in files))
    for path in paths:
        if not os.path.isfile(path):
            raise UsageError(f"the plugin file '{path}' does not exist")
    return [(os.path.basename(path), partial(_import_file, path)) for path in paths]


def why_not_loaded(error: BaseException) -> str:
    """One line on a plugin's failure to load, with the place in its code."""
    import traceback

    if isinstance(error, WavepassError):
        return error.message
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    where = f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
    return " ".join(f"{type(error).__name__}: {error}{where}".split())


def _entry_point_files() -> Iterator[str]:
    seen = set()
    for folder in sys.path:
        try:
            names = os.listdir(folder or ".")
        except OSError:
            continue
        for name in names:
            if not name.endswith((".dist-info", ".egg-info")):
                continue
            # As with imports, a distribution hides any copy of itself later on the path.
            distribution = name.rpartition(".")[0].partition("-")[0].lower()
            path = os.path.join(folder, name, "entry_points.txt")
            if distribution not in seen and os.access(path, os.R_OK):
                with open(path, encoding="utf-8", errors="replace") as stream:
                    yield stream.read()
            seen.add(distribution)


def _import_entry(target: str) -> object:
    module, _, attributes = target.partition(":")
    return reduce(getattr, attributes.replace(".", " ").split(), importlib.import_module(module.strip()))


def _import_file(path: str) -> ModuleType:
    # attrs and typing look a class's module up by name, so two files must never share one.
    module = ModuleType("wavepass_plugin" + re.sub(r"\W", "_", os.path.abspath(path).removesuffix(".py")))
    module.__file__ = os.path.abspath(path)
    sys.modules[module.__name__] = module
    # Cached bytecode would miss an edit made within a second of the last one.
    loader = SourceFileLoader(module.__name__, module.__file__)
    exec(loader.source_to_code(loader.get_data(loader.path), loader.path), vars(module))
    return module
