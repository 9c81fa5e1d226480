"""Registers and their lanes.

A lane is 16 bits of a register, the finest part that a subregister names. A set of lanes is a bit mask, lowest
lane first, so `sub1` is `0b1100`.
"""

import re
from functools import lru_cache
from typing import Literal

from wavepass.mir.instruction import Operand
from wavepass.mir.nodes import Function

_WIDEST = 1024
_TABLE_ROW = re.compile(r"id: *(\d+),\s*class: *(\w+)")
_MENTION = re.compile(r"(%[\w-]+)(?:\.\w+)?:(\w+)")
_NUMBERED = re.compile(r"[sva]gpr\d+|ttmp\d+")


class Registers:
    """The classes of a function's virtual registers, and new names for them."""

    def __init__(self, function: Function) -> None:
        self.classes: dict[str, str] = {f"%{number}": kind for number, kind in _TABLE_ROW.findall(function.header)}
        for block in function.blocks:
            self.classes.update(_MENTION.findall("".join([each.text for each in block.instructions])))
        self._next = 1 + max((int(name[1:]) for name in self.classes if name[1:].isdigit()), default=-1)

    def bank(self, register: str) -> Literal["vector", "scalar", "unknown"]:
        return _bank(self.classes.get(register, register[1:] if register.startswith("$") else ""))

    def words(self, register: str) -> int:
        """How many 32-bit registers a virtual register takes."""
        return (self.all_lanes(register).bit_length() + 1) // 2

    def all_lanes(self, register: str) -> int:
        return _lanes_of_class(self.classes.get(register, ""))

    def lanes(self, operand: Operand) -> tuple[tuple[str, int], ...]:
        """What a register operand covers. A physical tuple is split into its 32-bit registers."""
        if not operand.is_virtual:
            return physical_lanes(operand.register)
        everything = self.all_lanes(operand.register)
        return ((operand.register, _lanes_of_subregister(operand.subregister) & everything or everything),)

    def new(self, like: str) -> str:
        """A fresh virtual register of the same class as `like`."""
        return self.new_of_class(self.classes[like])

    def new_of_class(self, register_class: str) -> str:
        """A fresh virtual register, such as a `vgpr_32`."""
        name, self._next = f"%{self._next}", self._next + 1
        self.classes[name] = register_class
        return name


@lru_cache(maxsize=1 << 12)
def physical_lanes(register: str) -> tuple[tuple[str, int], ...]:
    if parts := _NUMBERED.findall(register):
        return tuple((f"${part}", _lanes_of_subregister(register[-4:]) or 0b11) for part in parts)
    whole, _, half = register.rpartition("_")
    return ((whole, 0b11 if half == "lo" else 0b1100),) if half in ("lo", "hi") else ((register, 0b1111),)


@lru_cache(maxsize=1 << 12)
def _lanes_of_class(register_class: str) -> int:
    bits = re.search(r"_(\d{1,4})(?:_|$)", register_class)
    return (1 << max(1, min(int(bits[1]) if bits else _WIDEST, _WIDEST) // 16)) - 1


@lru_cache(maxsize=1 << 12)
def _lanes_of_subregister(name: str) -> int:
    """0 for no subregister, or one that is not understood."""
    half = 0b01 if name.endswith("lo16") else 0b10 if name.endswith("hi16") else 0b11
    words = {int(word) for word in re.findall(r"sub(\d\d?)", name)} or ({0} if half != 0b11 else set())
    return sum(half << 2 * word for word in words)


@lru_cache(maxsize=1 << 12)
def _bank(name: str) -> Literal["vector", "scalar", "unknown"]:
    if name.startswith(("vgpr", "vreg", "agpr", "areg", "av_")):
        return "vector"
    return "scalar" if name.startswith(("s", "ccr_sgpr", "ttmp", "vcc", "exec", "m0", "mode")) else "unknown"
