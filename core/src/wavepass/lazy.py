"""Public names that are imported on first use, since merely reading a file needs no analysis or edit."""

import sys
from collections.abc import Callable
from importlib import import_module


def lazy_exports(package: str, *modules: str) -> Callable[[str], object]:
    """A `__getattr__` for `package` that looks for a name of its `__all__` in `modules`, in turn."""

    def find(name: str) -> object:
        if name in sys.modules[package].__all__:
            for module in (import_module(f"{package}.{each}") for each in modules):
                if hasattr(module, name):
                    setattr(sys.modules[package], name, getattr(module, name))
                    return getattr(module, name)
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
