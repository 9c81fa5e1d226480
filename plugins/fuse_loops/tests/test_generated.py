"""Generated kernels compute the same before and after, whatever form the front end leaves their loops in."""

import judges
import loop_pairs
import pytest
from fuse_cases import MACROS, function_texts, fuse, loop_counts
from host_pairs import compile_c, differences

import wavepass

KERNELS = 50


def unoptimised(source, passes):
    front = compile_c(source, "-Xclang", "-disable-llvm-passes")
    return judges.llvm("opt", "-S", f"-passes=always-inline,function(sroa,infer-address-spaces,{passes})", stdin=front)


FORMS = {
    "-O2": compile_c,
    "debug, numbered": lambda source: compile_c(source, "-g", "-fdiscard-value-names"),
    "split edges": lambda source: judges.llvm("opt", "-S", "-passes=lcssa,break-crit-edges", stdin=compile_c(source)),
    "tested at the top": lambda source: unoptimised(source, "instcombine<no-verify-fixpoint>,simplifycfg"),
}


def dead_instructions(text):
    """By function, how many instructions LLVM can delete."""
    cleaned = judges.llvm("opt", "-S", "-passes=adce", stdin=text)
    before, after = (
        {
            function.name: sum(bool(each.name) for block in function.blocks for each in block.instructions)
            for function in wavepass.parse(version, "ll").functions
        }
        for version in (text, cleaned)
    )
    return {name: before[name] - after[name] for name in before}


@pytest.mark.parametrize("form", FORMS)
def test_fusion_changes_no_result(form):
    kernels = loop_pairs.kernels(form, KERNELS)
    before = FORMS[form](loop_pairs.translation_unit(kernels))
    outcome = fuse(before)
    fused = {event["function"] for event in outcome.steps("fused")}
    assert KERNELS / 4 <= len(fused) <= KERNELS * 3 / 4
    assert (
        differences(before, outcome.text, {each.name: each.may_alias for each in kernels if each.name in fused}) == {}
    )

    old, new = function_texts(before), function_texts(outcome.text)
    assert {name for name in old if old[name] != new[name]} == fused
    old_dead, new_dead = dead_instructions(before), dead_instructions(outcome.text)
    assert [name for name in fused if new_dead[name] > old_dead[name]] == []
    old_loops, new_loops = loop_counts(before), loop_counts(outcome.text)
    for name, count in old_loops.items():
        assert count - new_loops[name] == len(outcome.steps("fused", function=name))
        assert len({loop for event in outcome.events if event["function"] == name for loop in event["loops"]}) == count


@pytest.mark.parametrize("form", ["-O2", "tested at the top"])
@pytest.mark.parametrize("shape", [loop_pairs.nests, loop_pairs.rows])
def test_deep_nests_and_many_rows_compute_the_same(shape, form):
    before = FORMS[form](loop_pairs.translation_unit(shape(form, 16)))
    outcome = fuse(before)
    fused = {event["function"] for event in outcome.steps("fused")}
    assert fused and outcome.steps("refused")
    assert differences(before, outcome.text, dict.fromkeys(fused, False)) == {}


def test_the_host_notices_a_wrong_fusion():
    """A false promise of `restrict` makes the pass fuse what it must not."""
    source = """void k(int *restrict a, int *restrict b, int *restrict c, int *restrict d, int n, int m) {
        UP_TO(n) c[i] = i; UP_TO(n) d[i] = b[i]; }"""
    before = compile_c(MACROS + source)
    after = fuse(before).text
    assert differences(before, after, {"k": False}) == {}
    assert differences(before, after, {"k": True})


@pytest.mark.parametrize("pipeline", ["unroll-local,fuse-loops", "fuse-loops,unroll-local"])
def test_two_plain_loops_become_one_main_loop_and_one_tail(pipeline):
    pytest.importorskip("wavepass_unroll_local")
    loops = {
        "sums": "for (int i = 0; i < n; i++) s = s * 3 + a[i]; for (int i = 0; i < n; i++) t = t * 5 + b[i];",
        "chain": "for (int i = 0; i < n; i++) c[i] = a[i] * 3; for (int i = 0; i < n; i++) t = t * 5 + c[i];",
        "ranged": "for (int i = m; i < n; i++) s = s * 3 + a[i + 1]; for (int i = m; i < n; i++) t += b[i + 1];",
    }
    arrays = ", ".join(f"int *restrict {array}" for array in "abcd")
    source = "".join(
        f"void {name}({arrays}, int n, int m) {{ unsigned s = 1, t = 2; {body} d[0] = s; d[1] = t; }}"
        for name, body in loops.items()
    )
    before = unoptimised(source, "loop(loop-rotate),instcombine<no-verify-fixpoint>,simplifycfg")
    outcome = fuse(before, pipeline)
    assert loop_counts(before) == loop_counts(outcome.text) == dict.fromkeys(loops, 2)
    for name in loops:
        unrolled = outcome.steps("decision", function=name, kind="runtime")
        assert len(unrolled) == len(outcome.steps("fused", function=name)) == (1 if pipeline[0] == "f" else 2)
    assert differences(before, outcome.text, dict.fromkeys(loops, False)) == {}
