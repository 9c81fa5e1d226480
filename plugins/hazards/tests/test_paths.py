"""An error needs a path whose branches agree."""

import itertools
import operator
import random

import pytest
from hazard_cases import assert_reported, findings, kernel

LOAD, WAIT, USE = "ds_load_b32 v1, v0", "s_wait_dscnt 0", "v_mov_b32 v2, v1"


def twice(first, second, between="s_nop 0"):
    """The first branch skips a load, and the second its wait."""
    return f"{first} 1f; {LOAD}; 1: {between}; {second} 2f; {WAIT}; 2: {USE} !"


ZERO = "s_cmp_eq_u32 s4, 0; s_cbranch_scc1"
AGREEING = [
    twice(ZERO, ZERO),
    twice(ZERO, "s_cbranch_scc1"),
    twice(ZERO, "s_cmp_lg_u32 0, s4; s_cbranch_scc0"),
    twice(ZERO, "s_cmp_lt_u32 s5, 1; s_cbranch_scc1", "s_mov_b32 s5, s4"),
    twice("s_cmp_lt_i32 s4, 8; s_cbranch_scc1", "s_cmpk_lt_i32 s4, 0xffff; s_cbranch_scc1"),
    twice("s_cmp_lt_i32 s4, s5; s_cbranch_scc1", "s_cmp_le_i32 s5, s4; s_cbranch_scc0"),
    twice("s_bitcmp1_b32 s4, 2; s_cbranch_scc1", "s_and_b32 s5, s4, 4; s_cbranch_scc1"),
    twice("s_cbranch_vccz", "s_cbranch_vccz"),
    twice(
        "s_cmp_eq_u32 s4, 0; s_cselect_b32 s6, -1, 0; s_cbranch_scc1", "s_and_b32 vcc_lo, exec_lo, s6; s_cbranch_vccnz"
    ),
    # The first trip has nothing to wait for.
    f"s_mov_b32 s4, 0; 1: {ZERO} 2f; {WAIT}; 2: {USE}; {LOAD}; s_add_co_i32 s4, s4, 1; s_cbranch_vccz 1b",
]
FREE = [
    twice(ZERO, "s_cmp_eq_u32 s5, 0; s_cbranch_scc1"),
    twice(ZERO, "s_cmp_eq_u32 s4, 0; s_cbranch_scc0"),
    twice(ZERO, ZERO, "s_mov_b32 s4, s5"),
    twice(ZERO, "s_cbranch_scc1", "s_add_co_i32 s6, s6, s7"),
    twice("s_cmp_lt_u32 s4, 8; s_cbranch_scc1", "s_cmp_lt_i32 s4, 8; s_cbranch_scc1"),
    twice("s_cbranch_vccz", "s_cbranch_vccz", "v_cmp_eq_u32 vcc_lo, v3, v4"),
]


@pytest.mark.parametrize("code", AGREEING)
def test_a_path_that_no_wave_can_take_is_no_fault(code):
    assert findings(kernel("gfx1250", code)) == []


@pytest.mark.parametrize("code", FREE)
def test_a_path_that_a_wave_can_take_is(code):
    assert_reported("gfx1250", code, "WaitCounts", "error", "s_wait_dscnt 0x0")


def test_hazards_follow_the_same_paths():
    code = f"{ZERO} 1f; v_readfirstlane_b32 s0, v0; 1: s_cbranch_scc1 2f; s_nop 4; 2: global_load_dword v1, v0, s[0:1]"
    assert findings(kernel("gfx942", code)) == []


def test_too_many_outcomes_leave_a_warning():
    tests = "".join(f"s_cmp_eq_u32 s{number}, 0; s_cbranch_scc1 3f; s_nop 0; 3: " for number in range(10, 20))
    [finding] = findings(kernel("gfx1250", twice(ZERO, ZERO, f"{tests}{tests} s_nop 0")))
    assert finding.severity == "warning"
    assert "too many outcomes" in finding.message


def test_branches_related_by_arithmetic_leave_a_warning():
    loop = f"1: {LOAD}; s_add_co_i32 s4, s4, 1; s_cmp_ge_i32 s4, s5; s_cbranch_scc1 2f; {WAIT}; s_branch 1b"
    code = f"{loop}; 2: s_lshr_b32 s6, s5, 5; s_cmp_eq_u32 s6, 0; s_cbranch_scc1 3f; {WAIT}; 3: {USE} !"
    assert_reported("gfx1250", code, "WaitCounts", "warning", "depend on one value")
    assert_reported("gfx1250", code.replace("s6, s5", "s6, s7"), "WaitCounts", "error", "s_wait_dscnt 0x0")


RELATIONS = {"eq": operator.eq, "lg": operator.ne, "lt": operator.lt, "ge": operator.ge}


def random_steps(chance):
    """Loads, waits and uses, some of which a compare of one of two registers skips."""
    for _ in range(7):
        test = (chance.choice(list(RELATIONS)), chance.randrange(2), chance.randrange(2))
        action = chance.choice(["load", "load", "wait", "wait", "use"])
        yield test if chance.random() < 0.6 else None, action, chance.randrange(2)


def goes_wrong(steps, registers):
    """Run with every load as slow as the waits allow."""
    queue = []
    for test, action, number in steps:
        if test and RELATIONS[test[0]](registers[test[1]], test[2]):
            continue
        if action == "use" and number in queue:
            return True
        queue = {"load": [*queue, number], "wait": queue[len(queue) - number :], "use": queue}[action]
    return False


def test_errors_are_the_runs_that_go_wrong():
    verdicts = []
    for seed in range(400):
        steps, code = list(random_steps(random.Random(seed))), ""
        for test, action, number in steps:
            text = {"load": "ds_load_b32 v{}, v9", "wait": "s_wait_dscnt {}", "use": "v_mov_b32 v8, v{}"}[action]
            skip = "s_cmp_{}_i32 s{}, {}; s_cbranch_scc1 1f; ".format(*test) if test else ""
            code += f"{skip}{text.format(number)}; 1: s_nop 0; "
        verdicts.append(any(goes_wrong(steps, values) for values in itertools.product(range(-1, 3), repeat=2)))
        assert any(each.severity == "error" for each in findings(kernel("gfx1250", code))) == verdicts[-1], code
    assert 50 < sum(verdicts) < 350
