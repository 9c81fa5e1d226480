"""The kernel to run: its code, and what its descriptor and metadata say."""

import os
import re
from functools import cached_property
from typing import Any

import attrs
import yaml

import wavepass
from wavepass import InputError, UsageError, asm
from wavepass.ir import Module
from wavepass.targets import Target
from wavepass_emulator.variables import Variable, variables_in

# What the assembler takes for a directive that is left out. All others are 0.
_DEFAULTS = {"system_sgpr_workgroup_id_x": 1, "float_denorm_mode_16_64": 3, "dx10_clamp": 1, "ieee_mode": 1}
_DYNAMIC_STACK_BYTES = 4096
_INSTRUCTION_SETS = {"gfx90a-insts", "gfx940-insts", "wmma-256b-insts", "wmma-128b-insts", "gfx1250-insts"}


class _Loader(yaml.CSafeLoader):
    """Keeps a name as it is written. YAML would make booleans of `on` and `no`, and nothing of `null`."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        for key, value in node.value:
            if key.value == ".name":
                mapping[".name"] = value.value if isinstance(value, yaml.ScalarNode) else ""
        return mapping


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

    @classmethod
    def of(cls, module: Module[Any], name: str | None, registry: wavepass.Registry) -> "Kernel":
        file = module.file
        if not isinstance(module, asm.Module):
            raise InputError("only assembly runs; make it with `wavepass compile --stop-after asm`", file=file)
        cpu = module.options.cpu or module.cpu
        emulated = [name for name, each in registry.targets.items() if each.features & _INSTRUCTION_SETS]
        if cpu is None or cpu not in emulated:
            cause = f"{cpu} is not emulated" if cpu else "the file names no processor"
            raise InputError(f"{cause}; the emulator runs {', '.join(emulated)}", file=file)
        kernels = {function.name: function for function in module.functions if function.kernel.descriptor}
        if not kernels:
            raise InputError("no function has a kernel descriptor (.amdhsa_kernel)", file=file)
        if name not in kernels and (name or len(kernels) > 1):
            cause = f"there is no kernel '{name}'" if name else "name the kernel to run"
            raise UsageError(f"{cause}; the file has {', '.join(kernels)}", file=file)
        kernel = cls(module, kernels[name or next(iter(kernels))], registry.target(cpu))
        return kernel._in_its_wave_size()

    def _in_its_wave_size(self) -> "Kernel":
        """Hardware goes by the descriptor. Where that is silent, the metadata shows how the file is assembled."""
        has_two = self.has("both-wave-sizes")
        usual = (self.function.kernel.wave_size if has_two else None) or self.lanes
        lanes = 32 if self.field("wavefront_size32", usual == 32) else 64
        if lanes != self.lanes and not has_two:
            raise self.refusal(f"the descriptor asks for a wave size that {self.target.name} lacks")
        return attrs.evolve(self, target=self.target.with_wave_size(lanes))

    def field(self, name: str, default: int = 0) -> int:
        """A directive of the descriptor. One that only the linker can work out counts as left out."""
        value = self.function.kernel.descriptor.get(f".amdhsa_{name}")
        return _DEFAULTS.get(name, default) if value is None else value

    def has(self, feature: str) -> bool:
        return feature in self.target.features

    def refusal(self, cause: str) -> InputError:
        return InputError(cause, self.function.line, self.module.file)

    @property
    def lanes(self) -> int:
        return self.target.wave_size

    @property
    def most_lds_bytes(self) -> int:
        """For one workgroup."""
        return self.target.lds_bytes // self.target.compute_units

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """Its entry under `amdhsa.kernels`; empty if it has none."""
        try:
            documents = [yaml.load(text.expandtabs(), _Loader) for text in self.module.metadata]
            entries = [entry for document in documents for entry in (document or {}).get("amdhsa.kernels") or ()]
            return next(
                (entry for entry in entries if entry.get(".symbol") == f"{self.function.name}.kd"), None
            ) or next((entry for entry in entries if str(entry.get(".name")) == self.function.name), {})
        except (yaml.YAMLError, AttributeError, TypeError) as error:
            raise self.refusal(f"the metadata cannot be read: {' '.join(str(error).split())}") from None

    @cached_property
    def variables(self) -> list[Variable]:
        text = self.module.render()
        return list(variables_in(text)) if "@rel" in text or "@got" in text else []

    @cached_property
    def loads_keep_other_half(self) -> bool:
        """With ECC, a load into half a register clears the other half. Code for either setting must allow for that."""
        is_ecc_off = re.search(r"\.amdgcn_target\b.*:sramecc-", self.module.source)
        return self.has("d16-preserves-unused-bits") or bool(is_ecc_off)

    @cached_property
    def vgprs(self) -> int:
        """As allocated, AGPRs included."""
        most = self.target.addressable_vgprs + self.target.addressable_agprs
        declared = self.field("next_free_vgpr", most)
        # A granule of 24 ends past the last register that has a name.
        return min(self.target.allocated_vgprs(declared), max(declared, most))

    @cached_property
    def first_agpr(self) -> int:
        """The AGPRs are the registers from here on."""
        return self.field("accum_offset", self.target.addressable_vgprs)

    @cached_property
    def sgprs(self) -> int:
        return self.target.allocated_sgprs(self.field("next_free_sgpr", self.target.addressable_sgprs))

    @cached_property
    def scratch_bytes(self) -> int:
        """For each lane."""
        size = self.field("private_segment_fixed_size", _DYNAMIC_STACK_BYTES)
        size += _DYNAMIC_STACK_BYTES * self.field("uses_dynamic_stack")
        has_buffer = self.has("private-segment-buffer")
        switch = "system_sgpr_private_segment_wavefront_offset" if has_buffer else "enable_private_segment"
        is_left_out = f".amdhsa_{switch}" not in self.function.kernel.descriptor
        return _rounded_up(size, 4) * self.field(switch, not is_left_out)


def _rounded_up(count: int, granule: int) -> int:
    return -(-count // granule) * granule
