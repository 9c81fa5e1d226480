"""Asking the plugins for an emulated device."""

from contextlib import AbstractContextManager

from wavepass import PluginError, Registry, UsageError


def device_for(cpu: str, registry: Registry) -> AbstractContextManager[object]:
    try:
        device: AbstractContextManager[object] | None = registry.ask(
            "wavepass_triton_device", cpu=cpu, registry=registry
        )
    except PluginError as crash:
        if isinstance(crash.__cause__, UsageError):  # the plugin refuses the processor
            raise crash.__cause__ from None
        raise
    if device is None:
        raise UsageError("--emulate needs the plugin wavepass-emulator")
    return device
