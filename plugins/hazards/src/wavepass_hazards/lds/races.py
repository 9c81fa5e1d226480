"""Which accesses race, and what to say about them."""

from collections.abc import Hashable, Iterator, Sequence
from functools import cache

import attrs

from wavepass.asm import Instruction
from wavepass.asm.semantics import AccessKind, LdsAccess
from wavepass_hazards.families.counting import Counting
from wavepass_hazards.lds.accesses import Access, Footprints, Overlap, Pairs, Waves
from wavepass_hazards.lds.severity import Severity
from wavepass_hazards.lds.wave_groups import Path, WaveGroup
from wavepass_hazards.paths.findings import Conflict, Fix, name
from wavepass_hazards.paths.in_flight import Pending


@attrs.define
class _Race:
    first: Pending
    second: LdsAccess
    overlap: Overlap
    barrier: Instruction | None
    """None for a wave's own copy."""
    is_at_barrier: bool
    """The barrier comes too early. If the wave still has a copy in flight when it uses the data, that use does."""
    count: int
    """Of the wait that ends it and all the others with its cause."""


class Races:
    def __init__(self, footprints: Footprints, counting: Counting, severity: Severity) -> None:
        self._footprints, self._counting, self._severity = footprints, counting, severity
        self._found: dict[Hashable, _Race] = {}

    def examine(self, path: Path, group: WaveGroup, access: Access) -> None:
        """Compare an access with those that the last barrier let through, and with those of its own wave."""
        site = access.site
        own: Sequence[Pending] = ()
        if not site.is_copy:
            own = group.copies_in_flight()
        elif site.kind is AccessKind.READ:
            # A copy into LDS has no such race: its data comes long after the wave's earlier LDS instructions have run.
            own = group.accesses_in_flight()
        for crossing in group.exposed:
            barrier, pairs = crossing.barrier, _other_waves(crossing.waves, group.waves)
            for first, overlap in self._conflicts(path, group, barrier, crossing.pending, access, pairs):
                is_unwaited = first.tag.site.is_copy and any(each.instruction is first.instruction for each in own)
                self._note(barrier, _Race(first, site, overlap, barrier, not is_unwaited, first.count))
        for first, overlap in self._conflicts(path, group, None, own, access, _same_waves(group.waves)):
            self._note(group.piece, _Race(first, site, overlap, None, False, first.count))

    def conflicts(self) -> list[Conflict]:
        """One for each missing wait."""
        waits: dict[Hashable, _Race] = {}
        for race in sorted(self._found.values(), key=lambda race: bool(race.overlap.doubt)):
            waits.setdefault((race.barrier or race.second, race.first.queue.counter), race)
        return [self._clash(race) for race in waits.values()]

    def _conflicts(
        self,
        path: Path,
        group: WaveGroup,
        barrier: Instruction | None,
        pending: Sequence[Pending],
        access: Access,
        pairs: Pairs,
    ) -> Iterator[tuple[Pending, Overlap]]:
        """Leaves out what a wait that is missing at another place on the path would have finished."""
        low, high, site = access.low, access.high, access.site
        place = barrier or group.piece
        for each in pending:
            first = each.tag
            if first.low >= high or low >= first.high or not first.site.conflicts_with(site):
                continue
            if path.blamed.get(first, place) is not place and not _is_first_at_barrier(path.blamed[first], place):
                continue
            if overlap := self._footprints.overlap(first, access, pairs, path.witness):
                legs = [(each.instruction, barrier or site.instruction)]
                legs += [(group.signalled, site.instruction)] if barrier and group.signalled else []
                last_wave = max(overlap.wave, overlap.other_wave)
                doubt = overlap.doubt or path.doubt or self._severity.excuse(each, site, last_wave, legs)
                if not doubt:
                    older = (one.tag for one in pending if one.queue is each.queue and one.count >= each.count)
                    path.blamed.update(dict.fromkeys(older, place))
                yield each, Overlap(overlap.wave, overlap.other_wave, overlap.address, doubt)

    def _note(self, place: Hashable, race: _Race) -> None:
        """Keep the first race that a wait is missing for, with the count that ends them all."""
        kept = self._found.setdefault((place, race.first.queue.counter, race.overlap.doubt), race)
        if race.count < kept.count:
            kept.count = race.count
            if race.second is kept.second:
                kept.first, kept.overlap = race.first, race.overlap

    def _clash(self, race: _Race) -> Conflict:
        first, second, overlap = race.first.instruction, race.second.instruction, race.overlap
        wait = Fix.wait(self._counting, race.first.queue.counter, race.count)
        place = "the same LDS" if overlap.address is None else f"LDS byte {overlap.address:#x}"
        does, will = race.second.kind.value, race.first.tag.site.kind.value
        rest = (overlap.doubt, race.first.queue.counter, -race.count)
        if race.barrier is None:
            problem = f"{second.mnemonic} {does}s {place}, which the wave's own {name(first)} may have yet to {will}"
            return Conflict("lds-own-copy", first, second, problem, wait, *rest)
        if race.is_at_barrier:
            problem = (
                f"{race.barrier.mnemonic} comes while wave {overlap.wave}'s {name(first)} may have yet to {will} "
                f"{place}, which wave {overlap.other_wave}'s {name(second)} then {does}s"
            )
            return Conflict("lds-race", first, race.barrier, problem, wait, *rest)
        problem = (
            f"{second.mnemonic} in wave {overlap.other_wave} {does}s {place}, "
            f"which wave {overlap.wave}'s {name(first)} may have yet to {will}"
        )
        return Conflict("lds-race", first, second, problem, attrs.evolve(wait, above=race.barrier), *rest)


def _is_first_at_barrier(blamed: Hashable, place: Hashable) -> bool:
    """A wait before the wave's own use would come too late for the other waves."""
    return isinstance(place, Instruction) and not isinstance(blamed, Instruction)


@cache
def _other_waves(first: Waves, second: Waves) -> Pairs:
    return tuple(sorted(((wave, other) for wave in first for other in second if wave != other), key=max))


@cache
def _same_waves(waves: Waves) -> Pairs:
    return tuple((wave, wave) for wave in waves)
