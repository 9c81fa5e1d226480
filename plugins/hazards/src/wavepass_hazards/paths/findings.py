"""From clashes between two instructions to diagnostics: each error once, and one warning for each cause."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import attrs

from wavepass import Diagnostic
from wavepass.asm import Function, Instruction
from wavepass_hazards.families.counting import Counting
from wavepass_hazards.paths.correlated import CorrelatedBranches
from wavepass_hazards.paths.feasible import feasible_paths
from wavepass_hazards.paths.flow import Paths

_TOO_MANY = "the branches have too many outcomes to show that a wave can come this way"


@attrs.frozen
class Fix:
    """What to insert."""

    lines: tuple[str, ...]
    """Empty if no code is known to be safe there."""
    waits: tuple[tuple[str, int], ...] = ()
    """The counters and counts, if the lines are a plain wait."""
    above: Instruction | None = None
    """Where, if not above the instruction that comes too early."""
    words: str = ""
    """What a message calls the lines, if it does not quote each."""

    @classmethod
    def wait(cls, counting: Counting, counter: str, count: int, above: Instruction | None = None) -> "Fix":
        return cls((counting.wait_text(counter, count),), ((counter, counting.encodable(counter, count)),), above)

    def __str__(self) -> str:
        what = self.words or " and ".join(f"'{line}'" for line in self.lines)
        return f"put {what} above {f'the {name(self.above)}' if self.above else 'it'}"


@attrs.frozen
class Conflict:
    code: str
    first: Instruction
    second: Instruction
    """The one that comes too early."""
    problem: str
    fix: Fix
    doubt: str = ""
    """Why it is not shown to be a fault."""
    remedy: str = ""
    """The counter or the clock that the fix is about. An instruction has one error for each."""
    urgency: int = 0
    """The fix of a higher one also mends a lower one."""
    is_pedantic: bool = False


def report(function: Function, find: Callable[[Paths], Sequence[Conflict]]) -> list[Diagnostic]:
    return diagnostics(on_feasible_paths(function, find))


def on_feasible_paths(function: Function, find: Callable[[Paths], Sequence[Conflict]]) -> Sequence[Conflict]:
    """`find` is asked again, on the paths whose branches agree, if it finds an error on any."""
    conflicts = find(Paths.of(function))
    if len(function.blocks) > 1 and not all(conflict.doubt for conflict in conflicts):
        paths, is_complete = feasible_paths(function)
        feasible = find(paths)
        shown = {conflict.second for conflict in feasible}
        others = [] if is_complete else [conflict for conflict in conflicts if conflict.second not in shown]
        conflicts = [*feasible, *(attrs.evolve(conflict, doubt=conflict.doubt or _TOO_MANY) for conflict in others)]
        entangled = CorrelatedBranches(function)
        conflicts = [
            attrs.evolve(each, doubt=each.doubt or entangled.doubt(each.first, each.second)) for each in conflicts
        ]
    return conflicts


def diagnostics(conflicts: Sequence[Conflict]) -> list[Diagnostic]:
    return sorted([*_errors(conflicts), *_warnings(conflicts)], key=lambda finding: finding.line)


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


def _errors(conflicts: Iterable[Conflict]) -> list[Diagnostic]:
    errors = sorted((conflict for conflict in conflicts if not conflict.doubt), key=lambda conflict: conflict.urgency)
    distinct = {(conflict.second, conflict.remedy): conflict for conflict in errors}
    return [_diagnostic(each) for each in distinct.values()]


def _warnings(conflicts: Iterable[Conflict]) -> Iterable[Diagnostic]:
    causes: dict[tuple[str, str], dict[Instruction, Conflict]] = defaultdict(dict)
    for conflict in conflicts:
        if conflict.doubt:
            causes[conflict.code, conflict.doubt].setdefault(conflict.second, conflict)
    for places in causes.values():
        sites = sorted(map(_diagnostic, places.values()), key=lambda site: site.line)
        first, *others = sites
        if others:
            message, lines = f"{first.message} ({len(others)} more like it)", tuple(each.line for each in others)
            first = attrs.evolve(first, message=message, other_lines=lines, sites=tuple(sites))
        yield first


def _diagnostic(conflict: Conflict) -> Diagnostic:
    second, fix = conflict.second, conflict.fix
    # Above a macro's call, the text would not come directly above the instruction.
    is_at_line = fix.lines and not fix.above and second.text
    text = "\n".join(fix.lines) if is_at_line else None
    error = Diagnostic(f"{conflict.problem}; {fix}", second.line, code=conflict.code, notes=second.notes, fix=text)
    if not conflict.doubt:
        return error
    message = f"{conflict.problem}; to be sure, {fix}. Not proven: {conflict.doubt}"
    code = f"doubtful-{conflict.code}"
    return attrs.evolve(error, message=message, code=code, severity="warning", is_pedantic=conflict.is_pedantic)
