"""`wavepass compile`, on both back ends."""

import json
import os
import random
import re
import sys
from pathlib import Path

import judges
import pytest
from toolchain_code import PASSES, PIPELINE, PROLOGUE, disassemble, inspect, sleeps

from wavepass.cli import main
from wavepass.testing import require_tool

SAXPY = Path(__file__).with_name("saxpy.ll")
MARKS = "mark-ll,mark-mir,mark-asm"

both_backends = pytest.mark.parametrize("backend", ["triton", "llc"])


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    """Run the command in a new folder, expect an exit status, and return what it said."""
    require_tool("llc-22")
    monkeypatch.chdir(tmp_path)

    def run(file, *arguments, status=0, output="out.hsaco"):
        actual = main(["compile", str(file), "--plugin", str(PASSES), "-o", output, *map(str, arguments)])
        said = capfd.readouterr().err
        assert actual == status, said
        assert Path(output).exists() or status
        return said

    return run


def result():
    return Path("out.hsaco").read_bytes()


def variant(old, new):
    assert old in SAXPY.read_text()
    Path("variant.ll").write_text(SAXPY.read_text().replace(old, new))
    return "variant.ll"


def events():
    return [json.loads(line) for line in Path("log.jsonl").read_text().splitlines()]


@both_backends
def test_each_pass_runs_at_its_level_with_the_facts_of_the_ir(run, backend):
    said = run(SAXPY, "-p", MARKS, "--backend", backend, "--log", "log.jsonl", "--keep", "kept", "--lds-bytes", 512)
    assert sorted(sleeps(result())) == [11, 22, 33]
    assert [(event["pass_index"], event["file"]) for event in events()] == [
        (0, str(SAXPY)),
        (1, "kept/saxpy.in.mir"),
        (2, "kept/saxpy.in.s"),
    ]
    for event in events():
        assert [event[key] for key in ("cluster_dims", "threads", "lds_bytes")] == [[2, 1, 1], 128, 512]
    assert sorted(os.listdir("kept")) == [f"saxpy.{name}" for name in ("in.mir", "in.s", "out.ll", "out.mir", "out.s")]
    assert "entry prologue" not in said
    assert disassemble(result())[1:4] == PROLOGUE


@both_backends
def test_stopping_and_resuming_gives_the_same_code_object(run, backend):
    run(SAXPY, "-p", MARKS, "--backend", backend)
    whole = result()
    run(SAXPY, "-p", MARKS, "--backend", backend, output="a.ll")
    run("a.ll", "-p", "mark-mir", "--backend", backend, "--stop-after", "mir", output="b")
    run("b", "--format", "mir", "-p", "mark-asm", "--backend", backend, "--log", "log.jsonl", output="c.s")
    assert events()[0]["cluster_dims"] == [2, 1, 1]
    assert "mark-ll did not run" in run("c.s", "-p", "mark-ll", "--backend", backend)
    assert disassemble(result()) == disassemble(whole)


def test_an_idle_mir_pass_leaves_tritons_stock_code_generator_in_charge(run):
    kernel = judges.reference("corpus/triton/layernorm_gfx1250.ll")
    assert run(kernel, "-p", "idle-mir", output="out.s") == ""
    assert Path("out.s").read_text() == kernel.with_suffix(".s").read_text()


@both_backends
def test_the_mir_route_keeps_the_kernels_interface(run, backend):
    """Preloaded arguments and dynamic LDS are state that MIR text could lose."""
    kernel = judges.reference(f"corpus/triton/softmax_gfx950{'.llvm22' * (backend == 'llc')}.ll")
    interfaces = []
    for pipeline in ("", "mark-mir"):
        run(kernel, "-p", pipeline, "--mcpu", "gfx950", "--backend", backend, output="out.s")
        interfaces.append(re.findall(r"\.amdhsa_(?:user|system|kernarg|group).*", Path("out.s").read_text()))
    assert interfaces[0] == interfaces[1]
    assert ".amdhsa_user_sgpr_kernarg_preload_length 0" not in interfaces[1]


@pytest.mark.parametrize(("dims", "fact"), [("0,0,0", [1, 1, 1]), ("1024,1024,1024", None)])
def test_special_cluster_dimensions(run, dims, fact):
    run(variant("2,1,1", dims), "-p", "mark-ll", "--log", "log.jsonl", output="out.ll")
    assert events()[0].get("cluster_dims") == fact


def test_only_tritons_ir_is_fused_unasked(run):
    def fused(file, *flags):
        run(file, "--backend", "llc", *flags, output="out.s")
        return Path("out.s").read_text().count("v_fma")

    tritons = variant("target triple", 'source_filename = "LLVMDialectModule"\ntarget triple')
    assert fused(SAXPY) == fused(tritons, "--no-fp-fusion") < fused(tritons) == fused(SAXPY, "--fp-fusion")


def test_llc_back_end_assembles_what_triton_wrote(run):
    run(judges.reference("corpus/triton/layernorm_gfx1250.s"), "--backend", "llc")
    assert disassemble(result())[1:4] == PROLOGUE


@both_backends
def test_features_of_the_target_name_reach_the_assembler(run, backend):
    run(variant("gfx1250", "gfx950"), "--backend", "llc", "--mattr=-xnack", output="a.s")
    run("a.s", "--backend", backend)
    assert "xnack-" in inspect(result(), "llvm-readelf", "--file-header")


@both_backends
@pytest.mark.parametrize("own", ["", '"target-features"="-load-store-opt"'])
def test_features_reach_a_function_that_has_its_own(run, backend, own):
    square = ["%x = load <2 x float>, ptr %p", "%y = fmul <2 x float> %x, %x", "store <2 x float> %y, ptr %p"]
    lines = ['target triple = "amdgcn-amd-amdhsa"', f"define amdgpu_kernel void @k(ptr %p) {own} {{", *square]
    Path("k.ll").write_text("\n".join([*lines, "ret void", "}"]))
    for features, packed in (([], 1), (["--mattr=-packed-fp32-ops"], 0)):
        run("k.ll", "--mcpu", "gfx950", "--backend", backend, *features, output="k.s")
        assert Path("k.s").read_text().count("v_pk_mul_f32") == packed


def test_a_processor_with_no_mir_route_skips_those_passes(run):
    kernel = variant(' "target-cpu"="gfx1250"', "")
    assert "mark-mir did not run" in run(kernel, "-p", MARKS, "--mcpu", "gfx1250-strict", output="out.s")
    assert re.findall(r"s_sleep (\d+)", Path("out.s").read_text()) == ["11", "33"]


def test_a_file_saved_on_windows_gives_the_same_code(run):
    Path("saxpy.ll").write_bytes(f"\ufeff; größe\n{SAXPY.read_text()}".rstrip().replace("\n", "\r\n").encode())
    run(SAXPY, "--backend", "llc", output="clean.hsaco")
    run("saxpy.ll", "--backend", "llc")
    assert result() == Path("clean.hsaco").read_bytes()


@both_backends
def test_llvm_rejecting_the_input_is_one_line_that_points_at_it(run, backend):
    said = run(variant("fdiv float", "fdiv bogus float"), "--backend", backend, status=1)
    assert re.fullmatch(r"variant\.ll:13: error: .*(llc|Triton's code generator) failed: .*expected type.*\n", said)
    assert not Path("out.hsaco").exists()


@both_backends
def test_llvm_aborting_on_mir_leaves_the_stage_and_the_log(run, backend):
    said = run(SAXPY, "-p", "mark-ll,garble-mir", "--backend", backend, "--keep", ".", "--log", "log.jsonl", status=1)
    assert re.fullmatch(r"saxpy\.out\.mir(:\d+)?: error: .*S_NO_SUCH_OPCODE.*\n", said)
    assert "S_NO_SUCH_OPCODE" in Path("saxpy.out.mir").read_text()
    assert len(events()) == 1


def test_an_intrinsic_that_llc_does_not_know_is_not_left_for_the_loader(run):
    assert "llvm.amdgcn.future" in run(variant("workitem.id.x", "future"), "--backend", "llc", status=1)


@pytest.mark.parametrize(
    ("change", "arguments", "status", "cause"),
    [
        (("", ""), ["-p", "mark-asm,mark-ll"], 2, "'mark-ll' works on ll, so it must come before 'mark-asm'"),
        (("", ""), ["--only-function", "axpy"], 2, "no function 'axpy'"),
        (("", ""), ["--backend", "triton", "--llvm-bin", "."], 2, "--llvm-bin is for --backend llc"),
        (("", ""), ["--llvm-bin", "nowhere"], 1, "there is no llc in nowhere; install"),
        (("", ""), ["--keep", "variant.ll"], 1, "cannot make this folder"),
        (("", ""), ["--backend", "llc", "--mattr", "+wings"], 1, "does not know the feature '+wings'"),
        ((' "target-cpu"="gfx1250"', ""), [], 2, "names no processor; give one with --mcpu"),
        (("", ""), ["--mcpu", "gfx950"], 1, 'for gfx950 a function with "target-cpu"="gfx1250"'),
        (("gfx1250", "znver3"), [], 1, "not an AMD GPU"),
        (("gfx1250", "gfx9999"), ["--backend", "llc"], 1, "does not know the processor 'gfx9999'"),
    ],
)
def test_mistakes_are_explained(run, change, arguments, status, cause):
    said = run(variant(*change), *arguments, status=status)
    assert cause in said
    assert said.count("\n") == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["-o", "k.ll"],
        ["-o", "link.s"],
        ["-o", "out.s", "--log", "./k.ll"],
        ["-o", "out.s", "--log", "out.s"],
        ["-o", "k.out.s", "--keep", "."],
        ["-o", "out.s", "--keep", "kept"],
    ],
)
def test_a_clash_of_paths_is_refused_before_anything_is_written(run, arguments):
    Path("k.ll").write_text(SAXPY.read_text())
    Path("link.s").symlink_to("k.ll")
    Path("kept").mkdir()
    Path("kept/k.out.ll").symlink_to("../k.ll")
    assert re.search("written to|would overwrite", run("k.ll", *arguments, status=2))
    assert Path("k.ll").read_text() == SAXPY.read_text()
    assert sorted(os.listdir()) == ["k.ll", "kept", "link.s"]


@both_backends
def test_symbols_and_included_files_reach_the_passes_and_the_assembler(run, backend):
    run(variant("gfx1250", "gfx950"), "--backend", "llc", output="a.s")
    Path("k.s").write_text(Path("a.s").read_text().replace("\ts_endpgm", '.include "nap.inc"\n\ts_endpgm'))
    Path("inc").mkdir()
    Path("inc/nap.inc").write_text('.if NAP < 0\n.include "absent.inc"\n.endif\n.include "inner.inc"\n')
    Path("inc/inner.inc").write_bytes("\ufeff; größe\r\ns_sleep NAP".encode())
    flags = ("-I", "inc", "--defsym", "NAP=7", "--backend", backend)
    run("k.s", "-p", "mark-asm", *flags)
    assert sleeps(result()) == [7, 33]
    assert "included file" in run("k.s", *flags, output="inc/inner.inc", status=2)
    Path("inc/inner.inc").write_text("\ns_sleep v0\n")
    assert run("k.s", *flags, status=1).startswith("inc/inner.inc:2: error: ")


def test_tools_are_found_under_rocm_and_an_old_one_on_path_is_passed_over(run, tmp_path, monkeypatch):
    tools = {name: require_tool(f"{name}-22", name) for name in ("llc", "llvm-mc", "ld.lld")}
    (old := tmp_path / "bin" / "llc").parent.mkdir()
    old.write_text("#!/bin/sh\necho 'LLVM version 14.0.6'\n")
    old.chmod(0o755)
    (rocm := tmp_path / "rocm" / "llvm" / "bin").mkdir(parents=True)
    monkeypatch.setenv("PATH", str(old.parent))
    monkeypatch.setenv("ROCM_PATH", str(tmp_path / "rocm"))
    monkeypatch.setitem(sys.modules, "triton", None)
    assert "Triton is not installed" in run(SAXPY, "--backend", "triton", status=1)
    for name, path in tools.items():
        said = run(SAXPY, status=1)
        assert f"{old} failed" in said if name == "llc" else f"there is no {name} on PATH or under" in said
        (rocm / name).symlink_to(path)
    run(SAXPY)


@pytest.mark.parametrize("suffix", ["ll", "mir", "s"])
def test_a_mutated_file_compiles_or_gets_a_message(run, suffix, capfd):
    run(SAXPY, "--backend", "llc", output=f"clean.{suffix}")
    clean, chance, statuses = Path(f"clean.{suffix}").read_bytes(), random.Random(suffix), set()
    for _ in range(12):
        at = chance.randrange(len(clean))
        Path(f"bad.{suffix}").write_bytes(clean[:at] + chance.randbytes(1) + clean[at + chance.randrange(20) :])
        status = main(["compile", f"bad.{suffix}", "-p", PIPELINE, "--backend", "llc", "-o", "out.hsaco"])
        said = capfd.readouterr().err
        assert all(re.match(r"bad\.[\w.]+(:\d+)?: (warning|error): ", line) for line in said.split("\n")[:-1]), said
        assert (": error: " in said) == bool(status)
        statuses.add(status)
    assert 1 in statuses


def test_start_up_does_not_import_triton():
    probe = "import sys, wavepass; assert 'compile' in wavepass.Registry.discover().commands; print(*sys.modules)"
    loaded = judges.succeed(sys.executable, "-c", probe).split()
    ours = {name for name in loaded if name.startswith(("triton", "wavepass_toolchain."))}
    assert ours <= {"wavepass_toolchain.code_objects", "wavepass_toolchain.containers"}  # they declare formats


QUICK = ("layernorm_gfx1250", "gemm_f16_64_gfx1250", "tdm_cluster2_nosync_gfx1250", "gemm_fp8_128_gfx950")
KERNELS = [
    path
    for path in judges.corpus("triton/*.ll")
    if os.environ.get("WAVEPASS_FULL_SWEEP") or Path(path).name.partition(".")[0] in (*QUICK, "*")
]


@pytest.mark.parametrize("path", KERNELS)
def test_one_pipeline_suits_every_corpus_kernel(run, path):
    kernel, cpu = judges.reference(path), re.search(r"gfx\d+", path)[0]
    backend = "llc" if "llvm22" in path else "triton"
    said = run(kernel, "-p", PIPELINE, "--backend", backend, "--mcpu", cpu)
    code = disassemble(result())
    assert "s_endpgm" in code
    assert any(line.startswith(("v_wmma", "v_mfma")) for line in code) == bool(re.search("gemm|attention|tdm", path))
    assert ("s_barrier_signal -3" in code) == ("cluster" in path)
    assert [line for line in said.splitlines() if "nothing could be done" not in line] == []
