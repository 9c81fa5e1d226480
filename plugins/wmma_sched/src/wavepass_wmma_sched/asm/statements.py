"""An instruction with its vector registers taken out of the text, so that they can be renamed."""

import enum
import re
from collections.abc import Sequence
from functools import lru_cache

import attrs

from wavepass import asm
from wavepass.machine import Operation
from wavepass.targets import Flow, Ordering, Timing, Unit, opcode_of

Registers = tuple[str, ...]

_VECTOR = re.compile(r"\b([va])(?:(\d+)|\[(\d+):(\d+)\])(?!\w)")
_WHOLE_RESULT = re.compile(r"v_(cvt_f16_f32|pack_b32_f16|cvt_pk(rtz)?_b?f16_f32)$")
"""Elsewhere some of these keep the upper half of their result; on CDNA they write all of it."""
_WHOLE_DWORD = "dst_sel:DWORD"
_COHERENT = re.compile(r"\b(sc[01]|glc|scc|gds)\b")
UNCOUNTED = re.compile(r"buffer_(wb)?inv")
"""No wait counts these."""
_UNSUPPORTED = re.compile(rf"v_cmpx|\w+addtid|{UNCOUNTED.pattern}")


class Access(enum.Enum):
    """What an instruction does to memory."""

    NONE = enum.auto()
    PERMUTE = enum.auto()
    """It goes through the LDS's queue, and touches no memory."""
    LDS_LOAD = enum.auto()
    LDS_STORE = enum.auto()
    LOAD = enum.auto()
    STORE = enum.auto()
    COPY = enum.auto()
    """From global memory into LDS."""
    SCRATCH_LOAD = enum.auto()
    SCRATCH_STORE = enum.auto()
    BARRIER = enum.auto()
    """A barrier, or an access that may be how waves signal to each other."""


@attrs.define(eq=False)
class Statement:
    mnemonic: str
    template: str
    """Its operands, with a pair of braces for each of `operands`."""
    operands: tuple[Registers, ...]
    results: int
    """How many of `operands` it writes."""
    is_tied: bool
    """Whether it reads those too."""
    scalar_reads: Registers
    scalar_writes: Registers
    operation: Operation
    access: Access = Access.NONE
    is_understood: bool = True
    location: str = ""
    """The `.loc` directive that holds for it."""
    comment: str = ""
    """LLVM marks its spills with one."""
    unit: Unit = attrs.field(init=False)
    reads: frozenset[str] = attrs.field(init=False)
    writes: frozenset[str] = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self.unit = self.operation.unit
        self.reads = frozenset(self.scalar_reads).union(*self.operands[0 if self.is_tied else self.results :])
        self.writes = frozenset(self.scalar_writes).union(*self.operands[: self.results])

    @property
    def is_filler(self) -> bool:
        """Waits and nops are worked out anew for each order."""
        return self.mnemonic in ("s_waitcnt", "s_nop")

    def renamed(self, operands: Sequence[Registers]) -> "Statement":
        if tuple(operands) == self.operands:
            return self
        same = self.results, self.is_tied, self.scalar_reads, self.scalar_writes, self.operation, self.access
        return Statement(self.mnemonic, self.template, tuple(operands), *same, True, self.location, self.comment)

    def __str__(self) -> str:
        return f"{self.mnemonic} {self.template.format(*map(_range, self.operands))}".rstrip()


def statement_of(instruction: asm.Instruction, operation: Operation, *, is_masked: bool = False) -> Statement:
    """`is_masked`: some lanes may be off, and then keep what their registers held."""
    # Wait states and waits are spelled out, so the timing model need follow no register.
    operation.reads = operation.writes = ()
    arguments = instruction.arguments
    found = _VECTOR.findall(arguments)
    operands = tuple(_registers(*each) for each in found)
    written = [name for name in instruction.writes if asm.is_vector(name)]
    results = 0 if not written else 1 if operands and len(written) == len(operands[0]) else 2
    access = access_of(instruction)
    ignored = () if access is Access.COPY or not instruction.unit.is_memory else ("m0",)
    is_understood = (
        _is_supported(instruction)
        and [name for each in operands[:results] for name in each] == written
        and set(filter(asm.is_vector, instruction.reads)) <= {name for each in operands for name in each}
    )
    return Statement(
        instruction.mnemonic,
        _VECTOR.sub("{}", arguments),
        operands,
        results,
        bool(results) and (is_masked or keeps_result(instruction)),
        tuple(name for name in instruction.reads if not asm.is_vector(name) and name not in ignored),
        tuple(name for name in instruction.writes if not asm.is_vector(name)),
        operation,
        access,
        is_understood,
        comment=instruction.text.partition(";")[2].strip(),
    )


def new_statement(mnemonic: str, arguments: str, timing: Timing, *, is_masked: bool = False) -> Statement:
    instruction = asm.Instruction("", opcode=opcode_of(mnemonic), arguments=arguments, mnemonic=mnemonic)
    return statement_of(instruction, asm.lower(instruction, timing), is_masked=is_masked)


@lru_cache(maxsize=1 << 10)
def control_statement(mnemonic: str, arguments: str, timing: Timing) -> Statement:
    """A wait, a nop or a priority. Equal ones are one object, which must not be changed."""
    return attrs.evolve(new_statement(mnemonic, arguments, timing), is_understood=True)


def keeps_result(instruction: asm.Instruction) -> bool:
    """Whether what its destination held can show in the result."""
    opcode, arguments = opcode_of(instruction.opcode), instruction.arguments
    if opcode.reads_results or opcode.name.endswith("_dpp"):
        return True
    if opcode.unit is Unit.MATRIX or opcode.name.startswith("v_pk_"):
        return False
    if opcode.name.endswith("_sdwa"):
        return opcode.name.startswith(("v_mac", "v_fmac")) or _WHOLE_DWORD not in arguments
    return "_sel:" in arguments or (opcode.writes_part and not _WHOLE_RESULT.match(opcode.name))


def _is_supported(instruction: asm.Instruction) -> bool:
    opcode = opcode_of(instruction.opcode)
    is_plain = opcode.ordering is not Ordering.WALL or opcode.name == "s_nop" or opcode.flow in (Flow.BRANCH, Flow.JUMP)
    has_zero_flag = "vccz" in instruction.arguments or "execz" in instruction.arguments
    return is_plain and not (opcode.is_opaque or has_zero_flag or _UNSUPPORTED.match(opcode.name))


def access_of(instruction: asm.Instruction) -> Access:
    name, unit, ordering = instruction.opcode, instruction.unit, opcode_of(instruction.opcode).ordering
    if not unit.is_memory:
        return Access.BARRIER if name == "s_barrier" else Access.NONE
    if _COHERENT.search(instruction.arguments):
        return Access.BARRIER
    if unit is not Unit.LDS and "_load_" in name and not instruction.writes:
        return Access.COPY
    if ordering not in (Ordering.LOAD, Ordering.STORE):
        return Access.BARRIER
    is_load = ordering is Ordering.LOAD
    if unit is Unit.LDS:
        is_permute = "permute" in name or "swizzle" in name
        return Access.PERMUTE if is_permute else Access.LDS_LOAD if is_load else Access.LDS_STORE
    if name.startswith("scratch_"):
        return Access.SCRATCH_LOAD if is_load else Access.SCRATCH_STORE
    return Access.LOAD if is_load else Access.STORE


def _registers(bank: str, single: str, first: str, last: str) -> Registers:
    return tuple(f"{bank}{number}" for number in range(int(single or first), int(single or last) + 1))


def _range(registers: Registers) -> str:
    first = registers[0]
    return first if len(registers) == 1 else f"{first[0]}[{first[1:]}:{registers[-1][1:]}]"
