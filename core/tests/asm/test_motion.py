import random

import pytest
from judges import ROOT, corpus, llvm, reference

import wavepass
from wavepass import asm
from wavepass.targets import TARGETS
from wavepass.testing import run_pass

NAMED = {target.name: target for target in TARGETS}
EXAMPLE = ROOT / "examples" / "hoist_invariants.py"
MATRIX = {
    "gfx950": "v_mfma_f32_16x16x32_f16 v[16:19], v[0:3], v[4:7], v[16:19]",
    "gfx1250": "v_wmma_f32_16x16x32_f16 v[16:23], v[0:7], v[8:15], v[16:23]",
}


def function_of(*lines):
    return next(wavepass.parse("\n".join([*lines, "s_endpgm"]), "asm").functions)


def live_on_entry(register, *lines):
    function = function_of(*lines, f"global_store_dword v[8:9], {register}, off")
    return asm.Liveness(function).is_live(register, asm.Point(function.blocks[0], 0))


@pytest.mark.parametrize(
    ("register", "code", "is_live"),
    [
        ("v1", "s_nop 0", True),
        ("v1", "v_mov_b32 v1, 0", False),
        ("a1", "v_accvgpr_write_b32 a1, 0", False),
        ("a1", "v_mfma_f32_16x16x32_f16 a[0:3], v[0:3], v[4:7], a[0:3]", True),
        ("v1", "v_mov_b32_dpp v1, v2 row_shr:1", True),
        ("v1", "v_cvt_pk_fp8_f32 v1, v2, v3", True),
        ("v1", "v_add_f16 v1.h, v2.l, v3.l", True),
        ("v1", "ds_read_u16_d16_hi v1, v2", True),
        ("v1", "buffer_load_dword v1, s[0:3], 0 offen lds", True),
        ("v1", "buffer_atomic_add v1, v2, s[0:3], 0 offen sc0", True),
        ("v1", "global_atomic_add v1, v[2:3], v4, off sc0", False),
        ("v1", "MY_MACRO|v_mov_b32 v1, 0", True),
        ("v1", "s_and_saveexec_b64 s[0:1], vcc|v_mov_b32 v1, 0|s_or_b64 exec, exec, s[0:1]", True),
        ("v1", "s_and_saveexec_b64 s[0:1], vcc|s_or_b64 exec, exec, s[0:1]|v_mov_b32 v1, 0", False),
        ("v1", "s_and_saveexec_b64 s[0:1], vcc|s_mov_b32 s1, 0|s_or_b64 exec, exec, s[0:1]|v_mov_b32 v1, 0", True),
    ],
)
def test_only_a_whole_write_ends_a_vector_value(register, code, is_live):
    assert live_on_entry(register, *code.split("|")) is is_live


def test_pressure_counts_vgprs_and_agprs():
    function = function_of("v_mov_b32 v1, 0", "v_accvgpr_write_b32 a1, v1", "global_store_dword v[8:9], a1, off")
    assert asm.Liveness(function).pressure(function.blocks[0]) == [2, 3, 3, 0, 0]


def test_definitions_and_uses_follow_every_path():
    function = function_of(
        "v_mov_b32 v1, 0",
        "loop:",
        "v_add_f32 v2, v1, v3",
        "v_mov_b32 v1, v2",
        "s_cbranch_scc1 loop",
        "v_mov_b32 v4, v1",
    )
    first, add, again, _, last, _ = (each for block in function.blocks for each in block.instructions)
    def_use = asm.Liveness(function).def_use
    assert set(def_use.definitions(add, "v1")) == {first, again}
    assert def_use.definitions(add, "v3") == [None]
    assert set(def_use.uses(again, "v1")) == {add, last}
    assert def_use.uses(first, "v1") == [add]


def test_a_loaded_value_is_used_only_after_its_wait():
    function = function_of(
        "ds_read_b32 v1, v0", "ds_read_b32 v2, v0", "s_waitcnt lgkmcnt(1)", "v_mov_b32 v3, v1", "v_mov_b32 v4, v5"
    )
    graph = asm.dependences(function, function.blocks[0], NAMED["gfx942"])
    assert [{edge.source for edge in edges} for edges in graph[:5]] == [set(), {0}, {0, 1}, {2}, set()]


@pytest.mark.parametrize("seed", range(20))
def test_any_order_that_keeps_the_dependences_computes_the_same(seed):
    choose = random.Random(seed)
    lines = ["v_add_f32 v{}, v{}, v{}".format(*choose.choices(range(6), k=3)) for _ in range(14)]
    function = function_of(*lines)
    graph, order = asm.dependences(function, function.blocks[0], NAMED["gfx942"]), []
    while ready := [at for at in range(14) if at not in order and all(edge.source in order for edge in graph[at])]:
        order.append(choose.choice(ready))

    def values(indices):
        held = {f"v{number}": number for number in range(6)}
        for index in indices:
            result, first, second = lines[index].replace(",", "").split()[1:]
            held[result] = hash((index, held[first], held[second]))
        return held

    assert values(order) == values(range(14))


def test_removing_keeps_comments_and_refuses_what_belongs_together():
    function = function_of(
        "; why", "v_mov_b32 v1, 0", "s_clause 1", "s_load_b32 s0, s[2:3], 0", "s_load_b32 s1, s[2:3], 4"
    )
    block = function.blocks[0]
    assert [asm.can_remove(function, asm.Point(block, at)) for at in range(5)] == [True, False, False, False, False]
    with pytest.raises(ValueError, match="line 3 cannot be removed"):
        asm.remove(function, [asm.Point(block, 1)])
    asm.remove(function, [asm.Point(block, 0)])
    assert "; why\ns_clause 1" in str(function)


@pytest.mark.parametrize("between", ["s_set_vgpr_msb 0x40", ".set R, 2"])
def test_text_does_not_move_to_where_it_means_another_register(between):
    function = function_of(".set R, 1", "s_nop 0", between, "v_mov_b32 v[R], 0")
    block = function.blocks[0]
    assert not asm.can_move(function, asm.Point(block, len(block.instructions) - 2), asm.Point(block, 0))


def hoist(cpu, *body):
    lines = [f'.amdgcn_target "amdgcn-amd-amdhsa--{cpu}"', "s_mov_b32 s0, 0", "loop:", *body, "s_cbranch_scc1 loop"]
    outcome = run_pass(
        "\n".join([*lines, "s_endpgm\n"]),
        "hoist-invariants",
        format="asm",
        registry=wavepass.Registry.discover([str(EXAMPLE)]),
    )
    llvm("llvm-mc", "-triple=amdgcn-amd-amdhsa", f"-mcpu={cpu}", stdin=outcome.text)
    return [line for line in body if line in outcome.text.partition("loop:")[0]]


@pytest.mark.parametrize("cpu", MATRIX)
def test_the_example_hoists_chains_of_invariants_and_nothing_else(cpu):
    invariant = ["v_mul_f32 v30, v31, v31", "v_add_f32 v32, v30, v31"]
    varying = [
        "v_add_f32 v33, v33, v32",
        "v_mov_b32 v34, v35",
        "v_mov_b32 v35, 1.0",
        "v_mov_b32 v36, s1",
        "s_add_i32 s1, s1, 1",
    ]
    assert hoist(cpu, *invariant, *varying, MATRIX[cpu]) == invariant
    assert len(EXAMPLE.read_text().splitlines()) < 60


@pytest.mark.parametrize("cpu", MATRIX)
def test_the_example_leaves_a_wait_state_where_it_is(cpu):
    assert not hoist(cpu, MATRIX[cpu], "v_mov_b32 v30, 0", "v_add_f32 v33, v33, v16")


def test_the_example_does_not_weaken_a_counted_wait():
    wait = ["s_wait_alu depctr_va_vdst(1)", "ds_load_b32 v1, v33"]
    assert not hoist("gfx1250", "v_add_nc_u32 v33, 4, v33", "v_mov_b32 v30, 0", *wait)


@pytest.mark.parametrize("path", corpus("triton/gemm_f*.s"))
def test_the_example_takes_real_kernels(path):
    outcome = run_pass(reference(path), "hoist-invariants", registry=wavepass.Registry.discover([str(EXAMPLE)]))
    assert outcome.changed == bool(outcome.steps("hoisted"))


@pytest.mark.parametrize(("cpu", "written", "read"), [("gfx1250", "v257", "v514"), ("gfx1201", "v1", "v2")])
def test_a_mode_write_chooses_the_banks_where_there_are_any(cpu, written, read):
    target = f'.amdgcn_target "amdgcn-amd-amdhsa--{cpu}"'
    function = function_of(target, "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 23, 1), 0x9001", "v_mov_b32 v1, v2")
    move = function.blocks[0].instructions[1]
    assert (move.writes, move.reads[-1]) == ((written,), read)
