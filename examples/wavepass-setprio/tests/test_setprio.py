from pathlib import Path

import pytest

import wavepass
from wavepass.testing import filecheck, run_pass

KERNEL = Path(__file__).with_name("two_wmmas.mir")


def test_the_matrix_instructions_are_wrapped():
    filecheck(run_pass(KERNEL, "setprio<level=2>").text, KERNEL)


def test_a_second_run_declines():
    outcome = run_pass(KERNEL, "setprio,setprio")
    assert [event["pass_index"] for event in outcome.steps("refused", reason="already-set")] == [1]


def test_the_constraint_catches_a_bad_level():
    with pytest.raises(wavepass.VerificationError, match="pass 'setprio' failed PriorityInRange"):
        run_pass(KERNEL, "setprio<level=4>")
