"""Arguments by name, and padding that is left out."""

import emulator_asm
import numpy as np
import pytest

import wavepass
from wavepass.cli import main
from wavepass_emulator import ExecutionError, assert_same_bits, launch

SLOTS = (("D", 0, 8), ("pad", 8, 4), ("pad", 12, 4), ("on", 16, 2), (None, 18, 2), ("C", 24, 8))
LOAD = "s_load_dwordx4 s[8:11], s[0:1], 8; s_waitcnt 0"
SOUND = f"{LOAD}; s_and_b32 s10, s10, 0xffff; v_add_u32 v2, s10, v0; STORE v2"


def text_of(code, chip="gfx950", **descriptor):
    entries = [
        f"{{{f'.name: {name}, ' if name else ''}.offset: {offset}, .size: {size}, "
        f".value_kind: {'global_buffer' if size == 8 else 'by_value'}}}"
        for name, offset, size in SLOTS
    ]
    text = emulator_asm.text_of(code, chip, kernarg_size=32, **descriptor)
    return text.replace("{.offset: 0, .size: 8, .value_kind: global_buffer}", "\n      - ".join(entries))


def run(code, more=None, chip="gfx950", **descriptor):
    out = np.zeros(64, np.uint32)
    module = wavepass.parse(text_of(code, chip, **descriptor), "asm")
    launch(module, args={"on": 5, "C": None, "D": out, **(more or {})})
    return out


def test_padding_may_be_loaded_but_not_used():
    assert (run(SOUND) == 5 + np.arange(64)).all()


@pytest.mark.parametrize(
    ("code", "position"),
    [
        (f"{LOAD}; v_mov_b32 v2, s9; STORE v2", 2),
        (f"{LOAD}; v_lshrrev_b32 v2, 16, s10; STORE v2", 4),
        (f"{LOAD}; s_cmp_eq_u32 s8, 0; s_cselect_b32 s8, 0, 3; v_mov_b32 v2, s8; STORE v2", 1),
        ("v_mov_b32 v2, 12; global_load_dword v2, v2, s[0:1]; s_waitcnt 0; STORE v2", 2),
    ],
)
def test_what_only_looks_like_padding_must_be_given(code, position):
    with pytest.raises(ExecutionError, match=f"left out; give it by its position, {position}"):
        run(code)
    assert (run(code, {position: 3}) == 3).all()


def test_preloaded_padding_is_undefined_too():
    text = text_of("v_mov_b32 v2, s2; STORE v2", user_sgpr_kernarg_preload_length=1, user_sgpr_kernarg_preload_offset=2)
    module = wavepass.parse(text.replace("k:\n", "k:\n" + "s_nop 0\n" * 64), "asm")
    with pytest.raises(ExecutionError, match=r"argument 1 \(pad\), which was left out"):
        launch(module, args={"D": np.zeros(64, np.uint32), "on": 1, "C": 0})


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"D": None}, "k also needs on, C"),
        ({"d": None}, "k has no argument 'd'; it has D, pad, on, C"),
        ({6: None}, "k has no argument 6"),
        ({"pad": 0}, "several arguments named 'pad'; give their positions, 1, 2"),
        ({"D": None, 0: None}, r"argument 0 \(D\) of k is given twice"),
        ({"D": 1.5, "on": 1, "C": None}, r"argument 0 \(D\) of k must be an array"),
    ],
)
def test_mistakes_are_named(args, message):
    with pytest.raises(wavepass.UsageError, match=message):
        launch(wavepass.parse(text_of(SOUND), "asm"), args=args)


def test_metadata_without_names():
    with pytest.raises(wavepass.UsageError, match="names none; give them in order"):
        launch(wavepass.parse(emulator_asm.text_of(""), "asm"), args={"x": None})


def test_assert_same_bits_takes_names():
    out = np.zeros(64, np.uint32)
    outcome = assert_same_bits(wavepass.parse(text_of(SOUND), "asm"), [], args={"D": out, "on": 1, "C": None})
    assert not outcome.changed and not out.any()


def test_the_command(tmp_path, monkeypatch, capsys):
    def command(*args):
        return main(["run", "k.s", "-o", "out", *(word for arg in args for word in ("--arg", arg))])

    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.s").write_text(text_of(SOUND))
    np.save("n=64.npy", np.zeros(64, np.uint32))
    assert command("on=7", "D=n=64.npy", "C=0", "2=-1") == 0
    assert (np.load("out/n=64.npy") == 7 + np.arange(64)).all()
    assert command("n=64.npy", "0", "0", "9", "0") == 0
    assert (np.load("out/n=64.npy") == 9 + np.arange(64)).all()
    for args, message in ((("on=1", "on=2"), "given twice"), (("on=1", "2"), "or none"), (("on=",), "a number")):
        assert command(*args) == 2 and message in capsys.readouterr().err
