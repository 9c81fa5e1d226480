"""`Examined`: what the other checks cannot look at, so that their silence is not taken for a verdict."""

from collections.abc import Iterator

from wavepass import Context, Diagnostic
from wavepass.asm import Function
from wavepass.targets import TARGETS
from wavepass_hazards.families import family_of
from wavepass_hazards.paths.flow import Paths


def check(function: Function, context: Context) -> Iterator[Diagnostic]:
    if cause := _why_no_rules(context):
        yield Diagnostic(
            f"waits and hazards in '{function.name}' are not checked: {cause}", function.line, code="no-rules"
        )
        return
    reached = Paths.of(function).blocks
    if words := [each for block in reached for each in block.instructions if each.opcode.startswith(".")]:
        first, *others = words
        more = f", nor of {len(others)} more like it" if others else ""
        message = (
            f"'{first.mnemonic}' puts data among the instructions; the registers of this one are not checked{more}"
        )
        lines = tuple(each.line for each in others)
        yield Diagnostic(message, first.line, code="undecoded", notes=first.notes, other_lines=lines)
    for block in reached:
        if (
            (jump := block.terminator)
            and jump.opcode == "s_set_pc_i64"
            and not jump.target
            and function.kernel.is_declared
        ):
            message = f"{jump.mnemonic} goes to an address in a register, so nothing is followed past it"
            yield Diagnostic(message, jump.line, code="unknown-target", notes=jump.notes)


def _why_no_rules(context: Context) -> str | None:
    if context.target is None:
        return "the file names no processor; give one with --mcpu"
    if family_of(context.target):
        return None
    known = ", ".join(each.name for each in TARGETS if family_of(each))
    is_known = context.target.family.name != "unknown"
    cause = (
        f"there are no rules for {context.target.name}"
        if is_known
        else f"the processor {context.target.name} is unknown"
    )
    return f"{cause}; there are rules for {known}"
