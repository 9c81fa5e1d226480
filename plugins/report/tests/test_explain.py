"""`wavepass explain`, through its command line."""

import csv
import json
import re
import sys

import judges
import pytest

from wavepass.cli import main
from wavepass.machine import Cause
from wavepass.testing import run_pass

MATRIX = {
    "gfx950": "v_mfma_f32_16x16x32_f16 a[0:3], v[0:3], v[4:7], a[0:3]",
    "gfx942": "v_mfma_f32_16x16x16_f16 a[0:3], v[0:1], v[4:5], a[0:3]",
    "gfx1250": "v_wmma_f32_16x16x32_f16 v[64:71], v[72:79], v[80:87], v[64:71]",
    "gfx1201": "v_wmma_f32_16x16x16_f16 v[64:71], v[72:75], v[80:83], v[64:71]",
}
LDS_READ, LOAD = "ds_read_b128 v[8:11], v20", "global_load_dwordx4 v[12:15], v21, s[0:1]"
IN_ONE_BANK = [f"v_fma_f32 v1, v{8 * at + 96}, v{8 * at + 104}, v{8 * at + 112}" for at in range(0, 18, 3)]
PLANTED = [
    ("matrix", "gfx950", [MATRIX["gfx950"]] * 32),
    ("valu", "gfx950", [f"v_add_f32 v{at}, v50, v51" for at in range(10, 40)]),
    ("valu", "gfx1201", [f"v_add_f32 v{at}, v50, v51" for at in range(50)] * 2),
    ("scalar", "gfx950", ["s_add_i32 s4, s4, 1"] * 30),
    ("lds-issue", "gfx950", ["ds_write_b128 v20, v[8:11]"] * 6),
    ("memory-issue", "gfx950", ["s_load_dword s4, s[0:1], 0"] * 10 + [MATRIX["gfx950"]] * 8),
    ("nops", "gfx942", ["s_nop 15"] * 4),
    ("bookkeeping", "gfx950", ["s_waitcnt vmcnt(0)"] * 30),
    ("branch", "gfx950", [line for at in range(10) for line in (f"s_branch .Lnext{at}", f".Lnext{at}:")]),
    ("barrier", "gfx950", ["s_barrier"] * 10),
    ("dependence", "gfx1250", ["s_delay_alu instid0(VALU_DEP_1)", "v_add_f32 v1, v1, v1"] * 20),
    ("dependence", "gfx1201", ["v_add_f32 v1, v1, v1"] * 20),
    ("bank-conflict", "gfx1250", IN_ONE_BANK * 6),
    ("lds-wait", "gfx950", [LDS_READ, "s_waitcnt lgkmcnt(0)"]),
    ("lds-wait", "gfx1201", ["ds_load_b128 v[8:11], v20", "s_wait_dscnt 0"]),
    ("memory-wait", "gfx942", [LOAD, "s_waitcnt vmcnt(0)"]),
    ("memory-wait", "gfx1250", ["tensor_load_to_lds s[0:3], s[4:11]", "s_wait_tensorcnt 0"]),
    ("lds-queue", "gfx950", [LDS_READ] * 40),
    ("memory-queue", "gfx950", [LOAD] * 20),
]


def kernel(body, cpu="gfx950", vgprs=None, lds=0, threads=256, above=()):
    """The loop's label is on line 4, and its body starts on line 5, unless something stands `above`."""
    code = [*above, ".Lloop:", *body, MATRIX[cpu], "s_cbranch_scc1 .Lloop", "s_endpgm"]
    fields = {"vgpr_count": vgprs, "group_segment_fixed_size": lds, "max_flat_workgroup_size": threads}
    entry = ["  - .name: k", *(f"    .{key}: {value}" for key, value in fields.items() if value is not None)]
    metadata = [".amdgpu_metadata", "amdhsa.kernels:", *entry, ".end_amdgpu_metadata"]
    return "\n".join([f'.amdgcn_target "amdgcn-amd-amdhsa--{cpu}"', ".type k,@function", "k:", *code, *metadata, ""])


@pytest.fixture
def explain(capsys):
    def run(*arguments, status=0):
        assert main(["explain", *map(str, arguments)]) == status
        output, errors = capsys.readouterr()
        return errors if status else list(map(json.loads, output.splitlines())) if "--json" in arguments else output

    return run


@pytest.fixture
def saved(tmp_path):
    def save(text, name="k.s"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode())
        return path

    return save


def test_it_is_within_eight_per_cent_of_published_hardware_figures(explain, tmp_path):
    measured = judges.reference("corpus/measured")
    judges.succeed(sys.executable, measured / "check.py", "--write", tmp_path)
    rows = list(csv.DictReader((measured / "index.tsv").read_text().splitlines(), delimiter="\t"))
    assert sum(row["kind"] == "loop" for row in rows) >= 8
    for row in rows:
        [loop] = explain(tmp_path / f"{row['name']}.s", "--json")
        # The launch's LDS is not given, so one workgroup is assumed.
        assert loop["waves"] == int(row["waves"]) // int(row["groups"])
        if row["kind"] == "loop":
            assert loop["cycles"] == pytest.approx(100 * loop["bound"] / float(row["mfma_efficiency"]), rel=0.08)


def test_causes_sum_to_the_idle_time_on_every_corpus_kernel(explain):
    folders = [judges.reference(f"corpus/{name}") for name in ("triton", "cdna", "library", "barrier/insert")]
    loops = explain(*folders, "--json", "--lds-bytes=16384")
    assert {loop["file"] for loop in loops} == {str(path) for folder in folders for path in folder.glob("*.s")}
    assert {1, 2, 4} <= {loop["waves"] for loop in loops}
    for loop in loops:
        assert sum(loop["idle"].values()) == pytest.approx(loop["cycles"] - loop["bound"], abs=1e-6)
        assert min(loop["idle"].values(), default=0) >= 0 and loop["cycles"] <= loop["lone_cycles"] * 1.1


def test_a_bottleneck_is_planted_for_every_cause():
    assert {cause for cause, _, _ in PLANTED} == {cause.value for cause in Cause}


@pytest.mark.parametrize(("cause", "cpu", "body"), PLANTED, ids=[f"{cause}-{cpu}" for cause, cpu, _ in PLANTED])
def test_a_planted_bottleneck_is_named_first(explain, saved, cause, cpu, body):
    path = saved(kernel(body, cpu))
    [loop], screen = explain(path, "--waves=1", "--json"), explain(path, "--waves=1")
    assert loop["limit"] in screen and "modelled" in screen
    if cause == "matrix":
        assert loop["limit"].startswith("The matrix pipe is the limit")
    else:
        assert next(iter(loop["idle"])) == max(loop["idle"], key=loop["idle"].get) == cause
        assert screen.partition("Idle cycles\n")[2].split()[1] == cause


@pytest.mark.parametrize(
    ("cpu", "body", "line", "awaited"),
    [
        ("gfx950", [LOAD, LDS_READ, LOAD, LOAD, "s_waitcnt vmcnt(1)"], 9, "global_load_dwordx4 at line 7"),
        ("gfx950", ["s_waitcnt vmcnt(0)", LOAD], 5, "global_load_dwordx4 at line 6 of the trip before"),
        ("gfx950", [LOAD, "s_waitcnt vmcnt(2)"], 6, "global_load_dwordx4 at line 5, 2 trips before"),
        ("gfx950", [LDS_READ, LDS_READ, "s_waitcnt vmcnt(0) lgkmcnt(0)"], 7, "ds_read_b128 at line 6"),
        ("gfx1201", ["v_sqrt_f32 v1, v2", "v_mov_b32 v3, 0", "v_add_f32 v4, v1, v1"], 7, "v_sqrt_f32 at line 5"),
    ],
)
def test_the_longest_wait_names_what_it_waits_for(explain, saved, cpu, body, line, awaited):
    [loop] = explain(saved(kernel(body, cpu)), "--waves=1", "--json")
    assert (loop["stalls"][0]["line"], loop["stalls"][0]["waits_for"]) == (line, f"waiting for {awaited}")


@pytest.mark.parametrize(
    ("loc", "source"),
    [
        (".loc 1 12 3", "g\u00e9mm.py:12"),
        (".loc 2 7 1 ; core.py:7:1 @[ math.py:3:1 @[ gemm.py:40:9 ] ]", "gemm.py:40 (core.py:7)"),
        (".loc 1 0 0", None),
        ("; .loc 1 12 3", None),
    ],
)
def test_a_wait_has_its_source_line(explain, saved, loc, source):
    files = ['.file 1 "/src" "g\\303\\251mm.py"', '.file 2 "lib/core.py"']
    path = saved(kernel([LOAD, loc, "s_waitcnt vmcnt(0)"], above=files))
    assert explain(path, "--json")[0]["stalls"][0]["source"] == source
    assert source is None or source in explain(path)


@pytest.mark.parametrize(
    ("sizes", "waves", "cap", "more"),
    [
        ({"vgprs": 260, "lds": 1024}, 1, "vgprs", "2 waves would need 4 fewer VGPRs."),
        ({"vgprs": 64, "lds": 82000}, 1, "lds", "2 waves would need 80 fewer bytes of LDS."),
        ({"vgprs": 200, "lds": 60000}, 2, "lds", "3 waves would need 32 fewer VGPRs and 6240 fewer bytes of LDS."),
        ({"vgprs": 130, "lds": 64, "threads": 512}, 2, "vgprs", "4 waves would need 2 fewer VGPRs."),
        ({"vgprs": 32, "lds": 64, "threads": 768}, 6, "workgroup-size", None),
        ({"vgprs": 32, "lds": 64}, 8, "hardware", None),
    ],
)
def test_what_caps_the_waves_and_what_one_more_would_take(explain, saved, sizes, waves, cap, more):
    path = saved(kernel([LDS_READ], **sizes))
    [loop] = explain(path, "--json")
    assert (loop["waves"], loop["capped_by"], loop["notes"]) == (waves, cap, [])
    assert re.findall(r".*would need.*", explain(path)) == ([more] if more else [])
    names = {"vgprs": "vgprs", "lds_bytes": "lds"}
    enough = {names[name]: most for name, most in loop["next_needs"].items()}
    for name in enough:
        assert explain(saved(kernel([LDS_READ], **sizes | enough)), "--json")[0]["waves"] == loop["next_waves"]
        too_much = sizes | enough | {name: enough[name] + 1}
        assert explain(saved(kernel([LDS_READ], **too_much)), "--json")[0]["waves"] == waves


def test_an_unknown_lds_size_means_one_workgroup_and_a_note(explain, saved):
    path = saved(kernel([LDS_READ, "s_waitcnt lgkmcnt(0)"], vgprs=64))
    [assumed], [told] = explain(path, "--json"), explain(path, "--json", "--lds-bytes", 40960)
    assert (assumed["waves"], told["waves"]) == (1, 4)
    assert told["cycles"] < told["lone_cycles"] == assumed["cycles"]
    assert "assumed one resident workgroup" in explain(path) and "assumed" not in explain(path, "--lds-bytes=0")
    assert "Not even one workgroup fits" in explain(path, "--lds-bytes=999999")
    assert explain(saved(kernel(["ds_bpermute_b32 v1, v2, v3"], vgprs=64)), "--json")[0]["waves"] == 8


def test_spills_and_copies_are_counted_inside_the_loop_only(explain, saved):
    spills = ["scratch_load_dword v1, off, off", "v_writelane_b32 v9, s4, 0", "v_readlane_b32 s4, v9, 0"]
    copies = ["v_mov_b32_e32 v1, v2", "v_accvgpr_read_b32 v3, a4", "v_mov_b64 v[4:5], v[6:7]"]
    neither = ["v_mov_b32 v1, 0", "v_mov_b32 v1, s2", "v_mov_b32_dpp v1, v2 row_shr:1", "v_readlane_b32 s4, v8, 0"]
    [loop] = explain(saved(kernel([*spills, *copies, *neither], above=[*spills, *copies])), "--json")
    assert (loop["spills"], loop["copies"]) == (3, 3)


def test_builds_are_compared_for_the_same_matrix_work(explain, saved):
    wait = [LOAD, "s_waitcnt vmcnt(0)"]
    stock, unrolled = saved(kernel(wait), "stock/k.s"), saved(kernel([MATRIX["gfx950"], *wait]), "ours/k.s")
    [loop] = explain(unrolled, "--against", stock, "--waves=1", "--json")
    assert loop["against"] == explain(stock, "--waves=1", "--json")[0]
    gain = f"{2 * loop['against']['cycles'] / loop['cycles']:.2f}x"
    screen = explain(unrolled, "--against", stock, "--waves=1")
    assert f"A is {gain} faster than B" in screen
    assert re.search(rf"Cycles a trip +{loop['cycles']:.0f} +{loop['against']['cycles']:.0f}\n", screen)
    assert gain in explain(unrolled.parent, "--against", stock.parent, "--waves=1")


def test_a_folder_is_a_table_worst_first_and_a_bad_file_fails_alone(explain, saved, tmp_path, capsys):
    for name, nops in (("a.s", 2), ("b.s", 9), ("c.s", 5)):
        saved(kernel(["s_nop 15"] * nops, vgprs=512), name)
    saved("define void @f() {\n  ret void\n}\n", "a.ll")
    assert re.findall(r"(\w\.s):4 k", explain(tmp_path)) == ["b.s", "c.s", "a.s"]
    saved("\0", "bad.s")
    assert main(["explain", str(tmp_path)]) == 1
    output, errors = capsys.readouterr()
    assert "bad.s:1: error" in errors and output.count(".s:4 k") == 3


def test_a_file_saved_on_windows(explain, saved):
    text = kernel([LOAD, ".loc 1 12 3 ; \u00e9", "s_waitcnt vmcnt(0)"])
    clean = explain(saved(text))
    assert explain(saved("\ufeff" + text.replace("\n", "\r\n").rstrip())) == clean


def test_read_options_and_the_processor_come_from_flags(explain, saved):
    path = saved(f".Lloop:\n.rept copies\n{MATRIX['gfx950']}\n.endr\ns_cbranch_scc1 .Lloop\n")
    assert explain(path, "--mcpu=gfx950", "--defsym=copies=3", "--json")[0]["bound"] == 48
    assert "give one with --mcpu" in explain(path, "--defsym=copies=3", status=2)
    assert "no timing model for gfx908" in explain(path, "--mcpu=gfx908", "--defsym=copies=3", status=1)


def test_bad_usage_names_its_cause(explain, saved):
    assert "wavepass compile" in explain(judges.reference("corpus/fuse/main_tail.ll"), status=1)
    assert "--waves: takes a whole number from 1" in explain("k.s", "--waves=0", status=2)
    assert "cannot read it" in explain(saved(kernel([])), "--against", "absent.s", status=1)
    assert "has no code" in explain(saved(""), "--mcpu=gfx950", status=1)


def test_the_pass_logs_what_the_command_says(explain):
    path = judges.reference("corpus/triton/gemm_f16_64_gfx1250.s")
    outcome = run_pass(path, "explain", facts={"gemm": {"lds_bytes": 8192}})
    [event], [loop] = outcome.steps("explained"), explain(path, "--lds-bytes=8192", "--json")
    assert not outcome.changed and loop.items() <= event.items() and loop["waves"] > 1


@pytest.mark.parametrize(("cpu", "reason"), [(None, "no-target"), ("gfx908", "no-timing-model"), ("gfx950", "no-loop")])
def test_the_pass_says_why_it_has_nothing_to_say(cpu, reason):
    [event] = run_pass("k:\n  s_endpgm\n", "explain", "asm", mcpu=cpu).events
    assert event["reason"] == reason and event["meaning"]
