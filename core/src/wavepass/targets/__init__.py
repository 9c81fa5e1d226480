"""Processors as data: register files, occupancy, wait counters, opcode classes and timings, a file for each family."""

from importlib import import_module
from typing import TYPE_CHECKING

from wavepass.targets.classes import Flow, Memory, Ordering, Unit
from wavepass.targets.counters import Counter, Counters, Waits
from wavepass.targets.opcodes import Opcode, opcode_of, opcode_of_mir
from wavepass.targets.processors import TARGETS, cpu_of_triple
from wavepass.targets.target import Family, Occupancy, Target
from wavepass.targets.timing import Bandwidth, Timing

if TYPE_CHECKING:
    from wavepass.machine import BackEnd, Hazards, Needs, Operation, Wave

__all__ = [
    "TARGETS",
    "BackEnd",
    "Bandwidth",
    "Counter",
    "Counters",
    "Family",
    "Flow",
    "Hazards",
    "Memory",
    "Needs",
    "Occupancy",
    "Opcode",
    "Operation",
    "Ordering",
    "Target",
    "Timing",
    "Unit",
    "Waits",
    "Wave",
    "cpu_of_triple",
    "opcode_of",
    "opcode_of_mir",
]


def __getattr__(name: str) -> object:
    """`BackEnd`, `Hazards`, `Needs`, `Operation` and `Wave` were released here, and belong to the layer above."""
    if name in __all__:
        return getattr(import_module("wavepass.machine"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
