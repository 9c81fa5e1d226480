"""Finding plugins, and the registry of what they contribute."""

import importlib.util
import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import pluggy

from wavepass import builtin, hookspecs
from wavepass.errors import PluginError, UsageError, WavepassError
from wavepass.extensions import Command, Constraint, Format, Pass
from wavepass.targets import Target


class Registry:
    """A set of plugins. A new one holds the core's formats, targets and commands; `discover` adds what is installed."""

    def __init__(self) -> None:
        self.passes: dict[str, type[Pass]] = {}
        """By name and by alias."""
        self.constraints: dict[str, Constraint] = {}
        self.formats: dict[str, Format] = {}
        self.targets: dict[str, Target] = {}
        self.commands: dict[str, Command] = {}
        self.problems: list[str] = []
        """Why plugins were left out. The others still work."""
        self._owners: dict[tuple[str, str], str] = {}
        self._manager = pluggy.PluginManager("wavepass")
        self._manager.add_hookspecs(hookspecs)
        self.register(builtin, "core")

    @classmethod
    def discover(cls, files: Iterable[str | os.PathLike[str]] = (), disabled: Iterable[str] = ()) -> Self:
        """Load the installed plugins, in name order, then the one-file plugins in `files`."""
        registry = cls()
        loaders: list[tuple[str, Callable[[], object]]] = [
            (entry.name, entry.load) for entry in sorted(entry_points(group="wavepass"), key=lambda entry: entry.name)
        ]
        for path in map(Path, files):
            if not path.is_file():
                raise UsageError(f"the plugin file '{path}' does not exist")
            loaders.append((path.name, partial(_import_file, path)))
        blocked = {_canonical(name) for name in disabled}
        if unknown := blocked - {_canonical(name) for name, _ in loaders}:
            raise UsageError(f"unknown plugin '{min(unknown)}'; installed: {listing(name for name, _ in loaders)}")
        for name, load in loaders:
            if _canonical(name) not in blocked:
                try:
                    registry.register(load(), name)
                except (Exception, SystemExit) as error:
                    cause = error.message if isinstance(error, WavepassError) else f"{type(error).__name__}: {error}"
                    registry.problems.append(f"plugin '{name}' is not loaded: {cause}")
        return registry

    def register(self, plugin: object, name: str) -> None:
        """Add a module or object with hook implementations: all that it contributes or, on an error, nothing."""
        alone = pluggy.PluginManager("wavepass")
        alone.add_hookspecs(hookspecs)
        alone.register(plugin, name)
        alone.check_pending()
        tables: dict[str, dict[str, Any]] = {
            "passes": self.passes,
            "constraints": self.constraints,
            "formats": self.formats,
            "targets": self.targets,
            "commands": self.commands,
        }
        offered = [
            (kind, item) for kind in tables for items in getattr(alone.hook, f"wavepass_{kind}")() for item in items
        ]
        if isinstance(plugin, ModuleType) and not alone.get_hookcallers(plugin):
            offered = [("passes", item) for item in _passes_defined_in(plugin)]
        claims: dict[tuple[str, str], Any] = {}
        for kind, item in offered:
            if kind == "passes":
                _check_pass(item)
            for key in (item.name, *getattr(item, "aliases", ())):
                if owner := self._owners.get((kind, key), name if (kind, key) in claims else None):
                    raise PluginError(f"the name '{key}' is already taken by plugin '{owner}'")
                claims[kind, key] = item
        self._manager.register(plugin, name)
        for (kind, key), item in claims.items():
            tables[kind][key] = item
            self._owners[kind, key] = name

    def owner(self, kind: str, name: str) -> str:
        """The plugin that contributed `name` to the table `kind`, such as "passes"."""
        return self._owners.get((kind, name), "unregistered")

    def notify(self, hook: str, **arguments: object) -> None:
        """Call an observing hook, one plugin at a time so that a crash has a name."""
        caller = getattr(self._manager.hook, hook)
        for implementation in caller.get_hookimpls():
            others = self._manager.get_plugins() - {implementation.plugin}
            try:
                self._manager.subset_hook_caller(hook, others)(**arguments)
            except Exception as error:
                raise PluginError(f"plugin '{implementation.plugin_name}' crashed in {hook}: {error!r}") from error

    def target(self, name: str) -> Target:
        """The processor that a user asked for by name."""
        if name not in self.targets:
            raise UsageError(f"unknown processor '{name}'; known: {listing(self.targets)}")
        return self.targets[name]


def listing(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)) or "none"


def _canonical(plugin: str) -> str:
    """`wavepass-wmma-sched`, `wmma-sched` and `wmma_sched` are one plugin."""
    return plugin.replace("-", "_").removeprefix("wavepass_").removesuffix(".py")


def _import_file(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(f"wavepass_plugin_{path.stem}", path)
    if spec is None or spec.loader is None:
        raise PluginError("it is not a Python file")
    module = importlib.util.module_from_spec(spec)
    # attrs and typing look a class's module up by name.
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    return module


def _passes_defined_in(module: ModuleType) -> list[type[Pass]]:
    """A plugin without hooks contributes the passes it defines."""
    classes = [item for item in vars(module).values() if isinstance(item, type) and issubclass(item, Pass)]
    return [item for item in classes if item.__module__ == module.__name__ and item is not Pass]


def _check_pass(item: object) -> None:
    if not (isinstance(item, type) and issubclass(item, Pass)):
        raise PluginError(f"{item!r} is not a subclass of wavepass.Pass")
    for attribute in ("name", "format"):
        if not isinstance(getattr(item, attribute, None), str):
            raise PluginError(f"{item.__name__} needs a class attribute '{attribute}', without a type annotation")
