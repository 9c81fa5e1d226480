"""`insert` never pushes a short branch out of reach. The assembler is the judge."""

import re

import pytest
from assembler import assemble
from barrier_kernels import LOAD, READ, WMMA, kernel, long_branch
from judges import corpus, llvm, reference

import wavepass
from wavepass.asm import Point, insert
from wavepass.asm.reach import max_bytes

REGISTRY = wavepass.Registry.discover()
REACH = 2**17


def fill(size):
    return f".fill {size // 4}, 4, 0xbf800000"


def inserted(*body, code="s_nop 7"):
    """The text with code above `s_nop 1`, or None if that is refused."""
    text = kernel(body, "s_endpgm")
    module = wavepass.parse(text, "asm", registry=REGISTRY)
    (function,) = module.functions
    points = (Point(block, index) for block in function.blocks for index in range(len(block.instructions)))
    point = next(point for point in points if point.neighbour.text == "s_nop 1\n")
    try:
        insert(function, {point: code})
    except wavepass.InputError as error:
        assert (module.render(), error.line) == (text, point.line)
        assert "out of reach" in error.message
        return None
    return module.render()


@pytest.mark.parametrize(
    "shape",
    [
        lambda n: ["s_cbranch_scc0 far", "s_nop 1", fill(n - 8), "far:"],
        lambda n: ["far:", "s_nop 1", fill(n - 8), "s_cbranch_vccz far"],
        lambda n: ["s_call_i64 s[30:31], far", "s_nop 1", fill(n - 8), "far:"],
        lambda n: ["s_branch 1f", "s_nop 1", "s_endpgm", f".space {n - 12}", "1:"],
        lambda n: ["s_branch far", "s_nop 1", fill(n - 16), "s_endpgm", ".long 0", "far:"],
        lambda n: ["far:", "s_nop 1", WMMA, READ, LOAD, "v_nop", "s_mov_b32 s0, 999", fill(n - 48), "s_branch far"],
    ],
    ids=["forward", "backward", "call", "space", "data", "instructions"],
)
def test_the_last_word_of_reach_is_used_and_no_more(shape, tmp_path):
    assemble(inserted(shape(REACH - 4)), tmp_path / "k.o")
    assemble(kernel(shape(REACH), "s_endpgm"), tmp_path / "k.o")
    assert inserted(shape(REACH)) is None
    with pytest.raises(AssertionError, match="branch size exceeds"):
        assemble(kernel(shape(REACH + 4), "s_endpgm"), tmp_path / "k.o")


def test_code_outside_the_branch_or_inside_a_long_one_is_free(tmp_path):
    assemble(inserted("s_nop 1", "s_branch far", fill(REACH - 4), "far:"), tmp_path / "k.o")
    assemble(inserted(long_branch("far"), "s_nop 1", fill(REACH), "far:"), tmp_path / "k.o")


def test_code_above_a_branch_may_widen_an_alignment_inside_it():
    assert inserted("s_nop 1", fill(244), "s_branch far", "s_nop 0", ".p2align 8", fill(REACH - 8), "far:") is None


def test_a_new_branch_must_reach_too():
    assert inserted("s_nop 1", fill(REACH), "far:", code="s_cbranch_scc0 far") is None


@pytest.mark.parametrize("path", corpus("triton/attention_gfx950.s") + corpus("triton/tdm_cluster4_sync*.s"))
def test_sizes_are_close_upper_bounds(path):
    module = wavepass.load(reference(path), registry=REGISTRY)
    code = [each for block in next(module.functions).blocks for each in block.instructions]
    source = "\n".join(each.text for each in code)
    listing = llvm("llvm-mc", "-triple=amdgcn-amd-amdhsa", f"-mcpu={module.cpu}", "-show-encoding", stdin=source)
    sizes = [encoding.count(",") + 1 for encoding in re.findall(r"encoding: \[(.*)\]", listing)]
    assert [each for each, size in zip(code, sizes, strict=True) if max_bytes(each) < size] == []
    assert sum(map(max_bytes, code)) < 1.25 * sum(sizes)
