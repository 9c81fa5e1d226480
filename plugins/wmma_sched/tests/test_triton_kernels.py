import json
import os
import re

import pytest
from judges import ROOT, corpus, oracle, reference, wavepass

from wavepass.testing import run_pass

EXAMPLE = ROOT / "examples" / "kernels" / "tdm_gemm_f16_128_gfx1250.mir"


def finish(outcome, original, folder):
    (folder / "out.mir").write_text(outcome.text)
    oracle("mir_equiv.py", original, folder / "out.mir", "--runs", 6)
    (folder / "out.s").write_text(oracle("triton_codegen.py", folder / "out.mir", "--reschedule"))
    return json.loads(oracle("score_asm.py", folder / "out.s", "--json"))


@pytest.mark.parametrize("path", corpus("triton/*_gfx1250.mir"))
def test_real_kernels_compile_to_what_the_model_predicts(path, tmp_path):
    outcome = run_pass(reference(path), "wmma-sched")
    if "V_WMMA" not in outcome.before:
        assert not outcome.changed
        return
    ours = finish(outcome, reference(path), tmp_path)
    stock = json.loads(oracle("score_asm.py", reference(path).with_suffix(".s"), "--json"))
    loop, limit = outcome.steps("scheduled")[0], outcome.steps("register-limit")[0]["vgprs"]
    assert ours["wmmas"] == stock["wmmas"]
    assert ours["cycles"] == pytest.approx(loop["cycles"], rel=0.05)
    assert ours["cycles"] < stock["cycles"]
    assert ours["vgprs"] <= limit
    assert ours["scratch"] == 0


@pytest.mark.parametrize("path", corpus("triton/*_gfx950.mir"))
def test_other_targets_are_untouched(path):
    outcome = run_pass(reference(path), "wmma-sched")
    assert not outcome.changed
    assert outcome.steps("skipped", reason="unsupported-target", target="gfx950")


@pytest.mark.parametrize(
    ("options", "facts", "source", "limit"),
    [("vgpr-budget=208", {}, "user", 208), ("", {"stock_vgprs": 182}, "stock", 192)],
)
def test_a_tighter_budget_is_kept(options, facts, source, limit, tmp_path):
    outcome = run_pass(EXAMPLE, f"wmma-sched<{options}>", facts={"tdm_gemm": facts})
    assert outcome.steps("register-limit", source=source, vgprs=limit)
    assert finish(outcome, EXAMPLE, tmp_path)["vgprs"] <= limit


def test_the_loop_keeps_its_instructions_and_their_names():
    def matrix_lines(text):
        loop = text[text.index("  bb.5 ") :].partition("\n  bb.")[0]
        return sorted(line.replace("undef ", "") for line in loop.splitlines() if "V_WMMA" in line or "DS_READ" in line)

    outcome = run_pass(EXAMPLE, "wmma-sched")
    assert outcome.steps("scheduled")[0]["deferred"]
    assert matrix_lines(outcome.text) == matrix_lines(outcome.before)


def test_a_budget_that_nothing_fits_gives_the_most_frugal_schedule():
    (scheduled,) = run_pass(EXAMPLE, "wmma-sched<vgpr-budget=1>").steps("scheduled", fits=False)
    assert scheduled["vgprs"] < 192


def test_pipelining_can_be_turned_off():
    def blocks(text):
        return re.findall(r"(?m)^  bb\.\d+", text)

    outcome = run_pass(EXAMPLE, "wmma-sched<pipelining=false>")
    assert outcome.changed
    assert blocks(outcome.text) == blocks(outcome.before)


def test_the_output_is_the_same_in_every_process():
    runs = [wavepass("opt", EXAMPLE, "-p", "wmma-sched", env=os.environ | {"PYTHONHASHSEED": seed}) for seed in "12"]
    assert "SCHED_BARRIER" in runs[0].stdout
    assert runs[0].stdout == runs[1].stdout
