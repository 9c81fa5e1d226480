"""Which accesses race, and what to say about them."""

from collections.abc import Hashable, Iterable, Iterator
from functools import cache

import attrs

from wavepass.asm import Instruction
from wavepass_hazards.findings import Clash, name
from wavepass_hazards.in_flight import Counting, Pending
from wavepass_hazards.lds.accesses import Access, Footprints, Overlap, Pairs, Waves
from wavepass_hazards.lds.sites import Kind
from wavepass_hazards.lds.teams import Path, Team


@attrs.define
class _Race:
    first: Pending
    second: Access
    overlap: Overlap
    barrier: Instruction | None
    """None for a wave's own copy."""
    is_at_barrier: bool
    """The barrier comes too early. If the wave still has a copy in flight when it uses the data, that use does."""
    count: int
    """Of the wait that ends it and all the others with its cause."""
    all_first: set[Instruction] = attrs.Factory(set)

    @property
    def is_lesser(self) -> bool:
        """It is with the wave's own copy, or between two copies to the same place."""
        sites = (self.first.tag.site, self.second.site)
        return self.barrier is None or all(site.is_copy and site.kind is Kind.WRITE for site in sites)


class Races:
    def __init__(self, footprints: Footprints, counting: Counting, sure_waves: int) -> None:
        """Every launch has `sure_waves` waves, or only one."""
        self._footprints, self._counting, self._sure_waves = footprints, counting, sure_waves
        self._found: dict[Hashable, _Race] = {}

    def examine(self, path: Path, team: Team, access: Access, own: Iterable[Pending]) -> None:
        """Compare an access with those that the last barrier let through, and with `own`, which its wave has in flight."""
        for crossing in team.exposed:
            pairs = _other_waves(crossing.waves, team.waves)
            for first, overlap in self._conflicts(crossing.pending, access, pairs, path):
                is_unwaited = first.tag.site.is_copy and any(each.tag is first.tag for each in own)
                race = _Race(first, access, overlap, crossing.barrier, not is_unwaited, first.count)
                self._note(crossing.barrier, race)
        if not (access.site.is_copy and access.site.kind is Kind.WRITE):
            for first, overlap in self._conflicts(own, access, _same_waves(team.waves), path):
                self._note(team.piece, _Race(first, access, overlap, None, False, first.count))

    def clashes(self) -> list[Clash]:
        """One for each missing wait. The wait that ends a race of other waves with a copy ends its lesser races too."""
        explained: set[Hashable] = set()
        clashes = []
        for race in sorted(self._found.values(), key=lambda race: (bool(race.overlap.doubt), race.is_lesser)):
            copy, wait = race.first.instruction, (race.barrier, race.first.queue.counter)
            if not (race.is_lesser and copy in explained) and wait not in explained:
                clashes.append(self._clash(race))
            if not race.is_lesser:
                explained |= {wait, *race.all_first}
        return clashes

    def _conflicts(
        self, pending: Iterable[Pending], access: Access, pairs: Pairs, path: Path
    ) -> Iterator[tuple[Pending, Overlap]]:
        low, high, site = access.low, access.high, access.site
        for each in pending:
            first = each.tag
            if first.low < high and low < first.high and first.site.conflicts_with(site):
                if overlap := self._footprints.overlap(first, access, pairs, path.witness):
                    is_sure = max(overlap.wave, overlap.other_wave) < self._sure_waves
                    doubt = overlap.doubt or path.doubt or ("" if is_sure else "the workgroup may be smaller")
                    yield each, attrs.evolve(overlap, doubt=doubt)

    def _note(self, place: Hashable, race: _Race) -> None:
        """Keep one race for each missing wait: the first that is found, with the count that ends them all."""
        key = (place, race.first.queue.counter, race.overlap.doubt, race.is_lesser)
        kept = self._found.setdefault(key, race)
        kept.all_first.add(race.first.instruction)
        if race.count < kept.count:
            kept.count = race.count
            if race.second.site is kept.second.site:
                kept.first, kept.overlap = race.first, race.overlap

    def _clash(self, race: _Race) -> Clash:
        first, second, overlap = race.first.instruction, race.second.site.instruction, race.overlap
        wait = self._counting.wait_text(race.first.queue.counter, race.count)
        place = "the same LDS" if overlap.address is None else f"LDS byte {overlap.address:#x}"
        does, will = race.second.site.kind.value, race.first.tag.site.kind.value
        if race.barrier is None:
            problem = f"{second.opcode} {does}s {place}, which the wave's own {name(first)} may have yet to {will}"
            return Clash("lds-own-copy", first, second, problem, f"put {wait} before it", overlap.doubt)
        if race.is_at_barrier:
            problem = (
                f"{race.barrier.opcode} comes while wave {overlap.wave}'s {name(first)} may have yet to {will} {place}, "
                f"which wave {overlap.other_wave}'s {name(second)} then {does}s"
            )
            return Clash("lds-race", first, race.barrier, problem, f"put {wait} before it", overlap.doubt)
        problem = (
            f"{second.opcode} in wave {overlap.other_wave} {does}s {place}, "
            f"which wave {overlap.wave}'s {name(first)} may have yet to {will}"
        )
        return Clash("lds-race", first, second, problem, f"put {wait} before the {name(race.barrier)}", overlap.doubt)


@cache
def _other_waves(first: Waves, second: Waves) -> Pairs:
    return tuple(sorted(((wave, other) for wave in first for other in second if wave != other), key=max))


@cache
def _same_waves(waves: Waves) -> Pairs:
    return tuple((wave, wave) for wave in waves)
