"""Barriers of the workgroup, of the cluster, and of waves that join a named one."""

from collections.abc import Callable

from wavepass_emulator.errors import Fault
from wavepass_emulator.instructions import operands
from wavepass_emulator.instructions.statement import Run, Statement
from wavepass_emulator.instructions.table import semantics
from wavepass_emulator.machine.numbers import signed
from wavepass_emulator.machine.registers import M0
from wavepass_emulator.machine.wave import Wave
from wavepass_emulator.machine.workgroup import Barrier, NamedBarrier

_WORKGROUP, _CLUSTER, _NONE = -1, -3, 0


@semantics(r"s_barrier")
def _barrier(statement: Statement) -> Run:
    def run(wave: Wave) -> None:
        wave.barrier = wave.group.barrier
        wave.barrier.signal(wave)

    return run


@semantics(r"s_barrier_signal(_isfirst)?")
def _signal(statement: Statement, sets_scc: str | None) -> Run:
    find = _barrier_of(statement, sets_count=True)

    def run(wave: Wave) -> None:
        is_first = bool((barrier := find(wave)) and barrier.signal(wave))
        wave.scc = int(is_first) if sets_scc else wave.scc

    return run


@semantics(r"s_barrier_wait")
def _wait(statement: Statement) -> Run:
    """Any number that is not negative means the named barrier that the wave has joined."""
    find = _barrier_of(statement) if signed(statement.immediate(0), 16) < 0 else _joined

    def run(wave: Wave) -> None:
        wave.barrier = find(wave)

    return run


@semantics(r"s_barrier_(init|join)")
def _set_up(statement: Statement, kind: str) -> Run:
    find = _barrier_of(statement, sets_count=kind == "init")

    def run(wave: Wave) -> None:
        barrier = find(wave)
        if kind == "join" and barrier is not (old := _joined(wave)):
            if old:
                old.waves.remove(wave)
            if isinstance(barrier, NamedBarrier):
                barrier.waves.append(wave)

    return run


def _joined(wave: Wave) -> Barrier | None:
    return next((barrier for barrier in wave.group.named_barriers.values() if wave in barrier.waves), None)


def _barrier_of(statement: Statement, *, sets_count: bool = False) -> Callable[[Wave], Barrier | None]:
    """The operand is a number, or M0, whose high half may hold a named barrier's count of members."""
    read, has_count = operands.scalar(statement, 0), bool(statement.operand(0).registers)
    allocated = -(-statement.kernel.field("named_barrier_count") // 4) * 4

    def find(wave: Wave) -> Barrier | None:
        number = signed(read(wave), 6)
        if number in (_WORKGROUP, _CLUSTER, _NONE):
            return {_WORKGROUP: wave.group.barrier, _CLUSTER: wave.group.cluster.barrier}.get(number)
        if not 0 < number <= allocated:
            raise Fault(f"barrier {number} is outside the {allocated} named barriers that the descriptor gives")
        barrier = wave.group.named_barriers.setdefault(number, NamedBarrier(f"named barrier {number}"))
        if sets_count and has_count:
            barrier.count = wave.s[M0] >> 16 & 127 or barrier.count
        return barrier

    return find
