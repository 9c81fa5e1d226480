"""`repair_ssa`, used as a pass would use it, and judged by LLVM's verifier and an interpreter."""

import judges
import ll_interpreter
import ll_loops
import pytest

import wavepass
from wavepass import llvm


def copy_before(editor, loop, blocks):
    """Run a copy of `blocks` on the way into a loop: all of them to peel it, or its header to rotate it."""
    entry, phis = llvm.preheader(loop), loop.header.phis
    copy = llvm.clone_blocks(editor, blocks, ".copy", {phi.name: llvm.value_from(phi, entry) for phi in phis})
    editor.place(list(copy.blocks.values()), before=loop.header)
    llvm.redirect(editor, entry, loop.header, copy.blocks[loop.header])
    for old, new in copy.blocks.items():
        llvm.redirect(editor, new, copy.blocks[loop.header], loop.header)
        for target in editor.successors(old):
            for phi in target.phis if target is loop.header or target not in blocks else ():
                added = [(copy.of(value), new.label) for value, label in phi.incoming if label == old.label]
                llvm.set_incoming(editor, phi, phi.incoming + added)
    llvm.drop_incoming(editor, loop.header, [entry.label])
    named = [(block, each.name) for block in blocks for each in block.instructions if each.name]
    versions = {name: {copy.blocks[block]: copy.of(name)} for block, name in named}
    return llvm.repair_ssa(editor, editor.structure().dominators, versions)


@pytest.mark.parametrize("change", ["peel", "rotate"])
@pytest.mark.parametrize("passes", ["mem2reg", "function(mem2reg,simplifycfg),strip"])
def test_copied_code_computes_the_same(passes, change):
    text = ll_loops.module(2, passes, functions=12)
    module, added = wavepass.parse(text, "ll"), []
    for function in module.functions:
        editor = llvm.Editor(function)
        for loop in list(llvm.simplify_loops(editor, list(editor.structure().loops)).loops)[-1:]:
            added += copy_before(editor, loop, list(loop.blocks) if change == "peel" else [loop.header])
        editor.finish()
    assert added
    judges.llvm("opt", "-passes=verify", "-disable-output", stdin=str(module))
    after = ll_interpreter.functions(str(module))
    for name, source in ll_interpreter.functions(text).items():
        old, new = (ll_interpreter.Function(*each).run(0, 0, 4096, 8192, 9, 2) for each in (source, after[name]))
        assert old == new


def test_a_path_without_a_definition_brings_poison_and_a_dominated_use_stays():
    text = """define i32 @f(i1 %c, i32 %n) {
entry:
  %x = add i32 %n, 1
  br i1 %c, label %then, label %join
then:
  %y = add i32 %x, 2
  br label %join
join:
  ret i32 %x
}
"""
    editor = llvm.Editor(next(wavepass.parse(text, "ll").functions))
    editor.move([editor.definition("%x")], editor.block("%then"), 0)
    (phi,) = llvm.repair_ssa(editor, editor.structure().dominators, {"%x": {}})
    assert phi.incoming == [("poison", "%entry"), ("%x", "%then")]
    assert (editor.definition("%y").uses, editor.block("%join").terminator.uses) == (["%x"], [phi.name])
