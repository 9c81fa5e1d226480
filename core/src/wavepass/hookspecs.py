"""The hooks. A plugin is a module that implements some of them, each marked with `@wavepass.hookimpl`."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import pluggy

from wavepass.extensions import Command, Constraint, Format, Pass
from wavepass.ir import Module
from wavepass.targets import Target
from wavepass.validation import CodeGenerator, Comparison, Validation

if TYPE_CHECKING:
    from wavepass.plugins import Registry
    from wavepass.runner import Runner

hookspec = pluggy.HookspecMarker("wavepass")
hookimpl = pluggy.HookimplMarker("wavepass")


@hookspec
def wavepass_passes() -> Iterable[type[Pass]]:
    """Contribute pass classes. Called at start-up, as are the next four, so import heavy code later."""
    raise NotImplementedError


@hookspec
def wavepass_constraints() -> Iterable[Constraint]:
    """Contribute checks."""
    raise NotImplementedError


@hookspec
def wavepass_formats() -> Iterable[Format]:
    """Contribute file formats."""
    raise NotImplementedError


@hookspec
def wavepass_targets() -> Iterable[Target]:
    """Contribute processors, for instance a stepping with its own latency table."""
    raise NotImplementedError


@hookspec
def wavepass_commands() -> Iterable[Command]:
    """Contribute subcommands."""
    raise NotImplementedError


@hookspec
def wavepass_before_pass(pass_: Pass, index: int, module: Module[Any]) -> None:
    """Observe a module before the pass at `index` of the pipeline runs on it. Must not change it."""


@hookspec
def wavepass_after_pass(pass_: Pass, index: int, module: Module[Any], changed: bool, seconds: float) -> None:
    """Observe a module after a pass, before it is verified. Must not change it."""


@hookspec(firstresult=True)
def wavepass_code_generator(
    module: Module[Any], runner: "Runner", warn: Callable[[str], object]
) -> CodeGenerator | None:
    """Offer to build a module before `opt` or `report` runs a pipeline on it. The first offer is taken."""


@hookspec(firstresult=True)
def wavepass_validate(comparison: Comparison, registry: "Registry") -> Validation | None:
    """Run two builds of a kernel, and compare what they store. The first answer counts."""


@hookspec(firstresult=True)
def wavepass_triton_device(cpu: str, registry: "Registry") -> AbstractContextManager[object] | None:
    """Offer a context in which Triton has a device of this processor, for `exec --emulate`. The first counts."""
