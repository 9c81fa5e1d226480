"""Choosing sizes, and a workgroup, with which a kernel goes round given loops a given number of times."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from itertools import islice

import attrs

from wavepass_emulator.validation.inputs import Inputs
from wavepass_emulator.validation.loops import Loop
from wavepass_emulator.validation.parameters import Role
from wavepass_emulator.validation.probe import Probe, Way

# A few for counts of trips, and then odd multiples of 16, which leave a tile's last trip partly masked.
_SIZES = (1, 2, 3, 4, 5, 8, 16, 48, 80, 112, 144, 208, 272, 336, 400, 528, 688, 912, 1168, 1424, 1808, 2320, 4112, 8208)
# A causal loop grows with the workgroup's number, which a kernel may first divide among heads.
_WORKGROUPS = ((0, 0, 0), (2, 0, 0), (0, 2, 0), (0, 0, 2), (2, 2, 2), (1, 1, 1), (5, 5, 5), (70, 0, 0), (600, 0, 0))
_USUAL_TRIPS, _MOST_TRIPS = 24, 512
"""A loop that passes the first has most likely been given too large a size. But its count may be fixed."""
_SPARE_TRIPS = 3
_MOST_PROBES = 48

Goals = Mapping[Loop, int]


class Search:
    def __init__(self, probe: Probe, start: Inputs) -> None:
        self._probe, self._start = probe, start
        self._most_trips = _USUAL_TRIPS
        self._ways: dict[Inputs, Way] = {}

    def way(self, inputs: Inputs) -> Way:
        if inputs not in self._ways:
            self._ways[inputs] = self._probe.follow(inputs, self._most_trips)
        return self._ways[inputs]

    def at_least(self, goals: Goals) -> Inputs:
        """The inputs that come closest to these trips. All sizes grow together, and then change one at a time."""
        limit = len(self._ways) + _MOST_PROBES
        self._scale(self._start, goals)
        if not any(way.has_ended for way in self._ways.values()) and self._most_trips < _MOST_TRIPS:
            self._most_trips, self._ways = _MOST_TRIPS, {}
            self._scale(self._start, goals)
        best, previous = self._best(goals), None
        while best != previous:
            for move in range(len(list(self._neighbours(best)))):
                if self._is_met(leader := self._best(goals), goals) or len(self._ways) >= limit:
                    return leader
                self.way(next(islice(self._neighbours(leader), move, None)))
            best, previous = self._best(goals), best
        return best

    def one_trip(self, long: Inputs, loops: list[Loop]) -> Inputs | None:
        """Smaller inputs, with which a loop is left after its first trip. A peeled loop has another exit for that."""
        loops = [loop for loop in loops if self.way(long).trips[loop] > 1]

        def shrunk(size: int) -> Inputs:
            return attrs.evolve(long, sizes=tuple(min(size, each) for each in long.sizes))

        def is_round_again(size: int) -> bool:
            return all(self.way(shrunk(size)).trips[loop] > 1 for loop in loops)

        sizes = [size for size in _SIZES if size <= max(long.sizes, default=0)]
        index = bisect_left(sizes, True, key=is_round_again) - 1
        way = self.way(shrunk(sizes[index])) if loops and index >= 0 else Way()
        return shrunk(sizes[index]) if way.has_ended and any(way.trips[loop] == 1 for loop in loops) else None

    def with_roles_found(self, inputs: Inputs) -> Inputs:
        """Where no IR tells: what changes neither the way nor an address is data."""
        for index, parameter in enumerate(inputs.parameters):
            if parameter.is_array:
                data, apart = inputs.with_role(index, Role.DATA), inputs.with_role(index, Role.INDICES, "i32")
            elif parameter.size > 1:
                data = inputs.with_role(index, Role.FLOAT, f"f{8 * parameter.size}")
                apart = inputs.with_role(index, Role.STRIDE)
            else:
                continue
            way = self.way(inputs)
            if self.way(data) == way:
                inputs = data
            elif attrs.evolve(self.way(apart), addresses=way.addresses) == way:
                inputs = apart
        return inputs

    def _scale(self, inputs: Inputs, goals: Goals) -> None:
        """Probe for the least size that, given to all, is enough for some loop."""

        def is_enough(size: int) -> bool:
            way = self.way(inputs.with_size(size))
            reached = [way.trips[loop] >= trips for loop, trips in goals.items() if trips > 1]
            return not way.has_ended or (bool(way.stored) and (any(reached) if reached else size > _SIZES[12]))

        bisect_left(_SIZES, True, key=is_enough)

    def _neighbours(self, inputs: Inputs) -> Iterator[Inputs]:
        for workgroup in _WORKGROUPS:
            yield attrs.evolve(inputs, workgroup=workgroup)
        for change in (+3, -3):
            yield inputs.with_size(_step(max(inputs.sizes, default=1), change))
        for index in inputs.variables:
            yield inputs.with_size(_step(inputs.sizes[index], +4), index)
            if inputs.parameters[index].role is Role.LENGTHS:
                yield attrs.evolve(inputs, from_zero=inputs.from_zero ^ {index})
        for index in inputs.variables:
            yield inputs.with_size(1, index)
        for index in inputs.variables:
            yield inputs.with_size(_step(inputs.sizes[index], -4), index)
            yield inputs.with_size(0, index)

    def _best(self, goals: Goals) -> Inputs:
        def score(probed: tuple[Inputs, Way]) -> tuple[float, ...]:
            way = probed[1]
            progress = sum(len(loop.code) * min(way.trips[loop] / trips, 1) ** 0.5 for loop, trips in goals.items())
            # Of equals, the shorter is better, unless that is because most of its lanes are masked.
            return way.has_ended, way.stored > 0, round(progress), way.stored**0.5 / (way.steps + 1)

        return max(self._ways.items(), key=score)[0]

    def _is_met(self, inputs: Inputs, goals: Goals) -> bool:
        way = self.way(inputs)
        is_round = all(way.trips[loop] >= trips for loop, trips in goals.items())
        is_short = all(way.trips[loop] <= trips + _SPARE_TRIPS for loop, trips in goals.items())
        return way.has_ended and way.stored > 0 and is_round and is_short


def _step(size: int, change: int) -> int:
    return _SIZES[min(max(bisect_left(_SIZES, size) + change, 0), len(_SIZES) - 1)]
