"""A quick guess at the way that a kernel takes: one wave runs only what its branches and its stores' addresses need."""

import re
from collections import Counter
from functools import cache

import attrs

from wavepass import asm
from wavepass.ir import ControlFlow
from wavepass.targets import Flow
from wavepass_emulator.errors import Fault
from wavepass_emulator.machine.numbers import Array
from wavepass_emulator.machine.wave import Wave
from wavepass_emulator.validation.builds import MAX_STEPS, Runnable, UnwatchedRaces
from wavepass_emulator.validation.inputs import Inputs
from wavepass_emulator.validation.loops import Loop
from wavepass_emulator.validation.memory import BoundlessMemory

_NEEDS_OTHER_WAVES = re.compile(r"v_s?(mfma|wmma)|ds_|s_barrier|tensor_|\w+_lds|buffer_load.* lds\b")
_STORE = re.compile(r"(global|flat|buffer)_(store|atomic)")
_LOAD = re.compile(r"(global|flat|buffer|s)_load")
_STORE_FROM_LDS = re.compile(r"tensor_store|\w+_async_from_lds")
_CHANGES_DECODING = re.compile(r"s_set_(vgpr_msb|gpr_idx)|s_setreg")
_KEEPS_OTHER_LANES = re.compile(r"v_writelane|scratch_store")
_SCRATCH = "scratch"


@attrs.define
class Way:
    has_ended: bool = False
    steps: int = 0
    """Those that a full run would take."""
    trips: Counter[Loop] = attrs.Factory(Counter)
    """The most that each loop made without being left."""
    stored: int = 0
    """Roughly, in bytes."""
    addresses: int = 0
    """A hash of those that were read and written."""


class _Tally(BoundlessMemory):
    def __init__(self, inputs: Inputs, way: Way) -> None:
        super().__init__(cache(inputs.pattern))
        self._way = way

    def read(self, wave: Wave, addresses: Array, size: int) -> Array:
        self._way.addresses = hash((self._way.addresses, addresses.tobytes()))
        return super().read(wave, addresses, size)

    def store(self, wave: Wave, lanes: Array, addresses: Array, data: Array, *, may_race: bool) -> None:
        self._way.addresses = hash((self._way.addresses, addresses.tobytes()))
        self._way.stored += data.size


class Probe:
    def __init__(self, build: Runnable, *, follows_loads: bool) -> None:
        """With `follows_loads`, it works out the addresses of all loads too."""
        self._build = build
        self._headers = {loop.header: loop for loop in build.loops}
        code = build.program.layout.code
        needed = _slice(build.kernel.function, follows_loads=follows_loads)
        # What a callee needs is not known, so all of it runs.
        own = set(build.kernel.function.instructions)
        self._runs = [each is None or each in needed or (each not in own and _runs_alone(each)) for each in code]
        self._stores_lds = {pc for pc, each in enumerate(code) if each and _STORE_FROM_LDS.match(each.opcode)}
        self._next_stop = list(range(len(code)))
        """For each place, the first from there on at which something is done."""
        for pc in reversed(range(len(code))):
            if not (self._runs[pc] or pc in self._headers or pc in self._stores_lds):
                self._next_stop[pc] = self._next_stop[pc + 1]

    def follow(self, inputs: Inputs, most_trips: int) -> Way:
        """It gives up when a loop passes `most_trips`, or at anything that the emulator refuses."""
        way, program = Way(), self._build.program
        wave = self._build.startup(inputs, _Tally(inputs, way), UnwatchedRaces()).first_wave(inputs.workgroup)
        wave.poison.clear_all()
        wave.pc, previous, trips = program.entry, -1, Counter[Loop]()
        while not wave.has_ended and way.steps < MAX_STEPS:
            if (pc := self._next_stop[wave.pc]) != wave.pc:
                previous, way.steps = pc - 1, way.steps + pc - wave.pc
            if loop := self._headers.get(pc):
                trips[loop] = trips[loop] + 1 if previous in loop.places else 1
                way.trips[loop] = max(way.trips[loop], trips[loop])
                if trips[loop] > most_trips:
                    return way
            previous, wave.pc, way.steps = pc, pc + 1, way.steps + 1
            if self._runs[pc]:
                wave.in_flight.registers = 0  # no wait runs
                try:
                    program.decode(pc, wave.operand_mode).run(wave)
                except Fault:
                    return way
            elif pc in self._stores_lds:
                way.stored += 1
        way.has_ended = wave.has_ended
        return way


def _runs_alone(instruction: asm.Instruction) -> bool:
    return not _NEEDS_OTHER_WAVES.match(f"{instruction.opcode} {instruction.arguments}")


def _slice(function: asm.Function, *, follows_loads: bool) -> set[asm.Instruction]:
    """The branches and the stores, and all that their conditions and addresses depend on."""
    flow, needed = ControlFlow.of(function), set[asm.Instruction]()
    live_in: dict[asm.Block, set[str]] = {block: set() for block in function.blocks}
    pending = dict.fromkeys(flow.order)
    while pending:
        block, _ = pending.popitem()
        live = {name for successor in flow.successors[block] for name in live_in[successor]}
        for each in reversed(block.instructions):
            if _is_needed(each, live, follows_loads=follows_loads):
                needed.add(each)
                # A vector write leaves the masked lanes alone, but one lane's way is enough here.
                live -= set() if _KEEPS_OTHER_LANES.match(each.opcode) else set(each.writes)
                live |= _inputs(each)
        if live != live_in[block]:
            live_in[block] = live
            pending |= dict.fromkeys(flow.predecessors[block])
    return needed


def _is_needed(instruction: asm.Instruction, live: set[str], *, follows_loads: bool) -> bool:
    opcode = instruction.opcode
    if instruction.flow is not Flow.NEXT or _CHANGES_DECODING.match(opcode):
        return True
    if _STORE.match(opcode) or (follows_loads and _LOAD.match(opcode)):
        return _runs_alone(instruction)
    if opcode.startswith("scratch_store"):
        return _SCRATCH in live
    return not live.isdisjoint(instruction.writes) and _runs_alone(instruction)


def _inputs(instruction: asm.Instruction) -> set[str]:
    opcode, reads = instruction.opcode, set(instruction.reads)
    if instruction.flow is Flow.CALL:
        return reads | {f"{file}{number}" for file in "sv" for number in range(34)}
    if "_store" in opcode and _STORE.match(opcode):
        data = 0 if opcode.startswith("buffer") else 1
        return reads - set(instruction.operands[data].registers) | set(instruction.operands[1 - data].registers)
    return reads | {_SCRATCH} if opcode.startswith("scratch_load") else reads
