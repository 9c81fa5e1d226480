"""AMDGCN assembly: its nodes, and the edits and analyses that passes share."""

from importlib import import_module
from typing import TYPE_CHECKING

from wavepass.asm.kernel import Kernel
from wavepass.asm.nodes import Block, Function, Instruction, Module
from wavepass.asm.opcodes import Flow
from wavepass.asm.operands import Operand
from wavepass.asm.symbols import Symbols

if TYPE_CHECKING:
    from wavepass.asm.cycles import Estimate, estimate, hot_loop, lower
    from wavepass.asm.edit import Point, insert
    from wavepass.asm.liveness import Liveness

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


def __getattr__(name: str) -> object:
    """Reading a file needs no analysis or edit, so they are imported on first use."""
    if name in __all__:
        modules = (import_module(f"{__name__}.{module}") for module in ("cycles", "edit", "liveness"))
        return next(getattr(module, name) for module in modules if hasattr(module, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
