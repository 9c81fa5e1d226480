"""A Triton device that runs the kernels' AMD machine code in the emulator."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import wavepass
from wavepass_emulator.device.chips import Chip


def triton_device(
    cpu: str, *, seed: int = 0, max_steps: int | None = None, registry: wavepass.Registry | None = None
) -> AbstractContextManager[None]:
    """In a `with` statement, Triton launches its kernels in the emulator, as on the processor `cpu`.

    Arguments may be NumPy arrays or PyTorch tensors, and `device="cuda"` works with a CPU build of PyTorch. `seed` and
    `max_steps` are `launch`'s.
    """
    registry = registry or wavepass.Registry.discover()
    return _activated(Chip.named(cpu, registry), registry, seed, max_steps)


@contextmanager
def _activated(chip: Chip, registry: wavepass.Registry, seed: int, max_steps: int | None) -> Iterator[None]:
    # `exec` checks the processor's name in a process that has no use for Triton.
    from wavepass_emulator.device.activation import activated
    from wavepass_emulator.device.driver import EmulatedDriver

    with activated(EmulatedDriver(chip, registry, seed, max_steps)):
        yield
