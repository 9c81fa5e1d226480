"""The manual's page on adding a chip leads to one that is checked, run and explained."""

import json
import re

import judges
import numpy as np
import pytest
from emulator_asm import text_of

from wavepass.cli import main

LOOP = """v_lshlrev_b32 v3, 2, v0; v_add_u32 v3, 200000, v3; ds_write_b32 v3, v0; s_mov_b32 s6, 3; v_mov_b32 v2, 0
; .Lloop:; ds_read_b32 v4, v3; s_waitcnt lgkmcnt(0); v_add_u32 v2, v2, v4; s_sub_u32 s6, s6, 1; s_cmp_lg_u32 s6, 0
; s_cbranch_scc1 .Lloop; STORE v2"""


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page = (judges.ROOT / "docs/adding-a-chip.md").read_text()
    (tmp_path / "chip.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1])

    def run(name, code, *options, chip="gfx951"):
        (tmp_path / "k.s").write_text(text_of(code, chip, group_segment_fixed_size=210_000))
        return main([name, "k.s", "--plugin", "chip.py", *options]), "".join(capsys.readouterr())

    return run


def test_it_is_checked(command):
    assert command("check", LOOP) == (0, "")
    status, said = command("check", LOOP.replace("s_waitcnt lgkmcnt(0);", ""))
    assert status == 1 and "s_waitcnt lgkmcnt(0)" in said


def test_it_is_run_with_its_own_lds(command):
    np.save("y.npy", np.zeros(64, np.uint32))
    assert command("run", LOOP, "--arg", "y.npy", "-o", "out") == (0, "")
    assert (np.load("out/y.npy") == 3 * np.arange(64)).all()
    assert "more than gfx950's" in command("run", LOOP, "--arg", "y.npy", "-o", "out", chip="gfx950")[1]


def test_it_is_explained_with_its_own_timing(command):
    new, old = (json.loads(command("explain", LOOP, "--json", chip=chip)[1]) for chip in ("gfx951", "gfx950"))
    assert old["lone_cycles"] - new["lone_cycles"] == 64 - 48
