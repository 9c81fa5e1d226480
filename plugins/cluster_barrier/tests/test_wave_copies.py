"""Kernels in which each wave has its own copy of a persistent loop."""

import random
from collections import Counter

import pytest
from assembler import assemble, disassemble
from barrier_checks import severity
from barrier_kernels import SIGNAL, SYNC, WAIT, WAVE_INDEX, gate, kernel
from barrier_model import judge
from barrier_waves import WaveGemm


def test_the_full_size_kernel_is_proven_as_source_and_as_disassembly(tmp_path):
    gemm = WaveGemm(signal_part=0, wait_part=2)
    assert len(gemm.lines()) > 6000
    assert sum("branch" in line for line in gemm.lines()) > 60
    assert severity(str(gemm)) == "proven"
    assert severity(disassemble(str(gemm), tmp_path, strips_labels=True)) == "proven"


@pytest.mark.parametrize("seed", range(16))
def test_variations_are_right_and_proven(seed, tmp_path):
    gemm = WaveGemm.random(random.Random(seed), stages=1 + seed % 2)
    assemble(str(gemm), tmp_path / "k.o")
    assert judge(str(gemm), gemm.waves, gemm.INPUTS[::5]) is None
    assert severity(str(gemm)) == "proven"


def test_no_faulty_mutant_is_proven_and_no_other_is_called_broken():
    tally = Counter()
    for seed in range(16):
        chance = random.Random(seed)
        gemm = WaveGemm.random(chance, waves=2)
        text = gemm.mutant(chance)
        answer, fault = severity(text), judge(text, gemm.waves, gemm.INPUTS)
        assert answer != ("proven" if fault else "error"), (seed, fault)
        tally[answer] += 1
    assert tally["error"] >= 4


def test_one_waves_own_branches_do_not_multiply_paths():
    flags = [[f"s_bitcmp1_b32 s6, {n}", f"s_cbranch_scc0 n{n}", "s_add_u32 s9, s9, s7", f"n{n}:"] for n in range(32)]
    either = ["s_cmp_eq_u32 s9, 0", "s_cbranch_scc1 other", SIGNAL, WAIT, "s_endpgm", "other:", SIGNAL, WAIT]
    siblings = ["s_cmp_eq_u32 s4, 0", "s_cbranch_scc1 first", WAIT, "s_endpgm", "first:"]
    assert severity(kernel("s_load_b64 s[6:7], s[0:1], 0", WAVE_INDEX, siblings, flags, either, "s_endpgm")) == "proven"


def test_after_the_last_handshake_workgroup_barriers_need_only_be_whole():
    def ending(barrier):
        own_count = ["global_load_b32 v1, v0, s[0:1]", "v_readfirstlane_b32 s9, v1"]
        loop = ["head:", barrier, "s_sub_u32 s9, s9, 1", "s_cbranch_scc0 head"]
        return kernel(WAVE_INDEX, gate(), WAIT, own_count, loop, "s_endpgm")

    assert (severity(ending(SYNC)), severity(ending(SYNC[0]))) == ("proven", "warning")
