"""A pass on a code object must give what the same pass on its source gives, once LLVM has assembled and linked that."""

import attrs
import pytest
from barrier_kernels import Gemm, long_branch
from judges import llvm, reference
from linked import content, differences, kernel, link

import wavepass
from wavepass.asm import Point, insert
from wavepass.cli import main

REGISTRY = wavepass.Registry.discover()
PROGRAM = """
#define VISIBLE __attribute__((visibility("default")))
const int table[4] = {1, 2, 3, 4};
VISIBLE int counter;
extern VISIBLE int outside(int);
static __attribute__((noinline)) int twice(int x) { return 2 * x + counter; }
__attribute__((noinline)) int thrice(int x) { return twice(x + 3); }
int (*pointers[2])(int) = {twice, thrice};
int *past = &counter + 1;
__attribute__((amdgpu_kernel)) void first(int *p, int n) {
    for (int i = 0; i < n; i++) p[i] = thrice(table[p[i] & 3]);
    counter = 1;
}
__attribute__((amdgpu_kernel)) void second(int *p) { if (*p) *p = outside(pointers[p[1]](*p)); }
"""
MOVE = "v_mov_b32 v1, 7"
BACKWARD = ["s_abs_i32 s26, s26", "s_sub_u32 s24, s24, s26", "s_subb_u32 s25, s25, 0", "s_setpc_b64 s[24:25]"]
EITHER_WAY = ["s_cmp_ge_i32 s26, 0", "s_cbranch_scc1 ahead", BACKWARD, "ahead:", long_branch("top")[2:]]
JUMPS = {
    "backward": [long_branch("top")[:2], BACKWARD],
    "either way": [long_branch("top")[:2], EITHER_WAY],
    "add_pc": ["s_add_pc_i64 top-.Lpost_addpc0", ".Lpost_addpc0:"],
    "wide": [
        "s_get_pc_i64 s[2:3]",
        ".Lpost_getpc0:",
        "s_add_nc_u64 s[2:3], s[2:3], top-.Lpost_getpc0",
        "s_set_pc_i64 s[2:3]",
    ],
    "call": ["s_call_i64 s[30:31], top", "s_endpgm"],
    "data": ["s_endpgm", ".type d,@object", ".size d, 8", "d:", ".long 0xbfa00005, 0xbe804700"],
}


@attrs.frozen
class Stretch(wavepass.Pass):
    """Put instructions above the vector ones. By default they fill 256 bytes, so that no padding changes."""

    name = "stretch"
    format = "asm"

    count: int = 64

    def run(self, function, context):
        points = [
            Point(block, index)
            for block in function.blocks
            for index, each in enumerate(block.instructions)
            if each.opcode.startswith(("v_mov", "v_lshl", "v_wmma", "v_exp"))
        ]
        insert(function, {point: "\n".join(["s_setprio 1"] * self.count) for point in points[:6] if point.is_open})


@attrs.frozen
class Replace(wavepass.Pass):
    """Edit the text, with none of the care of `insert`."""

    name = "replace"
    format = "asm"

    old: str
    new: str

    def run(self, function, context):
        for each in (each for block in function.blocks for each in block.instructions):
            each.text = each.text.replace(self.old, self.new)


@pytest.fixture
def transform(tmp_path):
    def transform(data, pass_):
        (tmp_path / "k.co").write_bytes(data)
        module = wavepass.run(
            wavepass.load(tmp_path / "k.co", registry=REGISTRY), [pass_], registry=wavepass.Registry()
        )
        return wavepass.encode(module, registry=REGISTRY)

    return transform


def stretched(text):
    return str(wavepass.run(wavepass.parse(text, "asm", registry=REGISTRY), [Stretch()], registry=wavepass.Registry()))


def compiled(cpu, *flags):
    target = ("--target=amdgcn-amd-amdhsa", f"-mcpu={cpu}", "-nogpulib")
    return llvm("clang", *target, "-O2", "-S", "-xc", "-", "-o-", *flags, stdin=PROGRAM)


def assert_same_by_both_routes(transform, *texts, flags=()):
    data, expected = link(*texts, flags=flags), link(*map(stretched, texts))
    assert differences(data, expected), "the pass must move code"
    assert not differences(transform(data, Stretch()), expected)


@pytest.mark.parametrize("cpu", ["gfx942", "gfx1201", "gfx1250"])
@pytest.mark.parametrize("flags", [(), ("-mllvm", "-amdgpu-s-branch-bits=5")])
def test_kernels_functions_data_and_long_branches_are_relocated(transform, cpu, flags):
    assert_same_by_both_routes(transform, compiled(cpu, *flags))


@pytest.mark.parametrize("name", JUMPS)
def test_each_way_to_jump_is_relocated(transform, name):
    assert_same_by_both_routes(transform, kernel(MOVE, "top:", MOVE, JUMPS[name]))


def test_a_stripped_kernel_and_objects_that_share_local_names_are_relocated(transform):
    gemm = str(Gemm(has_long_branches=True, is_persistent=True)).replace(".text\n", ".text\n.globl k\n")
    assert_same_by_both_routes(transform, gemm, flags=["--strip-all"])
    texts = [kernel("top:", MOVE, "s_cbranch_scc1 top", "s_endpgm", name=name) for name in "ab"]
    assert_same_by_both_routes(transform, *texts)


def test_kernels_stay_aligned_and_a_preloading_one_keeps_its_second_entry(transform):
    parts = content(transform(link(compiled("gfx942")), Stretch(count=1)))
    assert [parts["entry", f"{name}.kd"][1] % 256 for name in ("first", "second")] == [0, 0]
    data = link(reference("corpus/triton/softmax_gfx950.s").read_text())
    longer = transform(data, Replace("s_branch", "s_setprio 1\ns_branch"))
    before, after = (content(each)[".text"] for each in (data, longer))
    assert (after[:256] != before[:256], after[256:]) == (True, before[256:])
    with pytest.raises(wavepass.InputError, match="is not written"):
        transform(data, Replace("s_branch", "s_setprio 1\n" * 64 + "s_branch"))


def test_bits_that_llvm_would_not_write_are_kept(transform):
    # A literal that could be inline, and a wait with unused bits set.
    odd = ".long 0xbe8000ff, 1, 0xbf8cf0ff"
    text = kernel(odd, MOVE, "s_endpgm", cpu="gfx900")
    assert not differences(transform(link(text), Replace("v1, 7", "v1, 8")), link(text.replace("v1, 7", "v1, 8")))


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["s_getpc_b64 s[2:3]", "s_add_u32 s2, s2, s4", "s_addc_u32 s3, s3, 0"], "s_get_pc_i64"),
        (["s_getpc_b64 s[2:3]", "s_add_u32 s2, s2, 12", "s_addc_u32 s3, s3, 0", "s_nop 0"], "s_get_pc_i64"),
        (["s_getpc_b64 s[2:3]", "s_add_u32 s2, s2, 0x100000", "s_addc_u32 s3, s3, 0"], "s_get_pc_i64"),
        (["s_cbranch_scc1 1", "s_mov_b32 s0, 0xbf800001"], "s_cbranch_scc1 1"),
        (["s_cbranch_scc1 999"], "s_cbranch_scc1 999"),
        (["s_add_pc_i64 s[2:3]"], "s_add_pc_i64"),
        (["s_setpc_b64 s[2:3]"], "s_set_pc_i64"),
        ([".long 0xbfff0002"], ".long 0xbfff0002"),
    ],
)
def test_code_that_may_depend_on_its_place_is_read_but_not_written_changed(transform, lines, cause):
    data = link(kernel(MOVE, lines, "s_endpgm"))
    assert transform(data, Replace("no such text", "")) == data
    with pytest.raises(wavepass.InputError, match=f"cannot be relocated, so it is not written: '{cause}"):
        transform(data, Replace("v_mov", "s_setprio 1\nv_mov"))


def test_a_pass_that_splits_a_sum_with_the_program_counter_is_declined(transform):
    with pytest.raises(wavepass.InputError, match="a pass changed the sum with the program counter"):
        transform(link(compiled("gfx942")), Replace("s_addc_u32", "s_setprio 1\ns_addc_u32"))


def test_opt_runs_a_plugins_pass_and_keeps_the_old_output_when_it_cannot_assemble(tmp_path, capsys):
    text = kernel(MOVE, "s_endpgm")
    (path := tmp_path / "k.co").write_bytes(link(text))
    arguments = ["opt", str(path), "-o", str(path), "--plugin", __file__, "-p"]
    assert main([*arguments, "stretch"]) == 0
    assert main([*arguments, "replace<old=v_mov_b32;new=v_mov_b64>"]) == 1
    assert "k.co: error: the changed code is not written" in capsys.readouterr().err
    assert not differences(path.read_bytes(), link(stretched(text)))
