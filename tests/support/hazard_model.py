"""A plain model of gfx12's `va_vdst`, `vm_vsrc` and `xcnt`, which shares only decoding with the checks.

It runs random walks through a function with everything as slow as the waits allow. LLVM often waits for an
instruction that an earlier wait on another counter has already finished, and this tells such waits from needed ones.
"""

import random
import re

from wavepass.asm import is_vector
from wavepass.targets import Unit

_WALKS, _MOST_VISITS = 12, 3
_COUNTERS = {Unit.LDS: "dscnt", Unit.LOAD: "loadcnt", Unit.STORE: "storecnt", Unit.ASYNC: "asynccnt"}
_DRAINS_XCNT = re.compile(r"s_(c?branch|barrier|setreg|set_vgpr_msb|load|buffer_load)")


def early_lines(function):
    """The lines of the instructions that come too early on some walk."""
    chance, edges, lines = random.Random(0), function.edges(), set()
    for _ in range(_WALKS):
        block, visits, wave = function.blocks[0], dict.fromkeys(function.blocks, 0), _Wave()
        while block:
            visits[block] += 1
            lines |= {each.line for each in block.instructions if wave.is_early(each)}
            ways = [each for each in edges[block] if visits[each] < _MOST_VISITS]
            block = chance.choice(ways) if ways else None
    return lines


def _waits(instruction):
    if instruction.opcode == "s_wait_alu":
        return [(name, int(count)) for name, count in re.findall(r"depctr_(\w+)\((\d+)\)", instruction.arguments)]
    names = re.findall(r"[a-z]+cnt", instruction.opcode)
    counts = divmod(int(instruction.arguments, 0), 256)[-len(names) :] if names else ()
    return list(zip(names, counts, strict=True))


class _Wave:
    def __init__(self):
        self.queues = {name: [] for name in ("va_vdst", "vm_vsrc", "xcnt", *_COUNTERS.values())}

    def is_early(self, instruction):
        """It then runs. Each run is a list of its own, so that those of one instruction differ."""
        for counter, count in _waits(instruction):
            self._wait(counter, count)
        if _DRAINS_XCNT.match(instruction.opcode):
            self.queues["xcnt"] = []
        unit, written = instruction.unit, set(instruction.writes)
        is_access = unit in _COUNTERS
        is_early = any(is_vector(each) for [old] in self.queues["vm_vsrc"] for each in written.intersection(old.reads))
        if not is_access or unit is Unit.LDS:
            is_early |= any(written.intersection(old.reads) for [old] in self.queues["xcnt"])
        if is_access:
            for [old] in self.queues["va_vdst"]:
                shared = written.intersection(old.reads) | set(old.writes) & (written | set(instruction.reads))
                is_early |= any(map(is_vector, shared))
        joined = ["va_vdst"] * unit.is_vector + ["vm_vsrc", _COUNTERS.get(unit)] * is_access
        run = [instruction]
        for counter in joined + ["xcnt"] * (unit in (Unit.LOAD, Unit.STORE)):
            self.queues[counter].append(run)
        return is_early

    def _wait(self, counter, count):
        queue = self.queues.get(counter, [])
        finished = {id(run) for run in queue[: max(len(queue) - count, 0)]}
        for name in [counter, "vm_vsrc", "xcnt"] if counter in _COUNTERS.values() else [counter]:
            self.queues[name] = [run for run in self.queues.get(name, []) if id(run) not in finished]
