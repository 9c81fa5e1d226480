"""Rows of AMD's tables of wait states and of LLVM's hazard recognizer, each with just too little and just enough."""

import pytest
from hazard_cases import findings, kernel

EXPERT = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2"
REPLAY = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1"
WMMA = "v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]"
F8F6F4 = "v_mfma_f32_16x16x128_f8f6f4 v[0:3], v[8:{}], v[16:{}], v[0:3]"
STORE = "global_store_dwordx4 v8, v[0:3], s[0:1]"
PREFETCH = "global_prefetch_b8 v[0:1], off"
ARRIVE = "ds_atomic_async_barrier_arrive_b64 v0"
VA_VDST, VM_VSRC = "s_wait_alu depctr_va_vdst(0)", "s_wait_alu depctr_vm_vsrc(0)"
XCNT = "s_wait_xcnt 0x0"


def work(count):
    return [f"v_mov_b32 v{100 + index}, 0" for index in range(count)]


# A name, a processor, two pieces of code, the wait states or the text that they lack between them, and the severity.
CASES = [
    ("setvskip_getreg", "gfx942", ["s_setvskip s0, 0"], ["s_getreg_b32 s1, hwreg(HW_REG_MODE)"], 2, "error"),
    ("vskip_valu", "gfx942", ["s_setreg_imm32_b32 hwreg(HW_REG_MODE, 28, 1), 1"], ["v_mov_b32 v0, 0"], 2, "error"),
    ("vskip_lds", "gfx950", ["s_setreg_b32 hwreg(HW_REG_MODE, 28, 1), s0"], ["ds_write_b32 v0, v1"], 2, "error"),
    ("whole_mode", "gfx942", ["s_setreg_b32 hwreg(HW_REG_MODE), s0"], ["v_mov_b32 v0, 0"], 2, "warning"),
    ("other_field", "gfx942", ["s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 4), 1"], ["v_mov_b32 v0, 0"], 0, None),
    ("trapsts_rfe", "gfx942", ["s_setreg_b32 hwreg(HW_REG_TRAPSTS), s0"], ["s_rfe_b64 s[2:3]"], 1, "error"),
    ("store_lds_load", "gfx942", [STORE], ["ds_read_b32 v1, v9"], 0, None),
    ("store_global_load", "gfx950", [STORE], ["global_load_dword v1, v9, s[0:1]"], 0, None),
    (
        "store_soffset",
        "gfx950",
        ["buffer_store_dwordx4 v[0:3], v8, s[0:3], s4 offen"],
        ["v_pk_mul_f32 v[0:1], v[4:5], v[6:7]"],
        1,
        "error",
    ),
    ("readfirstlane", "gfx942", ["v_mov_b32 v0, 0"], ["v_readfirstlane_b32 s0, v0"], 1, "error"),
    ("trans_kept_half", "gfx950", ["v_exp_f32 v0, v1"], ["v_cvt_pk_fp8_f32 v0, v2, v3 op_sel:[0,0,1]"], 1, "error"),
    ("trans_kept_high_half", "gfx942", ["v_exp_f32 v0, v1"], ["v_cvt_pk_fp8_f32 v0, v2, v3"], 1, "error"),
    ("trans_mixlo", "gfx942", ["v_exp_f32 v0, v1"], ["v_fma_mixlo_f16 v0, v2, v3, v4"], 1, "error"),
    (
        "trans_sdwa_preserve",
        "gfx942",
        ["v_exp_f32 v0, v1"],
        ["v_mov_b32_sdwa v0, v2 dst_sel:WORD_1 dst_unused:UNUSED_PRESERVE"],
        1,
        "error",
    ),
    ("mixlo", "gfx942", ["v_fma_mixlo_f16 v0, v1, v2, v3"], ["v_pk_add_f16 v4, v0, v5"], 1, "warning"),
    ("mixhi", "gfx942", ["v_fma_mixhi_f16 v0, v1, v2, v3"], ["v_pk_add_f16 v4, v0, v5"], 1, "error"),
    (
        "partial_overwritten",
        "gfx942",
        ["v_add_f16_sdwa v0, v1, v2 dst_sel:WORD_1 dst_unused:UNUSED_PAD"],
        ["v_mov_b32 v0, 0"],
        1,
        "warning",
    ),
    (
        "dot_factor",
        "gfx942",
        ["v_dot2_f32_f16 v0, v8, v9, v10"],
        ["v_mfma_f32_16x16x4_f32 v[4:7], v0, v1, 0"],
        3,
        "error",
    ),
    (
        "dot_overwritten",
        "gfx950",
        ["v_dot2_f32_f16 v4, v8, v9, v10"],
        ["v_mfma_f32_16x16x4_f32 v[4:7], v0, v1, 0"],
        3,
        "error",
    ),
    (
        "single_to_xdl",
        "gfx942",
        ["v_mfma_f32_16x16x4_f32 v[0:3], v16, v17, 0"],
        ["v_mfma_f32_16x16x16_f16 v[8:11], v[18:19], v[20:21], v[2:5]"],
        8,
        "error",
    ),
    (
        "single_to_xdl_cdna4",
        "gfx950",
        ["v_mfma_f32_16x16x4_f32 v[0:3], v16, v17, 0"],
        ["v_mfma_f32_16x16x16_f16 v[8:11], v[18:19], v[20:21], v[2:5]"],
        0,
        None,
    ),
    (
        "other_passes",
        "gfx950",
        ["v_mfma_f32_32x32x4_2b_f16 v[0:31], v[40:41], v[42:43], v[0:31]"],
        ["v_mfma_f32_32x32x1_2b_f32 v[0:31], v40, v41, v[0:31]"],
        18,
        "error",
    ),
    (
        "xdl_to_single",
        "gfx942",
        ["v_mfma_f32_16x16x16_f16 v[0:3], v[8:9], v[10:11], v[0:3]"],
        ["v_mfma_f32_16x16x4_f32 v[0:3], v8, v9, v[0:3]"],
        5,
        "error",
    ),
    (
        "eight_to_four",
        "gfx950",
        [F8F6F4.format(15, 23)],
        ["v_mfma_f32_16x16x32_f16 v[0:3], v[8:11], v[12:15], v[0:3]"],
        10,
        "error",
    ),
    ("formats", "gfx950", [F8F6F4.format(15, 23)], [F8F6F4.format(11, 19) + " cbsz:4 blgp:4"], 10, "error"),
    (
        "two_to_four",
        "gfx942",
        ["v_mfma_f32_4x4x4_16b_f16 v[0:3], v[8:9], v[10:11], v[0:3]"],
        ["v_mfma_f32_16x16x16_f16 v[0:3], v[8:9], v[10:11], v[0:3]"],
        3,
        "error",
    ),
    (
        "same_passes",
        "gfx950",
        ["v_mfma_f32_16x16x32_f16 v[0:3], v[8:11], v[12:15], v[0:3]"],
        ["v_mfma_f32_16x16x16_f16 v[0:3], v[8:9], v[12:13], v[0:3]"],
        5,
        "warning",
    ),
    (
        "same_passes_cdna3",
        "gfx942",
        ["v_mfma_f32_16x16x16_bf16 v[0:3], v[8:9], v[12:13], v[0:3]"],
        ["v_mfma_f32_16x16x16_f16 v[0:3], v[8:9], v[12:13], v[0:3]"],
        5,
        "warning",
    ),
    (
        "double_overwritten",
        "gfx950",
        ["v_mfma_f64_16x16x4_f64 v[0:7], v[8:9], v[10:11], 0", "s_nop 10"],
        ["v_mov_b32 v0, 0"],
        8,
        "error",
    ),
    (
        "load_over_result",
        "gfx942",
        ["v_mfma_f32_32x32x8_f16 v[0:15], v[16:17], v[18:19], 0"],
        ["ds_read_b32 v0, v20"],
        11,
        "warning",
    ),
    (
        "load_over_accumulator",
        "gfx942",
        ["v_mfma_f32_32x32x8_f16 v[0:15], v[16:17], v[18:19], v[32:47]"],
        ["ds_read_b32 v32, v20"],
        7,
        "warning",
    ),
    (
        "double_then_fma",
        "gfx942",
        ["v_mfma_f64_4x4x4_4b_f64 v[0:1], v[2:3], v[4:5], 0"],
        ["v_fma_f64 v[6:7], v[8:9], v[8:9], v[8:9]"],
        2,
        "warning",
    ),
    ("trans_s_nop", "gfx1250", ["v_rcp_f32 v0, v1", "s_nop 0"], ["v_mul_f32 v2, v0, v3"], "v_nop", "warning"),
    ("trans_next", "gfx1250", ["v_rcp_f32 v0, v1"], ["v_mul_f32 v2, v0, v3"], "v_nop", "error"),
    (
        "store_12_later",
        "gfx1250",
        [EXPERT, "v_mov_b32 v1, 0", *work(12)],
        ["global_store_b32 v0, v1, s[0:1]"],
        "s_wait_alu depctr_va_vdst(12)",
        "warning",
    ),
    (
        "store_21_later",
        "gfx1250",
        [EXPERT, "v_mov_b32 v1, 0", *work(21)],
        ["global_store_b32 v0, v1, s[0:1]"],
        "s_wait_alu depctr_va_vdst(14)",
        "warning",
    ),
    ("store_at_once", "gfx1250", [EXPERT, "v_mov_b32 v1, 0"], ["global_store_b32 v0, v1, s[0:1]"], VA_VDST, "error"),
    ("prefetch_address", "gfx1250", [EXPERT, "v_mov_b32 v0, 0"], [PREFETCH], VA_VDST, "warning"),
    ("prefetch_overwritten", "gfx1250", [EXPERT, PREFETCH], ["v_mov_b32 v0, 0"], VM_VSRC, "warning"),
    ("prefetch_replayed", "gfx1250", [REPLAY, PREFETCH], ["v_mov_b32 v0, 0"], XCNT, "warning"),
    (
        "getreg_status",
        "gfx1250",
        ["v_cmp_eq_u32 vcc_lo, v0, v1"],
        ["s_getreg_b32 s0, hwreg(HW_REG_WAVE_STATUS)"],
        "s_wait_alu 0",
        "error",
    ),
    (
        "getreg_flags",
        "gfx1250",
        ["v_add_f32 v0, v0, v1"],
        ["s_getreg_b32 s0, hwreg(HW_REG_WAVE_EXCP_FLAG_USER)"],
        "s_wait_alu 0",
        "error",
    ),
    (
        "setprio_getreg",
        "gfx1250",
        ["s_wait_alu 0", "s_setprio 1"],
        ["s_getreg_b32 s0, hwreg(HW_REG_WAVE_STATE_PRIV)"],
        1,
        "error",
    ),
    (
        "sethalt_getreg",
        "gfx1250",
        ["s_wait_alu 0", "s_sethalt 0"],
        ["s_getreg_b32 s0, hwreg(HW_REG_WAVE_STATUS)"],
        1,
        "error",
    ),
    ("mode_then_msb", "gfx1250", [REPLAY], ["s_set_vgpr_msb 1"], 1, "error"),
    (
        "xnack_mask",
        "gfx1250",
        ["global_store_b32 v0, v1, s[0:1]"],
        ["s_getreg_b32 s2, hwreg(HW_REG_XNACK_MASK)"],
        "s_wait_idle",
        "error",
    ),
    ("before_arrive", "gfx1250", ["ds_store_b32 v1, v2"], [ARRIVE, VM_VSRC], VM_VSRC, "warning"),
    ("after_arrive", "gfx1250", [VM_VSRC, ARRIVE], ["ds_store_b32 v1, v3"], VM_VSRC, "warning"),
    (
        "atomic",
        "gfx1250",
        [REPLAY, "global_store_b32 v3, v2, s[0:1]"],
        ["global_atomic_add_u32 v1, v0, s[2:3] scope:SCOPE_SYS"],
        XCNT,
        "warning",
    ),
    (
        "scratch_base",
        "gfx1250",
        ["s_mov_b32 s102, 0"],
        ["s_mov_b32 s0, src_flat_scratch_base_lo"],
        "s_wait_alu depctr_sa_sdst(0) depctr_va_sdst(0)",
        "warning",
    ),
    ("trans_to_trans", "gfx1250", ["v_rcp_f32 v0, v1"], ["v_exp_f32 v2, v0"], "v_nop", "warning"),
    (
        "trans_to_async",
        "gfx1250",
        ["v_exp_f32 v0, v1"],
        ["global_load_async_to_lds_b32 v0, v2, s[0:1]"],
        "v_nop",
        "warning",
    ),
    ("trans_kept_half", "gfx1250", ["v_exp_f32 v0, v1"], ["v_fma_mixlo_f16 v0, v2, v3, v4"], "v_nop", "error"),
    (
        "trans_under_wmma",
        "gfx1250",
        ["v_exp_f32 v0, v30"],
        ["v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], 0"],
        "v_nop",
        "warning",
    ),
    (
        "single_wmma_to_xdl",
        "gfx1250",
        ["v_wmma_f32_16x16x4_f32 v[0:7], v[24:25], v[26:27], v[0:7]"],
        [WMMA],
        "v_nop",
        "warning",
    ),
    ("double_to_xdl", "gfx1250", ["v_add_f64 v[8:9], v[24:25], v[26:27]"], [WMMA], "v_nop", "warning"),
    (
        "permlane_v_nop",
        "gfx1201",
        ["v_cmpx_eq_u32 v0, v1", "v_nop"],
        ["v_permlane16_b32 v2, v3, s0, s1"],
        "v_mov_b32 v3, v3",
        "warning",
    ),
]


@pytest.mark.parametrize(("name", "cpu", "first", "second", "lacking", "severity"), CASES, ids=[c[0] for c in CASES])
def test_a_row(name, cpu, first, second, lacking, severity):
    def severities(between):
        return {each.severity for each in findings(kernel(cpu, "; ".join([*first, *between, *second])))}

    assert severities([]) == ({severity} if severity else set())
    if isinstance(lacking, str):
        assert not severities(lacking.splitlines())
    elif lacking:
        assert severities(["s_nop 0"] * (lacking - 1))
        assert not severities(["s_nop 0"] * lacking)
