"""The faults that editing MIR tends to leave behind. LLVM's own verifier knows many more.

A fault is an error only where LLVM's verifier refuses it too. The rest, which LLVM lets through and may then
miscompile, are warnings.
"""

import re
from collections.abc import Iterator

from wavepass.errors import Diagnostic
from wavepass.extensions import Context
from wavepass.machine import Lanes
from wavepass.mir.instruction import Instruction
from wavepass.mir.liveness import Liveness
from wavepass.mir.nodes import Block, Function

_TRACKS_LIVENESS = re.compile(r"""^tracksRegLiveness:[ \t]*["']?(?:true|yes|on|y)\b""", re.MULTILINE | re.IGNORECASE)
# The endings that LLVM can analyse. It checks the successors of no others.
_PLAIN_EXIT = re.compile(r"(?:\w+_term )*(?:S_CBRANCH_(?:SCC[01]|VCCN?Z|EXECN?Z) )?(?:S_BRANCH )?")
_MAY_END_BLOCK = ("S_CODE_END", "ENDPGM_TRAP", "BUNDLE")
_MAY_STAND_ANYWHERE = ("S_CBRANCH_G_FORK", "S_CBRANCH_I_FORK", "S_CBRANCH_JOIN")
_PHIS = ("PHI", "G_PHI")


def verify(function: Function, context: Context) -> Iterator[Diagnostic]:
    if not function.blocks:
        return
    liveness = Liveness.of(function)
    is_tracked = _TRACKS_LIVENESS.search(function.header + function.trailer) is not None
    # A phi's operands are read on its edges, which liveness does not model.
    has_phis = any(each.opcode in _PHIS for block in function.blocks for each in block.instructions)
    for block, following in zip(function.blocks, [*function.blocks[1:], None], strict=True):
        yield from _check_exits(block, following)
        yield from _check_flags(block, liveness, {} if has_phis else liveness.live_out(block), is_tracked)
        yield from _check_scc(block, liveness, is_tracked)
    if not has_phis:
        yield from _check_definitions(function, liveness, is_tracked)
    yield from _check_first_pieces(liveness)


def _fault(instruction: Instruction | Block, code: str, message: str, *, is_error: bool = False) -> Diagnostic:
    return Diagnostic(message, instruction.line, code=code, severity="error" if is_error else "warning")


def _check_exits(block: Block, following: Block | None) -> Iterator[Diagnostic]:
    terminators, listed = block.terminators, block.listed_successors
    body = block.instructions[: len(block.instructions) - len(terminators)]
    while body and (body[-1].is_terminator or body[-1].opcode in _MAY_END_BLOCK):
        body.pop()
    for instruction in body:
        if instruction.is_terminator and instruction.opcode not in _MAY_STAND_ANYWHERE:
            message = f"{instruction.opcode} is not at the end of {block.name}"
            yield _fault(instruction, "code-after-terminator", message, is_error=True)
    if listed is None or (block.instructions and block.instructions[-1].is_bundle):
        return
    is_plain = _PLAIN_EXIT.fullmatch("".join(f"{each.opcode} " for each in terminators)) is not None
    for branch in terminators:
        for name in branch.targets:
            if name not in listed:
                message = f"%{name} is not among the successors of {block.name}"
                yield _fault(branch, "unlisted-successor", message, is_error=is_plain)
    if listed and block.falls_through and (following is None or following.name not in listed):
        message = f"{block.name} falls through to a block that is not its successor"
        yield _fault(block, "bad-fall-through", message, is_error=is_plain)


def _check_flags(block: Block, liveness: Liveness, live: Lanes, is_tracked: bool) -> Iterator[Diagnostic]:
    """`killed`, `dead` and `undef` each promise that some lanes are not read again. `live` is what the block leaves."""
    lost: dict[str, tuple[Instruction, int]] = {}
    for instruction in reversed(block.instructions):
        effects = liveness.effects[instruction]
        for name, lanes in effects.writes.items():
            if name in effects.clobbers and name.startswith("%") and live.get(name, 0) & lanes:
                yield _fault(instruction, "stale-dead", f"{name} is marked dead but is read later")
            culprit, wanted = lost.pop(name, (instruction, 0))
            if wanted & lanes and name not in effects.clobbers:
                message = (
                    f"'undef' discards the lanes of {name} that line {instruction.line} wrote and later code reads"
                )
                yield _fault(culprit, "misplaced-undef", message)
        if "killed" in instruction.text and not instruction.is_bundle and instruction.opcode not in _PHIS:
            for operand in instruction.operands:
                name = operand.register
                is_kill = "killed" in operand.flags and "undef" not in operand.flags
                if is_kill and operand.is_virtual and name in live and name not in effects.writes:
                    message = f"{name} is marked killed but is read later"
                    yield _fault(instruction, "stale-kill", message, is_error=is_tracked)
        for name, lanes in effects.discards.items():
            lost[name] = instruction, live.get(name, 0) & lanes
        for name in effects.reads:
            lost.pop(name, None)
        if instruction.opcode not in _PHIS:
            liveness.step_back(live, effects)


def _check_scc(block: Block, liveness: Liveness, is_tracked: bool) -> Iterator[Diagnostic]:
    cause = "nothing in this block has set it" if is_tracked and "$scc" not in block.live_ins else ""
    for instruction in block.instructions:
        effects = liveness.effects[instruction]
        if "$scc" in effects.reads and cause and not instruction.is_bundle:
            message = f"{instruction.opcode} reads $scc, but {cause}"
            yield _fault(instruction, "scc-not-live", message, is_error=is_tracked)
        if "$scc" in effects.writes:
            is_clobbered = "$scc" in effects.clobbers and not instruction.is_bundle
            cause = f"line {instruction.line} clobbers it" if is_clobbered else ""


def _check_definitions(function: Function, liveness: Liveness, is_tracked: bool) -> Iterator[Diagnostic]:
    """Report the first read of each register that some path reaches before any definition."""
    entry = function.blocks[0]
    undefined: Lanes = {name: lanes for name, lanes in liveness.live_in[entry].items() if name.startswith("%")}
    for block in liveness.flow.order if undefined else ():
        for instruction in block.instructions:
            effects = liveness.effects[instruction]
            for name, lanes in effects.reads.items():
                if undefined.get(name, 0) & lanes and not (instruction.is_bundle and name in effects.writes):
                    del undefined[name]
                    is_error = is_tracked and _is_wholly_undefined(name, entry, liveness)
                    message = f"{name} is read before it is defined"
                    yield _fault(instruction, "use-before-definition", message, is_error=is_error)


def _is_wholly_undefined(name: str, entry: Block, liveness: Liveness) -> bool:
    """LLVM asks only that some lane is written: anywhere for a read in the entry block, on every path for others."""
    if not any(name in effects.writes for effects in liveness.effects.values()):
        return True
    pending, seen = [entry], {entry}
    while pending:
        block = pending.pop()
        for effects in (liveness.effects[each] for each in block.instructions):
            if name in effects.writes:
                break
            if name in effects.reads and block is not entry:
                return True
        else:
            pending += (fresh := [each for each in liveness.flow.successors[block] if each not in seen])
            seen.update(fresh)
    return False


def _check_first_pieces(liveness: Liveness) -> Iterator[Diagnostic]:
    """Writing part of a register keeps the rest, so the first such write must say that there is nothing to keep."""
    defined: set[str] = set()
    for block in liveness.flow.order:
        for instruction in block.instructions:
            for operand in instruction.operands:
                if operand.is_def and operand.register not in defined:
                    defined.add(operand.register)
                    if operand.is_virtual and operand.subregister and "undef" not in operand.flags:
                        message = f"the first definition of {operand.register} is partial, so it needs 'undef'"
                        yield _fault(instruction, "missing-undef", message)
