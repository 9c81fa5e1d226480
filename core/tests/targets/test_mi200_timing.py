"""gfx90a's matrix cycles give AMD's peak rates for the MI250X."""

import re

import pytest

from wavepass.targets import TARGETS

TIMING = next(target.timing for target in TARGETS if target.name == "gfx90a")
SIMDS, HERTZ = 220 * 4, 1.7e9


@pytest.mark.parametrize(
    ("opcode", "blocks", "teraflops"),
    [
        ("v_mfma_f32_32x32x8f16", 1, 383),
        ("v_mfma_f32_16x16x16bf16_1k", 1, 383),
        ("v_mfma_f32_4x4x4f16", 16, 383),
        ("v_mfma_i32_16x16x16i8", 1, 383),
        ("V_MFMA_F32_32X32X2F32_vgprcd_e64", 1, 95.7),
        ("v_mfma_f32_16x16x1f32", 4, 95.7),
        ("v_mfma_f64_16x16x4f64", 1, 95.7),
    ],
)
def test_peak_rates(opcode, blocks, teraflops):
    m, n, k = map(int, re.search(r"(\d+)x(\d+)x(\d+)", opcode.lower()).groups())
    assert 2 * m * n * k * blocks / TIMING.latency(opcode) * SIMDS * HERTZ / 1e12 == pytest.approx(teraflops, rel=1e-3)
