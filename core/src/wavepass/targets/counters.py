"""Wait counters: which one an instruction bumps, and where each has its count in a wait's immediate."""

import enum
from collections.abc import Mapping

import attrs

from wavepass.targets.classes import Unit


class Counter(enum.IntEnum):
    VA_VDST = enum.auto()
    """Vector instructions whose results are not yet written."""
    DS = enum.auto()
    KM = enum.auto()
    LOAD = enum.auto()
    STORE = enum.auto()
    TENSOR = enum.auto()
    ASYNC = enum.auto()
    VM = enum.auto()
    """Before gfx12: loads, and before gfx10 stores too."""
    LGKM = enum.auto()
    """Before gfx12: LDS and scalar memory together."""


Waits = list[tuple[Counter, int]]
"""Counters, each with how many operations may stay outstanding."""
Layout = Mapping[str, int]
"""The bits of an immediate that each counter has, by its name in assembly. All ones ask for no wait."""

_OWN_COUNTERS = {Unit.LDS: Counter.DS, Unit.SCALAR_MEMORY: Counter.KM}
_NAMES = {f"{each.name.lower()}cnt": each for each in Counter} | {"va_vdst": Counter.VA_VDST, "vscnt": Counter.STORE}
_ALU = {"va_vdst": 0xF000, "va_sdst": 0x0E00, "vm_vsrc": 0x001C, "va_vcc": 0x0002, "sa_sdst": 0x0001}
_SINGLE = dict.fromkeys(("load", "store", "sample", "ds", "async", "tensor", "x"), 0x3F) | {"bvh": 0x7, "km": 0x1F}
_LAYOUTS: dict[str, Layout] = {
    **{f"s_wait_{name}cnt": {f"{name}cnt": mask} for name, mask in _SINGLE.items()},
    **{f"s_wait_{name}cnt_dscnt": {f"{name}cnt": 0x3F00, "dscnt": 0x3F} for name in ("load", "store")},
    **dict.fromkeys(("s_wait_alu", "s_waitcnt_depctr"), _ALU),
    **{f"s_waitcnt_{name}": {name: 0x3F} for name in ("vmcnt", "lgkmcnt", "vscnt")},
}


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

    @property
    def layouts(self) -> dict[str, Layout]:
        """For each wait instruction."""
        return {"s_waitcnt": {f"{counter.name.lower()}cnt": mask for counter, mask in self.fields}} | _LAYOUTS

    def of(self, unit: Unit) -> Counter | None:
        if unit.is_memory:
            return dict(self.shared).get(unit) or _OWN_COUNTERS.get(unit) or Counter[unit.name]
        return Counter.VA_VDST if unit.is_vector else None

    def counts(self, mnemonic: str, immediate: int) -> dict[str, int]:
        """How many operations a wait lets stay on each counter, by name."""
        if mnemonic == "s_wait_idle":
            return {name: 0 for layout in self.layouts.values() for name in layout}
        layout = self.layouts.get(mnemonic, {})
        return {name: _field(immediate, mask) for name, mask in layout.items() if immediate & mask != mask}

    def waits(self, mnemonic: str, immediate: int) -> Waits:
        return modelled_waits(self.counts(mnemonic, immediate))


def modelled_waits(counts: Mapping[str, int]) -> Waits:
    """Those on counters that the timing model has."""
    return [(_NAMES[name], count) for name, count in counts.items() if name in _NAMES]


def _field(value: int, mask: int) -> int:
    """The bits of `value` under `mask`, closed up: gfx9 keeps `vmcnt` in two pieces."""
    positions = [bit for bit in range(mask.bit_length()) if mask >> bit & 1]
    return sum((value >> bit & 1) << place for place, bit in enumerate(positions))
