"""Machine IR, as LLVM 22 and 24 print it before register allocation."""

from typing import TYPE_CHECKING

from wavepass.lazy import lazy_exports
from wavepass.mir.instruction import Instruction, Operand
from wavepass.mir.nodes import Block, Function, Module

if TYPE_CHECKING:
    from wavepass.mir.dependence import Dependence, DependenceKind, dependences
    from wavepass.mir.effects import Effects, Memory, Ordering, effects_of
    from wavepass.mir.liveness import Liveness
    from wavepass.mir.registers import Lanes, Registers
    from wavepass.mir.webs import split_webs

__all__ = [
    "Block",
    "Dependence",
    "DependenceKind",
    "Effects",
    "Function",
    "Instruction",
    "Lanes",
    "Liveness",
    "Memory",
    "Module",
    "Operand",
    "Ordering",
    "Registers",
    "dependences",
    "effects_of",
    "split_webs",
]

__getattr__ = lazy_exports(__name__, "registers", "effects", "liveness", "dependence", "webs")
