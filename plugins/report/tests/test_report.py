"""What `wavepass report` puts on the page. `test_page.py` looks at it in browsers."""

import html
import json
import random
import re
from pathlib import Path

import judges
import pytest
import toy

from wavepass.cli import main

GEMM = judges.ROOT / "examples/kernels/tdm_gemm_f16_128_gfx1250.mir"
THIRD_PARTY = """
import json, pathlib, attrs, wavepass

@attrs.frozen
class Replay(wavepass.Pass):
    name, format, channels = "replay", "asm", ("theirs",)

    def run(self, function, context):
        for event in json.loads(pathlib.Path(__file__).with_name("events.json").read_text()):
            context.channel("theirs")(event.pop("step"), **event)
"""
POINTS = [[0, 50, "lds-load", 2, 10], [1, 1, "other", 3, 10], [50, 8, "wmma", 4, 30], [51, 2, "dma", 0, 20]]


@pytest.fixture
def report(tmp_path):
    def run(*arguments):
        assert main(["report", *map(str, arguments), "-o", str(tmp_path / "page.html")]) == 0
        return (tmp_path / "page.html").read_text()

    return run


@pytest.fixture
def replay(report, tmp_path):
    """The page of a third party's pass that logs these events."""

    def run(*events):
        (tmp_path / "plugin.py").write_text(THIRD_PARTY)
        (tmp_path / "events.json").write_text(json.dumps(events))
        (tmp_path / "k.s").write_text("k:\n  s_nop 1\n  s_nop 2\n  s_nop 3\n  s_endpgm\n")
        return report(tmp_path / "k.s", "--plugin", tmp_path / "plugin.py", "-p", "replay")

    return run


def words(page):
    return " ".join(html.unescape(re.sub(r"(?s)<style>.*</style>|<[^>]*>", " ", page)).split())


def explained(capsys, *arguments):
    assert main(["explain", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_with_no_pipeline_it_shows_what_explain_knows(report, capsys):
    arguments = judges.reference("corpus/triton/gemm_f16_64_gfx1250.s"), "--lds-bytes=100000"
    text, loop = words(report(*arguments)), explained(capsys, *arguments)
    assert f"{loop['cycles']:.0f} cycles a trip" in text and loop["limit"] in text and "capped by LDS" in text
    assert f"{loop['stalls'][0]['waits_for']}; {loop['stalls'][0]['source']}" in text
    assert f"The matrix pipe is idle for {loop['lone_cycles'] - loop['bound']:.0f} cycles" in text


def test_a_code_object_is_explained_as_its_assembly_is(report, capsys, tmp_path):
    source, binary = judges.reference("corpus/triton/gemm_fp8_128_gfx950.s"), tmp_path / "k.hsaco"
    assert main(["compile", str(source), "-o", str(binary)]) == 0
    loop = explained(capsys, source)
    assert explained(capsys, binary)["idle"] == loop["idle"] and loop["limit"] in words(report(binary))


def test_scheduled_ir_is_compared_with_what_the_code_generator_makes_of_the_input(report, capsys, tmp_path):
    kernel, pipeline = judges.reference("corpus/triton/gemm_f16_64_gfx1250.ll"), ("-p", "wmma-sched<effort=quick>")
    text = words(report(kernel, *pipeline))
    assert "Before, in the input's order" in text
    assert main(["opt", str(kernel), *pipeline, "-o", str(tmp_path / "ours.ll")]) == 0
    for source, name in ((kernel, "stock.s"), (tmp_path / "ours.ll", "ours.s")):
        assert main(["compile", str(source), "-o", str(tmp_path / name)]) == 0
    loop = explained(capsys, tmp_path / "ours.s", "--against", tmp_path / "stock.s")
    assert f"Stock With the pipeline Cycles a trip {loop['against']['cycles']:.0f} {loop['cycles']:.0f}" in text


def test_without_a_code_generator_it_says_that_there_is_no_stock(report):
    text = words(report(GEMM, "-p", "wmma-sched<effort=quick>", "--disable-plugin=toolchain"))
    assert "no comparison with stock: no installed plugin has the command `compile`" in text
    assert "the input's order, which is not LLVM's schedule" in text and "than stock" not in text


def test_a_third_party_gets_timelines_with_a_ratio_a_warning_and_explained_gaps(replay):
    common = {"step": "timeline", "block": "b", "points": POINTS, "is_loop": False}
    page = replay(
        {**common, "which": "before", "cycles": 116},
        {**common, "which": "after", "cycles": 58, "budget": 24, "idle": [[0, 50, "napping", 4]]},
    )
    text = words(page)
    assert "One run through the block, by the pass's own model: 2.00x faster than the input's order" in text
    assert "does not fit its budget of 24 VGPRs" in text and " dma " in text
    assert "48 waiting for LDS" in text and "idle for 50 cycles: 50 napping" in text
    assert 'href="#f0p0l4" aria-label="Cycle 50, 30 live VGPRs. Line 4: s_nop 3"' in page


def test_a_refusal_with_no_line_has_no_link_and_repeated_events_are_folded(replay):
    refusals = [{"step": "refused", "reason": "why", **where} for where in ({}, {"line": 99})]
    page = replay(*refusals, *[{"step": "candidate", "line": 2}] * 29)
    assert "Could not: why" in page and "<a href" not in page.partition('class="cause')[2].partition("</ul>")[0]
    assert "<summary>29 candidate events</summary>" in page


def test_every_end_of_a_carried_handshake_is_marked_as_its_own(replay):
    text = words(replay({"step": "handshake", "signal_line": 4, "wait_line": 3, "entry_lines": [2], "exit_lines": [5]}))
    ends = re.findall(r"↑ ([a-z ]+) of handshake 1(?:; its \w+ is at line \d of the input)? (\d)", text)
    assert ends == [("first signal", "2"), ("wait", "3"), ("signal", "4"), ("last wait", "5")]


def test_events_of_any_shape_leave_a_page_with_no_dead_link(replay):
    rng, values = random.Random(0), [None, 0, 2, 4, -1, 2.5, 10**400, True, "", "wmma", [], [[1]], {}, POINTS]
    fields = ["line", "cycles", "budget", "which", "block", "reason", "points", "idle", "instructions"]
    fields += ["signal_line", "wait_line", "signal_cycle", "wait_cycle"]

    def value():
        return rng.choice([*values, [[rng.choice(values[:6]), 1, "wmma", *rng.choices(values, k=2)]], [{"line": []}]])

    steps = ["timeline", "handshake", "refused", "scheduled"]
    page = replay(*({"step": rng.choice(steps), **{each: value() for each in fields}} for _ in range(600)))
    assert 'class="timeline"' in page and 'class="spans"' in page
    assert set(re.findall(r'href="#([^"]*)"', page)) <= set(re.findall(r' id="([^"]*)"', page))


def test_a_failed_pass_gets_a_page_and_unreadable_input_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.toy").write_text(toy.source())
    command = ["report", "--plugin", toy.__file__, "-o", "page.html", "-p", "append<word=trap>"]
    assert main([*command, "k.toy"]) == 1
    text = Path("page.html").read_text()
    assert "failed NoTraps" in text and "<code>  trap</code>" in text
    assert main([*command, "absent.toy"]) == 1
    assert Path("page.html").read_text() == text
