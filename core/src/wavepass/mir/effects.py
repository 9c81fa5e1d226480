"""What an instruction reads, writes and orders. An opcode that is not known may do anything."""

import re
from functools import lru_cache

from wavepass.machine import Effects
from wavepass.mir.instruction import Instruction
from wavepass.mir.registers import Registers, physical_lanes
from wavepass.targets import Memory, Ordering, opcode_of_mir

# The opcode table has the processor's instructions. These are LLVM's own.
_PSEUDOS = (
    (r"(COPY|IMPLICIT_DEF|KILL|REG_SEQUENCE|INSERT_SUBREG|DBG_\w+|AV_MOV_\w+)$", Ordering.REGISTERS),
    (r"(V_CNDMASK_B64|[SV]_(ADD|SUB)_(U64|CO)|S_MUL_\w64_\w32|V_MAX_BF16)_PSEUDO", Ordering.REGISTERS),
    (r"V_FMA_MIX_B?F16_t16|V_(ADD|SUB)_U64_e", Ordering.REGISTERS),
    (r"(ATOMIC_FENCE|WAVE_BARRIER|(WAIT_)?ASYNCMARK)$|BUFFER_LOAD_\w+_LDS_", Ordering.BARRIER),
)
_ORDERED_ACCESS = re.compile(r"\b(?:volatile|unordered|monotonic|acquire|release|acq_rel|seq_cst)\b")
_WALLS = {
    "INLINEASM": "inline-asm",
    "SCHED_": "sched-barrier",
    "IGLP_": "sched-barrier",
    "S_SETPRIO": "priority",
}
_EXEC = physical_lanes("$exec")[0]


def effects_of(instruction: Instruction, registers: Registers) -> Effects:
    if instruction.is_debug:
        return Effects()
    ordering, memory, reason = _classify(instruction.opcode)
    effects = Effects(ordering=ordering, memory=memory, reason=reason)
    for operand in instruction.operands:
        if not operand.register or (not operand.is_def and ("undef" in operand.flags or "internal" in operand.flags)):
            continue
        touched = effects.writes if operand.is_def else effects.reads
        for name, lanes in registers.lanes(operand):
            touched[name] = touched.get(name, 0) | lanes
            if operand.is_def and "dead" in operand.flags:
                effects.clobbers.add(name)
            if operand.is_def and "undef" in operand.flags and operand.subregister:
                effects.discards[name] = registers.all_lanes(name)
    for name in effects.discards:
        effects.discards[name] &= ~effects.writes[name]
    # A copy into a VGPR obeys the execution mask without saying so.
    if "$exec" not in effects.reads and any(registers.bank(name) == "vector" for name in effects.writes):
        effects.reads[_EXEC[0]] = _EXEC[1]
    if ordering in (Ordering.LOAD, Ordering.STORE) and _ORDERED_ACCESS.search(instruction.memory):
        effects.ordering = Ordering.BARRIER
    if instruction.is_bundle:
        effects.ordering, effects.reason = Ordering.WALL, "bundle"
    elif "$exec" in effects.writes:
        effects.ordering, effects.reason = Ordering.WALL, "writes-exec"
    elif instruction.is_terminator:
        effects.ordering, effects.reason = Ordering.WALL, "terminator"
    if effects.ordering >= Ordering.BARRIER:
        effects.memory = Memory.ANY
    return effects


@lru_cache(maxsize=1 << 12)
def _classify(opcode: str) -> tuple[Ordering, Memory, str]:
    entry = opcode_of_mir(opcode)
    ordering = next((kind for pattern, kind in _PSEUDOS if re.match(pattern, opcode)), entry.ordering)
    if ordering is Ordering.WALL:
        reason = next((why for prefix, why in _WALLS.items() if opcode.startswith(prefix)), "unknown-opcode")
        return ordering, Memory.ANY, reason
    return ordering, Memory.NONE if ordering is Ordering.REGISTERS else entry.memory, ""
