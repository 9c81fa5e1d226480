"""`Hazards`. In each case the line that ends in `!` comes too early, and the padding that is asked for mends it."""

import re

import pytest
from hazard_cases import assert_mended, assert_reported, findings, kernel

from wavepass.targets import TARGETS

MFMA = "v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[2:3], v[8:11]"
WMMA = "v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[24:31], v[32:39]"
LANE = "v_readfirstlane_b32 s4, v0"
CMPX = "v_cmpx_eq_u32 vcc, v0, v1"
DPP = "v_mov_b32_dpp v2, v1 row_shr:1"
PAIR = "v_dual_mov_b32 v40, v0 :: v_dual_mov_b32"

ERRORS = [
    ("gfx942", "s_setreg_b32 hwreg(HW_REG_MODE), s0; s_getreg_b32 s1, hwreg(1, 0, 4) !", "s_nop 1"),
    ("gfx942", "s_mov_b32 m0, s0; ds_read_addtid_b32 v1 !", "s_nop 0"),
    ("gfx942", "s_mov_b32 m0, s0; s_sendmsg sendmsg(MSG_INTERRUPT) !", "s_nop 0"),
    ("gfx942", f"{LANE}; s_nop 1; buffer_load_dword v1, v0, s[0:3], s4 offen !", "s_nop 2"),
    ("gfx942", f"{LANE}; v_add_f32 v1, s4, v0 !", "s_nop 1"),
    ("gfx942", f"{LANE}; v_readlane_b32 s5, v1, s4 !", "s_nop 3"),
    ("gfx942", "v_div_scale_f32 v1, vcc, v0, v0, v2; v_div_fmas_f32 v3, v4, v5, v6 !", "s_nop 3"),
    ("gfx942", "v_mov_b32 v0, 0; v_readfirstlane_b32 s4, v0 !", "s_nop 0"),
    ("gfx942", f"{CMPX}; {LANE} !", "s_nop 3"),
    ("gfx942", f"v_mov_b32 v1, 0; {DPP} !", "s_nop 1"),
    ("gfx942", f"{CMPX}; {DPP} !", "s_nop 4"),
    ("gfx942", f"{CMPX}; {MFMA} !", "s_nop 3"),
    ("gfx942", "v_cvt_f16_f32_sdwa v1, v0 dst_sel:WORD_1; v_mov_b32 v2, v1 !", "s_nop 0"),
    ("gfx942", "v_cvt_pk_fp8_f32 v1, v0, v0 op_sel:[0,0,1]; v_mov_b32 v2, v1 !", "s_nop 0"),
    ("gfx942", "buffer_store_dwordx3 v[4:6], v0, s[0:3], 0 offen; v_mov_b32 v6, 0 !", "s_nop 1"),
    ("gfx942", "v_dot2_f32_f16 v1, v2, v3, 0; v_dot2_f32_f16 v4, v1, v3, 0 !", "s_nop 2"),
    ("gfx942", f"v_mov_b32 v8, 0; {MFMA} !", "s_nop 1"),
    ("gfx942", f"{MFMA}; s_nop 5; v_mov_b32 v0, v4 !", "s_nop 0"),
    ("gfx950", f"{MFMA}; s_nop 6; ds_write_b32 v0, v7 !", "s_nop 0"),
    ("gfx942", f"{MFMA}; v_mfma_f32_16x16x16_f16 a[0:3], v[4:5], v[2:3], 0 !", "s_nop 6"),
    ("gfx942", f"{MFMA}; v_mfma_f32_16x16x16_f16 v[12:15], v[0:1], v[2:3], v[6:9] !", "s_nop 4"),
    ("gfx950", "v_mfma_f64_16x16x4_f64 v[8:15], v[0:1], v[2:3], 0; v_mov_b32 v0, v8 !", "'s_nop 15' and 's_nop 2'"),
    ("gfx950", "v_mov_b32 v1, 0; v_permlane32_swap_b32 v2, v1 !", "s_nop 1"),
    ("gfx950", "1: v_mov_b32 v0, v5 !; s_nop 1; " + MFMA + "; s_cbranch_scc1 1b", "s_nop 6"),
    ("gfx1250", f"{WMMA}; s_nop 7; v_mov_b32 v0, v8 !", "4 'v_nop'"),
    ("gfx1250", f"{WMMA}; v_nop; {PAIR} v17, v1 !", "3 'v_nop'"),
    ("gfx1250", f"{WMMA}; v_wmma_f32_16x16x32_f16 v[40:47], v[8:15], v[24:31], 0 !", "5 'v_nop'"),
    ("gfx1250", f"{WMMA}; s_cbranch_scc1 1f; v_nop; v_nop; v_nop; v_nop; 1: v_exp_f32 v0, v9 !", "4 'v_nop'"),
    ("gfx1250", "v_wmma_i32_16x16x64_iu8 v[8:15], v[16:23], v[24:31], v[8:15]; v_mov_b32 v0, v8 !", "8 'v_nop'"),
    ("gfx1251", f"{WMMA}; v_mov_b32 v0, v8 !", "8 'v_nop'"),
    ("gfx1250", f"v_exp_f32 v1, v3; {PAIR} v41, v1 !", "1 'v_nop'"),
    ("gfx1250", f"v_exp_f32 v1, v3; {PAIR} v3, v5 !", "1 'v_nop'"),
    (
        "gfx1201",
        "v_wmma_f32_16x16x16_f16 v[8:15], v[0:3], v[4:7], 0; v_wmma_f32_16x16x16_f16 v[16:23], v[8:11], v[4:7], 0 !",
        "1 'v_nop'",
    ),
]
WARNINGS = [
    ("gfx942", f"{MFMA}; s_nop 1; ds_read_b32 v9, v0 !", "names only the VALU"),
    ("gfx1250", f"v_exp_f32 v1, v3; s_nop 3; {PAIR} v41, v1 !", "1 'v_nop'"),
    ("gfx942", "s_mov_b32 m0, s0; buffer_load_dword v0, s[0:3], 0 offen lds !", "AMD's table"),
    ("gfx942", "v_cmp_eq_u32 vcc, v0, v1; v_cndmask_b32 v2, v0, v1, vcc !", "AMD's table"),
    ("gfx942", f"{LANE}; s_and_b32 s4, s4, 1; v_add_f32 v1, s4, v0 !", "replaced"),
    ("gfx942", f"{MFMA}; {'v_mov_b32 v20, 0; ' * 4} v_mov_b32 v0, v7 !", "hold up"),
    ("gfx950", f"{MFMA}; {'v_mov_b32 v20, 0; ' * 4} v_mov_b32 v0, v4 !", "first registers"),
    ("gfx942", "s_load_dword s4, s[0:1], 0; s_load_dwordx2 s[0:1], s[2:3], 0 !", "XNACK"),
    ("gfx1201", "v_mov_b32 v0, s4; s_mov_b32 s5, 0; v_mov_b32 v1, s5 !", "depctr_sa_sdst(0)"),
    ("gfx1201", f"v_mov_b32 v1, s4; {LANE}; v_mov_b32 v1, s4 !", "depctr_va_sdst(0)"),
]
SOUND = [
    ("gfx942", f"{MFMA}; v_mfma_f32_16x16x16_f16 v[4:7], v[0:1], v[2:3], v[4:7]; v_mov_b32 v0, 0"),
    ("gfx942", "v_dot2_f32_f16 v1, v2, v3, v1; v_dot2_f32_f16 v1, v2, v3, v1"),
    ("gfx942", "v_exp_f32 v1, v0; v_rcp_f32 v2, v1"),
    ("gfx942", "global_store_dwordx2 v0, v[4:5], s[0:1]; v_mov_b32 v4, 0"),
    ("gfx942", "global_store_dwordx4 v0, v[4:7], s[0:1]; v_mov_b32 v0, 0"),
    ("gfx942", "s_setreg_b32 hwreg(HW_REG_MODE), s0; s_getreg_b32 s1, hwreg(HW_REG_STATUS)"),
    ("gfx942:xnack-", "s_load_dword s4, s[0:1], 0; s_load_dwordx2 s[0:1], s[2:3], 0"),
    ("gfx1201", "s_mov_b32 s5, 0; v_mov_b32 v1, s5"),
    ("gfx1201", "v_exp_f32 v1, v0; v_mov_b32 v2, v1"),
    ("gfx1250", f"{WMMA}; v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[24:31], v[8:15]; v_mov_b32 v0, v16"),
]


@pytest.mark.parametrize(("cpu", "code", "fix"), ERRORS)
def test_a_hazard_is_an_error(cpu, code, fix):
    assert_reported(cpu, code, "Hazards", "error", fix)
    assert_mended(cpu, code)


@pytest.mark.parametrize(("cpu", "code", "why"), WARNINGS)
def test_a_doubt_is_a_warning(cpu, code, why):
    assert_reported(cpu, code, "Hazards", "warning", why)
    assert_mended(cpu, code)


@pytest.mark.parametrize(("cpu", "code"), SOUND)
def test_sound_code_is_silent(cpu, code):
    assert findings(kernel(cpu, code)) == []


def test_a_v_nop_does_not_part_a_compare_from_a_permute():
    code = "v_cmpx_eq_u32 v0, v1; {}; v_permlane16_b32 v2, v3, s0, s1 !"
    assert_reported("gfx1201", code.format("v_nop"), "Hazards", "warning", "other than 'v_nop'")
    assert findings(kernel("gfx1201", code.format("v_mov_b32 v3, v3"))) == []


SHAPES = "4x4x4_16b_f16 16x16x16_bf16 16x16x4_4b_f16 16x16x8_xf32 32x32x8_f16 32x32x4_xf32 32x32x4_2b_bf16"
SINGLE_SHAPES = "4x4x1_16b_f32 16x16x4_f32 16x16x1_4b_f32 32x32x2_f32 32x32x1_2b_f32 16x16x4f32 32x32x2f32"


@pytest.mark.parametrize("shape", f"{SHAPES} {SINGLE_SHAPES}".split())
def test_the_passes_of_a_matrix_instruction_agree_with_the_timing_model(shape):
    [timing] = (target.timing for target in TARGETS if target.name == "gfx942")
    [finding] = findings(kernel("gfx942", f"v_mfma_f32_{shape} a[0:3], v0, v1, 0; ds_write_b32 v0, a0"))
    passes = int(re.search(r"needs (\d+)", finding.message)[1]) - (3 if shape in SHAPES.split() else 2)
    assert passes * 4 == timing.latency(f"v_mfma_f32_{shape}")
