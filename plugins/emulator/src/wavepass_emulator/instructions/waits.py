"""Waits for memory accesses, and for registers."""

from wavepass.asm import wait_counts, waits_of
from wavepass_emulator.errors import Unsupported
from wavepass_emulator.instructions.statement import Run, Statement
from wavepass_emulator.instructions.table import semantics
from wavepass_emulator.machine.counters import Queue, queues_of
from wavepass_emulator.machine.interlocks import ALU_PIPES, MEMORY_PIPES, Pipe
from wavepass_emulator.machine.wave import Wave

# Each counter's pipes, and the count that means no wait.
_REGISTER_COUNTERS = {"va_vdst": (ALU_PIPES, 15), "vm_vsrc": (MEMORY_PIPES, 7)}


@semantics(r"s_waitcnt(?:_(?:vm|vs|lgkm)cnt)?|s_wait_(?:idle|(?:(?:load|store|ds|km|async|tensor)cnt_?)+)")
def _wait(statement: Statement) -> Run:
    statement.ignore_operands()
    if any(operand.registers for operand in statement.operands):
        raise Unsupported("a count in a register is not emulated")
    counters = statement.kernel.target.counters
    if statement.name == "s_waitcnt" and not counters.fields:
        raise Unsupported(f"{statement.kernel.target.name} has a wait for each counter instead")
    waits = waits_of(statement.instruction, counters)
    counts = [(queue, count) for counter, count in waits for queue in queues_of(counter, counters)]

    def run(wave: Wave) -> None:
        for queue, count in counts:
            wave.in_flight.wait(queue, count)
            wave.group.lds.note_wait(wave, queue)
        if statement.name == "s_wait_idle":
            wave.interlocks.wait(tuple(Pipe), 0)

    return run


@semantics(r"s_wait_alu|s_waitcnt_depctr")
def _wait_for_registers(statement: Statement) -> Run:
    statement.ignore_operands()
    waits = wait_counts(statement.instruction, statement.kernel.target.counters)
    counts = [
        (pipes, waits[name]) for name, (pipes, most) in _REGISTER_COUNTERS.items() if waits.get(name, most) < most
    ]

    def run(wave: Wave) -> None:
        for pipes, count in counts:
            wave.interlocks.wait(pipes, count)

    return run


@semantics(r"(?:buffer|global)_(inv|wb|wbinv|wbl2|invl2)")
def _cache_control(statement: Statement, kind: str) -> Run:
    """There are no caches, but these take a place in the count."""
    statement.ignore_operands()
    return lambda wave: wave.issue(Queue.LOAD if kind == "inv" else wave.in_flight.stores)
