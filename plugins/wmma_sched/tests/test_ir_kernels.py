"""Triton's kernels as LLVM IR, built by Triton's own code generator and judged by the yardstick."""

import csv
import json
import os
import re

import emulator_kernels
import pytest
from judges import ROOT, llvm, oracle, reference, wavepass
from sched_loops import mfma_tile

from wavepass.testing import run_pass

EXAMPLE = ROOT / "examples" / "kernels" / "gemm_bf16_256_gfx950.ll"


def figures(path, lds):
    return {
        key: float(value)
        for key, value in re.findall(r"(\w+)=([\d.]+)", oracle("score_simd.py", path, "--lds-bytes", lds))
    }


@pytest.mark.parametrize(
    ("kernel", "ratio"),
    [
        ("cdna/ring_f16_256_w4_gfx950", 0.65),
        ("cdna/attention_f16_w4_gfx942", 0.52),
        ("cdna/attention_bf16_w4_gfx950", 0.79),
        ("cdna/gemm_fp8_256x128_w4_gfx950", 0.7),
        ("library/causal_attention_gfx1250", 0.87),
        ("library/clipped_scores_gfx1250", 0.8),
    ],
)
def test_real_kernels_get_faster_and_compute_the_same_bits(kernel, ratio, tmp_path):
    path = reference(f"corpus/{kernel}.ll")
    rows = csv.DictReader(path.with_name("INDEX.tsv").read_text().splitlines(), delimiter="\t")
    row = next(row for row in rows if row["name"] == path.stem)
    options = ["--mcpu", row["target"], "--lds-bytes", row["shared"], "--stop-after", "asm"]
    assert wavepass("compile", path, "-p", "mfma-sched", *options, "-o", tmp_path / "k.s").returncode == 0
    ours, stock = figures(tmp_path / "k.s", row["shared"]), figures(path.with_suffix(".s"), row["shared"])
    assert ours["cycles"] <= ratio * stock["cycles"]
    assert ours["scratch"] == 0
    case = emulator_kernels.case(path.stem, 3)
    assert emulator_kernels.same_bits(case.run(), case.run(tmp_path / "k.s"))


def test_a_ping_pong_loop_is_left_alone_without_a_build():
    builds = []
    kernel = reference("corpus/cdna/gemm_f16_256_w8_gfx942.ll")
    outcome = run_pass(kernel, "wmma-sched", mcpu="gfx942", trial_build=builds.append)
    assert not outcome.changed
    assert not builds
    assert outcome.steps("verdict", kept="stock", reason="author-schedule")


@pytest.mark.parametrize("is_generated", [False, True])
def test_priorities_go_only_if_no_author_wrote_them(is_generated):
    def build(text):
        return llvm("llc", "-mcpu=gfx942", stdin=text)

    priority, barrier = "  call void @llvm.amdgcn.s.setprio(i16 1)\n", "  call void @llvm.amdgcn.s.barrier()\n"
    pins = "  call void @llvm.amdgcn.sched.barrier(i32 0)\n"
    text = re.sub(r"(.*mfma.*\n)", rf"{pins}\1{pins}", mfma_tile(4).replace(barrier, barrier + priority, 1))
    facts = {"k": {"unscheduled_source": is_generated}}
    outcome = run_pass(text, "wmma-sched<effort=quick>", facts=facts, trial_build=build)
    assert ("s_setprio" in build(outcome.text)) != is_generated
    [verdict] = outcome.steps("verdict")
    assert (
        verdict["cycles"] <= 0.9 * verdict["stock_cycles"] if is_generated else verdict["reason"] == "author-schedule"
    )


def test_no_priority_is_set_in_a_kernel_that_has_its_own(tmp_path):
    """It may hold in the loop, and would be lost there."""
    text = reference("corpus/cdna/attention_bf16_w4_gfx950.ll").read_text()
    start = re.search(r"(?m)^define .*\n", text).end()
    (tmp_path / "k.ll").write_text(f"{text[:start]}  call void @llvm.amdgcn.s.setprio(i16 2)\n{text[start:]}")
    options = ["--mcpu", "gfx950", "--lds-bytes", "68016", "--stop-after", "asm"]
    done = wavepass("compile", tmp_path / "k.ll", "-p", "wmma-sched", *options)
    assert (done.returncode, done.stderr) == (0, "")
    assert re.findall(r"s_setprio (\d)", done.stdout) == ["2"]


def two_loops(first_steps, second_steps):
    """A kernel that is one tile after another."""
    first, second = (
        re.search(r"(?s)entry:\n(.*)  ret void", mfma_tile(each))[1] for each in (first_steps, second_steps)
    )
    second = re.sub(r"%(?!(?:in|out|n)\b)([a-z])", r"%x\1", second).replace("%xentry", "%exit")
    return mfma_tile(first_steps).replace(first, first + re.sub(r"(?m)^(\w+):", r"x\1:", second))


def test_a_build_that_spills_is_made_again_without_its_most_crowded_loop():
    def build(text):
        assembly = llvm("llc", "-mcpu=gfx942", stdin=text)
        spills = "sched1.loop" in text
        return re.sub(r"(private_segment_fixed_size:? +)0", r"\g<1>64", assembly) if spills else assembly

    outcome = run_pass(two_loops(2, 8), "wmma-sched", trial_build=build)
    assert [each["kept"] for each in outcome.steps("verdict")] == ["schedule", "stock"]
    assert outcome.steps("verdict", kept="stock", reason="spills")


def test_no_more_waves_are_asked_for_than_the_kernels_own_lds_allows(tmp_path):
    (tmp_path / "k.ll").write_text(mfma_tile(2))
    done = wavepass("compile", tmp_path / "k.ll", "-p", "wmma-sched", "-o", tmp_path / "k.s")
    assert (done.returncode, done.stderr) == (0, "")


def test_each_kernel_of_a_module_has_its_assembly_scheduled(tmp_path):
    """A branch in the loop leaves that as the only scheduling."""
    branch = "  %odd = trunc i32 %i to i1\n  br i1 %odd, label %extra, label %latch\nextra:\n"
    branch += "  store i32 %i, ptr addrspace(3) %mine\n  br label %latch\nlatch:\n  %next ="
    pins = "  call void @llvm.amdgcn.s.barrier()\n"
    text = mfma_tile(6).replace("  %next =", pins + branch).replace(", %loop ]", ", %latch ]")
    kernel = text[text.index("define") : text.index("attributes")]
    (tmp_path / "k.ll").write_text(text + kernel.replace("@k(", "@other("))
    done = wavepass("compile", tmp_path / "k.ll", "-p", "wmma-sched", "-o", tmp_path / "k.s", "--log", tmp_path / "log")
    assert done.returncode == 0
    events = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    *loops, first, second = (each for each in events if each["step"] == "verdict")
    assert [each["post_ra"] for each in loops] == [True, True]
    assert [first["cycles"], second["cycles"]] == pytest.approx([each["cycles"] for each in loops], rel=0.02)
    assert first["validation"]["outcome"] == second["validation"]["outcome"] == "same"


def test_the_output_is_the_same_in_every_process():
    command = ("opt", EXAMPLE, "--mcpu", "gfx950", "-p", "wmma-sched")
    runs = [wavepass(*command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"]
    assert "sched.barrier" in runs[0].stdout
    assert runs[0].stdout == runs[1].stdout
