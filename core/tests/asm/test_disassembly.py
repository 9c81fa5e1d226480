"""Whatever flags llvm-objdump is given, its output has the code and the control flow of the source."""

import pytest
from assembler import assemble
from barrier_kernels import kernel
from judges import llvm
from linked import jumps, link

import wavepass

REGISTRY = wavepass.Registry()
PROGRAM = """
const int table[4] = {1, 2, 3, 4};
int counter;
__attribute__((noinline)) int twice(int x) { /* a comment
    of two lines */ return 2 * x + counter; }
__attribute__((amdgpu_kernel)) void first(int *p, int n) {
    for (int i = 0; i < n; i++) p[i] = twice(table[p[i] & 3]);
}
__attribute__((amdgpu_kernel)) void second(int *p, int n) { while (*p < n) p++; *p = 0; }
"""
FLAGS = [
    "-d",
    "-dr",
    "-dR",
    "-d --no-leading-addr --no-show-raw-insn -r",
    "-d --symbolize-operands",
    "-d --symbolize-operands --no-leading-addr",
    "-dlS",
    "-D",
    "-Dz",
    "-d --all-headers --full-contents --dynamic-syms",
    "-d --debug-vars --show-all-symbols --demangle",
]


def parse(text):
    module = wavepass.parse(text, "asm", registry=REGISTRY)
    assert module.render() == text
    assert wavepass.check(module, registry=REGISTRY) == []
    return module


def shape(module):
    def opcodes(function):
        code = (each.opcode for block in function.blocks for each in block.instructions)
        return [opcode for opcode in code if opcode not in ("s_nop", "s_code_end")]

    return [(function.name, opcodes(function), jumps(function)) for function in module.functions]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The source, and a linked and an unlinked object; in the second, each function's addresses start at 0."""
    folder = tmp_path_factory.mktemp("objects")
    (folder / "k.c").write_text(PROGRAM)
    clang = ("clang", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-nogpulib", "-O2", "-g", folder / "k.c")
    source = llvm(*clang, "-S", "-o-")
    llvm(*clang, "-c", "-ffunction-sections", "-o", folder / "k.o")
    (folder / "k.co").write_bytes(link(source))
    return shape(parse(source)), folder


@pytest.mark.parametrize("flags", FLAGS)
def test_flags_change_nothing(built, flags):
    expected, folder = built
    for name in ["k.co"] if "R" in flags or "dynamic" in flags else ["k.co", "k.o"]:
        assert shape(parse(llvm("llvm-objdump", *flags.split(), folder / name))) == expected


def test_descriptors_are_read_where_they_are_listed(built):
    module = parse(llvm("llvm-objdump", "-D", built[1] / "k.co"))
    assert [function.kernel.is_declared for function in module.functions] == [False, True, True]


def test_a_label_that_is_listed_twice_is_told_apart_by_address(tmp_path):
    loop = [".La{0}:", "s_sleep {0}", "s_cbranch_scc1 .La{0}", "label_{0}:"]
    source = kernel([[line.format(number) for line in loop] for number in range(3)], "s_endpgm")
    listing = llvm("llvm-objdump", "-d", "--symbolize-operands", assemble(source, tmp_path / "k.o"))
    assert shape(parse(listing)) == shape(parse(source))


def test_an_undecoded_instruction_is_one_item(tmp_path):
    source = kernel(".long 0xcc7f0000, 0x06000201", "s_barrier_wait -1", "s_endpgm")
    (function,) = parse(llvm("llvm-objdump", "-d", assemble(source, tmp_path / "k.o"))).functions
    first, *rest = function.blocks[0].instructions
    assert ([each.name for each in first.encodings], len(rest)) == (["VOP3P"], 2)
