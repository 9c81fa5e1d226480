import json

import pytest
import structlog
import toy

import wavepass
from wavepass import InputError, PluginError, UsageError, VerificationError, hookimpl
from wavepass.cli import as_json, as_text
from wavepass.testing import filecheck, run_pass

REGISTRY = toy.registry()
TWO_FUNCTIONS = toy.source("a") + toy.source("b", name="g")


def run(text, pipeline, **settings):
    return run_pass(text, pipeline, registry=REGISTRY, **settings)


def test_passes_run_in_the_order_of_the_text():
    outcome = run(toy.source(), "append<word=x>,append<word=y>,append<word=z;where=start>")
    assert outcome.text == toy.source("z", "x", "y")
    filecheck(outcome.text, "CHECK: z\nCHECK-NEXT: x")
    with pytest.raises(AssertionError, match="expected string not found"):
        filecheck(outcome.text, "CHECK: x\nCHECK: z")


def test_events_carry_the_contract_and_count_lines_in_their_own_input():
    outcome = run(TWO_FUNCTIONS, "append<count=2>,append")
    common = {"event": "toy", "step": "appended", "schema": 1, "file": "<string>", "pass": "append", "function": "g"}
    assert outcome.steps("appended", function="g") == [
        {**common, "pass_index": 0, "line": 4, "count": 2},
        {**common, "pass_index": 1, "line": 6, "count": 1},
    ]
    assert as_text(outcome.events[0]) == "<string>:1: [toy] appended function=f count=2"
    assert json.loads(as_json(outcome.events[0])) == outcome.events[0]


def test_only_chosen_channels_speak():
    assert {event["event"] for event in run(TWO_FUNCTIONS, "append", channels={"toy"}).events} == {"toy"}
    assert not wavepass.Context(toy.Module()).channel("toy")


def test_a_host_logger_works_and_is_never_configured():
    run(TWO_FUNCTIONS, "append")
    assert not structlog.is_configured()
    with structlog.testing.capture_logs() as events:
        module = wavepass.parse(toy.source(), registry=REGISTRY)
        wavepass.run(module, "append", registry=REGISTRY, logger=structlog.get_logger())
    assert [event["step"] for event in events] == ["appended", "target"]
    structlog.reset_defaults()


def test_the_target_and_the_facts_reach_the_pass():
    def seen(text, **settings):
        return run(text + toy.source(), "append", **settings).steps("target")[0]

    assert seen("")["cpu"] is None
    assert seen("cpu gfx950\n")["cpu"] == "gfx950"
    assert seen("cpu gfx9999\n")["cpu"] == "gfx9999"
    assert seen("cpu gfx950\n", mcpu="gfx1250")["cpu"] == "gfx1250"
    assert seen("", facts={"f": {"cluster_dims": [2, 1, 1]}})["facts"] == {"cluster_dims": [2, 1, 1]}


def test_only_functions():
    assert run(TWO_FUNCTIONS, "append", only_functions=["g"]).text == TWO_FUNCTIONS + "  nop\n"
    with pytest.raises(UsageError, match="no function 'h'; it has: f, g"):
        run(TWO_FUNCTIONS, "append", only_functions=["g", "h"])


@pytest.mark.parametrize(
    ("words", "pipeline", "kind", "cause"),
    [
        ([], "append<word=invalid>", VerificationError, "pass 'append' failed verifier at line 3 of its output"),
        ([], "append<word=trap>", VerificationError, "pass 'append' failed NoTraps"),
        (["trap"], "append<word=trap>", VerificationError, "pass 'append' failed NoTraps"),
        ([], "append<no-indent-it>", VerificationError, "pass 'append' failed reader"),
        ([], "append<word=undecodable>", VerificationError, "pass 'append' failed reader"),
        (["undecodable"], "append<where=start>", InputError, "k.toy:3: error: cannot decode it"),
        (["invalid"], "append<word=invalid>", InputError, "k.toy:3: error: an invalid instruction; pass 'append'"),
        (["refuse"], "obey", InputError, "k.toy:3: error: cannot do it"),
        (["crash"], "obey", PluginError, "'obey' of plugin 'toy' crashed on 'f': KeyError('boom')"),
        (["exit"], "obey", PluginError, "'obey' of plugin 'toy' crashed on 'f': SystemExit"),
        (["unprintable"], "obey", PluginError, "'obey' of plugin 'toy' crashed: TypeError"),
        (["crash", "invalid"], "obey", InputError, "k.toy:4: error: an invalid instruction; pass 'obey' needs valid"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_the_module_alone(words, pipeline, kind, cause):
    module = wavepass.parse(toy.source(*words), file="k.toy", registry=REGISTRY)
    with pytest.raises(kind) as caught:
        wavepass.run(module, pipeline, registry=REGISTRY)
    assert cause in str(caught.value)
    assert str(module) == toy.source(*words)


def test_faults_that_are_not_blamed_on_a_pass():
    assert run(toy.source("trap", "invalid"), "append<where=start>").changed
    assert run(toy.source(), "append<word=doubt>").changed
    assert run(toy.source(), "append<word=trap>,append<no-indent-it>", verify=False).text.endswith("  trap\nnop\n")


def test_a_pass_may_copy_an_uncounted_fault_but_not_make_the_first():
    registry = toy.registry()
    registry.constraints["NoTraps"] = wavepass.Constraint("NoTraps", "toy", toy.no_traps, counted=False)
    assert run_pass(toy.source("trap"), "append<word=trap;count=3>", registry=registry).text.count("trap") == 4
    with pytest.raises(VerificationError, match="pass 'append' failed NoTraps"):
        run_pass(toy.source("trap") + toy.source(name="g"), "append<word=trap>", registry=registry)


def test_check_reports_every_finding():
    findings = wavepass.check(wavepass.parse(toy.source("trap", "invalid"), registry=REGISTRY), registry=REGISTRY)
    assert [finding.render("k") for finding in findings] == [
        "k:4: error: an invalid instruction [verifier]",
        "k:3: error: a trap [NoTraps]\nk:1: note: in this function",
    ]


def test_a_constraint_may_crash_only_on_invalid_code():
    def check(*words):
        return wavepass.check(wavepass.parse(toy.source(*words), registry=REGISTRY), registry=REGISTRY)

    assert [finding.code for finding in check("baffling", "invalid")] == ["invalid"]
    with pytest.raises(PluginError, match="'NoTraps' of plugin 'toy' crashed on 'f'"):
        check("baffling")


class Observer:
    def __init__(self):
        self.seen = []

    @hookimpl
    def wavepass_before_pass(self, index, module):
        self.seen.append((index, module.render().count("nop")))

    @hookimpl
    def wavepass_after_pass(self, pass_, changed):
        self.seen.append(changed and 1 / (pass_.count - 3))


def test_observers_see_each_pass_and_are_named_when_they_crash():
    registry, observer = toy.registry(), Observer()
    registry.register(observer, "watcher")
    run_pass(toy.source(), "append<count=2>,append<count=0>", registry=registry)
    assert observer.seen == [(0, 0), -1, (1, 2), False]
    with pytest.raises(PluginError, match="plugin 'watcher' crashed in wavepass_after_pass"):
        run_pass(toy.source(), "append<count=3>", registry=registry)
