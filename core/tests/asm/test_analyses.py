import json
import random

import pytest
from assembler import assemble
from barrier_kernels import LOAD, WMMA, flatten, kernel
from judges import corpus, oracle, reference

import wavepass
from wavepass.asm import Liveness, Point, estimate, insert
from wavepass.targets import Timing

REGISTRY = wavepass.Registry()


def function_of(*lines):
    (function,) = wavepass.parse("\n".join(flatten(lines)), "asm", registry=REGISTRY).functions
    return function


@pytest.mark.parametrize(
    ("text", "reads", "writes"),
    [
        ("s_addc_u32 s1, s2, 0", "scc s2", "scc s1"),
        ("s_add_nc_u64 s[0:1], s[2:3], 4", "s2 s3", "s0 s1"),
        ("s_cmp_lt_i32 s1, s2", "s1 s2", "scc"),
        ("s_cmpk_eq_u32 s1, 4", "s1", "scc"),
        ("s_cmov_b32 s1, s2", "scc s1 s2", "s1"),
        ("s_mul_i32 s1, s2, 3", "s2", "s1"),
        ("s_min_num_f32 s1, s2, s3", "s2 s3", "s1"),
        ("s_bitset1_b32 s1, 3", "s1", "s1"),
        ("s_andn2_b32 vcc_lo, exec_lo, s2", "exec_lo s2", "scc vcc_lo"),
        ("s_and_saveexec_b32 s1, s2", "exec_lo s2", "exec_lo scc s1"),
        ("s_barrier_signal_isfirst -1", "scc", "scc"),
        ("s_setreg_b32 hwreg(26,0,2), s3", "s3", ""),
        ("s_load_b64 s[4:5], s[0:1], s2 offset:8", "s0 s1 s2", "s4 s5"),
        ("v_cmp_gt_u32 32, v0", "exec_lo v0", "vcc_lo"),
        ("v_cmpx_gt_u32_e32 32, v0", "exec_lo v0", "exec_lo"),
        ("v_add_co_u32 v1, s4, -v2, |s3|", "exec_lo v2 s3", "v1 s4"),
        ("v_dual_mov_b32 v0, s1 :: v_dual_fmac_f32 v1, v2, v3", "exec_lo s1 v1 v2 v3", "v0 v1"),
        ("global_store_b32 v0, v1, s[2:3]", "exec_lo v0 v1 s2 s3", ""),
        ("global_atomic_add_u32 v0, v1, s[2:3]", "exec_lo v0 v1 s2 s3", ""),
        ("tensor_load_to_lds s[0:1], s[2:3]", "s0 s1 s2 s3", ""),
    ],
)
def test_what_an_instruction_reads_and_writes(text, reads, writes):
    (instruction,) = function_of(text).blocks[0].instructions
    assert set(instruction.reads) - {"exec_hi", "m0"} == set(reads.split())
    assert set(instruction.writes) == set(writes.split())


STEPS = {
    "s_cmp_eq_u32 s0, 0": ({"s0"}, {"scc"}),
    "s_addc_u32 s1, s0, 0": ({"s0", "scc"}, {"s1", "scc"}),
    "s_mov_b32 s0, s1": ({"s1"}, {"s0"}),
    "s_mov_b32 s1, 0": (set(), {"s1"}),
    "s_cbranch_scc0": ({"scc"}, set()),
    "s_branch": (set(), set()),
    "s_endpgm": (set(), set()),
    ".long 0": ({"s0", "s1", "scc"}, set()),
}


@pytest.mark.parametrize("seed", range(40))
def test_liveness_agrees_with_a_search_of_the_paths(seed):
    chance = random.Random(seed)
    program = [(chance.choice(list(STEPS)), chance.randrange(12)) for _ in range(12)] + [("s_endpgm", 0)]

    def is_read(register, start):
        seen, pending = set(), {start}
        while pending:
            seen.add(place := pending.pop())
            text, target = program[place]
            if register in STEPS[text][0]:
                return True
            if register not in STEPS[text][1]:
                pending |= {target} if "branch" in text else set()
                pending |= set() if text in ("s_branch", "s_endpgm") else {place + 1}
            pending -= seen
        return False

    function = function_of([f"L{n}: {text}" + f" L{to}" * ("branch" in text) for n, (text, to) in enumerate(program)])
    liveness = Liveness(function)
    for place, block in enumerate(function.blocks):
        for register in ("scc", "s0", "s1"):
            assert liveness.is_live(register, Point(block, 0)) == is_read(register, place)


@pytest.mark.parametrize("way_out", ["s_swappc_b64 s[30:31], s[2:3]", "s_setpc_b64 s[30:31]", "s_branch elsewhere"])
def test_everything_is_live_where_the_code_cannot_be_seen(way_out):
    function = function_of(way_out, "s_endpgm")
    assert all(Liveness(function).is_live(name, Point(function.blocks[0], 0)) for name in ("scc", "s7"))


def test_code_goes_only_where_it_splits_nothing():
    macro = [".macro TWO", "s_nop 0", "s_nop 1", ".endm", "TWO"]
    delay = ["s_delay_alu instid0(SALU_CYCLE_1) | instskip(NEXT) | instid1(SALU_CYCLE_1)", "s_nop 0", "s_nop 0"]
    function = function_of(macro, "s_clause 1", LOAD, LOAD, delay, "s_endpgm")
    (block,) = function.blocks
    assert [index for index in range(10) if Point(block, index).is_open] == [0, 2, 5, 8]
    with pytest.raises(ValueError, match="no code may be inserted"):
        insert(function, {Point(block, 1): "s_nop 0"})


def test_inserted_code_is_seen_as_if_it_had_been_read(tmp_path):
    text = kernel(
        ".set x, 3", "top: s_nop 0", "// about", ".set x, 4", "s_nop 1", "next:", "s_cbranch_scc0 top", "s_endpgm"
    )
    module = wavepass.parse(text, "asm", registry=REGISTRY)
    (function,) = module.functions
    before, top = function.blocks, function.blocks[1]
    code = {
        Point(top, 0): "s_nop 7",
        Point(top, 1): "s_cbranch_scc1 in\ns_mov_b32 s[x], 0\nin:",
        Point(top, 2): "s_nop 9",
    }
    assert insert(function, code)[Point(top, 1)][1].writes == ("s4",)

    def shape(function):
        edges = function.edges()
        return [([i.opcode for i in b.instructions], [function.blocks.index(to) for to in edges[b]]) for b in edges]

    assert shape(function) == shape(function_of(str(module)))
    assemble(str(module), tmp_path / "k.o")
    function.blocks = before
    assert module.render() == text


def test_fresh_labels_avoid_those_of_the_file():
    module = wavepass.parse("a0:\na2:\ns_endpgm\n", "asm", registry=REGISTRY)
    assert [module.fresh_label("a") for _ in range(3)] == ["a1", "a3", "a4"]


def test_the_hot_loop_is_the_innermost_with_the_most_matrix_work():
    loops = ["outer:", [WMMA] * 9, "few:", WMMA, "s_cbranch_scc0 few", "many:", [WMMA] * 3, "s_cbranch_scc0 many"]
    modelled = estimate(function_of(loops, "s_cbranch_scc0 outer", "s_endpgm"), Timing())
    assert (modelled.loop, modelled.matrix_instructions, modelled.cycles) == ("many", 3, 24)


@pytest.mark.parametrize("path", corpus("triton/*gfx1250.s"))
def test_estimates_agree_with_the_yardstick(path):
    expected = json.loads(oracle("score_asm.py", "--json", reference(path)))
    (function,) = wavepass.load(reference(path), registry=REGISTRY).functions
    modelled = estimate(function, Timing())
    # The yardstick goes by the text, and so misses a block of a rotated loop.
    assert modelled.cycles == pytest.approx(expected["cycles"], rel=0.01)
    assert (modelled.matrix_instructions, modelled.matrix_cycles) == (expected["wmmas"], expected["bound"])
    assert (modelled.loop is not None) == expected["in_loop"]
    assert (function.kernel.vgprs, function.kernel.scratch_bytes) == (expected["vgprs"], expected["scratch"])
