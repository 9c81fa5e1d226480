"""A loop with masked loads, or with its test at the top, becomes one block that computes the same."""

import numpy as np
import pytest
from judges import llvm as run_llvm

import wavepass
from wavepass import Channel, llvm
from wavepass.cli import main
from wavepass_emulator import launch
from wavepass_wmma_sched.driver.preparation import prepare_loops
from wavepass_wmma_sched.ir.selection import matrix_loops
from wavepass_wmma_sched.search.limits import OccupancyLimits

REGISTRY = wavepass.Registry.discover()
LANES, TRIPS, VALID = 64, 3, 150
PLAIN = "%p = getelementptr float, ptr addrspace(1) %in, i32 %at\n  %v = load float, ptr addrspace(1) %p, align 4"
BUFFER = """%o = shl i32 %at, 2
  %v = call float @llvm.amdgcn.raw.ptr.buffer.load.f32(ptr addrspace(8) %r, i32 %o, i32 0, i32 0)"""


def kernel(load, other="0.0", branch="%inside, label %load, label %join", records=2147483646):
    return f"""target triple = "amdgcn-amd-amdhsa"
define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %n) #0 {{
entry:
  %t = call i32 @llvm.amdgcn.workitem.id.x()
  %r = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %in, i16 0, i64 {records}, i32 159744)
  br label %loop
loop:
  %at = phi i32 [ %t, %entry ], [ %next, %join ]
  %trip = phi i32 [ 0, %entry ], [ %count, %join ]
  %sum = phi <4 x float> [ zeroinitializer, %entry ], [ %more, %join ]
  %inside = icmp slt i32 %at, %n
  %outside = icmp sge i32 %at, %n
  br i1 {branch}
load:
  {load}
  br label %join
join:
  %x = phi float [ %v, %load ], [ {other}, %loop ]
  %more = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %x, float %x, <4 x float> %sum, i32 0, i32 0, i32 0)
  %next = add i32 %at, {LANES}
  %count = add i32 %trip, 1
  %again = icmp ult i32 %count, {TRIPS}
  br i1 %again, label %loop, label %done
done:
  %q = getelementptr <4 x float>, ptr addrspace(1) %out, i32 %t
  store <4 x float> %more, ptr addrspace(1) %q
  ret void
}}
attributes #0 = {{ "amdgpu-flat-work-group-size"="1,64" }}
"""


def prepared(text):
    module = wavepass.parse(text, "ll", registry=REGISTRY)
    return module, prepare_loops(
        llvm.Editor(next(module.functions)), OccupancyLimits.of({}, REGISTRY.target("gfx942")), Channel("")
    )


def blocks_in_loop(module):
    [loop] = matrix_loops(llvm.Editor(next(module.functions)).structure().loops)
    return len(loop.blocks)


def result(text, size=VALID):
    return result_of_assembly(run_llvm("llc", "-mcpu=gfx942", stdin=text), size)


def result_of_assembly(assembly, size=VALID):
    """The input ends where the mask does, so the emulator refuses any load that the mask should have stopped."""
    out = np.zeros(4 * LANES, np.float32)
    data = np.random.default_rng(0).standard_normal(VALID).astype(np.float32)
    launch(wavepass.parse(assembly, "asm", registry=REGISTRY), args=[data, out, size], registry=REGISTRY)
    return out.tobytes()


@pytest.mark.parametrize("load", [PLAIN, BUFFER], ids=["plain", "buffer"])
@pytest.mark.parametrize(
    "form", [{}, {"other": "2.0"}, {"other": "zeroinitializer", "branch": "%outside, label %join, label %load"}]
)
def test_a_masked_load_keeps_its_values_and_the_change_can_be_undone(load, form):
    module, restore = prepared(text := kernel(load, **form))
    assert module.render().count("br i1") == 1
    assert result(module.render()) == result(text)
    restore()
    assert module.render() == text


@pytest.mark.parametrize(
    "text",
    [
        kernel(PLAIN.replace("load float", "load volatile float")),
        kernel(f"{PLAIN}\n  store float %v, ptr addrspace(1) %out"),
        kernel(f"%d = sdiv i32 %at, %n\n  {PLAIN}"),
        kernel(BUFFER, records=4294967295),
    ],
    ids=["volatile", "store", "division", "unbounded"],
)
def test_what_may_not_run_in_a_masked_lane_stays_a_branch(text):
    module, restore = prepared(text)
    assert (module.render(), restore) == (text, None)


def with_test_at_top(header_work=""):
    """The header's phis and its own values are used in the body, by each other, and after the loop."""
    start, end = kernel(PLAIN).index("loop:\n"), kernel(PLAIN).index("  %q = ")
    loop = f"""loop:
  %first = phi i32 [ 0, %entry ], [ %last, %join ]
  %before = phi i32 [ 5, %entry ], [ %first, %join ]
  %sum = phi <4 x float> [ zeroinitializer, %entry ], [ %added, %join ]
  %last = add i32 %first, {LANES}
  %again = icmp slt i32 %first, %n
  {header_work}
  br i1 %again, label %body, label %done
body:
  %at = add i32 %first, %t
  %inside = icmp slt i32 %at, %n
  br i1 %inside, label %load, label %join
load:
  {PLAIN}
  br label %join
join:
  %x = phi float [ %v, %load ], [ 0.0, %body ]
  %added = call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float %x, float %x, <4 x float> %sum, i32 0, i32 0, i32 0)
  br label %loop
done:
  %end = phi i32 [ %last, %loop ]
  %both = add i32 %end, %before
  %number = sitofp i32 %both to float
  %more = insertelement <4 x float> %sum, float %number, i32 0
"""
    return kernel(PLAIN)[:start] + loop + kernel(PLAIN)[end:]


@pytest.mark.parametrize("size", [0, 1, VALID])
def test_a_test_at_the_top_moves_to_the_bottom(size):
    module, restore = prepared(text := with_test_at_top())
    assert blocks_in_loop(module) == 1
    assert result(module.render(), size) == result(text, size)
    restore()
    assert module.render() == text


def test_a_header_with_an_effect_is_not_copied():
    module, restore = prepared(text := with_test_at_top("call void @llvm.amdgcn.s.barrier()"))
    assert (module.render(), restore) == (text, None)


MASKED_COPY = """  %p = getelementptr float, ptr addrspace(1) %in, i32 %at
  call void @llvm.amdgcn.global.load.async.lds(ptr addrspace(1) %p, ptr addrspace(3) @lds, i32 4, i32 0, i32 0), !alias.scope !0
  br label %join
fill:
  %lane = and i32 %t, 63
  %own = getelementptr [4 x i8], ptr addrspace(3) @lds, i32 %lane
  store float zeroinitializer, ptr addrspace(3) %own, !noalias !0"""  # noqa: E501
AWAITED = """call void @llvm.amdgcn.asyncmark()
  call void @llvm.amdgcn.wait.asyncmark(i16 0)
  %slot = getelementptr float, ptr addrspace(3) @lds, i32 %t
  %x = load volatile float, ptr addrspace(3) %slot"""
COPYING = (
    kernel(MASKED_COPY, branch="%inside, label %load, label %fill").replace(
        "%x = phi float [ %v, %load ], [ 0.0, %loop ]", AWAITED
    )
    + """@lds = internal addrspace(3) global [1024 x i8] poison, align 16
!0 = !{!1}
!1 = !{!"amdg.AsyncCopies", !2}
!2 = !{!"amdg.AsyncOps"}
"""
)


def test_a_masked_copy_brings_its_own_zeros(tmp_path):
    def built(text):
        (tmp_path / "k.ll").write_text(text)
        assert main(["compile", str(tmp_path / "k.ll"), "--mcpu", "gfx950", "-o", str(tmp_path / "k.s")]) == 0
        return (tmp_path / "k.s").read_text()

    module, _ = prepared(COPYING)
    assert blocks_in_loop(module) == 1
    assert result_of_assembly(built(module.render())) == result_of_assembly(built(COPYING))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("store float zeroinitializer", "store float 1.0"),
        ("store float zeroinitializer", "store half zeroinitializer"),
        ("store float", "store volatile float"),
        ("and i32 %t, 63", "and i32 %t, 31"),
        ("and i32 %t, 63", "and i32 %at, 63"),
        ("[4 x i8]", "[8 x i8]"),
        ("i32 4, i32 0, i32 0)", "i32 4, i32 256, i32 0)"),
        ("amdg.AsyncCopies", "mine"),
    ],
)
def test_a_store_that_is_not_tritons_zeros_for_the_copy_stays(old, new):
    assert old in COPYING
    module, restore = prepared(text := COPYING.replace(old, new))
    assert (module.render(), restore) == (text, None)
