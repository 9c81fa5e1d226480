"""What a wait counter observes keeps its order."""

import judges
import pytest
from fuse_cases import reasons, two_loops

from wavepass.testing import run_pass

GLOBAL = "ptr addrspace(1)"
ARGUMENTS = f"{GLOBAL} noalias %p, {GLOBAL} noalias %q, ptr addrspace(3) noalias %l, ptr %f"
LOADS = f"%x = load i32, {GLOBAL} %p", f"%y = load i32, {GLOBAL} %q"
STORES = f"store i32 %i, {GLOBAL} %p", f"store i32 %j, {GLOBAL} %q"
TAME = "nosync nounwind willreturn memory(argmem: readwrite)"


def outcome_of(first, second, between="", *, after="", extra="", mcpu="gfx950", edit=str):
    """`fused`, or why not. Some intrinsics are newer than LLVM 22, so it does not verify these."""
    text = edit(two_loops(first, second, between, arguments=ARGUMENTS, after=after, extra=extra))
    outcome = run_pass(text, "fuse-loops", "ll", mcpu=mcpu)
    return "fused" if outcome.changed else "".join(reasons(outcome))


def wait(name, count):
    """The call, and its declaration."""
    return {"after": f"call void @llvm.amdgcn.{name}(i32 {count})", "extra": f"declare void @llvm.amdgcn.{name}(i32)"}


def test_copies_to_lds_are_not_interleaved():
    outcome = run_pass(judges.reference("faults/passes/fuse_async_lds_copy.ll"), "fuse-loops")
    assert (outcome.changed, reasons(outcome)) == (False, {"unknown-call"})


@pytest.mark.parametrize("attributes", [TAME, "nounwind speculatable memory(none)"])
@pytest.mark.parametrize(
    "name",
    [
        "load.to.lds.p1",
        "load.async.to.lds.p1",
        "global.load.lds",
        "raw.ptr.buffer.load.lds",
        "struct.buffer.load.async.lds",
        "global.load.async.to.lds.b128",
        "global.store.async.from.lds.b32",
        "cluster.load.async.to.lds.b64",
        "tensor.load.to.lds.d2",
        "tensor.store.from.lds",
        "asyncmark",
        "wait.asyncmark",
        "s.wait.dscnt",
    ],
)
def test_copies_marks_and_waits_stay_whatever_their_attributes(name, attributes):
    call = f"call void @llvm.amdgcn.{name}(ptr addrspace(3) %l)"
    extra = f"declare void @llvm.amdgcn.{name}(ptr addrspace(3)) {attributes}"
    assert outcome_of(LOADS[0], call, extra=extra) == "unknown-call"
    assert outcome_of(LOADS[0], LOADS[1], call, extra=extra) == "unknown-call"


@pytest.mark.parametrize("bodies", [LOADS, STORES, (LOADS[0], STORES[1])])
@pytest.mark.parametrize(
    ("mcpu", "name", "count", "expected"),
    [
        ("gfx950", "s.waitcnt", 0x0F74, "counted-wait"),  # vmcnt(4)
        ("gfx950", "s.waitcnt", 0x4F70, "counted-wait"),  # vmcnt(16)
        ("gfx950", "s.waitcnt", 0xC27F, "counted-wait"),  # lgkmcnt(2)
        ("gfx950", "s.waitcnt", 0x0F70, "fused"),  # vmcnt(0)
        ("gfx1100", "s.waitcnt", 0x0F70, "counted-wait"),  # here that is vmcnt(3)
        ("gfx1100", "s.waitcnt", 0x03F7, "fused"),
        (None, "s.waitcnt", 0x0F70, "counted-wait"),
        (None, "s.waitcnt", 0, "fused"),
        ("gfx1201", "s.wait.loadcnt", 4, "counted-wait"),
        ("gfx1201", "s.wait.loadcnt", 0, "fused"),
        ("gfx1250", "s.wait.storecnt", 1, "counted-wait"),
        ("gfx1250", "s.wait.dscnt", 1, "counted-wait"),
        ("gfx1250", "s.wait.tensorcnt", 2, "fused"),
        ("gfx1250", "s.wait.asynccnt", 2, "fused"),
    ],
)
def test_plain_accesses_before_a_wait(bodies, mcpu, name, count, expected):
    assert outcome_of(*bodies, **wait(name, count), mcpu=mcpu) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("s_waitcnt vmcnt(4)", "counted-wait"),
        (r"s_nop 0\0A\09S_WAITCNT\09vmcnt(0) lgkmcnt(10)", "counted-wait"),
        (r"s_wait_dscnt 0\0As_wait_loadcnt_dscnt 0x100", "counted-wait"),
        ("s_waitcnt_vscnt null, 0x2", "counted-wait"),
        ("s_waitcnt vmcnt($0)", "counted-wait"),
        (".long 0xbf8c0f74", "counted-wait"),
        (r"s_waitcnt vmcnt(0) & lgkmcnt(0)\0As_nop 1", "fused"),
        ("s_wait_tensorcnt 1", "fused"),
        ("s_nop 1", "fused"),
    ],
)
def test_waits_in_inline_assembly(text, expected):
    assert outcome_of(*LOADS, after=f'call void asm sideeffect "{text}", ""()') == expected


def test_assembly_that_declares_no_effect_is_still_read():
    pure = '{} = call i32 asm "{}", "=v"() nounwind memory(none)'
    assert outcome_of(LOADS[0], pure.format("%y", "s_waitcnt vmcnt(1)")) == "inline-assembly"
    assert outcome_of(LOADS[0], pure.format("%y", "ds_read_b32 $0, v0"), **wait("s.waitcnt", 0xC17F)) == "counted-wait"


@pytest.mark.parametrize(("count", "expected"), [(4, "counted-wait"), (0, "fused")])
def test_waits_in_callees_and_callers(count, expected):
    after, declaration = wait("s.wait.loadcnt", count).values()
    callees = f"""define void @outer() {{\n  call void @"in ner"()\n  ret void\n}}
define void @"in ner"() {{\n  call void @outer()\n  {after}\n  ret void\n}}\n{declaration}"""
    assert outcome_of(*LOADS, after="call void @outer()", extra=callees) == expected
    call = f"call void @k({GLOBAL} null, {GLOBAL} null, ptr addrspace(3) null, ptr null, i32 8)"
    callers = f"""define void @middle() {{\n  {call}\n  ret void\n}}
define void @top() {{\n  call void @middle()\n  {after}\n  ret void\n}}\n{declaration}"""
    assert outcome_of(*LOADS, extra=callers, edit=lambda text: text.replace("amdgpu_kernel", "")) == expected


@pytest.mark.parametrize(
    ("callee", "attributes", "expected"),
    [("@g", "", "counted-wait"), ("%f", "", "counted-wait"), ("@g", TAME, "fused")],
)
def test_code_that_cannot_be_seen_may_wait(callee, attributes, expected):
    assert outcome_of(*LOADS, after=f"call void {callee}()", extra=f"declare void @g() {attributes}") == expected


def test_a_copy_in_a_callee():
    copy = f"void @llvm.amdgcn.global.load.lds({GLOBAL} %q, ptr addrspace(3) %l, i32 4, i32 0, i32 0)"
    helper = f"void @helper({GLOBAL} %q, ptr addrspace(3) %l)"
    extra = f"define {helper} {TAME} {{\n  call {copy}\n  ret void\n}}\ndeclare {copy}"
    assert outcome_of(LOADS[0], f"call {helper}", extra=extra) == "unknown-call"


def test_an_earlier_wait_counts_only_if_control_comes_back_to_it():
    call, extra = wait("s.wait.loadcnt", 4).values()

    def wait_first(text):
        return text.replace("entry:", f"start:\n  br label %entry\nentry:\n  {call}")

    def repeated(text):
        return wait_first(text).replace("ret void", "br label %entry")

    assert outcome_of(*LOADS, extra=extra, edit=wait_first) == "fused"
    assert "counted-wait" in outcome_of(*LOADS, extra=extra, edit=repeated)


def test_a_loop_without_accesses_fuses_and_no_access_passes_another():
    counted = wait("s.wait.loadcnt", 1)
    assert outcome_of(LOADS[0], "", **counted) == "fused"
    assert outcome_of(LOADS[0], "%y = add i32 %z, %j", f"%z = load i32, {GLOBAL} %q", **counted) == "counted-wait"
