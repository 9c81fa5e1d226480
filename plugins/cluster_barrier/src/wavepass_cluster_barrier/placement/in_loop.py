"""Rule 3: handshakes inside loops.

A tensor load's trigger is the nearest workgroup signal above it in straight-line code. The cluster wait goes before
the trigger and the cluster signal some way above that, so the work between them hides the wait:

    gate; work; cluster wait; counter waits; workgroup signal; workgroup wait; tensor load
"""

from collections.abc import Collection, Iterator

import attrs

from wavepass import Channel
from wavepass.asm import Block, Instruction, Point, lower
from wavepass.ir import Loop
from wavepass.machine import Wave
from wavepass.targets import Timing
from wavepass_cluster_barrier.barriers import CLUSTER, Barrier, barrier_of, is_drain, is_tensor_load
from wavepass_cluster_barrier.placement.handshakes import SKIP_LABEL, Handshake, Refusal
from wavepass_cluster_barrier.placement.layout import Layout, above_drains, at, ends_segment

_CYCLES_BETWEEN_HANDSHAKES = 2000
_LONGEST_CLIMB_CYCLES = 900

Clock = dict[Instruction, int]
"""The cycle at which each instruction of a loop's trip could issue."""


def triggers_of(block: Block) -> dict[int, int | None]:
    """The index of each tensor load, with its trigger's."""
    triggers: dict[int, int | None] = {}
    signal = None
    for index, instruction in enumerate(block.instructions):
        if is_tensor_load(instruction):
            triggers[index] = signal
        elif barrier_of(instruction) is Barrier.WORKGROUP_SIGNAL:
            signal = index
        elif ends_segment(instruction):
            signal = None
    return triggers


@attrs.frozen(kw_only=True)
class LoopRule:
    layout: Layout
    timing: Timing
    reduces: bool
    lead: int
    other_waits: Collection[Point]
    """Those that the other rules will add."""
    log: Channel

    def plan(self) -> Iterator[Handshake | Refusal]:
        for loop in self.layout.loops:
            own = [block for block in self.layout.body(loop) if self.layout.loops.innermost(block) is loop]
            if any(is_tensor_load(instruction) for block in own for instruction in block.instructions):
                yield from self._plan_loop(loop, own)

    def _plan_loop(self, loop: Loop[Block], blocks: list[Block]) -> Iterator[Handshake | Refusal]:
        name, clock = self.layout.name(loop), self._clock(loop)
        baseline = None
        for block in blocks:
            loads = triggers_of(block)
            triggers = set(loads.values())
            for index, instruction in enumerate(block.instructions):
                if barrier_of(instruction) is Barrier.CLUSTER_WAIT:
                    baseline = clock[instruction]
                elif index in loads and loads[index] is None:
                    yield Refusal(3, instruction.line, "no-trigger", name)
                elif index in triggers:
                    trigger = Point(block, index)
                    wait = above_drains(trigger)
                    cycle = clock[at(wait or trigger)]
                    distance = None if baseline is None else cycle - baseline
                    if _is_waited(trigger) or (wait and _is_waited(wait)):
                        decision = "existing"
                    elif self.reduces and distance is not None and distance < _CYCLES_BETWEEN_HANDSHAKES:
                        decision = "shared"
                    elif wait and (signal := self._place_signal(wait, triggers, clock)):
                        decision, baseline = "kept", cycle
                        yield Handshake(3, instruction.line, signal, wait, name, clock[at(signal)], cycle)
                    else:
                        yield Refusal(3, instruction.line, "scc-live" if wait else "inside-macro-or-clause", name)
                        continue
                    self.log(
                        "trigger", line=instruction.line, loop=name, cycle=cycle, distance=distance, decision=decision
                    )

    def _clock(self, loop: Loop[Block]) -> Clock:
        """Memory is taken to be in time. Handshakes take no time, so that a second run measures what the first did."""
        timing = attrs.evolve(self.timing, lds=1, scalar_memory=1, global_memory=1)
        wave, clock = Wave(timing), {}
        for block in self.layout.body(loop):
            gate = len(block.instructions) - _gate_length(block, self.layout.workgroup.wave_index[0])
            for index, instruction in enumerate(block.instructions):
                clock[instruction] = wave.now
                if index < gate and not barrier_of(instruction):
                    wave.issue(lower(instruction, timing))
        return clock

    def _place_signal(self, wait: Point, triggers: Collection[int | None], clock: Clock) -> Point | None:
        """The lowest point with the lead where SCC is dead; failing that, the highest below it."""
        block, floor = wait.block, self._floor(wait, triggers)

        def lead_at(index: int) -> int:
            return clock[at(wait)] - clock[block.instructions[index]]

        wanted = wait.index
        while wanted > floor and lead_at(wanted) < self.lead:
            wanted -= 1
        highest = wanted
        while highest > floor and lead_at(highest - 1) <= _LONGEST_CLIMB_CYCLES:
            highest -= 1
        return self.layout.first_for_gate(block, [*range(wanted, highest - 1, -1), *range(wanted + 1, wait.index + 1)])

    def _floor(self, wait: Point, triggers: Collection[int | None]) -> int:
        """The signal stays in its segment, and below the workgroup barrier that closes the previous phase."""
        instructions = wait.block.instructions
        nearest_wait = closed = None
        for index in reversed(range(wait.index)):
            barrier = barrier_of(instructions[index])
            if barrier is Barrier.WORKGROUP_WAIT:
                nearest_wait = index
            elif barrier is Barrier.WORKGROUP_SIGNAL:
                closed = nearest_wait
            if ends_segment(instructions[index]):
                return index + 1
            if barrier in CLUSTER or index in triggers or Point(wait.block, index) in self.other_waits:
                return (index if closed is None else closed) + 1
        return 0


def _is_waited(anchor: Point) -> bool:
    index = anchor.index - 1
    while index >= 0 and is_drain(anchor.block.instructions[index]):
        index -= 1
    return index >= 0 and barrier_of(anchor.block.instructions[index]) is Barrier.CLUSTER_WAIT


def _gate_length(block: Block, wave_register: str) -> int:
    """How many of a block's last instructions are a gate's test and branch."""
    if not (block.terminator and (block.terminator.target or "").startswith(SKIP_LABEL)):
        return 0
    above, length = block.instructions[-3:-1], 1
    if above and above[-1].opcode == "s_cmp_eq_u32":
        length += 1
        above.pop()
    return length + bool(above and above[-1].opcode == "s_bfe_u32" and wave_register in above[-1].arguments)
