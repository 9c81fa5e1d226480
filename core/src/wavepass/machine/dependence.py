"""The dependence graph of straight-line code. Any order that respects its edges computes the same values.

One repair may be needed afterwards. Definitions that fill one register piece by piece, with no barrier between
them, are left free to swap, so the `undef` flag must move to whichever comes first: see `Instruction.with_undef`.
Stale `killed` flags must go too.
Edges that follow from others are mostly left out, which keeps the graph about linear in size.
"""

import enum
from collections.abc import Sequence
from typing import NamedTuple

import attrs

from wavepass.machine.effects import Effects
from wavepass.targets import Memory, Ordering


class DependenceKind(enum.Enum):
    DATA = "data"
    ANTI = "anti"
    OUTPUT = "output"
    MEMORY = "memory"
    BARRIER = "barrier"
    WALL = "wall"


class Dependence(NamedTuple):
    """The instruction at index `source` must come first."""

    source: int
    kind: DependenceKind
    register: str = ""
    lanes: int = 0


_Access = tuple[int, int]
"""An instruction's index, and the lanes of its access that no later write has covered."""


@attrs.define
class _History:
    """The accesses to one register that a later instruction may have to follow."""

    writers: list[_Access] = attrs.Factory(list)
    readers: list[_Access] = attrs.Factory(list)
    unfilled: int = 0
    """Lanes that an `undef` definition discarded and nothing has written since."""
    before_undef: list[Dependence] = attrs.Factory(list)
    """What that definition had to follow. So must the others, since any of them may end up first."""
    undef_at: int = 0


def dependences(code: Sequence[Effects]) -> list[list[Dependence]]:
    """For each instruction, the earlier ones it must follow."""
    graph: list[list[Dependence]] = [[] for _ in code]
    _add_registers(code, graph)
    _add_scc(code, graph)
    _add_memory(code, graph)
    _add_walls(code, graph)
    return [list(dict.fromkeys(edges)) for edges in graph]


def _add_registers(code: Sequence[Effects], graph: list[list[Dependence]]) -> None:
    histories = {name: _History() for effects in code for name in effects.writes if name != "$scc"}
    last_barrier = -1
    for index, (effects, edges) in enumerate(zip(code, graph, strict=True)):
        if effects.ordering >= Ordering.BARRIER:
            last_barrier = index
        for name, lanes in effects.reads.items():
            if history := histories.get(name):
                edges += _overlapping(history.writers, lanes, DependenceKind.DATA, name)
                if lanes & history.unfilled:
                    edges.append(Dependence(history.undef_at, DependenceKind.OUTPUT, name))
                history.readers.append((index, lanes))
        for name, lanes in effects.writes.items():
            if history := histories.get(name):
                if lanes & history.unfilled and history.undef_at <= last_barrier:
                    edges.append(Dependence(history.undef_at, DependenceKind.OUTPUT, name))
                needed = _write(history, index, name, lanes, effects.discards.get(name, 0))
                edges += (edge for edge in needed if edge.source != index)


def _write(history: _History, index: int, name: str, lanes: int, discarded: int) -> list[Dependence]:
    covered = lanes | discarded
    edges = _overlapping(history.readers, covered, DependenceKind.ANTI, name)
    edges += _overlapping(history.writers, covered, DependenceKind.OUTPUT, name)
    if discarded:
        history.unfilled, history.before_undef, history.undef_at = discarded, edges, index
    elif lanes & history.unfilled:
        edges += history.before_undef
        history.unfilled &= ~lanes
    history.readers = [(at, mask & ~covered) for at, mask in history.readers if mask & ~covered]
    history.writers = [(at, mask & ~covered) for at, mask in history.writers if mask & ~covered]
    history.writers.append((index, lanes))
    return edges


def _overlapping(accesses: list[_Access], lanes: int, kind: DependenceKind, name: str) -> list[Dependence]:
    return [Dependence(at, kind, name, mask & lanes) for at, mask in accesses if mask & lanes]


def _add_scc(code: Sequence[Effects], graph: list[list[Dependence]]) -> None:
    """Most scalar instructions clobber SCC. They may swap freely, so long as none lands inside a live range."""
    live_range: list[int] = []
    clobbers: list[int] = []
    definition = None
    for index, (effects, edges) in enumerate(zip(code, graph, strict=True)):
        if "$scc" in effects.reads:
            if definition is not None:
                edges.append(Dependence(definition, DependenceKind.DATA, "$scc"))
            # Readers stay in order, so the last one stands for the range and keeps its `killed` flag.
            edges += (Dependence(at, DependenceKind.ANTI, "$scc") for at in (*live_range, *clobbers))
            live_range, clobbers = [index], []
        if "$scc" in effects.writes:
            edges += (Dependence(at, DependenceKind.ANTI, "$scc") for at in live_range if at != index)
            if "$scc" in effects.clobbers:
                clobbers.append(index)
            else:
                edges += (Dependence(at, DependenceKind.OUTPUT, "$scc") for at in clobbers)
                definition, live_range, clobbers = index, [index], []


def _add_memory(code: Sequence[Effects], graph: list[list[Dependence]]) -> None:
    """Addresses are not compared: two accesses to one kind of memory may overlap."""
    for space in (Memory.LDS, Memory.GLOBAL, Memory.PRIVATE):
        last_store: list[int] = []
        loads: list[int] = []
        for index, effects in enumerate(code):
            if effects.ordering is Ordering.REGISTERS or space not in effects.memory:
                continue
            is_barrier = effects.ordering >= Ordering.BARRIER
            for at in last_store if effects.ordering is Ordering.LOAD else last_store + loads:
                crosses = is_barrier or code[at].ordering >= Ordering.BARRIER
                graph[index].append(Dependence(at, DependenceKind.BARRIER if crosses else DependenceKind.MEMORY))
            if effects.ordering is Ordering.LOAD:
                loads.append(index)
            else:
                last_store, loads = [index], []


def _add_walls(code: Sequence[Effects], graph: list[list[Dependence]]) -> None:
    wall = None
    for index, effects in enumerate(code):
        if effects.ordering is Ordering.WALL:
            graph[index] += (Dependence(at, DependenceKind.WALL) for at in range(wall or 0, index))
            wall = index
        elif wall is not None:
            graph[index].append(Dependence(wall, DependenceKind.WALL))
