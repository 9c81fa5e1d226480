"""Loop sizes against the code-size model of Triton's LLVM, which prints them when asked."""

import os
import re
import sys

import judges
import pytest

from wavepass.testing import run_pass

# -O3 leaves these loops rolled, so its output holds them as its unroller last measured them.
COMPILE = """
import sys
sys.dont_write_bytecode = True
sys.path.insert(0, sys.argv[1])
import make_corpus
print(make_corpus.compile_case(next(case for case in make_corpus.CASES if case.name == sys.argv[2])).asm["llir"])
"""


@pytest.mark.parametrize("name", ["gemm_f16_128_w4_gfx1201", "attention_f16_w4_gfx1201"])
def test_the_size_is_the_one_that_tritons_llvm_prints(name, tmp_path):
    environment = os.environ | {"TRITON_LLVM_DEBUG_ONLY": "loop-unroll", "TRITON_CACHE_DIR": str(tmp_path)}
    done = judges.execute(sys.executable, "-c", COMPILE, judges.reference("corpus/cdna"), name, env=environment)
    assert done.returncode == 0, done.stderr
    outcome = run_pass(done.stdout, "unroll-local", "ll", facts={name.partition("_")[0]: {"fp_fusion": True}})
    (decision,) = outcome.steps("decision")
    assert decision["size"] == int(re.findall(r"Loop Size = (\d+)", done.stderr)[-1])
    assert not outcome.changed


def size(code, cpu):
    parameters = "<2 x half> %h, <8 x half> %v, <2 x float> %f, double %d, <2 x i32> %w, ptr addrspace(1) %p"
    text = f"""define void @k({parameters}) #0 {{
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %x = {code}
  %next = add i32 %i, 1
  %again = icmp ne i32 %next, 1000
  br i1 %again, label %loop, label %done
done:
  ret void
}}
attributes #0 = {{ "target-cpu"="{cpu}" }}
"""
    return run_pass(text, "unroll-local<max-growth=0>", "ll").steps("decision")[0]["size"]


@pytest.mark.parametrize(
    ("code", "on_gfx942", "on_gfx1201"),
    [
        ("fadd <2 x float> %f, %f", 1, 2),
        ("fadd double %d, %d", 1, 2),
        ("call <2 x float> @llvm.exp2.v2f32(<2 x float> %f)", 14, 14),
        ("call <2 x float> @llvm.maxnum.v2f32(<2 x float> %f, <2 x float> %f)", 4, 4),
        ("fcmp olt <8 x half> %v, %v", 15, 15),
        ("fpext <2 x half> %h to <2 x float>", 2, 2),
        ("fptrunc <2 x float> %f to <2 x half>", 4, 4),
        ("bitcast <2 x half> %h to i32", 1, 1),
        ("getelementptr i8, ptr addrspace(1) %p, i64 8192", 1, 0),
        ("bitcast <2 x i32> %w to <8 x i8>", 16, 16),
        ("shufflevector <8 x half> %v, <8 x half> poison, <2 x i32> <i32 2, i32 3>", 0, 0),
        ("shufflevector <8 x half> %v, <8 x half> %v, <4 x i32> <i32 0, i32 4, i32 8, i32 12>", 2, 2),
    ],
)
def test_instructions_cost_what_they_do_in_llvm_24(code, on_gfx942, on_gfx1201):
    costs = [size(code, cpu) - size("freeze i32 %i", cpu) for cpu in ("gfx942", "gfx1201")]
    assert costs == [on_gfx942, on_gfx1201]
