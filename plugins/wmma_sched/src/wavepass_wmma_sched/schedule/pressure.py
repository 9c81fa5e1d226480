"""Counting live VGPRs while a region is scheduled."""

from collections.abc import Sequence

from wavepass_wmma_sched.graph import ENTRY, Graph, Value
from wavepass_wmma_sched.schedule.stages import StagedGraph


class LiveRanges:
    """A region's values, cut at the back edge into ranges that start and end within one trip."""

    def __init__(self, staged: StagedGraph[Graph], values: Sequence[Value] | None = None) -> None:
        self.graph = graph = staged.graph
        stage = staged.stage
        self.sizes: list[int] = []
        self.readers: list[list[int]] = []
        self.read_by: list[list[int]] = [[] for _ in range(graph.size)]
        self.defined = [0] * graph.size
        self.at_entry = 0
        for value in graph.values if values is None else values:
            size, shift = len(value.words), stage[value.definition]
            this_trip = [node for node, trips in value.uses if trips + stage[node] - shift == 0]
            next_trip = [node for node, trips in value.uses if trips + stage[node] - shift > 0]
            if this_trip or next_trip:
                if value.definition != ENTRY:
                    self.defined[value.definition] += size
                if next_trip or value.definition == ENTRY:
                    self.at_entry += size
                readers = list(dict.fromkeys(next_trip or this_trip))
                for node in readers:
                    self.read_by[node].append(len(self.sizes))
                self.sizes.append(size)
                self.readers.append(readers)

    def profile(self, order: Sequence[int]) -> list[int]:
        """The VGPRs that are live after each node, the resident ones aside."""
        counter, live = LiveCounter(self), []
        for node in order:
            counter.take(node)
            live.append(counter.live)
        return live


class LiveCounter:
    def __init__(self, ranges: LiveRanges) -> None:
        self.ranges = ranges
        self.live = ranges.at_entry
        self.growth = list(ranges.defined)
        """By how much each node would change `live` if it came next."""
        self.taken = [False] * len(self.growth)
        self.cheaper: list[int] = []
        """Nodes whose growth has fallen since the caller last emptied this."""
        self._unread = [len(readers) for readers in ranges.readers]
        for size, readers in zip(ranges.sizes, ranges.readers, strict=True):
            if len(readers) == 1:
                self.growth[readers[0]] -= size

    def take(self, node: int) -> list[int]:
        """Account for `node`, and return the ranges it ends."""
        self.live += self.growth[node]
        self.taken[node] = True
        ended = []
        for index in self.ranges.read_by[node]:
            self._unread[index] -= 1
            if self._unread[index] == 0:
                ended.append(index)
            elif self._unread[index] == 1:
                last = next(reader for reader in self.ranges.readers[index] if not self.taken[reader])
                self.growth[last] -= self.ranges.sizes[index]
                self.cheaper.append(last)
        return ended
