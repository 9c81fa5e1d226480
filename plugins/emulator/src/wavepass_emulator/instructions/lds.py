"""Loads, stores and atomics of the LDS."""

import numpy as np

from wavepass_emulator.instructions import operands
from wavepass_emulator.instructions.atomics import Atomic
from wavepass_emulator.instructions.statement import Run, Statement
from wavepass_emulator.instructions.table import semantics
from wavepass_emulator.instructions.transfers import Format, of_active, reshaped
from wavepass_emulator.machine.counters import Queue
from wavepass_emulator.machine.numbers import Array, spans
from wavepass_emulator.machine.poison import Poison, poison_of
from wavepass_emulator.machine.registers import WORD
from wavepass_emulator.machine.wave import Wave

_TWO_ADDRESSES = r"(2st64|2|_2addr_stride64|_2addr)?"


def _addresses(statement: Statement, index: int, size: int = 0, two: str | None = None) -> operands.Read:
    """Those of the active lanes. With two addresses, each lane has two in a row."""
    read = operands.words(statement, index)
    unit = size * (64 if two and "64" in two else 1)
    offsets = np.array([statement.number(f"offset{n}") * unit for n in (0, 1)] if two else [statement.number("offset")])
    return lambda wave: (of_active(wave, read(wave))[:, None] + offsets).ravel() & WORD


@semantics(rf"ds_(?:read|load){_TWO_ADDRESSES}_(\w+)")
def _load(statement: Statement, two: str | None, suffix: str) -> Run:
    form, parts = Format(suffix), 2 if two else 1
    land, addresses = form.landing(statement, 0, parts), _addresses(statement, 1, form.size, two)

    def run(wave: Wave) -> None:
        land(wave, *reshaped(wave.group.lds.read(wave, addresses(wave), form.size), parts * form.size), Queue.LDS)

    return run


@semantics(rf"ds_(?:write|store){_TWO_ADDRESSES}_(\w+)")
def _store(statement: Statement, two: str | None, suffix: str) -> Run:
    form = Format(suffix)
    addresses = _addresses(statement, 0, form.size, two)
    fetch = form.stored(statement, *((1, 2) if two else (1,)))

    def run(wave: Wave) -> None:
        wave.group.lds.write(wave, addresses(wave), *reshaped(fetch(wave), form.size))
        wave.issue(Queue.LDS)

    return run


@semantics(r"ds_(?!b?permute|swizzle|atomic_async)(\w+)")
def _atomic(statement: Statement, suffix: str) -> Run:
    atomic, first = Atomic.named(suffix), int("_rtn" in suffix)
    form = Format(f"b{8 * atomic.size}")
    land = form.landing(statement) if first else lambda wave, data, poison, queue: wave.issue(queue)
    addresses = _addresses(statement, first)
    fetch = form.stored(statement, *range(first + 1, first + 1 + atomic.sources))

    def run(wave: Wave) -> None:
        land(wave, *update_lds(wave, atomic, addresses(wave), *fetch(wave)), Queue.LDS)

    return run


@semantics(r"ds_atomic_async_barrier_arrive_b64")
def _arrive_after_loads(statement: Statement) -> Run:
    addresses = _addresses(statement, 0)

    def run(wave: Wave) -> None:
        arrive(wave, addresses(wave), Queue.ASYNC_LOAD)
        wave.issue(Queue.ASYNC_LOAD)

    return run


def arrive(wave: Wave, addresses: Array, behind: Queue) -> None:
    """Count one arrival at each of these LDS barriers, which tells those who wait there that a queue has drained."""
    ones = np.ones((len(addresses), 1), np.uint64).view(np.uint8)
    update_lds(wave, Atomic.named("atomic_barrier_arrive_b64"), addresses, ones, None, behind)


def update_lds(
    wave: Wave, atomic: Atomic, addresses: Array, data: Array, poison: Poison | None, queue: Queue = Queue.LDS
) -> tuple[Array, Poison | None]:
    """Return the old bytes. Any poison in them or in the operands spoils the whole of the new value."""
    lds, where = wave.group.lds, spans(addresses, atomic.size)
    lds.begin_atomic(wave, addresses, atomic.size, queue)
    old_poison = lds.shadow.read(where, wave.line)
    if atomic.is_swap:
        lds.shadow.write(where, poison)
    for each in filter(None, () if atomic.is_swap else (old_poison, poison)):
        spoilt = where[each.masks.any(axis=1)]
        lds.shadow.write(spoilt, poison_of(np.full(spoilt.shape, 0xFF, np.uint8), each.origin))
    old = atomic.apply(
        addresses, data, lambda lanes: lds.data[where[lanes]], lambda lanes, new: lds.data.put(where[lanes], new)
    )
    return old, old_poison
