"""What was written against release 0.1.0 keeps working: its names, its calls and its logs."""

import json
import re

import judges
import pytest

from wavepass.cli import main

LOG = judges.reference("released/events-schema-1.jsonl")
# These defaults are a chip's figures, which may be corrected.
FIGURES = re.compile(r"\bTiming\(|^wavepass\.targets\.Timing$")


def by_name(listing):
    """Each fact, with its parameters if it can be called."""
    calls = {line: re.fullmatch(r"((?:hook |\S+ (?=[A-Z]))?[\w.]+)\((.*)", line) for line in listing.splitlines()}
    return {call[1] if call else line: call and parameters(call[2]) for line, call in calls.items()}


def parameters(text):
    """Map each name to its position, whether it may be given by keyword, and its default."""
    pieces, depth = [""], 0
    for token in re.findall(r"'[^']*'|\"[^\"]*\"|.", text):
        depth += (token in "([{") - (token in ")]}")
        if depth < 0:
            break
        pieces += [""] if token == "," and not depth else [pieces.pop() + token]
    pieces = [piece.strip() for piece in pieces if piece]
    found, position = {}, 0
    for index, piece in enumerate(pieces):
        name = re.match(r"[*/]*\w*", piece)[0]
        position = None if name.startswith("*") else position
        if name not in ("*", "/"):
            found[name] = position, "/" not in pieces[index:], piece.partition("=")[2].strip()
            position = None if position is None else position + 1
    return found


def broken_promises(released, current):
    now = by_name(current)
    for name, old in by_name(released).items():
        if name not in now or (old is not None and now[name] is None):
            yield f"{name} is lost"
        elif old is not None:
            new = now[name]
            for key, (position, is_named, default) in old.items():
                if key not in new or position not in (None, new[key][0]) or is_named > new[key][1]:
                    yield f"{name}: {key} is gone or has moved"
                elif default and default != new[key][2]:
                    is_figure = FIGURES.search(name) or FIGURES.search(default)
                    if not (is_figure and new[key][2]):
                        yield f"{name}: {key} has another default"
            # pluggy gives a hook's implementation only the arguments that it names.
            for key in () if name.startswith("hook ") else new.keys() - old.keys():
                if not (new[key][2] or key.startswith("*")):
                    yield f"{name}: {key} is new and required"


def test_no_name_is_lost_and_every_old_call_still_works():
    released = judges.reference("released/api-d749fbb.txt").read_text()
    assert list(broken_promises(released, judges.oracle("public_api.py"))) == []


@pytest.mark.parametrize(
    ("current", "cause"),
    [
        ("m.f(a: int, b: dict[str, int] = {}, c=',', *, e=0, d: int = 1, **rest) -> int", None),
        ("m.f(a, b={}, d=1)", None),
        ("m.g(a, b={}, *, d=1)", "m.f is lost"),
        ("m.f", "m.f is lost"),
        ("m.f(a, c=0, b={}, *, d=1)", "m.f: b is gone or has moved"),
        ("m.f(a, *, b={}, d=1)", "m.f: b is gone or has moved"),
        ("m.f(a, /, b={}, *, d=1)", "m.f: a is gone or has moved"),
        ("m.f(a, b={}, *, d)", "m.f: d has another default"),
        ("m.f(a, b={}, *, d=2)", "m.f: d has another default"),
        ("m.f(a, b={}, *, d=1, e)", "m.f: e is new and required"),
    ],
)
def test_the_comparison_tells_a_break_from_an_addition(current, cause):
    released = "m.f(a: int, b: dict[str, int] = {}, *, d: int = 1) -> None"
    assert list(broken_promises(released, current)) == ([cause] if cause else [])


def test_a_released_log_opens_whole(capsys):
    events = [json.loads(line) for line in LOG.read_text().splitlines()]
    assert main(["log", str(LOG), "--json"]) == 0
    assert [json.loads(line) for line in capsys.readouterr().out.splitlines()] == events
    assert main(["log", str(LOG)]) == 0
    lines, _, summary = capsys.readouterr().out.partition("\n\n")
    assert len(lines.splitlines()) == len(events)
    assert "Refused by fuse-loops: backward-dependence" in summary
