"""Branches, waits, barriers and the hardware registers."""

import re
from collections.abc import Callable

from wavepass.asm import waits_of
from wavepass_emulator.errors import Fault, Unsupported
from wavepass_emulator.instructions import operands
from wavepass_emulator.instructions.statement import Run, Statement, bits
from wavepass_emulator.instructions.table import semantics
from wavepass_emulator.machine.counters import Queue, queues_of
from wavepass_emulator.machine.memory import CODE
from wavepass_emulator.machine.numbers import TYPES, signed
from wavepass_emulator.machine.wave import VCC, Wave
from wavepass_emulator.machine.workgroup import Barrier

_CONDITIONS: dict[str, Callable[[Wave], int]] = {
    "scc": lambda wave: wave.scc,
    "vcc": lambda wave: wave.s[VCC] or (wave.lanes == 64 and wave.s[VCC + 1]),
    "exec": lambda wave: wave.exec,
}
_BARRIERS: dict[int, Callable[[Wave], Barrier]] = {
    -1: lambda wave: wave.group.barrier,
    -3: lambda wave: wave.group.cluster.barrier,
}
_REGISTER_NAMES = {1: "MODE", 26: "SCHED_MODE", 28: "IB_STS2"}
_SETTABLE = {"MODE": "mode", "SCHED_MODE": "schedule_mode"}


@semantics(
    r"[sv]_nop|s_(?:delay_alu|clause|setprio\w*|sleep\w*|wakeup|\w*prefetch\w*|\wcache_\w+|ttracedata\w*|\w+perflevel"
    r"|wait_(?:xcnt|expcnt))|(?:global|flat)_prefetch_b8"
)
def _timing_only(statement: Statement) -> Run:
    statement.ignore_operands()
    return lambda wave: None


@semantics(r"s_sendmsg")
def _message(statement: Statement) -> Run:
    if "MSG_DEALLOC_VGPRS" not in statement.operand(0).text:
        raise Unsupported("there is no host to take the message")
    return lambda wave: None


@semantics(r"s_trap|s_sethalt")
def _trap(statement: Statement) -> Run:
    raise Fault(f"stops at {statement.name}")


@semantics(r"s_endpgm")
def _end(statement: Statement) -> Run:
    def run(wave: Wave) -> None:
        wave.has_ended = True
        wave.group.barrier.hear(wave, has_ended=True)

    return run


def _destination(statement: Statement) -> int:
    statement.ignore_operands()
    label, layout = statement.instruction.target or "", statement.layout
    if (pc := layout.blocks[statement.pc].get(label, layout.labels.get(label))) is None:
        raise Unsupported("its target is not in the file")
    return pc


@semantics(r"s_(?:branch|add_pc_i64)")
def _jump(statement: Statement) -> Run:
    pc = _destination(statement)

    def run(wave: Wave) -> None:
        wave.pc = pc

    return run


@semantics(r"s_cbranch_(scc|vcc|exec)(0|z|1|nz)")
def _branch(statement: Statement, register: str, when: str) -> Run:
    pc, condition, is_taken_if_set = _destination(statement), _CONDITIONS[register], when in ("1", "nz")
    statement.note("reads", VCC, statement.lanes // 32 * (register == "vcc"))

    def run(wave: Wave) -> None:
        if bool(condition(wave)) == is_taken_if_set:
            wave.pc = pc

    return run


@semantics(r"s_get_pc_i64")
def _get_pc(statement: Statement) -> Run:
    write = operands.scalar_result(statement, 0, 64)
    return lambda wave: write(wave, CODE + 4 * wave.pc)


@semantics(r"s_(set_pc|swap_pc|call)_i64")
def _jump_far(statement: Statement, kind: str) -> Run:
    """Here every instruction takes 4 bytes, so an address must come from a label or from a call."""
    links, size = kind != "set_pc", len(statement.layout.code)
    known = CODE + 4 * _destination(statement) if statement.instruction.target or kind == "call" else None
    read = (lambda wave: known) if known else operands.scalar(statement, links, TYPES["b64"])
    link = operands.scalar_result(statement, 0, 64) if links else lambda wave, address: None

    def run(wave: Wave) -> None:
        address = read(wave)
        if address not in range(CODE, CODE + 4 * size, 4):
            raise Fault(f"jumps to {address:#x}, which is outside the code")
        link(wave, CODE + 4 * wave.pc)
        wave.pc = (address - CODE) // 4

    return run


@semantics(r"s_waitcnt|s_wait_(?:idle|alu|(?:(?:load|store|ds|km|async|tensor)cnt_?)+)")
def _wait(statement: Statement) -> Run:
    statement.ignore_operands()
    counters = statement.kernel.target.counters
    waits = waits_of(statement.instruction, counters)
    counts = [(queue, count) for counter, count in waits for queue in queues_of(counter, counters)]

    def run(wave: Wave) -> None:
        for queue, count in counts:
            wave.in_flight.wait(queue, count)
            wave.group.lds.note_wait(wave, queue)

    return run


@semantics(r"(?:buffer|global)_(inv|wb|wbinv|wbl2|invl2)")
def _cache_control(statement: Statement, kind: str) -> Run:
    """There are no caches, but these take a place in the count."""
    statement.ignore_operands()
    return lambda wave: wave.issue(Queue.LOAD if kind == "inv" else wave.in_flight.stores)


@semantics(r"s_barrier")
def _barrier(statement: Statement) -> Run:
    def run(wave: Wave) -> None:
        wave.barrier = wave.group.barrier
        wave.barrier.signal(wave)

    return run


@semantics(r"s_barrier_(signal|signal_isfirst|wait)")
def _split_barrier(statement: Statement, kind: str) -> Run:
    if (barrier := _BARRIERS.get(signed(statement.immediate(0), 16))) is None:
        raise Unsupported("named barriers are not emulated")

    def run(wave: Wave) -> None:
        if kind == "wait":
            wave.barrier = barrier(wave)
        elif kind == "signal":
            barrier(wave).signal(wave)
        else:
            wave.scc = int(barrier(wave).signal(wave))

    return run


@semantics(r"s_set_vgpr_msb")
def _set_vgpr_msb(statement: Statement) -> Run:
    mode = statement.immediate(0) & 0xFF

    def run(wave: Wave) -> None:
        wave.vgpr_msb = mode

    return run


def _hardware_field(statement: Statement, index: int) -> tuple[str, int, int]:
    """The register's name, and the field's first bit and width."""
    if not (match := re.fullmatch(r"hwreg\((.*)\)", statement.operand(index).text)):
        code = statement.immediate(index)
        return _REGISTER_NAMES.get(code & 63, "?"), code >> 6 & 31, (code >> 11 & 31) + 1
    name, *rest = (part.strip() for part in match[1].split(","))
    first, width = map(statement.evaluate, rest) if len(rest) == 2 else (0, 32)
    name = (
        re.sub(r"HW_REG_(WAVE_)?", "", name) if "HW_REG" in name else _REGISTER_NAMES.get(statement.evaluate(name), "?")
    )
    return name, first, width


def _setting(attribute: str, first: int, width: int, read: Callable[[Wave], int]) -> Run:
    field = bits(first, width)
    return lambda wave: setattr(wave, attribute, getattr(wave, attribute) & ~field | read(wave) << first & field)


@semantics(r"s_setreg(?:_imm32)?_b32")
def _set_register(statement: Statement) -> Run:
    name, first, width = _hardware_field(statement, 0)
    if name not in _SETTABLE:
        raise Unsupported("that hardware register is not emulated")
    return _setting(_SETTABLE[name], first, width, operands.scalar(statement, 1))


@semantics(r"s_(round|denorm)_mode")
def _set_mode(statement: Statement, kind: str) -> Run:
    return _setting("mode", 4 * (kind == "denorm"), 4, operands.scalar(statement, 0))


@semantics(r"s_getreg_b32")
def _get_register(statement: Statement) -> Run:
    write, (name, first, width) = operands.scalar_result(statement, 0), _hardware_field(statement, 1)
    if name not in (*_SETTABLE, "IB_STS2"):
        raise Unsupported("that hardware register is not emulated")

    def run(wave: Wave) -> None:
        cluster_status = (wave.group.cluster.size > 1) << 6 | wave.group.rank << 21
        value = getattr(wave, _SETTABLE[name]) if name in _SETTABLE else cluster_status
        write(wave, value >> first & bits(0, width))

    return run
