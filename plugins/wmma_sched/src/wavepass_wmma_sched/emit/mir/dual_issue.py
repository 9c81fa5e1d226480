"""Which neighbours LLVM may fuse into one dual-issue instruction, if no pin stands between them."""

import re

from wavepass_wmma_sched.mir.graph import MirGraph
from wavepass_wmma_sched.schedule.result import Schedule

_HAS_DUAL_FORM = re.compile(
    r"V_(?:(?:ADD|SUB|SUBREV|MUL|MIN|MAX|FMA|FMAC)_F32|(?:ADD|SUB)_U32|(?:MOV|AND|LSHLREV|LSHRREV|CNDMASK)_B32"
    r"|(?:ASHRREV|MIN|MAX)_I32)_e(?:32|64)$"
)


def may_pair(schedule: Schedule[MirGraph], first: int, second: int) -> bool:
    """LLVM may also swap the two, so they must share no register, virtual or hinted."""
    graph = schedule.staged.graph
    nodes = graph.nodes[first], graph.nodes[second]
    if not all(len(node.code) == 1 and _HAS_DUAL_FORM.match(node.code[0].opcode) for node in nodes):
        return False

    def storage(names: list[str]) -> set[str | int]:
        hinted = [name for name in names if name in schedule.placement]
        words = {schedule.placement[name] + word for name in hinted for word in range(graph.registers.words(name))}
        return {*names, *words}

    return all(
        storage([*writer.effects.writes]).isdisjoint(storage([*other.effects.reads, *other.effects.writes]))
        for writer, other in (nodes, nodes[::-1])
    )
