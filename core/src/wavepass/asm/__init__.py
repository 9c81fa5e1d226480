"""AMDGCN assembly: its nodes, and the edits and analyses that passes share."""

from wavepass.asm.cycles import Estimate, Role, Trip, estimate, hot_loop, occupancy, vgprs_of
from wavepass.asm.edit import Point, insert
from wavepass.asm.effects import dependences, effects_of, is_vector
from wavepass.asm.encodings import Encoding, encoding_of
from wavepass.asm.kernel import Kernel
from wavepass.asm.liveness import Liveness
from wavepass.asm.lowering import lower, lower_path, wait_counts, waits_of
from wavepass.asm.masks import masked_instructions
from wavepass.asm.motion import can_move, can_remove, move, remove, replace
from wavepass.asm.nodes import Block, Function, Instruction, Module
from wavepass.asm.operands import Operand
from wavepass.asm.padding import is_padding
from wavepass.asm.paths import Path, matrix_instructions
from wavepass.asm.profile import Profile, pair_loops, profile_of
from wavepass.asm.spills import USUAL_TRIPS, Spill, Spills, needs_more_scratch
from wavepass.asm.symbols import Symbols
from wavepass.asm.verifier import verify
from wavepass.targets import Flow

__all__ = [
    "USUAL_TRIPS",
    "Block",
    "Encoding",
    "Estimate",
    "Flow",
    "Function",
    "Instruction",
    "Kernel",
    "Liveness",
    "Module",
    "Operand",
    "Path",
    "Point",
    "Profile",
    "Role",
    "Spill",
    "Spills",
    "Symbols",
    "Trip",
    "can_move",
    "can_remove",
    "dependences",
    "effects_of",
    "encoding_of",
    "estimate",
    "hot_loop",
    "insert",
    "is_padding",
    "is_vector",
    "lower",
    "lower_path",
    "masked_instructions",
    "matrix_instructions",
    "move",
    "needs_more_scratch",
    "occupancy",
    "pair_loops",
    "profile_of",
    "remove",
    "replace",
    "verify",
    "vgprs_of",
    "wait_counts",
    "waits_of",
]
