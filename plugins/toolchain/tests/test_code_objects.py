"""Reading code objects: from the library and the command line, and when they are damaged or something else."""

import gzip
import random
import re
import struct

import pytest
from barrier_kernels import Gemm
from judges import llvm, reference
from judges import wavepass as command
from linked import differences, jumps, kernel, link

import wavepass
from wavepass.cli import main

REGISTRY = wavepass.Registry.discover()
KERNELS = [
    "triton/softmax_gfx950.s",
    "triton/gemm_fp8_128_gfx950.s",
    "barrier/insert/long_branch.s",
    "hazards/good_lds_count_round_loop.s",
]
SMALL = kernel("s_cmp_eq_u32 s4, 0", "s_cbranch_scc1 .Lend", "v_mov_b32 v1, 7", ".Lend:", "s_endpgm")


@pytest.fixture(scope="module")
def small():
    return link(SMALL)


@pytest.fixture
def load(tmp_path):
    def load(data, name="k.co"):
        (tmp_path / name).write_bytes(data)
        return wavepass.load(tmp_path / name, registry=REGISTRY)

    return load


def code_of(module):
    return [each for function in module.functions for block in function.blocks for each in block.instructions]


def meaning(module):
    return [(each.opcode, each.reads, each.writes) for each in code_of(module) if each.opcode != "s_nop"]


@pytest.mark.parametrize("name", [*KERNELS, "persistent"])
def test_a_code_object_reads_as_its_source_does_and_is_written_unchanged(name, load):
    is_generated = name == "persistent"
    text = (
        str(Gemm(has_long_branches=True, is_persistent=True))
        if is_generated
        else reference(f"corpus/{name}").read_text()
    )
    source, data = wavepass.parse(text, "asm", registry=REGISTRY), link(text)
    module = load(data)
    assert (module.format, module.cpu, meaning(module)) == ("asm", source.cpu, meaning(source))
    for found, expected in zip(module.functions, source.functions, strict=True):
        assert (found.name, jumps(found), found.has_fixed_offsets) == (expected.name, jumps(expected), False)
        allocated = REGISTRY.target(module.cpu).allocated_vgprs
        assert allocated(expected.kernel.vgprs or found.kernel.vgprs) == allocated(found.kernel.vgprs)
        for fact in ("lds_bytes", "workgroup_size", "wave_size", "cluster_dims", "scratch_bytes"):
            assert getattr(expected.kernel, fact) in (None, getattr(found.kernel, fact))
    assert wavepass.encode(module) == data
    assert not differences(data, REGISTRY.formats["hsaco"].pack(str(module), data))
    assert not differences(data, link(str(module))), "the text alone must make the same code object"


def test_registers_are_spelled_for_each_kernels_wave_size_and_halves(load):
    def source(name, size, *lines):
        descriptor = f".amdhsa_wavefront_size32 {int(size == 32)}\n.end_amdhsa_kernel"
        return kernel(*lines, "s_endpgm", name=name, cpu="gfx1201").replace(".end_amdhsa_kernel", descriptor)

    narrow = source("narrow", 32, "v_cmp_eq_u32 s4, v0, v1", "v_add_f16 v1.h, v2.l, v3.h")
    wide = source("wide", 64, "v_cmp_eq_u32 s[4:5], v0, v1")
    assert [each.writes for each in code_of(load(link(narrow)))[:2]] == [("s4",), ("v1",)]
    assert code_of(load(link(wide)))[0].writes == ("s4", "s5")
    both = code_of(load(link(wide, narrow)))
    assert [each.writes for each in both if "cmp" in each.opcode] == [("s4", "s5"), ("s4",)]


def test_an_instruction_that_llvm_cannot_decode_is_one_item_and_swallows_nothing(load):
    # Alone, each last word starts an instruction of two words.
    unknown = [".long 0xcc7f0000, 0xd5030201", ".long 0xcc7e0000, 0xcc7f00ff, 0xbe8000ff"]
    data = link(kernel(".La:", unknown, "s_barrier_signal -3", unknown[0], "s_cbranch_scc1 .La", "s_endpgm"))
    module = load(data)
    opcodes = [".long", ".long", "s_barrier_signal", ".long", "s_cbranch_scc1", "s_endpgm"]
    assert [each.opcode for each in code_of(module)] == opcodes
    assert [(each.name, each.length) for each in code_of(module)[1].encodings] == [("VOP3P", 3)]
    assert jumps(next(module.functions)) == [(4, 0)]
    assert not differences(data, REGISTRY.formats["hsaco"].pack(str(module), data))


def test_a_scaled_wmma_is_decoded_whatever_its_unused_field_holds(load):
    # The first is as LLVM 24 encodes it, and the second as LLVM 22 does.
    lines = [f".long 0xcc350000, {word}, 0xcc3320e8, 0x07a28140" for word in ("0x02031f8c", "0x04031f8c")]
    module = load(data := link(kernel(lines, "s_endpgm")))
    assert meaning(module)[0] == meaning(module)[1]
    assert code_of(module)[0].opcode == "v_wmma_scale_f32_16x16x128_f8f6f4"
    assert not differences(data, REGISTRY.formats["hsaco"].pack(str(module), data))


def test_opt_writes_a_code_object_or_its_text(small, tmp_path, capfdbinary):
    (path := tmp_path / "k.hsaco").write_bytes(small)
    assert main(["opt", str(path), "-o", str(tmp_path / "copy")]) == 0
    assert main(["opt", str(path), "-o", str(tmp_path / "k.s")]) == 0
    assert (tmp_path / "copy").read_bytes() == small
    assert not differences(small, link((tmp_path / "k.s").read_text()))
    for flags, expected in (([], small), (["-S"], (tmp_path / "k.s").read_bytes())):
        assert main(["opt", str(path), *flags]) == 0
        assert capfdbinary.readouterr().out == expected


def test_a_folder_gives_its_code_objects_and_a_bad_one_fails_alone(small, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name, data in {"a.co": small, "b.hsaco": small[:900], "c.s": SMALL.encode()}.items():
        (folder / name).write_bytes(data)
    done = command("opt", folder, "-j2", "-o", tmp_path / "out")
    assert done.returncode == 1
    assert "b.hsaco: error: the code object is damaged or cut short" in done.stderr
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == {
        "a.co": small,
        "c.s": SMALL.encode(),
    }


def test_a_finding_quotes_its_instruction_and_address(small, tmp_path, capsys):
    (tmp_path / "k.co").write_bytes(small)
    (tmp_path / "moves.py").write_text(
        "import wavepass\n"
        "def moves(function, context):\n"
        "    yield wavepass.Diagnostic('a move', function.blocks[1].instructions[0].line)\n"
        "@wavepass.hookimpl\n"
        "def wavepass_constraints():\n"
        "    yield wavepass.Constraint('Moves', 'asm', moves)\n"
    )
    assert main(["check", str(tmp_path / "k.co"), "--plugin", str(tmp_path / "moves.py")]) == 1
    address = re.search(r"v_mov_b32.*// (\w+)", llvm("llvm-objdump", "-d", tmp_path / "k.co"))[1]
    assert f"error: a move [Moves]\n    v_mov_b32_e32 v1, 7 // {address}:" in capsys.readouterr().err


def patched(data, offset, layout, value):
    return data[:offset] + struct.pack(layout, value) + data[offset + struct.calcsize(layout) :]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: b"", "the file is empty"),
        (lambda data: data[:30], "damaged or cut short"),
        (lambda data: data[:-40], "damaged or cut short"),
        (gzip.compress, "compressed; unpack it"),
        (lambda data: b"__CLANG_OFFLOAD_BUNDLE__" + data, "damaged or cut short"),
        (lambda data: b"CCOB" + data, "clang-offload-bundler --unbundle"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (lambda data: SMALL.encode(), "give --format asm"),
        (lambda data: patched(data, 18, "<H", 62), "holds no code for an AMD GPU"),
        (lambda data: patched(data, 16, "<H", 2), "a code object is a shared object"),
        (lambda data: patched(data, 7, "B", 65), "only code objects for amdhsa"),
        (lambda data: patched(data, 48, "B", 0xFE), "does not know its processor"),
        (lambda data: patched(data, 60, "<I", 0), "section headers are stripped"),
        (lambda data: data.replace(b"\xaeamdhsa.kernels", b"\xc1amdhsa.kernels"), "metadata cannot be decoded"),
    ],
)
def test_other_files_are_refused_by_name(small, load, change, cause):
    with pytest.raises(wavepass.InputError, match=rf"k\.co: error: .*{cause}"):
        load(change(small))


def test_seeded_damage_is_read_or_refused(small, load):
    rng, outcomes = random.Random(0), set()
    busy = [index for index, byte in enumerate(small) if byte]
    for _ in range(40):
        data = bytearray(small)
        for index in rng.sample(busy, 2):
            data[index] = rng.randrange(256)
        try:
            outcomes.add(wavepass.encode(load(bytes(data))) == data)
        except wavepass.InputError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_what_is_missing_is_named(small, load, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("ROCM_PATH", str(tmp_path))
    with pytest.raises(wavepass.WavepassError, match="install LLVM and LLD 22 or ROCm"):
        load(small)
    with pytest.raises(wavepass.InputError, match="install the plugin wavepass-toolchain"):
        wavepass.load(tmp_path / "k.co", registry=wavepass.Registry())
