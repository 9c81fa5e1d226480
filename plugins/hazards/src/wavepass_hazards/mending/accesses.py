"""The waits that no register asks for: at the ends of a callee, at fenced barriers, and above loops."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence

from wavepass.asm import Block, Function, Instruction
from wavepass.asm.semantics import lds_access_kind
from wavepass.ir import ControlFlow, Loops
from wavepass_hazards.families.counting import Counting
from wavepass_hazards.lds.program import signalled_scope
from wavepass_hazards.paths.findings import Conflict, Fix, name
from wavepass_hazards.paths.flow import Paths
from wavepass_hazards.paths.in_flight import InFlight, Pending

_INVALIDATES = re.compile(r"global_inv|buffer_(gl[01]_inv|inv|wbinv)")
_GLOBAL = ("global_", "buffer_", "flat_")


def in_flight_at(
    function: Function, counting: Counting, is_wanted: Callable[[Instruction], object]
) -> dict[Instruction, list[Pending]]:
    """The accesses that are unfinished on some path to each wanted instruction."""

    def run(code: Sequence[Instruction], flight: InFlight) -> Iterator[tuple[Instruction, list[Pending]]]:
        for instruction in code:
            if is_wanted(instruction):
                yield instruction, flight.pending()
            flight.step(instruction)

    if not any(map(is_wanted, function.instructions)):
        return {}
    return dict(Paths.of(function).solve(InFlight(counting), run))


def finishing(
    function: Function,
    counting: Counting,
    is_wanted: Callable[[Instruction], object],
    must_finish: Callable[[Instruction, Pending], object],
) -> list[Conflict]:
    """The conflicts whose fixes finish the chosen accesses above each wanted instruction. Each is taken as made."""

    def run(code: Sequence[Instruction], flight: InFlight) -> Iterator[Conflict]:
        for instruction in code:
            for each in flight.pending() if is_wanted(instruction) else ():
                if must_finish(instruction, each):
                    problem = f"{instruction.mnemonic} comes before {name(each.instruction)} has finished"
                    fix = Fix.wait(counting, each.queue.counter, each.count)
                    yield Conflict("unfinished", each.instruction, instruction, problem, fix)
                    flight.wait_for(each.queue.counter, each.count)
            flight.step(instruction)

    return Paths.of(function).solve(InFlight(counting), run) if any(map(is_wanted, function.instructions)) else []


def at_calling_convention(function: Function, counting: Counting) -> list[Conflict]:
    """A callee first waits for its caller's loads, and finishes its own before it returns."""
    returns = {each for each in function.instructions if each.opcode == "s_set_pc_i64" and not each.target}
    if function.kernel.is_declared or function.is_section or not returns:
        return []
    code = function.instructions
    first = next(each for each in code if not each.opcode.startswith("s_wait"))
    drained = {counter for each in code[: code.index(first)] for counter, n in counting.waits(each).items() if not n}
    owed = [counter for counter in counting.argument_counters if counter not in drained]
    problem = f"{first.mnemonic} may come before the caller's loads have finished"
    found = [Conflict("entry", first, first, problem, Fix.wait(counting, counter, 0)) for counter in owed]
    counters = counting.argument_counters
    return found + finishing(function, counting, returns.__contains__, lambda _, each: each.queue.counter in counters)


def at_fenced_barriers(function: Function, counting: Counting) -> list[Conflict]:
    """An invalidation right after a barrier shows that the waves pass data through global memory."""
    fenced, barrier = set[Instruction](), None
    for each in function.instructions:
        if signalled_scope(each):
            barrier = each
        elif barrier and _INVALIDATES.match(each.opcode):
            fenced.add(barrier)
        elif each.unit.is_memory:
            barrier = None

    def is_global(_: Instruction, access: Pending) -> bool:
        return access.instruction.opcode.startswith(_GLOBAL) and not _INVALIDATES.match(access.instruction.opcode)

    return finishing(function, counting, fenced.__contains__, is_global)


def at_every_lds_use(function: Function, counting: Counting) -> list[Conflict]:
    """For code whose addresses cannot be followed: no LDS access crosses a barrier, and no copy another access."""

    def may_race(use: Instruction, access: Pending) -> object:
        first = access.instruction
        return lds_access_kind(first) and (signalled_scope(use) or first.unit is not use.unit)

    return finishing(function, counting, lambda each: signalled_scope(each) or lds_access_kind(each), may_race)


def above_loops(function: Function, counting: Counting, conflicts: Iterable[Conflict]) -> list[Conflict]:
    """A loop waits for an access from above it once, at its entry. Inside, the wait would hold up every trip."""
    loops = sorted(Loops(ControlFlow.of(function)), key=lambda loop: -len(loop.blocks))
    homes: dict[Instruction, Block] = {each: block for block in function.blocks for each in block.instructions}
    owed: dict[Instruction, set[tuple[Instruction, str]]] = {}
    for conflict in conflicts:
        first, second = homes[conflict.first], homes[conflict.second]
        if loop := next((each for each in loops if second in each.blocks and first not in each.blocks), None):
            for entry in loop.entering:
                if entry.instructions:
                    owed.setdefault(entry.instructions[-1], set()).add((conflict.first, conflict.remedy))

    def is_owed(last: Instruction, access: Pending) -> bool:
        return access.instruction is not last and (access.instruction, access.queue.counter) in owed[last]

    return finishing(function, counting, owed.__contains__, is_owed)
