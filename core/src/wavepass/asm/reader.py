"""Reading AMDGCN assembly as TensileLite, LLVM and llvm-objdump write it."""

import re
from collections.abc import Collection, Iterable, Mapping
from itertools import pairwise

from wavepass.asm.branches import Linker
from wavepass.asm.kernel import describe_kernel
from wavepass.asm.lines import refuse_c_preprocessor
from wavepass.asm.nodes import Block, Function, Instruction, Module
from wavepass.asm.scanner import Item, Label, Scanner
from wavepass.asm.undecoded import fold_undecoded
from wavepass.ir.nodes import ReadOptions
from wavepass.targets import Flow

_SECTION = "section"
_STAYS_IN_BLOCK = (Flow.NEXT, Flow.CALL)
_INNER_LABEL = r"label_(?!ASM_Start)|L\d+(@|$)|\.L"


def read(text: str, options: ReadOptions | None = None) -> Module:
    options = options or ReadOptions()
    refuse_c_preprocessor(text, is_certain=options.file is not None and options.file.suffix == ".S")
    scanner = Scanner.for_file(text, options).scan(text)
    scanner.items = fold_undecoded(scanner.items, options.cpu or scanner.cpu)
    for descriptor, directive, expression in scanner.forward_fields:
        descriptor[directive] = scanner.symbols.evaluate(expression)
    linker = Linker(scanner.items).link()
    for branch in linker.branches:
        if branch.target and branch.target not in linker.labels:
            symbols = branch.symbols if branch.symbols.was_set(branch.target) else scanner.symbols
            branch.target = symbols.alias_of(branch.target)
    targets = {branch.target for branch in linker.branches if branch.target}
    labels = linker.labels | scanner.preprocessor.conditionals.labels
    included = tuple(scanner.preprocessor.includes.texts)
    module = Module(cpu=scanner.cpu, labels=labels, included=included)
    module.metadata = scanner.metadata_texts
    for items in _functions(scanner, linker, targets):
        first = items[0]
        is_named = isinstance(first, Label) and (first.name in scanner.functions or first.is_disassembled)
        name = first.name if isinstance(first, Label) and is_named else _SECTION
        if is_named:
            module.parts.append(first.leading)
            first.leading = ""
        function = Function(name, line=first.line, blocks=blocks_of(items, targets, linker.unlabelled))
        function.kernel = describe_kernel(name, scanner.descriptors.get(name), scanner.metadata.get(name))
        function.is_section = not is_named
        function.has_fixed_offsets = not linker.numeric.isdisjoint(items)
        has_code = any(block.instructions for block in function.blocks)
        module.parts.append(function if has_code else str(function))
    module.parts.append(scanner.trailer)
    return module


def _functions(scanner: Scanner, linker: Linker, targets: Collection[str]) -> list[list[Item]]:
    items = scanner.items
    starts = {0, *(index for index in linker.label_indices if _starts_function(scanner, index, targets))}
    return [items[start:end] for start, end in pairwise(sorted({*starts, len(items)}))]


def _starts_function(scanner: Scanner, index: int, targets: Collection[str]) -> bool:
    """Disassembly seldom declares one: there, a function starts at a label that execution cannot otherwise reach."""
    label = scanner.items[index]
    assert isinstance(label, Label)
    if not label.is_disassembled or label.name in scanner.functions:
        return label.name in scanner.functions
    if label.name in targets or re.match(_INNER_LABEL, label.name):
        return False
    # The padding between kernels is printed as instructions.
    above = (scanner.items[place] for place in reversed(range(index)))
    last = next((item for item in above if isinstance(item, Label) or item.opcode not in ("s_nop", ".long")), None)
    return isinstance(last, Instruction) and last.flow in (Flow.JUMP, Flow.END)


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
            is_open = item.flow in _STAYS_IN_BLOCK
        else:
            if blocks:
                blocks[-1].ends_in_macro = not item.text or item.is_pinned
            blocks.append(Block(item.name, item.leading + item.text, line=item.line))
            is_open = True
    if skipped:
        blocks[-1].trailer = "".join(skipped)
    return blocks
