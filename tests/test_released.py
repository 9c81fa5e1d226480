"""What the released manual shows keeps working, and the logs of every release open."""

import json
import pkgutil
from contextlib import suppress

import attrs
import judges
import pytest

import wavepass
from wavepass import hookspecs
from wavepass.cli import main

RELEASED = judges.reference("released")
REGISTRY = wavepass.Registry.discover()


def exists(line, help_of):
    match line.split():
        case ["flag", command, flag]:
            return flag in help_of(command)
        case ["hook", name]:
            return hasattr(hookspecs, name)
        case ["pass", name, "channel", channel]:
            return channel in REGISTRY.passes[name].channels
        case ["pass", name, "option", option]:
            return option in [f"{field.name}={field.default!r}" for field in attrs.fields(REGISTRY.passes[name])]
        case ["registry", kind, name]:
            return name in getattr(REGISTRY, kind)
        case [dotted]:
            with suppress(AttributeError):
                return pkgutil.resolve_name(dotted) is not None
    return False


def test_every_name_that_the_manual_showed_is_still_there(monkeypatch):
    flags = {}

    def note_flags(parser, *_):
        flags[command] |= set(parser._option_string_actions)

    monkeypatch.setattr(wavepass.cli.Parser, "print_help", note_flags)
    for command in REGISTRY.commands:
        flags[command] = set()
        with pytest.raises(SystemExit):
            main([command, "--help"])
    lines = (RELEASED / "documented-080676f.txt").read_text().splitlines()
    assert [line for line in lines if not exists(line, flags.get)] == []


@pytest.mark.parametrize("log", sorted(RELEASED.glob("events-*.jsonl")), ids=lambda path: path.stem)
def test_a_released_log_opens_whole(log, capsys):
    events = [json.loads(line) for line in log.read_text().splitlines()]
    assert main(["log", str(log), "--json"]) == 0
    assert [json.loads(line) for line in capsys.readouterr().out.splitlines()] == events
    assert main(["log", str(log)]) == 0
    lines, _, summary = capsys.readouterr().out.partition("\n\n")
    assert len(lines.splitlines()) == len(events)
    assert "Refused by fuse-loops: backward-dependence" in summary
