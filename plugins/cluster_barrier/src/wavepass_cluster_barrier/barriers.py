"""Recognising barriers and the instructions that handshakes are placed by."""

import enum

import attrs

from wavepass.asm import Flow, Function, Instruction
from wavepass.ir import ControlFlow
from wavepass.targets import TARGETS, Target

_ASSUMED_WAVES = 4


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
_RELATIVE_MOVES = {
    *(f"{unit}_movrel{form}_b32" for unit in "sv" for form in ("s", "d", "sd_2")),
    *("s_movrels_b64", "s_movreld_b64", "v_movrelsd_b32", "v_swaprel_b32"),
}


def barrier_of(instruction: Instruction, identity: int | None = None) -> Barrier | None:
    """None for other instructions, named barriers among them. Ids are 16 bits: disassembly prints -3 as 0xfffd."""
    if instruction.opcode not in _BY_OPCODE:
        return None
    if identity is None:
        identity = instruction.symbols.evaluate(instruction.arguments)
    return Barrier.INDIRECT if identity is None else _BY_OPCODE[instruction.opcode].get(identity & 0xFFFF)


def has_cluster_barrier(function: Function) -> bool:
    return any(barrier_of(instruction) in CLUSTER for instruction in function.instructions)


def indexes_registers(instruction: Instruction) -> bool:
    """A relative move. It is opaque only in which registers it touches."""
    return instruction.opcode in _RELATIVE_MOVES


def is_vector_data(instruction: Instruction) -> bool:
    """Undecoded words whose encoding class holds no barrier, branch or scalar write."""
    return bool(instruction.encodings) and all(each.scalar_writes == () for each in instruction.encodings)


def is_unknown(instruction: Instruction) -> bool:
    """An undefined macro or an undecoded word, which may be a barrier or a branch."""
    return instruction.is_opaque and not (indexes_registers(instruction) or is_vector_data(instruction))


def first_unknown(function: Function) -> Instruction | None:
    """The first that may run. A call or a jump to an unknown place may lead to any code, as may a section's user."""
    if not any(map(is_unknown, function.instructions)):
        return None
    reachable = set(ControlFlow.of(function).order)
    code = [instruction for block in function.blocks if block in reachable for instruction in block.instructions]
    names = {block.name for block in function.blocks}
    may_stray = function.is_section or any(
        each.flow not in (Flow.NEXT, Flow.END) and each.target not in names for each in code
    )
    return next(filter(is_unknown, function.instructions if may_stray else code), None)


def is_tensor_load(instruction: Instruction) -> bool:
    return instruction.opcode.startswith("tensor_load_to_lds")


def is_drain(instruction: Instruction) -> bool:
    """A wait on a memory counter."""
    return instruction.opcode.startswith("s_wait") and "cnt" in instruction.opcode


def is_callee(function: Function) -> bool:
    """It runs inside some kernel, whose barrier state is unknown."""
    if function.is_section or function.kernel.is_declared:
        return False
    return not any(instruction.flow is Flow.END for instruction in function.instructions)


def has_clusters(target: Target | None) -> bool:
    """An unknown target is taken to."""
    return target is None or "cluster-barrier" in target.features


@attrs.frozen
class Workgroup:
    target: Target
    """One that has cluster barriers."""
    threads: int

    @classmethod
    def of(cls, function: Function, target: Target | None) -> "Workgroup":
        """Where the file does not say, several waves: what is right for several is right for one."""
        target = next(each for each in (target, *TARGETS) if each and has_clusters(each))
        threads = function.kernel.workgroup_size or _ASSUMED_WAVES * target.wave_size
        return cls(target, min(threads, target.max_threads))

    @property
    def waves(self) -> int:
        return -(-self.threads // self.target.wave_size)

    @property
    def wave_index(self) -> tuple[str, int, int]:
        """The register in which the hardware gives it, with its first bit and its width."""
        assert self.target.wave_index
        return self.target.wave_index
