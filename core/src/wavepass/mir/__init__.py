"""Machine IR, as LLVM 22 and 24 print it before register allocation."""

from wavepass.machine import dependences
from wavepass.mir.builder import build
from wavepass.mir.cycles import estimate, lower
from wavepass.mir.effects import effects_of
from wavepass.mir.instruction import Instruction, Operand
from wavepass.mir.liveness import Liveness
from wavepass.mir.nodes import Block, Function, Module
from wavepass.mir.registers import Registers
from wavepass.mir.webs import split_webs
from wavepass.targets import Ordering

__all__ = [
    "Block",
    "Function",
    "Instruction",
    "Liveness",
    "Module",
    "Operand",
    "Ordering",
    "Registers",
    "build",
    "dependences",
    "effects_of",
    "estimate",
    "lower",
    "split_webs",
]
