"""The page as a browser lays it out, against the log of the same run."""

import json
from pathlib import Path

import browser
import pytest
import synthetic
import toy

from wavepass.cli import main

MARKUP = "<script>document.title='run'</script><img src=x onerror=alert(1)>"
PIPELINE = "fuse-loops,unroll-local,wmma-sched<vgpr-budget=96>,cluster-barrier"

QUESTIONS = """
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const box = element => element.getBoundingClientRect().toJSON();
return {
  active: all("script, img, iframe, link, [onerror], [src]").length,
  overflows: document.documentElement.scrollWidth > document.documentElement.clientWidth,
  text: document.body.textContent,
  deadLinks: all("a").map(link => link.getAttribute("href")).filter(to => !document.getElementById(to.slice(1))),
  rows: all(".row").map(row => ({
    file: row.closest("article").querySelector("h2").textContent,
    kind: row.classList[1],
    old: +row.children[0].textContent,
    new: +row.children[1].textContent,
    text: row.querySelector("code").textContent,
    steps: all(".event b", row).map(step => step.textContent),
    isBeside: all("aside", row).every(aside => box(aside).left >= box(row.querySelector("code")).right - 1),
  })),
  timelines: all(".timeline").map(svg => ({
    which: svg.dataset.which,
    wmmas: all(".wmma rect", svg).map(box),
    loads: all(".lds-load rect", svg).map(box),
    live: box(svg.querySelector(".live")),
    budget: box(svg.querySelector("path.budget")),
  })),
  spans: all(".place rect").map(box),
};"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (kernels := folder / "in").mkdir()
    ir = synthetic.llvm_ir(1, 2).replace("@kernel0", f'@"{MARKUP}"').replace("%second.next, %n", "%second.next, 77")
    (kernels / "<i>.ll").write_text(ir)
    (kernels / "k.mir").write_text(synthetic.mir(1, 8).replace("addrspace 3)", f"addrspace 3) ; {MARKUP}"))
    (kernels / "k.s").write_text(synthetic.assembly(1, 24).replace("  tensor_load", f"  // {MARKUP}\n  tensor_load"))
    common = [str(kernels), "-p", PIPELINE]
    assert main(["report", *common, "-o", str(folder / "page.html"), "--log", str(folder / "log")]) == 0
    assert main(["opt", *common, "-o", str(folder / "out")]) == 0
    return folder


@pytest.fixture(scope="module")
def page(folder):
    return browser.evaluate(folder / "page.html", QUESTIONS)


def logged(folder, step):
    events = map(json.loads, (folder / "log").read_text().splitlines())
    return [event for event in events if event["step"] == step]


def test_markup_in_a_name_a_symbol_or_a_comment_stays_text(page):
    assert page["active"] == 0
    assert "<i>.ll" in page["text"]
    assert f"{MARKUP}: first, second" in page["text"]
    assert f"  // {MARKUP}" in [row["text"] for row in page["rows"]]


def test_the_page_fits_and_its_links_lead_somewhere(page):
    assert (page["overflows"], page["deadLinks"]) == (False, [])


@pytest.mark.parametrize("name", ["k.mir", "k.s"])
def test_the_diff_turns_the_input_into_what_opt_writes(folder, page, name):
    rows = [row for row in page["rows"] if row["file"].endswith(name)]
    gone = {row["old"] for row in rows if not row["new"]}
    lines = [line for at, line in enumerate((folder / "in" / name).read_text().splitlines(), 1) if at not in gone]
    for row in rows:
        if not row["old"]:
            lines.insert(row["new"] - 1, row["text"])
    assert lines == (folder / "out" / name).read_text().splitlines()


def test_events_stand_beside_their_lines(folder, page):
    for step in ("refused", "decision", "handshake"):
        beside = [row["old"] for row in page["rows"] for shown in row["steps"] if shown == step]
        assert sorted(beside) == sorted(event["line"] for event in logged(folder, step)) != []
    assert all(row["isBeside"] for row in page["rows"])


def test_both_timelines_are_drawn_to_one_scale(folder, page):
    events = logged(folder, "timeline")
    assert [timeline["which"] for timeline in page["timelines"]] == ["before", "after"]
    origin, scale = page["timelines"][0]["live"]["left"], page["timelines"][0]["live"]["width"] / events[0]["cycles"]
    for event, timeline in zip(events, page["timelines"], strict=True):
        for kind, marks in (("wmma", timeline["wmmas"]), ("lds-load", timeline["loads"])):
            expected = [origin + point[0] * scale for point in event["points"] if point[2] == kind]
            assert [mark["left"] for mark in marks] == pytest.approx(expected, abs=1.5)
            assert all(mark["width"] > 0 and mark["height"] > 0 for mark in marks)
        peak = max(point[4] for point in event["points"])
        assert (timeline["live"]["top"] > timeline["budget"]["top"] + 1) == (peak < event["budget"])


def test_each_handshake_has_a_span(folder, page):
    handshakes = logged(folder, "handshake")
    assert len(page["spans"]) == len(handshakes) > 1
    assert all(f"{event['signal_line']} → {event['wait_line']}" in page["text"] for event in handshakes)
    by_line = sorted(zip(handshakes, page["spans"], strict=True), key=lambda pair: pair[0]["signal_line"])
    assert [span["left"] for _, span in by_line] == sorted(span["left"] for span in page["spans"])


def test_a_failed_pass_gets_a_page_and_unreadable_input_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.toy").write_text(toy.source())
    command = ["report", "--plugin", toy.__file__, "-o", "page.html", "-p", "append<word=trap>"]
    assert main([*command, "k.toy"]) == 1
    text = Path("page.html").read_text()
    assert "failed NoTraps" in text and "<code>  trap</code>" in text
    assert main([*command, "absent.toy"]) == 1
    assert Path("page.html").read_text() == text
