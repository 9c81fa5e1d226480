import judges
import ll_interpreter
import ll_loops
import pytest

import wavepass
from wavepass import llvm


def normalise(editor):
    structure = llvm.simplify_loops(editor, list(editor.structure().loops))
    for loop in reversed(list(structure.loops)):
        llvm.form_lcssa(editor, loop, structure.dominators)
    return structure


def outline(text):
    """The shape of a module, without its names."""
    functions = wavepass.parse(text, "ll").functions
    return [sorted([each.opcode for each in block.instructions] for block in function.blocks) for function in functions]


@pytest.mark.parametrize("passes", ["mem2reg", "function(mem2reg,simplifycfg),strip"])
def test_normal_form_is_llvms_and_computes_the_same(passes):
    text = ll_loops.module(1, passes, functions=12)
    module = wavepass.parse(text, "ll")
    for function in module.functions:
        editor = llvm.Editor(function)
        for loop in normalise(editor).loops:
            assert llvm.preheader(loop) and len(loop.latches) == 1
            assert all(source in loop for _, target in loop.exits for source in editor.predecessors(target))
        editor.finish()
    assert outline(judges.llvm("opt", "-S", "-passes=lcssa", stdin=str(module))) == outline(str(module))
    after = ll_interpreter.functions(str(module))
    for name, source in ll_interpreter.functions(text).items():
        old, new = (ll_interpreter.Function(*each).run(0, 0, 4096, 8192, 9, 2) for each in (source, after[name]))
        assert old == new


def test_a_checkpoint_restores_the_text_and_the_use_lists():
    text = ll_loops.module(2, "function(mem2reg,simplifycfg),strip,debugify", loops=4)
    module = wavepass.parse(text, "ll")
    (function,) = module.functions
    editor = llvm.Editor(function)
    restore = editor.checkpoint()
    normalise(editor)
    editor.place(function.blocks[1:2])
    editor.symbols.add_node([])
    editor.finish()
    assert str(module) != text
    judges.llvm("opt", "-passes=verify", "-disable-output", stdin=str(module))
    restore()
    assert str(module) == text
    fresh = llvm.Editor(function)
    for block in function.blocks:
        assert editor.predecessors(block) == fresh.predecessors(block)
        assert all(editor.users(each.name) == fresh.users(each.name) for each in block.instructions)


NUMBERED = """define i32 @f(i32 %0) {
  %2 = add i32 %0, 1
  ; about the product
  %3 = mul i32 %0, %0
  %4 = xor i32 %0, 7
  %9 = sub i32 %2, %4
  ret i32 %9
}
"""


def edited(change):
    module = wavepass.parse(NUMBERED, "ll")
    editor = llvm.Editor(next(module.functions))
    change(editor, editor.function.blocks[0])
    editor.finish()
    judges.llvm("opt", "-passes=verify", "-disable-output", stdin=str(module))
    return str(module)


def test_erasing_keeps_comments_and_renumbers_nothing():
    assert edited(lambda editor, block: llvm.erase_dead(editor, block.instructions)) == NUMBERED.replace(
        "  %3 = mul i32 %0, %0\n", ""
    )


def test_moving_renumbers_only_what_is_out_of_order():
    text = edited(lambda editor, block: editor.move([editor.definition("%2")], block, 2))
    assert text.endswith("%4 = xor i32 %0, 7\n  %5 = add i32 %0, 1\n  %9 = sub i32 %5, %4\n  ret i32 %9\n}\n")


def test_fresh_names_never_clash():
    editor = llvm.Editor(next(wavepass.parse(NUMBERED, "ll").functions))
    names = [editor.fresh("%2", ".a"), editor.fresh("%2", ".a"), editor.fresh("v2.a1"), editor.fresh('%"x y"', ".1")]
    assert names == ["%v2.a", "%v2.a1", "%v2.a11", '%"x y.1"']


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (NUMBERED + "; blockaddress(@f, %1)\n", None),
        ("%2 = type { i32 }\n" + NUMBERED, "name-is-also-a-type"),
        (NUMBERED.replace("%2, %4", "%2, %5"), "invalid-ir"),
        (NUMBERED.replace("ret i32 %9", "leave i32 %9"), "unknown-instruction"),
        ("define void @f(ptr %p) {\n  indirectbr ptr %p, [label %a]\na:\n  ret void\n}\n", "unsupported-terminator"),
        ("define ptr @f() {\n  br label %a\na:\n  ret ptr blockaddress(@f, %a)\n}\n", "block-address"),
    ],
)
def test_obstacles(text, reason):
    assert llvm.Editor(next(wavepass.parse(text, "ll").functions)).obstacle() == reason
