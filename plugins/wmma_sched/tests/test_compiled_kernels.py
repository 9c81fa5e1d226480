"""Kernels from clang and llc, judged by the assembly that comes out."""

import json
import re
from itertools import pairwise

import pytest
from judges import llvm, oracle, reference

from wavepass.testing import run_pass

LLC = ["llc", "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1250"]


def ir_of(name, *flags):
    path = reference(f"faults/{name}")
    if path.suffix == ".ll":
        return path.read_text()
    target = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-nogpulib"]
    return llvm("clang", *target, "-O2", *flags, "-S", "-emit-llvm", path, "-o", "-")


def mir_of(ir, stop="-stop-before=machine-scheduler"):
    """LLVM prints an implicit `$vcc_lo` where its parser wants `$vcc`."""
    return re.sub(r"(implicit[a-z -]* \$vcc)_lo", r"\1", llvm(*LLC, stop, stdin=ir))


def assembly_of(mir):
    return llvm(*LLC, "-x", "mir", "-start-before=machine-scheduler", "-verify-machineinstrs", stdin=mir)


@pytest.mark.parametrize("stop", ["virtregrewriter,2", "postrapseudos", "si-insert-waitcnts"])
def test_mir_from_after_register_allocation_is_left_alone(stop):
    outcome = run_pass(mir_of(ir_of("passes/wmma_late_mir.c"), f"-stop-after={stop}"), "wmma-sched")
    assert not outcome.changed
    assert outcome.steps("skipped", reason="after-register-allocation")


def test_a_uniform_branch_passes_the_verifier():
    outcome = run_pass(mir_of(ir_of("passes/wmma_pin_on_vcmp.c")), "wmma-sched")
    assert outcome.steps("scheduled")
    assert assembly_of(outcome.text).count("v_wmma") >= 2


def test_debug_values_name_the_registers_of_their_loop():
    outcome = run_pass(mir_of(ir_of("passes/wmma_stale_dbg_value.c", "-g", "-fno-strict-aliasing")), "wmma-sched")
    (scheduled,) = outcome.steps("scheduled")
    assert scheduled["deferred"]
    (function,) = outcome.module.functions
    header = next(block for block in function.blocks if block.name == scheduled["block"])
    loop = function.blocks[function.blocks.index(header) :]
    used = {operand.register for block in loop for x in block.instructions if not x.is_debug for operand in x.operands}
    shown = {each.operands[0].register for each in header.instructions if each.is_debug} - {""}
    assert shown
    assert shown <= used
    assert "v_wmma" in assembly_of(outcome.text)


def test_a_schedule_that_models_slower_is_not_kept():
    outcome = run_pass(mir_of(ir_of("route/reuse.ll")), "wmma-sched", facts={"k": {"stock_vgprs": 90}})
    assert not outcome.changed
    (skipped,) = outcome.steps("skipped", reason="nothing-to-gain")
    assert skipped["cycles"] > skipped["cycles_before"]


@pytest.mark.parametrize(
    ("waves", "limit"), [("4,4", 256), ("1,2", 512), ("2", 112), ("12,12", 80), ("0,4", 112), ("4,2", 112)]
)
def test_the_budget_follows_waves_per_eu(waves, limit):
    mir = mir_of(ir_of("route/reuse.ll").replace('"target-cpu"', f'"amdgpu-waves-per-eu"="{waves}" "target-cpu"'))
    outcome = run_pass(mir, "wmma-sched<effort=quick>", facts={"k": {"stock_vgprs": 106}})
    assert [event["vgprs"] for event in outcome.steps("register-limit")] == [limit]


def test_pinned_occupancy_leaves_room_to_be_fast(tmp_path):
    def cycles(mir):
        (tmp_path / "k.s").write_text(assembly := assembly_of(mir))
        assert "; Occupancy: 4" in assembly
        return json.loads(oracle("score_asm.py", tmp_path / "k.s", "--json"))["cycles"]

    outcome = run_pass(mir_of(ir_of("passes/sched_copy_below_wmmas.ll")), "wmma-sched")
    assert outcome.steps("register-limit", vgprs=256)
    assert cycles(outcome.text) < 0.65 * cycles(outcome.before)


def reads_in_flight_at(mnemonic, assembly):
    """How many LDS reads may be incomplete at each `mnemonic`, going twice round each loop."""
    lines = [line.split(";")[0].split() for line in assembly.splitlines() if line.split(";")[0].strip()]
    labels = {words[0][:-1]: at for at, words in enumerate(lines) if words[0].endswith(":")}
    path = []
    for at, words in enumerate(lines):
        path += [words, *(lines[labels.get(words[-1], at) : at] if "branch" in words[0] else ())]
    in_flight, counts = 0, []
    for words in path:
        in_flight += words[0].startswith("ds_load")
        if words[0].startswith("s_wait") and words[0].endswith("dscnt"):
            in_flight = min(in_flight, int(words[1], 0) & 0x3F)
        if words[0] == mnemonic:
            counts.append(in_flight)
    return counts


def test_double_buffering_behind_a_bare_barrier_stays_free_of_races():
    outcome = run_pass(mir_of(ir_of("passes/sched_bare_barrier_async.ll")), "wmma-sched")
    assert outcome.steps("scheduled")
    assert set(reads_in_flight_at("s_barrier_signal", assembly_of(outcome.text))) == {0}


BARRIER, FENCE = "call void @llvm.amdgcn.s.barrier()", 'fence syncscope("workgroup") release'
COPY = "call void @llvm.amdgcn.global.load.async.to.lds.b128(ptr addrspace(1) %out, ptr addrspace(3) %a, i32 0, i32 0)"
F32, I32, F16 = "<8 x float>", "<8 x i32>", "<16 x half>"
FORMS = {
    "wmma.f32.16x16x32.f16": (F32, F16, F16, "i1 1, {a}, i1 0, {b}, i16 0, {c}, {r}"),
    "wmma.f32.16x16x64.fp8.bf8": (F32, I32, I32, "{a}, {b}, i16 1, {c}, {r}"),
    "wmma.i32.16x16x64.iu8": (I32, I32, I32, "i1 1, {a}, i1 1, {b}, {c}, {r}, i1 1"),
    "wmma.f32.16x16x128.f8f6f4": (F32, I32, I32, "i32 4, {a}, i32 4, {b}, i16 1, {c}"),
    "wmma.scale.f32.16x16x128.f8f6f4": (
        *(F32, I32, I32),
        "i32 4, {a}, i32 4, {b}, i16 0, {c}, i32 1, i32 0, i32 %t, i32 1, i32 0, i32 %t, {r}",
    ),
    "swmmac.f32.16x16x64.f16": (
        F32,
        F16,
        "<32 x half>",
        "i1 0, {a}, i1 1, {b}, {c}, i32 %t, {r}",
    ),
    "swmmac.f32.16x16x128.fp8.fp8": (F32, I32, "<16 x i32>", "{a}, {b}, {c}, i64 %wide, {r}"),
    "swmmac.i32.16x16x128.iu8": (I32, I32, "<16 x i32>", "i1 1, {a}, i1 1, {b}, {c}, i64 %wide, {r}, i1 1"),
}


def outer_product(intrinsic, side, before=(FENCE, BARRIER), after=()):
    """A loop over a 3 by 3 tile, in which each run of three WMMAs shares its A (side 0) or its B, and says so."""
    result, *kinds, arguments = FORMS[intrinsic]
    cells = [(major, minor) for major in range(3) for minor in range(3)]
    code = [f"%c{i}{j} = phi {result} [zeroinitializer, %entry], [%d{i}{j}, %loop]" for i, j in cells]
    code += before
    for name, kind, n in ((name, kind, n) for name, kind in zip("ab", kinds, strict=True) for n in range(3)):
        code.append(f"%p{name}{n} = getelementptr {kind}, ptr addrspace(3) %{name}, i32 {32 * n}")
        code.append(f"%{name}{n} = load {kind}, ptr addrspace(3) %p{name}{n}")
    for i, j in cells:
        (a, b), bits = ((j, i), (0, j < 2)) if side else ((i, j), (j < 2, 0))
        operands = {"a": f"{kinds[0]} %a{a}", "b": f"{kinds[1]} %b{b}", "c": f"{result} %c{i}{j}"}
        call = arguments.format(**operands, r=f"i1 {bits[0]:d}, i1 {bits[1]:d}")
        code.append(f"%d{i}{j} = call {result} @llvm.amdgcn.{intrinsic}({call})")
    stores = [f"store volatile {result} %d{i}{j}, ptr addrspace(1) %out" for i, j in cells]
    return "\n".join([
        "define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(3) %a, ptr addrspace(3) %b, i32 %n) #0 {",
        "entry:", "%t = call i32 @llvm.amdgcn.workitem.id.x()", "%wide = zext i32 %t to i64", "br label %loop",
        "loop:", "%i = phi i32 [0, %entry], [%next, %loop]", *code, *after,
        "%next = add i32 %i, 1", "%go = icmp slt i32 %next, %n", "br i1 %go, label %loop, label %exit",
        "exit:", *stores, "ret void", "}",
        'attributes #0 = { "amdgpu-flat-work-group-size"="1,128" }',
    ])  # fmt: skip


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("intrinsic", FORMS)
def test_reuse_bits_are_true_or_cleared_and_nothing_else_changes(intrinsic, side):
    def wmmas(mir):
        return re.findall(r"(?m)^\tv_s?wmma\w+ [^,]+, ([^,]+), ([^,]+), (.*)", assembly_of(mir))

    def other_modifiers(found):
        return {re.sub(r"v\[\d+:\d+\]|v\d+|/\*.*?\*/|matrix_._reuse|\s", "", rest) for _, _, rest in found}

    outcome = run_pass(mir_of(outer_product(intrinsic, side)), "wmma-sched<vgpr-budget=256;effort=quick>")
    assert outcome.steps("scheduled")
    after = wmmas(outcome.text)
    for wmma, following in pairwise([*after, ("", "", "")]):
        assert f"matrix_{'ab'[side]}_reuse" not in wmma[2] or wmma[side] == following[side]
    assert other_modifiers(after) == other_modifiers(wmmas(outcome.before))


@pytest.mark.parametrize("budget", [128, 256])
@pytest.mark.parametrize(
    ("before", "after", "mnemonic"),
    [
        ([BARRIER], [], "s_barrier_signal"),
        ([], [BARRIER], "s_barrier_signal"),
        ([COPY], [], "global_load_async_to_lds_b128"),
        (['fence syncscope("wavefront") release', COPY], [], "global_load_async_to_lds_b128"),
    ],
)
def test_reads_that_only_their_use_completes_finish_before_their_buffer_is_freed(before, after, mnemonic, budget):
    mir = mir_of(outer_product("wmma.f32.16x16x64.fp8.bf8", 0, before, after))
    outcome = run_pass(mir, f"wmma-sched<vgpr-budget={budget}>")
    assert outcome.steps("scheduled")
    assert set(reads_in_flight_at(mnemonic, assembly_of(outcome.text))) == {0}
