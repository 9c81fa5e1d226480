"""Each way in which a run fails is one line, with the file, the line, the wave and the cause."""

import judges
import numpy as np
import pytest
from emulator_asm import FIRST_LINE, run

from wavepass_emulator import ExecutionError, launch

LOAD = "global_load_dword v2, v1, s[4:5]"
EXPERT = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2"
EXCHANGE = "v_xor_b32 v3, 256, v1; ds_write_b32 v1, v0; {}; ds_read_b32 v2, v3; s_waitcnt lgkmcnt(0); STORE v2"
DIRECT = "s_mov_b32 m0, 0; global_load_lds_dword v1, s[4:5]; {}; ds_read_b32 v2, v1; s_waitcnt lgkmcnt(0); STORE v2"
ONLY_WAVE_0 = "s_bfe_u32 s8, ttmp8, 0x50019; s_cmp_eq_u32 s8, 0; s_cbranch_scc0 .Lskip; {}; .Lskip:"


def failure(code, chip="gfx950", threads=64, **settings):
    with pytest.raises(ExecutionError) as caught:
        run(code, chip, threads, **settings)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("v_frobnicate_b32 v2, v1", "cannot run 'v_frobnicate_b32 v2, v1': unknown instruction"),
        ("v_cubeid_f32 v2, v1, v1, v1", "unknown instruction"),
        ("v_add_bf16 v2, v1, v1", "unknown instruction"),
        (".long 0xdeadbeef", "unknown instruction"),
        ("v_wmma_f32_16x16x32_f16 v[0:7], v[0:7], v[0:7], 0", "unknown instruction on gfx950"),
        ("ds_read_b32 v2, v1 gds", "the modifier gds is not emulated"),
        ("v_add_f32 v2, v1", "an operand is missing"),
        ("v_add_f32 v2, v1, v1, v1", "the operand 'v1' is not expected"),
        ("v_add_f64 v2, v1, v1", "is not 2 vector registers"),
        ("s_mov_b32 s8, nowhere", "'nowhere' has no known value"),
        ("s_branch nowhere", "its target is not in the file"),
        (f"{LOAD} offset:4", "reads 4 bytes at offset 256, outside the 256 of argument 0"),
        ("global_store_dword v1, v0, s[4:5] offset:-1", "writes 4 bytes at offset -1, outside the 256 of argument 0"),
        ("v_mov_b64 v[2:3], 0; global_load_dword v2, v[2:3], off", "reads address 0x0, which is outside every array"),
        ("global_store_dword v1, v0, s[0:1]", "outside the 64 of the kernel's arguments"),
        ("ds_write_b32 v1, v0 offset:769", "writes 4 bytes at address 1021, outside the 1024 of the LDS"),
        ("ds_read_b32 v2, v1 offset:1024", "outside the 1024 of the LDS"),
        ("scratch_store_dword off, v0, off", "outside the 0 of a lane's scratch"),
        ("v_mov_b32 v16, 0", "v16 is outside the 16 VGPRs that the descriptor gives"),
        ("v_accvgpr_write_b32 a8, 0", "a8 is outside the 16 VGPRs"),
        ("s_mov_b32 s32, 0", "s32 is outside the 32 SGPRs"),
        (f"{LOAD}; STORE v2", f"reads v2 before a wait for the load at line {FIRST_LINE}"),
        (f"{LOAD}; v_mov_b32 v2, 0", "overwrites v2 before a wait"),
        (f"{LOAD}; ds_read_b32 v2, v1", "overwrites v2 before a wait"),
        (f"{LOAD}; s_waitcnt lgkmcnt(0); STORE v2", "reads v2 before a wait"),
        (f"{LOAD}; s_waitcnt vmcnt(1); STORE v2", "reads v2 before a wait"),
        (f"{LOAD}; {'STORE v0; ' * 70} STORE v2", f"reads v2 before a wait for the load at line {FIRST_LINE}"),
        ("s_load_dword s8, s[4:5], 0; s_load_dword s9, s[4:5], 4; s_waitcnt lgkmcnt(1); s_mov_b32 s10, s8", "reads s8"),
        ("s_setpc_b64 s[4:5]", "which is outside the code"),
        ("s_trap 2", "stops at s_trap"),
    ],
    ids=lambda text: text[:40],
)
def test_the_last_instruction_fails(code, cause):
    message = failure(code)
    assert message.startswith(f"k.s:{FIRST_LINE + code.count(';')}: error: wave 0 of workgroup 0,0,0: ")
    assert cause in message


def test_a_wait_ends_the_older_accesses_of_a_counter():
    assert run(f"{LOAD}; STORE v0; s_waitcnt vmcnt(1); v_add_u32 v2, 1, v2; STORE v2")[3] == 104


def test_a_load_may_be_in_flight_in_other_lanes():
    code = (
        f"s_mov_b64 exec, 1; {LOAD}; s_not_b64 exec, exec; v_mov_b32 v2, 7; s_mov_b64 exec, -1; s_waitcnt 0; STORE v2"
    )
    assert run(code)[:2].tolist() == [100, 7]


def test_an_unknown_instruction_that_no_wave_reaches_is_no_failure():
    assert run("s_branch .Lend; v_frobnicate_b32 v2; .Lend:; STORE v0")[5] == 5


def test_a_scalar_load_may_be_wider_than_the_array_but_only_just():
    code = "s_load_dwordx4 s[8:11], s[4:5], {}; s_waitcnt 0; v_mov_b32 v2, s10; STORE v2"
    assert run(code.format(0), threads=3).tolist() == [102] * 3
    assert "outside the 12 of argument 0" in failure(code.format(4), threads=3)


def test_a_read_only_array():
    data = np.zeros(64, np.uint32)
    data.flags.writeable = False
    assert "writes to argument 0, which is read-only" in failure("STORE v0", data=data)


def test_the_step_limit():
    assert "within the step limit of 500 instructions" in failure(".Lspin:; s_branch .Lspin", max_steps=500)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("between", ["s_waitcnt lgkmcnt(0)", "s_barrier", "s_barrier; s_waitcnt lgkmcnt(0)"])
def test_a_race_fails_whichever_wave_runs_first(between, seed):
    assert "in a race with wave" in failure(EXCHANGE.format(between), threads=128, seed=seed)


def test_a_wait_and_then_a_barrier_order_two_waves():
    assert (run(EXCHANGE.format("s_waitcnt lgkmcnt(0); s_barrier"), threads=128) == np.arange(128) ^ 64).all()


def test_waves_may_store_the_same_value():
    code = "v_mov_b32 v3, 0; v_mov_b32 v2, 9; ds_write_b32 v3, v2; ds_read_b32 v4, v3; s_waitcnt 0; s_barrier; STORE v4"
    for seed in range(12):
        assert (run(code, threads=256, seed=seed) == 9).all()


@pytest.mark.parametrize(
    "name",
    ["cluster_trips_differ", "direct_to_lds_last_tile", "lds_count_round_loop", "lds_reads_open_at_barrier",
     "load_target_overwritten", "smem_out_of_order"],
)  # fmt: skip
def test_known_faults_fail_and_their_twins_run(name):
    data = np.random.default_rng(0).integers(0, 99, 1 << 16, np.uint32)
    grid = 2 if "cluster" in name else 1  # the others' workgroups would all update the same words
    try:
        launch(judges.reference(f"corpus/hazards/good_{name}.s"), grid, [data.copy(), data.copy(), 3])
    except ExecutionError as error:
        assert name == "load_target_overwritten" and "before anything writes it" in str(error), "it never fills its LDS"
    with pytest.raises(ExecutionError, match=r"a wait|for ever"):
        launch(judges.reference(f"corpus/hazards/bad_{name}.s"), grid, [data.copy(), data.copy(), 3])


def test_a_load_into_the_lds_needs_its_wait():
    assert f"before a wait for the load at line {FIRST_LINE + 1}" in failure(DIRECT.format("s_barrier"))
    assert run(DIRECT.format("s_waitcnt vmcnt(0)"))[7] == 107


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("s_barrier_wait -1", "waits at the workgroup barrier for ever: wave 0 of workgroup 0,0,0 never signals it"),
        ("s_barrier_wait -3", "waits at the cluster barrier for ever: workgroup 0,0,0 never signals it"),
        ("s_barrier_signal -3; s_barrier_signal -3; s_barrier_wait -3", "signals the cluster barrier again"),
        ("s_and_b32 s8, ttmp6, 15; s_cbranch_scc1 .Lout; " + ONLY_WAVE_0.format("s_barrier_signal -3")
         + "; s_barrier_wait -3; .Lout:", "for ever: workgroup 1,0,0 never signals it"),
        ("s_barrier_join 1", "outside the 0 named barriers"),
        (f"{EXPERT}; v_mov_b32 v2, 1; v_nop; s_wait_alu depctr_va_vdst(2); STORE v2", "uses v2 before a va_vdst wait"),
        (f"{EXPERT}; STORE v0; v_mov_b32 v0, 1", "overwrites v0 before a vm_vsrc wait"),
    ],
)  # fmt: skip
def test_gfx1250(code, cause):
    assert cause in failure(code, "gfx1250", grid=2, cluster=2)


def test_a_wave_that_has_ended_leaves_the_barrier():
    code = ONLY_WAVE_0.format("s_barrier_signal -1; s_barrier_wait -1") + "; STORE v0"
    assert (run(code, "gfx1250") == np.arange(64)).all()
