"""What an instruction reads, writes and orders."""

from functools import lru_cache

import attrs

from wavepass.targets import Memory, Ordering

Lanes = dict[str, int]
"""Masks by register name. A bit stands for 16 bits of the register, so a 32-bit register is `0b11`."""


@lru_cache(maxsize=1 << 10)
def words_of(lanes: int) -> tuple[int, ...]:
    """The numbers of the 32-bit words that a mask touches."""
    return tuple(word for word in range((lanes.bit_length() + 1) // 2) if lanes >> 2 * word & 0b11)


@attrs.define(eq=False)
class Effects:
    reads: Lanes = attrs.Factory(dict)
    writes: Lanes = attrs.Factory(dict)
    discards: Lanes = attrs.Factory(dict)
    """The other lanes of a register that it defines in part with `undef`."""
    clobbers: set[str] = attrs.Factory(set)
    """The registers of `writes` whose new value is marked dead."""
    ordering: Ordering = Ordering.REGISTERS
    memory: Memory = Memory.NONE
    """What it accesses or orders."""
    reason: str = ""
    """Why it is a wall: `unknown-opcode`, `inline-asm`, `bundle`, `sched-barrier`, `priority`, `terminator`,
    `writes-exec` or, in assembly, `side-effects`."""
