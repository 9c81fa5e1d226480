"""The two knobs, each set by the user, by a policy on the main loop's statistics, or to a static default."""

import re
from typing import Literal

import attrs

from wavepass.asm import Block, Flow, Point, hot_loop, lower
from wavepass.ir import Loop
from wavepass.targets import Timing, Unit
from wavepass_cluster_barrier.placement.layout import Layout

_REDUCE_ABOVE_CYCLES = 2500
_REDUCE_FROM_CYCLES_PER_LOAD = 5
_LONG_LEAD_ABOVE_CYCLES = 500
_SHORT_LEAD, _LONG_LEAD = 100, 200

_PREFETCH = re.compile(r"(buffer|global|flat|tensor)_load")
_PEELED_TRIP = "label_InitCIterWmma_label_"


@attrs.frozen
class Statistics:
    """Static counts, from the prefetch to the end of the main loop."""

    matrix_instructions: int = 0
    matrix_cycles: int = 0
    lds_loads: int = 0

    @property
    def is_degenerate(self) -> bool:
        return not (self.matrix_instructions and self.lds_loads)


@attrs.frozen
class Knob:
    name: str
    value: int
    source: Literal["user", "policy", "static"]


def reduce_per_loop(option: int, statistics: Statistics) -> Knob:
    name, cycles = "ReduceClusterBarrierPerLoop", statistics.matrix_cycles
    if option >= 0:
        return Knob(name, int(option > 0), "user")
    if statistics.is_degenerate:
        return Knob(name, 0, "static")
    is_on = cycles > _REDUCE_ABOVE_CYCLES and cycles // statistics.lds_loads >= _REDUCE_FROM_CYCLES_PER_LOAD
    return Knob(name, int(is_on), "policy")


def signal_lead(option: int, statistics: Statistics) -> Knob:
    name = "ClusterBarrierRule3SignalLeadCycles"
    if option >= 0:
        return Knob(name, option, "user")
    if statistics.is_degenerate:
        return Knob(name, _SHORT_LEAD, "static")
    return Knob(name, _LONG_LEAD if statistics.matrix_cycles > _LONG_LEAD_ABOVE_CYCLES else _SHORT_LEAD, "policy")


def measure(layout: Layout, timing: Timing) -> Statistics:
    loop = _main_loop(layout)
    if loop is None:
        return Statistics()
    last = max(layout.rank[block] for block in loop.blocks)
    latencies, lds_loads = [], 0
    has_begun = is_peeled = False
    for block in layout.function.blocks[: last + 1]:
        has_begun |= block in loop
        is_peeled = block not in loop and (is_peeled or block.name.startswith(_PEELED_TRIP))
        for instruction in block.instructions:
            has_begun = has_begun or bool(_PREFETCH.match(instruction.opcode))
            if has_begun and not is_peeled:
                lds_loads += instruction.opcode.startswith(("ds_load", "ds_read"))
                if instruction.unit is Unit.MATRIX:
                    latencies.append(lower(instruction, timing).latency)
            is_peeled &= instruction.flow is not Flow.JUMP
    return Statistics(len(latencies), sum(latencies), lds_loads)


def _main_loop(layout: Layout) -> Loop[Block] | None:
    """The loop that TensileLite labels so; else the one with the most matrix work, the tail's aside."""
    named = next((loop for loop in layout.loops if layout.name(loop).startswith("label_LoopBeginL")), None)

    def is_in_tail(loop: Loop[Block]) -> bool:
        is_below = layout.tail is not None and layout.position(Point(loop.header, 0)) >= layout.position(layout.tail)
        return is_below or "TailLoop" in loop.header.name

    return named or hot_loop(loop for loop in layout.loops if not is_in_tail(loop))
