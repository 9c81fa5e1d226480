from pathlib import Path

import judges
import pytest

import wavepass
from wavepass.llvm import Instruction
from wavepass.testing import require_tool

ODD = Path(__file__).with_name("odd.ll").read_text(encoding="utf-8")


def instructions(module):
    return [each for function in module.functions for block in function.blocks for each in block.instructions]


def body(text):
    return f"define void @f(i32 %n, i1 %c) {{\nentry:\n{text}\n}}\n"


@pytest.mark.parametrize("path", judges.corpus("**/*.ll"))
def test_the_corpus_round_trips_and_is_understood(path):
    module = wavepass.load(judges.reference(path))
    assert str(module).encode() == judges.reference(path).read_bytes()
    assert [each.text for each in instructions(module) if not (each.is_understood and each.type)] == []
    assert [finding for finding in wavepass.check(module) if finding.constraint == "verifier"] == []


@pytest.mark.parametrize("text", [ODD, "\ufeff" + ODD.replace("\n", " \r\n").rstrip(), ""], ids=["lf", "crlf", "empty"])
def test_odd_spellings_round_trip_and_verify(text):
    module = wavepass.parse(text, "ll")
    assert str(module) == text
    assert all(each.is_understood for each in instructions(module))
    assert wavepass.check(module) == []


def test_names_are_those_that_llvm_gives():
    ours, theirs = wavepass.parse(ODD, "ll"), wavepass.parse(judges.llvm("opt", "-S", stdin=ODD), "ll")

    def outline(module):
        return [(each.name, each.opcode, each.type, each.uses) for each in instructions(module)]

    assert outline(ours) == outline(theirs)
    assert [function.cpu for function in ours.functions] == [None, None, "gfx942"]


def test_lines_count_through_instructions_that_span_several():
    lines = ODD.splitlines()
    for instruction in instructions(wavepass.parse(ODD, "ll")):
        assert instruction.text.splitlines()[0] in lines[instruction.line - 1]


def test_dropping_comments_spares_strings():
    module = wavepass.parse(ODD, "ll")
    module.drop_comments()
    assert str(module).count(";") == 4
    assert judges.llvm("opt", "-S", stdin=str(module)) == judges.llvm("opt", "-S", stdin=ODD)


@pytest.mark.parametrize(
    ("code", "type", "operands"),
    [
        ("%x = add nuw nsw i8 %a, -1, !dbg !3", "i8", ["i8 %a", "i8 -1"]),
        (
            "%x = fcmp fast olt <2 x float> %a, splat (float 1.0)",
            "<2 x i1>",
            ["<2 x float> %a", "<2 x float> splat (float 1.0)"],
        ),
        ("%x = load atomic volatile i32, ptr addrspace(3) %p acquire, align 4", "i32", ["ptr addrspace(3) %p"]),
        ("%x = atomicrmw fadd ptr %p, float %v monotonic", "float", ["ptr %p", "float %v"]),
        ("%x = cmpxchg weak ptr %p, i32 0, i32 %v acq_rel acquire", "{ i32, i1 }", ["ptr %p", "i32 0", "i32 %v"]),
        ("%x = extractvalue { i32, [2 x half] } %s, 1, 0", "half", ["{ i32, [2 x half] } %s"]),
        ("%x = getelementptr inbounds i8, ptr %p, <2 x i32> %i", "<2 x ptr>", ["ptr %p", "<2 x i32> %i"]),
        ("%x = alloca i32, i32 4, align 4, addrspace(5)", "ptr addrspace(5)", ["i32 4"]),
        (
            "%x = tail call fastcc noundef range(i32 0, 9) i32 %f(ptr align 4 dereferenceable(8) %p) #2",
            "i32",
            ["ptr %p"],
        ),
        ("%x = addrspacecast ptr addrspace(3) @g to ptr", "ptr", ["ptr addrspace(3) @g"]),
    ],
)
def test_operands(code, type, operands):
    instruction = Instruction.parse(code)
    assert (instruction.type, list(map(str, instruction.operands))) == (type, operands)


@pytest.mark.parametrize(
    "code", ["%x = frobnicate i32 %n", "%x = fadd newflag float %n, 1.0", "%x = load odd i32, ptr %n"]
)
def test_what_a_later_llvm_may_write_is_opaque(code):
    module = wavepass.parse(body(f"  {code}\n  ret void"), "ll")
    first = instructions(module)[0]
    assert (first.is_understood, first.name, first.uses) == (False, "%x", ["%n"])
    assert wavepass.check(module) == []


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("define void @f() {\nentry:\n  ret void\n", 3, "ends inside the function 'f'"),
        (body("  br label %gone"), 3, "a branch to '%gone'"),
        (body("  %x = add i32 %n, 1"), 2, "does not end in a terminator"),
        (body("  call void @f(i32 1\n  ret void"), 3, "not closed"),
        (body("  hello world\n  ret void"), 3, "'hello' is not an instruction"),
        (body("  12 + 3\n  ret void"), 3, "expected an instruction"),
        (body("  br label %entry\nentry:\n  ret void"), 4, "defined twice"),
        (body("  call void @g()\n  ret void"), 3, "'@g' is used but not defined"),
        (body("  ret void, !dbg !4"), 3, "'!4' is used but not defined"),
        ("define void @f()\n", 1, "has no body"),
        ("\nhello\n", 2, "expected a definition"),
    ],
)
def test_bad_input_names_its_line_and_cause(text, line, cause):
    with pytest.raises(wavepass.InputError, match=cause) as error:
        wavepass.parse(text, "ll")
    assert error.value.line == line


DIAMOND = "  br i1 %c, label %a, label %b\na:\n  %x = add i32 %n, 1\n  br label %b\nb:\n{}\n  ret void"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        (DIAMOND.format("  %y = add i32 %x, 1"), "not-dominated"),
        (DIAMOND.format("  %y = phi i32 [ %x, %entry ], [ 0, %a ]"), "not-dominated"),
        (DIAMOND.format("  %y = phi i32 [ %x, %a ]"), "phi-mismatch"),
        (DIAMOND.format("  %y = add i32 %n, 1\n  %z = phi i32 [ 0, %entry ], [ 0, %a ]"), "phi-not-first"),
        (DIAMOND.format("  %y = add i32 %gone, 1"), "undefined-value"),
        (DIAMOND.format("  %x = add i32 %n, 2"), "redefinition"),
        (DIAMOND.format("  %y = add i64 %n, 2"), "type-mismatch"),
        ("  br i1 %c, label %a, label %a\na:\n  %y = phi i32 [ 0, %entry ]\n  ret void", "phi-mismatch"),
        ("  %5 = add i32 %n, 1\n  %4 = add i32 %n, 1\n  ret void", "numbering"),
        ("  %x = add i32 %x, 1\n  ret void", "not-dominated"),
        ("  br label %entry", "entry-has-predecessor"),
    ],
)
def test_the_verifier_rejects_what_llvm_rejects(text, code):
    assert judges.execute(require_tool("opt-22"), "-passes=verify", "-disable-output", stdin=body(text)).returncode
    assert [finding.code for finding in wavepass.check(wavepass.parse(body(text), "ll"))] == [code]
