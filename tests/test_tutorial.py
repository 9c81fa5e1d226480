"""The tutorial shows the examples as they are, and its one-file pass works. `test_installs.py` installs its package."""

import re

import judges
import synthetic

from wavepass import Registry
from wavepass.testing import run_pass

EXAMPLES = judges.ROOT / "examples"
BLOCKS = re.findall(r"```(?:python|toml)\n(.*?)```", (judges.ROOT / "docs/writing-a-plugin.md").read_text(), re.S)


def test_the_code_shown_is_the_code_shipped():
    shown = [code for code in BLOCKS if "assert_same_bits" not in code]
    shipped = [path.read_text() for pattern in ("*.py", "*.toml") for path in EXAMPLES.rglob(pattern)]
    assert len(shown) == 4
    for code in shown:
        assert any(code in text for text in shipped), code


def test_the_one_file_pass():
    registry = Registry.discover([EXAMPLES / "align_loops.py"])
    outcome = run_pass(synthetic.assembly(2, 1), "align-loops<log2-bytes=7>,align-loops", registry=registry)
    assert [event["loop"] for event in outcome.steps("aligned")] == [".Lloop0", ".Lloop1"]
    assembled = judges.llvm("llvm-mc", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx1250", stdin=outcome.text)
    assert re.findall(r"\.p2align\s+7\s+(\S+):", assembled) == [".Lloop0", ".Lloop1"]


def test_the_test_that_runs_a_kernel(monkeypatch):
    (code,) = [code for code in BLOCKS if "assert_same_bits" in code]
    monkeypatch.chdir(judges.ROOT)
    monkeypatch.syspath_prepend(EXAMPLES)
    exec(code, names := {})
    names["test_a_gemm_gives_the_same_bits"]()
