"""A quick guess at the way that a kernel takes: one wave, without its matrix work, its LDS or any check."""

import re
from collections import Counter
from functools import cache

import attrs

from wavepass_emulator.errors import Fault
from wavepass_emulator.machine.numbers import Array
from wavepass_emulator.machine.wave import Wave
from wavepass_emulator.validation.builds import MAX_STEPS, Runnable
from wavepass_emulator.validation.inputs import Inputs
from wavepass_emulator.validation.loops import Loop
from wavepass_emulator.validation.memory import BoundlessMemory

# Other float instructions must run, since a division of integers is made of them.
_SKIPPED = re.compile(
    r"v_(s?mfma|s?wmma|pk_\w+_b?f|exp|cvt_(pk|scale)|m(ax|in)\w*_f|nop)|ds_|tensor_load|s_(barrier|wait|nop|delay)"
    r"|\w+_(async_to_lds|load_lds)|buffer_load.* lds\b"
)
_STORES_LDS = re.compile(r"tensor_store|\w+_async_from_lds")


@attrs.define
class Way:
    has_ended: bool = False
    steps: int = 0
    trips: Counter[Loop] = attrs.Factory(Counter)
    """The most that each loop made without being left."""
    stored: int = 0
    """Roughly, in bytes."""
    addresses: int = 0
    """A hash of all that were read and written."""


class _Tally(BoundlessMemory):
    def __init__(self, inputs: Inputs, way: Way) -> None:
        super().__init__(cache(inputs.pattern))
        self._way = way

    def read(self, wave: Wave, addresses: Array, size: int) -> Array:
        self._way.addresses = hash((self._way.addresses, addresses.tobytes()))
        return super().read(wave, addresses, size)

    def write(self, wave: Wave, addresses: Array, data: Array) -> None:
        self._way.addresses = hash((self._way.addresses, addresses.tobytes()))
        self._way.stored += data.size


class Probe:
    def __init__(self, build: Runnable) -> None:
        self._build = build
        self._headers = {loop.header: loop for loop in build.loops}
        names = [f"{each.opcode} {each.arguments}" if each else "" for each in build.program.layout.code]
        self._stores_lds = {pc for pc, name in enumerate(names) if _STORES_LDS.match(name)}
        self._skipped = self._stores_lds | {pc for pc, name in enumerate(names) if _SKIPPED.match(name)}

    def follow(self, inputs: Inputs, most_trips: int) -> Way:
        """It gives up when a loop passes `most_trips`, or at anything that the emulator refuses."""
        way, program = Way(), self._build.program
        wave = self._build.start(inputs, _Tally(inputs, way))[0]
        wave.pc, previous, trips = program.entry, -1, Counter[Loop]()
        while not wave.has_ended and way.steps < MAX_STEPS:
            pc = wave.pc
            if loop := self._headers.get(pc):
                trips[loop] = trips[loop] + 1 if previous in loop.places else 1
                way.trips[loop] = max(way.trips[loop], trips[loop])
                if trips[loop] > most_trips:
                    return way
            previous, wave.pc, way.steps = pc, pc + 1, way.steps + 1
            way.stored += pc in self._stores_lds
            if pc not in self._skipped:
                wave.in_flight.registers = 0  # the waits are skipped
                try:
                    program.decode(pc, wave.operand_mode).run(wave)
                except Fault:
                    return way
        way.has_ended = wave.has_ended
        return way
