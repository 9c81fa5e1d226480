"""The kernel to run: its code, and what its descriptor and metadata say."""

import os
from functools import cached_property
from typing import Any

import attrs

import wavepass
from wavepass import InputError, UsageError, asm
from wavepass.ir import Module
from wavepass.targets import Target
from wavepass_emulator.machine.chips import CHIPS, Chip

# What the assembler takes for a directive that is left out. All others are 0.
_DEFAULTS = {"system_sgpr_workgroup_id_x": 1, "float_denorm_mode_16_64": 3, "dx10_clamp": 1, "ieee_mode": 1}
_EXTRA_SGPRS = 6
_DYNAMIC_STACK_BYTES = 4096


def is_triton(source: object) -> bool:
    return hasattr(source, "asm") and hasattr(source, "metadata")


def module_of(source: Any, registry: wavepass.Registry) -> Module[Any]:
    if isinstance(source, Module):
        return source
    if is_triton(source):
        return wavepass.parse(source.asm["amdgcn"], "asm", file=f"<{source.metadata.name}>", registry=registry)
    if isinstance(source, str | os.PathLike):
        return wavepass.load(source, registry=registry)
    raise UsageError(f"a kernel is a path, a module or a compiled Triton kernel, not {type(source).__name__}")


@attrs.frozen(slots=False)
class Kernel:
    module: asm.Module
    function: asm.Function
    target: Target
    chip: Chip

    @classmethod
    def of(cls, module: Module[Any], name: str | None, registry: wavepass.Registry) -> "Kernel":
        file = module.file
        if not isinstance(module, asm.Module):
            raise InputError("only assembly runs; make it with `wavepass compile --stop-after asm`", file=file)
        cpu = module.options.cpu or module.cpu
        if cpu not in CHIPS:
            cause = f"{cpu} is not emulated" if cpu else "the file names no processor"
            raise InputError(f"{cause}; the emulator runs {', '.join(CHIPS)}", file=file)
        kernels = {function.name: function for function in module.functions if function.kernel.descriptor}
        if not kernels:
            raise InputError("no function has a kernel descriptor (.amdhsa_kernel)", file=file)
        if name not in kernels and (name or len(kernels) > 1):
            cause = f"there is no kernel '{name}'" if name else "name the kernel to run"
            raise UsageError(f"{cause}; the file has {', '.join(kernels)}", file=file)
        kernel = cls(module, kernels[name or next(iter(kernels))], registry.target(cpu), CHIPS[cpu])
        if kernel.field("wavefront_size32", kernel.lanes == 32) != (kernel.lanes == 32):
            raise kernel.refusal(f"the descriptor asks for a wave size that {cpu} lacks")
        return kernel

    def field(self, name: str, default: int = 0) -> int:
        """A directive of the descriptor. One that only the linker can work out counts as left out."""
        value = self.function.kernel.descriptor.get(f".amdhsa_{name}")
        return _DEFAULTS.get(name, default) if value is None else value

    def refusal(self, cause: str) -> InputError:
        return InputError(cause, self.function.line, self.module.file)

    @property
    def lanes(self) -> int:
        return self.target.wave_size

    @cached_property
    def vgprs(self) -> int:
        """As allocated, AGPRs included."""
        most = self.target.addressable_vgprs + self.target.addressable_agprs
        return _rounded_up(max(1, self.field("next_free_vgpr", most)), self.target.vgpr_granule)

    @cached_property
    def first_agpr(self) -> int:
        """The AGPRs are the registers from here on."""
        return self.field("accum_offset", self.target.addressable_vgprs)

    @cached_property
    def sgprs(self) -> int:
        most, granule = self.target.addressable_sgprs, self.chip.sgpr_granule
        return min(most, _rounded_up(self.field("next_free_sgpr", most) + _EXTRA_SGPRS, granule)) if granule else most

    @cached_property
    def scratch_bytes(self) -> int:
        """For each lane."""
        size = self.field("private_segment_fixed_size", _DYNAMIC_STACK_BYTES)
        size += _DYNAMIC_STACK_BYTES * self.field("uses_dynamic_stack")
        is_left_out = ".amdhsa_enable_private_segment" not in self.function.kernel.descriptor
        return _rounded_up(size, 4) * self.field("enable_private_segment", not is_left_out)


def _rounded_up(count: int, granule: int) -> int:
    return -(-count // granule) * granule
