"""Replacing instructions, reading their modifiers, and finding registers for new code."""

import pytest

import wavepass
from wavepass.asm import Liveness, Point, replace

DESCRIPTOR = """.rodata
.amdhsa_kernel k
.amdhsa_next_free_vgpr 10
.amdhsa_next_free_sgpr 8
.amdhsa_accum_offset 8
.end_amdhsa_kernel
"""


def function_of(text):
    return next(wavepass.parse(text, "asm").functions)


def test_replace_keeps_the_comments_and_takes_labels_and_nothing():
    function = function_of("; one\ns_nop 1\n; two\ns_nop 2\ns_nop 3\ns_endpgm\n")
    first, second, third = (Point(function.blocks[0], index) for index in range(3))
    added = replace(function, {first: "s_cbranch_scc1 .L1\ns_nop 4\n.L1:\ns_nop 5", second: "s_nop 6", third: ""})
    assert str(function).endswith("; one\ns_cbranch_scc1 .L1\ns_nop 4\n.L1:\ns_nop 5\n; two\ns_nop 6\ns_endpgm\n")
    assert [len(added[point]) for point in (first, second, third)] == [3, 1, 0]


def test_replace_refuses_a_member_of_a_clause_and_changes_nothing():
    function = function_of("s_nop 0\ns_clause 1\ns_load_b32 s0, s[2:3]\ns_load_b32 s1, s[2:3]\ns_endpgm\n")
    before = str(function)
    with pytest.raises(ValueError, match="line 3 cannot be replaced"):
        replace(function, {Point(function.blocks[0], index): "s_nop 1" for index in (0, 2)})
    assert str(function) == before


@pytest.mark.parametrize(
    ("code", "modifiers"),
    [
        ("buffer_load_dword v[n:n], v0, s[0:3], 0 offen offset:n * 4 + 1 sc0", {"offen": 1, "offset": 9, "sc0": 1}),
        ("v_pk_add_f16 v0, v1, v2 op_sel:[0, 1] clamp", {"op_sel": (0, 1), "clamp": True}),
        ("global_load_b32 v0, v1, s[0:1] offset:-8 scope:SCOPE_SYS", {"offset": -8, "scope": "SCOPE_SYS"}),
        ("ds_swizzle_b32 v0, v1 offset:swizzle(SWAP,16)", {"offset": "swizzle(SWAP,16)"}),
        ("v_dual_mov_b32 v0, v1 :: v_dual_mov_b32 v1, v2", {}),
    ],
)
def test_modifiers(code, modifiers):
    assert function_of(f".set n, 2\n{code}\n").instructions[0].modifiers == modifiers


def test_free_registers_are_declared_aligned_and_dead_throughout():
    code = "v_mov_b32 v2, v0\nv_mov_b32 v5, v2\nglobal_store_dwordx2 v5, v[6:7], s[0:1]\ns_endpgm\n"
    function = function_of(f".type k,@function\nk:\n{code}{DESCRIPTOR}")
    points = [Point(function.blocks[0], index) for index in range(3)]
    free = Liveness(function).free_registers
    assert free("v", points[0]) == ("v1",)
    assert free("v", points[0], count=2) == ("v2", "v3")
    assert free("v", points[0], points[2], count=2) == ()
    assert free("s", points[0], count=4) == ("s4", "s5", "s6", "s7")
    assert (free("a", points[0], count=2), free("a", points[0], count=3)) == (("a0", "a1"), ())
    with pytest.raises(ValueError, match="not in order"):
        free("v", points[2], points[0])
