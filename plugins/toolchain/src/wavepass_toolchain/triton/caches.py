"""Two of Triton's caches that do not ask the stage hook for its key: the autotuner's, and `AsyncCompileMode`'s.

Triton has no hook for either, so their methods are wrapped. With no pipeline in force the keys are Triton's own.
"""

import functools
from collections.abc import Callable
from typing import Any

import triton
from triton.runtime import Autotuner

Compile = Callable[[], Any]


def key_autotuning(key_of: Callable[[Any], str]) -> None:
    """Keep the winners of each pipeline apart, in memory and on disk. `key_of` takes a kernel."""
    stock_run, stock_check = Autotuner.run, Autotuner.check_disk_cache

    @functools.wraps(stock_run)
    def run(tuner: Any, *arguments: Any, **keywords: Any) -> Any:
        key, last = key_of(tuner), getattr(tuner, "wavepass_key", "")
        if key != last:
            winners = vars(tuner).setdefault("wavepass_winners", {})
            winners[last], tuner.cache, tuner.wavepass_key = tuner.cache, winners.get(key, {}), key
        return stock_run(tuner, *arguments, **keywords)

    @functools.wraps(stock_check)
    def check_disk_cache(tuner: Any, tuning_key: tuple[Any, ...], *arguments: Any) -> Any:
        if not tuning_key or not (key := key_of(tuner)):
            return stock_check(tuner, tuning_key, *arguments)
        if was_on_disk := stock_check(tuner, (*tuning_key, key), *arguments):
            tuner.cache[tuning_key] = tuner.cache.pop((*tuning_key, key))
        return was_on_disk

    Autotuner.run, Autotuner.check_disk_cache = run, check_disk_cache


def key_async_compiles(bind: Callable[[Compile], tuple[str, Compile]]) -> None:
    """`bind` gives the key of the pipeline in force, and a compilation that keeps to it whenever it runs."""
    stock_submit = triton.AsyncCompileMode.submit

    @functools.wraps(stock_submit)
    def submit(mode: Any, key: str, compile_kernel: Compile, *arguments: Any) -> Any:
        ours, bound = bind(compile_kernel)
        return stock_submit(mode, key + ours, bound, *arguments)

    triton.AsyncCompileMode.submit = submit
