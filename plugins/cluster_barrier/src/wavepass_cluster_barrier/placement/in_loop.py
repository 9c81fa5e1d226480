"""Rule 3: handshakes inside loops.

A tensor load's trigger is the nearest workgroup signal above it in straight-line code. The cluster wait goes before
the trigger and the cluster signal some way above that, so the work between them hides the wait:

    gate; work; cluster wait; counter waits; workgroup signal; workgroup wait; tensor load

Where the top of the trip leaves too little work above its first wait, that signal goes into the trip before.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property

import attrs

from wavepass import Channel
from wavepass.asm import Block, Instruction, Point, lower
from wavepass.ir import Loop
from wavepass.machine import Wave
from wavepass.targets import Timing
from wavepass_cluster_barrier.barriers import CLUSTER, Barrier, barrier_of, is_drain, is_tensor_load
from wavepass_cluster_barrier.placement.edges import carry_of
from wavepass_cluster_barrier.placement.handshakes import SKIP_LABEL, Handshake, Refusal
from wavepass_cluster_barrier.placement.layout import Layout, above_drains, at, ends_segment

_CYCLES_BETWEEN_HANDSHAKES = 2000
_LONGEST_CLIMB_CYCLES = 900
_LEAST_GAIN_CYCLES = 32
"""Less lead than this does not pay for a gate before the loop and a wait after it."""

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
    is_lead_given: bool
    """If it is not, a signal in the trip before gets at least half a trip."""
    other_waits: Collection[Point]
    """Those that the other rules will add."""
    log: Channel

    @cached_property
    def _triggers(self) -> set[Point]:
        blocks = self.layout.function.blocks
        return {Point(block, index) for block in blocks for index in triggers_of(block).values() if index is not None}

    def plan(self) -> Iterator[Handshake | Refusal]:
        for loop in self.layout.loops:
            own = [block for block in self.layout.body(loop) if self.layout.loops.innermost(block) is loop]
            if any(is_tensor_load(instruction) for block in own for instruction in block.instructions):
                yield from self._plan_loop(loop, own)

    def _plan_loop(self, loop: Loop[Block], blocks: list[Block]) -> Iterator[Handshake | Refusal]:
        name, (clock, trip) = self.layout.name(loop), self._clock(loop)
        baseline = None
        for block in blocks:
            loads = triggers_of(block)
            for index, instruction in enumerate(block.instructions):
                if barrier_of(instruction) is Barrier.CLUSTER_WAIT:
                    baseline = clock[instruction]
                elif index in loads and loads[index] is None:
                    yield Refusal(3, instruction.line, "no-trigger", name)
                elif (trigger := Point(block, index)) in self._triggers:
                    wait = above_drains(trigger)
                    cycle = clock[at(wait or trigger)]
                    distance = None if baseline is None else cycle - baseline
                    if _is_waited(trigger) or (wait and _is_waited(wait)):
                        decision = "existing"
                    elif self.reduces and distance is not None and distance < _CYCLES_BETWEEN_HANDSHAKES:
                        decision = "shared"
                    elif wait and (signal := self._signal_above(wait, clock)):
                        handshake = Handshake(3, instruction.line, signal, wait, name, clock[at(signal)], cycle, trip)
                        yield (baseline is None and self._carried(loop, handshake, clock, trip)) or handshake
                        decision, baseline = "kept", cycle
                    else:
                        yield Refusal(3, instruction.line, "scc-live" if wait else "inside-macro-or-clause", name)
                        continue
                    self.log(
                        "trigger", line=instruction.line, loop=name, cycle=cycle, distance=distance, decision=decision
                    )

    def _clock(self, loop: Loop[Block]) -> tuple[Clock, int]:
        """And the trip's length. Memory is in time, and handshakes are free, so that a second run measures alike."""
        timing = attrs.evolve(self.timing, lds=1, scalar_memory=1, global_memory=1)
        wave, clock = Wave(timing), {}
        for block in self.layout.body(loop):
            gate = len(block.instructions) - _gate_length(block, self.layout.workgroup.wave_index[0])
            for index, instruction in enumerate(block.instructions):
                clock[instruction] = wave.now
                if index < gate and not barrier_of(instruction):
                    wave.issue(lower(instruction, timing))
        return clock, wave.now

    def _signal_above(self, wait: Point, clock: Clock) -> Point | None:
        above = (Point(wait.block, index) for index in reversed(range(wait.index)))
        rising, cycle = [wait, *self._climb(above)], clock[at(wait)]
        return self._with_lead(rising, lambda point: cycle - clock[at(point)], self.lead, _LONGEST_CLIMB_CYCLES)

    def _carried(self, loop: Loop[Block], local: Handshake, clock: Clock, trip: int) -> Handshake | None:
        """A loop's first handshake with its signal in the trip before, if it needs that for its lead."""
        layout, wait, body = self.layout, local.wait, self.layout.body(loop)

        def runs_every_trip(block: Block) -> bool:
            dominates = all(layout.dominators.dominates(block, latch) for latch in loop.latches)
            return dominates and layout.loops.innermost(block) is loop

        def lead_at(point: Point) -> int:
            return trip - clock[at(point)] + clock[at(wait)]

        if clock[at(wait)] >= self.lead or body[0] is not loop.header or not runs_every_trip(wait.block):
            return None
        below = (Point(block, index) for block in body[::-1] for index in reversed(range(len(block.instructions))))
        spine = set(filter(runs_every_trip, body))
        lead = self.lead if self.is_lead_given else max(self.lead, -(-trip // 2))
        # LLVM hoists the latch's compare above all the matrix work, so the climb past it may take the whole trip.
        signal = self._with_lead([point for point in self._climb(below) if point.block in spine], lead_at, lead, trip)
        own_lead = clock[at(wait)] - clock[at(local.signal)]
        if signal is None or not self._is_worth_carrying(own_lead, lead_at(signal)):
            return None
        if (carry := carry_of(layout, loop, signal, wait, lead)) is None:
            return None
        cycle = clock[at(signal)] - trip
        return attrs.evolve(local, signal=signal, signal_cycle=cycle, carry=carry, within_trip=local)

    def _is_worth_carrying(self, own_lead: int, carried_lead: int) -> bool:
        gain = carried_lead - own_lead
        return (self.is_lead_given and carried_lead >= self.lead) or gain >= max(own_lead, _LEAST_GAIN_CYCLES)

    def _with_lead(self, rising: list[Point], lead_at: Callable[[Point], int], lead: int, most: int) -> Point | None:
        """The lowest point with the lead where SCC is dead; failing that, the highest below it."""
        wanted = next((rank for rank, point in enumerate(rising) if lead_at(point) >= lead), len(rising) - 1)
        higher = (point for point in rising[wanted + 1 :] if lead_at(point) <= most)
        choices = [*rising[wanted : wanted + 1], *higher, *reversed(rising[:wanted])]
        return next(filter(self.layout.takes_gate, choices), None)

    def _climb(self, rising: Iterable[Point]) -> list[Point]:
        """A signal passes no call, and stays below the workgroup barrier that closes the previous phase."""
        passed: list[Point] = []
        nearest_wait = closed = None
        for point in rising:
            barrier = barrier_of(at(point))
            if barrier is Barrier.WORKGROUP_WAIT:
                nearest_wait = len(passed)
            elif barrier is Barrier.WORKGROUP_SIGNAL:
                closed = nearest_wait
            if ends_segment(at(point)):
                break
            if barrier in CLUSTER or point in self._triggers or point in self.other_waits:
                return passed[:closed]
            passed.append(point)
        return passed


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
