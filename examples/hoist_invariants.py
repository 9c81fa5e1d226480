"""Loop-invariant code motion: `wavepass opt kernel.s --plugin examples/hoist_invariants.py -p hoist-invariants`."""

from collections import Counter

import attrs

import wavepass
from wavepass import asm
from wavepass.ir import Loops
from wavepass.targets import Ordering, Unit


@attrs.frozen
class HoistInvariants(wavepass.Pass):
    """Run once, before a loop, each vector instruction that gives the same value on every trip."""

    name = "hoist-invariants"
    format = "asm"
    channels = ("hoist-invariants",)

    def run(self, function, context):
        target, log = context.target, context.channel("hoist-invariants")
        if not (target and target.timing):
            log("skipped", reason="unsupported-target")
            return
        # One at a time, since each move changes what is invariant and what serves as a wait state.
        while found := next(invariants(function, target), None):
            instruction, source, preheader_end = found
            log("hoisted", line=instruction.line, opcode=instruction.opcode)
            asm.move(function, {source: preheader_end}, guard=target.family.settle)


def invariants(function, target):
    liveness = asm.Liveness(function)
    for loop in Loops(liveness.flow):
        before = loop.entering[0] if len(loop.entering) == 1 else None
        if loop.children or not before or len(liveness.flow.successors[before]) > 1:
            continue
        end = asm.Point(before, len(before.instructions) - bool(before.terminator))
        points = {each: asm.Point(block, at) for block in loop.blocks for at, each in enumerate(block.instructions)}
        writers = Counter(name for each in points for name in liveness.effects[each].writes)
        if any(liveness.effects[each].reason == "unknown-opcode" for each in points):
            continue
        for instruction, point in points.items():
            effects = liveness.effects[instruction]
            if (
                instruction.unit is Unit.VALU
                and effects.ordering is Ordering.REGISTERS
                and not any(writers[name] for name in effects.reads)
                and all(asm.is_vector(name) and writers[name] == 1 for name in effects.writes)
                and not any(liveness.is_live(name, end) for name in effects.writes)
                and asm.can_move(function, point, end)
                and not asm.is_padding(point, liveness.flow, target.timing)
            ):
                yield instruction, point, end
