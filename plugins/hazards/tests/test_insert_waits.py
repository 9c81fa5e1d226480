"""`insert-waits`, judged by the checks, the assembler, the emulator and the timing model."""

import re

import emulator_kernels
import hazard_kernels
import pytest
from hazard_cases import findings, kernel
from judges import llvm, reference

import wavepass
from wavepass.asm import estimate
from wavepass.testing import run_pass

REGISTRY = wavepass.Registry.discover(disabled=["toolchain"])
DESCRIPTOR = ".rodata\n.amdhsa_kernel k\n.amdhsa_next_free_vgpr 32\n.amdhsa_next_free_sgpr 32\n.end_amdhsa_kernel\n"
LOADS = "global_load_dword v1, v0, s[0:1]; global_load_dword v2, v0, s[0:1]"


def stripped(text):
    return re.sub(r"(?m)^\s+(s_wait\w*|s_nop|v_nop)\b.*\n", "", text)


def mended(text, pipeline="insert-waits"):
    return run_pass(text, pipeline, "asm", registry=REGISTRY).text


def code_of(text):
    [function] = wavepass.parse(text, "asm", registry=REGISTRY).functions
    return [f"{each.mnemonic} {each.arguments}".strip() for each in function.instructions]


@pytest.mark.parametrize(
    ("cpu", "code"),
    [
        ("gfx942", f"{LOADS}; +s_waitcnt vmcnt(1); v_mov_b32 v3, v1; v_mov_b32 v4, v1"),
        ("gfx942", f"{LOADS}; ds_read_b32 v3, v0; +s_waitcnt vmcnt(0) lgkmcnt(0); v_add_f32 v4, v2, v3"),
        ("gfx942", "v_readfirstlane_b32 s0, v0; +s_nop 4; global_load_dword v1, v0, s[0:1]; v_mov_b32 v2, s0"),
        ("gfx942", "ds_read_b32 v1, v0; v_exp_f32 v2, v0; +s_waitcnt lgkmcnt(0); v_add_f32 v3, v1, v2"),
        (
            "gfx942",
            "s_load_dword s4, s[0:1], 0; +s_waitcnt lgkmcnt(0); v_mov_b32 v1, 0; "
            "1: v_add_u32 v1, s4, v1; s_cbranch_scc1 1b",
        ),
        (
            "gfx1100",
            "global_store_b32 v0, v1, s[0:1]; +s_waitcnt_vscnt null, 0x0; s_barrier; buffer_gl0_inv",
        ),
        (
            "gfx1201",
            "s_load_b32 s4, s[0:1], 0; +s_wait_kmcnt 0x0; s_clause 1; "
            "global_load_b32 v1, v0, s[0:1]; buffer_load_b32 v2, off, s[8:11], s4",
        ),
        (
            "gfx1201",
            "ds_load_b32 v1, v0; s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT) | instid1(VALU_DEP_1); "
            "v_mov_b32 v2, v0; +s_wait_dscnt 0x0; v_add_f32 v3, v1, v2",
        ),
        ("gfx1201", "v_cmpx_eq_u32 v0, v1; +v_mov_b32 v3, v3; v_permlane16_b32 v2, v3, s0, s1"),
        ("gfx942", "+s_waitcnt vmcnt(0) lgkmcnt(0); ds_read_b32 v0, v0; +s_waitcnt lgkmcnt(0); s_setpc_b64 s[30:31]"),
    ],
)
def test_it_adds_just_the_lines_with_a_plus(cpu, code):
    wanted = kernel(cpu, code.replace("+", ""))
    assert code_of(mended(kernel(cpu, re.sub(r"\+[^;]*; ", "", code)))) == code_of(wanted)
    assert mended(wanted) == wanted


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (f"{LOADS}; s_waitcnt vmcnt(0); v_mov_b32 v3, v1", f"{LOADS}; s_waitcnt vmcnt(1); v_mov_b32 v3, v1"),
        (
            f"{LOADS}; s_waitcnt vmcnt(0); v_mov_b32 v3, 0; s_barrier",
            f"{LOADS}; v_mov_b32 v3, 0; s_waitcnt vmcnt(0); s_barrier",
        ),
        (
            f"global_store_dword v0, v3, s[0:1]; {LOADS}; s_waitcnt vmcnt(0); v_mov_b32 v4, 0",
            f"global_store_dword v0, v3, s[0:1]; {LOADS}; s_waitcnt vmcnt(2); v_mov_b32 v4, 0",
        ),
        (f"global_load_dword v3, v0, s[0:1] sc1; s_waitcnt vmcnt(0); {LOADS}", None),
        ("ds_write_b32 v0, v1; s_waitcnt lgkmcnt(0); s_barrier", None),
    ],
)
def test_relaxing_keeps_what_may_order_memory(before, after):
    relaxed = mended(kernel("gfx942", before) + DESCRIPTOR, "insert-waits<relax>")
    assert code_of(relaxed) == code_of(kernel("gfx942", after or before))


def test_relaxing_leaves_the_next_tile_in_flight():
    text = reference("corpus/diagnoses/wait_drains_next_tile.bad.s").read_text()
    loop = mended(text, "insert-waits<relax>").partition(".Lloop:")[2].partition(".Lloop")[0]
    assert re.findall(r"vmcnt\((\d+)\)", loop) == ["2", "2"]


def test_only_llvms_padding_can_be_left_out():
    text = kernel("gfx942", "s_mov_b32 m0, 0; buffer_load_dword v0, s[0:3], 0 offen lds")
    assert "s_nop 0" in mended(text)
    assert mended(text, "insert-waits<pedantic=false>") == text


@pytest.mark.parametrize(
    ("cpu", "code", "words"),
    [
        ("gfx942", ".macro COPY; ds_read_b32 v1, v0; v_mov_b32 v2, v1; .endm; COPY", "in a macro"),
        ("gfx1030", "v_mov_b32 v0, 0", "no rules for gfx1030"),
    ],
)
def test_it_refuses_what_it_cannot_mend(cpu, code, words):
    with pytest.raises(wavepass.InputError, match=words):
        mended(kernel(cpu, code))


@pytest.mark.parametrize("cpu", ["gfx90a", "gfx950", "gfx1100", "gfx1201"])
def test_a_stripped_random_kernel_assembles_and_passes_the_checks(cpu):
    target = f"-mcpu={cpu}"
    stock = llvm("llc", "-mtriple=amdgcn-amd-amdhsa", target, "-o", "-", stdin=hazard_kernels.kernel(1, cpu, 40))
    text = mended(stripped(stock))
    assert findings(stripped(stock)) and findings(text) == []
    assert "s_endpgm" in llvm("llvm-mc", "-triple=amdgcn-amd-amdhsa", target, stdin=text)


@pytest.mark.parametrize("name", ["gemm_f16_64_gfx1250", "gemm_fp8_128_gfx950"])
def test_a_stripped_kernel_gives_the_same_bits_in_the_same_time(name):
    case = emulator_kernels.case(name, 3)
    stock = case.stock.read_text()
    theirs, ours = (wavepass.parse(text, "asm") for text in (stock, mended(stripped(stock))))
    assert [each.tobytes() for each in case.run(ours)] == [each.tobytes() for each in case.run()]
    timing = REGISTRY.target(case.target).timing
    assert estimate(next(ours.functions), timing).cycles <= 1.02 * estimate(next(theirs.functions), timing).cycles
