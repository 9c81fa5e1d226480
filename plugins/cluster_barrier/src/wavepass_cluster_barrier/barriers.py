"""Recognising barriers and the instructions that handshakes are placed by."""

import enum
from collections.abc import Iterator

from wavepass.asm import Flow, Function, Instruction

WAVE_SIZE = 32
_ASSUMED_WAVES = 4
_MAX_WAVES = 32


class Barrier(enum.Enum):
    WORKGROUP_SIGNAL = enum.auto()
    WORKGROUP_WAIT = enum.auto()
    CLUSTER_SIGNAL = enum.auto()
    CLUSTER_WAIT = enum.auto()
    INDIRECT = enum.auto()
    """Its id is in `m0`, or is a symbol without a value."""


CLUSTER = (Barrier.CLUSTER_SIGNAL, Barrier.CLUSTER_WAIT)

_SIGNALS = {0xFFFF: Barrier.WORKGROUP_SIGNAL, 0xFFFD: Barrier.CLUSTER_SIGNAL}
_WAITS = {0xFFFF: Barrier.WORKGROUP_WAIT, 0xFFFD: Barrier.CLUSTER_WAIT}
_BY_OPCODE = {"s_barrier_signal": _SIGNALS, "s_barrier_signal_isfirst": _SIGNALS, "s_barrier_wait": _WAITS}


def barrier_of(instruction: Instruction, identity: int | None = None) -> Barrier | None:
    """None for other instructions, named barriers among them. Ids are 16 bits: disassembly prints -3 as 0xfffd."""
    if instruction.opcode not in _BY_OPCODE:
        return None
    if identity is None:
        identity = instruction.symbols.evaluate(instruction.arguments)
    return Barrier.INDIRECT if identity is None else _BY_OPCODE[instruction.opcode].get(identity & 0xFFFF)


def instructions_of(function: Function) -> Iterator[Instruction]:
    return (instruction for block in function.blocks for instruction in block.instructions)


def has_cluster_barrier(function: Function) -> bool:
    return any(barrier_of(instruction) in CLUSTER for instruction in instructions_of(function))


def is_tensor_load(instruction: Instruction) -> bool:
    return instruction.opcode.startswith("tensor_load_to_lds")


def is_drain(instruction: Instruction) -> bool:
    """A wait on a memory counter."""
    return instruction.opcode.startswith("s_wait") and "cnt" in instruction.opcode


def is_callee(function: Function) -> bool:
    """It runs inside some kernel, whose barrier state is unknown."""
    if function.is_section or function.kernel.is_declared:
        return False
    return not any(instruction.flow is Flow.END for instruction in instructions_of(function))


def wave_count(function: Function) -> int:
    """Where the file does not say, several: what is right for several waves is right for one."""
    threads = function.kernel.workgroup_size
    return min(-(-threads // WAVE_SIZE), _MAX_WAVES) if threads else _ASSUMED_WAVES
