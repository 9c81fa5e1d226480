"""Python imports this at start-up in each process below `wavepass exec`, which puts this folder on `PYTHONPATH`.

It only waits for Triton to be imported. It must run on any Python 3, and import nothing but the standard library. The
folder stays on `sys.path`, from which Inductor makes its workers' `PYTHONPATH`.
"""

from __future__ import annotations

import os
import sys
from _thread import get_ident
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any


class _Watcher:
    """A finder that finds nothing itself, and starts wavepass once Triton has been imported."""

    def __init__(self, settings: str) -> None:
        self.settings = settings
        # A program may ask PyTorch for a GPU before it imports Triton.
        self.triggers = ("triton",) if '"emulate": null' in settings else ("triton", "torch")
        self.importing: list[int] = []
        """A thread for each watched import that is under way."""
        self.has_started = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        # wavepass's own modules import Triton too, and cannot be used until they are complete.
        if self.has_started or not (name in self.triggers or name.startswith("wavepass")):
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _Loader(spec.loader, self)  # type: ignore[assignment]
                return spec
        return None

    def start_if_due(self) -> None:
        if self.has_started or get_ident() in self.importing or not any(map(sys.modules.get, self.triggers)):
            return
        self.has_started = True
        try:
            from wavepass_toolchain.exec.process import start

            start(self.settings)
        except Exception as error:
            # Programs take an ImportError to mean that Triton is absent, and would go on without wavepass.
            cause = getattr(error, "message", error)
            raise SystemExit(f"wavepass: error: exec cannot start in {sys.executable}: {cause}") from error


class _Loader:
    def __init__(self, loader: Any, watcher: _Watcher) -> None:
        self._loader, self._watcher = loader, watcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._loader
        if module.__spec__:
            module.__spec__.loader = self._loader
        self._watcher.importing.append(get_ident())
        try:
            self._loader.exec_module(module)
        finally:
            self._watcher.importing.remove(get_ident())
        self._watcher.start_if_due()


def _run_the_next_sitecustomize() -> None:
    """The one that this file hides takes its place in `sys.modules`."""
    here = os.path.dirname(os.path.realpath(__file__))
    spec = PathFinder.find_spec("sitecustomize", [each for each in sys.path if os.path.realpath(each) != here])
    if spec is not None and spec.loader is not None:
        from importlib.util import module_from_spec

        module = sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    if "WAVEPASS_EXEC" in os.environ:
        sys.meta_path.insert(0, _Watcher(os.environ["WAVEPASS_EXEC"]))
    _run_the_next_sitecustomize()
