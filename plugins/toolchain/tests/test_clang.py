"""`wavepass compile` on the IR that clang writes for HIP and OpenCL."""

import re

import judges
import pytest
from toolchain_code import PASSES, PIPELINE, disassemble

from wavepass.cli import main

BODY = """
typedef _Float16 h4 __attribute__((ext_vector_type(4)));
typedef float f4 __attribute__((ext_vector_type(4)));
KERNEL void gemm(GLOBAL const h4 *in, GLOBAL f4 *out, int n) {
    SHARED h4 tile[8 * 256];
    int id = __builtin_amdgcn_workitem_id_x();
    f4 acc[4][4] = {};
    _Pragma("nounroll") for (int t = 0; t < n; t++) {
        for (int i = 0; i < 8; i++) tile[i * 256 + id] = in[(t * 8 + i) * 256 + id];
        SYNC;
        for (int i = 0; i < 4; i++) for (int j = 0; j < 4; j++)
            acc[i][j] = __builtin_amdgcn_mfma_f32_16x16x16f16(
                tile[i * 256 + (id ^ 64)], tile[(4 + j) * 256 + (id ^ 128)], acc[i][j], 0, 0, 0);
        SYNC;
    }
    for (int i = 0; i < 16; i++) out[i * 256 + id] = acc[i / 4][i % 4];
}
KERNEL void scale(GLOBAL float *x, float by) {
    GLOBAL float *at = x + __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x();
    *at = *at * by + 1.0f;
}
"""
FENCE = '__builtin_amdgcn_fence(__ATOMIC_{}, "workgroup")'
SYNC = f"SYNC={FENCE.format('RELEASE')}, __builtin_amdgcn_s_barrier(), {FENCE.format('ACQUIRE')}"
SIZE = "__attribute__((amdgpu_flat_work_group_size(256, 256)))"
LANGUAGES = {
    "hip": [
        *("-xhip", "--offload-device-only", "--offload-arch=gfx942", "-nogpuinc", "-g"),
        *(f"-DKERNEL=__attribute__((global)) {SIZE}", "-DGLOBAL=", "-DSHARED=__attribute__((shared))"),
    ],
    "opencl": [
        *("-xcl", "-cl-std=CL2.0", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx942"),
        *(f"-DKERNEL=kernel {SIZE}", "-DGLOBAL=global", "-DSHARED=local"),
    ],
}


def interface(asm):
    return re.findall(r"^\s*\.(?:amdhsa_(?:user|kernarg|group|float)|uniform_work|value_kind|name:).*", asm, re.M)


@pytest.fixture
def build(tmp_path, capfd):
    def build(source, pipeline, *arguments, output="out.s"):
        flags = ["--plugin", PASSES, "-p", pipeline, "-o", tmp_path / output, *arguments]
        assert main(["compile", str(source), *map(str, flags)]) == 0, capfd.readouterr().err
        return (tmp_path / output).read_bytes()

    return build


@pytest.mark.parametrize("backend", ["triton", "llc"])
@pytest.mark.parametrize("language", LANGUAGES)
def test_every_route_keeps_the_kernels_interface(build, tmp_path, language, backend):
    source = tmp_path / "k.ll"
    flags = (*LANGUAGES[language], f"-D{SYNC}", "-nogpulib", "-O3", "-S", "-emit-llvm")
    judges.llvm("clang", *flags, "-", "-o", source, stdin=BODY)
    stock, *others = (build(source, each, "--backend", backend).decode() for each in ("", "mark-mir", PIPELINE))
    assert [interface(each) for each in others] == [interface(stock)] * 2
    assert (".uniform_work_group_size: 1" in stock) == (language == "hip")
    code = disassemble(build(source, PIPELINE, "--backend", backend, output="out.hsaco"))
    assert sum(line.startswith("v_mfma") for line in code) >= 16


@pytest.mark.parametrize("name", ["bare_barrier_async", "copy_below_wmmas", "wmma_c_differs"])
def test_workgroups_that_may_differ_in_size_are_not_declared_uniform(build, name):
    asm = build(judges.reference(f"faults/passes/sched_{name}.ll"), "mark-mir").decode()
    assert "s_sleep 22" in asm
    assert ".uniform_work_group_size" not in asm


def test_a_hazard_that_llvm_leaves_is_one_warning(build, capfd):
    source = judges.reference("faults/passes/sched_wmma_c_differs.ll")
    lines = build(source, "").decode().split("\n")
    told = re.fullmatch(r".*: warning: line (\d+) of the assembly: (\w+) .*\[Hazards\].*\n", capfd.readouterr().err)
    assert told[2] in lines[int(told[1]) - 1]
    build(source, "", "--no-verify")
    assert capfd.readouterr().err == ""
