"""Code that is not understood, that must not move, or that is too hard to prove."""

import random

import pytest
from assembler import assemble
from barrier_checks import REGISTRY, findings
from barrier_kernels import LOAD, SYNC, WAIT, WAVE_INDEX, WMMA, gate, kernel
from judges import reference

import wavepass
from wavepass.testing import run_pass
from wavepass_cluster_barrier.pairing.interpreter import Interpreter

UNKNOWN = ["V_CLUSTER_WAIT", "v_bogus v0", "GLOBAL_OFFSET_HI", "s_wait_all", "s_cbranch_maybe end", ".long 0xbf94fffd"]
CALL = "s_swappc_b64 s[30:31], s[2:3]"


def insert(source, options=""):
    return run_pass(source, f"cluster-barrier<{options}>", "asm", registry=REGISTRY)


def doubts(text):
    pairing = [each for each in findings(text) if each.constraint == "ClusterBarrierPairing"]
    assert all(each.severity == "warning" and "cannot prove" in each.message for each in pairing)
    return [each.code for each in pairing]


def loop(*body, head="head"):
    return [f"{head}:", body, SYNC, LOAD, "s_sub_u32 s5, s5, 1", f"s_cbranch_scc0 {head}"]


@pytest.mark.parametrize("word", UNKNOWN)
def test_an_unknown_word_stops_the_pass_wherever_it_may_run(word):
    for body in ([word, loop()], loop(word, WMMA), [loop(), word]):
        for options in ("", "style=section"):
            outcome = insert(kernel(body, "end:", "s_endpgm"), options)
            assert not outcome.changed
            assert [event["reason"] for event in outcome.steps("declined")] == ["opaque-instruction"]


@pytest.mark.parametrize("word", UNKNOWN)
def test_an_unknown_word_leaves_the_verdict_open(word):
    """It may be the only barrier, a surplus one, or the one that is missing."""
    for body in ([word], [gate(), WAIT, word], [gate(), word], [word, WAIT]):
        assert "opaque-instruction" in doubts(kernel(WAVE_INDEX, body, "end:", "s_endpgm"))


@pytest.mark.parametrize("callee", [["sub:"], [".type f,@function", "f:"]], ids=["subroutine", "function"])
def test_an_unknown_word_may_be_called(callee):
    rest = ["s_endpgm", callee, "V_CLUSTER_WAIT", "s_setpc_b64 s[30:31]"]
    assert "call" in doubts(kernel(WAVE_INDEX, gate(), CALL, WAIT, rest))
    assert not insert(kernel(CALL, loop(), rest)).changed


def test_an_unknown_macro_may_hold_the_label_of_a_branch():
    assert doubts(kernel("s_cbranch_scc0 inside", "s_endpgm", "WAIT_WITH_LABEL", "s_endpgm")) == ["opaque-instruction"]


def test_an_unknown_word_that_cannot_run_or_cannot_be_a_cluster_barrier_is_harmless():
    outcome = insert(kernel(loop(), "s_endpgm", "V_CLUSTER_WAIT"))
    assert (outcome.changed, doubts(outcome.text)) == (True, [])
    assert doubts(kernel("V_CLUSTER_WAIT", "s_endpgm", cpu="gfx1200")) == []


def test_a_relative_move_matters_only_for_the_registers_that_it_may_change():
    outcome = insert(
        kernel(".set sgprWaveIdx, 4", WAVE_INDEX, "s_movreld_b32 s0, s1", "v_movrels_b32 v1, v2", "s_endpgm")
    )
    assert doubts(outcome.text) == []
    assert insert(kernel(loop("v_movreld_b32 v1, v2"), "s_endpgm")).changed
    for body in ([WAVE_INDEX, "s_movreld_b32 s0, s1"], ["v_movreld_b32 v1, v2", WAVE_INDEX]):
        assert doubts(kernel(body, gate(), WAIT, "s_endpgm")) == ["divergent-branch"]


def test_a_hang_in_an_included_macro_is_found():
    module = wavepass.load(reference("faults/passes/include_missed_hang.s"), registry=REGISTRY)
    found = wavepass.check(module, registry=REGISTRY)
    assert ("error", "wait-without-signal") in [(each.severity, each.code) for each in found]


def test_a_handshake_stays_out_of_a_sum_with_the_program_counter():
    text = insert(reference("faults/passes/getpc_other_register.s"), "lead-cycles=0").text
    assert f"s_get_pc_i64 s[8:9]\n{SYNC[0]}\ns_add_nc_u64" in text
    assert text.index(WAIT) < text.index("\ns_get_pc_i64")


def test_only_the_loop_whose_branch_would_not_reach_is_declined(tmp_path):
    full = loop(f".rept {2**14 - 4}", WMMA, ".endr", head="full")
    outcome = insert(kernel(full, loop(), "s_endpgm"), "lead-cycles=0")
    assert [(event["loop"], event["reason"]) for event in outcome.steps("declined")] == [("full", "branch-range")]
    assert [event["loop"] for event in outcome.steps("handshake")] == ["head"]
    assemble(outcome.text, tmp_path / "k.o")


def test_small_tangled_kernels_are_settled_in_few_steps(monkeypatch):
    steps = []
    run = Interpreter.run
    monkeypatch.setattr(Interpreter, "run", lambda *arguments: steps.append(1) or run(*arguments))

    def settle(text):
        steps.clear()
        outcome = insert(text)
        assert 0 < len(steps) < 100 * text.count("\n")
        return outcome

    source = reference("faults/passes/cluster_barrier_slow.s").read_text()
    assert {event["cause"] for event in settle(source).steps("declined")} == {"workgroup-barrier"}
    # With every workgroup barrier whole, what is left to follow is a trip count for each wave.
    paired = source.replace(f"{SYNC[1]}\n", "").replace(SYNC[0], "\n".join(SYNC))
    assert [event["rule"] for event in settle(paired).steps("handshake")] == [1]
    for seed in range(2):
        chance = random.Random(seed)
        changes = ["s_add_u32 s5, s5, s6", "s_xor_b32 s10, s10, s4", "s_mov_b32 s4, s7", LOAD]
        lines = [chance.choice(changes) if x == WMMA and chance.random() < 0.2 else x for x in paired.split("\n")]
        outcome = settle("\n".join(lines))
        assert doubts(outcome.text) == []
        assert outcome.changed
