import itertools
import random

import judges
import pytest
from ll_interpreter import arithmetic, cast, compare

import wavepass
from wavepass import llvm

REGISTRY = wavepass.Registry()
BITS = 4
VALUES = range(2**BITS)


def analysed(text):
    editor = llvm.Editor(list(wavepass.parse(text, "ll", registry=REGISTRY).functions)[-1])
    structure = editor.structure()
    return llvm.Evolution(editor, structure), list(structure.loops)


def value_of(expression, **values):
    return expression.substitute({f"%{name}": llvm.constant(value, BITS) for name, value in values.items()}).constant


def test_trip_counts_and_their_ranges_are_exact_for_every_start_and_bound():
    rng, counted = random.Random(0), 0
    for _ in range(450):
        op, step = rng.choice(["add", "add", "sub"]), rng.choice([1, 1, 2, 3, 4, 6, 8, 15, 15, 14, 13])
        flags, same_sign = rng.choice([[], ["nsw"], ["nuw"]]), ["samesign"] * (rng.random() < 0.15)
        predicate = rng.choice(["ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"])
        guard, tested = rng.choice([predicate, predicate, "ne", None]), rng.choice(["%i", "%next"])
        starts, bounds = (rng.choice([VALUES, VALUES, [rng.choice(VALUES)]]) for _ in "sn")
        start, bound = "%s" if starts is VALUES else starts[0], "%n" if bounds is VALUES else bounds[0]
        evolution, (loop,) = analysed(f"""define void @f(i4 %s, i4 %n) {{
            entry:
              %enters = icmp {guard or "eq"} i4 {start}, {bound}
              br {"i1 %enters, label %loop, label %done" if guard else "label %loop"}
            loop:
              %i = phi i4 [ {start}, %entry ], [ %next, %loop ]
              %next = {op} {" ".join(flags)} i4 %i, {step}
              %again = icmp {" ".join(same_sign)} {predicate} i4 {tested}, {bound}
              br i1 %again, label %loop, label %done
            done:
              ret void
            }}""")
        if (count := llvm.backedge_count(evolution, loop, loop.header)) is None:
            continue
        counted += 1
        low, high = evolution.facts(loop.header).range(count)
        for s, n in itertools.product(starts, bounds):
            if guard and not compare(guard, [], BITS, s, n):
                continue
            i, taken = s, 0
            while taken <= 2**BITS:
                following = arithmetic(op, flags, BITS, i, step)
                if not (again := compare(predicate, same_sign, BITS, i if tested == "%i" else following, n)):
                    break
                i, taken = following, taken + 1
            if again is not None:  # otherwise the loop branches on poison, and any count will do
                assert low <= value_of(count, s=s, n=n) == taken <= high, (str(evolution.editor.function), s, n)
    assert counted > 150


def test_expressions_keep_their_value_range_and_low_zeros():
    rng = random.Random(1)
    operations = (
        "add",
        "sub",
        "mul",
        "shl",
        "lshr",
        "ashr",
        "and",
        "or",
        "xor",
        "udiv",
        "urem",
        "sdiv",
        "srem",
        "smax",
        "umin",
    )
    for _ in range(150):
        inputs = [(rng.choice(VALUES), rng.choice(VALUES)) for _ in range(24)]
        pool = [(llvm.leaf(name, BITS), [pair[index] for pair in inputs]) for index, name in enumerate(("%s", "%n"))]
        for _ in range(4):
            op, (left, lefts), (right, rights) = rng.choice(operations), rng.choice(pool), rng.choice(pool)
            if op[1:] in ("div", "rem") or "sh" in op or rng.random() < 0.4:
                number = rng.choice(range(1, BITS) if "sh" in op or op[0] == "s" else VALUES[1:])
                right, rights = llvm.constant(number, BITS), [number] * len(inputs)
            expression = llvm.apply(op, left, right)
            values = [arithmetic(op, [], BITS, *pair) for pair in zip(lefts, rights, strict=True)]
            if extension := rng.choice([None, None, "zext", "sext"]):
                expression = llvm.apply(extension, llvm.apply("trunc", expression, width=3), width=BITS)
                values = [cast(extension, [], 3, BITS, value % 8) for value in values]
            pool.append((expression, values))
            (low, high), (signed_low, signed_high) = (llvm.Facts().range(expression, each) for each in (False, True))
            for (s, n), value in zip(inputs, values, strict=True):
                assert low <= value_of(expression, s=s, n=n) == value <= high, expression
                assert signed_low <= value - 16 * (value > 7) <= signed_high, expression
                assert value % 2**expression.trailing_zeros == 0, expression


TWO_LOOPS = """define void @f(i32 %n, ptr %p) {
entry:
  br label %one
one:
  %i = phi i32 [ 0, %entry ], [ %i.next, %one ]
  %i.next = add FLAG i32 %i, 64
  %wide = sext i32 %i to i64
  %address = getelementptr { i8, [3 x i32] }, ptr %p, i64 %wide, i32 1, i32 2
  %twice = shl i32 %n, 1
  %c = icmp slt i32 %i.next, %twice
  br i1 %c, label %one, label %two
two:
  %j = phi i32 [ 0, %one ], [ %j.next, %two ]
  %j.next = sub FLAG i32 %j, -64
  %sum = add i32 %n, %n
  %d = icmp sle i32 %sum, %j.next
  br i1 %d, label %done, label %two
done:
  ret void
}
"""


@pytest.mark.parametrize("flag", ["", "nsw"])
def test_loops_compare_by_structure_with_or_without_a_count(flag):
    evolution, loops = analysed(TWO_LOOPS.replace("FLAG", flag))
    tests = {llvm.exit_test(evolution, loop, loop.header) for loop in loops}
    counts = {llvm.backedge_count(evolution, loop, loop.header) for loop in loops}
    assert len(tests) == len(counts) == 1 and None not in tests
    assert (None in counts) == (not flag)
    address = evolution.recurrence(llvm.Operand("ptr", "%address"), loops[0])
    assert address == (llvm.Recurrence(llvm.leaf("%p", 64) + 12, llvm.constant(64 * 16, 64)) if flag else None)


def test_sizes_are_llvms():
    types = [
        "i1",
        "i24",
        "i128",
        "<3 x float>",
        "[5 x half]",
        "ptr addrspace(3)",
        "ptr addrspace(7)",
        "%s",
        "<{ i8, %s }>",
    ]
    bodies = (
        f"define i64 @f{index}() {{\n  ret i64 ptrtoint (ptr getelementptr ({type}, ptr null, i32 1) to i64)\n}}\n"
        for index, type in enumerate(types)
    )
    text = 'target triple = "amdgcn-amd-amdhsa"\n%s = type { i8, double, [3 x i16] }\n' + "".join(bodies)
    text += "@keep = external global %s\n"
    module = wavepass.parse(judges.llvm("opt", "-S", "-passes=instcombine", stdin=text), "ll")
    sizes = [int(function.blocks[0].terminator.operands[0].value) for function in module.functions]
    assert [module.symbols.layout.size(type) for type in types] == sizes


KERNEL = """define amdgpu_kernel void @f(i32 %n, ptr addrspace(1) %g, ptr %flat) {
entry:
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %group = call i32 @llvm.amdgcn.workgroup.id.x()
  %first = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %lane)
  %loaded = load i32, ptr addrspace(1) %g
  %private = load i32, ptr %flat
  %odd = icmp ult i32 %lane, %n
  br i1 %odd, label %aside, label %join
aside:
  br label %join
join:
  %chosen = phi i32 [ 0, %entry ], [ 1, %aside ]
  %big = icmp ult i32 %group, %loaded
  br i1 %big, label %also, label %loop
also:
  br label %loop
loop:
  %i = phi i32 [ 0, %join ], [ 0, %also ], [ %next, %loop ]
  %next = add i32 %i, %group
  %again = icmp ult i32 %next, %lane
  br i1 %again, label %loop, label %done
done:
  ret void
}
"""


def test_uniformity_follows_joins_and_loop_exits():
    evolution, _ = analysed(KERNEL)
    editor = evolution.editor

    def uniform(label, **scope):
        uniformity = llvm.Uniformity(editor, evolution.structure, **scope)
        names = "n", "lane", "group", "first", "loaded", "private", "chosen", "big", "next"
        return [name for name in names if uniformity.is_uniform(f"%{name}", editor.block(label))]

    assert uniform("%loop") == ["n", "group", "first", "loaded", "big", "next"]
    assert uniform("%done") == ["n", "group", "first", "loaded", "big"]
    assert uniform("%done", across_workgroup=True) == ["n", "group", "loaded", "big"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("call void @opaque()", {"reads", "writes"}),
        ("call void @opaque() #0", {"reads", "will_return", "is_convergent"}),
        ("call void @llvm.amdgcn.s.barrier()", {"reads", "writes", "will_return", "is_convergent"}),
        ("%x = call float @llvm.amdgcn.mfma.f32.new(float 0.0)", {"will_return", "is_convergent"}),
        ("%x = call i32 @llvm.umin.i32(i32 1, i32 2)", {"will_return", "is_speculatable"}),
        ("call void @llvm.trap()", {"reads", "writes"}),
        ("%x = load volatile i32, ptr null", {"reads", "will_return", "is_ordered"}),
        ("%x = sdiv i32 1, -1", {"will_return"}),
    ],
)
def test_effects(code, expected):
    text = f"declare void @opaque()\ndefine void @f() {{\n  {code}\n  ret void\n}}\n"
    module = wavepass.parse(text + "attributes #0 = { convergent nounwind willreturn memory(argmem: read) }\n", "ll")
    effects = llvm.effects_of(next(module.functions).blocks[0].instructions[0], module.symbols)
    names = "reads", "writes", "will_return", "is_convergent", "is_ordered", "is_speculatable"
    assert {name for name in names if getattr(effects, name)} == expected
