"""The state of a workgroup on one path."""

from typing import Self

import attrs

from wavepass.asm import Function, Instruction, is_vector
from wavepass_cluster_barrier.pairing.program import Program, Step
from wavepass_cluster_barrier.pairing.protocol import Protocol
from wavepass_cluster_barrier.pairing.ranges import MASK, Ranges, coarsened, intersection
from wavepass_cluster_barrier.pairing.terms import Term, Terms, split, values_of
from wavepass_cluster_barrier.pairing.vector import Content

ENDED = -1
_MAX_FACTS = 64

Row = tuple[Content, ...]
"""One register in each wave."""


@attrs.define(eq=False, repr=False)
class Trail:
    """The end of a path: a cluster barrier, or a branch on a run-time value."""

    previous: "Trail | None"
    step: Step
    waves: int
    is_open: bool
    subject: Term | None = None
    wanted: Ranges = ()
    """The values of `subject` that send the branch this way."""
    is_taken: bool = False


@attrs.define
class Pace:
    """How far the waves have come since their path last had its turn to merge."""

    counted: int = 0
    """The waves whose arrival at their next step has been noted."""
    ahead: int = 0
    """Those that have come to a join, and wait for the others to."""
    missed: int = 0
    """How often some have had to go on without the others."""
    has_looped: bool = False


@attrs.define(eq=False)
class State:
    places: list[int]
    """Each wave's next step."""
    protocol: Protocol
    registers: dict[str, Row]
    facts: dict[Term, Ranges] = attrs.Factory(dict)
    trail: Trail | None = None
    last_choice: Trail | None = None
    last_handshake: Instruction | None = None
    is_guess: bool = False
    """The path went past something that is not understood, so a fault on it may not be real."""
    pace: Pace = attrs.Factory(Pace)
    variables: set[Term] = attrs.Factory(set)
    """The unknowns that joins into this very state made, and terms of them. Only they may stand for other values."""
    joins: int = 0

    def fork(self) -> Self:
        copies = (self.places.copy(), self.protocol.copy(), self.registers.copy(), self.facts.copy())
        history = (self.trail, self.last_choice, self.last_handshake)
        return type(self)(*copies, *history, self.is_guess, attrs.evolve(self.pace))

    def learn(self, term: Term, ranges: Ranges) -> None:
        """The newest fact is kept exactly. Older ones give way, so that a state stays small."""
        known = coarsened(values_of(term, self.facts))
        self.facts.pop(term, None)
        self.facts[term] = intersection(known, ranges)
        if len(self.facts) > _MAX_FACTS:
            del self.facts[next(iter(self.facts))]
        (low, high), *others = self.facts[term]
        if term.operation == "unknown" and low == high and not others:
            self._substitute(term, low)

    def _substitute(self, term: Term, number: int) -> None:
        """What is computed from it is then known too, such as the next value of a counter that wraps."""

        def pinned(content: Content) -> Content:
            base, offset = split(content) if isinstance(content, Term) else (None, 0)
            return number + offset & MASK if base is term else content

        self.registers = {name: tuple(map(pinned, row)) for name, row in self.registers.items()}


def initial_state(program: Program, terms: Terms) -> State:
    function, workgroup = program.function, program.workgroup
    waves, lanes = range(workgroup.waves), workgroup.target.wave_size
    registers: dict[str, Row] = {}
    for name in sorted(program.steps[0].live):
        content = None if is_vector(name) else terms.unknown(possible=1 if name == "scc" else MASK)
        registers[name] = (content,) * len(waves)
    registers["exec_lo"] = tuple((1 << min(workgroup.threads - wave * lanes, lanes)) - 1 for wave in waves)
    registers["v0"] = tuple(tuple(_thread_id(function, wave * lanes + n) for n in range(lanes)) for wave in waves)
    holder, first_bit, width = workgroup.wave_index
    rest = terms.unknown(possible=MASK & ~((1 << width) - 1 << first_bit))
    registers[holder] = tuple(terms.apply("or", rest, wave << first_bit) for wave in waves)
    # A section finds the wave index in place. A kernel must compute it.
    operands = (each for i in function.instructions if "sgprWaveIdx" in i.arguments for each in i.operands)
    for name in {name for operand in operands if operand.text == "s[sgprWaveIdx]" for name in operand.registers}:
        registers[name] = (None,) * len(waves) if function.kernel.is_declared else tuple(waves)
    return State([0] * len(waves), Protocol(alive=(1 << len(waves)) - 1), registers)


def _thread_id(function: Function, thread: int) -> int:
    """v0 packs x, y and z. A workgroup whose shape the file does not give is taken to be a row."""
    width, height, *_ = (*(max(size, 1) for size in function.kernel.workgroup_dims or ()), 1024, 1024)
    return thread % width | thread // width % height << 10 | thread // (width * height) << 20
