"""The structure that LLVM IR, MIR and assembly share, and the analyses written once for all three."""

from typing import TYPE_CHECKING

from wavepass.ir.nodes import Block, Function, Instruction, Module
from wavepass.lazy import lazy_exports

if TYPE_CHECKING:
    from wavepass.ir.dominators import Dominators
    from wavepass.ir.flow import ControlFlow
    from wavepass.ir.loops import Loop, Loops

__all__ = ["Block", "ControlFlow", "Dominators", "Function", "Instruction", "Loop", "Loops", "Module"]
__getattr__ = lazy_exports(__name__, "flow", "dominators", "loops")
