"""`schema1.jsonl` is a log that a user has kept. Never regenerate it: every later version must open it."""

import json
from pathlib import Path

import pytest

from wavepass.cli import main

LOG = Path(__file__).with_name("schema1.jsonl")
RECORDS = [json.loads(line) for line in LOG.read_text().splitlines()]


@pytest.fixture
def log(capsys):
    return lambda *arguments: (main(["log", *map(str, arguments)]), *capsys.readouterr())


def test_a_stored_log_says_why_a_loop_was_not_fused(log):
    assert log(LOG, "--summary", "--pass", "fuse-loops")[1].splitlines()[:4] == [
        "Refused by fuse-loops: backward-dependence (1)",
        "  backward_dep.ll:27: k: for.body, for.body8",
        "    line 19: store i32 %mul, ptr %arrayidx2, align 4",
        "    line 32: %1 = load i32, ptr %arrayidx10, align 4",
    ]


def test_every_event_is_printed_and_then_only_real_refusals(log):
    status, output, errors = log(LOG)
    events, summary = output.split("\n\n")
    assert (status, errors, len(events.splitlines())) == (0, "", len(RECORDS))
    assert "Refused by unroll-local: disabled (2)" in summary
    assert "runtime-trip-count" in events and "runtime-trip-count" not in summary
    assert log(LOG, "--summary", "--pass=cluster-barrier")[1] == "Nothing was refused.\n"


@pytest.mark.parametrize(
    ("filters", "keeps"),
    [
        ([], lambda event: True),
        (["--channel", "AMDGPUtti,loop-unroll"], lambda event: event["pass"] == "unroll-local"),
        (["--pass", "wmma-sched", "--pass", "cluster-barrier"], lambda event: event["file"].startswith("k.")),
        (["--function", "k", "--step", "refused,skipped"], lambda event: "instructions" in event),
        (["--reason", "disabled"], lambda event: event.get("kind") == "none"),
    ],
)
def test_filters(log, filters, keeps):
    printed = [json.loads(line) for line in log(LOG, "--json", *filters)[1].splitlines()]
    assert printed == list(filter(keeps, RECORDS)) != []


def test_a_filter_that_matches_nothing_lists_what_would(log):
    errors = "wavepass: no event matches --step; found: group, refused\n"
    assert log(LOG, "--pass", "fuse-loops", "--step", "refuse") == (0, "", errors)


def test_a_long_list_of_places_is_cut_short(log):
    assert "  and 3 more; see --reason disabled" in log(LOG, LOG, LOG, LOG, "--summary")[1]


def test_a_log_saved_on_windows(log, tmp_path):
    (tmp_path / "log").write_bytes(b"\xef\xbb\xbf" + LOG.read_bytes().replace(b"\n", b"\r\n\r\n").rstrip())
    assert log(tmp_path / "log") == log(LOG)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"event": "cut sho', "this line is not JSON"),
        pytest.param("[" * 100_000, "this line is not JSON", id="deep"),
        ("[1]", "this is no wavepass event"),
        ('{"schema": 2}', "the log has schema 2, and this wavepass reads up to 1"),
        ('{"schema": 1, "event": "x"}', "this event has no 'step'"),
    ],
)
def test_a_bad_log_names_the_line(log, tmp_path, line, cause):
    (tmp_path / "log").write_text(f"{json.dumps(RECORDS[0])}\n{line}\n")
    status, output, errors = log(tmp_path / "log")
    assert (status, output) == (1, "")
    assert errors.startswith(f"{tmp_path / 'log'}:2: error: {cause}")
