"""gfx1250 and its kin: 32 lanes, up to 1024 VGPRs, asynchronous and tensor copies, and clusters of workgroups.

`Timing`'s defaults are gfx1250's, as AMD's static simulator has them. gfx1251's matrix latencies are LLVM's.
"""

from wavepass.targets.lds_banks import GFX125
from wavepass.targets.target import Family, Target, named
from wavepass.targets.timing import Timing

_FEATURES = frozenset(
    {
        *("gfx11-insts", "gfx12-insts", "gfx1250-insts", "cluster-barrier", "packed-fp32-ops", "bf16-cvt-insts"),
        "architected-sgprs",  # workgroup ids arrive in `ttmp` registers, and not after the user SGPRs
        "45-bit-num-records-buffer-resource",  # with a 57-bit base, and offsets that do not wrap at 32 bits
        "signed-gvs-offset",  # a lane's 32-bit offset from a scalar base is signed
        "true16",  # every 16-bit result leaves the other half of its register alone
        "bf16-constants-high",  # a packed instruction finds an inline bf16 constant in the high half
    }
)
_GFX1250 = Target(
    "gfx1250",
    32,
    _FEATURES,
    Timing(),
    vgprs_per_simd=1024,
    vgpr_granule=16,
    max_waves_per_simd=16,
    family=Family("gfx125", settle="\ts_wait_idle\n" + "\tv_nop\n" * 16 + "\ts_wait_alu 0\n"),
    addressable_vgprs=1024,
    flat_offset_bits=24,
    wave_index=("ttmp8", 25, 5),
    cluster_place=("ttmp6", 0, 4),
    lds_bytes=320 * 1024,
    lds_granule=2048,
    lds_banks=GFX125,
)
_GFX1251 = Timing(
    matrix=16,
    matrix_exceptions=((r"_iu[48]|f8f6f4|16x16x128_[bf][fp]8", 32),),
    matrix_fp4=16,
    shadow_slots=(2, 3, 6, 7, 10, 11, 14, 15),
    shadow_exceptions=(),
)

TARGETS = (
    *named("gfx12-5-generic", _GFX1250),
    *named("gfx1250 gfx1250-strict", _GFX1250, features=_FEATURES | {"setreg-vgpr-msb-fixup"}),
    *named("gfx1251", _GFX1250, timing=_GFX1251, features=_FEATURES | {"full-rate-64-ops"}),
)
