"""AMDGCN assembly: its nodes, and the edits and analyses that passes share."""

from wavepass.asm.cycles import Estimate, estimate, hot_loop, lower
from wavepass.asm.edit import Point, insert
from wavepass.asm.kernel import Kernel
from wavepass.asm.liveness import Liveness
from wavepass.asm.nodes import Block, Function, Instruction, Module
from wavepass.asm.opcodes import Flow
from wavepass.asm.operands import Operand
from wavepass.asm.symbols import Symbols

__all__ = [
    "Block",
    "Estimate",
    "Flow",
    "Function",
    "Instruction",
    "Kernel",
    "Liveness",
    "Module",
    "Operand",
    "Point",
    "Symbols",
    "estimate",
    "hot_loop",
    "insert",
    "lower",
]
