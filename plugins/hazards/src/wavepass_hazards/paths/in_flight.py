"""What is still in flight at a point: the accesses that no wait above it has been shown to finish.

A wait for a count of N finishes the members of an ordered queue that have N or more later members, whatever else
shares the counter: were one unfinished, so would the later ones be, and the counter would be above N. Only a count of 0
finishes a queue that has no order. Where paths meet, an access keeps the fewest later members that any path gives it.
"""

import re
from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache
from typing import Any, Self

import attrs

from wavepass.asm import Flow, Instruction
from wavepass.targets import opcode_of
from wavepass_hazards.families.counting import Counting, Queue
from wavepass_hazards.families.signatures import UNDECODED, half_of, signature_of

_HALF = re.compile(r"\.[lh]\b")

Entries = dict[Any, tuple[int, Instruction]]
"""For each key, a place in the queue and the instruction there. The oldest comes first."""


@attrs.frozen
class Pending:
    tag: Any
    queue: Queue
    count: int
    """The largest count of a wait that finishes it."""
    instruction: Instruction
    is_source: bool = False
    """Its tag is a register that it has yet to read."""


@attrs.define
class _Line:
    """One queue's members, by tag and by the registers that they hold. The newest has the place `issued`."""

    issued: int = 0
    tags: Entries = attrs.Factory(dict)
    results: Entries = attrs.Factory(dict)
    sources: Entries = attrs.Factory(dict)
    read_before: Entries = attrs.Factory(dict)
    """The sources of accesses, which other queues hold, and must let go of once the access is complete."""

    @property
    def tables(self) -> tuple[Entries, ...]:
        return self.tags, self.results, self.sources, self.read_before

    def copy(self) -> "_Line":
        return _Line(self.issued, *map(dict, self.tables))

    def finish(self, place: int) -> list[Hashable]:
        """Forget the members up to a place, and give the registers that they have read."""
        *_, read = (_drop(table, place) for table in self.tables)
        return read


@attrs.define
class InFlight:
    """The state of the queues on one path, or on several that have met."""

    counting: Counting
    _lines: dict[Queue, _Line] = attrs.Factory(dict)

    def step(self, instruction: Instruction, tag: Hashable = None) -> None:
        """Run an instruction. An access is then pending under `tag`, or else under the instruction itself."""
        self.wait(instruction)
        for queue in self.counting.queues(instruction):
            self.issue(instruction, queue, tag=tag)

    def wait(self, instruction: Instruction) -> None:
        """Finish what the instruction waits for."""
        if hides_code(instruction):
            self._lines.clear()
        for counter, count in self.counting.waits(instruction).items():
            self.wait_for(counter, count)
        for queue in self.counting.role(instruction).drains:
            self._lines.pop(queue, None)

    def wait_for(self, counter: str, count: int) -> None:
        for queue, line in self._lines.items():
            if queue.counter == counter and (queue.is_ordered or not count):
                self._release_sources(queue, line.finish(line.issued - count))

    def issue(self, instruction: Instruction, queue: Queue, weight: int = 1, tag: Hashable = None) -> None:
        line = self._advanced(queue, weight)
        _append(line.tags, [instruction if tag is None else tag], (line.issued, instruction))
        if queue.is_ordered:
            _drop(line.tags, line.issued - queue.capacity)

    def hold(self, instruction: Instruction, queue: Queue, weight: int) -> None:
        """Issue it with no tag, and keep track of its registers instead."""
        line = self._advanced(queue, weight)
        entry = (line.issued, instruction)
        _append(line.results, _keys(instruction, queue.results_of(instruction)), entry)
        _append(line.sources, _keys(instruction, queue.sources_of(instruction)), entry)
        if self.counting.modes and not queue.mode:
            _append(line.read_before, instruction.reads, entry)

    def count(self, instruction: Instruction) -> None:
        """Run an instruction without following it: it only counts as a later member."""
        self.wait(instruction)
        for queue in self.counting.queues(instruction):
            self._advanced(queue, 1)

    def release(self, queue: Queue, register: str) -> None:
        line = self._lines[queue]
        for key in _with_halves([register]):
            line.results.pop(key, None)
            line.sources.pop(key, None)

    def pending(self) -> list[Pending]:
        """Oldest first within a queue. An access that a full counter has pushed out is not among them."""
        return [_pending(queue, line, line.tags, tag) for queue, line in self._lines.items() for tag in line.tags]

    def newest_load(self) -> Pending | None:
        """A register that some access has yet to write."""
        loading = ((queue, line) for queue, line in self._lines.items() if line.results and not queue.mode)
        return next(
            (_pending(queue, line, line.results, next(reversed(line.results))) for queue, line in loading), None
        )

    def holders(self, reads: Sequence[str], writes: Sequence[str]) -> list[Pending]:
        """For each register and queue, the newest member that an instruction with these registers would disturb."""
        found, reads, writes = [], _with_halves(reads), _with_halves(writes)
        for queue, line in self._lines.items():
            for entries, registers in ((line.results, reads), (line.results, writes), (line.sources, writes)):
                if entries and not entries.keys().isdisjoint(registers):
                    found += [_pending(queue, line, entries, each) for each in registers if each in entries]
        return found

    def copy(self) -> Self:
        return attrs.evolve(self, lines={queue: line.copy() for queue, line in self._lines.items()})

    def merge(self, other: Self) -> bool:
        """Take in another path, and say whether that changed anything."""
        changed = False
        for queue, theirs in other._lines.items():
            ours = self._lines.setdefault(queue, _Line())
            shift = ours.issued - theirs.issued
            for table, other_table in zip(ours.tables, theirs.tables, strict=True):
                changed |= _merge(table, other_table, shift, queue.is_ordered)
        return changed

    def _advanced(self, queue: Queue, weight: int) -> _Line:
        line = self._lines.get(queue) or self._lines.setdefault(queue, _Line())
        line.issued += weight
        return line

    def _release_sources(self, finished: Queue, registers: list[Any]) -> None:
        """A complete access has read its sources, and so have those that read theirs before it."""
        for queue, line in self._lines.items():
            if queue.ends_with_access:
                readers = {line.sources[key] for key in _with_halves(registers) if key in line.sources}
                if places := [place for place, reader in readers if finished in self.counting.queues(reader)]:
                    line.finish(max(places))


def hides_code(instruction: Instruction) -> bool:
    """It stands for code that is out of sight, and may hold any wait: a call, data or an unknown macro."""
    is_known = opcode_of(instruction.opcode).is_known or signature_of(instruction) == UNDECODED
    return instruction.flow is Flow.CALL or not is_known


def _pending(queue: Queue, line: _Line, entries: Entries, key: Hashable) -> Pending:
    place, instruction = entries[key]
    tag = key.partition(".")[0] if isinstance(key, str) else key
    return Pending(tag, queue, line.issued - place if queue.is_ordered else 0, instruction, entries is line.sources)


def _keys(instruction: Instruction, registers: Iterable[str]) -> Iterable[str]:
    """An access to half a register has a key of its own, so that it does not hide one to the other half."""
    if "d16" not in instruction.opcode and not _HALF.search(instruction.arguments):
        return registers
    return [f"{each}.{half}" if (half := half_of(instruction, each)) else each for each in registers]


def _with_halves(registers: Sequence[str]) -> Sequence[str]:
    return _halves(tuple(registers))


@lru_cache(maxsize=16384)
def _halves(registers: tuple[str, ...]) -> tuple[str, ...]:
    return (*registers, *(f"{each}.{half}" for each in registers if each[0] in "va" for half in "lh"))


def _append(entries: Entries, keys: Iterable[Hashable], entry: tuple[int, Instruction]) -> None:
    for key in keys:
        entries.pop(key, None)
        entries[key] = entry


def _drop(entries: Entries, last: int) -> list[Hashable]:
    keys = []
    for key, (place, _) in entries.items():
        if place > last:
            break
        keys.append(key)
    for key in keys:
        del entries[key]
    return keys


def _merge(ours: Entries, theirs: Entries, shift: int, is_ordered: bool) -> bool:
    newer = {
        key: (place + shift, instruction)
        for key, (place, instruction) in theirs.items()
        if key not in ours or (is_ordered and place + shift > ours[key][0])
    }
    if newer:
        merged = sorted((ours | newer).items(), key=lambda item: item[1][0])
        ours.clear()
        ours.update(merged)
    return bool(newer)
