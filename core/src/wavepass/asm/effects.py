"""What assembly instructions read, write and order. A register is named as in `Instruction.reads`."""

import re
from collections import defaultdict

from wavepass import machine
from wavepass.asm.lowering import waits_of
from wavepass.asm.nodes import Block, Function, Instruction
from wavepass.asm.operands import BANKS
from wavepass.machine import Dependence, Effects, Lanes
from wavepass.targets import Flow, Memory, Ordering, Target, opcode_of

WORD = 0b11
_SPECIAL = ("scc", "vcc_lo", "vcc_hi", "exec_lo", "exec_hi", "m0", "mode")
EVERYTHING: Lanes = dict.fromkeys([*_SPECIAL, *(name for bank in BANKS.values() for name in bank)], WORD)
ALL_BUT_SCC: Lanes = {name: WORD for name in EVERYTHING if name != "scc"}
_SETS_MODE = ("s_setreg", "s_round_mode", "s_denorm_mode")
_KEEPS_PART = re.compile(r"^[^,]*\.[lh]\b|\b(?:dst_sel|op_sel|quad_perm|dpp8|row_|wave_[sr]|byte_sel)")


def effects_of(instruction: Instruction, *, is_masked: bool = False) -> Effects:
    """A write that may leave part of a register as it was counts as a read too.

    `is_masked`: EXEC may have switched off lanes that are needed later, so every vector write is of that kind.
    """
    opcode = opcode_of(instruction.opcode)
    reads, writes = dict.fromkeys(instruction.reads, WORD), dict.fromkeys(instruction.writes, WORD)
    if instruction.is_opaque or opcode.flow is Flow.CALL:
        spares_scc = instruction.encodings and not any(each.reads_scc for each in instruction.encodings)
        return _unknown(ALL_BUT_SCC if spares_scc else EVERYTHING, {})
    if not (reads.keys() <= EVERYTHING.keys() and writes.keys() <= EVERYTHING.keys()):
        # A register whose number is not known may be any, but is never SCC.
        return _unknown(EVERYTHING if "scc" in reads else ALL_BUT_SCC, {"scc": WORD} if "scc" in writes else {})
    effects = Effects(reads, writes, ordering=opcode.ordering, memory=opcode.memory)
    if is_masked or opcode.writes_part or (opcode.unit.is_vector and _KEEPS_PART.search(instruction.arguments)):
        reads.update((name, WORD) for name in writes if is_vector(name))
    if opcode.unit.is_vector:
        reads["mode"] = WORD
    if opcode.name.startswith("v_cmp"):
        # A compare that does not name its result writes the upper half too, if the wave has one.
        unnamed = [half for half in ("vcc_hi", "exec_hi") if half[:-2] + "lo" in writes and half not in writes]
        for half in unnamed:
            reads[half] = writes[half] = WORD
    elif opcode.name.startswith(_SETS_MODE):
        reads["mode"] = writes["mode"] = WORD
    if opcode.flow is not Flow.NEXT:
        effects.ordering, effects.reason = Ordering.WALL, "terminator"
    elif "exec_lo" in writes or "exec_hi" in writes:
        effects.ordering, effects.reason = Ordering.WALL, "writes-exec"
    elif opcode.ordering is Ordering.WALL:
        effects.reason = "side-effects"
    elif opcode.ordering is Ordering.LOAD and not writes:
        effects.ordering = Ordering.BARRIER  # It loads into LDS.
    if effects.ordering >= Ordering.BARRIER:
        effects.memory = Memory.ANY
    return effects


def _unknown(reads: Lanes, writes: Lanes) -> Effects:
    return Effects(reads, writes, ordering=Ordering.WALL, memory=Memory.ANY, reason="unknown-opcode")


def is_vector(register: str) -> bool:
    """Whether it is a VGPR or an AGPR."""
    return register[0] in "va" and register[1] != "c"


def dependences(function: Function, block: Block, target: Target) -> list[list[Dependence]]:
    """For each instruction of a block, the earlier ones that it must follow.

    A loaded value appears at its wait, so a wait counts as writing every register that the function loads on its
    counters. Accesses on one counter keep their order, which the counts in the waits rely on. Wait states are not
    dependences: see `is_padding`.
    """
    loaded: dict[int | None, Lanes] = defaultdict(dict)
    for instruction in (each for each in function.instructions if each.unit.is_memory):
        is_flat = instruction.opcode.startswith("flat_")
        for counter in target.counters.all if is_flat else [target.counters.of(instruction.unit)]:
            loaded[counter].update(dict.fromkeys(instruction.writes, WORD))
    code = [effects_of(instruction) for instruction in block.instructions]
    for index, (instruction, effects) in enumerate(zip(block.instructions, code, strict=True)):
        for counter, _ in waits_of(instruction, target.counters):
            effects.reads, effects.writes = effects.reads | loaded[counter], effects.writes | loaded[counter]
        if instruction.unit.is_memory:
            effects.writes[f"counter {target.counters.of(instruction.unit)}"] = WORD
        if any(each.is_pinned for each in block.instructions[index : index + 2]):
            effects.ordering, effects.memory, effects.reason = Ordering.WALL, Memory.ANY, "bundle"
    return machine.dependences(code)
