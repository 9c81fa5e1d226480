"""Handshakes that the workgroups of a cluster may run a different number of times."""

import pytest
from barrier_checks import REGISTRY, findings
from barrier_kernels import LOAD, SYNC, WAIT, gate, kernel
from judges import llvm, reference

from wavepass.testing import run_pass

START = ["s_load_b64 s[6:7], s[0:1], 0", "s_wait_kmcnt 0", "s_bfe_u32 s4, ttmp8, 0x50019", "s_mov_b32 s12, s6"]
X = "s_and_b32 s9, ttmp6, 15"
ADD = "s_add_u32 s12, s12, s9"


def handshake(label="skip"):
    return [SYNC, gate(label), WAIT]


def loop(*body, head="head", counter="s12"):
    return [f"{head}:", body, f"s_sub_u32 {counter}, {counter}, 1", f"s_cbranch_scc0 {head}"]


def unless_first(*body):
    return [X, "s_cmp_eq_u32 s9, 0", "s_cbranch_scc1 first", body, "first:"]


PARTING = {
    "x": [X, ADD, loop(handshake())],
    "z": ["s_bfe_u32 s9, ttmp6, 0x40008", ADD, loop(handshake())],
    "the flat place": ["s_getreg_b32 s9, hwreg(HW_REG_IB_STS2, 21, 4)", ADD, loop(handshake())],
    "a count that is loaded by it": [X, "s_load_b32 s12, s[0:1], s9", loop(handshake())],
    "a count that a branch sets": [unless_first("s_mov_b32 s12, 3"), loop(handshake())],
    "through a VGPR": [X, "v_mov_b32 v1, s9", "v_readfirstlane_b32 s12, v1", loop(handshake())],
    "a shift by it": [X, "s_lshr_b32 s12, 0x100, s9", loop(handshake())],
    "an early end": [unless_first("s_endpgm"), loop(handshake())],
    "a skipped handshake": loop(unless_first(handshake())),
}
TOGETHER = {
    "the cluster's id": ["s_add_u32 s12, ttmp9, ttmp7", loop(handshake())],
    "the cluster's size": ["s_lshr_b32 s9, ttmp6, 12", "s_and_b32 s9, s9, 15", ADD, loop(handshake())],
    "whether there is a cluster": ["s_getreg_b32 s9, hwreg(HW_REG_IB_STS2, 6, 4)", ADD, loop(handshake())],
    "a skipped load": loop(unless_first(LOAD), handshake()),
    "a loop without a handshake": loop(X, loop(SYNC, head="inner", counter="s9"), handshake()),
    "a handshake on each side": loop(unless_first(handshake("a"), "s_branch both"), handshake("b"), "both:"),
    "a register that is used again": [X, ADD, "s_mov_b32 s12, s7", loop(handshake())],
    "an end after the last one": [loop(handshake()), unless_first("s_endpgm"), SYNC],
}


@pytest.mark.parametrize("name", PARTING)
def test_a_warning_names_the_wait_and_the_branch(name):
    text = kernel(START, PARTING[name], "s_endpgm")
    lines = ["", *text.splitlines()]
    (found,) = findings(text)
    assert (found.severity, found.code, lines[found.line]) == ("warning", "workgroup-dependent", WAIT)
    assert lines[found.notes[0][0]].startswith("s_cbranch")


@pytest.mark.parametrize("name", TOGETHER)
def test_workgroups_that_stay_together_are_proven(name):
    assert findings(kernel(START, TOGETHER[name], "s_endpgm")) == []


def test_an_axis_with_one_workgroup_parts_none():
    assert findings(kernel(START, PARTING["z"], "s_endpgm", metadata=".cluster_dims: [2, 2, 1]")) == []


@pytest.mark.parametrize("name", ["trips_differ", "zero_trip"])
def test_the_corpus_faults_are_reported_at_their_lines(name):
    bad, good = (reference(f"corpus/hazards/{kind}_cluster_{name}.s").read_text() for kind in ("bad", "good"))
    assert ["; FAULT" in bad.splitlines()[each.line - 1] for each in findings(bad)] == [True]
    assert findings(good) == []


@pytest.mark.parametrize(("source", "codes"), [("workgroup.id.x", ["workgroup-dependent"]), ("cluster.id.x", [])])
def test_llvms_ids(source, codes):
    ir = f"""
    define amdgpu_kernel void @k() "amdgpu-flat-work-group-size"="128,128" {{
    entry:
      %n = call i32 @llvm.amdgcn.{source}()
      br label %loop
    loop:
      %i = phi i32 [0, %entry], [%next, %loop]
      call void @llvm.amdgcn.s.cluster.barrier()
      %next = add i32 %i, 1
      %more = icmp slt i32 %next, %n
      br i1 %more, label %loop, label %end
    end:
      ret void
    }}"""
    assembly = llvm("llc", "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1250", stdin=ir)
    assert [each.code for each in findings(assembly)] == codes


def test_the_pass_puts_no_handshake_into_such_a_loop():
    text = kernel(START, loop(SYNC, LOAD, head="even", counter="s7"), X, ADD, loop(SYNC, LOAD), "s_endpgm")
    outcome = run_pass(text, "cluster-barrier", "asm", registry=REGISTRY)
    assert [event["loop"] for event in outcome.steps("handshake")] == ["even"]
    assert [(event["loop"], event["cause"]) for event in outcome.steps("declined")] == [("head", "workgroup-dependent")]
