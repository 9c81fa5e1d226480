"""Recognising Triton's masked copy into LDS, which is a branch if its tensor is too large for a buffer.

    br %mask, copy, fill
    copy:  global.load.async.lds(%pointer, %lds)
    fill:  store 0, %lds + size * lane

The two are one asynchronous operation of the source, so nothing may use the zeros before the wait for the copy.
Triton itself lets the copy bring them when it has a buffer.
"""

import re

from wavepass import llvm
from wavepass.llvm import Editor, Instruction
from wavepass_wmma_sched.ir.accesses import MARKED_ACCESS, is_volatile

ASYNC_COPY = "@llvm.amdgcn.global.load.async.lds"
_TRITONS_SCOPE = '!"amdg.AsyncCopies"'
_LAST_LANE = "63"


def is_zero_fill(editor: Editor, uniformity: llvm.Uniformity, copy: Instruction, store: Instruction) -> bool:
    """Whether the store gives zeros to just the bytes that the copy would give its lane."""
    if copy.callee != ASYNC_COPY or store.opcode != "store" or MARKED_ACCESS.search(store.code):
        return False
    _, base, size, offset, _ = (each.value for each in copy.operands)
    data, address = store.operands[0], editor.definition(store.operands[1].value)
    is_zero = data.value in ("zeroinitializer", "0") and editor.symbols.layout.size(data.type) == llvm.integer(size)
    if not (is_zero and size in ("4", "16") and offset == "0" and not is_volatile(copy) and address):
        return False
    is_uniform = uniformity.is_uniform(base, editor.block_of(store))
    return is_uniform and _is_of_triton(editor, copy, store) and _is_lanes_own(editor, address, base, size)


def _is_of_triton(editor: Editor, copy: Instruction, store: Instruction) -> bool:
    scopes = copy.attachments.get("!alias.scope", "")
    names = [name for scope in editor.symbols.node(scopes) for name in editor.symbols.node(scope)]
    return _TRITONS_SCOPE in names and store.attachments.get("!noalias") == scopes


def _is_lanes_own(editor: Editor, address: Instruction, base: str, size: str) -> bool:
    """Triton's workgroups have one dimension, so a lane's number is the low bits of its thread's."""
    if not re.search(rf"= getelementptr [a-z ]*\[{size} x i8\],", address.code) or len(address.operands) != 2:
        return False
    lane = editor.definition(address.operands[1].value)
    if address.operands[0].value != base or not lane or lane.opcode != "and" or lane.operands[1].value != _LAST_LANE:
        return False
    thread = editor.definition(lane.operands[0].value)
    return thread is not None and thread.callee == "@llvm.amdgcn.workitem.id.x"
