"""`WaitCounts`: no instruction touches a register that one still in flight has not finished with.

    ds_read_b32 v1, v0
    ds_read_b32 v2, v0 offset:4
    s_waitcnt lgkmcnt(1)
    v_add_f32 v3, v1, v2        ; v2 may not have arrived

Whether memory itself is read too early is for `LdsBarriers` to say.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Self

import attrs

from wavepass import Context, Diagnostic
from wavepass.asm import Flow, Function, Instruction
from wavepass.targets import Unit
from wavepass_hazards.checks.indexing import Indexed, indexed_accesses
from wavepass_hazards.distance.hidden_waits import HiddenWaits
from wavepass_hazards.families import family_of
from wavepass_hazards.families.counting import Counting, Mode
from wavepass_hazards.families.rules import Family
from wavepass_hazards.families.signatures import half_of, hardware_field
from wavepass_hazards.paths.findings import Conflict, Fix, diagnostics, name, on_feasible_paths, spell
from wavepass_hazards.paths.in_flight import InFlight, Pending, hides_code


@attrs.define
class _State:
    flight: InFlight
    modes: frozenset[str] = frozenset({""})
    """Those that are on along some path. A queue that needs none has the mode ""."""

    def copy(self) -> Self:
        return attrs.evolve(self, flight=self.flight.copy())

    def merge(self, other: Self) -> bool:
        before, self.modes = self.modes, self.modes | other.modes
        return self.flight.merge(other.flight) or self.modes != before


def check(function: Function, context: Context) -> Iterable[Diagnostic]:
    family = family_of(context.target)
    return diagnostics(conflicts(function, family)) if family else []


def conflicts(function: Function, family: Family, *, mends: bool = False) -> Sequence[Conflict]:
    """With `mends`, every fix is taken as made, that of a doubt too, so that none is asked for twice."""
    code = (instruction for instruction in function.instructions)
    has_lds = function.kernel.lds_bytes != 0 or any(each.unit is Unit.LDS for each in code)
    checker = _Checker(family.counting, has_lds, HiddenWaits(function, family), indexed_accesses(function), mends)
    return on_feasible_paths(function, lambda paths: paths.solve(_State(InFlight(family.counting)), checker.run))


@attrs.frozen
class _Checker:
    counting: Counting
    has_lds: bool
    races: HiddenWaits
    indexed: Mapping[Instruction, Indexed]
    mends: bool

    def run(self, code: Sequence[Instruction], state: _State) -> Iterator[Conflict]:
        flight = state.flight
        for instruction in code:
            if hides_code(instruction) and instruction.flow is not Flow.CALL:
                yield from _unseen(instruction, flight)
            flight.wait(instruction)
            if index := self.indexed.get(instruction):
                yield from _indexed_clashes(instruction, index, flight)
            if held := flight.holders(instruction.reads, instruction.writes):
                yield from self._clashes(instruction, held, state)
            for queue, weight in self.counting.role(instruction).joins:
                if queue.mode in state.modes:
                    flight.hold(instruction, queue, weight)
            for mode in self.counting.modes:
                if (is_on := _switches(instruction, mode)) is not None:
                    state.modes = state.modes | {mode.name} if is_on else state.modes - {mode.name}

    def _clashes(self, instruction: Instruction, held: Iterable[Pending], state: _State) -> Iterator[Conflict]:
        """One for each counter. The wait that it asks for is taken as given, so that a fault is reported once."""
        role, needed = self.counting.role(instruction), dict[str, list[Pending]]()
        for pending in held:
            if pending.queue.mode not in state.modes:
                continue
            if pending.queue not in role.is_bound_by:
                _pass_on(instruction, pending, state.flight)
            elif self._must_wait(instruction, pending):
                needed.setdefault(pending.queue.counter, []).append(pending)
        for counter, awaited in needed.items():
            worst = min(awaited, key=lambda each: (bool(self._doubt(each) or _hint(instruction, each)), each.count))
            registers = [each.tag for each in awaited if each.instruction is worst.instruction]
            is_needed = not (doubt := self._doubt(worst) or _hint(instruction, worst))
            if is_needed and not self.mends:
                doubt = self.races.excuse(instruction, awaited, state.flight)
            count = min(each.count for each in awaited)
            fix = Fix.wait(self.counting, counter, count)
            code, problem = _describe(instruction, worst, registers)
            yield Conflict(code, worst.instruction, instruction, problem, fix, doubt, counter, -count)
            if self.mends:
                state.flight.wait_for(counter, self.counting.encodable(counter, count))
            elif is_needed:
                state.flight.wait_for(counter, count)

    def _must_wait(self, instruction: Instruction, pending: Pending) -> bool:
        register, queue = pending.tag, pending.queue
        halves = half_of(pending.instruction, register) + half_of(instruction, register)
        if halves in ("lh", "hl") and self.counting.keeps_halves_apart:
            return False
        if pending.is_source:
            return True
        is_member = any(joined is queue for joined, _ in self.counting.role(instruction).joins)
        may_overtake = any(re.match(queue.written_apart, each.opcode) for each in (instruction, pending.instruction))
        return register in instruction.reads or may_overtake or not (is_member and queue.overwritten_in_order)

    def _doubt(self, pending: Pending) -> str:
        queue = pending.queue
        if pending.count >= queue.capacity:
            return f"it is safe if the wave stalls when {queue.counter} is full"
        if 0 < queue.usually_done_after <= pending.count:
            return "AMD's kernels leave out the wait after so many later instructions"
        if (
            pending.instruction.opcode.startswith("flat_")
            and not self.has_lds
            and queue.counter in ("lgkmcnt", "dscnt")
        ):
            return "the kernel shows no LDS that a flat address could point to"
        return queue.source_doubt if pending.is_source else queue.doubt


def _hint(instruction: Instruction, pending: Pending) -> str:
    reader = pending.instruction if pending.is_source else instruction
    is_prefetch = reader.opcode.startswith(("global_prefetch", "flat_prefetch"))
    return "a prefetch from a wrong address changes no result" if is_prefetch and pending.queue.mode else ""


def _indexed_clashes(instruction: Instruction, index: Indexed, flight: InFlight) -> Iterator[Conflict]:
    loads = [each for each in flight.holders(index.registers, ()) if not each.queue.mode]
    if load := min(loads, key=lambda each: each.count, default=None):
        verb, doubt = ("reaches", "") if index.is_known else ("may reach", "the index is known only at run time")
        problem = (
            f"{instruction.mnemonic} {verb} {load.tag} by an index, and {name(load.instruction)} may still write it"
        )
        fix = Fix.wait(flight.counting, load.queue.counter, load.count)
        yield Conflict(
            "indexed-early", load.instruction, instruction, problem, fix, doubt, load.queue.counter, -load.count
        )


def _unseen(instruction: Instruction, flight: InFlight) -> Iterator[Conflict]:
    """A callee waits by convention. An unknown word may or may not."""
    if load := flight.newest_load():
        problem = f"{instruction.mnemonic} is not understood, so {name(load.instruction)} is not followed past it"
        fix = Fix.wait(flight.counting, load.queue.counter, 0)
        yield Conflict("unseen-code", load.instruction, instruction, problem, fix, "it may hold the wait")


def _pass_on(instruction: Instruction, pending: Pending, flight: InFlight) -> None:
    """The hardware keeps these two in order, so whoever waits for this one waits for both."""
    if pending.queue.ends_with_access:
        flight.wait_for(pending.queue.counter, pending.count)
    elif pending.tag in instruction.writes or pending.queue.is_extra:
        flight.release(pending.queue, pending.tag)


def _describe(instruction: Instruction, pending: Pending, registers: Sequence[str]) -> tuple[str, str]:
    """The code of the fault, and its wording."""
    start, other = f"{instruction.mnemonic} overwrites {spell(registers)}", name(pending.instruction)
    if pending.is_source:
        return "source-overwritten", f"{start}, which {other} may not have read yet"
    order = "" if pending.queue.is_ordered else f" ({pending.queue.name} accesses finish in any order)"
    if pending.tag not in instruction.reads:
        return "result-overwritten", f"{start}, which {other} may still write{order}"
    return "result-early", f"{instruction.mnemonic} reads {spell(registers)}, which {other} may not have written{order}"


def _switches(instruction: Instruction, mode: Mode) -> bool | None:
    """Whether it switches the mode on or off; None if it leaves it alone, or sets it to what is not known."""
    if not instruction.opcode.startswith("s_setreg"):
        return None
    register, first, width = hardware_field(instruction)
    mask = ((1 << width) - 1) << first & mode.mask
    value = instruction.operands[-1].value if instruction.operands else None
    return bool(value << first & mask) if register == mode.register and mask and value is not None else None
