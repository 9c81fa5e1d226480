"""Code that is inserted wherever it may be leaves every address right, as the assembler works it out."""

import re

import pytest
from assembler import assemble
from barrier_kernels import flatten, kernel
from judges import llvm

import wavepass
from wavepass.asm import Point, insert

REGISTRY = wavepass.Registry.discover()
GET = "s_get_pc_i64 s[8:9]"
NOP = "s_nop 1"
SEQUENCES = {
    "another register": [GET, NOP, "s_add_nc_u64 s[12:13], s[8:9], table@rel64+8"],
    "halves": ["s_getpc_b64 s[8:9]", "s_add_u32 s2, s8, table@rel32@lo+4", NOP, "s_addc_u32 s3, s9, table@rel32@hi+16"],
    "the table of offsets": ["S_GETPC_B64 vcc", NOP, "s_add_nc_u64 s[2:3], vcc, table@gotpcrel+8"],
    "a copy": [GET, "s_mov_b64 s[2:3], s[8:9]", "s_mov_b64 s[8:9], 0", "s_add_u32 s2, s2, table@rel32@lo+12"],
    "the offset first": ["s_mov_b32 s2, table@rel32@lo-12", NOP, GET, "s_add_u32 s8, s8, s2"],
    "a bare symbol": [GET, NOP, "s_add_i32 s2, table, 8", "s_add_u32 s8, s8, s2"],
    "an alias": [".set offset, table@rel32@lo+8", GET, NOP, "s_add_u32 s2, s8, offset"],
    "the vector unit": [GET, "v_mov_b32 v1, s8", NOP, "v_add_nc_u32 v1, table@rel32@lo+12, v1"],
    "far apart": [GET, [NOP] * 40, "s_add_nc_u64 s[8:9], s[8:9], table@rel64+164"],
    "across a branch": [GET, "s_cbranch_scc0 on", NOP, "on:", "s_add_nc_u64 s[8:9], s[8:9], table@rel64+12"],
    "two sums": [GET, "s_add_u32 s2, s8, table@rel32@lo+4", NOP, "s_add_u32 s3, s8, table@rel32@lo+16"],
    "interleaved": [
        [GET, NOP, "s_get_pc_i64 s[2:3]"],
        ["s_add_u32 s2, s2, table@rel32@lo+4", "s_add_u32 s8, s8, table@rel32@lo+20"],
    ],
    "a label below": [GET, "here:", NOP, "s_add_u32 s8, s8, end-here"],
    "a label above": ["here:", NOP, GET, "s_add_u32 s8, s8, end-here-8"],
    "a numbered label": [GET, "1:", NOP, "s_add_u32 s8, s8, end-1b"],
    "a numbered label above": ["1:", NOP, GET, "s_add_u32 s8, s8, end-1b-8"],
    "the dot": [GET, NOP, "s_add_u32 s8, s8, end-.+4"],
}


def module_of(*body):
    text = kernel("s_nop 2", body, "s_nop 3", "end:", "s_endpgm", ".data", "table:", ".long 0")
    return wavepass.parse(text, "asm", registry=REGISTRY)


@pytest.mark.parametrize("name", SEQUENCES)
def test_nothing_goes_inside_a_sum_with_the_program_counter(name, tmp_path):
    module = module_of(SEQUENCES[name])
    (function,) = module.functions
    points = [Point(block, index) for block in function.blocks for index in range(len(block.instructions) + 1)]
    insert(function, {point: "s_nop 7" for point in points if point.is_open})
    listing = llvm("llvm-objdump", "-d", assemble(module.render(), tmp_path / "k.o"))
    is_new = "".join("+" if "s_nop 7" in line else "." for line in listing.splitlines() if "//" in line)
    length = sum(line[0] != "." and line[-1] != ":" for line in flatten(SEQUENCES[name]))
    assert re.sub(r"\++", "+", is_new) == f"+.+{'.' * length}+.+."


@pytest.mark.parametrize(
    ("body", "is_fixed"),
    [
        ([GET, "s_add_nc_u64 s[2:3], s[8:9], 0x100"], True),
        ([GET, "s_load_b32 s2, s[8:9], 64"], True),
        (["s_call_i64 s[30:31], 1"], True),
        (["s_branch get", "sum:", "s_add_u32 s8, s8, table@rel32@lo-8", "s_endpgm", "get:", GET, "s_branch sum"], True),
        ([".set here, .", GET, "s_add_u32 s8, s8, end-here-4"], True),
        (["s_call_i64 s[30:31], end"], False),
        ([GET, "s_mov_b32 s8, s0", "s_load_b32 s2, s[8:9], 0"], False),
        ([GET, "s_prefetch_inst s[8:9], 0, null, 7"], False),
    ],
    ids=[
        "a number",
        "a load",
        "a numeric call",
        "the sum above",
        "an alias of the dot",
        "a call",
        "only the high word",
        "a prefetch",
    ],
)
def test_no_code_moves_if_a_distance_is_not_understood(body, is_fixed):
    assert next(module_of(body).functions).has_fixed_offsets == is_fixed


@pytest.mark.parametrize("cpu", ["gfx942", "gfx1201", "gfx1250"])
def test_what_llvm_generates_is_understood(cpu):
    ir = """
    @near = internal addrspace(1) global i32 1
    @far = external addrspace(1) global i32
    declare void @callee()
    define amdgpu_kernel void @k(i1 %c) {
      br i1 %c, label %then, label %end
    then:
      store volatile i32 2, ptr addrspace(1) @near
      store volatile i32 3, ptr addrspace(1) @far
      call void @callee()
      call void asm sideeffect ".space 256", ""()
      br label %end
    end:
      ret void
    }"""
    text = llvm("llc", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={cpu}", "-amdgpu-s-branch-bits=6", stdin=ir)
    (function,) = wavepass.parse(text, "asm", registry=REGISTRY).functions
    code = [each for block in function.blocks for each in block.instructions]
    assert {each.is_pinned for each in code if "@" in each.arguments} == {True}
    assert not any(each.is_pinned for each in code if each.opcode == "s_get_pc_i64" and cpu == "gfx942")
    assert not function.has_fixed_offsets


def test_a_label_does_not_open_a_clause():
    (function,) = module_of("s_clause 1", "s_load_b32 s2, s[0:1], 0", "inside:", "s_load_b32 s3, s[0:1], 4").functions
    above, below = function.blocks[:2]
    assert not Point(above, len(above.instructions)).is_open
    assert not Point(below, 0).is_open
