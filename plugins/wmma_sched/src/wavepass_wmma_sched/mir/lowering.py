"""Nodes as the timing model sees them."""

from wavepass import mir
from wavepass.machine import Operation
from wavepass.mir import Registers
from wavepass.targets import Timing, Unit
from wavepass_wmma_sched.mir.regions import Node

_RESULT_SLOT = 3  # `s_set_vgpr_msb` has a field for each of three sources, and then one for the result


def lower(node: Node, registers: Registers, timing: Timing) -> Operation:
    code = [mir.lower(instruction, registers, timing) for instruction in node.with_side_blocks]
    code = [operation for operation in code if operation.issue_cycles or operation.waits]
    if len(code) == 1 and not node.gate:
        return code[0]
    fences = [wait for operation in code if not operation.issue_cycles for wait in operation.waits]
    cycles = sum(min(operation.issue_cycles, timing.issue) for operation in code)
    return Operation(Unit.SALU, timing.salu, waits=fences[:1], issue_cycles=cycles)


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
