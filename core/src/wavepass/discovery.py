"""Where plugins come from: installed distributions and single files."""

import os
import re
import sys
import traceback
from collections.abc import Callable, Iterable
from functools import partial
from importlib.machinery import SourceFileLoader
from importlib.metadata import entry_points
from types import ModuleType

from wavepass.errors import UsageError, WavepassError

Source = tuple[str, Callable[[], object]]
"""A plugin's name, and a function that imports it."""


def installed() -> list[Source]:
    return [(entry.name, entry.load) for entry in sorted(entry_points(group="wavepass"), key=lambda entry: entry.name)]


def in_files(files: Iterable[str | os.PathLike[str]]) -> list[Source]:
    paths = list(dict.fromkeys(os.fspath(file) for file in files))
    for path in paths:
        if not os.path.isfile(path):
            raise UsageError(f"the plugin file '{path}' does not exist")
    return [(os.path.basename(path), partial(_import_file, path)) for path in paths]


def why_not_loaded(error: BaseException) -> str:
    """One line on a plugin's failure to load, with the place in its code."""
    if isinstance(error, WavepassError):
        return error.message
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    where = f" ({frames[0].filename}, line {frames[0].lineno})" if frames else ""
    return " ".join(f"{type(error).__name__}: {error}{where}".split())


def _import_file(path: str) -> ModuleType:
    # attrs and typing look a class's module up by name, so two files must never share one.
    module = ModuleType("wavepass_plugin" + re.sub(r"\W", "_", os.path.abspath(path).removesuffix(".py")))
    module.__file__ = os.path.abspath(path)
    sys.modules[module.__name__] = module
    # Cached bytecode would miss an edit made within a second of the last one.
    loader = SourceFileLoader(module.__name__, module.__file__)
    exec(loader.source_to_code(loader.get_data(loader.path), loader.path), vars(module))
    return module
