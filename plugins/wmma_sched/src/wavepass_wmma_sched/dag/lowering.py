"""Nodes as the timing model sees them."""

import re
from functools import lru_cache

from wavepass.machine import Operation
from wavepass.mir import Instruction, Ordering, Registers
from wavepass.targets import Timing, Unit
from wavepass_wmma_sched.dag.regions import Node

_COUNTERS = {"DS": Unit.LDS, "LOAD": Unit.LOAD, "STORE": Unit.STORE, "KM": Unit.SCALAR_MEMORY}
_COUNTERS |= {"TENSOR": Unit.TENSOR, "ASYNC": Unit.ASYNC}
_WAIT = re.compile(r"S_WAIT_([A-Z]+)CNT(?:_soft)?$")
_RESULT_SLOT = 3
_NO_CODE = ("IMPLICIT_DEF", "KILL", "DBG_", "SCHED_", "ASYNCMARK", "WAVE_BARRIER", "S_BRANCH")


def lower(node: Node, registers: Registers, timing: Timing) -> Operation:
    code = [instruction for instruction in node.with_side_blocks if not instruction.opcode.startswith(_NO_CODE)]
    if node.gate or len(code) != 1:
        fences = any(instruction.opcode == "ATOMIC_FENCE" for instruction in code)
        cycles = sum(instruction.opcode != "ATOMIC_FENCE" for instruction in code)
        return Operation(Unit.SALU, timing.salu, waits=[(Unit.LDS, 0)] * fences, issue_cycles=cycles)
    instruction = code[0]
    opcode = instruction.opcode
    if opcode == "ATOMIC_FENCE":
        # Triton's fences name LDS as the only memory they cover.
        counters = [Unit.LDS] if "mmra" in instruction.text else [Unit.LDS, Unit.LOAD, Unit.STORE]
        return Operation(Unit.SALU, 0, waits=[(counter, 0) for counter in counters], issue_cycles=0)
    if (wait := _WAIT.match(opcode)) and wait[1] in _COUNTERS:
        return Operation(Unit.SALU, 0, waits=[(_COUNTERS[wait[1]], _first_immediate(instruction))])
    if opcode == "COPY" and any(registers.bank(name) == "vector" for name in node.effects.writes):
        lanes = sum(mask.bit_count() for mask in node.effects.writes.values())
        return Operation(Unit.VALU, timing.valu, issue_cycles=-(-lanes // 4))
    return Operation(*_unit_and_latency(opcode, timing))


def operand_slots(node: Node, operation: Operation) -> list[tuple[int, str]]:
    """The register in each operand slot that `s_set_vgpr_msb` controls."""
    if node.gate or len(node.code) != 1 or operation.unit is Unit.SALU:
        return []
    operands = [each for each in node.code[0].operands if not any(flag.startswith("implicit") for flag in each.flags)]
    sources = [each.register for each in operands if not each.is_def]
    # Only the short encodings have no modifier immediates between their sources.
    if not node.code[0].opcode.endswith("_e32"):
        sources = list(filter(None, sources))
    return [
        *enumerate(sources[:_RESULT_SLOT]),
        *((_RESULT_SLOT, each.register) for each in operands[:1] if each.is_def),
    ]


def kind_of(node: Node, operation: Operation) -> str:
    """The name of its row in a timeline."""
    if operation.unit is Unit.LDS:
        return "lds-load" if node.effects.ordering is Ordering.LOAD else "lds-store"
    if operation.unit is Unit.SALU:
        return "barrier" if node.effects.ordering is Ordering.BARRIER and not node.gate else "other"
    return {Unit.MATRIX: "wmma", Unit.VALU: "valu", Unit.TRANSCENDENTAL: "valu"}.get(operation.unit, "global")


@lru_cache(maxsize=1 << 10)
def _unit_and_latency(opcode: str, timing: Timing) -> tuple[Unit, int]:
    return Unit.of(opcode), timing.latency(opcode, both_fp4="_f4_f4" in opcode)


def _first_immediate(instruction: Instruction) -> int:
    return next((int(operand.text) for operand in instruction.operands if operand.text.isdecimal()), 0)
