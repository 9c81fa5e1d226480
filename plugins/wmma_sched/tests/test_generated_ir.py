"""Generated loops of LLVM IR, compiled by llc and run on the emulator before and after."""

import random
import re
from typing import ClassVar

import attrs
import pytest
import sched_loops
from judges import llvm

import wavepass
import wavepass_emulator
from wavepass import Pass
from wavepass.llvm import Editor
from wavepass.targets import Ordering, Unit
from wavepass.testing import run_pass
from wavepass_wmma_sched.driver.candidates import Candidate, CandidateEmitter, LoopState
from wavepass_wmma_sched.ir.graph import IrGraph
from wavepass_wmma_sched.ir.selection import matrix_loops
from wavepass_wmma_sched.schedule.settings import ScheduleSettings
from wavepass_wmma_sched.search.ir import IrSearch
from wavepass_wmma_sched.search.limits import OccupancyLimits


@attrs.frozen
class AnySchedule(Pass):
    """Installs a schedule by a random recipe, however slow, if the checker lets it through."""

    name = "any-schedule"
    format = "ll"
    channels = ("test",)
    defers_all: ClassVar[bool] = False

    seed: int = 0

    def loosen(self, graph):
        """Takes away some of what the scheduler must respect."""

    def run(self, function, context):
        chance, editor, log = random.Random(self.seed), Editor(function), context.channel("test")
        structure, room = editor.structure(), OccupancyLimits.of(function.attributes, context.target)
        emitter = CandidateEmitter(
            editor, context, [LoopState(loop, None, "") for loop in matrix_loops(structure.loops)]
        )
        plans = []
        for index, site in enumerate(emitter.sites):
            graph = IrGraph(site.loop, editor, structure, context.target)
            self.loosen(graph)
            search = IrSearch(graph, room, log, pipelining=True)
            deferred = len(graph.wmmas) if self.defers_all else chance.randint(0, len(graph.wmmas))
            cut, feeders = chance.choice([None, None, 0, 1]), chance.choice(["none", "alu", "loads"])
            order = chance.randrange(len(search.orders))
            plan = search.plan(
                ScheduleSettings(limit=room.budget, order=order, deferred=deferred, cut=cut, feeders=feeders)
            )
            fault = emitter.fault(index, plan)
            log("rejected" if fault else "scheduled", detail=fault, deferred=len(plan.schedule.deferred))
            plans.append(None if fault else plan)
        if any(plans):
            emitter.adopt(Candidate.of(plans, room))


def build(text):
    return llvm("llc", "-verify-machineinstrs", f"-mcpu={re.search(r'gfx[0-9]+', text)[0]}", stdin=text)


def results(text):
    module = wavepass.parse(build(text), "asm")
    for trips in (0, 1, 2, 5):
        arguments = sched_loops.arguments(trips)
        wavepass_emulator.launch(module, args=arguments, lds_bytes=sched_loops.LDS_BYTES)
        assert arguments[1].any()
        yield arguments[1].tobytes()


def assert_same_bits(outcome):
    if outcome.changed:
        assert list(results(outcome.text)) == list(results(outcome.before))


@pytest.mark.parametrize("seed", range(12))
def test_any_candidate_computes_the_same_bits(seed):
    outcome = run_pass(sched_loops.kernel(seed)[1], AnySchedule(seed))
    assert outcome.changed
    assert not outcome.steps("rejected")
    assert_same_bits(outcome)


@pytest.mark.parametrize("seed", range(100, 103))
def test_the_chosen_schedule_computes_the_same_bits(seed):
    outcome = run_pass(sched_loops.kernel(seed)[1], "wmma-sched", trial_build=build)
    assert not outcome.steps("rejected")
    assert all(each["cycles"] <= 1.004 * each["stock_cycles"] for each in outcome.steps("verdict"))
    assert_same_bits(outcome)


def without(graph, is_dropped):
    graph.followers = [[] for _ in graph.followers]
    graph.connect([edge for edge in graph.edges if edge.is_data or not is_dropped(edge)])


class IgnoresBarriers(AnySchedule):
    def loosen(self, graph):
        without(graph, lambda edge: graph.orderings[edge.source] is Ordering.BARRIER)


class IgnoresStores(AnySchedule):
    def loosen(self, graph):
        without(graph, lambda edge: graph.operations[edge.source].unit in (Unit.LDS, Unit.STORE))


class IgnoresFusion(AnySchedule):
    defers_all = True

    def loosen(self, graph):
        graph.companions = [[] for _ in graph.companions]


@pytest.mark.parametrize("faulty", [IgnoresBarriers, IgnoresStores, IgnoresFusion])
def test_the_checker_lets_no_wrong_schedule_through(faulty):
    kernels = (sched_loops.kernel(seed, ["late-sum", "bias", "store"])[1] for seed in range(3))
    outcomes = [run_pass(text, faulty(seed)) for seed, text in enumerate(kernels)]
    assert any(outcome.steps("rejected") for outcome in outcomes)
    for outcome in outcomes:
        assert_same_bits(outcome)
