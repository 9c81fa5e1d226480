"""The distances that a family's rules ask for, along every path.

A window holds the recent instructions that some rule still counts from. Distance is counted twice: as the ISA does, and
with the time that the matrix pipe must stall the wave. What is too close only by the first count is a doubt.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import attrs

from wavepass.asm import Instruction, is_vector
from wavepass.targets import Unit
from wavepass_hazards.families.parts import REGARDLESS
from wavepass_hazards.families.rules import Clock, Family, Rule
from wavepass_hazards.families.signatures import signature_of
from wavepass_hazards.paths.findings import Conflict, Fix, name, spell
from wavepass_hazards.paths.flow import Paths
from wavepass_hazards.paths.in_flight import hides_code

_LONGEST_NOP = 16


class _Time(NamedTuple):
    """A reading of each `Clock`, the wait states with the stalls, and how many `s_nop` and waits for the whole VALU."""

    states: int = 0
    slots: int = 0
    work: int = 0
    stalled: int = 0
    nops: int = 0
    drains: int = 0


_HANDS = {Clock.WAIT_STATES: 0, Clock.VECTOR_SLOTS: 1, Clock.VECTOR_WORK: 2}


@attrs.frozen
class _Kind:
    """What instructions of one signature do to the window."""

    signature: str
    reach: _Time
    """How far its rules count on each clock."""
    passes: int
    takes_slot: bool


@attrs.define
class _Window:
    now: _Time = attrs.Factory(_Time)
    recent: dict[Instruction, tuple[_Kind, _Time]] = attrs.Factory(dict)
    """With the time just after each."""
    pipe_busy: int = 0
    """For how many more wait states the matrix pipe may hold up a vector instruction."""
    rewritten: dict[str, int] = attrs.Factory(dict)
    """When a scalar or a matrix instruction of this block last wrote each register."""

    def copy(self) -> Self:
        return attrs.evolve(self, recent=self.recent.copy(), rewritten={})

    def merge(self, other: Self) -> bool:
        changed = other.pipe_busy < self.pipe_busy
        self.pipe_busy = min(self.pipe_busy, other.pipe_busy)
        for instruction, (kind, theirs) in other.recent.items():
            issued = _Time(*(time + ours - now for time, ours, now in zip(theirs, self.now, other.now, strict=True)))
            known = self.recent.get(instruction)
            # Slots do not pass where code is skipped, so without this a window would grow with every branch.
            if not (known or kind.reach.states or kind.reach.work) and self._stands_in_for(instruction, kind, issued):
                continue
            entry = (kind, _Time(*map(max, known[1], issued)) if known else issued)
            changed |= entry != known
            self.recent[instruction] = entry
        return changed

    def _stands_in_for(self, instruction: Instruction, kind: _Kind, issued: _Time) -> bool:
        """Whether it has, for each of its operands, one like it that is no more slots away."""
        alike = [each for each, (other, time) in self.recent.items() if other is kind and time.slots >= issued.slots]
        held = {(place, operand.registers) for each in alike for place, operand in enumerate(each.operands)}
        return bool(alike) and held.issuperset(enumerate(operand.registers for operand in instruction.operands))


def wait_states(instruction: Instruction) -> int:
    """A count that cannot be evaluated is taken for the largest."""
    if instruction.opcode != "s_nop":
        return 1
    count = instruction.symbols.evaluate(instruction.arguments)
    return _LONGEST_NOP if count is None else count % _LONGEST_NOP + 1


def conflicts(paths: Paths, family: Family, *, mends: bool = False) -> list[Conflict]:
    """With `mends`, each fix is enough for the doubts too, and is taken as made."""
    return paths.solve(_Window(), _Checker(family, mends).run)


@attrs.frozen
class _Checker:
    family: Family
    mends: bool
    _kinds: dict[str, _Kind] = attrs.field(factory=dict, init=False)

    def run(self, code: Sequence[Instruction], window: _Window) -> Iterator[Conflict]:
        for instruction in code:
            if hides_code(instruction):
                window.recent.clear()
                continue
            kind = self._kind(instruction)
            stall = window.pipe_busy if kind.takes_slot else 0
            broken = list(self._broken(instruction, kind, window, stall))
            if broken and self.mends:
                worst = max(broken, key=lambda each: (each.missing, _HANDS[each.rule.clock]))
                yield _conflict(instruction, worst)
                _pad(window, worst.rule.clock, worst.missing)
            elif broken:
                # An error comes before a doubt, and a doubt that is shown by default before one that is not.
                worst = max(broken, key=lambda each: (not each.doubt, not each.rule.is_pedantic, each.missing))
                yield _conflict(instruction, worst)
            _advance(window, instruction, kind, stall, self.family.counting.waits(instruction).get("va_vdst") == 0)

    def _kind(self, instruction: Instruction) -> _Kind:
        signature = signature_of(instruction)
        if signature not in self._kinds:
            rules = self.family.rules_after(signature)
            reach = (max((rule.needs for rule in rules if rule.clock is clock), default=0) for clock in _HANDS)
            takes_slot = bool(re.match(self.family.takes_slot, signature))
            self._kinds[signature] = _Kind(signature, _Time(*reach), self.family.passes_of(signature), takes_slot)
        return self._kinds[signature]

    def _broken(self, second: Instruction, kind: _Kind, window: _Window, stall: int) -> Iterator["_Broken"]:
        now = window.now
        for first, (earlier, issued) in window.recent.items():
            for rule in self.family.rules_between(earlier.signature, kind.signature):
                hand = _HANDS[rule.clock]
                distance = now[hand] - issued[hand]
                if distance >= rule.needs or not (held := rule.first_part(first)):
                    continue
                shared = [register for register in rule.second_part(second) if register in held]
                if earlier.passes:  # The pipe finishes in order, so only a register's last writer counts.
                    shared = [register for register in shared if window.rewritten.get(register, -1) <= issued.states]
                if shared and not (rule.unless and rule.unless(first, second)):
                    doubt = rule.doubt or _doubt(rule, first, shared, window, stall)
                    yield _Broken(rule, first, shared, distance, doubt)


def _doubt(rule: Rule, first: Instruction, registers: Sequence[str], window: _Window, stall: int) -> str:
    now, (_, issued) = window.now, window.recent[first]
    if all(window.rewritten.get(each, -1) > issued.states and not is_vector(each) for each in registers):
        return "a scalar instruction has replaced the value since"
    if rule.clock is Clock.WAIT_STATES and now.stalled + stall - issued.stalled >= rule.needs:
        return "a matrix instruction may hold up the vector instructions for long enough"
    if rule.scalar_doubt and now.states - issued.states >= rule.needs:
        return rule.scalar_doubt
    if now.drains > issued.drains:
        return "a wait for every vector result lies between"
    seen_at = rule.seen_at if now.nops == issued.nops else None
    if seen_at and all(now.states - issued.states >= seen_at(first, register) for register in registers):
        return "kernels that AMD ships take the first registers of a result as early"
    return ""


class _Broken(NamedTuple):
    rule: Rule
    first: Instruction
    registers: list[str]
    distance: int
    doubt: str

    @property
    def missing(self) -> int:
        return self.rule.needs - self.distance


def _pad(window: _Window, clock: Clock, count: int) -> None:
    now = window.now
    window.now = now._replace(
        states=now.states + count,
        slots=now.slots + count * (clock is not Clock.WAIT_STATES),
        work=now.work + count * (clock is Clock.VECTOR_WORK),
        stalled=now.stalled + count,
    )


def _advance(window: _Window, instruction: Instruction, kind: _Kind, stall: int, drains: bool) -> None:
    opcode, before = instruction.opcode, window.now
    states = wait_states(instruction)
    window.now = now = _Time(
        before.states + states,
        before.slots + kind.takes_slot,
        before.work + (kind.takes_slot and opcode != "v_nop"),
        before.stalled + states + stall,
        before.nops + (opcode == "s_nop"),
        before.drains + drains,
    )
    window.pipe_busy = kind.passes - 1 if kind.passes else max(window.pipe_busy - states - stall, 0)
    window.recent = {
        first: (earlier, issued)
        for first, (earlier, issued) in window.recent.items()
        if now.states - issued.states < earlier.reach.states
        or now.slots - issued.slots < earlier.reach.slots
        or now.work - issued.work < earlier.reach.work
    }
    if instruction.unit is Unit.SALU or kind.passes:
        window.rewritten.update(dict.fromkeys(instruction.writes, now.states))
    if any(kind.reach):
        window.recent[instruction] = (kind, now)


def _conflict(second: Instruction, broken: _Broken) -> Conflict:
    rule, first, registers, distance, doubt = broken
    count = f"{distance} {rule.clock.value}{'s' * (distance != 1)}"
    if rule.first_part is REGARDLESS:
        problem = f"{second.mnemonic} comes {count} after {name(first)}"
    else:
        verb = "overwrites" if registers[0] in second.writes and registers[0] not in second.reads else "uses"
        did = "reads" if registers[0] in first.reads and registers[0] not in first.writes else "writes"
        problem = f"{second.mnemonic} {verb} {spell(registers)} {count} after {name(first)} {did} it"
    problem, fix = f"{problem}, and needs {rule.needs}", _padding(rule.clock, broken.missing, second)
    return Conflict(rule.code, first, second, problem, fix, doubt, rule.clock.value, broken.missing, rule.is_pedantic)


def _padding(clock: Clock, missing: int, second: Instruction) -> Fix:
    if clock is Clock.WAIT_STATES:
        return Fix(tuple(f"s_nop {min(left, _LONGEST_NOP) - 1}" for left in range(missing, 0, -_LONGEST_NOP)))
    if clock is Clock.VECTOR_SLOTS:
        return Fix(("v_nop",) * missing, words=f"{missing} 'v_nop'")
    # A copy of a register onto itself changes nothing, unless its operands are in different banks.
    source = next(filter(is_vector, second.reads), None)
    copies = (f"v_mov_b32 {source}, {source}",) * missing if source and not second.vgpr_msb else ()
    return Fix(copies, words="a vector instruction other than 'v_nop'")
