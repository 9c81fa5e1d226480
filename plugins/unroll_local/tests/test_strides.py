"""Loops whose stride is a run-time value, run against the originals by an interpreter that knows poison."""

import itertools

import judges
import ll_interpreter
import pytest

import wavepass
from wavepass.testing import run_pass

REGISTRY = wavepass.Registry.discover()
GRID_STRIDE = judges.reference("faults/passes/unroll_pragma_grid_stride.ll")


def kernel(step, predicate, tested="%next", stride="trunc i32 %s to i4", hint="llvm.loop.unroll.enable"):
    """The counter has four bits, so that every start, bound and stride can be tried."""
    return f"""define void @k(ptr %a, i4 %m, i4 %n, i32 %s) {{
entry:
  %stride = {stride}
  br label %loop
loop:
  %i = phi i4 [ %m, %entry ], [ %next, %loop ]
  store i4 %i, ptr %a
  %next = {step} i4 %i, %stride
  %again = icmp {predicate} i4 {tested}, %n
  br i1 %again, label %loop, label %done, !llvm.loop !0
done:
  ret void
}}
!0 = distinct !{{!0, !{{!"{hint}"}}}}
"""


def unroll(source, options=""):
    outcome = run_pass(source, f"unroll-local<{options}>", "ll", registry=REGISTRY)
    (decision,) = outcome.steps("decision")
    return outcome, decision


def function(text):
    return ll_interpreter.Function(*ll_interpreter.functions(text)["k"])


def assert_refines(outcome, strides):
    old, new = function(outcome.before), function(outcome.text)
    for arguments in itertools.product(range(16), range(16), strides):
        assert ll_interpreter.refines(old.run(64, *arguments, stores=20), new.run(64, *arguments, stores=20)), arguments


@pytest.mark.parametrize(("tested", "options"), [("%next", ""), ("%i", "count=3")])
@pytest.mark.parametrize(
    ("step", "predicate"),
    [
        ("add nsw", "slt"),
        ("add nsw", "sle"),
        ("add", "ult"),
        ("sub", "sge"),
        ("sub", "ugt"),
        ("add", "sgt"),
        ("add", "ne"),
        ("sub", "ne"),
    ],
)
def test_every_start_and_bound_gives_the_same_stores(step, predicate, tested, options):
    outcome, decision = unroll(kernel(step, predicate, tested), options)
    assert decision["kind"] == "runtime"
    assert_refines(outcome, [0, 1, 2, 3, 7, 8, 14, 15])


@pytest.mark.parametrize(("step", "predicate"), [("add nsw", "slt"), ("sub", "uge"), ("add", "ne")])
def test_a_loop_that_runs_once_may_have_a_poison_stride(step, predicate):
    outcome, _ = unroll(kernel(step, predicate, "%i", "trunc nuw i32 %s to i4"), "count=2")
    assert outcome.changed
    assert_refines(outcome, [16])


@pytest.mark.parametrize(
    ("step", "predicate", "start", "bound"), [("add", "ult", 0, 12), ("sub", "sgt", 6, 10), ("sub", "ne", 12, 0)]
)
def test_the_main_loop_does_the_work(step, predicate, start, bound):
    outcome, _ = unroll(kernel(step, predicate), "count=3")
    without_epilogue = outcome.text.replace("store i4 %i.epil,", "store i4 poison,")
    assert without_epilogue != outcome.text
    assert function(without_epilogue).run(64, start, bound, 2) == function(outcome.before).run(64, start, bound, 2)


def test_a_bare_pragma_unrolls_a_grid_stride_loop(tmp_path):
    outcome, decision = unroll(GRID_STRIDE)
    assert (decision["kind"], decision["count"], decision["reason"]) == ("runtime", 8, "pragma")
    (after := tmp_path / "after.ll").write_text(outcome.text)
    judges.oracle("host_diff.py", GRID_STRIDE, after, timeout=60)


def test_without_a_pragma_the_division_is_too_expensive():
    outcome, decision = unroll(GRID_STRIDE.read_text().replace("llvm.loop.unroll.enable", "unrelated"))
    assert decision["reason"] == "expensive-trip-count"
    assert decision["trip_count_cost"] > decision["budget"] == 4
    assert not outcome.changed
    assert not unroll(kernel("add nsw", "slt", hint="unrelated"))[0].changed
