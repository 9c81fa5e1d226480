import ast
from pathlib import Path

from barrier_checks import REGISTRY
from barrier_kernels import LOAD, SYNC, kernel

import wavepass_cluster_barrier
from wavepass.testing import run_pass
from wavepass_cluster_barrier import ClusterBarrier

SOURCE = Path(wavepass_cluster_barrier.__file__).parent
POSITION_OF_THE_REASON = {"Refusal": 2, "_Failure": 0}


def codes_in(node):
    match node:
        case ast.Constant(str(code)):
            return [code]
        case ast.IfExp(_, first, second):
            return codes_in(first) + codes_in(second)
    return []


def reasons_in(tree):
    for node in ast.walk(tree):
        match node:
            case ast.keyword("reason", value) | ast.Assign([ast.Name("reason")], value):
                yield from codes_in(value)
            case ast.Call(ast.Name(name), arguments) if name in POSITION_OF_THE_REASON:
                yield from codes_in(arguments[POSITION_OF_THE_REASON[name]])
            case ast.FunctionDef("_unsuitable"):
                returns = (each.value for each in ast.walk(node) if isinstance(each, ast.Return))
                yield from (code for value in returns for code in codes_in(value))


def test_the_table_has_exactly_the_reasons_that_the_source_gives():
    given = {code for path in SOURCE.rglob("*.py") for code in reasons_in(ast.parse(path.read_text()))}
    assert given == set(ClusterBarrier.reason_codes)
    assert all(reason.advice for reason in ClusterBarrier.reason_codes.values() if reason.applicable)


def test_an_event_says_whether_there_was_anything_to_do():
    def declined(*body, **options):
        text = kernel("head:", body, SYNC, LOAD, "s_cbranch_vccz head", "s_endpgm", **options)
        (event,) = run_pass(text, "cluster-barrier", "asm", registry=REGISTRY).steps("declined")
        return event["reason"], event["applicable"]

    assert declined(metadata=".cluster_dims: [1, 1, 1]") == ("not-a-cluster", False)
    assert declined("V_UNDEFINED") == ("opaque-instruction", True)
