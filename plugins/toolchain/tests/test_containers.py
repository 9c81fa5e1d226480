"""The files that a HIP build leaves. clang makes them, and LLVM's own tools take the results apart."""

import hashlib
import json
import random
import re
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from judges import llvm, succeed
from toolchain_code import PASSES, sleeps

import wavepass
from wavepass.cli import main
from wavepass.testing import require_tool
from wavepass_toolchain.containers import OFFLOAD

SOURCE = """
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
extern "C" __attribute__((global)) void NAME(float *x, int n) {
    _Pragma("clang loop unroll(disable) vectorize(disable)")
    for (int i = 0; i < n; i++) x[i * 64 + __builtin_amdgcn_workitem_id_x()] *= FACTOR;
}
"""
HIP = ("-xhip", "-O2", "-nogpulib", "-nogpuinc", "-fPIC")
BOTH = ("--offload-arch=gfx942", "--offload-arch=gfx950")
BUILDS = {
    "twice.o": BOTH,
    "thrice.o": (*BOTH, "--offload-compress"),
    "rdc.o": (*BOTH, "-fgpu-rdc"),
    "new.o": (*BOTH, "-fgpu-rdc", "--offload-new-driver"),
    "k.bc": (BOTH[0], "--offload-device-only", "-emit-llvm"),
    "texts.s": (*BOTH, "--offload-device-only", "-S", "--gpu-bundle-output"),
    "xnack.co": ("--offload-arch=gfx942:xnack+", "--offload-arch=gfx942:xnack-", "--offload-device-only"),
}
ONE, TWO = ["gfx942", "gfx950"], ["gfx942#1", "gfx950#1", "gfx942#2", "gfx950#2"]
MEMBERS = {"twice.o": ONE, "thrice.o": ONE, "rdc.o": ONE, "new.o": ONE, "plain.hipfb": ONE, "zstd.hipfb": ONE}
MEMBERS |= {"zlib.hipfb": ONE, "lib.so": TWO, "program": TWO, "lib.a": TWO}
MEMBERS |= {"xnack.co": ["gfx942:xnack+", "gfx942:xnack-"]}
MARK = ("--plugin", PASSES, "-p", "mark-asm")
S_NOP_0 = b"\x00\x00\x80\xbf"
REGISTRY = wavepass.Registry.discover()
EDITS = """
import wavepass

class Grow(wavepass.Pass):
    name, format = "grow", "asm"
    def run(self, function, context):
        function.blocks[0].instructions[0].leading += "\\ts_nop 0\\n" * 2000

def faults(function, context):
    if context.target.name == "gfx950":
        yield wavepass.Diagnostic(f"seen {function.name}", function.line)

@wavepass.hookimpl
def wavepass_passes():
    yield Grow

@wavepass.hookimpl
def wavepass_constraints():
    yield wavepass.Constraint("Seen", "asm", faults)
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    require_tool("clang-offload-bundler-22")
    folder, lld = tmp_path_factory.mktemp("hip"), require_tool("ld.lld-22", "ld.lld")
    (folder / "k.hip").write_text(SOURCE)
    (folder / "edits.py").write_text(EDITS)
    for name, flags in BUILDS.items():
        kernel = ["-DNAME=thrice", "-DFACTOR=3"] if name == "thrice.o" else ["-DNAME=twice", "-DFACTOR=2"]
        llvm("clang", *HIP, *flags, *kernel, "-c", "k.hip", "-o", name, "-w", cwd=folder)
    llvm("clang", "-xc", "-c", "-", "-o", "host.o", stdin="int f(void) { return 1; }", cwd=folder)
    llvm("llc", "-mcpu=gfx942", "-filetype=obj", "k.bc", "-o", "gpu.o", cwd=folder)
    llvm("llvm-ar", "rc", "lib.a", "twice.o", "host.o", "thrice.o", cwd=folder)
    succeed(lld, "-shared", "twice.o", "thrice.o", "-o", "lib.so", cwd=folder)
    succeed(lld, "--unresolved-symbols=ignore-all", "-ef", "twice.o", "host.o", "thrice.o", "-o", "program", cwd=folder)
    for name, bundle in ("twice.o", "plain.hipfb"), ("thrice.o", "zstd.hipfb"):
        (folder / bundle).write_bytes(fat_binary(folder / name))
    # The bundler prefers zstd, and writes zlib only where it was built without.
    plain = (folder / "plain.hipfb").read_bytes()
    stream, digest = zlib.compress(plain), hashlib.md5(plain).digest()
    (folder / "zlib.hipfb").write_bytes(
        struct.pack("<4sHHII8s", b"CCOB", 2, 0, len(stream) + 24, len(plain), digest) + stream
    )
    return folder


@pytest.fixture
def command(built, tmp_path, monkeypatch, capfd):
    shutil.copytree(built, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def command(*words, status=0):
        got, said = main([str(word) for word in words]), capfd.readouterr()
        assert got == status, said.err
        return said.out + said.err

    return command


def fat_binary(path):
    llvm("llvm-objcopy", f"--dump-section=.hip_fatbin={path}.section", path, "/dev/null")
    return Path(f"{path}.section").read_bytes()


def unbundled(path, cpu, kind="hipv4"):
    target = f"-targets={kind}-amdgcn-amd-amdhsa--{cpu}"
    llvm("clang-offload-bundler", "-unbundle", "-type=o", target, f"-input={path}", "-output=entry")
    return Path("entry").read_bytes()


def extracted(path):
    """The code objects of a host file, as far as its first compressed bundle, which llvm-objdump passes over."""
    llvm("llvm-objdump", "--offloading", path)
    return [each.read_bytes() for each in sorted(Path().glob(f"{path}.*gfx*"))]


def members(path):
    return [source.member for source in wavepass.sources(path, registry=REGISTRY)]


@pytest.mark.parametrize("name", MEMBERS)
def test_each_member_is_found(command, name):
    assert [member.name for member in members(name)] == MEMBERS[name]


@pytest.mark.parametrize("name", ["plain.hipfb", "zstd.hipfb", "zlib.hipfb"])
def test_a_bundles_members_are_what_the_bundler_gives(command, name):
    assert [member.data for member in members(name)] == [unbundled(name, cpu) for cpu in ONE]


@pytest.mark.parametrize("name", ["lib.so", "program", "lib.a"])
def test_a_librarys_members_are_those_of_its_objects(command, name):
    expected = [unbundled(bundle, cpu) for bundle in ("plain.hipfb", "zstd.hipfb") for cpu in ONE]
    assert [member.data for member in members(name)] == expected


@pytest.mark.parametrize("name", ["k.bc", "gpu.o", "new.o", "zstd.hipfb"])
def test_with_no_pass_the_output_is_the_input(command, name):
    command("opt", name, "-o", "out")
    assert Path("out").read_bytes() == Path(name).read_bytes()


def test_one_command_checks_or_explains_every_member(command):
    said = command("check", "lib.so", "--plugin", "edits.py", status=1)
    found = re.findall(r"^lib\.so\((.*)\):\d+: error: seen (\w+)", said, re.MULTILINE)
    assert found == [("gfx950#1", "twice"), ("gfx950#2", "thrice")]
    assert command("check", "lib.so", "--plugin", "edits.py", "--mcpu=gfx942", "--only-function=thrice") == ""
    loops = [json.loads(line) for line in command("explain", "lib.so", "--json").splitlines()]
    assert [each["file"] for each in loops] == [f"lib.so({name})" for name in TWO]


def test_explain_compares_members_of_one_processor(command):
    loops = [json.loads(line) for line in command("explain", "twice.o", "--json", "--against=plain.hipfb").splitlines()]
    assert [each["against"]["file"] for each in loops] == [f"plain.hipfb({cpu})" for cpu in ONE]


def test_a_report_has_each_member(command):
    command("report", "twice.o", *MARK, "-o", "page.html")
    assert all(f"twice.o({cpu})" in Path("page.html").read_text() for cpu in ONE)


@pytest.mark.parametrize(
    ("words", "factor"),
    [
        (["lib.so", "--mcpu=gfx950", "--kernel=thrice"], 3),
        (["program", "--member=gfx942#1"], 2),
        (["gpu.o"], 2),
        (["k.bc"], 2),
    ],
)
def test_a_kernel_runs_from_its_container(command, words, factor):
    np.save("x.npy", x := np.arange(128, dtype=np.float32))
    command("run", *words, "--threads=64", "--arg", "x.npy", "--arg", "2", "-o", "results")
    assert (np.load("results/x.npy") == x * factor).all()


@pytest.mark.parametrize(("name", "level"), [("rdc.o", "ll"), ("thrice.o", "asm")])
def test_a_member_compiles(command, name, level):
    flags = ["--plugin", PASSES, "-p", f"mark-{level}<value=5>", "--backend=llc", "--mcpu=gfx950"]
    command("compile", name, *flags, "-o", "k.co")
    assert sleeps(Path("k.co").read_bytes()) == [5]


@pytest.mark.parametrize("words", [["opt"], ["compile", "--backend=llc"]])
def test_bitcode_is_written_as_bitcode(command, words):
    command(*words, "k.bc", "--plugin", PASSES, "-p", "mark-ll", "-o", "out.bc")
    before, after = (re.sub(";.*", "", llvm("llvm-dis", name, "-o", "-")).splitlines() for name in ("k.bc", "out.bc"))
    assert [line for line in after if "s_sleep 11" not in line] == before != after


@pytest.mark.parametrize("name", ["plain.hipfb", "zstd.hipfb", "zlib.hipfb"])
def test_a_change_goes_back_into_its_bundle(command, name):
    command("opt", name, *MARK, "--mcpu=gfx942", "-o", "out.hipfb")
    assert sleeps(unbundled("out.hipfb", "gfx942")) == [33]
    assert unbundled("out.hipfb", "gfx950") == unbundled(name, "gfx950")
    data = Path("out.hipfb").read_bytes()
    assert data[:8] == Path(name).read_bytes()[:8]
    if name == "plain.hipfb":
        assert [found.start() % 4096 for found in re.finditer(b"\x7fELF", data)] == [0, 0]
    else:
        said = succeed("sh", "-c", "clang-offload-bundler-22 -list -type=o -verbose -input=out.hipfb 2>&1")
        assert "Hashes match: Yes" in said


def test_a_change_goes_back_into_a_library_and_touches_nothing_else(command):
    command("opt", "lib.so", *MARK, "--only-function=twice", "-o", "new.so")
    assert [sleeps(each) for each in extracted("new.so")] == [[33], [33]]
    old, new = fat_binary("lib.so"), fat_binary("new.so")
    assert Path("new.so").read_bytes() == Path("lib.so").read_bytes().replace(old, new)
    assert new[old.index(b"CCOB") :] == old[old.index(b"CCOB") :]


def test_an_object_makes_room_and_still_links(command):
    command("opt", "twice.o", "--plugin", "edits.py", "-p", "grow", "-o", "twice.o")
    succeed(require_tool("ld.lld-22", "ld.lld"), "-shared", "twice.o", "thrice.o", "-o", "new.so")
    assert [each.count(S_NOP_0 * 2000) for each in extracted("new.so")] == [1, 1]
    assert fat_binary("new.so").partition(b"CCOB")[2] == fat_binary("lib.so").partition(b"CCOB")[2] != b""


def test_a_change_goes_back_into_relocatable_device_code(command):
    command("opt", "rdc.o", "--plugin", PASSES, "-p", "mark-ll", "--mcpu=gfx950", "-o", "out.o")
    assert unbundled("out.o", "gfx942", "hip") == unbundled("rdc.o", "gfx942", "hip")
    unbundled("out.o", "gfx950", "hip")
    assert "s_sleep 11" in llvm("llvm-dis", "entry", "-o", "-")


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("opt lib.so --plugin edits.py -p grow --member gfx942#1 -o lib.so", 1, "bytes too long for its place"),
        ("opt program --plugin edits.py -p grow --member gfx942#1 -o program", 1, "bytes too long for its place"),
        ("opt lib.a --plugin edits.py -p grow --member gfx942#1 -o lib.a", 1, "this is a static library"),
        ("opt gpu.o --plugin edits.py -p grow -o gpu.o", 1, "an unlinked object would lose its relocations"),
        (f"opt new.o --plugin {PASSES} -p mark-ll -o new.o", 1, "in an LLVM offload binary"),
        ("opt twice.o -o out.s", 2, "it has code for gfx942, gfx950; choose one with --mcpu"),
        ("opt twice.o -o out.co", 2, "is a name for an AMDGPU code object"),
        ("opt texts.s -o out.s", 1, "a bundle of several texts"),
        ("compile twice.o -o out.co", 2, "choose one with --mcpu"),
        ("compile twice.o --mcpu gfx942 -o out.o", 2, "compile makes one code object"),
        ("run xnack.co --mcpu gfx942 -o out", 2, "gfx942:xnack+, gfx942:xnack-; choose one with --member"),
        ("check lib.so --mcpu gfx1250", 2, "no code for gfx1250, only for gfx942, gfx950"),
        ("check lib.so --member gfx942", 2, "no member 'gfx942', only gfx942#1"),
        ("check lib.so --only-function absent", 2, "no member has a function 'absent'"),
        ("check k.bc --member gfx942", 2, "--member is for a file with members"),
        ("check host.o", 1, "no code for an AMD GPU"),
        ("report k.bc -o lib.so", 2, "would overwrite a kernel"),
    ],
)
def test_a_refusal_says_why_and_loses_nothing(command, words, status, cause):
    def files():
        return {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}

    before = files()
    assert cause in command(*words.split(), status=status)
    assert files() == before


def test_a_members_text_does_not_replace_its_container(command):
    shutil.copy("plain.hipfb", "k.s")
    assert "would replace the whole file" in command("opt", "k.s", "--mcpu=gfx942", "-o", "k.s", status=2)


def test_a_bad_member_fails_alone_and_nothing_is_written(command):
    Path("bad.hipfb").write_bytes(Path("plain.hipfb").read_bytes().replace(b"\x7fELF", b"\x03\x02\x23\x07", 1))
    said = command("check", "bad.hipfb", "--plugin", "edits.py", status=1)
    assert "bad.hipfb(gfx942): error: this member is neither" in said
    assert "seen twice" in said
    command("opt", "bad.hipfb", *MARK, "-o", "out.hipfb", status=1)
    assert not Path("out.hipfb").exists()


def test_a_directory_passes_over_host_objects(command):
    Path("build").mkdir()
    for name in "host.o", "rdc.o", "k.bc":
        shutil.copy(name, "build")
    assert "checked 2 of the files; passed over 1 other" in command("check", "build")
    command("opt", "build", "-j2", "-o", "out")
    assert Path("out/rdc.o").read_bytes() == Path("rdc.o").read_bytes()


@pytest.mark.parametrize("name", ["plain.hipfb", "zstd.hipfb", "zlib.hipfb", "twice.o", "new.o", "lib.a"])
def test_seeded_damage_is_read_or_refused(built, name):
    data, rng, refused = (built / name).read_bytes(), random.Random(0), 0
    tables = [found.start() for found in re.finditer(b"\x7fELF|__CLANG|CCOB|\x10\xff\x10\xad|!<arch>", data)]
    for trial in range(12 if name in ("zstd.hipfb", "lib.a") else 60):
        changed = bytearray(data[: rng.randrange(len(data))] if trial % 6 == 0 else data)
        for _ in range(3 if trial % 6 else 0):
            changed[rng.choice(tables) + rng.randrange(100)] = rng.randrange(256)
        try:
            OFFLOAD.members(bytes(changed))
        except wavepass.InputError:
            refused += 1
    assert refused
