"""Runs AMDGCN assembly on NumPy arrays, without a GPU: `wavepass run`, or from Python

wavepass_emulator.launch("gemm.s", grid=(1, 1, 1), args=[a, b, c, 128], lds_bytes=69600)
"""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from importlib import import_module
from typing import TYPE_CHECKING, Any

import wavepass
from wavepass_emulator.errors import ExecutionError

if TYPE_CHECKING:
    from wavepass_emulator.device import triton_device
    from wavepass_emulator.launching import launch
    from wavepass_emulator.testing import assert_same_bits

__all__ = ["ExecutionError", "assert_same_bits", "launch", "triton_device"]
_HOMES = {"launch": "launching", "assert_same_bits": "testing", "triton_device": "device"}


def __getattr__(name: str) -> Any:
    # Every `wavepass` command imports this package, and only one of them needs NumPy.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


@wavepass.hookimpl
def wavepass_commands() -> Iterable[wavepass.Command]:
    yield wavepass.Command(
        "run", "run a kernel on NumPy arrays, without a GPU", wavepass.deferred(f"{__name__}.command:main")
    )


@wavepass.hookimpl
def wavepass_validate(comparison: wavepass.Comparison, registry: wavepass.Registry) -> wavepass.Validation:
    from wavepass_emulator.validation.compare import validate

    return validate(comparison, registry)


@wavepass.hookimpl
def wavepass_triton_device(cpu: str, registry: wavepass.Registry) -> AbstractContextManager[object]:
    from wavepass_emulator.device import triton_device

    return triton_device(cpu, registry=registry)
