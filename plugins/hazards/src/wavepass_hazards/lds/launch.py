"""What a workgroup starts with."""

import math
import re
from collections.abc import Iterable

from wavepass.asm import Kernel, is_vector
from wavepass.targets import Target
from wavepass_hazards.lds.program import Assign, Program
from wavepass_hazards.lds.semantics import LANE
from wavepass_hazards.lds.values import WORD, Value, Workgroup

_ID_BITS = 10
"""A thread's x, y and z are packed into v0."""
_TAKES_Y = re.compile(r"v_(bfe_u32 \w+, v0, (10|20),|lshrrev_b32 \w+, (10|20), v0$)")
_USUAL_THREADS, _FEW_THREADS = 256, 128


def threads_of(kernel: Kernel, target: Target) -> tuple[int, int]:
    """How many threads to follow, and how many of them a launch with several waves surely has.

    The metadata gives only a bound. Code generators set it to the size, unless they leave it at the hardware's.
    """
    threads = math.prod(kernel.workgroup_dims) if kernel.workgroup_dims else kernel.workgroup_size
    if not threads:
        return _USUAL_THREADS, _FEW_THREADS
    threads = min(threads, target.max_threads)
    return threads, _FEW_THREADS if threads == target.max_threads and not kernel.workgroup_dims else threads


def first_registers(
    workgroup: Workgroup, kernel: Kernel, target: Target, threads: int, names: Iterable[str]
) -> dict[str, Value]:
    everyone, lanes = range(workgroup.waves * workgroup.lanes), workgroup.lanes
    registers: dict[str, Value] = {name: workgroup.unknown(name, is_vector(name)) for name in sorted(names)}
    registers[LANE] = workgroup.spread(thread % lanes for thread in everyone)
    masks = [(1 << min(lanes, threads - first)) - 1 for first in everyone[::lanes]]
    registers["exec_lo"] = workgroup.spread(mask & WORD for mask in masks)
    registers["exec_hi"] = workgroup.spread(mask >> 32 for mask in masks)
    if target.wave_index:
        name, first_bit, _ = target.wave_index
        registers[name] = workgroup.spread(wave << first_bit for wave in range(workgroup.waves))
    if kernel.is_declared:
        width, height, *_ = (max(each, 1) for each in (*(kernel.workgroup_dims or (len(everyone),)), 1))
        places = ((thread % width, thread // width % height, thread // width // height) for thread in everyone)
        registers["v0"] = workgroup.spread(x | y << _ID_BITS | z << 2 * _ID_BITS for x, y, z in places)
    return registers


def doubt_about(program: Program, kernel: Kernel) -> str:
    """Why nothing can be proven of this kernel, if so."""
    entry = (step.instruction for piece in program.pieces[:2] for step in piece.steps if isinstance(step, Assign))
    if not kernel.workgroup_dims and any(_TAKES_Y.match(f"{each.opcode} {each.arguments}") for each in entry):
        return "the shape of the workgroup is not known"
    return ""
