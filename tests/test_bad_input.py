"""Damaged, wrong and outsized input earns one line that names the cause: never a traceback or a hang."""

import random
from pathlib import Path

import judges
import pytest
import synthetic
from mutations import cpu_limit, mutate

import wavepass
from wavepass.cli import main
from wavepass.ir.loops import MAX_DEPTH

REGISTRY = wavepass.Registry.discover()
PIPELINES = {".ll": "unroll-local,fuse-loops", ".mir": "wmma-sched", ".s": "cluster-barrier"}
SMALL = {".ll": synthetic.llvm_ir(1, 2), ".mir": synthetic.mir(1, 4), ".s": synthetic.assembly(1, 8)}


def optimise(path, text, pipeline=None):
    """The exit status. Every channel is on, since events take paths of their own through a pass."""
    path.write_text(text)
    with cpu_limit(120):
        result = wavepass.run_file(
            path, wavepass.Settings(pipeline=pipeline or PIPELINES[path.suffix], channels=None), REGISTRY
        )
    assert "\n" not in result.error, f"{path}\n{result.error}"
    assert (result.text is None) == result.error.startswith(str(path))
    return result.exit_status


# Each MIR file that survives is built and run, so fewer are tried.
@pytest.mark.parametrize(("suffix", "count"), [(".ll", 120), (".mir", 40), (".s", 120)])
def test_mutated_small_kernels(tmp_path, suffix, count):
    path = tmp_path / f"kernel{suffix}"
    statuses = {optimise(path, mutate(SMALL[suffix], random.Random(seed))) for seed in range(count)}
    assert statuses == {0, 1}


@pytest.mark.parametrize(
    ("pattern", "count", "pipeline"),
    [
        ("fuse/*.ll", 100, "fuse-loops,unroll-local"),
        ("unroll/*.ll", 100, None),
        ("barrier/verify/*.s", 100, None),
        ("barrier/sections/*.s", 40, "cluster-barrier<style=section>"),
        ("barrier/insert/short_*.s", 30, None),
        ("triton/layernorm_gfx1250.ll", 10, None),
        ("triton/tdm_cluster2_nosync_gfx1250.s", 20, None),
        ("triton/gemm_f16_64_gfx1250.mir", 6, None),
        ("upstream/*.mir", 10, "wmma-sched<strategy=upstream>"),
    ],
)
def test_mutated_corpus(tmp_path, pattern, count, pipeline):
    statuses = set()
    for seed in range(count):
        rng = random.Random(seed)
        source = judges.reference(rng.choice(judges.corpus(pattern)))
        statuses.add(optimise(tmp_path / source.name, mutate(source.read_text(), rng), pipeline))
    assert 0 in statuses, "no damaged file reached the pass"


@pytest.mark.parametrize("suffix", SMALL)
@pytest.mark.parametrize("filler", ["(", "[", "<", "{", '"', " ", "a", "a ", "1", "1+", "-", "%a, ", "/*", "\\"])
def test_a_very_long_or_deep_line(tmp_path, suffix, filler):
    line = {".ll": "%first.next = add nuw nsw ", ".mir": "S_ADD_I32 ", ".s": "s_sub_u32 s5, s5, "}[suffix]
    for position in (line, ""):
        text = SMALL[suffix].replace(line, position + filler * 50_000 + line.removeprefix(position))
        assert optimise(tmp_path / f"kernel{suffix}", text) in (0, 1)


@pytest.mark.parametrize(
    ("name", "text", "pipeline", "status", "cause"),
    [
        ("k.ll", SMALL[".ll"][:600], None, 1, "k.ll:"),
        ("k.mir", SMALL[".mir"][: SMALL[".mir"].index("  bb.2:")], None, 1, "bb.2"),
        ("k.ll", SMALL[".ll"].replace("br label %second", "br label %nowhere"), None, 1, "nowhere"),
        ("k.s", SMALL[".s"].replace("s_endpgm", "s_branch .Lnowhere"), None, 1, "'.Lnowhere' is not defined"),
        ("k.mir", SMALL[".mir"].replace("S_BRANCH %bb.2", "S_BRANCH %bb.7"), None, 1, "bb.7"),
        ("k.mir", SMALL[".mir"].replace("define ", "define\xa0"), None, 1, ":3: error: this line holds a no-break"),
        ("k.ll", SMALL[".ll"].replace("ret ", "\x1b[32mret "), None, 1, "holds a terminal colour code"),
        ("k.s", SMALL[".s"].replace("s_endpgm", "s_endpgm\u200b"), None, 1, "holds a zero width space"),
        ("k.mir", SMALL[".ll"], None, 1, "this looks like LLVM IR, not MIR"),
        ("k.s", SMALL[".mir"], None, 1, "this looks like MIR, not AMDGCN assembly"),
        ("k.ll", SMALL[".s"], None, 1, "this looks like AMDGCN assembly, not LLVM IR"),
        ("k.s", SMALL[".s"], "fuse-loops", 2, "pass 'fuse-loops' works on ll files, and this one is asm"),
        ("k.ll", SMALL[".ll"], "wmma-sched<level=mir>", 2, "pass 'wmma-sched' works on mir files, and this one is ll"),
        ("k.mir", SMALL[".mir"], "wmma-shed", 2, "unknown pass 'wmma-shed'; installed passes: cluster-barrier, "),
        ("k.mir", SMALL[".mir"], "wmma-sched<strategy=fast>", 2, "takes best|upstream|list, not 'fast'"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_the_cause_is_one_line_and_the_output_survives(tmp_path, capsys, name, text, pipeline, status, cause):
    (tmp_path / name).write_text(text)
    (output := tmp_path / "out").write_text("precious")
    assert (
        main(["opt", str(tmp_path / name), "-p", pipeline or PIPELINES[Path(name).suffix], "-o", str(output)]) == status
    )
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert output.read_text() == "precious"


@pytest.mark.parametrize(
    ("tool", "cause"), [(["opt"], "this is LLVM bitcode"), (["llc", "-filetype=obj"], "this is an ELF code object")]
)
def test_real_binaries_need_the_toolchain_plugin(tmp_path, tool, cause):
    judges.llvm(*tool, "-o", tmp_path / "k.ll", stdin=SMALL[".ll"].replace("65536", "64"))
    with pytest.raises(wavepass.InputError, match=cause):
        wavepass.load(tmp_path / "k.ll", registry=wavepass.Registry())


def nest(suffix, depth):
    """`depth` loops, one inside another, around the body of the small kernel's loop."""
    inwards, outwards, text = range(depth), range(depth - 1, -1, -1), SMALL[suffix]
    if suffix == ".s":
        heads = "".join(f".Lhead{at}:\n  s_nop 0\n" for at in inwards)
        latches = "".join(f"  s_cbranch_scc0 .Lhead{at}\n" for at in outwards)
        return text.replace(".Lloop0:", heads + ".Lloop0:").replace("  s_endpgm", latches + "  s_endpgm")
    if suffix == ".mir":
        heads = "".join(f"  bb.{10 + at}:\n    S_NOP 0\n" for at in inwards)
        branch = "    S_CMP_LG_U32 %1, 0, implicit-def $scc\n    S_CBRANCH_SCC1 %bb.{}, implicit $scc\n"
        latches = "".join(f"  bb.{10 + depth + at}:\n{branch.format(10 + at)}" for at in outwards)
        text = text.replace("    successors: %bb.1\n", "").replace("  bb.1:", heads + "  bb.1:")
        return text.replace("    S_ENDPGM", f"{latches}  bb.3:\n    S_ENDPGM")
    heads = "".join(f"  br label %head{at}\nhead{at}:\n" for at in inwards)
    latches = "".join(f"  br i1 %first.more, label %head{at}, label %after{at}\nafter{at}:\n" for at in outwards)
    text = text.replace("%entry ]", f"%head{depth - 1} ]").replace("entry:\n", f"entry:\n{heads}")
    return text.replace("  ret void", latches + "  ret void")


@pytest.mark.parametrize("suffix", SMALL)
def test_loops_may_nest_up_to_the_limit(tmp_path, capsys, suffix):
    path = tmp_path / f"kernel{suffix}"
    assert optimise(path, nest(suffix, MAX_DEPTH - 1)) == 0
    assert optimise(path, nest(suffix, 1000)) == 1
    assert main(["opt", str(path), "-p", PIPELINES[suffix]]) == 1
    assert f"loops are nested over the limit of {MAX_DEPTH} deep" in capsys.readouterr().err
