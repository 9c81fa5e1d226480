"""What execution must know of each processor, beyond the core's `Target`."""

import attrs


@attrs.frozen(kw_only=True)
class Chip:
    has_ids_in_ttmp: bool = False
    """Workgroup ids arrive in `ttmp` registers, and not after the user SGPRs. Such a chip has clusters."""
    has_preload_header: bool = True
    """With preloaded arguments, execution skips the kernel's first 256 bytes."""
    has_wide_buffers: bool = False
    """A buffer resource has a 57-bit base and a 45-bit size, and offsets do not wrap at 32 bits."""
    has_signed_offsets: bool = False
    """A lane's 32-bit offset from a scalar base is signed."""
    keeps_other_half: bool = False
    """Every 16-bit result leaves the other half of its register alone."""
    has_fnuz_floats: bool = False
    """fp8 and bf8 have no negative zero and a bias greater by one than OCP's."""
    has_ieee_mode: bool = True
    """MODE has the bits `IEEE` and `DX10_CLAMP`. Without them, `clamp` always makes 0 of a NaN."""
    has_bf16_constants_high: bool = False
    """A packed instruction finds an inline bf16 constant in the high half, as if it were an f32."""


CHIPS = {
    "gfx942": Chip(has_fnuz_floats=True),
    "gfx950": Chip(),
    "gfx1250": Chip(
        has_ids_in_ttmp=True,
        has_preload_header=False,
        has_ieee_mode=False,
        has_wide_buffers=True,
        has_signed_offsets=True,
        keeps_other_half=True,
        has_bf16_constants_high=True,
    ),
}
