"""Moving code up or down an outline, together with everything that must stay on the same side of it.

One sweep goes from the code to be moved towards its destination. Whatever it meets that is tied to something in
transit, by a value or by memory, is taken along. An item only ever goes to a twin of its site, so nothing is
speculated, no load leaves its guard, and a convergent call keeps its lanes.

Positions are *ranks*, which fall in the direction of travel. A site's rank is the place where items arrive: its end
going up, its start going down. In the anchor's site they arrive just beyond the anchor, so the anchor has that rank
plus one, and what lies before it that rank plus two.
"""

from collections import defaultdict
from collections.abc import Iterator

import attrs

from wavepass.llvm import Instruction
from wavepass_fuse_loops.analysis.dependence import rivals
from wavepass_fuse_loops.analysis.footprints import Footprint
from wavepass_fuse_loops.analysis.outline import Outline
from wavepass_fuse_loops.analysis.sites import Item, Nest, Phi, Site
from wavepass_fuse_loops.planning.barriers import Crossings
from wavepass_fuse_loops.planning.joins import rebuild
from wavepass_fuse_loops.refusal import Refusal
from wavepass_fuse_loops.symbolic.conditions import NEVER

_RANKS_PER_SITE = 3


@attrs.frozen
class _Tie:
    """An item must reach `rank`, or else `cause` stands."""

    rank: int
    cause: Refusal


@attrs.define(eq=False)
class _Batch:
    """What travels from one site to another."""

    footprint: Footprint = attrs.Factory(Footprint)
    with_barriers: list[Item] = attrs.Factory(list)
    noticeable: Instruction | None = None


class Motion:
    """A plan that changes nothing until `commit`. The `anchor` is a loop that must not be taken along."""

    def __init__(self, outline: Outline, *, upward: bool, anchor: Nest | None = None) -> None:
        self.is_upward = upward
        self._outline, self._anchor = outline, anchor
        self._crossings = Crossings(outline)
        self._moves: dict[Item, list[Item]] = {}
        """What arrives for each item that leaves: itself, or for a phi, new items that know their sites."""
        self._destinations: dict[Item, Site] = {}
        self._batches: defaultdict[tuple[Site, int], _Batch] = defaultdict(_Batch)
        self._values: dict[str, tuple[int, Item]] = {}
        """Going up, the rank by which each value is needed; going down, that at which it will be. With the mover."""
        self._furthest = _RANKS_PER_SITE * len(outline.sites)
        self._twins: dict[tuple[int, int], Site | None] = {}
        self._causes: dict[Item, Refusal] = {}
        self._stranded: Refusal | None = None

    @property
    def passenger_count(self) -> int:
        return len(self._moves)

    def bring(self, mover: Nest) -> Refusal | None:
        """Plan to put `mover` next to the anchor. It is left to the caller to merge the two."""
        assert self._anchor
        rank = self._rank(self._anchor.site)
        # Its values must not involve the anchor. Its accesses stop short of it, and are for the caller to judge.
        self._follow_values(mover, rank)
        self._follow_effects(mover, rank + 1)
        return self._sweep(mover.site, mover, {})

    def evacuate(self, items: list[Item], phis: list[Phi], start: Site, goal: Site) -> Refusal | None:
        """Plan to lift `items` to `goal` or above, and to make `phis`, which are in no site yet, known in `goal`."""
        tie = _Tie(self._rank(goal), Refusal("guarded-code"))
        if not all(self._relocate(phi, goal) for phi in phis):
            return tie.cause
        self._furthest = min(self._furthest, tie.rank)
        return self._sweep(start, None, dict.fromkeys(items, tie))

    def commit(self) -> None:
        outline, anchor = self._outline, self._anchor
        outline.remove(self._moves)
        arrivals: defaultdict[Site, list[Item]] = defaultdict(list)
        for item in reversed(self._moves) if self.is_upward else self._moves:
            if isinstance(item, Phi) and not item.is_new:
                outline.retired.append(item.instruction)
            for each in self._moves[item]:
                arrivals[self._destinations.get(each, each.site)].append(each)
        for site, items in arrivals.items():
            outline.add(site, [each for each in items if isinstance(each, Phi)], 0)
            if anchor and site is anchor.site:
                index = site.items.index(anchor) + (not self.is_upward)
            else:
                index = len(site.items) if self.is_upward else sum(isinstance(each, Phi) for each in site.items)
            outline.add(site, [each for each in items if not isinstance(each, Phi)], index)

    def _sweep(self, start: Site, after: Item | None, given: dict[Item, _Tie]) -> Refusal | None:
        for site, item, rank in self._ahead(start, after):
            if item is None:
                if (known := self._values.get(site.selector)) and known[0] < rank:
                    return Refusal("scalar-dependence", (known[1].instruction, site.block.terminator))
                continue
            if ties := list(self._ties(item, rank, given)):
                cause = min((tie.cause for tie in ties), key=_is_indirect)
                if item is self._anchor:
                    return cause
                self._take_along(item, _Tie(min(tie.rank for tie in ties), cause))
        return self._stranded

    def _ahead(self, start: Site, after: Item | None) -> Iterator[tuple[Site, Item | None, int]]:
        """The items in the direction of travel, with their ranks. Going down, None stands for a site's branch."""
        step = -1 if self.is_upward else 1
        for index in range(start.index, -1 if self.is_upward else len(self._outline.sites), step):
            site = self._outline.sites[index]
            if (rank := self._rank(site)) < self._furthest:
                return
            items = site.items[::step]
            extra = 2 if self._anchor and self._anchor.site is site else 0
            for item in items[items.index(after) + 1 :] if after and site is start else items:
                yield site, item, rank + (1 if item is self._anchor else extra)
                extra = 0 if item is self._anchor else extra
            if site.selector and not self.is_upward:
                yield site, None, rank

    def _ties(self, item: Item, rank: int, given: dict[Item, _Tie]) -> Iterator[_Tie]:
        if item in given:
            yield given[item]
        if self.is_upward:
            links = [(value, rank) for value in item.defines]
        elif isinstance(item, Phi):
            links = [(value, self._rank(edge.source)) for edge, value in item.incoming.items()]
        else:
            links = [(value, rank) for value in item.uses]
        for value, position in sorted(link for link in links if link[0] in self._values):
            if (destination := self._values[value][0]) < position:
                yield _Tie(destination, self._explain(item, value))
        if not item.footprint.is_harmless:
            for (origin, destination), batch in self._batches.items():
                if destination < rank and (cause := self._conflict(item, origin, batch)):
                    yield _Tie(destination - destination % _RANKS_PER_SITE, cause)

    def _explain(self, item: Item, value: str) -> Refusal:
        """A chain of ties is blamed on a link through memory if it has one, and otherwise on its last link."""
        editor, carrier = self._outline.analyses.editor, self._values[value][1]
        if (cause := self._causes.get(carrier)) and _is_indirect(cause):
            return cause
        reader = carrier if self.is_upward else item
        user = reader.instruction
        if isinstance(reader, Nest):
            users = (each for each in editor.users(value) for loop in reader.members if editor.block_of(each) in loop)
            user = next(users, user)
        return Refusal("scalar-dependence", tuple(filter(None, (editor.definition(value), user))))

    def _conflict(self, item: Item, origin: Site, batch: _Batch) -> Refusal | None:
        """Why the batch cannot pass `item`."""
        standing, moving = item.footprint, batch.footprint
        if batch.noticeable is None or self._outline.conditions.both(item.site.condition, origin.condition) == NEVER:
            return None
        if standing.obstacle:
            return Refusal(standing.obstacle.reason, (*standing.obstacle.instructions, batch.noticeable))
        earlier, later = (standing, moving) if self.is_upward else (moving, standing)
        if refusal := earlier.miscount(later):
            return refusal
        if standing.barrier and moving.barrier and not isinstance(item, Nest):
            return Refusal("barrier-between", (standing.barrier, moving.barrier))
        if standing.barrier and (refusal := self._crossings.conflict(moving, item, upward=self.is_upward)):
            return refusal
        for holder in batch.with_barriers:
            if refusal := self._crossings.conflict(standing, holder, upward=not self.is_upward):
                return refusal
        if not any(one.may_meet(other) for one, _, other, _ in rivals(standing, moving)):
            return None
        dependences = self._outline.dependences(item.site, origin)
        assert dependences
        found = dependences.conflict(earlier, later)
        return found and Refusal("dependence-cycle", found.instructions)

    def _take_along(self, item: Item, tie: _Tie) -> None:
        self._causes[item] = tie.cause
        if item.footprint.barrier and not isinstance(item, Nest):
            failure = tie.cause
        elif item.footprint.obstacle:
            failure = item.footprint.obstacle
        elif self._find_room(item, tie.rank):
            return
        else:
            failure = Refusal("guarded-code", (item.instruction,))
            self._follow_effects(item, tie.rank)
        # The plan has failed. Following the ties may yet show that it was bound to, which explains more.
        self._stranded = self._stranded or failure
        self._follow_values(item, tie.rank)

    def _find_room(self, item: Item, rank: int) -> bool:
        twin = self._twin(item.site, rank) if item.site.is_open else None
        if isinstance(item, Phi):
            while twin and not self._relocate(item, twin):
                twin = None if self.is_upward else self._twin(item.site, self._rank(twin) - 1)
        elif twin:
            self._follow_values(item, self._rank(twin))
            self._follow_effects(item, self._rank(twin))
            self._moves[item], self._destinations[item] = [item], twin
        return twin is not None

    def _relocate(self, phi: Phi, home: Site) -> bool:
        if not (rebuilt := rebuild(self._outline, phi, home)):
            return False
        if self.is_upward:
            for value, site in rebuilt.needs:
                self._note(value, self._rank(site), phi)
        elif all(self._arrival(value) >= self._rank(site) for value, site in rebuilt.needs):
            self._note(phi.name, self._rank(home), phi)
        else:
            return False
        self._moves[phi] = rebuilt.items
        return True

    def _arrival(self, value: str) -> int:
        """Going down, the rank at which a value will be defined."""
        if value in self._values:
            return self._values[value][0]
        definition = self._outline.definitions.get(value)
        return self._rank(definition.site) if definition else 0

    def _follow_values(self, item: Item, rank: int) -> None:
        self._furthest = min(self._furthest, rank)
        for value in item.operands() if self.is_upward else item.defines:
            self._note(value, rank, item)

    def _follow_effects(self, item: Item, rank: int) -> None:
        if not item.footprint.is_harmless:
            batch = self._batches[item.site, rank]
            batch.footprint.absorb(item.footprint)
            batch.noticeable = batch.noticeable or item.instruction
            batch.with_barriers += [item] if item.footprint.barrier else []

    def _note(self, value: str, rank: int, item: Item) -> None:
        self._furthest = min(self._furthest, rank)
        if value not in self._values or rank < self._values[value][0]:
            self._values[value] = (rank, item)

    def _twin(self, site: Site, rank: int) -> Site | None:
        """The nearest site at or beyond `rank` that runs exactly when `site` does."""
        if (key := (site.condition, rank)) not in self._twins:
            sites = self._outline.sites
            index = abs(rank // _RANKS_PER_SITE)
            beyond = sites[index::-1] if self.is_upward else sites[index:]
            self._twins[key] = next(
                (each for each in beyond if each.is_open and each.condition == site.condition), None
            )
        return self._twins[key]

    def _rank(self, site: Site) -> int:
        return _RANKS_PER_SITE * (site.index if self.is_upward else -site.index)


def _is_indirect(cause: Refusal) -> bool:
    return cause.reason != "scalar-dependence"
