import shutil
import sys

import judges
import pytest
import toy

from wavepass import Registry, UsageError, parse_pipeline

HEAD = "from __future__ import annotations\nimport attrs, wavepass\nfrom typing import ClassVar\n"
GOOD = (
    "@attrs.frozen\nclass Good(wavepass.Pass):\n    name = 'good'\n    format: ClassVar[str] = 'll'\n    n: int = 1\n"
)


def plugin_file(folder, name, body):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(HEAD + body)
    return folder / name


def distribution(folder, name, entry_points):
    (folder / f"{name}.dist-info").mkdir(parents=True)
    (folder / f"{name}.dist-info" / "METADATA").write_text(f"Name: {name.partition('-')[0]}\n")
    (folder / f"{name}.dist-info" / "entry_points.txt").write_bytes(entry_points.encode())


def test_a_file_contributes_the_passes_it_defines(tmp_path):
    base = "class Base(wavepass.Pass):\n    format = 'll'\nclass Child(Base):\n    name = 'child'\nAlias = Child\n"
    registry = Registry.discover([plugin_file(tmp_path, "mine.py", GOOD + base)])
    assert registry.problems == []
    assert registry.owner("passes", "good") == registry.owner("passes", "child") == "mine.py"
    assert parse_pipeline("good<n=4>", registry)[0].n == 4
    assert "good" not in Registry.discover().passes


def test_an_edited_file_is_loaded_afresh(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    for default in "12":
        registry = Registry.discover([plugin_file(tmp_path, "mine.py", GOOD.replace("= 1", f"= {default}"))])
        assert registry.passes["good"]().n == int(default)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("import no_such_module", "bad.py, line 4)"),
        ("def (", "SyntaxError"),
        ("raise SystemExit('two\\nlines')", "SystemExit: two lines"),
        (GOOD + GOOD.replace("Good", "Other").replace("good", "add"), "'add' is already taken by plugin 'toy.py'"),
        (GOOD + GOOD.replace("Good", "Other"), "'good' is already taken by plugin 'bad.py'"),
        (GOOD.replace("name =", "name: str ="), "needs a class attribute 'name'"),
        (GOOD.replace("@attrs.frozen", ""), "needs the decorator @attrs.frozen for its option 'n'"),
        (GOOD.replace("n: int", "n: Missing"), "name 'Missing' is not defined"),
        (GOOD + "    channels = ('one')", "'channels' of Good must be a tuple"),
        (GOOD + "def wavepass_constraints(): return []", "needs the decorator @wavepass.hookimpl"),
        (GOOD + "@wavepass.hookimpl\ndef wavepass_pases(): return []", "unknown hook 'wavepass_pases'"),
        ("@wavepass.hookimpl\ndef wavepass_passes(): return [int]", "is not a subclass of wavepass.Pass"),
        (GOOD + "@wavepass.hookimpl\ndef wavepass_commands(): return [wavepass.Command('opt', '', id)]", "'core'"),
    ],
)
def test_a_bad_plugin_is_named_and_left_out_whole(tmp_path, body, cause):
    registry = Registry.discover([toy.__file__, plugin_file(tmp_path, "bad.py", body)])
    (problem,) = registry.problems
    assert problem.startswith("plugin 'bad.py' is not loaded: ")
    assert cause in problem
    assert parse_pipeline("append", registry)
    with pytest.raises(UsageError, match=r"unknown pass 'good'.*plugin 'bad\.py' is not loaded"):
        parse_pipeline("good", registry)


def test_disabling():
    assert "append" not in Registry.discover([toy.__file__], disabled=["wavepass-toy"]).passes
    with pytest.raises(UsageError, match="unknown plugin 'tyo'"):
        Registry.discover([toy.__file__], disabled=["tyo"])
    with pytest.raises(UsageError, match="does not exist"):
        Registry.discover(["absent.py"])


@pytest.mark.parametrize("is_zipped", [False, True])
def test_an_installed_plugin_loads_and_hides_its_older_copy(tmp_path, monkeypatch, is_zipped):
    new, module = tmp_path / "new", f"entry_module_{is_zipped}"
    plugin_file(new, f"{module}.py", GOOD)
    distribution(new, "one-2.0", f"[console_scripts]\r\na = b:c\r\n\r\n[wavepass]\r\none = {module} [extra]\r\n")
    distribution(tmp_path / "old", "one-1.0", "[wavepass]\nshadowed = absent\n")
    distribution(tmp_path / "old", "other-1.0", "[wavepass.other]\nunrelated = absent\n")
    monkeypatch.syspath_prepend(tmp_path / "old")
    monkeypatch.syspath_prepend(shutil.make_archive(new, "zip", new) if is_zipped else new)
    registry = Registry.discover()
    assert (registry.owner("passes", "good"), registry.problems) == ("one", [])


def test_a_broken_installed_plugin_spares_the_others(tmp_path, monkeypatch):
    distribution(tmp_path, "broken-1.0", "[wavepass]\nbroken = absent_module\n")
    monkeypatch.syspath_prepend(tmp_path)
    registry = Registry.discover([toy.__file__])
    assert registry.problems == ["plugin 'broken' is not loaded: ModuleNotFoundError: No module named 'absent_module'"]
    assert "append" in registry.passes


def test_start_up_imports_nothing_heavy():
    script = "import sys, wavepass.cli; wavepass.cli.main(['passes']); print('', *sys.modules)"
    loaded = set(judges.succeed(sys.executable, "-c", script).splitlines()[-1].split())
    assert not loaded & {"structlog", "jinja2", "triton", "numpy", "multiprocessing"}
