"""Dependences between work-items.

Across a barrier, one work-item sees what the others wrote, and comparing its own addresses proves nothing: `tid` and
`tid ^ 32` never meet in one work-item. So whole objects are compared instead.
"""

from functools import cached_property

from wavepass.llvm import Instruction
from wavepass_fuse_loops.analysis.aliasing import ANYWHERE, Region
from wavepass_fuse_loops.analysis.dependence import rivals
from wavepass_fuse_loops.analysis.footprints import Footprint
from wavepass_fuse_loops.analysis.outline import Outline
from wavepass_fuse_loops.analysis.sites import Item
from wavepass_fuse_loops.refusal import Refusal


def shared_conflict(earlier: Footprint, later: Footprint) -> Refusal | None:
    """An object that work-items share, written by one of the two and touched by the other."""
    for first_region, first, second_region, second in rivals(earlier, later):
        if first_region.shared.may_meet(second_region.shared):
            return Refusal("cross-thread-dependence", (first[0].instruction, second[0].instruction))
    return None


class Crossings:
    """Whether accesses may pass a barrier, which they may if nothing on its far side is their rival."""

    def __init__(self, outline: Outline) -> None:
        self._outline = outline

    def conflict(self, accesses: Footprint, holder: Item, *, upward: bool) -> Refusal | None:
        """Why `accesses` cannot go from one side of the barriers in `holder` to the other."""
        barrier, position = holder.footprint.barrier, self._positions[holder]
        assert barrier
        for is_write, regions in ((False, accesses.reads), (True, accesses.writes)):
            for region, (access, *_) in ((region.shared, each[:1]) for region, each in regions.items()):
                for (other, is_other_write), (first, last) in self._extents.items():
                    is_beyond = first <= position if upward else last >= position
                    if is_beyond and (is_write or is_other_write) and region.may_meet(other):
                        pair: tuple[Instruction, ...] = (barrier, access.instruction)
                        return Refusal("barrier-between", pair if upward else pair[::-1])
        return None

    @cached_property
    def _positions(self) -> dict[Item, int]:
        items = (item for site in self._outline.sites for item in site.items)
        return {item: position for position, item in enumerate(items)}

    @cached_property
    def _extents(self) -> dict[tuple[Region, bool], tuple[int, int]]:
        """The first and the last position at which each shared region is read, and written."""
        if self._outline.parent or "amdgpu_kernel" not in self._outline.analyses.editor.function.attributes:
            # Other iterations, or a caller, come both before and after.
            return {(ANYWHERE, True): (0, len(self._positions))}
        extents: dict[tuple[Region, bool], tuple[int, int]] = {}
        for item, position in self._positions.items():
            for is_write, regions in ((False, item.footprint.reads), (True, item.footprint.writes)):
                for key in ((region.shared, is_write) for region in regions):
                    extents[key] = (extents.get(key, (position,))[0], position)
        return extents
