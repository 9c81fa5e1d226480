"""Fuse sibling loops and their tail loops in LLVM IR.

    main1 tail1 main2 tail2   ->   (main1 main2) (tail1 tail2)

Loops fuse when they run under equivalent conditions, equally often, and no dependence forbids it. A function in which
nothing fuses is left byte for byte as it was.
"""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import attrs

from wavepass import Constraint, Context, Diagnostic, Pass, Reason, hookimpl, option
from wavepass_fuse_loops.reasons import REASONS

__all__ = ["FuseLoops"]

_CHANNEL = "KernelGraph::fuseLoops"


@attrs.frozen
class FuseLoops(Pass):
    """Fuse sibling loops of equal trip count, and their tail loops."""

    name: ClassVar[str] = "fuse-loops"
    format: ClassVar[str] = "ll"
    channels: ClassVar[tuple[str, ...]] = (_CHANNEL,)
    reason_codes: ClassVar[Mapping[str, Reason]] = REASONS

    tail_loops: bool = option(True, "fuse the tail loops of unrolled loops too")

    def run(self, function: Any, context: Context) -> None:
        from wavepass_fuse_loops.driver import fuse_loops

        fuse_loops(function, context, context.channel(_CHANNEL), tail_loops=self.tail_loops)


def _body_of_only_one_node(function: Any, _context: Context) -> Iterable[Diagnostic]:
    from wavepass_fuse_loops.constraint import overlapping_loops

    return overlapping_loops(function)


@hookimpl
def wavepass_passes() -> Iterable[type[Pass]]:
    return [FuseLoops]


@hookimpl
def wavepass_constraints() -> Iterable[Constraint]:
    return [Constraint("BodyOfOnlyOneNode", "ll", _body_of_only_one_node, counted=False)]
