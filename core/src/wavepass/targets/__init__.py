"""Processors, their instruction classes and latencies as data, and the one timing model that uses them."""

from wavepass.targets.backend import BackEnd, Hazards, Needs
from wavepass.targets.processors import TARGETS, Target, cpu_of_triple
from wavepass.targets.timing import Timing, Unit
from wavepass.targets.wave import Operation, Wave

__all__ = ["TARGETS", "BackEnd", "Hazards", "Needs", "Operation", "Target", "Timing", "Unit", "Wave", "cpu_of_triple"]
