"""The AMD GPUs that LLVM knows."""

import re

import attrs

from wavepass.targets.timing import Timing


@attrs.frozen
class Target:
    name: str
    wave_size: int = 64
    features: frozenset[str] = frozenset()
    """Of `gfx1250-insts` and `cluster-barrier`."""
    timing: Timing | None = None
    """None where wavepass has no timing model."""
    vgprs_per_simd: int = 512
    vgpr_granule: int = 8
    """A wave's VGPRs are allocated in blocks of this many."""
    max_waves_per_simd: int = 8
    simds: int = 4
    """How many SIMDs share out the waves of resident workgroups."""

    def resident_workgroups(self, vgprs: int, threads: int) -> int:
        """How many workgroups fit at once, as far as VGPRs decide it."""
        allocated = -(-max(vgprs, 1) // self.vgpr_granule) * self.vgpr_granule
        waves = min(self.max_waves_per_simd, self.vgprs_per_simd // allocated)
        return self.simds * waves // -(-threads // self.wave_size)


def _gfx125(name: str, timing: Timing) -> Target:
    return Target(name, 32, frozenset({"gfx1250-insts", "cluster-barrier"}), timing, 1024, 16, 16)


_WAVE64 = "600 601 602 700 701 702 703 704 705 801 802 803 805 810 900 902 904 906 908 909 90a 90c 942 950"
_WAVE32 = "1010 1011 1012 1013 1030 1031 1032 1033 1034 1035 1036 1100 1101 1102 1103 1150 1151 1152 1153 1200 1201"

TARGETS = (
    *(Target(f"gfx{number}") for number in _WAVE64.split()),
    *(Target(f"gfx{number}", 32, vgprs_per_simd=1024, max_waves_per_simd=16) for number in _WAVE32.split()),
    _gfx125("gfx1250", Timing()),
    _gfx125("gfx1250-strict", Timing()),
    _gfx125("gfx1251", Timing()),
)


def cpu_of_triple(triple: str) -> str | None:
    """`amdgpu12.50-amd-amdhsa` and `amdgcn-amd-amdhsa--gfx1250` both name gfx1250."""
    if named := re.search(r"-(gfx[0-9a-f]+(?:-strict)?)\b", triple):
        return named[1]
    version = re.match(r"amdgpu(\d+)\.([0-9a-f]{2})\b", triple)
    return f"gfx{version[1]}{version[2]}" if version else None
