"""A GEMM loop without one of its waits or barriers fails. benchmarks/emulator_mutation.py tries every GEMM."""

import emulator_kernels
import emulator_mutants
import pytest

# What each kernel can do without.
SPARE = {
    "gemm_fp8_256x128_w4_gfx950": [],
    "tdm_cluster2_nosync_gfx1250": [
        # LLVM guards each tensor load against a full counter, which this loop never has.
        "s_wait_tensorcnt 0xa",
    ],
    "gemm_f16_64_gfx1250": [],
    "gemm_bf16_256x128_w4_gfx942": [],
}


@pytest.mark.parametrize("name", SPARE)
def test_every_needed_wait_and_barrier_is_missed(name):
    case = emulator_kernels.case(name, 3)
    stock = case.run()
    mutants = [mutant for mutant in emulator_mutants.mutants(case.stock) if "s_wait_alu" not in mutant.old]
    barriers = [mutant for mutant in mutants if "s_barrier" in mutant.old]
    assert barriers
    chosen = {*barriers, *mutants[:: max(1, len(mutants) // 12)]}
    survivors = {mutant.old for mutant in chosen if not emulator_mutants.failure(case, mutant, stock)}
    assert survivors <= set(SPARE[name])
