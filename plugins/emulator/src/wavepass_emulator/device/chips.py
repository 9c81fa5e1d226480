"""The whole product that a processor's name stands for."""

from typing import Self

import attrs

import wavepass
from wavepass import InputError, UsageError
from wavepass.targets import Target
from wavepass_emulator.kernel import Kernel

# From AMD's data sheets: the name, compute units, peak MHz, GiB of memory and its MHz.
_PRODUCTS = {
    "gfx942": ("AMD Instinct MI300X", 304, 2100, 192, 1300),
    "gfx950": ("AMD Instinct MI355X", 256, 2400, 288, 2000),
}
_NOMINAL = (256, 2400, 192, 2000)
_EMPTY_KERNEL = """.amdgcn_target "amdgcn-amd-amdhsa--{}"
.type k,@function
k:
    s_endpgm
.amdhsa_kernel k
    .amdhsa_next_free_vgpr 1
.end_amdhsa_kernel
"""


@attrs.frozen
class Chip:
    target: Target
    product: str
    units: int
    """Each holds the target's `simds` and one LDS."""
    megahertz: int
    memory_gib: int
    memory_megahertz: int

    @classmethod
    def named(cls, cpu: str, registry: wavepass.Registry) -> Self:
        try:  # `Kernel` knows what the emulator runs
            if cpu not in registry.targets or "-" in cpu:  # no device is, say, gfx9-4-generic
                raise InputError(f"no device is called '{cpu}'; try {' or '.join(_PRODUCTS)}")
            target = Kernel.of(
                wavepass.parse(_EMPTY_KERNEL.format(cpu), "asm", registry=registry), "k", registry
            ).target
        except InputError as error:
            raise UsageError(error.message) from None
        return cls(target, *_PRODUCTS.get(cpu, (f"AMD {cpu}", *_NOMINAL)))

    @property
    def lds_bytes(self) -> int:
        """The most that a workgroup may have."""
        return self.target.lds_bytes // self.target.compute_units

    @property
    def threads_per_unit(self) -> int:
        return self.target.simds * self.target.max_waves_per_simd * self.target.wave_size

    @property
    def registers_per_unit(self) -> int:
        return self.target.simds * self.target.vgprs_per_simd * self.target.wave_size
