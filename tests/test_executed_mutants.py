"""A GEMM loop without one of its waits or barriers fails. benchmarks/emulator/mutation.py tries every mutant."""

import emulator_kernels
import emulator_mutants
import pytest


@pytest.mark.parametrize(
    ("name", "share", "spare"),
    [
        ("gemm_fp8_128_gfx950", 1, ()),
        ("gemm_fp8_256x128_w4_gfx950", 1, ()),
        ("gemm_bf16_256x128_w4_gfx942", 4, ()),
        # The LDS stores that these wait for have finished at the barrier above.
        ("gemm_f16_64_gfx1250", 6, ("s_wait_alu depctr_vm_vsrc(6)",)),
        # LLVM guards against a full tensor counter, which this loop never has. Not every `s_wait_alu` is checked.
        ("tdm_gemm_f16_128_gfx1250", 4, ("s_wait_tensorcnt 0xa", "s_wait_alu")),
    ],
)
def test_every_needed_wait_and_barrier_is_missed(name, share, spare):
    """Tries every barrier and wait for a copy, and one in `share` of the other mutants."""
    case = emulator_kernels.case(name, 3)
    stock, mutants = case.run(), list(emulator_mutants.mutants(case.stock))
    chosen = {*mutants[::share], *(each for each in mutants if "barrier" in each.old or "tensor" in each.old)}
    needed = [mutant for mutant in chosen if not mutant.old.startswith(spare)]
    assert len(needed) > 5
    assert [str(mutant) for mutant in needed if not emulator_mutants.failure(case, mutant, stock)] == []
