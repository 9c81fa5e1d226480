"""The loops that are left alone whatever their size and trip count."""

import re

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Editor, Evolution, Instruction
from wavepass_unroll_local import UnrollLocal
from wavepass_unroll_local.requests import Request

_UNROLLER_COUNTER = re.compile(r"%(?:niter|epil\.iter|prol\.iter)\d*(?:\.|$)")
_COPY = re.compile(r"(%.+)\.([1-9]\d{0,8})")


def refusal(loop: Loop[Block], evolution: Evolution, request: Request, options: UnrollLocal) -> str | None:
    """A reason code, or None if the loop is a candidate."""
    if (request.is_disabled or not request.is_explicit) and _is_unrolled(loop, evolution, request):
        return "already-unrolled"
    if request.is_disabled:
        return "disabled"
    if options.only_requested and not request.is_explicit:
        return "not-requested"
    editor = evolution.editor
    for block in loop.blocks:
        for instruction in block.instructions:
            if not instruction.is_understood or not editor.symbols.type_of(instruction):
                return "unknown-instruction"
            if instruction.type == "token" or '"convergencectrl"' in instruction.text:
                return "convergence-token"
            if instruction.opcode == "call" and (reason := _call_refusal(instruction, editor, request)):
                return reason
    return None


def _call_refusal(call: Instruction, editor: Editor, request: Request) -> str | None:
    if not llvm.effects_of(call, editor.symbols).can_duplicate:
        return "noduplicate"
    # The inliner always takes the only call of an internal function, and the size would then be far off.
    attributes = editor.symbols.call_attributes(call)
    is_only_call = "internal" in attributes and editor.symbols.mentions[call.callee] == 2
    return "inline-candidate" if is_only_call and "noinline" not in attributes and request.source != "option" else None


def _is_unrolled(loop: Loop[Block], evolution: Evolution, request: Request) -> bool:
    """Recognise an unroller's main loop or remainder by its names or, where names were discarded, by its counter."""
    if any(_UNROLLER_COUNTER.match(phi.name) for phi in loop.header.phis):
        return True
    test = llvm.exit_test(evolution, loop, loop.latches[0])
    if test is None or not (step := abs(test.counter.step.signed_constant or 0)):
        return False
    if (copy := _COPY.fullmatch(test.tested.value)) and step % (int(copy[2]) + 1) == 0:
        names = {each.name for block in loop.blocks for each in block.instructions}
        return any(f"{name}.{copy[2]}" in names for name in names)
    if test.predicate != "ne" or test.counter.start != test.counter.step or not _only_counts(test, evolution.editor):
        return False
    if step == 1:
        return request.is_disabled and test.bound.op in ("and", "urem")
    return any(term.op in ("and", "urem") for term in test.bound.terms)


def _only_counts(test: llvm.ExitTest, editor: Editor) -> bool:
    """Whether the counter serves nothing but the exit test."""
    increment = editor.definition(test.tested.value)
    if increment is None or increment.opcode != "add":
        return False
    phi = editor.definition(increment.operands[0].value)
    return phi is not None and editor.users(phi.name) == [increment] and len(editor.users(increment.name)) == 2
