"""The faults that editing MIR tends to leave behind. LLVM's own verifier knows many more."""

from collections.abc import Iterator

from wavepass.errors import Diagnostic
from wavepass.extensions import Context
from wavepass.mir.instruction import Instruction
from wavepass.mir.liveness import Liveness
from wavepass.mir.nodes import Block, Function
from wavepass.mir.registers import Lanes


def verify(function: Function, context: Context) -> Iterator[Diagnostic]:
    if not function.blocks:
        return
    liveness = Liveness.of(function)
    for block, following in zip(function.blocks, [*function.blocks[1:], None], strict=True):
        yield from _check_exits(block, following)
        yield from _check_flags(block, liveness)
        yield from _check_scc(block, liveness)
    yield from _check_definitions(function, liveness)
    yield from _check_first_pieces(liveness)


def _fault(instruction: Instruction | Block, code: str, message: str) -> Diagnostic:
    return Diagnostic(message, instruction.line, code=code)


def _check_exits(block: Block, following: Block | None) -> Iterator[Diagnostic]:
    terminators, listed = block.terminators, block.listed_successors
    for instruction in block.instructions[: len(block.instructions) - len(terminators)]:
        if instruction.is_terminator:
            yield _fault(
                instruction, "code-after-terminator", f"{instruction.opcode} is not at the end of {block.name}"
            )
    if listed is None:
        return
    for branch in terminators:
        for name in branch.targets:
            if name not in listed:
                yield _fault(branch, "unlisted-successor", f"%{name} is not among the successors of {block.name}")
    if listed and block.falls_through and (following is None or following.name not in listed):
        yield _fault(block, "bad-fall-through", f"{block.name} falls through to a block that is not its successor")


def _check_flags(block: Block, liveness: Liveness) -> Iterator[Diagnostic]:
    """`killed`, `dead` and `undef` each promise that some lanes are not read again."""
    live = liveness.live_out(block)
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
        if "killed" in instruction.text and not instruction.is_bundle:
            for operand in instruction.operands:
                name = operand.register
                if "killed" in operand.flags and operand.is_virtual and name in live and name not in effects.writes:
                    yield _fault(instruction, "stale-kill", f"{name} is marked killed but is read later")
        for name, lanes in effects.discards.items():
            lost[name] = instruction, live.get(name, 0) & lanes
        for name in effects.reads:
            lost.pop(name, None)
        liveness.step_back(live, effects)


def _check_scc(block: Block, liveness: Liveness) -> Iterator[Diagnostic]:
    cause = "" if "$scc" in block.live_ins else "nothing in this block has set it"
    for instruction in block.instructions:
        effects = liveness.effects[instruction]
        if "$scc" in effects.reads and cause and not instruction.is_bundle:
            yield _fault(instruction, "scc-not-live", f"{instruction.opcode} reads $scc, but {cause}")
        if "$scc" in effects.writes:
            cause = f"line {instruction.line} clobbers it" if "$scc" in effects.clobbers else ""


def _check_definitions(function: Function, liveness: Liveness) -> Iterator[Diagnostic]:
    """Report the first read of each register that some path reaches before any definition."""
    if any(each.opcode in ("PHI", "G_PHI") for block in function.blocks for each in block.instructions):
        return  # a phi's operands are read on its edges, which liveness does not model
    entry = function.blocks[0]
    undefined: Lanes = {name: lanes for name, lanes in liveness.live_in[entry].items() if name.startswith("%")}
    for block in liveness.flow.order if undefined else ():
        for instruction in block.instructions:
            for name, lanes in liveness.effects[instruction].reads.items():
                if undefined.get(name, 0) & lanes:
                    del undefined[name]
                    yield _fault(instruction, "use-before-definition", f"{name} is read before it is defined")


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
