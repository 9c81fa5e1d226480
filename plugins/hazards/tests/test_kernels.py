"""The checks on whole kernels: the corpus, LLVM's output, and what a pass leaves."""

import random
import subprocess
import sys

import attrs
import hazard_kernels
import hazard_oracle
import pytest
from hazard_cases import fault_line, findings, kernel
from judges import corpus, llvm, oracle, reference

import wavepass
from wavepass.testing import run_pass


@pytest.mark.parametrize("path", corpus("hazards/bad_*.s"))
def test_a_fault_is_reported_at_its_line_and_its_twin_is_silent(path):
    text = reference(path).read_text()
    assert fault_line(text) in [finding.line for finding in findings(text)]
    assert findings(reference(path.replace("bad_", "good_")).read_text()) == []


@pytest.mark.parametrize("path", [path for folder in ("triton", "cdna", "library") for path in corpus(f"{folder}/*.s")])
def test_a_compiled_kernel_is_silent(path):
    assert [
        each for each in findings(reference(path).read_text()) if each.constraint in ("WaitCounts", "Hazards")
    ] == []


def test_llvm_lets_an_accumulator_be_overwritten():
    text = llvm("llc", "-mcpu=gfx1250", reference("faults/passes/sched_wmma_c_differs.ll"), "-o", "-")
    assert {finding.code for finding in findings(text) if finding.severity == "error"} == {"matrix-source"}


@pytest.mark.parametrize("cpu", hazard_kernels.CPUS)
def test_what_llvm_inserts_is_missed_when_deleted(cpu):
    reported, missed = 0, []
    for seed in range(3):
        flags = ["-amdgpu-expert-scheduling-mode"] if cpu.startswith("gfx12") and seed == 2 else []
        built = hazard_oracle.Compiled(hazard_kernels.kernel(seed, cpu, 40), cpu, *flags)
        deletions = [mutant for mutant in hazard_oracle.mutants(built.text) if not mutant.new]
        for mutant in random.Random(seed).sample(deletions, min(len(deletions), 20)):
            if built.verdict(mutant):
                reported += 1
            elif not hazard_oracle.purpose(built, mutant) and built.matters(mutant):
                missed.append((seed, mutant))
    assert reported >= 40
    assert len(missed) <= 0.02 * reported, missed


@attrs.frozen
class Delete(wavepass.Pass):
    name = "delete"
    format = "asm"

    opcode: str = ""

    def run(self, function, context):
        for block in function.blocks:
            block.instructions = [each for each in block.instructions if each.opcode != self.opcode]


@pytest.mark.parametrize(
    ("name", "opcode", "constraint"),
    [
        ("tdm_gemm_f16_128_gfx1250", "s_wait_dscnt", "WaitCounts"),
        ("tdm_gemm_f16_128_gfx1250", "s_wait_alu", "WaitCounts"),
        ("tdm_gemm_f16_128_gfx1250", "v_nop", "Hazards"),
        ("softmax_gfx950", "s_nop", "Hazards"),
    ],
)
def test_a_pass_that_deletes_waits_fails_and_is_named(name, opcode, constraint):
    with pytest.raises(wavepass.VerificationError, match=f"pass 'delete' failed {constraint}"):
        run_pass(reference(f"corpus/triton/{name}.s"), Delete(opcode))


def test_a_pass_may_not_leave_a_wait_to_timing():
    code = f"ds_read_b32 v1, v0; {'s_nop 15; ' * 8} s_waitcnt lgkmcnt(0); v_mov_b32 v2, v1"
    with pytest.raises(wavepass.VerificationError, match="pass 'delete' failed WaitCounts"):
        run_pass(kernel("gfx942", code), Delete("s_waitcnt"), "asm")


def test_a_file_that_names_no_processor_is_checked_only_when_given_one():
    module = wavepass.parse("ds_load_b32 v1, v0\nv_mov_b32 v2, v1\n", "asm")
    assert [(finding.code, finding.severity) for finding in wavepass.check(module)] == [("no-rules", "error")]
    assert [finding.line for finding in wavepass.check(module, mcpu="gfx1250")] == [2]


@pytest.mark.parametrize("cpu", hazard_kernels.CPUS)
def test_broken_operands_do_not_crash_the_checks(cpu):
    opcodes = (
        "s_setreg_b32 s_setreg_imm32_b32 s_waitcnt s_wait_alu s_nop s_cmp_eq_u32 s_add_i32 s_cselect_b32 s_and_b32 "
    )
    opcodes += (
        "s_mov_b32 ds_read_b32 buffer_store_dwordx4 v_cndmask_b32 v_mfma_f32_16x16x16_f16 v_readlane_b32 v_exp_f32"
    )
    operands = [
        "",
        "v1",
        "s4",
        "v[unknown]",
        "s[what]",
        "vcc",
        "exec",
        "-1",
        "hwreg(,,)",
        "hwreg(1, -4, 99)",
        "vmcnt(x)",
    ]
    chance = random.Random(0)
    for _ in range(40):
        lines = (
            f"{chance.choice(opcodes.split())} {', '.join(chance.sample(operands, chance.randrange(4)))}"
            for _ in range(30)
        )
        text = kernel(cpu, "1: " + "; s_cbranch_scc1 1b; ".join(lines))
        assert all(finding.line for finding in findings(text))


def test_registering_the_checks_imports_none_of_them():
    script = "import sys, wavepass; wavepass.Registry.discover(); print(*(m for m in sys.modules if 'hazards' in m))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["wavepass_hazards"]


@pytest.mark.parametrize(
    "product",
    [
        "16x16x64.fp8.fp8(<8 x i32> %narrow, <8 x i32> %narrow, i16 0, <8 x float> %c, i1 false, i1 false)",
        "16x16x128.fp8.bf8(<16 x i32> %wide, <16 x i32> %wide, i16 0, <8 x float> %c, i1 false, i1 false)",
        "16x16x128.f8f6f4(i32 0, <16 x i32> %wide, i32 4, <8 x i32> %narrow, i16 0, <8 x float> %c)",
        "16x16x128.f8f6f4(i32 4, <8 x i32> %narrow, i32 4, <8 x i32> %narrow, i16 0, <8 x float> %c)",
    ],
)
def test_narrow_products_need_just_the_slots_that_tritons_llvm_gives_them(product, tmp_path):
    (path := tmp_path / "product.ll").write_text(f"""
        define amdgpu_kernel void @k(<16 x i32> %wide, <8 x i32> %narrow, <8 x float> %c, ptr addrspace(1) %out) {{
          %d = call <8 x float> @llvm.amdgcn.wmma.f32.{product}
          %sum = fadd <8 x float> %d, %d
          store <8 x float> %sum, ptr addrspace(1) %out
          ret void
        }}""")
    above, _, below = oracle("triton_codegen.py", path).partition("v_wmma")
    assert findings(f"{above}v_wmma{below}") == []
    assert "matrix-result" in {each.code for each in findings(f"{above}v_wmma{below.replace('v_nop', '', 1)}")}


def test_the_model_finds_a_wait_needed_just_where_the_checks_do():
    built = hazard_oracle.Kernel(reference("corpus/triton/gemm_f16_64_gfx1250.s").read_text())
    deletions = [each for each in hazard_oracle.mutants(built.text) if "s_wait_alu" in each.old and not each.new]
    verdicts = [(built.is_spare(each), built.verdict(each) is None) for each in deletions]
    assert set(verdicts) == {(True, True), (False, False)}
