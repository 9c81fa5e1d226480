"""Processors as data: register files, occupancy, wait counters, opcode classes and timings, a file for each family."""

from wavepass.targets.classes import Flow, Memory, Ordering, Unit
from wavepass.targets.counters import Counter, Counters, Waits
from wavepass.targets.lds_banks import Banking, LdsBanks
from wavepass.targets.opcodes import Opcode, opcode_of, opcode_of_mir
from wavepass.targets.processors import TARGETS, cpu_of_triple
from wavepass.targets.target import Family, Occupancy, Target
from wavepass.targets.timing import Bandwidth, Timing

__all__ = [
    "TARGETS",
    "Bandwidth",
    "Banking",
    "Counter",
    "Counters",
    "Family",
    "Flow",
    "LdsBanks",
    "Memory",
    "Occupancy",
    "Opcode",
    "Ordering",
    "Target",
    "Timing",
    "Unit",
    "Waits",
    "cpu_of_triple",
    "opcode_of",
    "opcode_of_mir",
]
