"""Grouping a loop's instructions into nodes. A pin inside a node would stop LLVM from merging its members."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import attrs

from wavepass.llvm import Instruction
from wavepass.targets import Timing
from wavepass_wmma_sched.ir.accesses import BARRIER, NO_ACCESS, Access, Accesses, Place
from wavepass_wmma_sched.ir.wiring import WORD, Wiring

_CHOOSES = ("@llvm.maxnum.", "@llvm.minnum.", "@llvm.maximum.", "@llvm.minimum.")


@attrs.define(eq=False)
class Node:
    """A barrier with its fences, two narrow LDS loads that become one, a maximum of three, or one instruction."""

    instructions: list[Instruction]
    access: Access

    @property
    def is_barrier(self) -> bool:
        return any(each.callee == BARRIER for each in self.instructions)


def nodes_of(wiring: Wiring, accesses: Accesses, timing: Timing) -> list[Node]:
    """In an order that respects every dependence. The last is the branch."""
    readers: dict[str, list[Instruction]] = defaultdict(list)
    for instruction in (*wiring.work, *wiring.block.phis):
        for source in dict.fromkeys(name for each in instruction.operands for name in wiring.sources(each.value)):
            readers[source].append(instruction)
    nodes = _with_barriers([Node([each], accesses.of(each)) for each in wiring.work], accesses)
    return _with_choices(_with_load_pairs(nodes, wiring, readers, timing), readers)


def _with_barriers(nodes: Sequence[Node], accesses: Accesses) -> list[Node]:
    joined: list[Node] = []
    for node in nodes:
        before = joined[-1].instructions if joined else []
        opens = node.is_barrier and [each.opcode for each in before] == ["fence"]
        closes = node.instructions[0].opcode == "fence" and len(before) == 2 and before[-1].callee == BARRIER
        if opens or closes:
            before += node.instructions
            joined[-1].access = accesses.of_barrier(before)
        else:
            joined.append(node)
    return joined


def _with_load_pairs(
    nodes: Sequence[Node], wiring: Wiring, readers: Mapping[str, Sequence[Instruction]], timing: Timing
) -> list[Node]:
    kept: list[Node] = []
    single: dict[object, Node] = {}
    for node in nodes:
        load = node.instructions[0]
        if node.access.writes:
            single.clear()
        elif load.pointer and node.access.reads == Place.LDS and _is_narrow(wiring.size(load.type), timing):
            key = (load.type, node.access, *wiring.sources(load.pointer.value), *readers[load.name])
            if first := single.pop(key, None):
                first.instructions.append(load)
                continue
            single[key] = node
        kept.append(node)
    return kept


def _is_narrow(size: int, timing: Timing) -> bool:
    """Whether the queue, and not the bytes, limits the rate of such loads."""
    cycles = size * timing.lanes // timing.bandwidth.lds if timing.bandwidth else 0
    return size in (WORD, 2 * WORD) and cycles < timing.lds // timing.in_flight


def _with_choices(nodes: Sequence[Node], readers: Mapping[str, Sequence[Instruction]]) -> list[Node]:
    choices: dict[str, Node] = {}
    absorbed = set()
    for node in nodes:
        outer = node.instructions[0]
        if node.access is NO_ACCESS and outer.callee.startswith(_CHOOSES):
            inner = [choices[each.value] for each in outer.operands if each.value in choices]
            inner = [each for each in inner if each.instructions[0].callee == outer.callee]
            if inner:
                node.instructions[:0] = inner[0].instructions
                absorbed.add(inner[0])
            elif len(readers[outer.name]) == 1:
                choices[outer.name] = node
    return [node for node in nodes if node not in absorbed]
