"""Which loops could be fused with which, going by their shapes, guards and trip counts."""

from collections.abc import Hashable, Iterator

import attrs

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Expression, Instruction, Operand
from wavepass_fuse_loops.analysis.outline import Outline
from wavepass_fuse_loops.analysis.sites import Nest
from wavepass_fuse_loops.analysis.summaries import Branching
from wavepass_fuse_loops.refusal import Refusal

_MAX_RECURRENCES = 4
_MAX_JOINS = 16


@attrs.frozen(eq=False)
class Candidate:
    nest: Nest
    loop: Loop[Block]
    test: Instruction
    """The branch by which it is left."""
    count: Expression | None
    """How often its back edge is taken."""
    signatures: frozenset[Hashable]
    """Two loops that have one of these in common, and equivalent guards, run equally often."""
    is_tail: bool


def survey(outline: Outline) -> Iterator[tuple[Loop[Block], Candidate | Refusal]]:
    """The loops of `outline` in the order in which they run."""
    tails = _Tails(outline.analyses.evolution)
    has_siblings = sum(site.loop is not None for site in outline.sites) > 1
    for site in outline.sites:
        if not (loop := site.loop) or isinstance(loop, Branching):
            continue
        if refusal := _misshapen(outline, loop):
            yield loop, refusal
            continue
        (nest,), ((exiting, _),) = site.items, loop.exits
        assert isinstance(nest, Nest)
        count = llvm.backedge_count(outline.analyses.evolution, loop, exiting)
        closed: Hashable = count
        if count and has_siblings:  # as a polynomial it is dearer, but equal to more of the siblings' counts
            dependences = outline.dependences(site, site)
            closed = dependences and dependences.integers.last(loop)
        forms = (form for form in (closed, _recurrences(outline, loop, exiting)) if form is not None)
        position = _test_position(outline, loop, exiting)
        signatures = frozenset((form, position) for form in forms)
        is_tail = tails.continues(loop, exiting)
        if signatures:
            yield loop, Candidate(nest, loop, exiting.terminator, count, signatures, is_tail)
        else:
            yield loop, Refusal("unknown-trip-count", (exiting.terminator,))


def groups(candidates: list[Candidate]) -> list[list[Candidate]]:
    found: list[list[Candidate]] = []
    by_key: dict[Hashable, list[Candidate]] = {}
    for candidate in candidates:
        keys = [(candidate.nest.site.condition, signature) for signature in candidate.signatures]
        known = [by_key[key] for key in keys if key in by_key]
        group = min(known, key=lambda each: each[0].nest.site.index, default=[])
        if not group:
            found.append(group)
        group.append(candidate)
        by_key.update(dict.fromkeys(keys, group))
    return found


def _misshapen(outline: Outline, loop: Loop[Block]) -> Refusal | None:
    symbols = outline.analyses.editor.symbols
    if len(loop.latches) != 1:
        return Refusal("several-latches", tuple(latch.terminator for latch in loop.latches))
    if len(exits := loop.exits) != 1:
        return Refusal("several-exits" if exits else "may-not-finish", tuple(block.terminator for block, _ in exits))
    exiting, latch = exits[0][0], loop.latches[0]
    if "llvm.loop.disable_nonforced" in symbols.properties(llvm.loop_id(loop)):
        return Refusal("disabled-by-metadata", (latch.terminator,))
    return None if _test_position(outline, loop, exiting) else Refusal("unsupported-exit", (exiting.terminator,))


def _test_position(outline: Outline, loop: Loop[Block], exiting: Block) -> str | None:
    """Where the loop tests whether to go on; None if it has effects on both sides of the test.

    A fused loop runs all that comes before its members' tests, then one test, then all that comes after them.
    """
    structure, latch = outline.analyses.structure, loop.latches[0]
    if exiting.terminator.opcode != "br" or structure.loops.innermost(exiting) is not loop:
        return None
    if exiting is latch:
        return "latch"
    if latch.terminator.targets != [loop.header.label]:
        return None
    if exiting is loop.header and _is_quiet(outline, exiting):
        return "header"
    return "before latch" if structure.flow.predecessors[latch] == [exiting] and _is_quiet(outline, latch) else None


def _is_quiet(outline: Outline, block: Block) -> bool:
    footprint = outline.footprints.of_instructions(block.instructions)
    return not (footprint.reads or footprint.writes or footprint.barrier)


def _recurrences(outline: Outline, loop: Loop[Block], exiting: Block) -> Hashable | None:
    """The exit test and the recurrences that feed it, with the loop's own names taken out."""
    evolution, editor = outline.analyses.evolution, outline.analyses.editor
    staying = next(block for block in editor.successors(exiting) if block in loop)
    expressions = [evolution.condition(exiting, staying)]
    anonymous: dict[str, Expression] = {}
    for expression in expressions:  # the list grows while it is read
        if expression is None or len(anonymous) > _MAX_RECURRENCES or "undef" in expression.leaves():
            return None
        for name in expression.leaves():
            if name in anonymous or editor.home(name) not in loop.blocks:
                continue
            phi = editor.definition(name)
            if not phi or phi.opcode != "phi" or editor.block_of(phi) is not loop.header:
                return None
            if not (values := evolution.phi_values(phi, loop)):
                return None
            anonymous[name] = llvm.leaf(f"#{len(anonymous)}", evolution.width(phi.type) or 0)
            expressions += map(evolution.expression, values)
    return tuple(outline.analyses.values.canonical(each.substitute(anonymous)) for each in expressions if each)


class _Tails:
    """Recognises a loop that finishes, in small steps, what an earlier one began in large steps."""

    def __init__(self, evolution: llvm.Evolution) -> None:
        self._evolution, self._editor = evolution, evolution.editor
        self._strides: dict[Loop[Block], int] = {}
        self._stride_up_to: dict[Expression, int] = {}

    def continues(self, loop: Loop[Block], exiting: Block) -> bool:
        """Ask of each loop in turn."""
        if not (test := llvm.exit_test(self._evolution, loop, exiting)):
            return False
        stride = self._strides[loop] = abs(test.counter.step.signed_constant or 0)
        is_tail = self._modulus(test.bound) in set(self._strides.values()) - {0, 1}
        for phi in loop.header.phis:
            counter = self._evolution.recurrence(Operand(phi.type, phi.name), loop)
            if counter and counter.step.constant:
                begun = [self._stride_up_to.get(counter.start, 0), *self._sources(counter.start)]
                is_tail |= max(begun) > stride
        self._stride_up_to[test.bound] = stride
        return is_tail

    def _modulus(self, bound: Expression) -> int:
        """N, if `bound` is the remainder of a division by N."""
        if bound.op not in ("and", "urem", "srem"):
            return 0
        return (bound.arguments[1].constant or 0) + (bound.op == "and")

    def _sources(self, start: Expression) -> Iterator[int]:
        """The strides of the earlier loops whose results reach `start` through joins."""
        pending = list(start.leaves())
        for _ in range(_MAX_JOINS):
            if pending and (definition := self._editor.definition(pending.pop(0))):
                loop = self._evolution.structure.loops.innermost(self._editor.block_of(definition))
                if loop in self._strides:
                    yield self._strides[loop]
                elif definition.opcode == "phi":
                    pending += (value for value, _ in definition.incoming)
