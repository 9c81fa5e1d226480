"""The registry of what plugins contribute."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType
from typing import Any, Self

import attrs
import pluggy

from wavepass import builtin, discovery, hookspecs
from wavepass.errors import PluginError, UsageError, WavepassError
from wavepass.extensions import Command, Constraint, Format, Pass
from wavepass.ir import Function
from wavepass.options import options_of
from wavepass.targets import Target

_TABLES = ("passes", "constraints", "formats", "targets", "commands")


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
        loaders = discovery.installed() + discovery.in_files(files)
        blocked = {_canonical(name) for name in disabled}
        if unknown := blocked - {_canonical(name) for name, _ in loaders}:
            raise UsageError(f"unknown plugin '{min(unknown)}'; installed: {listing(name for name, _ in loaders)}")
        for name, load in loaders:
            if _canonical(name) not in blocked:
                try:
                    registry.register(load(), name)
                except (Exception, SystemExit) as error:
                    registry.problems.append(f"plugin '{name}' is not loaded: {discovery.why_not_loaded(error)}")
        return registry

    def register(self, plugin: object, name: str) -> None:
        """Add a module or object with hook implementations: all that it contributes or, on an error, nothing."""
        if self._manager.has_plugin(name) or self._manager.is_registered(plugin):
            raise PluginError("a plugin of that name, or this one, is already loaded")
        try:
            self._manager.register(plugin, name)
            _check_hooks(plugin, self._manager)
            claims = self._claims(self._offers(plugin), name)
        except BaseException:
            self._manager.unregister(plugin, name)
            raise
        for (kind, key), item in claims.items():
            getattr(self, kind)[key] = item
            self._owners[kind, key] = name

    @property
    def plugins(self) -> list[object]:
        return [plugin for _, plugin in self._manager.list_name_plugin()]

    def owner(self, kind: str, name: str) -> str:
        """The plugin that contributed `name` to the table `kind`, such as "passes"."""
        return self._owners.get((kind, name), "unregistered")

    @contextmanager
    def blame(self, kind: str, name: str, file: str, function: Function[Any] | None = None) -> Iterator[None]:
        """Run a plugin's code: its errors get the file's name, and its crashes the plugin's."""
        try:
            yield
        except WavepassError as error:
            error.file = error.file or file
            raise
        except (Exception, SystemExit) as error:
            where = f" on '{function.name}'" if function else ""
            cause = f"'{name}' of plugin '{self.owner(kind, name)}' crashed{where}: {error!r}"
            raise PluginError(cause, function.line if function else 0, file) from error

    def notify(self, hook: str, **arguments: object) -> None:
        """Call an observing hook."""
        list(self._answers(hook, arguments))

    def ask(self, hook: str, **arguments: object) -> Any:
        """The first answer of any plugin to a hook, or None."""
        return next((answer for answer in self._answers(hook, arguments) if answer is not None), None)

    def _answers(self, hook: str, arguments: Mapping[str, object]) -> Iterator[Any]:
        """One plugin at a time, so that a crash has a name."""
        for implementation in getattr(self._manager.hook, hook).get_hookimpls():
            try:
                answer = self._caller(hook, implementation.plugin)(**arguments)
            except Exception as error:
                raise PluginError(f"plugin '{implementation.plugin_name}' crashed in {hook}: {error!r}") from error
            yield answer

    def target(self, name: str) -> Target:
        """The processor that a user asked for by name."""
        if name not in self.targets:
            raise UsageError(f"unknown processor '{name}'; known: {listing(self.targets)}")
        return self.targets[name]

    def _offers(self, plugin: object) -> Iterator[tuple[str, Any]]:
        hooks = {caller.name for caller in self._manager.get_hookcallers(plugin) or ()}
        for kind in _TABLES:
            if (hook := f"wavepass_{kind}") in hooks:
                yield from ((kind, item) for items in self._caller(hook, plugin)() for item in items)
        if isinstance(plugin, ModuleType) and "wavepass_passes" not in hooks:
            yield from (("passes", item) for item in _passes_defined_in(plugin))

    def _claims(self, offers: Iterable[tuple[str, Any]], plugin_name: str) -> dict[tuple[str, str], Any]:
        claims: dict[tuple[str, str], Any] = {}
        for kind, item in offers:
            if kind == "passes":
                _check_pass(item)
            for key in (item.name, *getattr(item, "aliases", ())):
                if owner := self._owners.get((kind, key), plugin_name if (kind, key) in claims else None):
                    raise PluginError(f"the name '{key}' is already taken by plugin '{owner}'")
                claims[kind, key] = item
        return claims

    def _caller(self, hook: str, plugin: object) -> pluggy.HookCaller:
        """`hook`, for this plugin alone."""
        return self._manager.subset_hook_caller(hook, self._manager.get_plugins() - {plugin})


def listing(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)) or "none"


def _canonical(plugin: str) -> str:
    """`wavepass-wmma-sched`, `wmma-sched` and `wmma_sched` are one plugin."""
    return plugin.replace("-", "_").removeprefix("wavepass_").removesuffix(".py")


def _passes_defined_in(module: ModuleType) -> list[type[Pass]]:
    """Without `wavepass_passes`, a plugin contributes the passes it defines, apart from their nameless bases."""
    classes = [item for item in vars(module).values() if isinstance(item, type) and issubclass(item, Pass)]
    own = [item for item in dict.fromkeys(classes) if item.__module__ == module.__name__]
    bases = {base for item in own for base in item.__mro__[1:]}
    return [item for item in own if hasattr(item, "name") or item not in bases]


def _check_hooks(plugin: object, manager: pluggy.PluginManager) -> None:
    manager.check_pending()
    marked = {caller.name for caller in manager.get_hookcallers(plugin) or ()}
    for name in dir(hookspecs):
        if name.startswith("wavepass_") and hasattr(plugin, name) and name not in marked:
            raise PluginError(f"{name} needs the decorator @wavepass.hookimpl")


def _check_pass(item: object) -> None:
    """Refuse now, by name, what would otherwise fail obscurely in a later command."""
    if not (isinstance(item, type) and issubclass(item, Pass)):
        raise PluginError(f"{item!r} is not a subclass of wavepass.Pass")
    for attribute in ("name", "format"):
        if not isinstance(getattr(item, attribute, None), str):
            raise PluginError(f"{item.__name__} needs a class attribute '{attribute}', without a type annotation")
    for attribute in ("channels", "aliases"):
        if not isinstance(getattr(item, attribute), tuple | list):
            raise PluginError(f"'{attribute}' of {item.__name__} must be a tuple, without a type annotation")
    fields = attrs.fields_dict(item)
    for name, hint in item.__annotations__.items():
        if name not in fields and "ClassVar" not in str(hint):
            raise PluginError(f"{item.__name__} needs the decorator @attrs.frozen for its option '{name}'")
    options_of(item)
