"""A trip with what its lanes' addresses cost, and its findings."""

from collections.abc import Callable, Collection, Iterator, Sequence

import attrs

from wavepass import asm
from wavepass.asm.semantics import is_global_access
from wavepass.ir import Loop
from wavepass.machine import Operation, Run
from wavepass_report.explain.findings import banks, counts, memory, registers
from wavepass_report.explain.findings.code import Code, Finding, Suspect
from wavepass_report.explain.residency import Residency
from wavepass_report.words import count


@attrs.frozen
class Diagnosis:
    trip: asm.Trip
    """Its operations pay for their bank conflicts and their cache lines."""
    run: Run
    findings: list[Finding]
    """Costliest first."""
    unchecked: list[str]
    """What could not be worked out, in sentences."""


def diagnose(
    code: Code, plain: asm.Trip, residency: Residency, waterfalls: list[Loop[asm.Block]], run: Callable[[asm.Trip], Run]
) -> Diagnosis:
    served = {index: banks.conflict_of(code, each) for index, each in banks.lds_instructions(plain)}
    conflicts = {index: each for index, each in served.items() if each and each.cycles}
    footprints, operations = memory.uncoalesced(code, plain), list(plain.operations)
    for index, conflict in conflicts.items():
        operations[index] = banks.charged(code, operations[index], conflict)
    for index, footprint in footprints.items():
        operations[index] = memory.charged(code, operations[index], footprint)
    trip = attrs.evolve(plain, operations=operations)

    def uncharged(indices: Collection[int]) -> list[Operation]:
        return [plain.operations[index] if index in indices else each for index, each in enumerate(operations)]

    as_it_is, findings = run(trip), []
    suspects = [
        *memory.narrow_accesses(code, trip),
        *registers.waterfalls(trip, waterfalls),
        *registers.spills(code, trip, residency),
        *registers.private_arrays(code, trip),
        *counts.strict_waits(trip, as_it_is),
    ]
    if conflicts:
        suspects.append(Suspect(banks.bank_finding(code, trip, conflicts), uncharged(conflicts)))
    if footprints:
        suspects.append(Suspect(memory.coalescing_finding(code, trip, footprints), uncharged(footprints)))
    for suspect in suspects:
        saved = max(0.0, as_it_is.cycles - run(attrs.evolve(trip, operations=suspect.mended)).cycles)
        if saved >= suspect.least_share * as_it_is.cycles:
            findings.append(attrs.evolve(suspect.finding, cycles=saved))
    findings.sort(key=lambda finding: -finding.cycles)
    return Diagnosis(trip, as_it_is, findings, list(_unchecked(code, trip, served)))


def _unchecked(code: Code, trip: asm.Trip, served: dict[int, banks.Conflict | None]) -> Iterator[str]:
    if unknown := [trip.instructions[index] for index, each in served.items() if each is None]:
        yield f"Bank conflicts are not counted for {_unknown_addresses(unknown, 'LDS')}."
    guessed = (index for index, each in served.items() if each and not each.cycles and not each.banking.is_published)
    if mnemonics := sorted({trip.instructions[index].mnemonic for index in guessed}):
        yield f"The lane groups of {', '.join(mnemonics)} are not published; those assumed give no conflict."
    if unknown := [each for each in trip.instructions if is_global_access(each) and each not in code.accesses]:
        yield f"Cache lines are not counted for {_unknown_addresses(unknown, 'global')}."


def _unknown_addresses(accesses: Sequence[asm.Instruction], kind: str) -> str:
    number = count(len(accesses), f"{kind} access", f"{kind} accesses")
    return f"{number} whose addresses cannot be worked out, from line {accesses[0].line}"
