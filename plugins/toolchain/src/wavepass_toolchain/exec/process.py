"""What happens in a process below `wavepass exec` when it has imported Triton."""

import functools
from contextlib import ExitStack
from typing import Any

import triton

from wavepass import Registry, UsageError
from wavepass_toolchain.exec import summary
from wavepass_toolchain.exec.device import device_for
from wavepass_toolchain.exec.settings import Settings

_FOR_LIFE = ExitStack()
"""Never closed: the device is needed until the last exit handler has run."""


def start(inherited: str) -> None:
    settings = Settings.inherited(inherited)
    if triton.knobs.runtime.interpret:
        raise UsageError("TRITON_INTERPRET is set, so Triton would compile nothing; unset it")
    if settings.emulate:
        _FOR_LIFE.enter_context(device_for(settings.emulate, Registry.discover(settings.plugins)))

    def note(kernel: Any) -> None:
        summary.note(settings.records, kernel.name, kernel.hash, getattr(kernel.metadata, "wavepass", None))

    if not settings.pipeline:
        _after_each_compilation(note)
        return

    from wavepass_toolchain.triton import hook, measuring

    def note_unless_reference(kernel: Any) -> None:
        if not measuring.is_compiling_stock():
            note(kernel)

    hook.enable(settings.pipeline, plugins=settings.plugins, log=settings.log, measure=settings.measure)
    measuring.LISTENERS.append(note)
    _after_each_compilation(note_unless_reference)


def _after_each_compilation(listener: Any) -> None:
    """Cached kernels count too. Triton's own listener has one slot, which the program may want."""
    stock_init = triton.compiler.CompiledKernel.__init__

    @functools.wraps(stock_init)
    def init(kernel: Any, *arguments: Any, **keywords: Any) -> None:
        stock_init(kernel, *arguments, **keywords)
        listener(kernel)

    triton.compiler.CompiledKernel.__init__ = init
