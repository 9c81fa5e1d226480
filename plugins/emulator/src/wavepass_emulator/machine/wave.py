"""A wave's registers."""

from functools import lru_cache
from typing import TYPE_CHECKING, Literal

import numpy as np

from wavepass.targets import Counters
from wavepass_emulator.errors import Race
from wavepass_emulator.machine.counters import Access, InFlight, Queue
from wavepass_emulator.machine.interlocks import Interlocks
from wavepass_emulator.machine.memory import Scratch
from wavepass_emulator.machine.numbers import POISON, Array
from wavepass_emulator.machine.poison import RegisterPoison
from wavepass_emulator.machine.registers import EXEC, FIRST_VGPR, SCALARS

if TYPE_CHECKING:
    from wavepass_emulator.machine.workgroup import Barrier, Workgroup

EVERY_LANE = -1


class Wave:
    def __init__(self, group: "Workgroup", index: int, lanes: int, vgprs: int, scratch: int, counters: Counters):
        self.group, self.index, self.lanes = group, index, lanes
        self.s = [POISON] * FIRST_VGPR
        self.v: Array = np.full((vgprs, lanes), POISON, np.uint32)
        self.poison = RegisterPoison(vgprs, lanes)
        self.is_on_trial = False
        """The instruction in hand is being tried with other values for its poison, and counts for nothing."""
        self.first_agpr = vgprs
        self.scc = 1
        self.mode = 0
        self.schedule_mode = 0
        self.operand_mode = 0
        """What changes how instructions decode: `s_set_vgpr_msb` in the low byte, and the modes of `indexing`."""
        self.scratch = Scratch(lanes, scratch)
        self.in_flight = InFlight(counters)
        self.interlocks = Interlocks()
        self.pc = 0
        self.line = 0
        """That of the instruction in hand."""
        self.steps = 0
        self.barrier: Barrier | None = None
        """Where it waits."""
        self.barriers_passed = 0
        self.has_synchronised = False
        """Since the workgroup's last barrier, by other means than that barrier."""
        self.has_ended = False
        self._full = (1 << lanes) - 1

    def __str__(self) -> str:
        return f"wave {self.index} of {self.group}"

    @property
    def exec(self) -> int:
        return (self.s[EXEC] | self.s[EXEC + 1] << 32) & self._full

    @property
    def scratch_offset(self) -> int:
        """Where its scratch starts in its workgroup's."""
        return self.index * self.lanes * self.scratch.size

    @property
    def active(self) -> Array:
        return lanes_of(self.exec, self.lanes)

    @property
    def where(self) -> Array | Literal[True]:
        """`active`, in the form that makes `np.copyto` fastest."""
        mask = self.exec
        return True if mask == self._full else lanes_of(mask, self.lanes)

    def issue(self, queue: Queue, registers: int = 0) -> None:
        """Count a memory access, which writes `registers`. Until a wait ends it, nothing else may touch them."""
        if self.is_on_trial:
            return
        is_scalar = queue is Queue.SCALAR
        if registers & self.in_flight.registers:
            self.require_landed(registers, "overwrites", None if is_scalar else queue)
        self.in_flight.issue(queue, Access(registers, EVERY_LANE if is_scalar else self.exec, self.line))

    def require_landed(self, registers: int, verb: str, but: Queue | None = None) -> None:
        is_scalar = registers % (1 << FIRST_VGPR)
        if load := self.in_flight.writing(registers, EVERY_LANE if is_scalar else self.exec, but):
            name = self.name_of(load.registers & registers)
            raise Race(f"{verb} {name} before a wait for the load at line {load.line}")

    def object_to(self, kind: str, cause: str) -> None:
        """The kernel's results are undefined. It runs on, as a race that has yet to show may be the true cause."""
        self.group.cluster.undefined.setdefault(kind, (self.line, f"{self}: {cause}"))

    def origin_of(self, register: int) -> str:
        """Where the poison in a register came from."""
        return self.poison.origins.get(register) or (
            f"{self.name_of(1 << register)}, which line {self.line} reads before anything writes it"
        )

    def name_of(self, registers: int) -> str:
        """The first of a set of registers."""
        number = (registers & -registers).bit_length() - 1
        if number < FIRST_VGPR:
            return next((name for name, each in SCALARS.items() if each == number), "scc")
        agpr = number - FIRST_VGPR - self.first_agpr
        return f"a{agpr}" if agpr >= 0 else f"v{number - FIRST_VGPR}"


@lru_cache(maxsize=256)
def lanes_of(mask: int, lanes: int) -> Array:
    return np.unpackbits(np.array([mask], "<u8").view(np.uint8), count=lanes, bitorder="little").view(bool)


def mask_of(lanes: Array) -> int:
    return int.from_bytes(np.packbits(lanes, bitorder="little").tobytes(), "little")
