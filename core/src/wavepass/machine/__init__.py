"""What holds for machine code of any format: effects, dependences, liveness, and the one timing simulator."""

from wavepass.machine.arbiter import Group
from wavepass.machine.back_end import BackEnd, Hazards, Needs
from wavepass.machine.def_use import DefUse
from wavepass.machine.dependence import Dependence, DependenceKind, dependences
from wavepass.machine.effects import Effects, Lanes, words_of
from wavepass.machine.links import producers
from wavepass.machine.liveness import Liveness
from wavepass.machine.operation import Cause, Operation, operation_of
from wavepass.machine.simd import FEW_TRIPS, TRIPS, Residents, floor_of, simulate, simulate_groups
from wavepass.machine.stalls import Issue, Run, Stall
from wavepass.machine.wave import Wave

__all__ = [
    "FEW_TRIPS",
    "TRIPS",
    "BackEnd",
    "Cause",
    "DefUse",
    "Dependence",
    "DependenceKind",
    "Effects",
    "Group",
    "Hazards",
    "Issue",
    "Lanes",
    "Liveness",
    "Needs",
    "Operation",
    "Residents",
    "Run",
    "Stall",
    "Wave",
    "dependences",
    "floor_of",
    "operation_of",
    "producers",
    "simulate",
    "simulate_groups",
    "words_of",
]
