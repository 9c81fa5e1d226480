"""`measure=True`: a changed kernel's first launch runs it beside the stock one, on copies, and keeps the better.

Only Triton's driver interface is used, so the same code serves a GPU and the emulated device.
"""

import dataclasses
import hashlib
import json
import re
import time
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

import attrs
import triton
from triton.compiler import CompiledKernel, make_backend
from triton.runtime.cache import get_cache_manager

from wavepass_toolchain.triton.copies import CannotMeasure, Copies
from wavepass_toolchain.triton.stages import KernelWarning

LISTENERS: list[Callable[[Any], None]] = []
"""Each is given a kernel whose `metadata.wavepass["measured"]` has just been set."""

_IS_COMPILING_STOCK = ContextVar("wavepass_compiles_stock", default=False)
_FEWEST_ROUNDS, _MOST_ROUNDS, _ENOUGH_SECONDS = 3, 50, 0.2
_COPIES = 3
"""One to run on, stock's results, and a comparison's temporary."""
_BEYOND_THE_ARGUMENTS = {
    r"tt\.int_to_ptr|!tt\.ptr<!tt\.ptr": "it makes pointers from data, which would lead to the caller's own tensors",
    r"tt\.print": "it prints",
    r"tt\.(extern_elementwise|elementwise_inline_asm)\b.*pure = false": "it calls code that has side effects",
}


@attrs.frozen
class Measurement:
    kept: str
    """`pipeline` or `stock`."""
    reason: str
    """`faster`, `slower`, `needed`, `differs` or `unmeasured`."""
    detail: str
    ms: float | None = None
    stock_ms: float | None = None


def is_compiling_stock() -> bool:
    return _IS_COMPILING_STOCK.get()


@cache
def install() -> None:
    """Every way to launch a kernel gets its launcher from `CompiledKernel.run`."""
    stock_run = CompiledKernel.run.fget

    def run(kernel: Any) -> Any:
        verdict, launcher = getattr(kernel.metadata, "wavepass", {}), stock_run(kernel)
        if not (verdict.get("measure") and verdict.get("applied")):
            return launcher
        contest = vars(kernel).get("wavepass_contest")
        if contest is None or contest.launcher is not launcher:  # another driver has loaded it since
            contest = kernel.wavepass_contest = _Contest(kernel, launcher)
        return contest

    CompiledKernel.run = property(run)


@attrs.define(eq=False)
class _Contest:
    """Stands for a kernel's launcher."""

    kernel: Any
    launcher: Any
    _result: Measurement | None = None
    _stock: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.launcher, name)

    def __call__(self, x: int, y: int, z: int, stream: Any, function: Any, packed: Any, *rest: Any) -> Any:
        """`rest` is the launch's metadata, its two hooks and the kernel's arguments."""
        if self._result is None and x * y * z:
            self._decide((x, y, z), rest[3:])
        if self._result and self._result.kept == "stock":
            stock = self._stock_kernel()
            return stock.run(x, y, z, stream, stock.function, stock.packed_metadata, *rest)
        return self.launcher(x, y, z, stream, function, packed, *rest)

    def _decide(self, grid: tuple[int, int, int], arguments: Sequence[Any]) -> None:
        folder, file = get_cache_manager(self.kernel.hash), f"wavepass-measured-{_device_key()}.json"
        is_capturing = triton.runtime.driver.active.get_device_interface().is_current_stream_capturing()
        if path := folder.get_file(file):
            with suppress(ValueError, TypeError), open(path) as remembered:
                self._result = Measurement(**json.load(remembered))
        if self._result is None and is_capturing:
            # A later launch may be a real one.
            self._tell(Measurement("pipeline", "unmeasured", "its launches were captured, and not run"), warn=False)
            return
        if self._result is None:
            try:
                self._result = self._measure(grid, arguments)
                folder.put(json.dumps(attrs.asdict(self._result)), file, binary=False)
            except CannotMeasure as cause:
                self._result = Measurement("pipeline", "unmeasured", str(cause))
        self._tell(self._result, warn=self._result.reason in ("differs", "unmeasured"))

    def _tell(self, result: Measurement, *, warn: bool) -> None:
        verdict, record = self.kernel.metadata.wavepass, attrs.asdict(result)
        if verdict.get("measured") != record:
            verdict["measured"] = record
            for listener in LISTENERS:
                listener(self.kernel)
        if warn:
            what = "not measured" if result.reason == "unmeasured" else "kept the stock kernel"
            warnings.warn(f"wavepass: {self.kernel.name}: {what}: {result.detail}", KernelWarning, stacklevel=1)

    def _measure(self, grid: tuple[int, int, int], arguments: Sequence[Any]) -> Measurement:
        copies = self._copies(arguments)
        try:
            stock = self._stock_kernel()
            run_stock = partial(_timed_run, stock, stock.run, grid, copies)
            run_stock()
            expected = copies.snapshot()
        except Exception as error:  # too little memory, or a fault that the real launch will report
            raise CannotMeasure(f"the stock kernel could not be run on copies: {error}") from error
        stock_times: list[float] = []
        times: list[float] = []
        deadline = time.monotonic() + _ENOUGH_SECONDS
        while len(times) < _FEWEST_ROUNDS or (len(times) < _MOST_ROUNDS and time.monotonic() < deadline):
            stock_times.append(run_stock())
            if not copies.equal(expected):
                raise CannotMeasure("two runs of the stock kernel store different bits")
            try:
                times.append(_timed_run(self.kernel, self.launcher, grid, copies))
            except Exception as error:
                return Measurement("stock", "differs", f"the pipeline's kernel fails where stock does not: {error}")
            if not copies.equal(expected):
                return Measurement(
                    "stock", "differs", "on the first launch's arguments it stores other bits than stock"
                )
        return self._faster(min(times), min(stock_times))

    def _copies(self, arguments: Sequence[Any]) -> Copies:
        if "ttgir" not in self.kernel.asm or not isinstance(self.kernel.src, triton.compiler.ASTSource):
            raise CannotMeasure("its source or its IR is not at hand")
        for pattern, cause in _BEYOND_THE_ARGUMENTS.items():
            if re.search(pattern, self.kernel.asm["ttgir"]):
                raise CannotMeasure(cause)
        copies = Copies(list(self.kernel.src.signature.values()), arguments)
        free, _ = triton.runtime.driver.active.get_device_interface().mem_get_info()
        if _COPIES * copies.size > free:
            raise CannotMeasure(f"copies of its arguments need {_COPIES * copies.size:,} bytes, and {free:,} are free")
        return copies

    def _faster(self, ms: float, stock_ms: float) -> Measurement:
        is_modelled = getattr(triton.runtime.driver.active, "time_is_modelled", False)
        clock = "the emulated device's modelled time is" if is_modelled else "measured"
        detail = f"same bits, {clock} {1000 * stock_ms:.4g} -> {1000 * ms:.4g} us"
        if ms < stock_ms:
            return Measurement("pipeline", "faster", detail, ms, stock_ms)
        if self.kernel.metadata.wavepass["measure"] == "bits":
            return Measurement("pipeline", "needed", detail, ms, stock_ms)
        return Measurement("stock", "slower", detail, ms, stock_ms)

    def _stock_kernel(self) -> Any:
        if self._stock is None:
            metadata = self.kernel.metadata
            fields = dataclasses.fields(make_backend(metadata.target).parse_options({}))
            options = {field.name: _as_tuples(getattr(metadata, field.name)) for field in fields if field.init}
            token = _IS_COMPILING_STOCK.set(True)
            try:
                self._stock = triton.compile(self.kernel.src, metadata.target, options)
            finally:
                _IS_COMPILING_STOCK.reset(token)
        return self._stock


def _timed_run(kernel: Any, launcher: Any, grid: tuple[int, int, int], copies: Copies) -> float:
    """In milliseconds. Each run starts from the caller's values, since a kernel may count or lock in its arguments."""
    driver = triton.runtime.driver.active
    device, stream = driver.get_device_interface(), driver.get_current_stream(driver.get_current_device())
    start, end = device.Event(enable_timing=True), device.Event(enable_timing=True)
    device.synchronize()  # another stream may still be writing the arguments
    arguments = copies.fresh_arguments()
    start.record()
    launcher(*grid, stream, kernel.function, kernel.packed_metadata, None, None, None, *arguments)
    end.record()
    device.synchronize()
    return float(start.elapsed_time(end))


def _device_key() -> str:
    """A choice holds for one kind of device, under one driver."""
    driver = triton.runtime.driver.active
    properties = driver.utils.get_device_properties(driver.get_current_device())
    return hashlib.sha256(repr((type(driver).__qualname__, sorted(properties.items()))).encode()).hexdigest()[:16]


def _as_tuples(value: Any) -> Any:
    """The metadata has been through JSON."""
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
