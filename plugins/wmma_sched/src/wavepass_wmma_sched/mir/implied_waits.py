"""The waits that a kernel leaves to its data flow.

A barrier with no fence waits for no load, and nor does an asynchronous copy into LDS. Yet a load whose result has been
used is complete, so its buffer is free to be overwritten. Where nothing else says so, that first use must stay ahead.

Nor is a fence trusted with LDS loads from the trip before. LLVM may wait for those once, above the loop, and then drop
the fence's wait as needless before it has looked at the back edge.
"""

import re
from collections.abc import Iterator, Sequence

from wavepass.machine import Lanes, Operation
from wavepass.mir import Ordering, Registers
from wavepass.targets import Counter, Unit
from wavepass_wmma_sched.mir.regions import Node, Region
from wavepass_wmma_sched.mir.values import is_vgpr

_SIGNAL = re.compile(r"S_BARRIER(?:_SIGNAL|$)")
_SIGNAL_OR_COPY = re.compile(rf"{_SIGNAL.pattern}|TENSOR_LOAD|\w+_LOAD_\w*LDS")


def implied_waits(
    region: Region, operations: Sequence[Operation], registers: Registers
) -> Iterator[tuple[int, int, int]]:
    """The first use of a load, the node that it must precede, and how many trips later that one runs."""
    fences = set(_barrier_fences(region.nodes))
    # Code that has fenced barriers frees its buffers with those, and its copies go to other buffers.
    frees_a_buffer = _SIGNAL if fences else _SIGNAL_OR_COPY
    frees = [any(frees_a_buffer.match(each.opcode) for each in node.with_side_blocks) for node in region.nodes]
    entering = [name for name in region.live_in if name in region.loaded and is_vgpr(name, registers)]
    for unit, counter in ((Unit.LDS, Counter.DS), (Unit.LOAD, Counter.LOAD)):
        in_flight = {name: region.live_in[name] for name in entering}
        first_uses: list[tuple[int, int]] = []
        for trip in range(3 if region.loop else 1):
            for index, (node, operation) in enumerate(zip(region.nodes, operations, strict=True)):
                if not node.gate and index not in fences and (counter, 0) in operation.waits:
                    in_flight, first_uses = {}, []
                elif index in fences:
                    in_flight = {}
                    first_uses = [each for each in first_uses if each[0] < trip and unit is Unit.LDS]
                if frees[index]:
                    yield from ((use, index, trip - use_trip) for use_trip, use in first_uses)
                    first_uses = []
                is_load = operation.unit is unit and node.effects.ordering is Ordering.LOAD
                takes_result = _take(in_flight, node.effects.reads)
                # A copy may vanish, and then its own first use is the one that waits.
                is_copy = [each.opcode for each in node.code] == ["COPY"]
                if takes_result:
                    first_uses.append((trip, index))
                if is_load or (takes_result and is_copy):
                    for name, lanes in node.effects.writes.items():
                        in_flight[name] = in_flight.get(name, 0) | lanes


def _barrier_fences(nodes: Sequence[Node]) -> Iterator[int]:
    """The fences that lead up to a barrier. Each says which memory matters there, and waits for that."""
    fences: list[int] = []
    for index, node in enumerate(nodes):
        opcode = node.code[0].opcode if node.code and not node.gate else ""
        if opcode == "ATOMIC_FENCE":
            fences.append(index)
        elif opcode.startswith("S_BARRIER"):
            yield from fences
            fences = []
        elif node.effects.ordering and not opcode.startswith(("S_WAIT", "SCHED_", "WAIT_")):
            fences = []


def _take(in_flight: Lanes, reads: Lanes) -> bool:
    names = [name for name, lanes in reads.items() if in_flight.get(name, 0) & lanes]
    for name in names:
        in_flight[name] &= ~reads[name]
    return bool(names)
