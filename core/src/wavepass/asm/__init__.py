"""AMDGCN assembly: its nodes, and the edits and analyses that passes share."""

from wavepass.asm.cycles import Estimate, Trip, estimate, hot_loop, occupancy
from wavepass.asm.edit import Point, insert
from wavepass.asm.kernel import Kernel
from wavepass.asm.liveness import Liveness
from wavepass.asm.lowering import lower, lower_path, waits_of
from wavepass.asm.nodes import Block, Function, Instruction, Module
from wavepass.asm.operands import Operand
from wavepass.asm.symbols import Symbols
from wavepass.targets import Flow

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
    "Trip",
    "estimate",
    "hot_loop",
    "insert",
    "lower",
    "lower_path",
    "occupancy",
    "waits_of",
]
