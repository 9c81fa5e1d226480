"""Loads, stores and atomics of the LDS."""

import numpy as np

from wavepass_emulator.instructions import operands
from wavepass_emulator.instructions.atomics import Atomic
from wavepass_emulator.instructions.statement import Run, Statement
from wavepass_emulator.instructions.table import semantics
from wavepass_emulator.instructions.transfers import Format, of_active
from wavepass_emulator.machine.counters import Queue
from wavepass_emulator.machine.memory import spans
from wavepass_emulator.machine.numbers import Array
from wavepass_emulator.machine.wave import WORD, Wave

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
        land(wave, wave.group.lds.read(wave, addresses(wave), form.size).reshape(-1, parts * form.size), Queue.LDS)

    return run


@semantics(rf"ds_(?:write|store){_TWO_ADDRESSES}_(\w+)")
def _store(statement: Statement, two: str | None, suffix: str) -> Run:
    form = Format(suffix)
    addresses = _addresses(statement, 0, form.size, two)
    reads = [form.stored(statement, index) for index in ((1, 2) if two else (1,))]

    def run(wave: Wave) -> None:
        data = of_active(wave, np.concatenate([read(wave) for read in reads], axis=1))
        wave.group.lds.write(wave, addresses(wave), data.reshape(-1, form.size))
        wave.issue(Queue.LDS)

    return run


@semantics(r"ds_(?!b?permute|swizzle|atomic_async)(\w+)")
def _atomic(statement: Statement, suffix: str) -> Run:
    atomic, first = Atomic.named(suffix), int("_rtn" in suffix)
    form = Format(f"b{8 * atomic.size}")
    land = form.landing(statement) if first else lambda wave, data, queue: wave.issue(queue)
    addresses = _addresses(statement, first)
    reads = [form.stored(statement, first + 1 + number) for number in range(atomic.sources)]

    def run(wave: Wave) -> None:
        data = of_active(wave, np.concatenate([read(wave) for read in reads], axis=1))
        land(wave, update_lds(wave, atomic, addresses(wave), data), Queue.LDS)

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
    update_lds(wave, Atomic.named("atomic_barrier_arrive_b64"), addresses, ones, behind)


def update_lds(wave: Wave, atomic: Atomic, addresses: Array, data: Array, queue: Queue = Queue.LDS) -> Array:
    lds, where = wave.group.lds, spans(addresses, atomic.size)
    lds.begin_atomic(wave, addresses, atomic.size, queue)
    return atomic.apply(
        addresses, data, lambda lanes: lds.data[where[lanes]], lambda lanes, new: lds.data.put(where[lanes], new)
    )
