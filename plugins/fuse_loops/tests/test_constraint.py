"""BodyOfOnlyOneNode."""

import random
import textwrap

import judges
import pytest
from fuse_cases import reasons, two_loops

import wavepass
from wavepass.testing import run_pass


def function(edges):
    """A function whose blocks do nothing but branch to one or two others, or return."""
    lines = ["define void @k(i1 %c) {"]
    for block, targets in edges.items():
        labels = ", ".join(f"label %{target}" for target in targets)
        lines += f"{block}:", ["  ret void", f"  br {labels}", f"  br i1 %c, {labels}"][len(targets)]
    return "\n".join([*lines, "}\n"])


def findings(text):
    return [each for each in wavepass.check(wavepass.parse(text, "ll")) if each.constraint == "BodyOfOnlyOneNode"]


OVERLAPPING = {
    "entry": ["one", "two"],
    "one": ["shared"],
    "two": ["shared"],
    "shared": ["one", "on"],
    "on": ["two", "end"],
    "end": [],
}


def test_overlapping_loops_are_reported_with_both_names_and_the_shared_block():
    text = function(OVERLAPPING)
    (finding,) = findings(text)
    assert finding.message == "loops 'one' and 'two' share block 'shared', and neither contains the other"
    assert [text.splitlines()[line - 1] for line in (finding.line, *dict(finding.notes))] == ["shared:", "one:", "two:"]


@pytest.mark.parametrize("seed", range(3))
def test_it_fails_exactly_where_llvm_finds_a_cycle_with_two_entries(seed):
    rng, names = random.Random(seed), [f"b{index}" for index in range(6)]
    graphs = [{block: rng.sample(names, rng.choice([0, 1, 2, 2])) for block in ("entry", *names)} for _ in range(100)]
    module = "".join(function(graph).replace("@k", f"@k{index}") for index, graph in enumerate(graphs))
    printed = judges.execute("opt-22", "-passes=print<cycles>", "-disable-output", stdin=module).stderr
    reports = [report.split("\n", 1) for report in printed.split("CycleInfo for function: ")[1:]]
    irreducible = {
        name for name, cycles in reports if any(" " in each.partition(")")[0] for each in cycles.split("entries(")[1:])
    }
    assert 5 < len(irreducible) < 95
    assert {finding.function for finding in findings(module)} == irreducible


def test_the_runner_names_the_pass_at_fault(tmp_path):
    careless = '''
        import attrs, wavepass

        @attrs.frozen
        class Careless(wavepass.Pass):
            """Lets the first loop run on into the second, which keeps its own way in."""
            name, format = "careless-fusion", "ll"

            def run(self, function, context):
                from wavepass import llvm
                editor = llvm.Editor(function)
                editor.rewrite(editor.block("%one").terminator, "br label %shared")

        @wavepass.hookimpl
        def wavepass_passes():
            return [Careless]
    '''
    (plugin := tmp_path / "careless.py").write_text(textwrap.dedent(careless))
    (source := tmp_path / "k.ll").write_text(function(OVERLAPPING | {"one": ["one", "end"]}))
    assert not findings(source.read_text())
    done = judges.wavepass("opt", source, "--plugin", plugin, "-p", "fuse-loops,careless-fusion")
    assert (done.returncode, done.stdout) == (1, "")
    assert "pass 'careless-fusion' failed BodyOfOnlyOneNode" in done.stderr
    assert "loops 'one' and 'two' share block 'shared'" in done.stderr


def test_a_function_with_overlapping_loops_is_left_alone():
    tangle = "br i1 %j.more, label %left, label %right\nleft:\n  br label %right\n"
    tangle += "right:\n  br i1 %j.more, label %left, label %end\nend:"
    outcome = run_pass(two_loops("", "", after=tangle), "fuse-loops", "ll")
    assert not outcome.changed
    assert reasons(outcome) == {"irreducible-flow"}
