"""Which values are the same in every lane. The answer errs towards "divergent"."""

import re
from collections.abc import Iterator

from wavepass.llvm.editor import Editor, Structure
from wavepass.llvm.effects import is_plain_function
from wavepass.llvm.layout import address_space
from wavepass.llvm.nodes import Block, Instruction

_SAME_IN_WORKGROUP = re.compile(
    r"@llvm\.amdgcn\.(?:workgroup\.id|cluster\.|(?:dispatch|implicitarg|kernarg\.segment|queue)\.ptr|wavefrontsize)"
)
_SAME_IN_WAVE = re.compile(
    r"@llvm\.amdgcn\.(?:readfirstlane|readlane|ballot|icmp|fcmp|wave\.id|wave\.reduce|s\.getpc)\b"
)
_SHARED_SPACES = (1, 2, 3, 4, 6)  # a flat or private address may mean a different place in each lane
_KERNELS = ("amdgpu_kernel", "spir_kernel")


class Uniformity:
    """Uniformity across a wave or, with `across_workgroup`, across all of a workgroup's waves."""

    def __init__(self, editor: Editor, structure: Structure, *, across_workgroup: bool = False) -> None:
        self._editor = editor
        self._structure = structure
        self._across_workgroup = across_workgroup
        self._is_kernel = any(convention in editor.function.attributes for convention in _KERNELS)
        self._uniform: set[tuple[str, Block]] = set()

    def is_uniform(self, value: str, block: Block) -> bool:
        """Whether all the lanes that run `block` together see the same `value` there."""
        pending, seen = [(value, block)], {(value, block)}
        while pending:
            value, block = pending.pop()
            definition = self._editor.definition(value)
            if self._is_divergent(value, definition):
                return False
            for need in self._needs(definition, block) if definition else ():
                if need not in seen and need not in self._uniform:
                    seen.add(need)
                    pending.append(need)
        self._uniform |= seen
        return True

    def _is_divergent(self, value: str, definition: Instruction | None) -> bool:
        if argument := self._editor.arguments.get(value):
            return not self._is_kernel and (self._across_workgroup or "inreg" not in argument.attributes.split())
        if definition is None or self._is_always_uniform(definition):
            return False
        if not definition.is_understood or definition.opcode in ("atomicrmw", "cmpxchg"):
            return True
        if definition.opcode == "load":
            is_racy = self._across_workgroup and bool(definition.flags)
            return is_racy or address_space(definition.operands[0].type) not in _SHARED_SPACES
        return definition.opcode == "call" and not is_plain_function(definition.callee)

    def _is_always_uniform(self, definition: Instruction) -> bool:
        callee = definition.callee
        return bool(_SAME_IN_WORKGROUP.match(callee) or (_SAME_IN_WAVE.match(callee) and not self._across_workgroup))

    def _needs(self, definition: Instruction, seen_from: Block) -> Iterator[tuple[str, Block]]:
        """The uses that must be uniform for this one to be."""
        home = self._editor.block_of(definition)
        # Lanes that leave a loop at different times take different values with them.
        loop = self._structure.loops.innermost(home)
        while loop and seen_from not in loop:
            for block in loop.blocks:
                yield from _selector(block)
            loop = loop.parent
        if self._is_always_uniform(definition):
            return
        yield from ((operand.value, home) for operand in definition.operands if operand.type != "label")
        if definition.opcode == "phi":
            for block in self._choosers(definition, home):
                yield from _selector(block)

    def _choosers(self, phi: Instruction, home: Block) -> set[Block]:
        """The blocks whose branches decide which of its values `phi` takes."""
        flow, dominators = self._structure.flow, self._structure.dominators
        forward: set[str] = set()
        back: set[str] = set()
        for value, label in phi.incoming:
            (back if dominators.dominates(home, self._editor.block(label)) else forward).add(value)
        if len(forward) <= 1 and len(back) <= 1:
            return set()
        top, found = dominators.immediate(home), set()
        pending = list(flow.predecessors[home])
        while pending:
            if (block := pending.pop()) not in found:
                found.add(block)
                pending += flow.predecessors[block] if block is not top else ()
        return found


def _selector(block: Block) -> Iterator[tuple[str, Block]]:
    terminator = block.terminator
    if terminator.opcode in ("br", "switch") and len(terminator.operands) > 1:
        yield terminator.operands[0].value, block
