"""Orders of a region's WMMAs that are worth trying. Each respects every dependence, accumulation included."""

from collections.abc import Callable
from heapq import heapify, heappop, heappush
from itertools import chain

from wavepass_wmma_sched.graph import Graph

_Key = Callable[[int], tuple[int, ...]]


def wmma_orders(graph: Graph) -> list[tuple[int, ...]]:
    """Triton finishes one accumulator at a time, which keeps every fragment live. Most of these go K step by K step."""
    phase, step = _depths(graph)
    rows, columns = (_operand_ranks(graph, side, phase, step) for side in (0, 1))

    def in_bands(major: dict[int, int], minor: dict[int, int], band: int = 1) -> _Key:
        return lambda node: (phase[node], step[node], major[node] // band, minor[node], major[node])

    keys: list[_Key] = [
        in_bands(rows, columns),
        in_bands(columns, rows),
        in_bands(rows, columns, 2),
        in_bands(columns, rows, 2),
        lambda node: (phase[node], step[node], max(rows[node], columns[node]), rows[node] + columns[node]),
        lambda node: (phase[node], rows[node], step[node], columns[node]),
        lambda node: (phase[node], columns[node], step[node], rows[node]),
        lambda node: (0,),
    ]
    return list(dict.fromkeys(_sorted(graph, key) for key in keys))


def chain_orders(graph: Graph) -> list[tuple[int, ...]]:
    """These finish one accumulator at a time, a block of the tile after another, so its fragments retire together."""
    phase, step = _depths(graph)
    rows, columns = (_operand_ranks(graph, side, phase, step) for side in (0, 1))

    def in_blocks(major: dict[int, int], minor: dict[int, int]) -> _Key:
        height, width = ((max(each.values()) + 2) // 2 for each in (major, minor))
        return lambda node: (
            phase[node],
            major[node] // height,
            minor[node] // width,
            minor[node],
            major[node],
            step[node],
        )

    keys: list[_Key] = [in_blocks(rows, columns), in_blocks(columns, rows), lambda node: (0,)]
    return [_sorted(graph, key) for key in keys]


def has_phases(graph: Graph) -> bool:
    """Whether some matrix instructions take the products of others, as attention's do."""
    phase, _ = _depths(graph)
    return any(phase[node] for node in graph.wmmas)


def _depths(graph: Graph) -> tuple[list[int], list[int]]:
    """For each WMMA, how many products feed its matrices, and how many accumulate into its result before it."""
    matrix = set(graph.wmmas)
    phase, step = [0] * graph.size, [0] * graph.size
    for source, target in reversed(graph.data_flow):
        if source in matrix and target in matrix:
            step[target] = max(step[target], step[source] + 1)
        phase[target] = max(phase[target], phase[source] + (source in matrix and target not in matrix))
    return phase, step


def _operand_ranks(graph: Graph, side: int, phase: list[int], step: list[int]) -> dict[int, int]:
    """Number the A or B fragments of each K step in order of first use."""
    seen: dict[tuple[int, int], dict[object, int]] = {}
    ranks = {}
    for node in graph.wmmas:
        fragment = tuple(graph.matrices[node][side : side + 1])
        fragments = seen.setdefault((phase[node], step[node]), {})
        ranks[node] = fragments.setdefault(fragment, len(fragments))
    return ranks


def _sorted(graph: Graph, key: _Key) -> tuple[int, ...]:
    """The topological order that follows `key` as far as it can."""
    matrix = set(graph.wmmas)
    waiting = [0] * graph.size
    for target in chain.from_iterable(graph.followers):
        waiting[target] += 1

    def entry(node: int) -> tuple[tuple[int, ...], int]:
        return (key(node) if node in matrix else (-1,)), node

    ready = [entry(node) for node, count in enumerate(waiting) if not count]
    heapify(ready)
    order = []
    while ready:
        order.append(node := heappop(ready)[1])
        for target in graph.followers[node]:
            waiting[target] -= 1
            if not waiting[target]:
                heappush(ready, entry(target))
    return tuple(node for node in order if node in matrix)
