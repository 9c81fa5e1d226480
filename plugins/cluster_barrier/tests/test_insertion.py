import csv
import random
import re

import pytest
from assembler import assemble, disassemble, expand
from barrier_checks import REGISTRY
from barrier_kernels import LOAD, READ, SIGNAL, SYNC, WAIT, WAVE_INDEX, WMMA, Gemm, flatten, gate, kernel
from barrier_model import find_fault, parse, run_wave
from judges import corpus, oracle, reference
from mutations import cpu_limit, mutate

import wavepass
from wavepass.testing import run_pass, unavailable
from wavepass_cluster_barrier.placement.knobs import Statistics, reduce_per_loop, signal_lead

KNOB = "ReduceClusterBarrierPerLoop"


def insert(source, options="", **settings):
    """Every result is proven, and a second run changes nothing."""
    pipeline = f"cluster-barrier<{options}>"
    outcome = run_pass(source, pipeline, "asm", registry=REGISTRY, **settings)
    if outcome.changed:
        assert wavepass.check(outcome.module, registry=REGISTRY) == []
        assert not run_pass(outcome.text, pipeline, "asm", registry=REGISTRY, **settings).changed
    return outcome


def loop(*body, start=WAVE_INDEX, **options):
    latch = ["s_sub_u32 s5, s5, 1", "s_cbranch_scc0 head"]
    return kernel(".set sgprWaveIdx, 4", start, "head:", body, latch, "s_endpgm", **options)


def sketch(text):
    """The barriers, branches, WMMAs and loads of a text, in a word each."""
    words = {SYNC[0]: "WS", SYNC[1]: "WW", SIGNAL: "CS", WAIT: "CW", "v_wmma": "M", "tensor_load": "TL", "s_cmp": "cmp"}
    words |= {"s_cbranch": "br", "s_wait_": "drain", "s_add_u32": "add", "s_addc": "addc", "s_clause": "clause"}
    return " ".join(word for line in text.splitlines() for start, word in words.items() if line.startswith(start))


def reasons(outcome):
    return [event["reason"] for event in outcome.steps("declined")]


@pytest.mark.parametrize("path", corpus("barrier/insert/*.s"))
def test_the_corpus_gets_the_expected_handshakes(path, tmp_path):
    source, judged = reference(path), {}
    with reference("corpus/barrier/insert/expected.tsv").open() as table:
        (row,) = (row for row in csv.DictReader(table, delimiter="\t") if row["name"] == source.stem)
    for option, column in ((0, "knob_0"), (1, "knob_1"), (-1, "unset")):
        outcome = insert(source, f"reduce-per-loop={option}")
        (knob,) = outcome.steps("knob", name=KNOB)
        assert (knob["value"], knob["source"]) == (
            (option, "user") if option >= 0 else (int(row["reduce"]), row["source"])
        )
        assert (knob["sumWmmaLatencyCycles"], knob["dsLoadCount"]) == (int(row["S"]), int(row["N"]))
        count = int(row[f"handshakes_{column}"])
        assert [event["rule"] for event in outcome.steps("handshake")] == [1, *[3] * count, 4]
        if outcome.text not in judged:
            assemble(outcome.text, tmp_path / "k.o")
            (after := tmp_path / "k.s").write_text(outcome.text)
            judged[outcome.text] = oracle("barrier_check.py", source, after, "--runs", 8)
        assert judged[outcome.text].split()[-1] == str(count)


@pytest.mark.parametrize("path", corpus("triton/tdm_gemm*.s") + corpus("triton/tdm_cluster2_nosync*.s"))
def test_triton_kernels_get_a_handshake_in_their_loop(path, tmp_path):
    outcome = insert(reference(path))
    (after := tmp_path / "k.s").write_text(outcome.text)
    assert oracle("barrier_check.py", reference(path), after, "--runs", 8).split()[-1] == "1"
    try:
        from triton.backends.amd.compiler import assemble_amdgcn
    except ImportError:
        unavailable("Triton")
    assert assemble_amdgcn(outcome.text, "gfx1250", "").startswith(b"\x7fELF")


@pytest.mark.parametrize("path", corpus("triton/tdm_*.s") + corpus("barrier/insert/s*.s"))
def test_no_installed_constraint_objects_to_the_inserted_code(path):
    registry = wavepass.Registry.discover()
    before = wavepass.load(reference(path), registry=registry)
    after = run_pass(reference(path), "cluster-barrier", registry=registry).module
    codes = [[each.code for each in wavepass.check(module, registry=registry)] for module in (before, after)]
    assert codes[0] == codes[1]


def test_a_triton_kernel_with_its_own_handshake_is_left_alone():
    outcome = insert(reference("corpus/triton/tdm_cluster4_sync_gfx1250.s"))
    assert not outcome.changed
    assert wavepass.check(outcome.module, registry=REGISTRY) == []


@pytest.mark.parametrize("seed", range(30))
def test_generated_kernels_keep_their_meaning_and_the_protocol(seed):
    chance = random.Random(seed)
    gemm = Gemm.random(chance)
    reduces = chance.random() < 0.3
    outcome = insert(str(gemm), f"reduce-per-loop={int(reduces)};lead-cycles={chance.choice([-1, 0, 30, 5000])}")
    rules = [event["rule"] for event in outcome.steps("handshake")]
    has_tail_trigger = gemm.is_persistent and gemm.has_tail_barrier
    assert (rules.count(1), rules.count(4)) == (gemm.guards_prefetch, not has_tail_trigger)
    assert len(outcome.steps("handshake", loop="label_LoopBeginL")) == (1 if reduces else gemm.copies)
    before, after = (parse(expand(text)) for text in (str(gemm), outcome.text))
    for arguments in [(length, tiles) for length in range(9) for tiles in (1, 2)]:
        runs = [run_wave(after, wave, gemm.waves, arguments) for wave in range(gemm.waves)]
        assert find_fault([barriers for barriers, _ in runs]) is None
        assert [seen for _, seen in runs] == [run_wave(before, w, gemm.waves, arguments)[1] for w in range(gemm.waves)]


@pytest.mark.parametrize(
    ("cycles", "loads", "reduces", "lead"),
    [
        (2501, 500, 1, 200),
        (2505, 501, 1, 200),
        (2500, 100, 0, 200),
        (2501, 501, 0, 200),
        (500, 1, 0, 100),
        (501, 1, 0, 200),
    ],
)
def test_the_boundaries_of_the_policy(cycles, loads, reduces, lead):
    statistics = Statistics(1, cycles, loads)
    assert (reduce_per_loop(-1, statistics).value, signal_lead(-1, statistics).value) == (reduces, lead)


@pytest.mark.parametrize(
    ("text", "option", "expected"),
    [
        (loop([WMMA] * 313, [READ] * 500, SYNC, LOAD), -7, (1, "policy")),
        (loop([WMMA] * 313, [READ] * 501, SYNC, LOAD), -1, (0, "policy")),
        (loop([WMMA] * 313, SYNC, LOAD), -1, (0, "static")),
        (loop(READ, SYNC, LOAD), 2000, (1, "user")),
        (kernel(LOAD, [WMMA] * 400, READ, "s_endpgm"), -1, (0, "static")),
        (loop([WMMA] * 400, READ, start="/* Tail Loop */"), -1, (0, "static")),
    ],
    ids=["on", "off", "no LDS read", "user", "no loop", "only a tail loop"],
)
def test_the_source_of_the_knob(text, option, expected):
    (knob,) = insert(text, f"reduce-per-loop={option}").steps("knob", name=KNOB)
    assert (knob["value"], knob["source"]) == expected


def test_a_peeled_trip_is_not_counted_and_does_not_rename_the_loop():
    outcome = insert(str(Gemm(copies=2, wmmas=8, reads=2, is_peeled=True)))
    assert len(outcome.steps("knob", wmma=16, dsLoadCount=4)) == 2


@pytest.mark.parametrize(("wmmas", "decisions"), [(249, "kept shared kept"), (250, "kept kept kept")])
def test_copies_share_below_2000_cycles(wmmas, decisions):
    outcome = insert(loop([[WMMA] * wmmas, SYNC, LOAD] * 3), "reduce-per-loop=1")
    assert [event["decision"] for event in outcome.steps("trigger")] == decisions.split()
    again = insert(outcome.text, "reduce-per-loop=0")
    assert len(again.steps("handshake")) == decisions.count("shared")


CARRY = ["s_add_u32 s10, s10, 1", "s_addc_u32 s11, s11, 0"]


@pytest.mark.parametrize(
    ("body", "lead", "expected"),
    [
        ([[WMMA] * 4, "s_wait_dscnt 0", SYNC, LOAD], 16, "M M cmp br CS M M CW drain WS WW TL"),
        ([WMMA, SYNC, LOAD], 0, "M cmp br CS CW WS WW TL"),
        ([WMMA, CARRY[0], WMMA, SYNC, LOAD, CARRY[1]], 0, "M cmp br CS add M CW WS WW TL addc"),
        ([WMMA, "inner:", WMMA, SYNC, LOAD], 99, "M cmp br CS M CW WS WW TL"),
        ([SYNC, LOAD, WMMA, SYNC, LOAD], 99, "cmp br CS CW WS WW cmp br CS TL M CW WS WW TL"),
        ([CARRY[0], "inner:", WMMA, CARRY[1], WMMA, SYNC, LOAD], 99, "add M addc cmp br CS M CW WS WW TL"),
        ([WMMA, "s_clause 1", READ, READ, SYNC, LOAD], 1, "M cmp br CS clause CW WS WW TL"),
    ],
    ids=["lead", "no lead", "above a carry", "segment", "previous trigger", "below a carry", "clause"],
)
def test_where_the_signal_goes(body, lead, expected):
    assert sketch(insert(loop(body), f"lead-cycles={lead}").text) == f"{expected} br"


def test_the_signal_climbs_no_more_than_900_cycles():
    for wmmas, expected in ((100, "CS add"), (120, "addc cmp br CS")):
        assert expected in sketch(insert(loop(CARRY[0], [WMMA] * wmmas, CARRY[1], SYNC, LOAD), "lead-cycles=50").text)


def test_events_name_the_lines_that_the_code_went_above():
    text = loop([WMMA] * 4, "s_wait_dscnt 0", SYNC, LOAD)
    outcome = insert(text, "lead-cycles=16")
    (event,) = outcome.steps("handshake", rule=3, loop="head")
    lines = ["", *text.splitlines()]
    assert [lines[event[key]] for key in ("signal_line", "wait_line", "line")] == [WMMA, "s_wait_dscnt 0", SYNC[0]]
    assert event["wait_cycle"] - event["signal_cycle"] == 16


def test_without_a_spare_sgpr_the_gate_needs_none(tmp_path):
    every = [f"v_mov_b32 v1, s{number}" for number in range(32)]
    outcome = insert(loop(SYNC, LOAD, every, start=".set sgprWaveIdx, UNDEF"))
    assert "s_bfe_u32 null, ttmp8" in outcome.text
    assemble(outcome.text, tmp_path / "k.o")


def test_the_opening_wait_gets_a_workgroup_barrier_only_when_a_signal_could_follow_without_one():
    text = str(Gemm(copies=1, wmmas=1))
    assert "CW WS WW TL" in sketch(insert(text).text).partition("M")[0]
    assert "CW TL" in sketch(
        insert(text.replace("label_ShadowInitStart:", "\n".join(["label_ShadowInitStart:", *SYNC]))).text
    )


@pytest.mark.parametrize(
    ("text", "settings", "reason"),
    [
        (loop(SYNC, LOAD, metadata=".cluster_dims: [1, 1, 1]"), {}, "not-a-cluster"),
        (loop(SYNC, LOAD, name="Cijk_CD1_1_x"), {}, "not-a-cluster"),
        (loop(SYNC, LOAD), {"facts": {"k": {"cluster_dims": (1, 1, 1)}}}, "not-a-cluster"),
        (loop(SYNC, LOAD, cpu="gfx1200"), {}, "no-cluster-barriers"),
        (loop(SYNC, LOAD, "s_branch 0"), {}, "numeric-branch"),
        (".type f,@function\nf:\ns_setpc_b64 s[30:31]", {}, "not-a-kernel"),
        (loop(SYNC, "inner:", LOAD), {}, "no-trigger"),
        (kernel(SYNC, LOAD, "s_endpgm"), {}, "no-trigger"),
        (loop(CARRY[0], "inner:", SYNC, LOAD, CARRY[1]), {}, "scc-live"),
        (loop(SYNC, ".long 0xbf800000", LOAD), {}, "opaque-instruction"),
        (loop(".macro M", LOAD, SYNC, LOAD, ".endm", "M"), {}, "inside-macro-or-clause"),
        (kernel(WAVE_INDEX, gate(), "head:", SYNC, LOAD, "s_cbranch_vccz head", WAIT, "s_endpgm"), {}, "unproven"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_is_declined(text, settings, reason):
    outcome = insert(text, **settings)
    assert not outcome.changed
    assert reasons(outcome)[-1] == reason


def test_disassembly_with_labels_is_changed(tmp_path):
    assert len(insert(disassemble(loop(SYNC, LOAD), tmp_path)).steps("handshake")) == 1


def test_the_kernels_of_one_file_get_different_labels(tmp_path):
    body = [["k{}:", "head{}:", *SYNC, LOAD, "s_cbranch_vccz head{}", "s_endpgm", ".type k{},@function"]] * 2
    outcome = insert("\n".join(line.format(n) for n, lines in enumerate(body) for line in lines))
    assert [event["function"] for event in outcome.steps("handshake")] == ["k0", "k1"]
    assemble(outcome.text, tmp_path / "k.o")


def test_a_file_as_users_save_it_gets_the_same_handshakes():
    text = str(Gemm(uses_macro=True))
    saved = "\ufeff// é\r\n" + re.sub(r"(?m)^s_(\w+) ", r" \ts_\1\t", text).replace("\n", " \r\n").rstrip()
    assert parse(expand(insert(saved).text.removeprefix("\ufeff"))) == parse(expand(insert(text).text))


@pytest.mark.parametrize("path", corpus("barrier/sections/*.s"))
def test_corpus_sections_wait_after_the_signal_and_before_the_first_exit(path, tmp_path):
    text = insert(reference(path), "style=section").text
    assert text.index(SIGNAL) < text.index(WAIT) < text.index("s_cbranch_scc1 label_SkipToNLL")
    (after := tmp_path / "k.s").write_text(text)
    assert oracle("barrier_check.py", reference(path), after, "--runs", 8).startswith("ok")
    assemble(text, tmp_path / "k.o")


EXIT = ["s_cmp_le_u32 s[sgprLoopCounterL], 1", "s_cbranch_scc1 label_SkipToNLL"]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ([EXIT, EXIT], "WS WW cmp br CS cmp CW br cmp br"),
        ([SYNC, WMMA, WMMA, EXIT], "WS WW cmp M br CS M cmp CW br"),
        ([SYNC, EXIT, WMMA], "WS WW cmp br CS cmp CW br M"),
        ([SYNC, WMMA], "WS WW cmp M br CS CW"),
        ([SYNC, EXIT[0], WMMA, EXIT[1]], "WS WW cmp br CS cmp M CW br"),
        ([EXIT[0], SYNC, EXIT[1]], "WS WW cmp br CS cmp WS WW CW br"),
        ([SYNC, LOAD, "head:", WMMA, EXIT[0], "s_cbranch_scc0 head"], "WS WW cmp br CS TL CW M cmp br"),
    ],
    ids=["no barrier", "WMMA", "WMMA past the exit", "no exit", "SCC live at the WMMA", "SCC live", "loop head"],
)
def test_sections(body, expected):
    text = insert("\n".join(flatten(".set sgprWaveIdx, 4", body)), "style=section").text
    assert sketch(text) == expected
    for comment in ("wave 0?", "only wave 0 signals the cluster", "cluster_barrier signal", "cluster_barrier wait"):
        assert f"// {comment}\n" in text


def test_a_section_for_a_target_without_cluster_barriers_is_an_error():
    with pytest.raises(wavepass.InputError, match="gfx1200 has no cluster barriers"):
        insert("s_nop 0\n", "style=section", mcpu="gfx1200")


def test_damaged_input_gets_a_result_or_a_plain_error():
    for seed in range(100):
        chance = random.Random(seed)
        text = str(Gemm.random(chance))
        text = insert(text).text if seed % 5 == 0 else text
        start = text.index("\nk:") if seed % 3 else 0
        pipeline = chance.choice(["cluster-barrier"] * 3 + ["cluster-barrier<style=section>"])
        with cpu_limit(60):
            try:
                outcome = run_pass(text[:start] + mutate(text[start:], chance), pipeline, "asm", registry=REGISTRY)
                wavepass.check(outcome.module, registry=REGISTRY)
            except wavepass.InputError as error:
                assert "\n" not in str(error)
