"""What an instruction reads, writes and orders. An opcode that is not listed here may do anything."""

import enum
import re
from functools import lru_cache

import attrs

from wavepass.mir.instruction import Instruction
from wavepass.mir.registers import Lanes, Registers, physical_lanes


class Memory(enum.Flag):
    NONE = 0
    LDS = enum.auto()
    GLOBAL = enum.auto()
    PRIVATE = enum.auto()
    ANY = LDS | GLOBAL | PRIVATE


class Ordering(enum.IntEnum):
    """What may not cross an instruction, apart from its register dependences. Later members are stricter."""

    REGISTERS = 0
    """Nothing: it is a pure function of its operands."""
    LOAD = 1
    STORE = 2
    BARRIER = 3
    """Anything that touches memory: fences, barriers, waits, atomics, volatile accesses and asynchronous copies."""
    WALL = 4
    """Anything at all."""


@attrs.define(eq=False)
class Effects:
    reads: Lanes = attrs.Factory(dict)
    writes: Lanes = attrs.Factory(dict)
    discards: Lanes = attrs.Factory(dict)
    """The other lanes of a register that it defines in part with `undef`."""
    clobbers: set[str] = attrs.Factory(set)
    """The registers of `writes` whose new value is marked dead."""
    ordering: Ordering = Ordering.REGISTERS
    memory: Memory = Memory.NONE
    """What it accesses or orders."""
    reason: str = ""
    """Why it is a wall: `unknown-opcode`, `inline-asm`, `bundle`, `sched-barrier`, `terminator` or `writes-exec`."""


_ARITHMETIC = (
    "ABS|ABSDIFF|ADD|ADDC|AND|ANDN|ASHR|BFE|BFM|CEIL|CMP|CVT|FLOOR|FMA|FMAAK|FMAC|FMAMK|LSHL|LSHR|MAX|MAXIMUM|MIN|MINIMUM"
    "|MOV|MUL|NOT|OR|ORN|RNDNE|SUB|SUBB|TRUNC|XNOR|XOR|BCNT"
)
_SCALAR = "ADDK|BITCMP|BITREPLICATE|BITSET|BREV|CMOV|CMOVK|CMPK|CSELECT|FF|FLBIT|MOVK|MULK|NAND|NOR|PACK|SEXT"
_VECTOR = (
    "ACCVGPR|ALIGNBIT|ALIGNBYTE|ASHRREV|BFI|BFREV|BITOP|CNDMASK|COS|DIV|DOT|DOT2C|EXP|FFBH|FFBL|FRACT|FREXP|LDEXP|LOG"
    "|LSHLREV|LSHRREV|MAC|MAD|MADAK|MADMK|MAXMIN|MBCNT|MED|MFMA|MINMAX|PACK|PERM|PERMLANE|PERMLANEX|PK|PRNG|RCP"
    "|READFIRSTLANE|READLANE|RSQ|S_EXP|S_LOG|S_RCP|S_RSQ|S_SQRT|SAD|SAT|SIN|SMFMAC|SQRT|SUBBREV|SUBREV|SWAP|SWMMAC|TANH|WMMA|WRITELANE|XAD"
)
_VECTOR_MEMORY = "(?:T?BUFFER|GLOBAL|FLAT|SCRATCH|CLUSTER)"
_KINDS = (
    (r"(?:COPY|IMPLICIT_DEF|KILL|REG_SEQUENCE|INSERT_SUBREG|DBG_\w+|AV_MOV_\w+)$", Ordering.REGISTERS),
    (rf"(?:S_(?:{_ARITHMETIC}|{_SCALAR})|V_(?:{_ARITHMETIC}|{_VECTOR}))\d*_", Ordering.REGISTERS),
    (r"ATOMIC_FENCE$|WAVE_BARRIER$|(?:WAIT_)?ASYNCMARK$|S_BARRIER|S_WAIT(?:CNT|_\w+CNT)|TENSOR_", Ordering.BARRIER),
    (rf"{_VECTOR_MEMORY}_(?:\w*(?:ASYNC|ATOMIC|_LDS)|INV|WB|PREFETCH)", Ordering.BARRIER),
    (rf"DS_(?:READ|LOAD|B?PERMUTE|SWIZZLE)|{_VECTOR_MEMORY}_LOAD|S_(?:BUFFER_)?LOAD", Ordering.LOAD),
    (rf"DS_(?:WRITE|STORE)|{_VECTOR_MEMORY}_STORE", Ordering.STORE),
    (r"DS_(?:ADD|SUB|MIN|MAX|AND|OR|XOR|INC|DEC|CMPST|WRXCHG|PK_ADD|ATOMIC)", Ordering.BARRIER),
)
_ORDERED_ACCESS = re.compile(r"\b(?:volatile|unordered|monotonic|acquire|release|acq_rel|seq_cst)\b")
_WALL_REASONS = {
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
    ordering = next((kind for pattern, kind in _KINDS if re.match(pattern, opcode)), Ordering.WALL)
    if ordering is Ordering.WALL:
        reason = next((why for prefix, why in _WALL_REASONS.items() if opcode.startswith(prefix)), "unknown-opcode")
        return ordering, Memory.ANY, reason
    if ordering is Ordering.REGISTERS:
        return ordering, Memory.NONE, ""
    if ordering is Ordering.BARRIER or opcode.startswith("FLAT_"):
        return ordering, Memory.ANY, ""
    # Older targets reach private memory through buffer instructions.
    spaces = {"DS": Memory.LDS, "SCRATCH": Memory.PRIVATE, "BUFFER": Memory.GLOBAL | Memory.PRIVATE}
    return ordering, spaces.get(opcode.partition("_")[0], Memory.GLOBAL), ""
