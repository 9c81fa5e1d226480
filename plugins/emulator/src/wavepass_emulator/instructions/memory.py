"""Loads, stores and atomics between registers and global memory or scratch."""

import numpy as np

from wavepass_emulator.instructions import operands
from wavepass_emulator.instructions.addressing import locator, resource
from wavepass_emulator.instructions.atomics import Atomic
from wavepass_emulator.instructions.copies import direct_load, require_cluster
from wavepass_emulator.instructions.statement import Run, Statement, bits
from wavepass_emulator.instructions.table import semantics
from wavepass_emulator.instructions.transfers import Format, of_active
from wavepass_emulator.machine.counters import Queue
from wavepass_emulator.machine.numbers import TYPES, signed
from wavepass_emulator.machine.wave import M0, Wave

_SPACE = r"(global|flat|scratch|buffer|cluster)"


@semantics(rf"{_SPACE}_load_(?!lds|async)(\w+)")
def _load(statement: Statement, space: str, suffix: str) -> Run:
    if statement.flag("lds"):
        return direct_load(statement, space, suffix)
    form = Format(suffix)
    land, locate = form.landing(statement), locator(statement, space, 1, 2, form.size)

    def run(wave: Wave) -> None:
        if space == "cluster":
            require_cluster(wave, wave.s[M0])
        places = locate(wave)
        land(wave, places.read(form.size), places.queue(Queue.LOAD))

    return run


@semantics(rf"{_SPACE}_store_(?!async)(\w+)")
def _store(statement: Statement, space: str, suffix: str) -> Run:
    form, is_buffer = Format(suffix), space == "buffer"
    read, locate = form.stored(statement, 1 - is_buffer), locator(statement, space, is_buffer, 2, form.size)

    def run(wave: Wave) -> None:
        places = locate(wave)
        places.write(of_active(wave, read(wave)))
        wave.issue(places.queue(wave.in_flight.stores))

    return run


@semantics(rf"{_SPACE}_atomic_(\w+)")
def _atomic(statement: Statement, space: str, suffix: str) -> Run:
    atomic = Atomic.named(suffix)
    returns = statement.flag("sc0") or statement.flag("glc") or "RETURN" in (statement.word("th") or "")
    count = atomic.size * atomic.sources // 4
    if space == "buffer":
        # The old value replaces the first half of the data.
        read, locate = operands.data(statement, 0, count), locator(statement, space, 1, 2, atomic.size)
        statement.operands[0] = statement.operand(0).first(atomic.size // 4)
    else:
        read = operands.data(statement, returns + 1, count)
        locate = locator(statement, space, returns, returns + 2, atomic.size)
    land = Format(f"b{8 * atomic.size}").landing(statement) if returns else None

    def run(wave: Wave) -> None:
        places = locate(wave)
        old = places.update(atomic, of_active(wave, read(wave)))
        if land:
            land(wave, old, places.queue(Queue.LOAD))
        else:
            wave.issue(places.queue(wave.in_flight.stores))

    return run


@semantics(r"s_(buffer_)?load_(\w+)")
def _scalar_load(statement: Statement, is_buffer: str | None, suffix: str) -> Run:
    form = Format(suffix)
    first, size, unit = statement.sgpr(0, form.registers, "loads"), form.size, min(form.size, 4)
    buffer = resource(statement, 1) if is_buffer else None
    pointer = (lambda wave: 0) if buffer else operands.scalar(statement, 1, TYPES["u64"])
    offset = operands.scalar(statement, 2) if len(statement.operands) > 2 else lambda wave: 0
    is_register = len(statement.operands) > 2 and bool(statement.operand(2).registers)
    scale, constant = size if statement.flag("scale_offset") else 1, statement.number("offset")

    def run(wave: Wave) -> None:
        start = (offset(wave) * scale if is_register else signed(offset(wave), 32)) + constant
        base, records, stride = buffer(wave) if buffer else (pointer(wave), start + size, 1)
        inside = min(size, max(0, records * max(stride, 1) - start) // unit * unit)
        data = np.zeros((1, size), np.uint8)
        if inside:
            data[:, :inside] = wave.group.memory.read_scalar(wave, signed(base + start, 64) // unit * unit, inside)
        wave.issue(Queue.SCALAR, bits(first, form.registers))
        wave.s[first : first + form.registers] = form.widened(data)[0].tolist()

    return run
