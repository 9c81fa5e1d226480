"""Each rule, option and refusal on a small loop, and the faults that other unrollers have had."""

import re
from pathlib import Path

import judges
import ll_interpreter
import pytest

import wavepass
from wavepass.testing import run_pass

REGISTRY = wavepass.Registry.discover()
LDS = "%p = getelementptr i32, ptr addrspace(3) @tile, i32 %i\n  store i32 %i, ptr addrspace(3) %p"
GLOBAL = "%p = getelementptr i32, ptr %a, i32 %i\n  store i32 %i, ptr %p"
ROW = "%row = getelementptr [64 x i32], ptr addrspace(3) @tile, i32 %m"
BARRIER = "call void @llvm.amdgcn.s.barrier()"


def kernel(body=GLOBAL, bound="%n", hints=(), *, before="", after="", head="void", attributes="", extra="", type="i32"):
    entries = "".join(f", !{{{hint}}}" for hint in hints)
    return f"""target triple = "amdgcn-amd-amdhsa"
@tile = internal addrspace(3) global [4096 x i32] poison
declare void @may_stop(i32)
define {head} @k(ptr %a, i32 %n, i32 %m) {attributes} {{
entry:
  {before}
  br label %loop
loop:
  %i = phi {type} [ 0, %entry ], [ %next, %loop ]
  {body}
  %next = add {type} %i, 1
  %again = icmp ne {type} %next, {bound}
  br i1 %again, label %loop, label %done, !llvm.loop !0
done:
  {after}
  ret void
}}
!0 = distinct !{{!0{entries}}}
{extra}
"""


def pragma(name, count=None):
    return [f'!"llvm.loop.unroll.{name}"' + (f", i32 {count}" if count else "")]


def padding(count):
    return "\n  ".join(f"store volatile i32 {index}, ptr %a" for index in range(count))


def unroll(text, options=""):
    outcome = run_pass(text, f"unroll-local<{options}>", "ll", registry=REGISTRY)
    if outcome.changed:
        judges.llvm("opt", "-passes=verify", "-disable-output", stdin=outcome.text)
    return outcome


def verdict(text, options=""):
    """`kind:count` for the one loop, or the reason why it is unchanged."""
    outcome = unroll(text, options)
    (event,) = outcome.steps("decision")
    assert outcome.changed == (event["kind"] != "none")
    return f"{event['kind']}:{event['count']}" if outcome.changed else event["reason"]


def runs(text, inputs, **limits):
    function = ll_interpreter.Function(*ll_interpreter.functions(text)["k"])
    return [function.run(4096, n, 3, **limits) for n in inputs]


def assert_same_runs(outcome, inputs=range(1, 20), **limits):
    assert outcome.changed
    assert runs(outcome.text, inputs, **limits) == runs(outcome.before, inputs, **limits)


@pytest.mark.parametrize(
    ("options", "lds", "other"),
    [
        ("", "runtime:8", "runtime:8"),
        ("runtime-local=false", "lds-gate", "runtime:8"),
        ("runtime=false", "runtime-off", "runtime-off"),
        ("runtime=false;runtime-local=false", "runtime-off", "runtime-off"),
        ("runtime-local=false;runtime-override=true", "runtime:8", "runtime:8"),
        ("runtime-override=false", "runtime-off", "runtime-off"),
        ("threshold-local=600", "lds-threshold-gate", "runtime:8"),
        ("threshold-local=0", "lds-threshold-gate", "runtime:8"),
        ("threshold-local=600;low-threshold-gates=false", "runtime:8", "runtime:8"),
        ("only-requested", "not-requested", "not-requested"),
    ],
)
def test_the_gate_only_narrows(options, lds, other):
    assert (verdict(kernel(LDS), options), verdict(kernel(), options)) == (lds, other)


@pytest.mark.parametrize(
    ("before", "body"),
    [
        (ROW, LDS.replace("@tile", "%row")),
        (ROW, "store i32 %i, ptr addrspace(3) %row"),
        ("%flat = addrspacecast ptr addrspace(3) @tile to ptr", GLOBAL.replace("%a", "%flat")),
        ("", GLOBAL.replace("%a", "addrspacecast (ptr addrspace(3) @tile to ptr)")),
        (ROW, "call void @llvm.memset.p3.i32(ptr addrspace(3) %row, i8 0, i32 %i, i1 false)"),
    ],
)
def test_any_lds_gates_what_upstream_misses(before, body):
    """The first is the shape that slowed llama.cpp: LLVM 24's rule must not see through a chain of addresses."""
    text = kernel(body, before=before)
    assert verdict(text, "runtime-local=false") == "runtime:8"
    assert unroll(text, "runtime-local=false").steps("gate-missed", loop="loop")
    assert verdict(text, "runtime-local=false;gate=any-lds") == "lds-gate"
    assert verdict(text.replace("@tile", "@global_smem"), "runtime-local=false") == "lds-gate"


def test_a_chain_of_lds_addresses_earns_no_higher_threshold():
    assert verdict(kernel(LDS, 128)) == "full:128"
    assert verdict(kernel(LDS.replace("@tile", "%row"), 128, before=ROW)) == "partial:32"


LANE = "%lane = call i32 @llvm.amdgcn.workitem.id.x()\n  %fours = shl i32 %lane, 2"
CASES = {
    "two copies cost 91": (kernel(padding(41), 1000), "partial:2"),
    "prime count": (kernel(bound=251), "partial:8"),
    "too large": (kernel(padding(80)), "too-large"),
    "threshold attribute": (kernel(bound=200, attributes='"amdgpu-unroll-threshold"="900"'), "full:200"),
    "threshold metadata": (kernel(LDS, 128, ['!"amdgpu.loop.unroll.threshold", i32 40']), "partial:8"),
    "folds away": (kernel("".join(f"%x{k} = mul i32 %i, {k}\n" for k in range(20)) + GLOBAL, 10), "full:10"),
    "optsize": (kernel(bound=4, attributes="optsize"), "too-large"),
    "optnone": (kernel(attributes="optnone noinline"), "optnone"),
    "bounded": (kernel(bound="%few", before="%low = and i32 %n, 3\n  %few = add i32 %low, 1"), "small-upper-bound"),
    "disable": (kernel(hints=pragma("disable")), "disabled"),
    "count 1": (kernel(hints=pragma("count", 1)), "disabled"),
    "nonforced": (kernel(hints=['!"llvm.loop.disable_nonforced"']), "disabled"),
    "runtime.disable": (kernel(hints=pragma("runtime.disable")), "runtime-disabled"),
    "count over the trips": (kernel(bound=3, hints=pragma("count", 8)), "full:3"),
    "huge full": (kernel(bound=2 * 10**9, hints=pragma("full")), "growth-limit"),
    "huge count": (kernel(hints=pragma("count", 10**9)), "growth-limit"),
    "uniform barrier": (kernel(BARRIER, head="amdgpu_kernel void"), "runtime:8"),
    "barrier in a function": (kernel(BARRIER), "divergent-convergent"),
    "divergent barrier": (kernel(BARRIER, "%lane", pragma("count", 4), before=LANE), "divergent-convergent"),
    "divergent multiple": (kernel(BARRIER, "%fours", before=LANE), "partial:4"),
    "noduplicate": (kernel("call void @may_stop(i32 %i) noduplicate"), "noduplicate"),
    "token": (kernel("%t = call token @llvm.experimental.convergence.anchor()"), "convergence-token"),
    "only call": (kernel("call void @g()", extra="define internal void @g() {\n  ret void\n}"), "inline-candidate"),
    "new opcode": (kernel("%x = frobnicate i32 %i"), "unknown-instruction"),
    "invalid": (kernel("store i32 %gone, ptr %a"), "invalid-ir"),
    "host": (kernel().replace("amdgcn-amd-amdhsa", "x86_64-linux-gnu"), "not-amdgpu"),
}


@pytest.mark.parametrize(("text", "expected"), CASES.values(), ids=CASES)
def test_rules(text, expected):
    assert verdict(text) == expected


@pytest.mark.parametrize(
    ("text", "figures"),
    [
        (
            kernel(f"{LDS}\n  {padding(93)}"),
            {"reason": "too-large", "size": 102, "unrolled_size": 199, "threshold": 150},
        ),
        (kernel(padding(80), 1000), {"reason": "too-large", "unrolled_size": 169, "threshold": 150}),
        (kernel(bound=4, attributes="optsize"), {"reason": "too-large", "unrolled_size": 13, "threshold": 0}),
        (kernel(LDS), {"reason": "runtime-trip-count", "unrolled_size": 37, "threshold": 150}),
        (kernel(LDS, 128), {"reason": "under-threshold", "unrolled_size": 517, "threshold": 1000}),
        (kernel(LDS, 300, pragma("enable")), {"reason": "under-threshold", "unrolled_size": 1205, "threshold": 16384}),
        (kernel(hints=pragma("count", 10**4)), {"reason": "growth-limit", "growth": 60_000, "room": 50_000}),
    ],
)
def test_a_reason_quotes_the_figures_that_decided(text, figures):
    assert unroll(text).steps("decision", **figures)


def test_what_llvm_has_just_left_rolled_stays_rolled():
    outcome = run_pass(kernel(), "unroll-local", "ll", facts={"k": {"llvm_unrolled": True}})
    assert outcome.steps("decision", kind="none", reason="left-by-llvm")
    assert outcome.text == outcome.before


@pytest.mark.parametrize(("bound", "expected"), [("4", "full:4"), ("%n", "runtime:4")])
def test_an_irreducible_cycle_of_the_input_is_copied_with_the_body(bound, expected):
    text = judges.reference("faults/passes/unroll_around_irreducible.ll").read_text()
    text = text.replace("ult i32 %next, 4", f"ne i32 %next, {bound}")
    assert verdict(text) == expected
    # The cycle may never end, so the original need not have branched on a poison bound.
    assert ("freeze" in unroll(text).text) == (bound == "%n")


@pytest.mark.parametrize(("hints", "expected"), [(pragma("enable"), "runtime:8"), (pragma("count", 3), "runtime:3")])
def test_pragmas_beat_the_gate(hints, expected):
    assert verdict(kernel(LDS, hints=hints), "runtime=false;runtime-local=false") == expected


def test_count_sets_one_loops_factor():
    text = kernel(hints=pragma("disable")) + kernel().partition("(i32)\n")[2].partition("!0 =")[0].replace(
        "@k", "@other"
    ).replace("%loop", "%two").replace("loop:", "two:").replace(", !llvm.loop !0", "")
    for options, counts in ("loop=loop;count=5", [5, 8]), ("loop=%two;count=1", [1, 1]), ("count=2", [1, 2]):
        assert [event["count"] for event in unroll(text, options).steps("decision")] == counts
    with pytest.raises(wavepass.UsageError, match="the loops are: loop, two"):
        unroll(text, "loop=three;count=2")
    with pytest.raises(wavepass.UsageError, match="needs a 'count'"):
        unroll(text, "loop=two")


def loop_properties(outcome):
    (function,) = outcome.module.functions
    nodes = (block.terminator.attachments.get("!llvm.loop") for block in function.blocks)
    return [
        sorted(name.removeprefix("llvm.loop.") for name in function.symbols.properties(node)) for node in nodes if node
    ]


def test_loop_metadata_afterwards():
    progress, done = ['!"llvm.loop.mustprogress"'], ["mustprogress", "unroll.disable"]
    assert loop_properties(unroll(kernel(hints=progress))) == [["mustprogress"], done]
    assert loop_properties(unroll(kernel(hints=progress + pragma("count", 4)))) == [done, done]
    assert loop_properties(unroll(kernel(bound=251, hints=progress + pragma("count", 4)))) == [done]
    followups = [f'!"llvm.loop.unroll.followup_{part}", !{{!"{part}"}}' for part in ("all", "unrolled", "remainder")]
    assert loop_properties(unroll(kernel(hints=followups))) == [["all", "unrolled"], ["all", "remainder"]]


@pytest.mark.parametrize("bound", ["%n", 1000])
def test_a_second_run_changes_nothing(bound):
    again = unroll(unroll(kernel(bound=bound)).text)
    assert {event["reason"] for event in again.steps("decision")} == {"already-unrolled"}


def test_a_count_that_may_be_poison_is_frozen():
    overflowing = {"bound": "%end", "before": "%end = add nsw i32 %n, 1"}
    outcome = unroll(kernel(GLOBAL + "\n  call void @may_stop(i32 %i)", **overflowing))
    assert_same_runs(outcome, [5, 2**31 - 1])
    assert runs(outcome.text.replace("freeze i32 %end", "add i32 %end, 0"), [2**31 - 1])[0][1] == "undefined"
    assert "freeze" not in unroll(kernel(**overflowing)).text


def test_a_wide_counter_with_a_count_of_three():
    body = "%low = trunc i128 %i to i32\n  store i32 %low, ptr %a"
    assert_same_runs(
        unroll(kernel(body, "%wide", pragma("count", 3), before="%wide = zext i32 %n to i128", type="i128"))
    )


@pytest.mark.parametrize("count", [2, 3, 8])
def test_a_trip_count_that_wraps_to_zero(count):
    text = kernel("store i8 %i, ptr %a", "%low", pragma("count", count), before="%low = trunc i32 %n to i8", type="i8")
    assert_same_runs(unroll(text), [0, 1, 255])


@pytest.mark.parametrize("count", [2, 4])
def test_the_latch_comparison_keeps_its_other_users(count):
    text = kernel(hints=pragma("count", count), after="store i1 %again, ptr %a")
    assert_same_runs(unroll(text.replace("  br i1 %again", "  store i1 %again, ptr %a\n  br i1 %again")))


def test_a_counter_that_may_step_over_the_end_still_does():
    text = kernel("store i8 %i, ptr %a", "%low", before="%low = trunc i32 %n to i8", type="i8")
    text = text.replace("%i, 1", "%i, 12").replace("icmp ne", "icmp slt")
    assert verdict(text) == "unknown-trip-count"
    assert verdict(text, "count=2") == "runtime:2"
    assert_same_runs(unroll(text, "count=2"), range(256), stores=100)


def test_each_copy_has_its_own_alias_scopes():
    body = """call void @llvm.experimental.noalias.scope.decl(metadata !1)
  %v = load i32, ptr %a, !alias.scope !1
  %p = getelementptr i32, ptr %a, i32 %m
  %w = add i32 %v, 1
  store i32 %w, ptr %p, !noalias !1"""
    scopes = '!1 = !{!2}\n!2 = distinct !{!2, !3, !"restrict"}\n!3 = distinct !{!3}'
    outcome = unroll(kernel(body, 3, extra=scopes))
    declared = re.findall(r"decl\(metadata (!\d+)", outcome.text)
    assert len({tuple(outcome.module.symbols.node(node)) for node in declared}) == 3
    assert re.findall(r"!alias.scope (!\d+)", outcome.text) == re.findall(r"!noalias (!\d+)", outcome.text) == declared
    # With one scope for all, LLVM would take the store to leave every later load alone.
    assert judges.llvm("opt", "-S", "-passes=gvn", stdin=outcome.text).count("= load") == 3


def test_debug_information_changes_no_code():
    text = kernel(LDS, after="store i32 %next, ptr %a")
    with_debug = judges.llvm("opt", "-S", "-passes=debugify", stdin=text)
    outputs = [unroll(each).text for each in (text, with_debug)]
    plain, stripped = (judges.llvm("opt", "-S", "--strip-debug", stdin=each).partition("\n}")[0] for each in outputs)
    assert re.sub(r"!\d+", "", plain) == re.sub(r"!\d+", "", stripped)
    assert outputs[1].count("#dbg_value(ptr addrspace(3) %p") == 9


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_hand_written_spellings_survive(line_end):
    text = Path(judges.ROOT, "core/tests/llvm/odd.ll").read_text(encoding="utf-8")
    outcome = unroll(text.replace("\n", line_end))
    assert [event["kind"] for event in outcome.steps("decision")] == ["runtime", "runtime"]
    comments = re.findall(r" ; [a-z ]+$|^; .*", text, re.MULTILINE)
    assert comments and all(comment + line_end in outcome.text for comment in comments)


def from_cpp(body):
    source = f'extern "C" void k(unsigned *a, unsigned n, unsigned m) {{ {body} }}'
    flags = "--target=amdgcn-amd-amdhsa -nogpulib -O1 -S -emit-llvm -fno-builtin -mllvm -opt-disable=loop-unroll-full"
    text = judges.llvm("clang", "-xc++", *flags.split(), "-", "-o", "-", stdin=source)
    return re.sub(r"llvm.loop.unroll.disable", "unrelated", text)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("for (unsigned *p = a, *e = a + n; p != e; ++p) *p = m++;", ["runtime:8"]),
        ("for (unsigned i = 0; i < n; i += 4) a[i] = i;", ["runtime:8"]),
        ("for (int s = 64; s > 0; s >>= 1) a[s] = n;", ["full:7"]),
        ("for (int i = 0; i < 4; i++) for (int j = 0; j <= i; j++) a[4 * i + j] = j + n;", ["none:1", "full:4"]),
    ],
)
def test_counters_of_other_kinds(body, expected):
    outcome = unroll(from_cpp(body))
    assert [f"{event['kind']}:{event['count']}" for event in outcome.steps("decision")] == expected
    assert_same_runs(outcome, range(40))
