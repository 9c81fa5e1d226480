"""Which of two builds is the slower."""

import pytest

from wavepass_wmma_sched.driver.builds import LoopFigures, TrialBuild


def build(cycles, conflict_free_cycles):
    counts = dict.fromkeys(("spills", "fused", "packed", "folded_copies", "written_vgprs"), 0)
    times = dict.fromkeys(("cycles", "lone_cycles", "shortest_cycles"), cycles)
    sizes = {"bound": 512, "floor": 512, "matrix_instructions": 32}
    loop = LoopFigures(**counts, **times, **sizes, conflict_free_cycles=conflict_free_cycles, is_starved=False)
    return TrialBuild([loop], waves=2, vgprs=200, scratch_bytes=0, can_launch=True, scratch_accesses=0)


@pytest.mark.parametrize(
    ("cycles", "conflict_free_cycles", "is_slower"),
    [(900, 790, False), (900, 850, True), (790, None, False), (850, None, True)],
)
def test_a_gain_must_not_come_from_the_cost_of_bank_conflicts_alone(cycles, conflict_free_cycles, is_slower):
    assert build(cycles, conflict_free_cycles).is_slower_than(build(1000, 800), 0) == is_slower
