"""Registers and modes come from the descriptor, so a wrong descriptor spoils the result."""

import re

import emulator_asm
import emulator_kernels
import numpy as np
import pytest
from emulator_asm import run

import wavepass
import wavepass_emulator


@pytest.mark.parametrize(
    ("name", "directive", "value"),
    [
        ("gemm_fp8_128_gfx950", "user_sgpr_kernarg_preload_length", 6),
        ("gemm_fp8_128_gfx950", "user_sgpr_kernarg_preload_offset", 2),
        ("gemm_fp8_128_gfx950", "user_sgpr_dispatch_ptr", 1),
        ("gemm_fp8_128_gfx950", "user_sgpr_count", 15),
        ("gemm_fp8_128_gfx950", "system_sgpr_workgroup_id_y", 0),
        ("gemm_fp8_128_gfx950", "next_free_vgpr", 120),
        ("gemm_f16_256_gfx950", "float_round_mode_16_64", 3),
        ("gemm_bf16_256x128_w4_gfx942", "accum_offset", 128),
        ("gemm_f16_256_gfx950", "enable_private_segment", 0),
        ("gemm_f16_256_gfx950", "private_segment_fixed_size", 16),
        ("gemm_f16_64_gfx1250", "user_sgpr_kernarg_segment_ptr", 0),
        ("gemm_f16_64_gfx1250", "system_sgpr_workgroup_id_y", 0),
        ("gemm_f16_64_gfx1250", "wavefront_size32", 0),
    ],
)
def test_a_wrong_directive(name, directive, value):
    case = emulator_kernels.case(name, 2, (1, 1 + ("id_y" in directive), 1))
    text = re.sub(rf"(\.amdhsa_{directive}) \d+", rf"\1 {value}", case.stock.read_text())
    stock = case.run()
    try:
        outputs = case.run(wavepass.parse(text, "asm"))
    except wavepass.WavepassError:
        return
    assert not emulator_kernels.same_bits(outputs, stock)


def test_preloading_needs_the_header_that_hardware_skips():
    case = emulator_kernels.case("gemm_fp8_128_gfx950", 1)
    text = re.sub(r"(?s)\ts_load_dword.*?s_branch \S+\n", "", case.stock.read_text(), count=1)
    with pytest.raises(wavepass.InputError, match="hardware skips 256 bytes"):
        case.run(wavepass.parse(text, "asm"))


def floats(code, value, **descriptor):
    data = np.full(64, value, np.float32)
    return run(f"global_load_dword v2, v1, s[4:5]; s_waitcnt 0; {code}; STORE v2", data=data, descriptor=descriptor)[0]


@pytest.mark.parametrize(("mode", "kept"), [(0, (0, 0)), (1, (1, 0)), (2, (0, 1)), (3, (1, 1))])
def test_denormals(mode, kept):
    assert floats("v_mul_f32 v2, 4.0, v2", 2.0**-127, float_denorm_mode_32=mode) == 2.0**-125 * kept[0]
    assert floats("v_mul_f32 v2, 0.5, v2", 2.0**-126, float_denorm_mode_32=mode) == 2.0**-127 * kept[1]


@pytest.mark.parametrize(("mode", "steps"), [(0, (0, 0)), (1, (1, 0)), (2, (0, -1)), (3, (0, 0))])
def test_rounding(mode, steps):
    assert floats("v_add_f32 v2, 1.0, v2", 2.0**-25, float_round_mode_32=mode) == 1 + steps[0] * 2.0**-23
    assert floats("v_add_f32 v2, -1.0, v2", -(2.0**-25), float_round_mode_32=mode) == -1 + steps[1] * 2.0**-23


def test_overflow_and_clamping():
    there_and_back = "v_cvt_f16_f32 v2, v2; v_cvt_f32_f16 v2, v2"
    assert (floats(there_and_back, 1e6), floats(there_and_back, 1e6, fp16_overflow=1)) == (np.inf, 65504)
    assert floats("v_add_f32_e64 v2, v2, v2 clamp", np.nan) == 0
    assert np.isnan(floats("v_add_f32_e64 v2, v2, v2 clamp", np.nan, dx10_clamp=0))


@pytest.mark.parametrize("code", ["v_mov_b32 v2, v5", "v_mov_b32 v2, s9", "ds_read_b32 v2, v1; s_waitcnt 0"])
def test_what_is_not_set_is_poison(code):
    with pytest.raises(wavepass.WavepassError, match=r"stores poison, which comes from .* line 9 reads before"):
        floats(code, 0)


@pytest.mark.parametrize(("enabled", "last"), [(0, 3), (1, 3 | 1 << 10), (2, 3 | 1 << 10 | 2 << 20)])
def test_thread_ids_and_a_partial_wave(enabled, last):
    code = "v_mbcnt_lo_u32_b32 v1, -1, 0; v_lshlrev_b32 v1, 2, v1; STORE v0"
    text = emulator_asm.text_of(code, system_vgpr_workitem_id=enabled)
    wavepass_emulator.launch(wavepass.parse(text, "asm"), args=[data := np.full(32, 77, np.uint32)], threads=(4, 2, 3))
    assert data[23:25].tolist() == [last, 77]
