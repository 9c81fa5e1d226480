"""The hook and `compile` on each Triton. `make setup` installs the older ones."""

import json
import os
import re
import sys

import judges
import pytest

from wavepass.testing import unavailable


def source_lines(asm):
    return set(re.findall(r"^\s*\.loc\s+(\d+ [1-9]\d*)", asm, re.MULTILINE))


def code(asm):
    return re.findall(r"^\t([a-z][^;\n]*)", asm, re.MULTILINE)


@pytest.mark.parametrize("series", ["3.7", "3.8", "3.9"])
def test_a_gemm_is_scheduled_and_keeps_its_source_lines(series, tmp_path):
    environment = {**os.environ, "TRITON_CACHE_DIR": str(tmp_path)}
    if series != "3.9":
        if not (folder := judges.ROOT / ".tools" / f"triton-{series}").exists():
            unavailable(f"Triton {series}")
        environment["PYTHONPATH"] = str(folder)
    program = judges.ROOT / "tests" / "support" / "toolchain_tritons.py"
    found = json.loads(judges.succeed(sys.executable, program, env=environment))
    scheduled, through_mir = found["scheduled"], found["mir"]
    assert found["version"].startswith(series)
    assert (scheduled["applied"], scheduled["told"]) == (["wmma-sched"], [])
    assert scheduled["cycles"] < scheduled["stock_cycles"]

    # Only the MIR pass ran in the second build, so its IR is stock's.
    compiled = {}
    for name, ir in (("ours", scheduled["ir"]), ("stock", through_mir["ir"])):
        done = judges.wavepass(
            "compile", "-", "--format=ll", "--mcpu=gfx950", "--stop-after=asm", stdin=ir, env=environment
        )
        assert done.returncode == 0, done.stderr
        compiled[name] = done.stdout
    assert compiled["ours"] == scheduled["asm"]
    assert source_lines(scheduled["asm"]) >= source_lines(compiled["stock"]) != set()

    if series == "3.7":
        assert code(through_mir["asm"]) == code(compiled["stock"])
        assert ["mark-mir did not run" in line for line in through_mir["told"]] == [True]
    else:
        assert "s_sleep 22" in code(through_mir["asm"])
