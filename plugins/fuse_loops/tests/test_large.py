"""Many rows and deep nests. How their time grows is for benchmarks/fuse_loops/growth.py."""

import judges
import pytest
from fuse_cases import fuse, loop_counts, reasons

ROWS = judges.reference("faults/passes/fuse_quadratic_rows.ll")


@pytest.mark.parametrize("pitch", ["%m", "1000"])
def test_odd_and_even_columns_of_many_rows_fuse(pitch):
    assert loop_counts(fuse(ROWS.read_text().replace("i32 %m, ", f"i32 {pitch}, ")).text) == {"k": 1}


@pytest.mark.parametrize("row", [0, 77, 159])
def test_one_row_that_clashes_is_found(row):
    outcome = fuse(ROWS.read_text().replace(f"%t1.{row}, 1", f"%t1.{row}, 2"))
    assert (outcome.changed, reasons(outcome)) in [(False, {"backward-dependence"}), (False, {"unknown-distance"})]
    assert f"%p1.{row}" in outcome.steps("refused")[0]["instructions"][1]["code"]


def test_deep_nests_fuse_at_every_level():
    outcome = fuse(judges.reference("faults/passes/fuse_deep_nest.ll"))
    assert [event["depth"] for event in outcome.steps("fused")] == list(range(1, 61))
    assert loop_counts(outcome.text) == {"k": 60}
    assert outcome.text.count(" = phi ") == 60
