"""A kernel that went through MIR equals the direct build, or is refused. The tests read the assembly for themselves."""

import re
from pathlib import Path

import judges
import pytest
from toolchain_code import PASSES, PROLOGUE

from wavepass.cli import main
from wavepass.testing import require_tool

KERNELS = Path(__file__).with_name("route.ll")
MODE_WRITE = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1"

both_backends = pytest.mark.parametrize("backend", ["triton", "llc"])


@pytest.fixture
def build(tmp_path, monkeypatch, capfd):
    """Compile a file or a text, and return the output, or what was said if it is meant to fail."""
    require_tool("llc-22")
    monkeypatch.chdir(tmp_path)

    def build(source, *arguments, output="out.s", status=0):
        if isinstance(source, str):
            Path("in.ll").write_text(f'target triple = "amdgcn-amd-amdhsa"\n{source}')
            source = "in.ll"
        actual = main(["compile", str(source), "--plugin", str(PASSES), "-o", output, *map(str, arguments)])
        said = capfd.readouterr().err
        assert (actual, Path(output).exists()) == (status, not status), said
        return said if status else Path(output).read_text()

    return build


def code(asm):
    return re.findall(r"^\t([a-z][^;\n]*?) *(?:;.*)?$", asm, re.MULTILINE)


def fields(asm, name):
    return [int(value) for value in re.findall(rf"^\s*\.{name}:?\s+(\d+)$", asm, re.MULTILINE)]


def interface(asm):
    """Every line of the descriptors and the metadata that register allocation does not decide."""
    lines = re.findall(r"^(?:\t\t\.amdhsa_| +[-.]).*", asm, re.MULTILINE)
    return [line for line in lines if not re.search(r"next_free|accum_off|_vcc|pref_size|\.[sv]gpr_count", line)]


def roundings(asm):
    found = re.findall(r"\bv_(?:dual_)?(add|mul|fma|mad|mac)[a-z]*_f32", asm)
    return sorted(name.replace("mac", "mad") for name in found)


@both_backends
@pytest.mark.parametrize("cpu", ["gfx803", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1102", "gfx1201", "gfx1250"])
def test_an_inert_pass_changes_nothing_that_a_launch_or_a_result_depends_on(build, cpu, backend):
    flags = ("--mcpu", cpu, "--backend", backend, "--fp-fusion")
    direct, ours = build(KERNELS, *flags), build(KERNELS, *flags, "-p", "mark-mir")
    assert code(ours).count("s_sleep 22") == 6
    assert interface(ours) == interface(direct)
    assert roundings(ours) == roundings(direct)
    assert "hidden_dynamic_lds_size" in ours
    assert fields(ours, "amdhsa_float_denorm_mode_32") == [3, 3, 3, 3, 0, 3]
    assert (fields(ours, "amdhsa_user_sgpr_count")[0] > 12) == (cpu in ("gfx1100", "gfx1102"))
    assert any(fields(ours, "amdhsa_user_sgpr_kernarg_preload_length")) == cpu.startswith(("gfx9", "gfx125"))
    if (cpu, backend) == ("gfx1250", "triton"):
        bodies = re.split(r"^(?!pick)[a-z_]+: +; @.*$", ours, flags=re.MULTILINE)[1:]
        assert [code(body)[:4] for body in bodies] == [[MODE_WRITE, *PROLOGUE]] * 6
        assert min(fields(ours, "amdhsa_next_free_sgpr") + fields(ours, "sgpr_count")) == 66


@both_backends
def test_a_file_that_starts_as_mir_is_repaired_too(build, backend):
    flags = ("--mcpu", "gfx1100", "--backend", backend)
    build(KERNELS, *flags, output="a.mir")
    assert interface(build(Path("a.mir"), *flags)) == interface(build(KERNELS, *flags))


@pytest.mark.parametrize(("backend", "many", "blocks"), [("triton", "{}", 1), ("llc", "[6 x {}]", 2)])
def test_each_kernel_declares_the_named_barriers_that_it_or_its_callees_use(build, backend, many, blocks):
    """Triton's code generator takes no array of barriers."""
    source = """
@one = internal addrspace(3) global target("amdgcn.named.barrier", 0) poison
@many = internal addrspace(3) global MANY poison
define internal void @join() noinline {
  call void @llvm.amdgcn.s.barrier.join(ptr addrspace(3) @many)
  ret void
}
define amdgpu_kernel void @few(ptr addrspace(1) %p, float %x) {
  call void @llvm.amdgcn.s.barrier.join(ptr addrspace(3) @one)
  %square = fmul float %x, %x
  %sum = fadd float %square, %x
  store float %sum, ptr addrspace(1) %p
  ret void
}
define amdgpu_kernel void @more() {
  call void @join()
  ret void
}
define amdgpu_kernel void @none() {
  ret void
}
"""
    source = source.replace("MANY", many.format('target("amdgcn.named.barrier", 0)'))
    ours = build(source, "--mcpu", "gfx1250", "--backend", backend, "--fp-fusion", "-p", "mark-mir")
    assert fields(ours, "amdhsa_named_barrier_count") == [1, blocks, 0]


@pytest.mark.parametrize(("cpu", "sleeps"), [("gfx1250", ["0x2000", "5"]), ("gfx1251", ["0xffff8000", "5"])])
def test_sleeps_are_bounded_where_the_code_generator_bounds_them(build, cpu, sleeps):
    calls = "".join(f"  call void @llvm.amdgcn.s.monitor.sleep(i16 {value})\n" for value in (-32768, 5))
    ours = build(f"define amdgpu_kernel void @k() {{\n{calls}  ret void\n}}\n", "--mcpu", cpu, "-p", "mark-mir")
    assert re.findall(r"s_monitor_sleep (\w+)", ours) == sleeps


def test_a_wait_stands_between_tensor_operations_on_every_path(build):
    groups = "(<4 x i32> %d, <8 x i32> %e, <4 x i32> %d, <4 x i32> %d, <8 x i32> %e, i32 0)"
    source = f"""
define amdgpu_kernel void @k(<4 x i32> %d, <8 x i32> %e, i32 %n) {{
entry:
  call void @llvm.amdgcn.tensor.load.to.lds{groups}
  call void @llvm.amdgcn.s.wait.tensorcnt(i16 11)
  call void @llvm.amdgcn.tensor.store.from.lds{groups}
  call void @llvm.amdgcn.s.wait.tensorcnt(i16 1)
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  call void @llvm.amdgcn.tensor.load.to.lds{groups}
  %next = add i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %exit
exit:
  ret void
}}
"""
    for pipeline in ("", "mark-mir"):
        asm = build(source, "--mcpu", "gfx1250", "-p", pipeline)
        found = re.findall(r"^\t(?:s_wait_tensorcnt |tensor_)(0x\w+|load|store)", asm, re.MULTILINE)
        assert found == ["load", "0xb", "0xa", "store", "0x1", "0xa", "load"]


@pytest.mark.parametrize(
    "attributes",
    ['"denormal-fp-math"="preserve-sign,ieee"', '"denormal-fp-math"="preserve-sign" "denormal-fp-math-f32"="ieee"'],
)
def test_every_spelling_of_a_denormal_mode_survives(build, attributes):
    source = f"define amdgpu_kernel void @k() {attributes} {{\n  ret void\n}}\n"
    ours = build(source, "--mcpu", "gfx942", "-p", "mark-mir")
    assert fields(ours, "amdhsa_float_denorm_mode_16_64") != [3]
    assert interface(ours) == interface(build(source, "--mcpu", "gfx942"))


@pytest.mark.parametrize(
    ("slip", "named"),
    [
        ("s/amdhsa_ieee_mode 1/amdhsa_ieee_mode 0/", "workgroup_ids's .amdhsa_ieee_mode: 0 against 1"),
        ("s/hidden_heap_v1/hidden_none/", "dynamic_lds's argument at 104"),
        ("s/max_flat_workgroup_size: 1024/max_flat_workgroup_size: 64/", ".max_flat_workgroup_size: 64 against 1024"),
        ("0,/s_load_dwordx2 s.2:3./{//d}", "preloaded's entry sequence"),
        ("/s_barrier/d", "dynamic_lds's s_barrier in use: none against present"),
        ("s/v_add_f32_e32/v_fmac_f32_e32/", "logarithm's count of f32 fma"),
        ("s/next_free_sgpr .*/next_free_sgpr 1/", "SGPRs beyond its count"),
    ],
)
def test_an_llvm_that_loses_something_on_the_way_through_mir_is_caught(build, tmp_path, slip, named):
    llc = tmp_path / "llc"
    llc.write_text(
        f"""#!/bin/sh\n{require_tool("llc-22")} "$@" && case "$*" in *-x=mir*) sed -i '{slip}' output; esac\n"""
    )
    llc.chmod(0o755)
    said = build(KERNELS, "--mcpu", "gfx942", "--llvm-bin", tmp_path, "-p", "mark-mir", status=1)
    assert "no pass explains it" in said
    assert named in said


def test_a_difference_that_a_pass_makes_is_accepted(build):
    flags = ("--mcpu", "gfx942", "--backend", "llc")
    assert roundings(build(KERNELS, *flags, "-p", "add-to-multiply")) != roundings(build(KERNELS, *flags))


@pytest.mark.parametrize("name", ["layernorm_gfx1250", "tdm_cluster4_sync_gfx1250"])
def test_tritons_kernels_pass_the_comparison(build, name):
    kernel = judges.reference(f"corpus/triton/{name}.ll")
    assert interface(build(kernel, "-p", "mark-mir")) == interface(kernel.with_suffix(".s").read_text())
