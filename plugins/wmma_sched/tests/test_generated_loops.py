import random
import re
from collections import defaultdict

import attrs
import pytest
from judges import llvm, oracle
from mir_loops import random_loops

from wavepass import Channel, Pass
from wavepass.mir import Liveness, Registers, effects_of
from wavepass.testing import run_pass
from wavepass_wmma_sched.checking import IllegalScheduleError
from wavepass_wmma_sched.emit.mir.install import Installer
from wavepass_wmma_sched.mir.graph import MirGraph
from wavepass_wmma_sched.mir.selection import select_regions
from wavepass_wmma_sched.schedule.settings import ScheduleSettings
from wavepass_wmma_sched.search.mir import Goal, MirSearch


@attrs.frozen
class AnySchedule(Pass):
    """Installs a schedule by a random recipe, however slow, after `spoil` has had its order."""

    name = "any-schedule"
    format = "mir"
    channels = ("test",)

    def spoil(self, order, nodes):
        return order

    def run(self, function, context):
        chance, registers, log = random.Random(function.name), Registers(function), context.channel("test")
        liveness = Liveness.of(function, registers)
        installer = Installer(function, registers, liveness)
        for region in select_regions(function, liveness, Channel(""), whole_loops=True):
            graph = MirGraph(region, registers, context.target.timing)
            search = MirSearch(graph, Goal(512, 10**6, 0, pipelining=True, hints=True), Channel(""))
            order, feeders = chance.randrange(len(search.orders)), chance.choice(["none", "alu", "loads"])
            for deferred in reversed(range(chance.randint(0, search.deferrable) + 1)):
                if not search.best:
                    search.consider(ScheduleSettings(order=order, deferred=deferred, feeders=feeders))
            try:
                installer.add(attrs.evolve(search.best, order=self.spoil(list(search.best.order), graph.nodes)))
                log("scheduled", deferred=len(search.best.deferred))
            except IllegalScheduleError:
                log("skipped", reason="check-failed")
        installer.finish()


def values_shown(function):
    """Run on hashed values, and collect what each debug value shows. None stands for an unavailable variable."""
    registers, lanes, shown = Registers(function), {}, defaultdict(set)
    position = {block.name: index for index, block in enumerate(function.blocks)}

    def read(accesses):
        return tuple(
            lanes.get((name, lane)) for name, mask in accesses for lane in range(mask.bit_length()) if mask >> lane & 1
        )

    index, branches = 0, random.Random(function.name)
    while index < len(function.blocks):
        block, index = function.blocks[index], index + 1
        for each in block.instructions:
            if each.is_debug:
                value = read(registers.lanes(each.operands[0])) if each.operands[0].register else None
                shown[re.search(r"uconst, (\d+)", each.text)[1]].add(value)
            elif each.targets and (each.opcode == "S_BRANCH" or branches.random() < 0.45):
                index = position[each.targets[0]]
                break
            else:
                effects = effects_of(each, registers)
                value = hash((each.opcode, read(effects.reads.items())))
                for name, mask in effects.writes.items():
                    lanes |= {(name, lane): value for lane in range(mask.bit_length()) if mask >> lane & 1}
                index = len(function.blocks) if each.opcode == "S_ENDPGM" else index
    return shown


def judge(outcome, folder):
    """The oracle's random branches run each loop 0, 1, 2 and more times, and leave it by each exit."""
    (folder / "before.mir").write_text(outcome.before)
    (folder / "after.mir").write_text(outcome.text)
    oracle("mir_equiv.py", folder / "before.mir", folder / "after.mir", "--runs", 16)
    flags = ["-start-before=machine-scheduler", "-verify-machineinstrs"]
    llvm("llc", *flags, folder / "after.mir", "-o", folder / "after.s")

    verdicts = []
    for old, new in zip(run_pass(outcome.before, []).module.functions, outcome.module.functions, strict=True):
        after = values_shown(new)
        for number, values in values_shown(old).items():
            assert values <= after[number] or None in after[number], f"debug value {number} of {old.name}"
            verdicts.append(values <= after[number])
    assert sum(verdicts) > 0.7 * len(verdicts)


@pytest.mark.parametrize("options", ["", "vgpr-budget=256", "strategy=upstream", "strategy=list"])
def test_generated_loops_keep_their_meaning(options, tmp_path):
    loops = random_loops(range(len(options) * 100, len(options) * 100 + 12))
    outcome = run_pass(loops, f"wmma-sched<{options};effort=quick>".replace("<;", "<"))
    judge(outcome, tmp_path)
    assert not outcome.steps("skipped", reason="check-failed")
    assert len(outcome.steps("scheduled")) >= 6
    assert all(event["cycles"] <= event["cycles_before"] for event in outcome.steps("scheduled"))


def test_any_candidate_is_right_not_only_the_fastest(tmp_path):
    outcome = run_pass(random_loops(range(40)), AnySchedule())
    judge(outcome, tmp_path)
    assert not outcome.steps("skipped")
    assert sum(event["deferred"] > 0 for event in outcome.steps("scheduled")) >= 15


def first(opcode, order, nodes):
    return [node for node in order if any(each.opcode.startswith(opcode) for each in nodes[node].code)][:1]


class SinkALoad(AnySchedule):
    def spoil(self, order, nodes):
        load = first("DS_READ", order, nodes)
        return [node for node in order[:-1] if node not in load] + load + order[-1:]


class HoistAWmma(AnySchedule):
    def spoil(self, order, nodes):
        wmma = first("V_WMMA", reversed(order), nodes)
        return wmma + [node for node in order if node not in wmma]


class SinkABarrier(AnySchedule):
    def spoil(self, order, nodes):
        barrier = first("S_BARRIER_WAIT", order[:-1], nodes)
        barrier = [node for node in barrier if not nodes[node].gate]
        return [node for node in order[:-1] if node not in barrier] + barrier + order[-1:]


@pytest.mark.parametrize("faulty", [SinkALoad, HoistAWmma, SinkABarrier])
def test_the_checker_lets_no_wrong_order_through(faulty, tmp_path):
    outcome = run_pass(random_loops(range(10)), faulty(), verify=False)
    assert outcome.steps("skipped", reason="check-failed")
    (tmp_path / "before.mir").write_text(outcome.before)
    (tmp_path / "after.mir").write_text(outcome.text)
    oracle("mir_equiv.py", tmp_path / "before.mir", tmp_path / "after.mir", "--runs", 16)
