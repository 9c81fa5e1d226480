"""The structure that LLVM IR, MIR and assembly share, and the analyses written once for all three."""

from wavepass.ir.dominators import Dominators
from wavepass.ir.flow import ControlFlow
from wavepass.ir.loops import Loop, Loops
from wavepass.ir.nodes import Block, Function, Instruction, Module

__all__ = ["Block", "ControlFlow", "Dominators", "Function", "Instruction", "Loop", "Loops", "Module"]
