"""`WaitCounts`. In each case the line that ends in `!` comes too early, and the wait that is asked for mends it."""

import pytest
from hazard_cases import assert_mended, assert_reported, findings, kernel

EXPERT = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2"
REPLAY = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1"
LOADS = "global_load_dword v1, v0, s[0:1]; global_load_dword v2, v0, s[0:1]"
WMMA = "v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[24:31], v[8:15]"
USE = "v_mov_b32 v9, v1"

ERRORS = [
    ("gfx942", f"{LOADS}; {USE} !", "s_waitcnt vmcnt(1)"),
    ("gfx942", f"{LOADS}; s_waitcnt lgkmcnt(0); {USE} !", "s_waitcnt vmcnt(1)"),
    ("gfx942", f"{LOADS}; s_waitcnt 0xf72; {USE} !", "s_waitcnt vmcnt(1)"),
    ("gfx942", f"{LOADS}; s_nop 0; global_store_dword v0, v3, s[0:1]; {USE} !", "s_waitcnt vmcnt(2)"),
    ("gfx942", f"{LOADS}; v_mov_b32 v2, 0 !; s_waitcnt vmcnt(0); v_mov_b32 v3, v2", "s_waitcnt vmcnt(0)"),
    ("gfx942", f"{LOADS}; ds_read_b32 v2, v0 !", "s_waitcnt vmcnt(0)"),
    ("gfx950", f"ds_read_b32 v1, v0; s_load_dword s4, s[0:1], 0; s_waitcnt lgkmcnt(1); {USE} !", "lgkmcnt(0)"),
    ("gfx950", "s_load_dword s4, s[0:1], 0; ds_read_b32 v1, v0; s_waitcnt lgkmcnt(1); s_mov_b32 s5, s4 !", "cnt(0)"),
    ("gfx950", f"flat_load_dword v1, v[2:3]; s_waitcnt vmcnt(0); {USE} !", "s_waitcnt lgkmcnt(0)"),
    ("gfx950", f"global_atomic_add v1, v0, v2, s[0:1] sc0; {USE} !", "s_waitcnt vmcnt(0)"),
    ("gfx950", "ds_read_b128 a[0:3], v0; v_accvgpr_read_b32 v1, a3 !", "s_waitcnt lgkmcnt(0)"),
    ("gfx1201", f"global_load_b32 v1, v0, s[0:1]; global_store_b32 v0, v2, s[0:1]; {USE} !", "s_wait_loadcnt 0x0"),
    ("gfx1201", "global_load_b32 v1, v0, s[0:1]; global_load_b32 v1, v2, s[0:1] !", "s_wait_loadcnt 0x0"),
    ("gfx1201", f"ds_load_b32 v1, v0; s_wait_loadcnt_dscnt 0x1; {USE} !", "s_wait_dscnt 0x0"),
    ("gfx1201", f"global_atomic_add_u32 v1, v0, v2, s[0:1] th:TH_ATOMIC_RETURN; {USE} !", "s_wait_loadcnt 0x0"),
    ("gfx1201", "s_barrier_signal_isfirst -1; s_cselect_b32 s4, 1, 0 !", "s_wait_kmcnt 0x0"),
    ("gfx1201", "ds_load_b32 v1, v0; v_dual_mov_b32 v4, v2 :: v_dual_mov_b32 v5, v1 !", "s_wait_dscnt 0x0"),
    ("gfx1250", "s_set_vgpr_msb 64; ds_load_b32 v1, v0; s_set_vgpr_msb 1; v_mov_b32 v2, v1 !", "s_wait_dscnt 0x0"),
    ("gfx1250", f"{EXPERT}; v_mov_b32 v1, 0; v_mov_b32 v2, 0; ds_store_b32 v0, v1 !", "depctr_va_vdst(1)"),
    ("gfx1250", f"{EXPERT}; v_exp_f32 v1, v3; v_mov_b32 v2, 0; s_wait_alu 0x1fff; ds_store_b32 v0, v1 !", "vdst(0)"),
    ("gfx1250", f"{EXPERT}; {WMMA}; ds_store_b32 v0, v8 !", "depctr_va_vdst(0)"),
    ("gfx1250", f"{EXPERT}; v_mov_b16 v1.l, 0; ds_store_b8 v0, v1 !", "depctr_va_vdst(0)"),
    ("gfx1250", f"{EXPERT}; v_mov_b16 v1.h, 0; ds_store_b8_d16_hi v0, v1 !", "depctr_va_vdst(0)"),
    ("gfx1250", f"{EXPERT}; v_mov_b16 v1.h, 0; ds_store_b16 v1, v1 !", "depctr_va_vdst(0)"),
    ("gfx1250", f"{EXPERT}; v_mov_b16 v0.h, 0; ds_store_b16 v0, v1 !", "depctr_va_vdst(0)"),
    ("gfx1250", f"{EXPERT}; ds_store_b16 v0, v1; v_mov_b16 v1.l, 0 !", "depctr_vm_vsrc(0)"),
    ("gfx1201", f"{EXPERT}; ds_store_b32 v0, v1; ds_store_b32 v0, v2; v_mov_b32 v1, 0 !", "depctr_vm_vsrc(1)"),
    ("gfx1250", f"{EXPERT}; ds_store_b32 v0, v1; global_store_b32 v0, v2, s[0:1]; v_mov_b32 v1, 0 !", "vm_vsrc(0)"),
    ("gfx1250", f"{REPLAY}; global_store_b32 v0, v1, s[0:1]; v_mov_b32 v1, 0 !", "s_wait_xcnt 0x0"),
    ("gfx1250", f"{REPLAY}; s_load_b32 s4, s[0:1], 0; s_mov_b32 s0, 0 !", "s_wait_xcnt 0x0"),
    ("gfx1250", f"{REPLAY}; global_store_b32 v0, v1, s[0:1]; s_mov_b32 exec_lo, -1 !", "s_wait_xcnt 0x0"),
    # Round a loop, and on one of two paths.
    ("gfx1250", f"1: {USE} !; ds_load_b32 v1, v0; s_cbranch_scc1 1b", "s_wait_dscnt 0x0"),
    ("gfx1250", f"ds_load_b32 v1, v0; s_cbranch_scc1 1f; ds_load_b32 v2, v0; 1: s_wait_dscnt 1; {USE} !", "cnt 0x0"),
    # Far from its load, but directly below a wait that was meant for it.
    ("gfx942", f"{LOADS}; {'s_nop 15; ' * 10} s_waitcnt vmcnt(2); {USE} !", "s_waitcnt vmcnt(1)"),
    ("gfx1250", f"ds_load_b32 v1, v0; {'s_nop 15; ' * 40} {USE} !", "s_wait_dscnt 0x0"),
]
WARNINGS = [
    ("gfx942", f"{LOADS}; {'s_nop 15; ' * 10} {USE} !", "at least 550 cycles"),
    ("gfx942", f"{LOADS}; v_mov_b32 v1, 0 !; v_mov_b32 v3, v1; s_waitcnt vmcnt(0)", "used up"),
    ("gfx942", f"ds_read_b32 v1, v0; {'ds_write_b32 v0, v0; ' * 15} {USE} !", "lgkmcnt is full"),
    ("gfx942", f"ds_read_b32 v1, v0; global_load_lds_dword v0, s[0:1]; s_waitcnt lgkmcnt(1); {USE} !", "direct"),
    ("gfx1250", f"{EXPERT}; v_mov_b32 v2, v1; ds_load_b32 v1, v0 !", "LLVM 22"),
    ("gfx1250", f"{EXPERT}; {WMMA}; v_mov_b32 v2, 0; s_wait_alu 0x1fff; ds_store_b32 v0, v8 !", "overtake"),
]
SOUND = [
    ("gfx942", f"{LOADS}; s_waitcnt vmcnt(1) & lgkmcnt(0); {USE}"),
    ("gfx942", f".set older, 1; {LOADS}; s_waitcnt vmcnt(older); {USE}"),
    ("gfx942", f"{LOADS}; s_waitcnt 0; {USE}"),
    ("gfx942", f"{LOADS}; global_load_dword v1, v0, s[0:1]"),
    ("gfx942", f"s_load_dword s4, s[0:1], 0; ds_read_b32 v1, v0; ds_read_b32 v2, v0; s_waitcnt lgkmcnt(1); {USE}"),
    ("gfx942", f"ds_read_b32 v1, v0; {'ds_write_b32 v0, v0; ' * 15} s_waitcnt lgkmcnt(15); {USE}"),
    ("gfx942", f"{LOADS}; s_swappc_b64 s[30:31], s[4:5]; {USE}"),
    ("gfx1201", f"global_load_b32 v1, v0, s[0:1]; ds_load_b32 v2, v0; s_wait_idle; {USE}"),
    ("gfx1201", "global_load_d16_b16 v1, v0, s[0:1]; global_load_d16_hi_b16 v1, v2, s[0:1]"),
    ("gfx1250", f"{EXPERT}; v_mov_b16 v1.h, 0; ds_store_b8 v0, v1"),
    ("gfx1250", f"{EXPERT}; v_mov_b16 v1.l, 0; global_store_d16_hi_b16 v0, v1, s[0:1]"),
    ("gfx1250", f"{EXPERT}; ds_store_b16 v0, v1; v_mov_b16 v1.h, 0"),
    ("gfx1201", "s_barrier_signal_isfirst -1; s_barrier_wait -1; s_cselect_b32 s4, 1, 0"),
    ("gfx1250", "v_mov_b32 v1, 0; global_store_b32 v0, v1, s[0:1]; v_mov_b32 v1, 1"),
    ("gfx1250", f"{EXPERT}; {EXPERT[:-1]}0; v_mov_b32 v1, 0; ds_store_b32 v0, v1"),
    ("gfx1250", f"{EXPERT}; {REPLAY}; global_load_b32 v1, v0, s[0:1]; s_wait_loadcnt 0; v_mov_b32 v0, 0"),
    ("gfx1250", f"{REPLAY}; global_store_b32 v0, v1, s[0:1]; s_load_b32 s4, s[2:3], 0; v_mov_b32 v1, 0"),
    ("gfx1250", f"ds_load_b32 v1, v0; s_set_vgpr_msb 1; {USE}"),
]


@pytest.mark.parametrize(("cpu", "code", "fix"), ERRORS)
def test_a_missing_wait_is_an_error(cpu, code, fix):
    assert_reported(cpu, code, "WaitCounts", "error", fix)
    assert_mended(cpu, code)


@pytest.mark.parametrize(("cpu", "code", "why"), WARNINGS)
def test_a_doubt_is_a_warning(cpu, code, why):
    assert_reported(cpu, code, "WaitCounts", "warning", why)
    assert_mended(cpu, code)


@pytest.mark.parametrize(("cpu", "code"), SOUND)
def test_sound_code_is_silent(cpu, code):
    assert findings(kernel(cpu, code)) == []


def test_one_missing_wait_is_one_error():
    [finding] = findings(kernel("gfx942", f"{LOADS}; v_add_f32 v3, v1, v2; v_add_f32 v4, v1, v2"))
    assert finding.message == (
        "v_add_f32 reads v2, which global_load_dword at line 5 may not have written; put 's_waitcnt vmcnt(0)' above it"
    )


def test_a_doubt_is_given_once_for_a_kernel():
    code = f"{LOADS}; {'s_nop 15; ' * 10} {USE}; s_waitcnt 0; "
    [finding] = findings(kernel("gfx942", code * 3))
    assert finding.message.endswith("(2 more like it)")


def test_code_out_of_sight_is_a_doubt():
    assert_reported(
        "gfx942",
        f"{LOADS}; wait_for_tile 0 !; {USE}",
        "WaitCounts",
        "warning",
        "not understood",
        ["unknown-instruction"],
    )


def test_a_vector_instruction_given_as_data_is_crossed():
    code = f"ds_load_b32 v1, v0; .long 0x7e000280; {USE} !"
    assert_reported("gfx1250", code, "WaitCounts", "error", "s_wait_dscnt 0x0", ["undecoded"])
