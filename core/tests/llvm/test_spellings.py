"""LLVM gives line ends no meaning, so any layout of the same words must read the same."""

import random
import re
from pathlib import Path

import judges
import pytest

import wavepass

REGISTRY = wavepass.Registry()
ODD = Path(__file__).with_name("odd.ll").read_text(encoding="utf-8")
RICH = """
@g = internal addrspace(3) global [4 x i32] poison, align 4
@h = constant ptr addrspace(3) getelementptr inbounds (i32, ptr addrspace(3) @g, i32 1)
declare i32 @get(i32) nounwind "a"="b"
define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) #0 !reqd_work_group_size !{i32 64, i32 1, i32 1} {
entry:
  %old = atomicrmw volatile add ptr addrspace(1) %p, i32 1 syncscope("agent") monotonic, align 4
  %v = load i32, ptr addrspace(3) getelementptr inbounds (i32, ptr addrspace(3) @g, i32 2), align 4, !noundef !0
  %q = addrspacecast ptr addrspace(1) %p to ptr addrspace(0)
  %t = tail call i32 @get(i32 %v) nounwind #0
  call void asm sideeffect "s_nop 1 ; ret
     s_nop 2", ""()
  fence syncscope("workgroup") acquire
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store i32 %i, ptr addrspace(1) %p, align 4
  %next = add nuw nsw i32 %i, 1
  %go = icmp ult i32 %next, %n
  br i1 %go, label %loop, label %done, !llvm.loop !1
done:
  ret void
}
define void @data() prefix { i32 } { i32 1 } { unreachable }
attributes #0 = { nounwind "target-cpu"="gfx942" }
!0 = !{}
!1 = distinct !{!1}
"""


def outline(text):
    module = wavepass.parse(text, "ll", registry=REGISTRY)
    assert str(module) == text
    assert wavepass.check(module, registry=REGISTRY) == []
    code = [
        (f.name, f.cpu, block.name, each) for f in module.functions for block in f.blocks for each in block.instructions
    ]
    return [(*place, each.name, each.opcode, each.type, each.uses, each.targets) for *place, each in code]


def laid_out(text, gaps, chance):
    def relay(token):
        return token[0] if token[0][0] == '"' else chance.choice(gaps)

    return re.sub(r'"[^"]*"|(?:\s|;.*)+', relay, text)


@pytest.mark.parametrize("gaps", [[" "], ["\n"], [" ", " ", "\n", "\t", " ; ret\n\n", " /* br */ "]])
@pytest.mark.parametrize("text", [ODD, RICH], ids=["odd", "rich"])
def test_any_layout_reads_alike(text, gaps):
    chance = random.Random(1)
    layouts = [laid_out(text, gaps, chance) for _ in range(len(gaps) ** 2)]
    assert judges.llvm("opt", "-S", stdin=layouts[0]) == judges.llvm("opt", "-S", stdin=text)
    for layout in layouts:
        assert outline(layout) == outline(text)


@pytest.mark.parametrize("name", ["asm_on_next_line", "inline_metadata_on_define", "two_on_a_line"])
def test_the_instructions_are_those_that_llvm_sees(name):
    text = judges.reference(f"faults/readers/read_{name}.ll").read_text()
    assert outline(text) == outline(judges.llvm("opt", "-S", stdin=text))


@pytest.mark.parametrize(
    "first", ["call void @f()", "fence acquire ", "%x = add i32 1, 2\t", 'call void asm "\n", ""()']
)
def test_one_shared_line_is_noticed(first):
    text = f'define void @f() {{\n  {first}store i32 1, ptr @"f"\n  ret void\n}}\n'
    assert outline(text) == outline(judges.llvm("opt", "-S", stdin=text))


def test_instructions_that_shared_a_line_can_be_put_in_another_order():
    text = "define void @f(ptr %p) { store i32 1, ptr %p, align 4 store i32 2, ptr %p\nfence acquire ret void }\n"
    module = wavepass.parse(text, "ll", registry=REGISTRY)
    code = next(module.functions).blocks[0].instructions
    code[:3] = reversed(code[:3])
    printed = judges.llvm("opt", "-S", stdin=str(module))
    assert re.findall(r"fence|store i32 \d", printed) == ["fence", "store i32 2", "store i32 1"]
