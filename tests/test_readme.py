"""The README's examples, run as a new user would type them."""

import re
import shutil

import pytest
from judges import ROOT, succeed

README = (ROOT / "README.md").read_text()


def fenced(language, holding):
    return next(block for block in re.findall(rf"(?s)```{language}\n(.*?)```", README) if holding in block)


def in_copy_of_examples(folder, script):
    shutil.copytree(ROOT / "examples", folder / "examples")
    return succeed("bash", "-ec", script, cwd=folder)


def test_the_demo_shows_two_faster_loops_that_were_run(tmp_path):
    shown = in_copy_of_examples(tmp_path, "python examples/demo.py")
    gemm_before, gemm_after, attention_before, attention_after = map(int, re.findall(r"(\d+) modelled cycles", shown))
    assert gemm_after < gemm_before and attention_after < attention_before
    assert shown.count("stored bytes are the same") == 2


@pytest.mark.parametrize("command", ["wavepass log", "wavepass explain"])
def test_a_command_answers_in_the_words_shown(command, tmp_path):
    lines = fenced("console", command).splitlines()
    commands = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
    assert in_copy_of_examples(tmp_path, "\n".join(commands)).splitlines() == lines[len(commands) :]


def test_the_first_pass_works(tmp_path):
    (tmp_path / "my_pass.py").write_text(fenced("python", "class RaisePriority"))
    in_copy_of_examples(tmp_path, fenced("sh", "my_pass.py"))
    assert re.search(r"S_SETPRIO 2\n.*V_WMMA", (tmp_path / "raised.mir").read_text())


def test_every_link_leads_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for target in re.findall(r"\]\(([\w./-]+\.(?:md|png|py))[)#]", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
