"""The page as Chromium and Firefox lay it out, against the log of the same run."""

import json
import re
from itertools import pairwise, product
from pathlib import Path

import browser
import judges
import pytest
import synthetic
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from wavepass.cli import main

MARKUP = "<script>document.title='run'</script><img src=x onerror=alert(1)>"
PIPELINE = "fuse-loops,unroll-local,wmma-sched<vgpr-budget=96;effort=quick>,cluster-barrier"
PAGE = "page.html"
WIDE, PHONE = 1300, 400
PRELUDE = """
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const box = element => element.getBoundingClientRect().toJSON();
const unfold = () => all("details").forEach(each => each.open = true);
const isInView = element => element.checkVisibility() && box(element).top >= 0 && box(element).bottom <= innerHeight;
const article = name => all("article").find(each => each.querySelector("h2").textContent.endsWith(name));
"""
TARGET_CODE = 'const [row] = all(".row:target"); return isInView(row) && row.children[3].textContent'
at_any_width = pytest.mark.parametrize("look", [(WIDE, "light")], ids=["wide"])
TEXTS = Path(__file__).with_name("texts.js").read_text()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (kernels := folder / "in").mkdir()
    ir = synthetic.llvm_ir(1, 2).replace("@kernel0", f'@"{MARKUP}"').replace("%second.next, %n", "%second.next, 77")
    (kernels / "<i>.ll").write_text(ir)
    (kernels / "bad.ll").write_text("define void @f( {\n")
    (kernels / "k.mir").write_text(synthetic.mir(1, 8).replace("addrspace 3)", f"addrspace 3) ; {MARKUP}"))
    (kernels / "k.s").write_text(synthetic.assembly(1, 32).replace("  tensor_load", f"  // {MARKUP}\n  tensor_load"))
    common = [str(kernels), "-p", PIPELINE]
    assert main(["report", *common, "--no-compile", "-o", str(folder / PAGE), "--log", str(folder / "log")]) == 1
    assert main(["opt", *common, "-o", str(folder / "out")]) == 1
    gemm = judges.ROOT / "examples/kernels/tdm_gemm_f16_128_gfx1250.mir"
    assert main(["report", str(gemm), "-p", "wmma-sched<effort=quick>", "-o", str(folder / "gemm.html")]) == 0
    return folder


@pytest.fixture(scope="module", params=browser.NAMES)
def driver(request):
    with browser.launch(request.param) as driver:
        yield driver


@pytest.fixture(params=[(WIDE, "light"), (PHONE, "dark")], ids=["wide", "phone"])
def look(request):
    return request.param


@pytest.fixture
def ask(driver, folder, look):
    """Runs a script in the page that was last named."""

    def run(script, *arguments, page=None):
        if page:
            browser.show(driver, folder / page, *look)
        return driver.execute_script(PRELUDE + script, *arguments)

    return run


def follow(driver, ask, link):
    """Firefox follows a link only after the script that clicked it has returned."""
    ask("arguments[0].click()", link)
    WebDriverWait(driver, 10, 0.01).until(
        lambda _: ask('return all(":target")[0]?.id == arguments[0].hash.slice(1)', link)
    )


def logged(folder, step):
    events = map(json.loads, (folder / "log").read_text().splitlines())
    return [event for event in events if event["step"] == step]


@at_any_width
def test_markup_in_a_name_a_symbol_or_a_comment_stays_text(ask):
    assert ask('return all("script, img, iframe, link, [onerror], [src]").length', page=PAGE) == 0
    text = ask("return document.body.textContent")
    assert "<i>.ll" in text and f"{MARKUP}: first, second" in text and f"  // {MARKUP}" in text


@pytest.mark.parametrize(("width", "scheme"), list(product([WIDE, PHONE], ["light", "dark"])))
def test_text_is_legible_and_whole_and_the_page_fits(driver, folder, width, scheme):
    for page, first in ((PAGE, "unfold();"), ("gemm.html", "")):
        browser.show(driver, folder / page, width, scheme)
        found = driver.execute_script(PRELUDE + first + TEXTS)
        assert (found.pop("width"), found.pop("isDark")) == (width, scheme == "dark")
        assert {fault: texts for fault, texts in found.items() if texts} == {}


@at_any_width
def test_every_link_leads_to_one_place(ask):
    ids, targets = ask(
        'return [all("[id]").map(each => each.id), all("a[href]").map(each => each.hash.slice(1))]', page=PAGE
    )
    assert len(set(ids)) == len(ids) and set(targets) <= set(ids)


@at_any_width
def test_the_top_gives_totals_causes_and_cycles(ask):
    text = ask('return document.querySelector("nav").innerText', page=PAGE)
    assert "4 files: 3 changed, 1 failed." in text and "Refused: different-trip-counts" in text
    assert "bad.ll:1: error: " in text and re.search(r"\d+ cycles a trip.* the input \(\d+\)", text)


def test_the_result_comes_first_and_the_noise_is_folded(ask):
    script = 'return [all(".result").filter(isInView).map(each => each.innerText), document.body.scrollHeight]'
    [result], height = ask(script, page="gemm.html")
    assert re.search(r"faster than stock \(\d+\)", result) and height < 4500
    rows_above = ask("""document.querySelector(".listing").open = true;
        const rows = all(".row").filter(each => each.checkVisibility());
        return rows.findIndex(each => each.textContent.includes("V_WMMA"))""")
    assert 0 < rows_above < 400


@pytest.mark.parametrize("name", ["k.mir", "k.s"])
@at_any_width
def test_the_listing_holds_all_of_the_input_and_all_that_opt_writes(folder, ask, name):
    script = """return all(".listing :is(.row, pre)", article(arguments[0])).flatMap(each =>
          each.matches("pre") ? each.textContent.split("\\n").slice(0, -1).map(line => [true, true, line.slice(17)])
            : [[...[0, 1].map(at => !!each.children[at].textContent), each.children[3].textContent]])"""
    rows = ask(script, name, page=PAGE)
    assert [text for is_old, _, text in rows if is_old] == (folder / "in" / name).read_text().splitlines()
    assert [text for _, is_new, text in rows if is_new] == (folder / "out" / name).read_text().splitlines()


def test_events_stand_at_their_lines_and_a_refusal_links_to_what_it_cites(folder, driver, ask):
    shown = ask(
        'return all(".row .event b").map(b => [b.textContent, +b.closest(".row").firstChild.textContent])', page=PAGE
    )
    for step in ("refused", "decision", "handshake"):
        lines = sorted(line for each, line in shown if each == step)
        assert lines == sorted(event["line"] for event in logged(folder, step)) != []
    cited = [each["code"] for event in logged(folder, "refused") for each in event["instructions"]]
    assert cited
    for link, code in zip(ask('return all(".cause li div a")'), cited, strict=True):
        follow(driver, ask, link)
        assert ask(TARGET_CODE).strip() == code


def test_timelines_draw_every_instruction_on_one_scale_and_explain_every_gap(folder, ask):
    events = logged(folder, "timeline")
    script = """document.querySelector(".schedule input").checked = true;
        return all(".schedule .timeline").map(each => ({
          lanes: Object.fromEntries(all(".lane:has(a)", each).map(row => [row.classList[1], all("a", row).map(box)])),
          live: box(each.querySelector(".live")),
          budget: box(each.querySelector("path.budget")),
          label: box(each.querySelector("i.budget")),
        }))"""
    timelines = ask(script, page=PAGE)
    origin, scale = timelines[0]["live"]["left"], timelines[0]["live"]["width"] / events[0]["cycles"]
    for event, timeline in zip(events, timelines, strict=True):
        lanes = timeline["lanes"]
        for kind in {point[2] for point in event["points"]} | {"other"}:
            expected = [origin + point[0] * scale for point in event["points"] if point[2] == kind]
            assert [mark["left"] for mark in lanes[kind.replace("wmma", "matrix")]] == pytest.approx(expected, abs=3)
        assert all(one["right"] <= other["left"] + 0.1 for lane in lanes.values() for one, other in pairwise(lane))
        covered = sum(mark["width"] for mark in lanes["matrix"] + lanes.get("idle", []))
        assert covered == pytest.approx(event["cycles"] * scale, rel=0.02)
        peak = max(point[4] for point in event["points"])
        assert (timeline["live"]["top"] > timeline["budget"]["top"] + 1) == (peak < event["budget"])
        assert timeline["label"]["top"] < timeline["budget"]["top"] < timeline["label"]["bottom"]


def test_a_handshakes_link_shows_its_own_signal_or_wait_and_leads_to_the_other(folder, driver, ask):
    script = """const [end] = all(":target"), added = [];
        for (let row = end.parentNode; (row = row.previousElementSibling)?.matches(".added"); )
          added.push(isInView(row) ? row.textContent : "");
        return [end.textContent, added.join(), isInView(end), all(end.hash)[0].hash == "#" + end.id]"""
    links = ask('return all(".spans a")', page=PAGE)
    assert len(links) == 2 * len(logged(folder, "handshake")) > 2
    for index, link in enumerate(links[:6]):
        follow(driver, ask, link)
        (label, code, is_in_view, leads_back), end = ask(script), ("signal", "wait")[index % 2]
        assert f"{end} of handshake {index // 2 + 1}" in label and f"s_barrier_{end} -3" in code
        assert is_in_view and leads_back


def test_the_keyboard_reaches_a_mark_its_words_and_its_code_and_opens_a_fold(ask, driver):
    def press(*keys):
        ActionChains(driver, duration=0).send_keys(*keys).perform()

    ask('document.querySelector(".schedule input").focus()', page=PAGE)
    press(Keys.TAB, Keys.TAB)
    script = """const mark = document.activeElement, tip = getComputedStyle(mark, "::after");
        return [mark.matches(".lane a") && isInView(mark), mark.ariaLabel, tip.content, tip.position]"""
    is_mark, label, content, position = ask(script)
    assert is_mark and content != "none" and position == "fixed"
    press(Keys.ENTER)
    assert ask(TARGET_CODE).strip()[:80] in label

    ask('document.querySelector(".schedule input").focus()')
    press(Keys.TAB, Keys.ENTER, Keys.TAB)
    assert ask('return document.activeElement.matches("summary")')

    ask('const fold = document.querySelector(".fold"); fold.parentNode.open = true; fold.firstChild.focus()')
    is_shown = 'return document.querySelector(".fold pre").checkVisibility()'
    assert not ask(is_shown)
    press(Keys.ENTER)
    assert ask(is_shown)
