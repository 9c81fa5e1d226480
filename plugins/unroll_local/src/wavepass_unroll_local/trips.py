"""What is known of how often a loop runs, and whether a remainder can be built for it."""

from collections.abc import Iterable, Iterator

import attrs

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Evolution, Expression, Uniformity
from wavepass_unroll_local.expansion import Available, available_for
from wavepass_unroll_local.strides import guarded_count

_MAX_REPORTED = 2**31 - 2  # a larger bound only restates the counter's type


@attrs.frozen
class Trips:
    exact: dict[Block, int]
    """For exiting blocks with a constant count, the iteration (from 0) that leaves there."""
    bounded: dict[Block, int]
    """For exiting blocks with any count, the last iteration that can reach them."""
    backedges: Expression | None
    """The latch's count."""
    preconditions: tuple[Expression, ...]
    """What must be tested at run time for `backedges` to hold."""
    available: Available
    remainder_refusal: str | None
    """Why no remainder loop can be built, convergence and cost aside."""
    is_divergent: bool
    """The loop is convergent, and its lanes may disagree on when it ends."""
    may_stop_early: bool
    """The latch may never be reached, so the original need not have branched on a poison count."""

    @property
    def count(self) -> int | None:
        return min(self.exact.values()) + 1 if self.exact else None

    @property
    def maximum(self) -> int | None:
        return min(self.bounded.values()) + 1 if self.bounded else None

    @property
    def multiple(self) -> int:
        """A number that divides the latch's trip count."""
        return 1 << (self.backedges + 1).trailing_zeros if self.backedges and not self.preconditions else 1

    def fields(self) -> dict[str, object]:
        symbolic = repr(self.backedges + 1) if self.backedges else None
        bound = self.maximum if not self.count and self.maximum and self.maximum <= _MAX_REPORTED else None
        return {"trip_count": self.count or symbolic, **({"max_trip_count": bound} if bound else {})}


def trips_of(loop: Loop[Block], evolution: Evolution, uniformity: Uniformity, factor: int | None) -> Trips:
    """Analyse a loop in normal form. With a requested `factor`, settle for a count that needs a run-time test."""
    latch, exiting = loop.latches[0], dict.fromkeys(block for block, _ in loop.exits)
    counts = {block: count for block in exiting if (count := llvm.backedge_count(evolution, loop, block))}
    backedges = counts.get(latch)
    preconditions: tuple[Expression, ...] = ()
    if backedges is None and (guarded := guarded_count(loop, evolution)):
        if not guarded.preconditions:
            backedges = counts[latch] = guarded.backedges
        elif factor and not factor >> guarded.backedges.width:
            backedges, preconditions = guarded.backedges, guarded.preconditions
    facts = llvm.Facts([*evolution.facts(loop.header).conditions, *_outer_bounds(counts.values(), loop, evolution)])
    remainder_refusal: str | None
    if latch not in exiting:
        remainder_refusal = "latch-not-exiting"
    elif len(loop.exits) > 1:
        remainder_refusal = "multiple-exits"
    else:
        remainder_refusal = None if backedges else "unknown-trip-count"
    if backedges:
        deciding = [(value, loop.header) for each in (backedges, *preconditions) for value in each.leaves()]
    else:
        deciding = [(block.terminator.operands[0].value, block) for block in exiting]
    is_divergent = _is_convergent(loop, evolution) and not all(uniformity.is_uniform(*use) for use in deciding)
    return Trips(
        exact={block: count.constant for block, count in counts.items() if count.constant is not None},
        bounded={block: facts.range(count)[1] for block, count in counts.items()},
        backedges=backedges,
        preconditions=preconditions,
        available=available_for(loop, evolution),
        remainder_refusal=remainder_refusal,
        is_divergent=is_divergent,
        may_stop_early=bool(loop.children) or llvm.has_hidden_exit(evolution, loop),
    )


def _outer_bounds(counts: Iterable[Expression], loop: Loop[Block], evolution: Evolution) -> Iterator[Expression]:
    """The ranges of outer counters that these counts depend on, as in a triangular nest."""
    for name in dict.fromkeys(name for count in counts for name in count.leaves()):
        phi, home = evolution.editor.definition(name), evolution.editor.home(name)
        outer = evolution.structure.loops.innermost(home) if home else None
        if not phi or phi.opcode != "phi" or not outer or outer.header is not home or loop.header not in outer:
            continue
        counter = evolution.recurrence(llvm.Operand(phi.type, name), outer)
        count = llvm.backedge_count(evolution, outer, outer.latches[0])
        if not counter or not count or counter.start.constant is None or not counter.step.signed_constant:
            continue
        first, width = counter.start.constant, counter.start.width
        low, high = sorted((first, first + counter.step.signed_constant * evolution.facts(home).range(count)[1]))
        if low >= 0 and high < 1 << width:
            yield llvm.apply("uge", llvm.leaf(name, width), llvm.constant(low, width))
            yield llvm.apply("ule", llvm.leaf(name, width), llvm.constant(high, width))


def _is_convergent(loop: Loop[Block], evolution: Evolution) -> bool:
    calls = (each for block in loop.blocks for each in block.instructions if each.opcode == "call")
    return any(llvm.effects_of(call, evolution.editor.symbols).is_convergent for call in calls)
