"""The timing simulator: all the waves that are resident on one SIMD, going round one loop.

The waves share the matrix pipe and the VALU, and where the timing has a `bandwidth` the LDS and the memory path too.
Of those that are ready, `s_setprio` decides which issues, and then age. The waves of a workgroup meet at its barriers.
"""

from collections.abc import Sequence

import attrs

from wavepass.machine.arbiter import Arbiter, Group
from wavepass.machine.links import linked
from wavepass.machine.operation import Operation
from wavepass.machine.stalls import Run
from wavepass.targets import Timing, Unit

TRIPS = (4, 12)
"""To warm up, and to measure. Where a queue is the limit, trips alternate with a period of two or three."""
FEW_TRIPS = (3, 6)
"""The same for a choice between builds, for which the user is waiting."""

_MATRIX, _LDS, _SCALAR_MEMORY = Unit.MATRIX, Unit.LDS, Unit.SCALAR_MEMORY


@attrs.frozen
class Residents:
    """The waves on a SIMD."""

    waves: int = 1
    together: int = 1
    """How many of them belong to one workgroup."""
    ping_pong: bool = False
    """The second half of each workgroup has passed one barrier more, so the halves run different phases."""


def simulate(
    code: Sequence[Operation],
    timing: Timing,
    residents: Residents | None = None,
    *,
    is_loop: bool = True,
    trips: tuple[int, int] = TRIPS,
) -> Run:
    """Run a loop's trip in its steady state. Code that is no loop is run once, by one wave."""
    if not is_loop:
        simd = Arbiter([Group(linked(code, is_loop=False), (0,))], timing, 1)
        simd.run(1)
        end, floor = simd.residents[0].wave.finished, floor_of([code], timing)
        return Run(float(max(end, floor)), _bound(code), floor, code, (0, end), simd.issues, [(0, len(code))])
    residents = residents or Residents()
    places = tuple(range(residents.together))
    half = (residents.together + 1) // 2 if residents.ping_pong else residents.together
    groups = [Group(code, places[:half]), Group(code, places[half:], barriers=1)]
    return simulate_groups([each for each in groups if each.places], timing, residents.waves, trips=trips)


def simulate_groups(groups: Sequence[Group], timing: Timing, waves: int, *, trips: tuple[int, int] = TRIPS) -> Run:
    """Run each group's loop beside the others. The figures are the mean of the waves' trips.

    The run's `code` is that of the different loops, one after the other.
    """
    loops = {id(group.code): group.code for group in groups}
    links = {key: linked(code, is_loop=True) for key, code in loops.items()}
    simd = Arbiter([attrs.evolve(group, code=links[id(group.code)]) for group in groups], timing, waves)
    simd.run(sum(trips))
    start, end = simd.mark(trips[0]), simd.mark(sum(trips))
    codes = [groups[resident.group].code for resident in simd.residents]
    work = sum(resident.work for resident in simd.residents) / len(codes)
    cycles = (end.now - start.now) * work / max(1, end.work - start.work)
    if len(loops) == 1:
        codes = codes[:1]
    bound, floor = sum(map(_bound, codes)) // len(codes), floor_of(codes, timing)
    code, extents = list[Operation](), {}
    for key, each in loops.items():
        extents[key] = len(code), len(each)
        code += each
    of_waves = [extents[id(groups[resident.group].code)] for resident in simd.residents]
    return Run(float(max(cycles, floor)), bound, floor, code, (start.now, end.now), simd.issues, of_waves)


def _bound(code: Sequence[Operation]) -> int:
    return sum([operation.latency for operation in code if operation.unit is _MATRIX])


def floor_of(codes: Sequence[Sequence[Operation]], timing: Timing) -> int:
    """How long the busiest unit is busy for each wave, given each wave's code."""
    matrix = valu = lds = requests = size = 0
    for operation in (operation for code in codes for operation in code):
        if operation.unit is _MATRIX:
            shadow = (operation.shadow or ())[: operation.latency]
            matrix += operation.latency
            valu += len(shadow) - shadow.count(0)
        elif operation.unit.is_vector:
            matrix += operation.valu_cycles * operation.excludes_matrix
            valu += operation.valu_cycles
        elif operation.unit is _LDS:
            lds += operation.busy
        elif operation.unit is not _SCALAR_MEMORY:
            requests, size = requests + operation.busy, size + operation.size
    transfers = (lds, requests, size * timing.bandwidth.cycles_per_kib // 1024) if timing.bandwidth else (lds,)
    return max(matrix, valu, *transfers) // len(codes)
