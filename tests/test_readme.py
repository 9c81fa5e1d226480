"""What the README promises a new user. `test_docs.py` runs its other commands and follows its links."""

import re
import shutil
import sys

from judges import ROOT, succeed

from wavepass.testing import require_tool

README = (ROOT / "README.md").read_text()


def fenced(language, holding):
    return next(block for block in re.findall(rf"(?s)```{language}\n(.*?)```", README) if holding in block)


def in_copy_of_examples(folder, script):
    shutil.copytree(ROOT / "examples", folder / "examples")
    return succeed("bash", "-ec", script, cwd=folder)


def test_the_demo_shows_two_faster_loops_that_were_run(tmp_path):
    assert "python examples/demo.py" in succeed("make", "--dry-run", "demo", cwd=ROOT)
    shown = in_copy_of_examples(tmp_path, "python examples/demo.py")
    gemm_before, gemm_after, attention_before, attention_after = map(int, re.findall(r"(\d+) modelled cycles", shown))
    assert gemm_after < gemm_before and attention_after < attention_before
    assert shown.count("stored bytes are the same") == 2


def test_a_checkout_installs_with_every_plugin(tmp_path):
    left_out = shutil.ignore_patterns(".*", "__pycache__", "dist", "build", "tests")
    checkout = shutil.copytree(ROOT, tmp_path / "wavepass", ignore=left_out)
    programs = tmp_path / "venv" / "bin"
    succeed(sys.executable, "-m", "venv", "--without-pip", programs.parent)
    install = [require_tool("uv"), "pip", "install", "-c", "constraints.txt", "--python", programs / "python"]
    succeed(*install, ".", cwd=checkout)
    assert succeed(programs / "wavepass", "passes") == succeed("wavepass", "passes")


def test_the_first_pass_works(tmp_path):
    (tmp_path / "my_pass.py").write_text(fenced("python", "class RaisePriority"))
    in_copy_of_examples(tmp_path, fenced("sh", "my_pass.py"))
    assert re.search(r"S_SETPRIO 2\n.*V_WMMA", (tmp_path / "raised.mir").read_text())
