"""What a workgroup starts with."""

import math
from typing import Self

import attrs

from wavepass.asm.nodes import Function
from wavepass.asm.semantics.expressions import LANE, WORD, Lanes
from wavepass.targets import Flow, Target

_ID_BITS = 10
"""A thread's x, y and z are packed into v0."""
_USUAL_THREADS, _FEW_THREADS = 256, 128


@attrs.frozen
class Launch:
    target: Target
    lanes: int
    threads: int
    """How many are followed."""
    sure_threads: int
    """How many of them a launch with several waves is taken to have."""
    dims: tuple[int, ...] | None
    is_kernel: bool

    @classmethod
    def of(cls, function: Function, target: Target) -> Self:
        """The metadata gives only a bound on the size. Code generators set it to the size, or leave the hardware's."""
        kernel = function.kernel
        bound = math.prod(kernel.workgroup_dims) if kernel.workgroup_dims else kernel.workgroup_size
        threads = min(bound or _USUAL_THREADS, target.max_threads)
        is_sure = kernel.workgroup_dims or (bound and bound < target.max_threads)
        ends = any(block.terminator and block.terminator.flow is Flow.END for block in function.blocks)
        lanes = 64 if (kernel.wave_size or target.wave_size) > 32 else 32
        is_kernel = kernel.is_declared or (ends and not function.is_section)
        return cls(target, lanes, threads, threads if is_sure else _FEW_THREADS, kernel.workgroup_dims, is_kernel)

    @property
    def waves(self) -> int:
        return -(-self.threads // self.lanes)

    def registers(self) -> dict[str, Lanes]:
        """Those that the hardware sets, each with a value for every wave or for every thread."""
        everyone, lanes = range(self.waves * self.lanes), self.lanes
        masks = [(1 << min(lanes, self.threads - first)) - 1 for first in everyone[::lanes]]
        registers = {
            LANE: tuple(thread % lanes for thread in everyone),
            "exec_lo": tuple(mask & WORD for mask in masks),
            "exec_hi": tuple(mask >> 32 for mask in masks),
        }
        if self.target.wave_index:
            name, first_bit, _ = self.target.wave_index
            registers[name] = tuple(wave << first_bit for wave in range(self.waves))
        if self.is_kernel:
            width, height, *_ = (max(each, 1) for each in (*(self.dims or (len(everyone),)), 1))
            places = ((thread % width, thread // width % height, thread // width // height) for thread in everyone)
            registers["v0"] = tuple(x | y << _ID_BITS | z << 2 * _ID_BITS for x, y, z in places)
        return registers
