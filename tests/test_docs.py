"""The manual's examples run, its links resolve, and its reference lists what the classes have.

A page's fenced blocks run in order, in one folder that holds a copy of `examples/`:

- In an `sh` block, each command must succeed.
- In a `console` block, each command after `$ ` must print exactly the lines below it.
- A `python` block that starts with `import` is a whole program, and must run.
- A block below the words "Save this as `name`" is written to that file instead.
"""

import pkgutil
import re
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest
from judges import ROOT, succeed

PAGES = [str(path.relative_to(ROOT)) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]]
FENCE = re.compile(r"^(?P<indent> *)```(?P<language>\w*)\n(?P<text>.*?)^ *```$", re.M | re.S)
SHELLS = {"sh", "console"}
NOT_COMMANDS = {"asm", "c", "diff", "json", "llvm", "python", "text", "toml", "yaml"}

# These commands install something. Each maps to a file that runs it, and the text in that file that does so.
TUTORIAL_PACKAGE = ("tests/test_installs.py", "def test_the_tutorial_package_and_its_own_tests(")
RUN_ELSEWHERE = {
    "make demo": ("tests/test_readme.py", "def test_the_demo_shows_two_faster_loops_that_were_run("),
    "make test": (".ci/run", "make test"),
    "make lint": (".ci/run", "make lint"),
    "make dist": ("tests/test_installs.py", "def test_the_wheels("),
    "pip install .": ("tests/test_readme.py", "def test_a_checkout_installs_with_every_plugin("),
    "pip install ./core ./plugins/wmma_sched": (
        "tests/test_installs.py",
        "def test_the_core_alone_then_plugins_from_source(",
    ),
    "pip install ./examples/wavepass-setprio pytest": TUTORIAL_PACKAGE,
    "pytest examples/wavepass-setprio": TUTORIAL_PACKAGE,
}
# The tutorial's programs import each other, so `test_tutorial.py` runs them.
TUTORIAL = "docs/writing-a-plugin.md"


class Block(NamedTuple):
    language: str
    text: str
    saved_as: str | None


def blocks(page):
    text = (ROOT / page).read_text()
    for fence in FENCE.finditer(text):
        paragraph = text[: fence.start()].rstrip().rpartition("\n\n")[2]
        saved = re.search(r"Save\s+this\s+as\s+`([^`]+)`", paragraph)
        yield Block(fence["language"], re.sub(f"(?m)^{fence['indent']}", "", fence["text"]), saved and saved[1])


def commands(block):
    """Each command of a shell block, with the output that it shows, or None if the block shows no output."""
    text = block.text.replace("\\\n", "")
    if block.language == "sh":
        lines = [re.sub(r"(^|\s+)#.*", "", line) for line in text.splitlines()]
        return [(line, None) for line in lines if line]
    before, *sessions = re.split(r"(?m)^\$ ", text)
    assert not before, "a console block must start with a command"
    return [tuple(session.split("\n", 1)) for session in sessions]


def run_command(command, shown, folder):
    assert command.split()[0] not in ("make", "pip", "uv"), f"name the test that runs '{command}' in RUN_ELSEWHERE"
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", command],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
        check=False,
    )
    assert done.returncode == (1 if ": error: " in (shown or "") else 0), f"{command}\n{done.stdout[-3000:]}"
    if shown is None:
        assert ": warning: " not in done.stdout, command
    else:
        assert done.stdout == shown, command


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for block in blocks(page):
        assert block.language in SHELLS | NOT_COMMANDS, f"say what language this is in:\n{block.text}"
        if block.saved_as:
            (tmp_path / block.saved_as).write_text(block.text)
        elif block.language in SHELLS:
            for command, shown in commands(block):
                if command not in RUN_ELSEWHERE:
                    run_command(command, shown, tmp_path)
        elif block.language == "python" and block.text.startswith("import ") and page != TUTORIAL:
            succeed(sys.executable, "-c", block.text, cwd=tmp_path)
        else:
            assert not re.search(r"(?m)^(\$ |wavepass [a-z]+ )", block.text), f"this never runs:\n{block.text}"


@pytest.mark.parametrize("command", RUN_ELSEWHERE)
def test_what_does_not_run_here_runs_elsewhere(command):
    file, evidence = RUN_ELSEWHERE[command]
    assert evidence in (ROOT / file).read_text()


def prose(path):
    return FENCE.sub("", path.read_text())


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", prose(path))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, "CHANGELOG.md"])
def test_every_link_leads_somewhere(page):
    path = ROOT / page
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(path)):
        target = path.parent / file if file else path
        assert target.exists(), f"{page} links to {file}"
        assert not anchor or anchor in anchors(target), f"{page} links to {file}#{anchor}"


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"]({page}" not in readme] == []


@pytest.mark.parametrize(
    "name",
    [
        "wavepass.Diagnostic",
        "wavepass.ir.ControlFlow",
        "wavepass.ir.Loop",
        "wavepass.machine.Effects",
        "wavepass.llvm.Effects",
    ],
)
def test_the_reference_lists_the_members_of(name):
    section = prose(ROOT / "docs/reference/python.md").partition(f"## `{name}`")[2].partition("\n## ")[0]
    first_column = " ".join(re.findall(r"(?m)^\| (`.*?) \|", section))
    members = {member for member in dir(pkgutil.resolve_name(name)) if not member.startswith("_")}
    assert set(re.findall(r"`(\w+)[^`]*`", first_column)) == members
