"""What a family's table says about its wait counters: which queues an instruction joins, and what a wait asks for."""

import re
from collections.abc import Mapping

import attrs

from wavepass.asm import Instruction, wait_counts
from wavepass.targets import Counters
from wavepass_hazards.families.parts import NOTHING, Part, results
from wavepass_hazards.families.signatures import signature_of

_RESULT_COUNTERS = ("vmcnt", "lgkmcnt", "loadcnt", "dscnt", "kmcnt", "samplecnt", "bvhcnt")


@attrs.frozen(eq=False)
class Queue:
    """Instructions of one kind on one counter. Queues that share a counter finish in any order among themselves."""

    counter: str
    name: str
    members: str
    """A pattern for their signatures. Of a counter's queues, an instruction joins the first that matches."""
    is_ordered: bool = True
    results_of: Part = results
    """The registers that a member may yet write."""
    sources_of: Part = NOTHING
    """Those that it may yet read."""
    capacity: int = 63
    """The counter's largest value, at which the wave stalls."""
    binds: str = ""
    """A pattern for the instructions that must wait. The hardware keeps the others in order."""
    overwritten_in_order: bool = False
    """A later member may have the same result register."""
    written_apart: str = r"(?!)"
    """A pattern for the members for which that does not hold, since their results take another way."""
    drained_by: str = r"(?!)"
    """A pattern for the instructions that wait for all of it."""
    is_extra: bool = False
    """Its members join it as well as their first queue on the counter."""
    counts_twice: str = r"(?!)"
    mode: str = ""
    """The `Mode` without which the hardware does the waiting."""
    ends_with_access: bool = False
    """A member has left it at the latest when its memory access is complete."""
    doubt: str = ""
    """Why a wait that only this queue asks for is not shown to be needed."""
    source_doubt: str = ""
    """Why overwriting a source is not shown to be a fault."""
    usually_done_after: int = 0
    """With so many later members, a missing wait is only a warning."""
    usual_latency: int = 0
    """In cycles, where a missing wait that so much time hides is only a warning."""


@attrs.frozen
class Mode:
    """A field of a hardware register that hands some of the waiting to the program when it is not 0."""

    name: str
    register: str
    mask: int


@attrs.frozen
class Role:
    """What instructions of one signature are to the queues."""

    joins: tuple[tuple[Queue, int], ...]
    """With how much it adds to the counter."""
    drains: tuple[Queue, ...]
    is_bound_by: frozenset[Queue]


@attrs.frozen(eq=False)
class Counting:
    all_queues: tuple[Queue, ...]
    counters: Counters
    modes: tuple[Mode, ...] = ()
    spellings: Mapping[str, str] = attrs.Factory(dict)
    """What to write before the count, for each wait instruction whose opcode alone will not do."""
    keeps_halves_apart: bool = True
    """While a load into half of a register is in flight, the other half may be used."""
    _roles: dict[str, Role] = attrs.field(factory=dict, init=False)

    @property
    def argument_counters(self) -> list[str]:
        """Those whose accesses a call may leave in flight, and a return may not."""
        counters = dict.fromkeys(queue.counter for queue in self.all_queues if not queue.mode)
        return [each for each in counters if each in _RESULT_COUNTERS]

    def role(self, instruction: Instruction) -> Role:
        signature = signature_of(instruction)
        if signature not in self._roles:
            members = [queue for queue in self.all_queues if re.match(queue.members, signature)]
            joined = {(queue.counter, queue.is_extra): queue for queue in reversed(members)}.values()
            self._roles[signature] = Role(
                tuple((queue, 2 if re.match(queue.counts_twice, signature) else 1) for queue in joined),
                tuple(queue for queue in self.all_queues if re.match(queue.drained_by, signature)),
                frozenset(queue for queue in self.all_queues if re.match(queue.binds, signature)),
            )
        return self._roles[signature]

    def queues(self, instruction: Instruction) -> tuple[Queue, ...]:
        """The queues that it stays in until its memory access is complete."""
        return tuple(queue for queue, _ in self.role(instruction).joins if not (queue.mode or queue.is_extra))

    def waits(self, instruction: Instruction) -> dict[str, int]:
        return wait_counts(instruction, self.counters)

    def wait_text(self, counter: str, count: int) -> str:
        """The instruction that lets so many stay on the counter."""
        return self.wait_lines({counter: count})[0]

    def wait_lines(self, counts: Mapping[str, int]) -> list[str]:
        """The same for several counters. Those that one instruction can hold share it."""
        fields: dict[str, list[str]] = {}
        for counter, wanted in counts.items():
            opcode, layout = self._instruction_for(counter)
            count = self.encodable(counter, wanted)
            named = f"{'' if counter.endswith('cnt') else 'depctr_'}{counter}({count})"
            fields.setdefault(opcode, []).append(f"{count:#x}" if len(layout) == 1 else named)
        return [" ".join([self.spellings.get(opcode, opcode), *each]) for opcode, each in fields.items()]

    def encodable(self, counter: str, count: int) -> int:
        """The largest count up to `count` that still asks for a wait."""
        _, layout = self._instruction_for(counter)
        return min(count, max((1 << layout[counter].bit_count()) - 2, 0))

    def _instruction_for(self, counter: str) -> tuple[str, Mapping[str, int]]:
        return next(each for each in self.counters.layouts.items() if counter in each[1])
