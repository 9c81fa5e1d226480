"""Shapes on which other implementations of loop fusion have gone wrong."""

import judges
import pytest
from fuse_cases import MACROS, SIGNATURE, compile_cases, fuse, loop_counts, reasons
from host_pairs import compile_c, differences


def fused_on_host(body, passes="sroa,infer-address-spaces,loop(loop-rotate),instsimplify,simplifycfg"):
    """Little is optimised first, since -O2 would remove some of these loops."""
    front = compile_c(f"{MACROS}void k{SIGNATURE} {{ {body} }}", "-Xclang", "-disable-llvm-passes")
    outcome = fuse(judges.llvm("opt", "-S", f"-passes={passes}", stdin=front))
    if outcome.changed:
        assert differences(outcome.before, outcome.text, {"k": False}) == {}
    return outcome


def test_a_fixed_address_conflicts_at_every_distance():
    """llvm/llvm-project#191238"""
    outcome = fused_on_host("UP_TO(8) *c = i; UP_TO(8) d[i] = *c;")
    assert not outcome.changed
    assert reasons(outcome) == {"backward-dependence"}


@pytest.mark.parametrize(("count", "reason"), [(99, "different-trip-counts"), (100, "different-guards")])
def test_unrelated_guards_are_not_equivalent(count, reason):
    """llvm/llvm-project#199687"""
    outcome = fused_on_host(f"if (n) UP_TO(100) c[i] = a[i]; if (m) UP_TO({count}) d[i] = b[i];")
    assert not outcome.changed
    assert reasons(outcome) == {reason}


@pytest.mark.parametrize(("second", "loops"), [("%p", 1), ("%q", 2)])
def test_a_guard_need_not_be_an_instruction(second, loops):
    """llvm/llvm-project#199687"""
    loop = """{0}:
  %i.{0} = phi i32 [ 0, %{1} ], [ %next.{0}, %{0} ]
  store i32 %i.{0}, ptr %to.{0}
  %next.{0} = add i32 %i.{0}, 1
  %more.{0} = icmp ult i32 %next.{0}, 100
  br i1 %more.{0}, label %{0}, label %{2}"""
    text = f"""define void @k(i1 %p, i1 %q, ptr noalias %to.one, ptr noalias %to.two) {{
entry:
  br i1 %p, label %one, label %between
{loop.format("one", "entry", "between")}
between:
  br i1 {second}, label %two, label %done
{loop.format("two", "between", "done")}
done:
  ret void
}}
"""
    assert loop_counts(fuse(text).text) == {"k": loops}


@pytest.mark.parametrize("bound", ["n", "16"])
def test_lcssa_phis_follow_the_fused_exit(bound):
    """llvm/llvm-project#128600"""
    body = f"int sum = 0; UP_TO({bound}) sum += a[i]; UP_TO({bound}) c[i] = b[i]; *d = sum;"
    outcome = fused_on_host(body, "sroa,infer-address-spaces,loop(loop-rotate)")
    assert ".lcssa" in outcome.before or "split" in outcome.before
    assert loop_counts(outcome.text) == {"k": 1}


def test_two_reductions_over_one_array_fuse():
    """llvm/llvm-project#117938"""
    body = "unsigned sum = 0, product = 1; UP_TO(n) sum += a[i]; UP_TO(n) product *= a[i]; *c = sum; *d = product;"
    assert loop_counts(fused_on_host(body).text) == {"k": 1}


def test_an_anti_dependence_is_not_missed():
    """llvm/llvm-project#212032"""
    outcome = fused_on_host("LOOP(int p = 1; p < 3; p++) d[p] = c[1] * a[p]; LOOP(int p = 1; p < 3; p++) c[p] = d[p];")
    assert not outcome.changed
    assert reasons(outcome) == {"backward-dependence"}


def test_tails_under_an_unrolled_loop_fuse():
    """ROCm/rocm-libraries#2166"""
    tile = """unsigned sum = 0;
        LOOP(int i = 0; i < n / 4 * 4; i += 4) sum += a[64 * x + i] * b[i] + a[64 * x + i + 3] * b[i + 3];
        LOOP(int i = n / 4 * 4; i < n; i++) sum += a[64 * x + i] * b[i];
        c[x] = sum;"""
    outcome = fuse(compile_cases({"k": f"PRAGMA(unroll) for (int x = 0; x < 3; x++) {{ {tile} }}"}))
    assert differences(outcome.before, outcome.text, {"k": False}) == {}
    assert (loop_counts(outcome.before), loop_counts(outcome.text)) == ({"k": 6}, {"k": 2})
    assert [event["tail"] for event in outcome.steps("fused")] == [False, False, True, True]
