"""What an outline is made of: sites, the edges between them, and the items that they hold."""

from collections.abc import Collection

import attrs

from wavepass.ir import Loop
from wavepass.llvm import Block, Instruction
from wavepass_fuse_loops.analysis.footprints import Footprint
from wavepass_fuse_loops.symbolic.conditions import Condition


@attrs.define(eq=False, repr=False)
class Site:
    """A block, or the place where a loop stood."""

    index: int
    """Edges lead to higher indices."""
    block: Block
    loop: Loop[Block] | None
    condition: Condition
    is_open: bool = True
    """False for a loop with several exits, which has no one end at which to add code."""
    items: list["Item"] = attrs.Factory(list)
    incoming: list["Edge"] = attrs.Factory(list)
    outgoing: list["Edge"] = attrs.Factory(list)
    selector: str = ""
    """The value that it branches on."""
    is_changed: bool = False
    is_vacated: bool = False
    """Its loop has gone elsewhere."""
    shortcut: "Site | None" = None
    """Where it now jumps, instead of branching."""


@attrs.define(eq=False, repr=False)
class Edge:
    source: Site
    block: Block
    """The block of `source` that it leaves."""
    target: Site | None
    """None if it leaves the outline."""
    condition: Condition


@attrs.define(eq=False, repr=False, kw_only=True)
class Item:
    site: Site
    instruction: Instruction
    """What stands for it in events."""
    defines: Collection[str] = ()
    uses: Collection[str] = ()
    footprint: Footprint = attrs.Factory(Footprint)

    def operands(self) -> Collection[str]:
        return self.uses


@attrs.define(eq=False, repr=False, kw_only=True)
class Phi(Item):
    name: str
    incoming: dict[Edge, str]
    is_new: bool = False

    def operands(self) -> Collection[str]:
        return self.incoming.values()


@attrs.define(eq=False, repr=False, kw_only=True)
class Alias(Item):
    """A phi that turned out to have one value."""

    name: str
    value: str


@attrs.define(eq=False, repr=False, kw_only=True)
class Nest(Item):
    """A loop, or several that are to become one."""

    members: list[Loop[Block]]
    defines: set[str]
    uses: set[str]
