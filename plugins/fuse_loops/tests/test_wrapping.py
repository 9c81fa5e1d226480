"""Loops with eight-bit counters and indices, which wrap all the time, run by an interpreter that knows poison."""

import random

import ll_interpreter
from fuse_cases import fuse

FUNCTIONS = 300
NUMBERS = [0, 1, 1, 2, 3, 4, -1, -2, -4, 7, 16, 64, 100, 127, -128, "%m", "%n"]
FLAGS = ["", "", "nsw", "nuw", "nuw nsw"]
CHOICES = {
    "start": [0, 0, 0, 1, 5, 120, -3, "%m"],
    "step": [1, 1, 1, 2, 3, 4, -1, -2, 64],
    "flags": FLAGS,
    "predicate": ["slt", "slt", "ult", "ne", "sle", "sgt", "ugt"],
    "bound": ["%n", "%n", "%n", "%round", 6, 12, 0],
    "tested": ["next", "next", "i"],
    "guarded": [True, True, False],
    "first": [f"add {flags}" for flags in FLAGS] + ["sub nsw", "sub", "mul", "mul nsw", "mul nuw", "and", "xor"],
    "first by": NUMBERS,
    "second": ["add", "add nsw", "add nuw", "add", "add nsw", "udiv", "sdiv", "srem", "urem", "shl", "shl nsw", "lshr"],
    "second by": [1, 2, 3, 4],
    "extension": ["sext", "zext", "zext nneg"],
    "bounds": ["inbounds", ""],
}


def loop(name, before, after, plan, access):
    guard = f"%{name}.go" if plan["guarded"] else "true"
    return f"""{before}:
  %{name}.go = icmp {plan["predicate"]} i8 {plan["start"]}, {plan["bound"]}
  br i1 {guard}, label %{name}, label %{after}
{name}:
  %{name}.i = phi i8 [ {plan["start"]}, %{before} ], [ %{name}.next, %{name} ]
  %{name}.x = {plan["first"]} i8 %{name}.i, {plan["first by"]}
  %{name}.y = {plan["second"]} i8 %{name}.x, {plan["second by"]}
  %{name}.z = {plan["extension"]} i8 %{name}.y to i64
  %{name}.p = getelementptr {plan["bounds"]} i8, ptr %p, i64 %{name}.z
  %{name}.old = load i8, ptr %{name}.p
  %{name}.new = {access} i8 %{name}.old, 3
  store i8 %{name}.new, ptr %{name}.p
  %{name}.next = add {plan["flags"]} i8 %{name}.i, {plan["step"]}
  %{name}.more = icmp {plan["predicate"]} i8 %{name}.{plan["tested"]}, {plan["bound"]}
  br i1 %{name}.more, label %{name}, label %{after}
"""


def function(index):
    """The second loop is the first with a choice or two made again. Adding and multiplying do not commute."""
    rng = random.Random(index)
    first = {key: rng.choice(values) for key, values in CHOICES.items()}
    second = first | {key: rng.choice(CHOICES[key]) for key in rng.sample(list(CHOICES), rng.randrange(3))}
    loops = loop("a", "start", "between", first, "add") + loop("b", "between", "done", second, "mul")
    entry = "entry:\n  %round = and i8 %n, -4\n  br label %start\n"
    return f"define void @f{index}(ptr %p, i8 %n, i8 %m) {{\n{entry}{loops}done:\n  ret void\n}}\n"


def test_fusion_changes_no_defined_result():
    outcome = fuse("".join(map(function, range(FUNCTIONS))))
    fused = sorted({event["function"] for event in outcome.steps("fused")})
    before, after = ll_interpreter.functions(outcome.before), ll_interpreter.functions(outcome.text)
    compared = 0
    for name in fused:
        rng = random.Random(name)
        old, new = ll_interpreter.Function(*before[name]), ll_interpreter.Function(*after[name])
        for n in (0, 1, 5, 12, 127, 128, 255, rng.randrange(256)):
            arguments = (4096, n, rng.choice([0, 1, 2, 100, 128, 255, rng.randrange(256)]))
            stores, ending = old.run(*arguments, stores=520)
            if ending == "returned":
                new_stores, new_ending = new.run(*arguments, stores=520)
                assert (new_ending, len(new_stores), dict(new_stores)) == (ending, len(stores), dict(stores)), name
                compared += 1
    assert FUNCTIONS / 6 < len(fused) < FUNCTIONS * 4 / 5
    assert compared > 3 * len(fused)
