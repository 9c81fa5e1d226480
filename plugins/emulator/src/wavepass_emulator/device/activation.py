"""Making the emulated driver Triton's active one, and what a driver cannot do through Triton's interface.

Triton's functions are wrapped once and for good, since others wrap them too. With any other driver the wrappers do
nothing.
"""

import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

import triton
import triton.testing
from triton.compiler import CompiledKernel
from triton.runtime import Autotuner, KernelInterface
from triton.tools.tensor_descriptor import TensorDescriptor

from wavepass import UsageError
from wavepass_emulator.device.arguments import for_triton
from wavepass_emulator.device.driver import EmulatedDriver

_LOADING = threading.RLock()


@contextmanager
def activated(driver: EmulatedDriver) -> Iterator[None]:
    if triton.knobs.runtime.interpret:
        raise UsageError("TRITON_INTERPRET is set, so Triton would compile nothing; unset it")
    _wrap_triton()
    slot = triton.runtime.driver
    previous = slot._active  # asking for `active` would fail without a GPU
    with ExitStack() as stack:
        stack.callback(slot.set_active, previous)
        stack.callback(_forget, driver)
        slot.set_active(driver)
        if find_spec("torch"):
            from wavepass_emulator.device.pytorch import redirected

            stack.enter_context(redirected(driver))
        yield


def _forget(driver: EmulatedDriver) -> None:
    """No other driver may be left with this one's handles, or with the winners of modelled times."""
    for kernel in driver.kernels:
        kernel.module = kernel.function = kernel._run = None
    for cleanup in reversed(driver.cleanups):
        cleanup()


def _wrap(owner: Any, name: str, emulated: Callable[..., Any]) -> None:
    """`emulated` gets the driver and the stock function before the function's own arguments."""
    stock = getattr(owner, name)

    @functools.wraps(stock)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        if isinstance(driver := triton.runtime.driver._active, EmulatedDriver):
            return emulated(driver, stock, *arguments, **keywords)
        return stock(*arguments, **keywords)

    setattr(owner, name, wrapper)


@functools.cache
def _wrap_triton() -> None:
    _wrap(KernelInterface, "__getitem__", _with_grid)
    _wrap(KernelInterface, "warmup", lambda _, stock, /, *given, **named: _on_arrays(stock, *given, **named))
    _wrap(TensorDescriptor, "__post_init__", _describe)
    _wrap(CompiledKernel, "_init_handles", _load)
    _wrap(Autotuner, "_bench", _bench_config)
    _wrap(Autotuner, "check_disk_cache", _bench_without_disk)
    _wrap(triton.testing, "do_bench", _do_bench)
    _wrap(triton.testing, "do_bench_cudagraph", _do_bench)


def _on_arrays(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    return function(*map(for_triton, arguments), **{name: for_triton(value) for name, value in keywords.items()})


def _with_grid(_: EmulatedDriver, stock: Any, kernel: Any, grid: Any) -> Any:
    return functools.partial(_on_arrays, stock(kernel, grid))


def _describe(_: EmulatedDriver, stock: Any, descriptor: Any) -> None:
    descriptor.base = for_triton(descriptor.base)
    stock(descriptor)


def _load(driver: EmulatedDriver, stock: Any, kernel: Any) -> None:
    with _LOADING:
        if kernel.module is None:
            driver.will_load(kernel)
        stock(kernel)


def _bench_config(driver: EmulatedDriver, stock: Any, tuner: Any, /, *arguments: Any, **keywords: Any) -> Any:
    winners, earlier = tuner.cache, set(tuner.cache)

    def forget_later_winners() -> None:
        for key in set(winners) - earlier:
            del winners[key]

    driver.cleanups.append(forget_later_winners)
    return stock(tuner, *arguments, **keywords)


def _bench_without_disk(_: EmulatedDriver, stock: Any, tuner: Any, key: Any, configs: Any, bench: Any) -> bool:
    bench()
    return False


def _do_bench(driver: EmulatedDriver, stock: Any, /, *arguments: Any, **keywords: Any) -> Any:
    given = inspect.signature(stock).bind(*arguments, **keywords).arguments
    return driver.do_bench(given["fn"], given.get("quantiles"), given.get("return_mode", "mean"))
