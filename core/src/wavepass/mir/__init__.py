"""Machine IR, as LLVM 22 and 24 print it before register allocation."""

from wavepass.mir.dependence import Dependence, DependenceKind, dependences
from wavepass.mir.effects import Effects, Memory, Ordering, effects_of
from wavepass.mir.instruction import Instruction, Operand
from wavepass.mir.liveness import Liveness
from wavepass.mir.nodes import Block, Function, Module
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
