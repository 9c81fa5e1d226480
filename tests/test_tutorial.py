"""The tutorial shows the examples as they are, and its one-file pass works. `test_installs.py` installs its package."""

import re

import attrs
import judges
import synthetic

from wavepass import Pass, Registry, llvm, mir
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


def first_example(page):
    """The names that the first program on a format's page defines."""
    code = re.search(r"```python\n(.*?)```", (judges.ROOT / "docs" / page).read_text(), re.S)[1]
    exec(code, names := {"llvm": llvm, "mir": mir})
    return names


def pass_with_the_run_of(page, format):
    members = {"name": "example", "format": format, "channels": ("trips",), "run": first_example(page)["run"]}
    return attrs.frozen(type("Example", (Pass,), members))()


def test_the_llvm_ir_example():
    outcome = run_pass(EXAMPLES / "kernels/backward_dep.ll", pass_with_the_run_of("llvm-ir.md", "ll"))
    assert [event["backedges"] for event in outcome.steps("loop")] == ["%n - 1", "%n - 1"]


def test_the_mir_example():
    kernel = EXAMPLES / "kernels/tdm_gemm_f16_128_gfx1250.mir"
    assert "S_SETPRIO 1" in run_pass(kernel, pass_with_the_run_of("mir.md", "mir"), mcpu="gfx1250").text


def test_the_assembly_example():
    outcome = run_pass(synthetic.assembly(1, 1), first_example("assembly.md")["RaisePriority"]())
    assert re.search(r"s_setprio 1\s+tensor_load_to_lds", outcome.text)
