"""Forms that compilers seldom choose, against values worked out from the ISA manuals."""

import judges
import numpy as np
import pytest
from emulator_asm import run, text_of

LANE = np.arange(64)
BUFFER = "s_mov_b64 s[8:9], s[4:5]; s_mov_b32 s10, {}; s_mov_b32 s11, 0x27000"
DPP = "v_mov_b32 v2, 99; v_mov_b32_dpp v2, v0 "
CASES = {
    DPP + "quad_perm:[3,2,1,0] row_mask:0xf bank_mask:0x5": np.where(LANE & 4, 99, LANE ^ 3),
    DPP + "row_shr:3 row_mask:0xf bank_mask:0xf": np.where(LANE % 16 < 3, 99, LANE - 3),
    DPP + "row_shl:3 row_mask:0xf bank_mask:0xf bound_ctrl:1": np.where(LANE % 16 > 12, 0, LANE + 3),
    DPP + "row_ror:1 row_mask:0x1 bank_mask:0xf": [15, *range(15)] + [99] * 48,
    DPP + "wave_shr:1 row_mask:0xf bank_mask:0xf": [99, *range(63)],
    DPP + "row_bcast:15 row_mask:0xa bank_mask:0xf": np.repeat([99, 15, 99, 47], 16),
    DPP + "row_bcast:31 row_mask:0xc bank_mask:0xf": np.repeat([99, 31], 32),
    "ds_swizzle_b32 v2, v0 offset:swizzle(SWAP,4); s_waitcnt 0": LANE ^ 4,
    'ds_swizzle_b32 v2, v0 offset:swizzle(BITMASK_PERM,"p01pi"); s_waitcnt 0': (LANE & ~8 | 4) ^ 1,
    "ds_swizzle_b32 v2, v0 offset:0x80ff; s_waitcnt 0": LANE | 3,
    "ds_bpermute_b32 v2, v1, v0 offset:8; s_waitcnt 0": (LANE + 2) % 64,
    "ds_permute_b32 v2, v1, v0 offset:8; s_waitcnt 0": (LANE - 2) % 64,
    "v_mov_b32 v2, 99; v_permlane16_swap_b32 v0, v2": np.where(LANE & 16, 99, LANE + 16),
    "v_mov_b32 v2, -1; v_add_u32_sdwa v2, v0, v1 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE src0_sel:DWORD "
    "src1_sel:BYTE_0": 0xFFFF00FF | LANE * 5 % 256 << 8,
    "v_mov_b32_sdwa v2, sext(v1) dst_sel:DWORD dst_unused:UNUSED_PAD src0_sel:BYTE_0": (LANE * 4).astype(np.int8),
    "v_mov_b32 v2, -1; v_add_u16 v2, 1, v0": LANE + 1,
    "v_mov_b32 v2, -1; v_mad_u16 v2, v0, 2, 1 op_sel:[0,0,0,1]": 2 * LANE + 1 << 16 | 0xFFFF,
    "v_mov_b32 v2, 5; v_cmpx_gt_u32 vcc, 3, v0; v_mov_b32 v2, 6; s_mov_b64 exec, -1": 5 + (LANE < 3),
    "v_mov_b32 v3, 8; v_mov_b32 v4, 9; s_mov_b32 s8, 1; s_set_gpr_idx_on s8, gpr_idx(SRC0); v_mov_b32 v2, v3; "
    "s_set_gpr_idx_off": [9] * 64,
    "v_mov_b32 v2, 1; s_setvskip 4, 2; v_mov_b32 v2, 2; s_setvskip 4, 0; v_add_u32 v2, 4, v2": [5] * 64,
    "v_mov_b32 v3, 0x7fffffe; v_mad_i32_i24 v2, v3, v0, 1": 1 - 2 * LANE,
    "v_mov_b32 v3, 0x7800000; v_mul_hi_u32_u24 v2, v3, v3": [1 << 14] * 64,
    "v_mov_b32 v3, 0; ds_write_b32 v3, v3; ds_add_rtn_u32 v2, v3, v0; s_waitcnt 0": LANE * (LANE - 1) // 2,
    BUFFER.format(40) + "; buffer_load_dwordx2 v[2:3], v1, s[8:11], 0 offen; s_waitcnt 0; v_add_u32 v2, v2, v3": [
        *range(201, 219, 2), 109, *[0] * 54
    ],
    BUFFER.format(8) + "; buffer_store_dword v0, v1, s[8:11], 0 offen; global_load_dword v2, v1, s[4:5]; s_waitcnt 0": [
        0, 1, *range(102, 164)
    ],
}  # fmt: skip
NEWER_CASES = {
    "v_mov_b32 v2, 7; v_mov_b32 v3, v0; v_dual_mov_b32 v3, v2 :: v_dual_add_nc_u32 v2, 1, v3": LANE[:32] + 1,
    "v_mov_b32_dpp v2, v0 dpp8:[7,6,5,4,3,2,1,0]": LANE[:32] ^ 7,
    "s_mov_b32 s8, 0x76543210; v_permlanex16_b32 v2, v0, s8, 0xfedcba98": LANE[:32] ^ 16,
    "v_mov_b32 v2, -1; v_add_nc_u16 v2, v0, 1": 0xFFFF0000 | LANE[:32] + 1,
    "v_mov_b32 v2, 5; s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 23, 1), 0x1001; v_mov_b32 v2, v0; s_set_vgpr_msb 1; "
    "v_add_nc_u32 v2, v2, v2; s_set_vgpr_msb 0": LANE[:32] + 5,
    # The mode is that of the path taken, and not that of the text above.
    "s_branch .Lon; s_set_vgpr_msb 64; .Lon:; v_mov_b32 v2, v0; s_set_vgpr_msb 0": LANE[:32],
}


@pytest.mark.parametrize("code", [*CASES, *NEWER_CASES], ids=lambda code: code[-50:])
def test_v2(code):
    chip, lanes = ("gfx950", 64) if code in CASES else ("gfx1250", 32)
    wanted = np.array((CASES | NEWER_CASES)[code]).astype(np.uint32)
    assert run(f"{code}; STORE v2", chip, lanes, descriptor={"next_free_vgpr": 264}).tolist() == wanted.tolist()


@pytest.mark.parametrize(("chip", "cases"), [("gfx950", CASES), ("gfx1250", NEWER_CASES)])
def test_the_cases_are_real_instructions(chip, cases):
    code = text_of("; ".join(cases), chip).partition(".amdgpu_metadata")[0]
    judges.llvm("llvm-mc", "-triple=amdgcn-amd-amdhsa", f"-mcpu={chip}", stdin=code)


def test_the_seed_chooses_the_order_of_waves():
    code = (
        "v_mov_b32 v3, 0; v_mov_b32 v4, 1; global_atomic_add v2, v3, v4, s[4:5] offset:1024 sc0; s_waitcnt 0; STORE v2"
    )
    orders = [tuple(run(code, threads=256, data=np.zeros(257, np.uint32), seed=seed)[:256]) for seed in (0, *range(6))]
    assert all(sorted(order) == list(range(256)) for order in orders)
    assert orders[0] == orders[1] and len(set(orders)) > 2
