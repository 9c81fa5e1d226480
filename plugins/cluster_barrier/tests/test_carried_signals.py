"""Signals in the trip before their wait."""

import itertools
import random

import emulator_kernels
import pytest
from assembler import expand
from barrier_checks import REGISTRY
from barrier_kernels import LOAD, SIGNAL, SYNC, WAIT, WMMA, kernel, long_branch
from barrier_model import find_fault, parse, run_wave
from judges import corpus, reference

import wavepass
from wavepass.testing import run_pass

TRITON = "corpus/triton/tdm_cluster2_nosync_gfx1250.s"
START = ["s_load_b64 s[6:7], s[0:1], 0", "s_wait_kmcnt 0", "s_mov_b32 s10, 0"]
COUNT = ["s_add_u32 s10, s10, 1", "s_cmp_lt_u32 s10, s6"]


def insert(source, options=""):
    pipeline = f"cluster-barrier<{options}>"
    outcome = run_pass(source, pipeline, "asm", registry=REGISTRY)
    assert wavepass.check(outcome.module, registry=REGISTRY) == []
    assert not run_pass(outcome.text, pipeline, "asm", registry=REGISTRY).changed
    return outcome


def lead(event):
    return event["wait_cycle"] - event["signal_cycle"]


def simple_loop(*above):
    return kernel(START, "head:", above, SYNC, LOAD, [WMMA] * 40, COUNT, "s_cbranch_scc1 head", "s_endpgm")


def random_loop(chance, name):
    """Its trigger is at the top. It is entered and left in each way that a branch allows."""
    stays, end = itertools.count(), f"{name}_end"

    def leave_if(test):
        stay = f"{name}_stay{next(stays)}"
        ways = [f"s_cbranch_scc1 {end}", [f"s_cbranch_scc0 {stay}", long_branch(end), f"{stay}:"]]
        return [test, chance.choice([*ways, [f"s_cbranch_scc0 {stay}", "s_endpgm", f"{stay}:"]])]

    def work():
        skip = f"{name}_skip{next(stays)}"
        extras = [[], leave_if("s_cmp_eq_u32 s10, s7"), ["s_bitcmp1_b32 s10, 0", f"s_cbranch_scc1 {skip}", WMMA]]
        return [[WMMA] * chance.choice([5, 20]), chance.choice(extras), f"{skip}:"]

    guard = chance.choice([[], ["s_cmp_eq_u32 s6, 0", f"s_cbranch_scc1 {end}"]])
    entry = ["s_mov_b32 s10, 0", guard, chance.choice([[], "s_mov_b32 s11, s10", LOAD])]
    early = chance.choice([[], [], leave_if("s_cmp_eq_u32 s10, 3")])
    latch = chance.choice([f"s_cbranch_scc1 {name}", [f"s_cbranch_scc0 {end}", f"s_branch {name}"]])
    trip = [early, [[SYNC, LOAD, work()] for _ in range(chance.randint(1, 2))], work(), COUNT, latch]
    return [entry, f"{name}:", trip, f"{end}:"]


@pytest.mark.parametrize("path", [TRITON, *corpus("triton/tdm_gemm*.s")])
def test_tritons_kernels_get_half_a_trip_of_lead(path):
    outcome = insert(reference(path))
    (event,) = outcome.steps("handshake")
    assert 2 * lead(event) >= event["trip_cycles"]
    trip = outcome.text.partition(".LBB0_4:")[2].partition("s_cbranch_scc1 .LBB0_4")[0]
    assert trip.index(WAIT) < trip.index(SIGNAL)
    assert 2 * trip.partition(SIGNAL)[2].count("v_wmma") >= trip.count("v_wmma")


@pytest.mark.parametrize("trips", [0, 1, 2, 5])
def test_tritons_kernel_runs_to_the_same_bits(trips):
    case = emulator_kernels.case("tdm_cluster2_nosync_gfx1250", trips)
    assert emulator_kernels.same_bits(case.run(), case.run(insert(reference(TRITON)).module))


@pytest.mark.parametrize("asked", [8, 40, 100, 250])
def test_the_lead_is_what_was_asked_for(asked):
    (event,) = insert(simple_loop(), f"lead-cycles={asked}").steps("handshake")
    assert asked <= lead(event) <= asked + 8


def test_unasked_the_lead_is_half_a_trip():
    (event,) = insert(simple_loop()).steps("handshake")
    assert 0 <= lead(event) - event["trip_cycles"] / 2 <= 8


@pytest.mark.parametrize(("text", "options"), [(simple_loop(), "lead-cycles=0"), (simple_loop([WMMA] * 20), "")])
def test_a_signal_with_its_lead_stays_in_its_trip(text, options):
    outcome = insert(text, options)
    assert (outcome.text.count(SIGNAL), outcome.text.count(WAIT)) == (1, 1)


def test_a_lead_that_is_nearly_there_is_not_worth_a_wait_on_each_exit():
    handshakes = insert(reference("corpus/barrier/insert/short_2_copies.s")).steps("handshake", rule=3)
    assert [(lead(event) < 100, event["exit_lines"]) for event in handshakes] == [(True, [])] * 2


def test_a_signal_that_cannot_be_carried_stays_in_its_trip():
    """Here the first trip's gate would need a workgroup barrier inside another."""
    before = ["s_bfe_u32 s4, ttmp8, 0x50019", "s_cmp_eq_u32 s4, 0", "s_cbranch_scc0 sent", SIGNAL, "sent:", WAIT]
    trip = [SYNC[1], "inner:", SYNC, LOAD, [WMMA] * 40, SYNC[0], COUNT, "s_cbranch_scc1 head"]
    outcome = insert(kernel(START, before, SYNC[0], "head:", trip, SYNC[1], "s_endpgm"))
    (event,) = outcome.steps("handshake")
    assert (event["entry_lines"], event["exit_lines"]) == ([], [])


@pytest.mark.parametrize("seed", range(30))
def test_every_way_in_and_out_keeps_the_meaning_and_the_protocol(seed):
    chance = random.Random(seed)
    text = kernel(START, [random_loop(chance, f"loop{n}") for n in range(chance.randint(1, 2))], "s_endpgm", waves=2)
    outcome = insert(text, f"lead-cycles={chance.choice([-1, 40, 5000])}")
    assert {event["reason"] for event in outcome.steps("declined")} <= {"no-trigger"}
    carried = {event["loop"] for event in outcome.steps("handshake") if event["entry_lines"]}
    assert carried == {event["loop"] for event in outcome.steps("handshake")}
    before, after = (parse(expand(each)) for each in (text, outcome.text))
    for arguments in itertools.product(range(6), range(5)):
        runs = [run_wave(after, wave, 2, arguments) for wave in range(2)]
        assert find_fault([barriers for barriers, _ in runs]) is None
        assert [seen for _, seen in runs] == [run_wave(before, wave, 2, arguments)[1] for wave in range(2)]
