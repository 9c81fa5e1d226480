"""Wait counters: which one an instruction bumps, and what a wait instruction asks of each."""

import enum
import re

import attrs

from wavepass.targets.classes import Unit


class Counter(enum.IntEnum):
    """A counter that one unit has to itself equals that `Unit`, so either names it."""

    VA_VDST = Unit.VALU.value
    """Vector instructions whose results are not yet written."""
    DS = Unit.LDS.value
    KM = Unit.SCALAR_MEMORY.value
    LOAD = Unit.LOAD.value
    STORE = Unit.STORE.value
    TENSOR = Unit.TENSOR.value
    ASYNC = Unit.ASYNC.value
    VM = enum.auto()
    """Before gfx12: loads, and before gfx10 stores too."""
    LGKM = enum.auto()
    """Before gfx12: LDS and scalar memory together."""


Waits = list[tuple[Counter, int]]
"""Counters, each with how many operations may stay outstanding."""

_NAMES = {counter.name.lower(): counter for counter in Counter} | {"vs": Counter.STORE}
_NAMED_COUNT = re.compile(r"(vm|lgkm)cnt(?:_sat)?\s*\(\s*(\d{1,3})\s*\)|(va_vdst)\((\d{1,2})\)")
_VA_VDST_SHIFT, _NO_VA_VDST_WAIT = 12, 15


@attrs.frozen(kw_only=True)
class Counters:
    """A family's counters. The defaults are gfx12's, where each unit has its own."""

    shared: tuple[tuple[Unit, Counter], ...] = ()
    fields: tuple[tuple[Counter, int], ...] = ()
    """The bits that each counter has in the immediate of `s_waitcnt`, as a mask."""

    @property
    def all(self) -> set[Counter]:
        """The memory counters that the family has."""
        return {counter for unit in Unit if unit.is_memory and (counter := self.of(unit))}

    def of(self, unit: Unit) -> Counter | None:
        if unit.is_memory:
            return dict(self.shared).get(unit) or Counter(unit)
        return Counter.VA_VDST if unit.is_vector else None

    def waits(self, mnemonic: str, value: int | None, text: str = "") -> Waits:
        """What a wait asks for, given its immediate, or its operands' text if that names the counters."""
        names = re.findall(r"_([a-z]+?)cnt", mnemonic.removeprefix("s_waitcnt").removeprefix("s_wait"))
        if value is None:
            named = (filter(None, groups) for groups in _NAMED_COUNT.findall(text))
            return [(_NAMES[name], int(count)) for name, count in named]
        if mnemonic == "s_waitcnt":
            return [(counter, _field(value, mask)) for counter, mask in self.fields if value & mask != mask]
        if mnemonic in ("s_wait_alu", "s_waitcnt_depctr"):
            outstanding = value >> _VA_VDST_SHIFT & _NO_VA_VDST_WAIT
            return [] if outstanding == _NO_VA_VDST_WAIT else [(Counter.VA_VDST, outstanding)]
        if mnemonic == "s_wait_idle":
            return [(counter, 0) for counter in Counter]
        counts = (value >> 8 & 0xFF, value & 0xFF) if len(names) == 2 else (value & 0xFFFF,)
        return [(_NAMES[name], count) for name, count in zip(names, counts, strict=False) if name in _NAMES]


def _field(value: int, mask: int) -> int:
    """The bits of `value` under `mask`, closed up: gfx9 keeps `vmcnt` in two pieces."""
    positions = [bit for bit in range(mask.bit_length()) if mask >> bit & 1]
    return sum((value >> bit & 1) << place for place, bit in enumerate(positions))
