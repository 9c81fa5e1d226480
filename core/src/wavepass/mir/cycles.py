"""MIR as the operations of the timing model, and its modelled cycles."""

import re
from collections.abc import Sequence

from wavepass.machine import Cause, Operation, Residents, Run, operation_of, simulate, words_of
from wavepass.mir.effects import effects_of
from wavepass.mir.instruction import Instruction
from wavepass.mir.registers import Registers
from wavepass.targets import Timing, Unit, opcode_of, opcode_of_mir

_NO_CODE = ("IMPLICIT_DEF", "KILL", "DBG_", "SCHED_", "IGLP_", "ASYNCMARK", "WAVE_BARRIER", "S_BRANCH")
_FORMATS = re.compile(r"_f([468])_f([468])")


def lower(instruction: Instruction, registers: Registers, timing: Timing) -> Operation:
    """The instruction as a `Wave` issues it, without its registers. One that leaves no code has no issue cycles."""
    name = instruction.opcode
    if name.startswith(_NO_CODE):
        return Operation(Unit.SALU, 0, issue_cycles=0)
    if name == "ATOMIC_FENCE":
        # Triton's fences name LDS as the only memory they cover.
        units = [Unit.LDS] if "mmra" in instruction.text else [Unit.LDS, Unit.LOAD, Unit.STORE]
        counters = dict.fromkeys(filter(None, map(timing.counters.of, units)))
        return Operation(
            Unit.SALU, 0, waits=[(each, 0) for each in counters], issue_cycles=0, spent_on=Cause.BOOKKEEPING
        )
    if name == "COPY":
        written = effects_of(instruction, registers).writes
        if words := sum(len(words_of(lanes)) for each, lanes in written.items() if registers.bank(each) == "vector"):
            move = operation_of(opcode_of("v_mov_b64"), timing)
            move.issue_cycles *= -(-words // 2)
            return move
    formats = _FORMATS.search(name)
    is_narrow = formats is not None and all(f"fp{bits}" in timing.narrow_formats for bits in formats.groups())
    opcode = opcode_of_mir(name)
    operation = operation_of(opcode, timing, is_narrow=is_narrow)
    if opcode.name.startswith(("s_wait", "s_setprio")):
        immediate = next((int(each.text) for each in instruction.operands if each.text.isdecimal()), 0)
        if opcode.name == "s_setprio":
            operation.priority = immediate
        else:
            operation.waits = timing.counters.waits(opcode.name, immediate)
    return operation


def estimate(
    code: Sequence[Instruction],
    registers: Registers,
    timing: Timing,
    residents: Residents | None = None,
    *,
    is_loop: bool = True,
) -> Run:
    """Model instructions in this order, as the trip of a loop or else run once.

    Each waits for exactly the values it reads. What the back end adds later, such as nops and spills, is not seen.
    """
    operations = []
    for instruction in code:
        operation, effects = lower(instruction, registers, timing), effects_of(instruction, registers)
        operation.reads, operation.writes = (
            [
                (name, word)
                for name, lanes in touched.items()
                if registers.bank(name) != "unknown"
                for word in words_of(lanes)
            ]
            for touched in (effects.reads, effects.writes)
        )
        operations.append(operation)
    return simulate(operations, timing, residents, is_loop=is_loop)
