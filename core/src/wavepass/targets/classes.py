"""The ways in which instructions are classed: by unit, control flow, memory and what may cross them."""

import enum
import re


class Unit(enum.IntEnum):
    """Where an instruction executes. Which counter it then bumps is the family's affair: see `Counters`."""

    MATRIX = enum.auto()
    VALU = enum.auto()
    TRANSCENDENTAL = enum.auto()
    SALU = enum.auto()
    """Waits, barriers and branches too."""
    LDS = enum.auto()
    SCALAR_MEMORY = enum.auto()
    LOAD = enum.auto()
    STORE = enum.auto()
    """Atomics and cache control too."""
    TENSOR = enum.auto()
    ASYNC = enum.auto()

    @staticmethod
    def of(opcode: str) -> "Unit":
        """Classify an assembly mnemonic or a MIR opcode."""
        name = opcode.lower()
        return next((unit for pattern, unit in _UNITS if re.match(pattern, name)), Unit.SALU)

    def __init__(self, _: int) -> None:
        self.is_vector = self.name in ("MATRIX", "VALU", "TRANSCENDENTAL")
        self.is_memory = not self.is_vector and self.name != "SALU"


VECTOR_MEMORY = "(?:global|t?buffer|flat|scratch|cluster|image)_"
_UNITS = (
    (r"v_(wmma|swmmac|mfma|smfmac)(?!_ld_scale)", Unit.MATRIX),
    (r"v_(s_)?(exp|log|rcp|rsq|sqrt|sin|cos|tanh)_", Unit.TRANSCENDENTAL),
    (r"v_", Unit.VALU),
    (r"ds_", Unit.LDS),
    (r"s_(buffer_|scratch_)?(load|store|atomic)|s_(mem(real)?time|dcache|gl1_inv|get_waveid)", Unit.SCALAR_MEMORY),
    (r"tensor_", Unit.TENSOR),
    (VECTOR_MEMORY + r"\w*async", Unit.ASYNC),
    (VECTOR_MEMORY + r"(load|sample|gather)", Unit.LOAD),
    (VECTOR_MEMORY, Unit.STORE),
)


class Flow(enum.Enum):
    NEXT = enum.auto()
    BRANCH = enum.auto()
    """To its target or to the next instruction."""
    JUMP = enum.auto()
    CALL = enum.auto()
    END = enum.auto()


class Memory(enum.Flag):
    NONE = 0
    LDS = enum.auto()
    GLOBAL = enum.auto()
    PRIVATE = enum.auto()
    ANY = LDS | GLOBAL | PRIVATE


class Ordering(enum.IntEnum):
    """What may not cross an instruction, apart from its register dependences. Later members are stricter."""

    REGISTERS = 0
    """Nothing: it is a pure function of its operands."""
    LOAD = 1
    STORE = 2
    BARRIER = 3
    """Anything that touches memory: fences, barriers, waits, atomics, volatile accesses and asynchronous copies."""
    WALL = 4
    """Anything at all."""
