"""Where the lanes of a wave point in each LDS access, if the kernel's arguments cannot change that."""

import zlib
from typing import Any

from wavepass.asm.effects import is_vector
from wavepass.asm.nodes import Block, Function, Instruction
from wavepass.asm.semantics.expressions import LANE, Lanes, evaluate, signed
from wavepass.asm.semantics.instructions import Semantics
from wavepass.asm.semantics.launch import Launch
from wavepass.asm.semantics.lds import lds_access
from wavepass.asm.spills import Spills
from wavepass.ir import ControlFlow
from wavepass.targets import Target

_SAMPLES = 3
"""Of the unknown scalars. A pattern that depends on them is most unlikely to be the same under all."""


def lane_addresses(function: Function, target: Target) -> dict[Instruction, Lanes]:
    """For the first wave on its first trip, each lane's distance in bytes from lane 0. Every lane counts as on."""
    first, *others = (_follow(function, Launch.of(function, target), sample) for sample in range(_SAMPLES))
    return {each: lanes for each, lanes in first.items() if all(other.get(each) == lanes for other in others)}


def _follow(function: Function, launch: Launch, sample: int) -> dict[Instruction, Lanes]:
    flow, spills, lanes = ControlFlow.of(function), Spills(function), launch.lanes
    given = launch.registers()
    start = {name: each[:lanes] if name in (LANE, "v0") else each[0] for name, each in given.items()}
    ends: dict[Block, dict[str, Any]] = {}
    found = {}
    for block in flow.order:
        registers = ends[block] = dict(next((ends[each] for each in flow.predecessors[block] if each in ends), start))
        for instruction in block.instructions:
            semantics = Semantics(instruction, lanes, False, spills)
            unknown = (name for name in instruction.reads if registers.get(name) is None and not is_vector(name))
            registers |= {name: zlib.crc32(f"{sample} {name} {instruction.line}".encode()) for name in unknown}
            if access := lds_access(semantics, launch.target.lds_bytes):
                address = evaluate(access.operands[0], registers, lanes)
                if address is not None:
                    every = address if isinstance(address, tuple) else (address,) * lanes
                    found[instruction] = tuple(signed(each - every[0]) for each in every)
            results = {name: evaluate(each, registers, lanes) for name, each in semantics.results().items()}
            registers |= dict.fromkeys(instruction.writes) | results
    return found
