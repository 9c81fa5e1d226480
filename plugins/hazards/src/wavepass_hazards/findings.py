"""From clashes between two instructions to diagnostics: each error once, and one warning for each cause."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import attrs

from wavepass import Diagnostic
from wavepass.asm import Function, Instruction
from wavepass_hazards.entangled import Entanglements
from wavepass_hazards.feasible import feasible_paths
from wavepass_hazards.paths import Paths

_TOO_MANY = "the branches have too many outcomes to show that a wave can come this way"


@attrs.frozen
class Clash:
    code: str
    first: Instruction
    second: Instruction
    """The one that comes too early."""
    problem: str
    fix: str
    doubt: str = ""
    """Why it is not shown to be a fault."""
    remedy: str = ""
    """The counter or the clock that the fix is about. An instruction has one error for each."""
    urgency: int = 0
    """The fix of a higher one also mends a lower one."""


def report(function: Function, find: Callable[[Paths], Sequence[Clash]]) -> list[Diagnostic]:
    """`find` is asked again, on the paths whose branches agree, if it finds an error on any."""
    clashes = find(Paths.of(function))
    if len(function.blocks) > 1 and not all(clash.doubt for clash in clashes):
        paths, is_complete = feasible_paths(function)
        feasible = find(paths)
        shown = {clash.second for clash in feasible}
        others = [] if is_complete else [clash for clash in clashes if clash.second not in shown]
        clashes = [*feasible, *(attrs.evolve(clash, doubt=clash.doubt or _TOO_MANY) for clash in others)]
        entangled = Entanglements(function)
        clashes = [attrs.evolve(each, doubt=each.doubt or entangled.doubt(each.first, each.second)) for each in clashes]
    return diagnostics(clashes)


def diagnostics(clashes: Sequence[Clash]) -> list[Diagnostic]:
    return sorted([*_errors(clashes), *_warnings(clashes)], key=lambda finding: finding.line)


def spell(registers: Iterable[str]) -> str:
    """The first run of registers among them, as the assembler writes it."""
    first, *others = dict.fromkeys(registers)
    bank = first.rstrip("0123456789")
    if bank == first or first == "m0":
        return first.removesuffix("_lo") if first.replace("_lo", "_hi") in others else first
    low = high = int(first[len(bank) :])
    while f"{bank}{high + 1}" in others:
        high += 1
    return first if low == high else f"{bank}[{low}:{high}]"


def name(instruction: Instruction) -> str:
    origin = instruction.origin
    where = (
        f" ({origin.file or 'line'}{':' if origin.file else ' '}{origin.line}, in {origin.macro})"
        if origin and origin.macro
        else ""
    )
    return f"{instruction.mnemonic} at line {instruction.line}{where}"


def _errors(clashes: Iterable[Clash]) -> list[Diagnostic]:
    errors = sorted((clash for clash in clashes if not clash.doubt), key=lambda clash: clash.urgency)
    distinct = {(clash.second, clash.remedy): clash for clash in errors}
    return [
        Diagnostic(f"{each.problem}; {each.fix}", each.second.line, code=each.code, notes=each.second.notes)
        for each in distinct.values()
    ]


def _warnings(clashes: Iterable[Clash]) -> Iterable[Diagnostic]:
    causes: dict[tuple[str, str], dict[Instruction, Clash]] = defaultdict(dict)
    for clash in clashes:
        if clash.doubt:
            causes[clash.code, clash.doubt].setdefault(clash.second, clash)
    for places in causes.values():
        clash = min(places.values(), key=lambda each: each.second.line)
        more = f" ({len(places) - 1} more like it)" if len(places) > 1 else ""
        message = f"{clash.problem}; to be sure, {clash.fix}. Not proven: {clash.doubt}{more}"
        others = tuple(sorted(each.line for each in places if each is not clash.second))
        code, notes = f"doubtful-{clash.code}", clash.second.notes
        yield Diagnostic(message, clash.second.line, code=code, severity="warning", notes=notes, other_lines=others)
