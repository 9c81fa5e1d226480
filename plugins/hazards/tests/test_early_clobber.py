"""Inline assembly whose output may share a register with an input that it has yet to read."""

import pytest
from judges import llvm, reference

import wavepass

TWO_STEPS = r"v_add_f32 $0, 1.0, $2\0A\09v_mul_f32 $1, $0, $2"


def codes(text):
    return [each.code for each in wavepass.check(wavepass.parse(text, "ll"))]


@pytest.mark.parametrize(
    ("code", "constraints", "is_reported"),
    [
        (TWO_STEPS, "=v,=v,v", True),
        (TWO_STEPS, "={v0},=v,v,~{vcc}", True),
        (r"1:\0A v_add_f32 ${0}, 1.0, $2\0A s_cbranch_scc1 1b", "=v,=v,v", True),
        (r"ds_read_b32 $0, $2\0Ads_read_b32 $1, $2 offset:4", "=v,=v,v", True),
        (TWO_STEPS, "=&v,=v,v", False),
        (TWO_STEPS, "=v,=v,s", False),
        (TWO_STEPS, "=v,=v,0", False),
        (r"v_add_f32 $0, $2, $2 ; reads $2\0Av_mov_b32 $1, $0 ; not $2", "=v,=v,v", False),
    ],
)
def test_only_an_output_that_may_share_is_reported(code, constraints, is_reported):
    call = f'%r = call {{ float, float }} asm sideeffect "{code}", "{constraints}"(float %x)'
    assert codes(f"define void @k(float %x) {{\n  {call}\n  ret void\n}}\n") == ["early-clobber"] * is_reported


@pytest.mark.parametrize("twin", ["bad", "good"])
def test_the_warning_comes_where_llvm_shares_the_register(twin):
    path = reference(f"corpus/diagnoses/scratch_operand_shares_input.{twin}.ll")
    add = next(line for line in llvm("llc", path, "-o", "-").splitlines() if "v_add_f32" in line)
    result, _, source = add.split(None, 1)[1].split(", ")
    assert bool(codes(path.read_text())) == (result == source)
