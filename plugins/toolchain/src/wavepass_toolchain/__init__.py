"""Pipelines inside a real toolchain: `wavepass compile`, and one line for Triton.

wavepass_toolchain.enable("unroll-local,wmma-sched,cluster-barrier")
"""

from collections.abc import Iterable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import wavepass
from wavepass_toolchain import code_objects

if TYPE_CHECKING:
    from wavepass_toolchain.hook import KernelWarning, enable, per_kernel

__all__ = ["KernelWarning", "enable", "per_kernel"]


def __getattr__(name: str) -> Any:
    # Every `wavepass` command imports this package, and none of them needs the hook or Triton.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("wavepass_toolchain.hook"), name)


def _compile(argv: Sequence[str], registry: wavepass.Registry) -> int:
    from wavepass_toolchain.command import main

    return main(argv, registry)


@wavepass.hookimpl
def wavepass_formats() -> Iterable[wavepass.Format]:
    yield code_objects.FORMAT


@wavepass.hookimpl
def wavepass_commands() -> Iterable[wavepass.Command]:
    yield wavepass.Command("compile", "compile a kernel to a code object, running each pass at its level", _compile)
