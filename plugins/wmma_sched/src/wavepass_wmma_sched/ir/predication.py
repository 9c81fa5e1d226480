"""Turning a masked load that is a branch into straight-line code, so that its loop is one block.

    br %mask, load, join                 %address = select %mask, %pointer, @zeros
    load:  %v = load %pointer      ->    %r = load %address
    join:  %r = phi %v, 0

A lane that is masked off reads a constant block of zeros, or points past the end of its buffer, which gives zeros too.
So no address is touched that was not before. A masked copy into LDS reads the same zeros.
"""

import re

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Editor, Instruction
from wavepass_wmma_sched.ir.accesses import MARKED_ACCESS
from wavepass_wmma_sched.ir.masked_copies import ASYNC_COPY, is_zero_fill

_ZEROS, _ZERO_BYTES = "@wavepass.zeros", 64
_OUT_OF_RANGE = 1 << 31
_GLOBAL = "ptr addrspace(1)"
_SPECULATABLE = re.compile(
    r"add|sub|mul|shl|[al]shr|and|or|xor|icmp|select|freeze|trunc|[sz]ext|bitcast|getelementptr|\w+element|shufflevector"
)
_ALIGNMENT = re.compile(r"\balign (\d+)")
_KEPT_ATTACHMENTS = ("!dbg", "!nontemporal", "!alias.scope", "!noalias")
"""Others, such as `!range`, may be untrue of a zero."""


def predicate_loads(editor: Editor, loop: Loop[Block]) -> int:
    """If all of a loop's inner branches are masked loads, remove them. Return how many there were."""
    masked = [block for block in loop.blocks if _is_masked_load(editor, loop, block)]
    fills = _zero_fills(editor, loop)
    masked += fills
    if not masked or len(loop.blocks) != 2 * len(masked) + len(fills) + 1 or len(loop.exits) != 1:
        return 0
    declaration = (
        f"{_ZEROS} = private addrspace(1) constant [{_ZERO_BYTES} x i8] zeroinitializer, align {_ZERO_BYTES}\n"
    )
    needs_zeros = fills or any(each.opcode == "load" for block in masked for each in block.instructions)
    if needs_zeros and _ZEROS not in editor.symbols.globals and declaration not in editor.symbols.appended:
        editor.symbols.appended.append(declaration)
    for block in masked:
        _hoist(editor, block, fills.get(block))
    llvm.merge_chains(editor, [block for block in loop.blocks if block in editor and block is not loop.header])
    return len(masked)


def _is_masked_load(editor: Editor, loop: Loop[Block], block: Block) -> bool:
    above, below = editor.predecessors(block), editor.successors(block)
    if len(above) != 1 or len(below) != 1 or below[0] is loop.header or above[0].terminator.opcode != "br":
        return False
    is_triangle = set(editor.successors(above[0])) == {block, below[0]} and len(editor.predecessors(below[0])) == 2
    loads = _effects(block)
    return (
        is_triangle and bool(loads) and all(_can_read_zeros(editor, each) or _has_bound(editor, each) for each in loads)
    )


def _zero_fills(editor: Editor, loop: Loop[Block]) -> dict[Block, Block]:
    """For each block that is a masked copy, the other arm of its branch."""
    fills, uniformity = dict[Block, Block](), llvm.Uniformity(editor, editor.structure())
    for head in loop.blocks:
        arms = editor.successors(head) if head.terminator.opcode == "br" else []
        joins = {each for arm in arms for each in editor.successors(arm)}
        is_diamond = len(arms) == 2 and len(joins) == 1 and all(editor.predecessors(arm) == [head] for arm in arms)
        if not is_diamond or (join := joins.pop()).phis or len(editor.predecessors(join)) != 2:
            continue
        for copy, fill in (arms, arms[::-1]):
            if len(copies := _effects(copy)) == len(stores := _effects(fill)) == 1:
                fills |= {copy: fill} if is_zero_fill(editor, uniformity, *copies, *stores) else {}
    return fills


def _effects(block: Block) -> list[Instruction]:
    return [each for each in block.instructions[:-1] if not (each.is_debug or is_speculatable(each))]


def is_speculatable(instruction: Instruction) -> bool:
    if instruction.is_understood and instruction.opcode in ("sdiv", "udiv", "srem", "urem"):
        return (llvm.integer(instruction.operands[1].value) or 0) > 0
    return instruction.is_understood and _SPECULATABLE.fullmatch(instruction.opcode) is not None


def _has_bound(editor: Editor, load: Instruction) -> bool:
    """A buffer load whose resource is known to end below `_OUT_OF_RANGE`."""
    if not load.callee.startswith("@llvm.amdgcn.raw.ptr.buffer.load.") or ".lds" in load.callee:
        return False
    resource, _, *others = (each.value for each in load.operands)
    made = editor.definition(resource)
    if others != ["0", "0"] or not made or not made.callee.startswith("@llvm.amdgcn.make.buffer.rsrc"):
        return False
    stride, records = (llvm.integer(each.value) for each in made.operands[1:3])
    return stride == 0 and records is not None and 0 <= records < _OUT_OF_RANGE


def _can_read_zeros(editor: Editor, load: Instruction) -> bool:
    if load.opcode != "load" or not load.pointer or load.pointer.type != _GLOBAL:
        return False
    size, alignment = editor.symbols.layout.size(load.type), _ALIGNMENT.search(load.code)
    fits = size is not None and alignment is not None and max(size, int(alignment[1])) <= _ZERO_BYTES
    return fits and not MARKED_ACCESS.search(load.code)


def _hoist(editor: Editor, block: Block, fill: Block | None) -> None:
    (head,), (join,) = editor.predecessors(block), editor.successors(block)
    condition, is_on_true = head.terminator.operands[0].value, head.terminator.targets[0] == block.label

    def select(type: str, loaded: str, skipped: str) -> str:
        first, second = (loaded, skipped) if is_on_true else (skipped, loaded)
        return editor.emit(head, "masked", f"select i1 {condition}, {type} {first}, {type} {second}")

    loads = set()
    for each in block.instructions[:-1]:
        attachments = {kind: node for kind, node in each.attachments.items() if kind in _KEPT_ATTACHMENTS}
        if each.opcode == "load" and each.pointer:
            address = select(_GLOBAL, each.pointer.value, _ZEROS)
            alignment = "".join(_ALIGNMENT.findall(each.code))
            editor.rewrite(each, f"{each.name} = load {each.type}, {_GLOBAL} {address}, align {alignment}", attachments)
            loads.add(each.name)
        elif each.callee == ASYNC_COPY:
            source, *others = each.operands
            address = select(_GLOBAL, source.value, _ZEROS)
            rest = ", ".join(f"{operand.type} {operand.value}" for operand in others)
            editor.rewrite(each, f"call void {ASYNC_COPY}({_GLOBAL} {address}, {rest})")
        elif each.callee and not each.is_debug:
            resource, offset = (operand.value for operand in each.operands[:2])
            offset = select("i32", offset, str(-_OUT_OF_RANGE))
            call = f"call {each.type} {each.callee}(ptr addrspace(8) {resource}, i32 {offset}, i32 0, i32 0)"
            editor.rewrite(each, f"{each.name} = {call}", attachments)
            loads.add(each.name)
        editor.move([each], head, len(head.instructions) - 1)
    for phi in join.phis:
        loaded, skipped = (llvm.value_from(phi, each) for each in (block, head))
        is_zero = loaded in loads and skipped in ("zeroinitializer", "0", "null", "poison", "undef")
        editor.replace_uses({phi.name: loaded if is_zero else select(phi.type, loaded, skipped)})
    editor.erase(join.phis)
    llvm.jump(editor, head, join)
    editor.erase_blocks(filter(None, (block, fill)))
