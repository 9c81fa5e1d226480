import random
from collections import Counter

import pytest
from assembler import disassemble
from barrier_checks import findings
from barrier_kernels import LOAD, SIGNAL, SYNC, WAIT, WAVE_INDEX, Protocols, flatten, gate, kernel
from barrier_model import LOGIC, judge, parse, run_wave
from judges import corpus, llvm, reference
from judges import wavepass as command_line

START = ["s_load_b64 s[6:7], s[0:1], 0", "s_wait_kmcnt 0", WAVE_INDEX]
CORPUS_FAULTS = {
    "bad_ends_with_signal_open": "ends-with-signal",
    "bad_every_wave_signals": "several-signallers",
    "bad_exit_skips_wait": "signal-twice",
    "bad_gate_clobbers_scc": "wait-without-signal",
    "bad_isfirst_one_wave": "wait-without-signal",
    "bad_no_workgroup_barrier": "no-workgroup-barrier",
    "bad_race_round_loop": "no-workgroup-barrier",
    "bad_tail_wait_without_signal": "wait-without-signal",
}


def verdict(text):
    found = findings(text)
    return f"{found[0].severity}: {found[0].code}" if found else "proven"


def when(test, label, *body):
    return [test, f"s_cbranch_scc0 {label}", body, f"{label}:"]


def guarded(signals_if, waits_if, between=()):
    return [when(signals_if, "a", SYNC, gate()), between, when(waits_if, "b", WAIT)]


def loop(count, *body, step="s_sub_u32 s12, s12, 1"):
    return [count, "head:", body, step, "s_cmp_lg_u32 s12, 0", "s_cbranch_scc1 head"]


HANDSHAKE = [gate(), WAIT, SYNC]
DIVIDE = ["v_cvt_f32_u32 v1, s6", "v_rcp_f32 v1, v1", "v_cmpx_gt_u32 v1, s7", "v_add_nc_u32 v1, 1, v1"]
DIVIDE += ["s_mov_b32 exec_lo, -1", "v_readfirstlane_b32 s12, v1"]
MASKED = ["global_load_b32 v1, v0, s[0:1]", "v_cmp_gt_u32 vcc_lo, 9, v1", "s_and_saveexec_b32 s2, vcc_lo"]
MASKED += ["s_cbranch_execz off", LOAD, "off:", "s_or_b32 exec_lo, exec_lo, s2"]
BANKED = ["s_set_vgpr_msb 0xc0", "v_mov_b32 v5, v0", "s_set_vgpr_msb 0xc000", "v_mov_b32 v5, 0", "s_set_vgpr_msb 3"]
SUBROUTINE = [["s_swappc_b64 s[30:31], s[2:3]"], ["s_endpgm", "sub:", "s_mov_b32 s9, 0", "s_setpc_b64 s[30:31]"]]

RIGHT = {
    "one test written two ways": guarded("s_cmp_gt_u32 s6, 0", "s_cmp_lg_u32 0, s6"),
    "a copy, counted down": guarded("s_cmp_eq_u32 s6, 0", "s_cmp_eq_u32 s9, -1", "s_sub_u32 s9, s6, 1"),
    "two registers compared": guarded("s_cmp_lt_i32 s6, s7", "s_cmp_gt_i32 s7, s6"),
    "an argument loaded again": guarded("s_cmp_eq_u32 s7, 0", "s_cmp_eq_u32 s9, 0", "s_load_b32 s9, s[0:1], 4"),
    "a bit tested two ways": guarded("s_bitcmp1_b32 s6, 2", "s_and_b32 s9, s6, 4"),
    "the last wave signals": [gate(test="s_cmp_eq_u32 s4, 3"), WAIT],
    "ttmp8 shifted and masked": ["s_lshr_b32 s2, ttmp8, 25", "s_and_b32 s4, s2, 31", HANDSHAKE],
    "the thread id in another bank": [BANKED, "v_readfirstlane_b32 s9, v5", gate(test="s_cmp_lt_u32 s9, 32"), WAIT],
    "only the signaller waits": when("s_cmp_eq_u32 s4, 0", "a", SIGNAL, WAIT, SIGNAL, WAIT),
    "a count divided on the vector unit": loop(DIVIDE, HANDSHAKE),
    "a count broadcast through LDS": loop(["v_mov_b32 v1, 0", "ds_load_b32 v1, v1", DIVIDE[-1]], HANDSHAKE),
    "masked work in the loop": loop("s_mov_b32 s12, s6", MASKED, HANDSHAKE),
    "a loop of each wave's own": [gate(), loop("s_add_u32 s12, s6, s4", LOAD), WAIT],
    "a count that is spilled": loop(
        "v_writelane_b32 v9, s6, 1",
        ["v_writelane_b32 v9, s4, 0", HANDSHAKE, "v_readlane_b32 s12, v9, 1"],
        step=["s_sub_u32 s12, s12, 1", "v_writelane_b32 v9, s12, 1"],
    ),
    "a uniform branch after a masked if and else": [
        [MASKED[:3], "s_xor_b32 s2, exec_lo, s2", "s_and_not1_saveexec_b32 s2, s2", MASKED[-1]],
        ["s_cmp_eq_u32 s6, 0", "s_cselect_b32 s3, -1, 0", "s_and_b32 vcc_lo, exec_lo, s3", "s_cbranch_vccz out"],
        [HANDSHAKE, "out:"],
    ],
    "a failed assertion": [gate(), when("s_cmp_eq_u32 s6, 0", "a", "s_trap 2", "halt:", "s_branch halt"), WAIT],
    "a subroutine": [loop("s_mov_b32 s12, s6", SUBROUTINE[0], HANDSHAKE), SUBROUTINE[1]],
    "an id in m0": [when("s_cmp_eq_u32 s4, 0", "a", "s_mov_b32 m0, -3", "s_barrier_signal m0"), WAIT],
    "named barriers": [gate(), "s_barrier_signal 1", "s_barrier_wait 1", WAIT],
    "many tests of one value": [
        [[f"s_cmp_eq_u32 s6, {2 * n}", "s_cbranch_scc1 out"] for n in range(20)],
        [HANDSHAKE, "out:"],
    ],
    "many unrelated branches": [gate(), [when(f"s_bitcmp1_b32 s6, {n}", f"n{n}", LOAD) for n in range(32)], WAIT],
}
WRONG = {
    "tests that differ": (guarded("s_cmp_gt_u32 s6, 0", "s_cmp_gt_u32 s6, 1"), "ends-with-signal"),
    "a value changed between": (guarded(*["s_cmp_lg_u32 s6, 0"] * 2, "s_lshr_b32 s6, s6, 1"), "ends-with-signal"),
    "two waves signal": ([gate(test="s_cmp_lt_u32 s4, 2"), WAIT], "several-signallers"),
    "waves 0 and 2 signal": ([gate(test="s_bitcmp0_b32 s4, 0"), WAIT], "several-signallers"),
    "no such wave": ([gate(test="s_cmp_eq_u32 s4, 4"), WAIT], "wait-without-signal"),
    "an argument elects": ([gate(test="s_cmp_eq_u32 s6, 0"), WAIT], None),
    "the wait inside the workgroup barrier": (
        [gate(), SYNC[0], WAIT, SYNC[1], gate("again"), WAIT],
        "no-workgroup-barrier",
    ),
    "after a long counted loop": ([loop("s_mov_b32 s12, 100", HANDSHAKE), WAIT], "wait-without-signal"),
    "a trip count for each wave": (loop("s_add_u32 s12, 1, s4", HANDSHAKE), "wait-without-signal"),
    "a lost signal, with an opaque count": (loop(DIVIDE, WAIT, SYNC), "wait-without-signal"),
}
UNDECIDED = {
    "two arguments that may agree": (guarded("s_cmp_eq_u32 s6, 0", "s_cmp_eq_u32 s7, 0"), "run-time-values"),
    "an operation that is not modelled": (
        guarded("s_cmp_eq_u32 s6, 0", "s_cmp_eq_u32 s9, 0", "s_brev_b32 s9, s6"),
        "run-time-values",
    ),
    "equal tests that do not look it": (
        guarded("s_cmp_lt_u32 s6, 64", "s_cmp_eq_u32 s9, 0", "s_lshr_b32 s9, s6, 6"),
        "run-time-values",
    ),
    "a count from each thread's memory": (loop([MASKED[0], DIVIDE[-1]], HANDSHAKE), "divergent-branch"),
    "a spill that is overwritten": (
        loop(["v_writelane_b32 v9, s6, 1", "v_mov_b32 v9, v0", "v_readlane_b32 s12, v9, 1"], HANDSHAKE),
        "divergent-branch",
    ),
    "an undecoded word": ([gate(), ".long 0xbf94fffd"], "opaque-instruction"),
    "an indirect jump": ([gate(), "s_setpc_b64 s[6:7]"], "unknown-target"),
    "an unknown id": (["s_mov_b32 m0, s6", "s_barrier_signal m0", WAIT], "unknown-barrier"),
    "a wave index that is never computed": (
        [".set sgprWaveIdx, 9", gate(test="s_cmp_eq_u32 s[sgprWaveIdx], 0"), WAIT],
        "divergent-branch",
    ),
}


@pytest.mark.parametrize("name", RIGHT)
def test_proven(name):
    assert verdict(kernel(START, RIGHT[name], "s_endpgm")) == "proven"


@pytest.mark.parametrize("name", WRONG)
def test_broken(name):
    body, code = WRONG[name]
    assert verdict(kernel(START, body, "s_endpgm")).startswith(f"error: {code or ''}")


@pytest.mark.parametrize("name", UNDECIDED)
def test_cannot_prove(name):
    body, code = UNDECIDED[name]
    assert verdict(kernel(START, body, "s_endpgm")) == f"warning: {code}"


def test_a_lone_wave_needs_no_gate_and_no_workgroup_barrier():
    assert verdict(kernel(SIGNAL, WAIT, SIGNAL, WAIT, "s_endpgm", waves=1)) == "proven"


def test_a_section_finds_the_wave_index_in_place_and_may_end_open():
    section = flatten(".set sgprWaveIdx, 4", gate(test="s_cmp_eq_u32 s[sgprWaveIdx], 0"))
    assert verdict("\n".join([*section, WAIT])) == "proven"
    assert verdict("\n".join([*section, "s_nop 0"])) == "warning: open-at-exit"


def test_a_callee_and_its_caller_are_not_judged():
    callee = [".type f,@function", "f:", WAIT, "s_setpc_b64 s[30:31]"]
    text = kernel(START, gate(), SUBROUTINE[0], "s_endpgm", callee)
    assert [(each.severity, each.code) for each in findings(text)] == [("warning", "call"), ("warning", "not-a-kernel")]


@pytest.mark.parametrize("path", corpus("barrier/verify/*.s"))
def test_the_corpus(path, tmp_path):
    source = reference(path)
    expected = f"error: {CORPUS_FAULTS[source.stem]}" if source.stem.startswith("bad") else "proven"
    assert verdict(source.read_text()) == expected
    if "size: 32\n    .private" not in source.read_text():  # disassembly does not say that there is one wave
        assert verdict(disassemble(source.read_text(), tmp_path, strips_labels=True)) == expected


@pytest.mark.parametrize("threads", [32, 128, 1024])
def test_what_llvm_generates_is_proven(threads):
    ir = f"""
    define amdgpu_kernel void @k(i32 %n) "amdgpu-flat-work-group-size"="{threads},{threads}" {{
    entry:
      %thread = call i32 @llvm.amdgcn.workitem.id.x()
      %is_first = icmp ult i32 %thread, 32
      br label %loop
    loop:
      %i = phi i32 [0, %entry], [%next, %wait]
      call void @llvm.amdgcn.s.cluster.barrier()
      call void @llvm.amdgcn.s.barrier()
      br i1 %is_first, label %signal, label %wait
    signal:
      call void @llvm.amdgcn.s.barrier.signal(i32 -3)
      br label %wait
    wait:
      call void @llvm.amdgcn.s.barrier.wait(i16 -3)
      %next = add i32 %i, 1
      %more = icmp slt i32 %next, %n
      br i1 %more, label %loop, label %end
    end:
      ret void
    }}"""
    assembly = llvm("llc", "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-amdgpu-s-branch-bits=4", stdin=ir)
    assert "s_barrier_wait -3" in assembly
    assert verdict(assembly) == "proven"


def test_the_command_line_shows_the_path_and_warns_with_exit_0(tmp_path):
    text = kernel(START, WRONG["tests that differ"][0], "s_endpgm")
    (broken := tmp_path / "broken.s").write_text(text)
    done = command_line("check", broken)
    shown = [text.splitlines()[int(line.split(":")[1]) - 1] for line in done.stderr.splitlines()]
    assert (done.returncode, shown) == (1, ["s_endpgm", "s_cbranch_scc0 a", SIGNAL, "s_cbranch_scc0 b", "s_endpgm"])
    (unsure := tmp_path / "unsure.s").write_text(
        kernel(START, UNDECIDED["two arguments that may agree"][0], "s_endpgm")
    )
    done = command_line("check", unsure)
    assert done.returncode == 0
    assert "warning: cannot prove" in done.stderr


def test_verdicts_agree_with_every_interleaving_of_the_waves():
    tally = Counter()
    for seed in range(50):
        generated = Protocols(random.Random(seed))
        assert verdict(str(generated)) == "proven", seed
        for _ in range(2):
            generated.mutate()
            answer = verdict(str(generated)).partition(":")[0]
            fault = judge(str(generated), generated.waves, generated.INPUTS)
            assert answer != ("proven" if fault else "error"), (seed, fault)
            tally[answer] += 1
    assert tally["proven"] > 10
    assert tally["error"] > 2 * tally["warning"]


def test_scalar_arithmetic_agrees_with_the_model():
    """With both arguments pinned by branches, a wait that is reached only on a wrong result must be out of reach."""
    operations = [*LOGIC, "s_add_u32", "s_sub_u32", "s_mul_i32", "s_mul_hi_u32", "s_min_i32", "s_max_u32"]
    tests = ["s_bitcmp0_b32", "s_bitcmp1_b32", "s_cmp_lt_i32", "s_cmp_ge_u32", "s_cmp_le_i32", "s_cmp_eq_u32"]
    numbers = [0, 1, 2, 5, 31, 64, 0x50003, 2**31, 2**32 - 2, 2**32 - 1]
    for seed in range(150):
        chance = random.Random(seed)
        arguments, steps = chance.choices(numbers, k=2), ["s_mov_b32 s8, s6"]
        for _ in range(3):
            a, b = chance.sample(["s8", chance.choice(["s6", "s7", "s8", *numbers])], 2)
            operation = chance.choice(operations)
            steps.append(f"{operation} s8, {a}, {0x50003 if 'bfe' in operation else b}")
            if chance.random() < 0.4:
                has_own_test = "_m" in operation or chance.random() < 0.5
                steps += [f"{chance.choice(tests)} {a}, {b}"] * has_own_test
                steps.append(f"s_cselect_b32 s8, {chance.choice(['s8', 7])}, {chance.choice(numbers)}")
        result = run_wave(parse(kernel(START, steps, LOAD, "s_endpgm")), 0, 1, arguments)[1][0][0]
        pins = [[f"s_cmp_lg_u32 s{6 + n}, {value}", "s_cbranch_scc1 end"] for n, value in enumerate(arguments)]
        for relation, untrue in (("lg", "error"), ("eq", "proven")):
            text = kernel(START, pins, steps, when(f"s_cmp_{relation}_u32 s8, {result}", "end", WAIT), "s_endpgm")
            assert not verdict(text).startswith(untrue), (seed, relation)
