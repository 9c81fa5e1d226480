"""The text that comes out: metadata, names, and what must not change."""

import pytest
from fuse_cases import fuse, reasons, two_loops

from wavepass.testing import filecheck, run_pass

STORES = "store i32 %i, ptr %p", "store i32 %j, ptr %q"


def with_hints(first, second):
    text = two_loops(*STORES)
    for target, hint in (("between", first), ("done", second)):
        if hint:
            node = f"!{len(target)}"
            text = text.replace(f"label %{target}\n", f"label %{target}, !llvm.loop {node}\n")
            text += f"{node} = distinct !{{{node}, {hint}}}\n"
    return text


def test_bodies_run_in_order_under_one_counter():
    checks = """
        CHECK:      first:
        CHECK-NEXT:   %i = phi i32 [ 0, %entry ], [ %i.next, %first ]
        CHECK-NEXT:   store i32 %i, ptr %p
        CHECK-NEXT:   %i.next = add
        CHECK-NEXT:   %i.more = icmp
        CHECK-NEXT:   store i32 %i, ptr %q
        CHECK-NEXT:   br i1 %i.more, label %first, label %[[EXIT:.*]]
        CHECK:      [[EXIT]]:
        CHECK-NOT:    br
        CHECK:        ret void
    """
    filecheck(fuse(two_loops(*STORES)).text, checks)


def test_a_counter_that_may_be_poison_does_not_replace_one_that_may_not():
    def counter(name, block, entry, flag):
        return f"%{name} = phi i8 [ 0, %{entry} ], [ %{name}.1, %{block} ]\n  %{name}.1 = add {flag} i8 %{name}, 1\n  "

    first = counter("x", "first", "entry", "nsw") + "store i8 %x, ptr %p"
    second = counter("y", "second", "between", "") + "store i8 %y, ptr %q"
    outcome = fuse(two_loops(first, second))
    assert outcome.changed
    assert "store i8 %y, ptr %q" in outcome.text


@pytest.mark.parametrize(("attribute", "fuses"), [("noundef", True), ("", False)])
def test_two_freezes_are_equal_only_if_they_do_nothing(attribute, fuses):
    text = two_loops(*STORES, "%two = freeze i32 %n").replace("i32 %n)", f"i32 {attribute} %n)")
    text = text.replace("entry:", "entry:\n  %one = freeze i32 %n")
    assert fuse(text.replace("%i.next, %n", "%i.next, %one").replace("%j.next, %n", "%j.next, %two")).changed == fuses


@pytest.mark.parametrize("first", ['!{!"llvm.loop.unroll.count", i32 2}', ""])
def test_the_fused_loop_takes_the_first_hints_there_are(first):
    text = fuse(with_hints(first, '!{!"llvm.loop.unroll.disable"}')).text
    assert text.count("!llvm.loop") == text.count("!llvm.loop !7" if first else "!llvm.loop !4") == 1


def test_the_promise_of_independent_iterations_is_withdrawn():
    hints = '!{!"llvm.loop.parallel_accesses", !0}, !{!"llvm.loop.unroll.disable"}'
    checks = """
        CHECK: br i1 {{.*}} !llvm.loop [[LOOP:![0-9]+]]
        CHECK: [[LOOP]] = distinct !{[[LOOP]], !{!"llvm.loop.unroll.disable"}}
    """
    filecheck(fuse(with_hints(hints, "") + "!0 = distinct !{}\n").text, checks)


def test_metadata_can_forbid_fusion():
    outcome = fuse(with_hints('!{!"llvm.loop.disable_nonforced"}', ""))
    assert not outcome.changed
    assert "disabled-by-metadata" in reasons(outcome)


def test_no_loop_passes_one_that_may_not_finish():
    spin = "br label %spin\nspin:\n  %x = phi i32 [ %n, %between ], [ %y, %spin ]\n  %y = mul i32 %x, %x\n"
    spin += "  %stop = icmp eq i32 %y, 1\n  br i1 %stop, label %after, label %spin\nafter:"
    outcome = fuse(two_loops(*STORES, spin).replace("[ 0, %between ]", "[ 0, %after ]"))
    assert not outcome.changed
    assert "may-not-finish" in reasons(outcome)


def test_a_loop_with_two_ways_in_is_fused_or_left_exactly_as_it_was():
    fork = "%odd = trunc i32 %n to i1\n  br i1 %odd, label %other, label %second\nother: ; a comment"
    text = two_loops(*STORES, fork).replace("[ 0, %between ]", "[ 0, %between ], [ 0, %other ]")
    assert fuse(text).changed
    aliased = text.replace("noalias", "")
    assert fuse(aliased).text == aliased


def test_an_unknown_instruction_is_an_obstacle():
    outcome = run_pass(two_loops(*STORES, "%x = frobnicate i32 %n"), "fuse-loops", "ll")
    assert not outcome.changed
    assert reasons(outcome) == {"unknown-instruction"}


def test_line_ends_and_comments_survive():
    text = two_loops(STORES[0] + " ; zuerst", "; größer\n  " + STORES[1])
    fused = fuse(text).text
    assert "; zuerst" in fused and "; größer" in fused
    assert fuse(text.replace("\n", "\r\n")).text == fused.replace("\n", "\r\n")


def test_an_index_of_enormous_degree_is_given_up_on():
    squares = "".join(f"%x{power + 1} = mul nsw i32 %x{power}, %x{power}\n" for power in range(50))
    first = f"%x0 = add nsw i32 %i, %n\n{squares}%at = getelementptr inbounds i8, ptr %p, i32 %x50\nstore i8 0, ptr %at"
    assert reasons(fuse(two_loops(first, "store i8 1, ptr %p"))) == {"unknown-distance"}
