"""Pipelines inside a real toolchain: `wavepass compile`, and one line for Triton.

wavepass_toolchain.enable("unroll-local,wmma-sched,cluster-barrier")
"""

from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any

import wavepass
from wavepass.ir import Module
from wavepass_toolchain import code_objects, containers

if TYPE_CHECKING:
    from wavepass_toolchain.compile.for_opt import OptBuilds
    from wavepass_toolchain.triton.hook import KernelWarning, enable, per_kernel

__all__ = ["KernelWarning", "enable", "per_kernel"]


def __getattr__(name: str) -> Any:
    # Every `wavepass` command imports this package, and none of them needs the hook or Triton.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("wavepass_toolchain.triton.hook"), name)


@wavepass.hookimpl
def wavepass_formats() -> Iterable[wavepass.Format]:
    yield code_objects.FORMAT
    yield containers.BITCODE
    yield containers.OFFLOAD


@wavepass.hookimpl
def wavepass_constraints() -> Iterable[wavepass.Constraint]:
    yield wavepass.Constraint("Assembler", "asm", wavepass.deferred(f"{__name__}.backends.assembler:check"))


@wavepass.hookimpl
def wavepass_commands() -> Iterable[wavepass.Command]:
    main = wavepass.deferred(f"{__name__}.compile.command:main")
    yield wavepass.Command("compile", "compile a kernel to a code object, running each pass at its level", main)
    main = wavepass.deferred(f"{__name__}.exec.command:main")
    yield wavepass.Command("exec", "run a Triton program with a pipeline, or without a GPU", main)


@wavepass.hookimpl
def wavepass_code_generator(
    module: Module[Any], runner: wavepass.Runner, warn: Callable[[str], object]
) -> wavepass.CodeGenerator | None:
    if module.format not in ("ll", "mir", "asm"):
        return None
    source = module.render()

    @cache
    def builds() -> "OptBuilds":
        """Most pipelines never ask for a build, and should not wait for these imports."""
        from wavepass_toolchain.compile.for_opt import OptBuilds

        return OptBuilds(module, source, runner, warn)

    trial_build = None if module.format == "asm" else lambda text: builds().trial_build(text)
    return wavepass.CodeGenerator(trial_build, lambda passes, text: builds().review(passes, text))
