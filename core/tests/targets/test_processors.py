import random
import re

import pytest
from judges import execute, llvm, oracle

from wavepass.targets import TARGETS, cpu_of_triple
from wavepass.testing import require_tool

NAMED = {target.name: target for target in TARGETS}


def kernels(target, seed):
    """VGPRs, the last SGPR, threads and LDS bytes."""
    choose = random.Random(seed)
    for vgprs in (24, 28, 60, 72, 84, 100, 128, 168, 216, 256):
        yield vgprs, 10, target.wave_size, 0
    for _ in range(14):
        lds = choose.choice([0, choose.randrange(1, min(target.lds_bytes, 64 * 1024))])
        yield (
            choose.randrange(8, 64),
            choose.choice([10, 50, 75, 85, 89]),
            choose.choice([64, 128, 192, 256, 1024]),
            lds,
        )


def test_occupancy_is_that_of_llc_on_every_processor():
    listing = execute(require_tool("llc-22"), "-mtriple=amdgcn", "-mcpu=help", stdin="").stderr
    known = set(re.findall(r"(\S+) +- Select the", listing)) - {"generic", "generic-hsa"}
    assert len(known) > 60
    for cpu in sorted(known):
        cases, text = list(kernels(NAMED[cpu], cpu)), ""
        for number, (vgprs, sgpr, threads, lds) in enumerate(cases):
            touch = f"store volatile i8 0, ptr addrspace(3) @lds{number}" if lds else ""
            text += f"""@lds{number} = addrspace(3) global [{lds} x i8] poison
                define amdgpu_kernel void @k{number}() "amdgpu-flat-work-group-size"="{threads},{threads}" {{
                  call void asm sideeffect "", "~{{v{vgprs - 1}}},~{{s{sgpr}}}"()
                  {touch}
                  ret void
                }}
                """
        assembly = llvm("llc", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={cpu}", stdin=text)
        reported, sgprs = (map(int, re.findall(rf"; {key}: (\d+)", assembly)) for key in ("Occupancy", "TotalNumSgprs"))
        for (vgprs, _, threads, lds), expected, used in zip(cases, reported, sgprs, strict=True):
            assert NAMED[cpu].occupancy(vgprs, threads, lds, used).reported == expected, (cpu, vgprs, threads, lds)


@pytest.mark.parametrize(
    ("cpu", "vgprs", "threads", "lds", "waves", "limit"),
    [
        ("gfx942", 128, 256, 40_000, 1, "lds"),
        ("gfx950", 128, 256, 40_000, 4, "lds"),
        ("gfx950", 257, 256, 0, 1, "vgprs"),
        ("gfx950", 168, 512, 0, 2, "vgprs"),
        ("gfx1250", 32, 64, 0, 8, "workgroup-size"),
        ("gfx1250", 32, 128, 0, 16, "hardware"),
    ],
)
def test_only_whole_workgroups_are_resident(cpu, vgprs, threads, lds, waves, limit):
    occupancy = NAMED[cpu].occupancy(vgprs, threads, lds)
    assert (occupancy.waves, occupancy.limit) == (waves, limit)


@pytest.mark.parametrize(
    ("triple", "cpu"),
    [
        ("amdgpu12.50s-amd-amdhsa", "gfx1250-strict"),
        ("amdgpu12.5-amd-amdhsa", "gfx12-5-generic"),
        ("amdgcn-amd-amdhsa--gfx12-5-generic", "gfx12-5-generic"),
        ("amdgpu11-amd-amdhsa-unknown-gfx11-generic", "gfx11-generic"),
        ("amdgpu9.0a-amd-amdhsa", "gfx90a"),
        ("amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-", "gfx942"),
        ("amdgpu11.54-amd-amdhsa", "gfx1154"),
        ("amdgpu11.72-amd-amdhsa", "gfx1172"),
    ],
)
def test_triples_name_known_processors(triple, cpu):
    assert cpu_of_triple(triple) == cpu
    assert cpu in NAMED


@pytest.mark.parametrize("cpu", ["gfx1250", "gfx1251"])
def test_matrix_latencies_give_the_nops_of_tritons_llvm(cpu, tmp_path):
    start = "i16 0, <8 x float> zeroinitializer"
    calls = {
        "16x16x32.f16": f"<16 x half> %h, <16 x half> %h, {start}, i1 0, i1 0",
        "16x16x64.fp8.fp8": f"<8 x i32> %i, <8 x i32> %i, {start}, i1 0, i1 0",
        "16x16x128.fp8.fp8": f"<16 x i32> %w, <16 x i32> %w, {start}, i1 0, i1 0",
        "16x16x128.f8f6f4": f"i32 4, <8 x i32> %i, i32 4, <8 x i32> %i, {start}",
    }
    kernel = """define amdgpu_kernel void @k{}(ptr addrspace(1) %p) {{
          %t = call i32 @llvm.amdgcn.workitem.id.x()
          %q = getelementptr <16 x i32>, ptr addrspace(1) %p, i32 %t
          %w = load <16 x i32>, ptr addrspace(1) %q
          %i = load volatile <8 x i32>, ptr addrspace(1) %q
          %h = bitcast <8 x i32> %i to <16 x half>
          %d = call <8 x float> @llvm.amdgcn.wmma.f32.{}({})
          %e = extractelement <8 x float> %d, i32 0
          %f = fadd float %e, 1.0
          store float %f, ptr addrspace(1) %q
          ret void
        }}
        """
    (tmp_path / "k.ll").write_text("".join(kernel.format(n, *call) for n, call in enumerate(calls.items())))
    assembly, timing = oracle("triton_codegen.py", tmp_path / "k.ll", "--mcpu", cpu), NAMED[cpu].timing
    found = re.findall(r"(?s)(v_wmma\w+)(.*?)v_add_f32", assembly)
    assert len(found) == len(calls)
    for opcode, between in found:
        assert timing.matrix_spacing(timing.latency(opcode, both_fp4="FMT_FP4" in between)) == between.count("v_nop")
