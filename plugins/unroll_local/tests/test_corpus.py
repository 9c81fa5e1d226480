"""The pass against LLVM's own tests and decisions, the host, and Triton's code generator."""

import csv
import functools
import re
import shlex

import judges
import pytest

from wavepass.testing import filecheck, run_pass

CLANG = (
    "--target=amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib -O2 -S -emit-llvm -fno-vectorize -fno-slp-vectorize "
    "-fno-builtin -w -o -"
)


@pytest.mark.parametrize("path", judges.corpus("upstream/*.ll"))
def test_upstream_run_lines_pass_unedited(path):
    test = judges.reference(path)
    lines = re.findall(r"RUN: opt (.*)\| FileCheck %s (.*)", re.sub(r"\\\n; RUN:", "", test.read_text()))
    assert lines
    for arguments, checks in lines:
        done = judges.wavepass("opt", *(test if word == "%s" else word for word in shlex.split(arguments)))
        assert done.returncode == 0, done.stderr
        filecheck(done.stdout, test, *shlex.split(checks))


@pytest.mark.parametrize(
    ("options", "expected"),
    [("", ("runtime", 2)), ("runtime-local=false", ("none", 1)), ("runtime=false;runtime-local=true", ("none", 1))],
)
def test_the_mfma_loop(options, expected):
    outcome = run_pass(judges.reference("corpus/upstream/unroll-runtime-local-mfma.ll"), f"unroll-local<{options}>")
    (decision,) = outcome.steps("decision")
    assert (decision["kind"], decision["count"], decision["max_trip_count"]) == (*expected, 14)
    assert outcome.changed == ("xtraiter" in outcome.text.partition("define")[2]) == (expected[1] == 2)


@pytest.mark.parametrize(
    ("knob", "differences"),
    [("true", ["count_down for.body12", "recurrence for.body11"]), ("false", ["recurrence for.body11"])],
)
def test_decisions_are_those_of_llvm_24(knob, differences):
    @functools.cache
    def outcome(case):
        return run_pass(judges.reference(f"corpus/unroll/{case}.ll"), f"unroll-local<runtime-local={knob}>")

    found = []
    for row in csv.DictReader(
        judges.reference("corpus/unroll/expected_llvm24.tsv").read_text().splitlines(), delimiter="\t"
    ):
        (decision,) = outcome(row["case"]).steps("decision", function=row["function"], loop=row["header"])
        assert abs(decision["size"] - int(row["size_at_decision"])) <= 2
        if f"{decision['kind']}:{decision['count']}".replace("none:1", "none") != row[f"local_{knob}"]:
            found.append(f"{row['case']} {row['header']}")
    assert found == differences


@pytest.mark.parametrize("variant", ["as-given", "debug-and-numbered"])
@pytest.mark.parametrize("path", judges.corpus("unroll/*.c") + judges.corpus("fuse/*.c"))
def test_kernels_compute_the_same_on_the_host(path, variant, tmp_path):
    source = judges.reference(path)
    text = source.with_suffix(".ll").read_text()
    is_for_gpu = "@llvm.amdgcn" in text
    if variant != "as-given" and not is_for_gpu:
        rolled = ["-mllvm", "-opt-disable=loop-unroll,loop-unroll-full"] if "unroll/" in path else []
        text = judges.llvm("clang", *CLANG.split(), *rolled, "-g", "-fdiscard-value-names", source)
    outcome = run_pass(text, "unroll-local", "ll")
    judges.llvm("opt", "-passes=verify", "-disable-output", stdin=outcome.text)
    assert outcome.changed == any(event["kind"] != "none" for event in outcome.steps("decision"))
    if outcome.changed and not is_for_gpu:
        (before := tmp_path / "before.ll").write_text(text)
        (after := tmp_path / "after.ll").write_text(outcome.text)
        judges.oracle("host_diff.py", before, after, timeout=60)


@pytest.mark.parametrize("flags", [["-fno-discard-value-names"], ["-g", "-fdiscard-value-names"]])
def test_what_llvm_has_unrolled_is_reported(flags):
    text = judges.llvm("clang", *CLANG.split(), *flags, judges.reference("corpus/fuse/main_tail.c"))
    outcome = run_pass(text, "unroll-local", "ll")
    assert [event["reason"] for event in outcome.steps("decision")] == ["already-unrolled"] * 4
    assert not outcome.changed


@pytest.mark.parametrize("kernel", ["gemm_f16_64_gfx1250", "layernorm_gfx1250", "gemm_fp8_128_gfx950"])
def test_triton_compiles_its_kernels_when_unrolled(kernel, tmp_path):
    source = judges.reference(f"corpus/triton/{kernel}.ll")
    assert not run_pass(source, "unroll-local").changed
    outcome = run_pass(source, "unroll-local<count=2>")
    assert {event["kind"] for event in outcome.steps("decision")} == {"runtime"}
    (unrolled := tmp_path / "unrolled.ll").write_text(outcome.text)
    assert "s_endpgm" in judges.oracle("triton_codegen.py", unrolled, "--mcpu", kernel.rpartition("_")[2])
