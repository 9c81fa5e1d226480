"""Stock kernels compute what NumPy does. benchmarks/emulator/corpus.py and kinds.py run every combination."""

import json

import emulator_c
import emulator_kernels
import emulator_triton
import judges
import numpy as np
import pytest

import wavepass_emulator
from wavepass.cli import main

SMALL = ("gemm_f16_64_gfx1250", "gemm_fp8_128_gfx950", "gemm_bf16_256x128_w4_gfx942")


@pytest.mark.parametrize("name", emulator_kernels.NAMES)
def test_the_corpora(name):
    case = emulator_kernels.case(name, 2)
    case.check(case.run())


@pytest.mark.parametrize(("trips", "grid"), [(1, (2, 2, 1)), (5, (1, 1, 1))])
@pytest.mark.parametrize("name", [*SMALL, "tdm_cluster2_nosync_gfx1250"])
def test_other_trip_counts_and_grids(name, trips, grid):
    case = emulator_kernels.case(name, trips, grid)
    case.check(case.run(seed=trips))


@pytest.mark.parametrize(
    ("name", "shape", "chip"),
    [
        ("int32", "lanes", "gfx942"),
        ("uint64", "lanes", "gfx1250"),
        ("int64", "uniform", "gfx950"),
        ("int16", "pairs", "gfx1250"),
        ("uint8", "pairs", "gfx950"),
        ("float16", "pairs", "gfx950"),
        ("bfloat16", "lanes", "gfx942"),
        ("float32", "uniform", "gfx1250"),
        ("float32", "pairs", "gfx950"),
        ("float64", "lanes", "gfx942"),
        ("float32", "pairs", "gfx90a"),
        ("int16", "lanes", "gfx1100w64"),
        ("float16", "lanes", "gfx1100"),
        ("int64", "lanes", "gfx1201w64"),
    ],
)
def test_every_operation_of_a_type_in_c(name, shape, chip):
    assert emulator_c.mismatches(name, shape, chip) == []


@pytest.mark.parametrize("chip", ["gfx90a", "gfx942", "gfx950", "gfx1100w64", "gfx1201", "gfx1250"])
def test_calls_and_pointers_of_any_address_space(chip):
    emulator_c.check_calls(chip, "-O0")


@pytest.mark.parametrize(
    "name",
    [
        "atomics-float32-gfx950",
        "casts-float32-float8_e4m3fn-gfx942",
        "matmul-int8-64-128-gfx1250",
        "matmul-float64-32-16-gfx942",
        "matmul-float16-64-32-gfx90a",
        "attention-float16-gfx1100",
        "softmax-float32-gfx1151",
        "reductions-float16-gfx1250",
        "tensor_gather-int32-gfx1250",
        "specialised-stores-gfx1250",
    ],
)
def test_compiled_triton_kernels(name):
    emulator_triton.CHECKS[name]()


@pytest.mark.parametrize("chip", ["gfx90a", "gfx1100", "gfx1100w64", "gfx1201w64"])
def test_sums_across_a_wave_and_ids_in_three_dimensions(chip):
    emulator_c.check_waves(chip)


@pytest.mark.parametrize("name", ["gemm_f16_256_gfx950", "tdm_gemm_f16_128_gfx1250"])
def test_a_code_object(name, tmp_path):
    case = emulator_kernels.case(name, 1)
    assert main(["compile", str(case.stock), "-o", str(tmp_path / "k.hsaco")]) == 0
    case.check(case.run(tmp_path / "k.hsaco"))


def test_a_scheduled_gemm_on_mi200(tmp_path):
    """With so much LDS one wave is resident. With four, the stock loop already keeps the matrix pipe full."""
    source, out, log = judges.reference("corpus/diagnoses/gemm_mi200.ll"), tmp_path / "k.s", tmp_path / "log.jsonl"
    argv = ["compile", source, "--lds-bytes", "65536", "-p", "wmma-sched", "-o", out, "--log", log]
    assert main(list(map(str, argv))) == 0
    verdict = json.loads(log.read_text().splitlines()[-1])
    assert verdict["applied"] == ["wmma-sched"] and verdict["validation"]["outcome"] == "same"
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 128, 192)).astype(np.float16)
    c = np.zeros((128, 128), np.float16)
    wavepass_emulator.launch(out, args=[a, b, c, 192, 192, 192, 128], lds_bytes=16384)
    np.testing.assert_array_equal(c, a.astype(np.float32) @ b.T)
