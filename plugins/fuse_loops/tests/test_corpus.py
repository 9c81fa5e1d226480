"""The reference cases, judged by LLVM, by the host and by Triton."""

import csv
import re

import judges
import pytest
from fuse_cases import fuse, loop_counts, reasons
from host_pairs import compile_c

from wavepass.testing import run_pass

REASONS = {
    "backward_dep": "backward-dependence",
    "may_alias": "may-alias",
    "diff_trip": "different-trip-counts",
    "scalar_dep": "scalar-dependence",
    "tail_blocks_main": "dependence-cycle",
    "lds_cross_thread": "cross-thread-dependence",
}


def expected(name):
    with judges.reference("corpus/fuse/expected.tsv").open() as table:
        return next(row for row in csv.DictReader(table, delimiter="\t") if row["name"] == name)


def agree_on_host(before, after, folder):
    (folder / "before.ll").write_text(before)
    (folder / "after.ll").write_text(after)
    assert judges.oracle("host_diff.py", folder / "before.ll", folder / "after.ll").startswith("ok")


@pytest.mark.parametrize("flags", [(), ("-g", "-fdiscard-value-names")], ids=["as given", "debug, numbered"])
@pytest.mark.parametrize("case", judges.corpus("fuse/*.ll"))
def test_case_reaches_its_ideal_number_of_loops(case, flags, tmp_path):
    path = judges.reference(case)
    row = expected(path.stem)
    before = compile_c(path.with_suffix(".c").read_text(), *flags) if flags else path.read_text()
    outcome = fuse(before)
    assert loop_counts(outcome.text) == {"k": int(row["loops_ideal"])}
    if row["why"].startswith("illegal"):
        assert outcome.text == before
        assert reasons(outcome) == {REASONS[path.stem]}
        return
    assert len(outcome.steps("fused")) == int(row["loops_before"]) - int(row["loops_ideal"])
    judges.llvm("llc", "-mcpu=gfx1250", "-o", "-", stdin=outcome.text)
    if "GPU only" not in row["why"]:
        agree_on_host(before, outcome.text, tmp_path)


@pytest.mark.parametrize(
    ("case", "tiles"), [("main_tail", 2), ("manual_tail", 2), ("wmma_tail", 2), ("jam2x2_tail", 4)]
)
def test_tails_can_be_left_unfused(case, tiles):
    outcome = fuse(judges.reference(f"corpus/fuse/{case}.ll"), "fuse-loops<tail-loops=false>")
    assert loop_counts(outcome.text) == {"k": 1 + tiles}
    assert len(outcome.steps("refused", reason="tail-loops-off")) == tiles


def test_unfused_tails_still_get_the_results_of_the_fused_main_loop(tmp_path):
    outcome = fuse(judges.reference("corpus/fuse/jam2x2_tail.ll"), "fuse-loops<tail-loops=false>")
    agree_on_host(outcome.before, outcome.text, tmp_path)


def test_four_tiles_end_with_the_guards_and_counters_of_one():
    text = fuse(judges.reference("corpus/fuse/jam2x2_tail.ll")).text
    assert text.count("br i1") == 5  # n > 0, n < 4, the main loop, the remainder test, the tail
    assert len(re.findall(r"%(?:i\.|niter|epil\.iter)[\w.]* = phi", text)) == 5


@pytest.mark.parametrize("case", ["lds_separate", "wmma_tail"])
def test_barriers_and_convergent_calls_keep_their_number(case):
    outcome = fuse(judges.reference(f"corpus/fuse/{case}.ll"))
    for word in ("fence", "call void @llvm.amdgcn.s.barrier", "call <8 x float> @llvm.amdgcn.wmma"):
        assert outcome.text.count(word) == outcome.before.count(word)


def test_layernorm_fuses_its_two_reductions_and_not_the_loop_that_needs_them(tmp_path):
    outcome = run_pass(judges.reference("corpus/triton/layernorm_gfx1250.ll"), "fuse-loops")
    assert [event["loops"] for event in outcome.steps("group")] == [["27", "70", "221"]]
    assert [event["loops"] for event in outcome.steps("fused")] == [["27", "70"]]
    assert [event["loops"] for event in outcome.steps("refused")] == [["27", "221"]]
    (fused := tmp_path / "layernorm.ll").write_text(outcome.text)
    assert "s_endpgm" in judges.oracle("triton_codegen.py", fused)
    assert loop_counts(fuse(judges.reference("corpus/triton/layernorm_gfx1250.llvm22.ll")).text) == {"layernorm": 2}
