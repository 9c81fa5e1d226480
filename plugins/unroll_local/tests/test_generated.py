"""Random loops, judged by an interpreter that knows poison and by the host; and random damage to the input."""

import contextlib
import random
from collections import Counter

import judges
import ll_interpreter
import ll_loops
import pytest

import wavepass
from wavepass.testing import run_pass

FORMS = [
    "mem2reg",
    "function(mem2reg,simplifycfg),strip,debugify",
    "function(mem2reg,instcombine<no-verify-fixpoint>,simplifycfg,loop(loop-rotate))",
]
SMALL = [0, 1, 2, 3, 5, 7, 8, 9, 16, 17]
EDGES = [*SMALL, 40, 126, 127, 128, 254, 255, 256, 2**31 - 3, 2**31 - 1, 2**31, 2**32 - 5, 2**32 - 1]


@pytest.mark.parametrize("irregular", [False, True])
@pytest.mark.parametrize(("seed", "options"), list(enumerate(["", "count=2", "count=3", "count=4", "", "count=5"])))
def test_unrolled_loops_refine_the_originals(seed, options, irregular):
    rng = random.Random(seed)
    text = ll_loops.module(seed, FORMS[seed % 3], functions=20, loops=1, irregular=irregular)
    outcome = run_pass(text, f"unroll-local<max-growth=1000;{options}>")
    judges.llvm("opt", "-passes=verify", "-disable-output", stdin=outcome.text)
    kinds = Counter(event["kind"] for event in outcome.steps("decision"))
    assert kinds["runtime"] and (irregular or kinds["partial"])
    unrolled = {event["function"] for event in outcome.steps("decision") if event["kind"] != "none"}
    after, endings = ll_interpreter.functions(outcome.text), Counter()
    for name, source in ll_interpreter.functions(outcome.before).items():
        assert (after[name] != source) == (name in unrolled)
        with contextlib.suppress(NotImplementedError):
            old, new = ll_interpreter.Function(*source), ll_interpreter.Function(*after[name])
            for _ in range(12):
                arguments = (
                    1 << 20,
                    2 << 20,
                    3 << 20,
                    4 << 20,
                    rng.choice(EDGES),
                    rng.choice(rng.choice([SMALL, EDGES])),
                )
                expected = old.run(*arguments, stores=300)
                assert ll_interpreter.refines(expected, new.run(*arguments, stores=300)), (name, arguments)
                endings[expected[1]] += 1
    assert endings["returned"] > 60


@pytest.mark.parametrize("seed", range(3))
def test_unrolled_loops_compute_the_same_on_the_host(seed, tmp_path):
    outcome = run_pass(ll_loops.module(seed, FORMS[seed], loops=12, for_host=True), "unroll-local")
    assert sum(event["kind"] != "none" for event in outcome.steps("decision")) >= 5
    (before := tmp_path / "before.ll").write_text(outcome.before)
    (after := tmp_path / "after.ll").write_text(outcome.text)
    judges.oracle("host_diff.py", before, after, timeout=60)


def test_damaged_input_is_refused_or_unrolled_but_never_crashes():
    rng, registry, results = random.Random(0), wavepass.Registry.discover(), Counter()
    texts = [ll_loops.module(seed, form, loops=1) for seed, form in enumerate(FORMS)]
    for _ in range(250):
        words = rng.choice(texts).split(" ")
        at, other = rng.randrange(len(words)), rng.choice(words)
        words[at] = rng.choice(["", other, other, words[at][:-1], words[at] + rng.choice('(["%,;\n9')])
        try:
            results[run_pass(" ".join(words), "unroll-local<count=3>", "ll", registry=registry).changed] += 1
        except wavepass.InputError as error:
            assert "\n" not in str(error)
            results["refused"] += 1
    assert min(results[True], results[False], results["refused"]) > 10
