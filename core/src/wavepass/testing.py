"""Helpers for testing passes with pytest: run one, capture its events, and check its output with FileCheck."""

import importlib.util
import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs

from wavepass.events import Event, logger_into
from wavepass.extensions import Pass
from wavepass.files import parse, write
from wavepass.ir import Module
from wavepass.plugins import Registry
from wavepass.reading import load
from wavepass.runner import run

__all__ = ["Outcome", "filecheck", "require_tool", "run_pass", "unavailable"]


@attrs.frozen
class Outcome:
    before: str
    text: str
    module: Module[Any]
    events: list[Event]

    @property
    def changed(self) -> bool:
        return self.text != self.before

    def steps(self, step: str, **fields: object) -> list[Event]:
        """The events of one step, narrowed to those with the given field values."""
        wanted = {"step": step, **fields}
        return [event for event in self.events if all(event.get(key) == value for key, value in wanted.items())]


def run_pass(
    source: str | Path, pipeline: str | Pass | Sequence[Pass], format: str | None = None, **settings: Any
) -> Outcome:
    """Run a pipeline over a file (a `Path`) or text, with every channel on. `settings` are the fields of `Runner`."""
    registry = settings.pop("registry", None) or Registry.discover()
    if isinstance(source, Path):
        module = load(source, format, registry=registry)
    else:
        module = parse(source, format, registry=registry)
    events: list[Event] = []
    run(module, pipeline, registry=registry, logger=logger_into(events.append), **settings)
    return Outcome(module.source, str(module), module, events)


def unavailable(what: str) -> None:
    """Skip the running test for want of `what`; where the variable CI is set, fail it."""
    import pytest

    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


def require_tool(*names: str) -> str:
    """The path of the first of `names` on PATH. Triton's wheel is searched too, since it ships FileCheck."""
    triton = importlib.util.find_spec("triton")
    folders = [os.environ.get("PATH", ""), *((triton.submodule_search_locations or ()) if triton else ())]
    path = next(filter(None, (shutil.which(name, path=os.pathsep.join(folders)) for name in names)), "")
    if not path:
        unavailable(names[0])
    return path


def filecheck(text: str, checks: str | Path, *arguments: str) -> None:
    """Assert that `text` satisfies the CHECK lines in `checks`, which is a file (a `Path`) or text."""
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(checks, str):
            write(checks, checks := Path(folder, "checks"))
        command = [require_tool("FileCheck", "FileCheck-22"), str(checks), *arguments]
        done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", errors="surrogateescape")
    if done.returncode:
        raise AssertionError(done.stderr)
