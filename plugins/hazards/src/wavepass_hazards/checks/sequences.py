"""Hazards that depend on what lies between two instructions. Each is looked for upwards, along every path.

A search is a function from what has been seen so far and the next instruction above to what has been seen then. It
gives an instruction when it finds the hazard, and None when the path cannot have it.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from wavepass.asm import Instruction, is_vector
from wavepass.targets import Unit
from wavepass_hazards.families.parts import vector_sources
from wavepass_hazards.families.rules import Family
from wavepass_hazards.families.signatures import half_of
from wavepass_hazards.paths.findings import Conflict, Fix, name, spell
from wavepass_hazards.paths.flow import Paths
from wavepass_hazards.paths.in_flight import hides_code

_VECTOR_MEMORY = (Unit.LDS, Unit.LOAD, Unit.STORE)
_DOUBLE = re.compile("v_mfma_f64")


class _Between(NamedTuple):
    vectors: int = 0
    transcendentals: int = 0


def _transcendental(reader: Instruction, seen: _Between, above: Instruction) -> _Between | Instruction | None:
    """RDNA3 can read a transcendental's result too early, until six vector instructions or two of its kind pass."""
    is_transcendental = above.unit is Unit.TRANSCENDENTAL
    if is_transcendental and _passed(above, reader):
        return above
    seen = _Between(seen.vectors + above.unit.is_vector, seen.transcendentals + is_transcendental)
    return seen if seen.vectors < 6 and seen.transcendentals < 2 else None


class _Forwarded(NamedTuple):
    newer: frozenset[str] = frozenset()
    """The sources that are written below the change of EXEC."""
    vectors: int = 0
    """How many vector instructions lie below the nearest of those writes, and once that is found, above it."""
    is_above_exec: bool = False


def _partial_forwarding(reader: Instruction, seen: _Forwarded, above: Instruction) -> _Forwarded | Instruction | None:
    """With 64 lanes, RDNA3 can mix up two fresh sources if a scalar instruction changed EXEC between their writes.

    At most two other vector instructions lie between the writes, and at most four below the second.
    """
    if not above.unit.is_vector:
        changes_exec = bool(seen.newer) and not {"exec_lo", "exec_hi"}.isdisjoint(above.writes)
        return seen._replace(is_above_exec=seen.is_above_exec or changes_exec)
    written = frozenset(_passed(above, reader)) - seen.newer
    if written and seen.is_above_exec:
        return above
    if written and not seen.newer:
        return _Forwarded(written)
    seen = seen._replace(newer=seen.newer | written, vectors=seen.vectors + 1)
    return seen if seen.vectors <= (2 if seen.newer else 4) else None


def _store_past_double(reader: Instruction, is_past: bool, above: Instruction) -> bool | Instruction | None:
    """gfx90a keeps a memory access two wait states below the writer of its source, but not across an f64 MFMA."""
    if is_past:
        return above if above.unit.is_vector and _passed(above, reader) else None
    return True if _DOUBLE.match(above.opcode) else None


def _passed(writer: Instruction, reader: Instruction) -> list[str]:
    shared = (each for each in writer.writes if is_vector(each) and each in reader.reads)
    return [each for each in shared if half_of(writer, each) + half_of(reader, each) not in ("lh", "hl")]


class _Sequence(NamedTuple):
    code: str
    search: Callable[[Instruction, Any, Instruction], Any]
    start: object
    is_of_vectors: bool
    """Its reader is a vector instruction, and a wait for all vector results ends it. Otherwise a wait state does."""
    cause: str


_SEQUENCES = (
    _Sequence("transcendental", _transcendental, _Between(), True, "which may not have finished"),
    _Sequence(
        "partial-forwarding", _partial_forwarding, _Forwarded(), True, "and a newer source, across a change of EXEC"
    ),
    _Sequence("store-past-double", _store_past_double, False, False, "with only an f64 MFMA between"),
)


def conflicts(paths: Paths, family: Family, codes: frozenset[str]) -> Iterator[Conflict]:
    """A fix is taken as made, so that a fault is reported once."""
    if not (sequences := [each for each in _SEQUENCES if each.code in codes]):
        return
    walk = _Walk(paths, family)
    for number, block in enumerate(paths.blocks):
        for index, reader in enumerate(block.instructions):
            for sequence in sequences if vector_sources(reader) else ():
                is_reader = reader.unit.is_vector if sequence.is_of_vectors else reader.unit in _VECTOR_MEMORY
                if is_reader and (first := walk.find(sequence, number, index)):
                    walk.mended.add((number, index))
                    fix = Fix.wait(family.counting, "va_vdst", 0) if sequence.is_of_vectors else Fix(("s_nop 0",))
                    problem = f"{reader.mnemonic} reads {spell(_passed(first, reader))} from {name(first)}"
                    yield Conflict(sequence.code, first, reader, f"{problem}, {sequence.cause}", fix, remedy="sequence")
                    break


class _Walk:
    def __init__(self, paths: Paths, family: Family) -> None:
        self._blocks, self._counting = paths.blocks, family.counting
        self._predecessors: list[list[int]] = [[] for _ in paths.blocks]
        for number, successors in enumerate(paths.successors):
            for successor in successors:
                self._predecessors[successor].append(number)
        self.mended: set[tuple[int, int]] = set()
        """The blocks and places of the instructions that are taken to have a fix above them."""

    def find(self, sequence: _Sequence, number: int, end: int) -> Instruction | None:
        reader = self._blocks[number].instructions[end]
        waiting, entered = [(number, end, sequence.start)], set[tuple[int, object]]()
        while waiting:
            number, end, seen = waiting.pop()
            for index in reversed(range(end)):
                above = self._blocks[number].instructions[index]
                seen = None if self._ends(sequence, above) else sequence.search(reader, seen, above)
                if isinstance(seen, Instruction):
                    return seen
                if seen is None or (number, index) in self.mended:
                    break
            else:
                fresh = [each for each in self._predecessors[number] if (each, seen) not in entered]
                entered.update((each, seen) for each in fresh)
                waiting += [(each, len(self._blocks[each].instructions), seen) for each in fresh]
        return None

    def _ends(self, sequence: _Sequence, above: Instruction) -> bool:
        """A vector memory or LDS instruction waits for all vector results by itself."""
        drains = above.unit in _VECTOR_MEMORY or self._counting.waits(above).get("va_vdst") == 0
        return hides_code(above) or (sequence.is_of_vectors and drains)
