"""Reading AMDGCN assembly as TensileLite, LLVM and llvm-objdump write it."""

import re
from collections.abc import Collection, Iterable, Mapping

from wavepass.asm.branches import Linker
from wavepass.asm.kernel import describe_kernel
from wavepass.asm.nodes import Block, Function, Instruction, Module
from wavepass.asm.opcodes import Flow
from wavepass.asm.scanner import Item, Label, Scanner

_SECTION = "section"
_INNER_LABEL = re.compile(r"label_|L\d+$|\.L")


def read(text: str) -> Module:
    scanner = Scanner().scan(text)
    linker = Linker(scanner.items).link()
    targets = {item.target for item in scanner.items if isinstance(item, Instruction) and item.target}
    labels = {item.name for item in scanner.items if isinstance(item, Label)}
    module = Module(cpu=scanner.cpu, labels=labels, has_includes=scanner.has_includes)
    for items in _functions(scanner, targets):
        first = items[0]
        is_named = isinstance(first, Label) and (first.name in scanner.functions or first.is_disassembled)
        name = first.name if isinstance(first, Label) and is_named else _SECTION
        if is_named:
            module.parts.append(first.leading)
            first.leading = ""
        function = Function(name, line=first.line, blocks=blocks_of(items, targets, linker.unlabelled))
        function.kernel = describe_kernel(name, scanner.descriptors.get(name), scanner.metadata.get(name))
        function.is_section = not is_named
        function.has_fixed_offsets = any(item in linker.numeric for item in items)
        has_code = any(block.instructions for block in function.blocks)
        module.parts.append(function if has_code else str(function))
    module.parts.append(scanner.trailer)
    return module


def _functions(scanner: Scanner, targets: Collection[str]) -> list[list[Item]]:
    functions: list[list[Item]] = []
    may_fall_in = False
    for item in scanner.items:
        if isinstance(item, Instruction):
            starts = False
            # A disassembler prints the padding between kernels as instructions.
            if item.opcode != "s_nop":
                may_fall_in = item.flow not in (Flow.JUMP, Flow.END)
        elif item.is_disassembled:
            is_inner = may_fall_in or item.name in targets or _INNER_LABEL.match(item.name)
            starts = item.name.startswith("label_ASM_Start") or not is_inner
        else:
            starts = item.name in scanner.functions
        if starts or not functions:
            functions.append([])
        functions[-1].append(item)
    return functions


def blocks_of(items: Iterable[Item], targets: Collection[str], unlabelled: Mapping[Instruction, str]) -> list[Block]:
    """Group items into blocks. A local label that nothing branches to, such as debug information's, is only text."""
    blocks: list[Block] = []
    is_open, skipped = False, list[str]()
    for item in items:
        if isinstance(item, Label) and blocks and item.name.startswith(".L") and item.name not in targets:
            skipped += [item.leading, item.text]
            continue
        if skipped:
            item.leading, skipped = "".join(skipped) + item.leading, []
        if isinstance(item, Instruction):
            if not is_open or item in unlabelled:
                blocks.append(Block(unlabelled.get(item) or f"%{len(blocks)}", line=item.line))
            blocks[-1].instructions.append(item)
            is_open = item.flow is Flow.NEXT or item.flow is Flow.CALL
        else:
            if blocks:
                blocks[-1].ends_in_macro = not item.text
            blocks.append(Block(item.name, item.leading + item.text, line=item.line))
            is_open = True
    if skipped:
        blocks[-1].trailer = "".join(skipped)
    return blocks
