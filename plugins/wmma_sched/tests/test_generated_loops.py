import random

import pytest
from judges import llvm, oracle
from mir_loops import random_loops

from wavepass.mir import Block
from wavepass.testing import run_pass
from wavepass_wmma_sched import driver, rewrite, search


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(driver, "_SHARED_EFFORT", 0)


def judge(outcome, folder):
    (folder / "before.mir").write_text(outcome.before)
    (folder / "after.mir").write_text(outcome.text)
    oracle("mir_equiv.py", folder / "before.mir", folder / "after.mir", "--runs", 32)
    flags = ["-start-before=machine-scheduler", "-verify-machineinstrs"]
    llvm("llc", *flags, folder / "after.mir", "-o", folder / "after.s")
    assert not outcome.steps("skipped", reason="check-failed")


@pytest.mark.parametrize("options", ["", "vgpr-budget=256", "strategy=upstream", "strategy=list"])
def test_generated_loops_keep_their_meaning(options, tmp_path):
    outcome = run_pass(random_loops(range(len(options) * 100, len(options) * 100 + 15)), f"wmma-sched<{options}>")
    judge(outcome, tmp_path)
    assert len(outcome.steps("scheduled")) >= 8


def test_any_candidate_is_right_not_only_the_fastest(monkeypatch, tmp_path):
    """The oracle's random branches run each loop 0, 1, 2 and more times, and leave it by each exit."""
    chance, costs = random.Random(0), {}
    monkeypatch.setattr(
        search.Search,
        "_cost",
        lambda _, schedule: costs.setdefault(schedule, (1, chance.random() + (not schedule.deferred))),
    )
    monkeypatch.setattr(driver, "_is_worth_having", lambda *_: True)
    outcome = run_pass(random_loops(range(40)), "wmma-sched<vgpr-budget=512>")
    judge(outcome, tmp_path)
    assert sum(event["deferred"] > 0 for event in outcome.steps("scheduled")) >= 15


def drop_a_wmma(code):
    return [each for each in code if each is not next((x for x in code if "V_WMMA" in x.text), None)]


def sink_a_load(code):
    loads = [each for each in code if each.opcode.startswith("DS_READ")][:1]
    body = [each for each in code if each not in loads]
    at = len(body) - len(Block("", "", body).terminators)
    return [*body[:at], *loads, *body[at:]]


def drop_a_barrier(code):
    return [each for each in code if each.opcode != "S_BARRIER_WAIT"]


@pytest.mark.parametrize("fault", [drop_a_wmma, sink_a_load, drop_a_barrier])
def test_the_pass_catches_its_own_faults(fault, monkeypatch, tmp_path):
    pinned = rewrite.Rewriter._pinned
    monkeypatch.setattr(rewrite.Rewriter, "_pinned", lambda self, nodes: fault(pinned(self, nodes)))
    outcome = run_pass(random_loops(range(10)), "wmma-sched<vgpr-budget=256>", verify=False)
    assert outcome.steps("skipped", reason="check-failed")
    (tmp_path / "before.mir").write_text(outcome.before)
    (tmp_path / "after.mir").write_text(outcome.text)
    oracle("mir_equiv.py", tmp_path / "before.mir", tmp_path / "after.mir", "--runs", 16)
