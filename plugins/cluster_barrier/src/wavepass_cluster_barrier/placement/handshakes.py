"""A planned handshake, and the code it becomes.

s_cmp_eq_u32 s[sgprWaveIdx], 0            the gate: one wave of the workgroup signals
s_cbranch_scc0 label_skipCBPreSignal_0
s_barrier_signal -3
label_skipCBPreSignal_0:
...                                       work that hides the wait
s_barrier_wait -3                         every wave waits
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Literal

import attrs

from wavepass.asm import Block, Module, Point
from wavepass.targets import Unit
from wavepass_cluster_barrier.placement.layout import Layout

SKIP_LABEL = "label_skipCBPreSignal_"
_EXIT_LABEL = "label_skipCBWait_"
_COMMENT_COLUMN = 50
_OPPOSITES = (("scc0", "scc1"), ("vccz", "vccnz"), ("execz", "execnz"))
OPPOSITE_BRANCHES = {f"s_cbranch_{a}": f"s_cbranch_{b}" for pair in _OPPOSITES for a, b in (pair, pair[::-1])}

Rule = Literal[1, 3, 4, "section"]
"""1 is the opening signal with the wait of rule 2."""
Line = tuple[str, str]
"""Code and its comment."""


@attrs.frozen
class Exit:
    point: Point
    target: Block
    if_taken: str | None = None
    """The opcode of the branch below, where the wait is only for the way that it takes."""


@attrs.frozen
class Carry:
    """Where the first trip's signal goes, and the waits for the last trip's."""

    entries: tuple[Point, ...] = ()
    exits: tuple[Exit, ...] = ()


@attrs.frozen(cache_hash=True)
class Handshake:
    rule: Rule
    line: int
    """Of the trigger or tensor load that it is for."""
    signal: Point
    wait: Point
    loop: str | None = None
    signal_cycle: int | None = None
    """Below 0 in the trip before."""
    wait_cycle: int | None = None
    trip_cycles: int | None = None
    carry: Carry = Carry()
    within_trip: "Handshake | None" = None
    """What a carried handshake falls back on."""
    hides_branch: bool = False
    """The gate's branch goes one instruction below its compare."""
    syncs_before_signal: bool = False
    syncs_after_wait: bool = False
    synced_entries: frozenset[Point] = frozenset()


@attrs.frozen
class Refusal:
    rule: Rule
    line: int
    reason: str
    loop: str | None = None


class Writer:
    def __init__(self, layout: Layout, module: Module) -> None:
        self._layout, self._module = layout, module
        self._labels: dict[tuple[str, Point], str] = {}

    def code(self, handshake: Handshake, *, trusts_wave_index: bool) -> Iterator[tuple[Point, str]]:
        point, is_section = handshake.signal, handshake.rule == "section"
        compare, branch = self._gate(point, is_section, trusts_wave_index)
        if handshake.syncs_before_signal:
            why = "workgroup barrier wait" if is_section else "sync workgroup before cluster signal"
            compare = [*_workgroup_barrier(why), *compare]
        if handshake.rule == 1:
            skip = self._label(f"{SKIP_LABEL}LCL_", point)
            test = ("s_cmp_eq_u32 s[sgprLoopCounterL], 0", "gate: only signal when LoopCounterL != 0")
            compare = [test, (f"s_cbranch_scc1 {skip}", "skip cluster barrier when LoopCounterL == 0"), *compare]
            branch.append((f"{skip}:", ""))
        wait = [("s_barrier_wait -3", "cluster barrier wait" if handshake.rule in (3, 4) else "cluster_barrier wait")]
        if handshake.syncs_after_wait:
            wait += _workgroup_barrier("sync workgroup after cluster wait")
        below = Point(point.block, point.index + handshake.hides_branch)
        for place, lines in ((point, compare), (below, branch), (handshake.wait, wait)):
            yield place, _spell(lines, place)
        yield from self._edge_code(handshake, trusts_wave_index)

    def _edge_code(self, handshake: Handshake, trusts_wave_index: bool) -> Iterator[tuple[Point, str]]:
        for point in handshake.carry.entries:
            sync = _workgroup_barrier("sync workgroup before cluster signal") * (point in handshake.synced_entries)
            compare, branch = self._gate(point, False, trusts_wave_index)
            yield point, _spell([*sync, *compare, *branch], point)
        for way in handshake.carry.exits:
            lines = [("s_barrier_wait -3", "drain loop-carried cluster signal")]
            if way.if_taken:
                stay = self._label(_EXIT_LABEL, way.point)
                lines = [(f"{OPPOSITE_BRANCHES[way.if_taken]} {stay}", "staying in the loop"), *lines, (f"{stay}:", "")]
            yield way.point, _spell(lines, way.point)

    def _gate(self, point: Point, is_section: bool, trusts_wave_index: bool) -> tuple[list[Line], list[Line]]:
        asks = "wave 0?" if is_section else "Check for waveID 0"
        skips = "only wave 0 signals the cluster" if is_section else "Execute cluster barrier signal for waveID 0"
        register, first_bit, width = self._layout.workgroup.wave_index
        field, branch = f"{register}, {width << 16 | first_bit:#x}", "s_cbranch_scc0"
        if trusts_wave_index and names_wave_index(point):
            compare = [("s_cmp_eq_u32 s[sgprWaveIdx], 0", asks)]
        elif spare := next((name for name in self._spares if not self._layout.liveness.is_live(name, point)), None):
            compare = [(f"s_bfe_u32 {spare}, {field}", "wave index"), (f"s_cmp_eq_u32 {spare}, 0", asks)]
        else:  # the extraction itself sets SCC when its result is not zero
            compare, branch = [(f"s_bfe_u32 null, {field}", asks)], "s_cbranch_scc1"
        skip = self._label(SKIP_LABEL, point)
        alignment = [(".align 16", "")] if is_section else []
        signal = ("s_barrier_signal -3", "cluster_barrier signal")
        return compare, [(f"{branch} {skip}", skips), signal, *alignment, (f"{skip}:", "")]

    def _label(self, prefix: str, point: Point) -> str:
        if (prefix, point) not in self._labels:
            self._labels[prefix, point] = self._module.fresh_label(prefix)
        return self._labels[prefix, point]

    @cached_property
    def _spares(self) -> list[str]:
        """SGPRs that the kernel owns and only the scalar ALU touches: others may be dead with an access in flight."""
        shared, owned = set[str](), set[str]()
        for instruction in self._layout.function.instructions:
            if instruction.encodings:  # it may read any
                return []
            (owned if instruction.unit is Unit.SALU else shared).update(instruction.reads, instruction.writes)
        declared = self._layout.function.kernel.sgprs or 0
        numbers = range(self._layout.workgroup.target.addressable_sgprs)
        names = (f"s{number}" for number in reversed(numbers) if number < declared or f"s{number}" in owned)
        return [name for name in names if name not in shared]


def names_wave_index(point: Point) -> bool:
    return point.neighbour is not None and point.neighbour.symbols.evaluate("sgprWaveIdx") is not None


def _workgroup_barrier(why: str) -> list[Line]:
    return [("s_barrier_signal -1", ""), ("s_barrier_wait -1", why)]


def _spell(lines: list[Line], point: Point) -> str:
    """In the style of the code around: LLVM indents with a tab and comments with a semicolon."""
    is_llvm = point.neighbour is not None and point.neighbour.text.startswith("\t")
    indent, marker = ("\t", ";") if is_llvm else ("", "//")
    spelt = (f"{code:<{_COMMENT_COLUMN}} {marker} {comment}" if comment else code for code, comment in lines)
    return "".join(f"{line}\n" if line.endswith(":") else f"{indent}{line}\n" for line in spelt)
