"""The events of the pass. A loop is named after its header; a fused loop keeps the name of its first member."""

from collections.abc import Sequence

from wavepass import Channel
from wavepass.ir import Loop
from wavepass.llvm import Block
from wavepass_fuse_loops.planning.planner import Plan
from wavepass_fuse_loops.refusal import Refusal


class Log:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._groups: dict[Block, int] = {}
        """The last group that was announced with each loop in it."""
        self._group_count = 0
        self._fused: set[Block] = set()

    def progress(self, plan: Plan) -> None:
        """Announce the fusions, and the groups that no earlier round has."""
        for group in plan.groups:
            known = {self._groups.get(each.loop.header) for each in group}
            if len(known) > 1 or None in known:
                self._group_count += 1
                self._groups.update({each.loop.header: self._group_count for each in group})
                count = str(group[0].count + 1) if group[0].count else None
                self._emit("group", [each.loop for each in group], trip_count=count, tail=group[0].is_tail)
        for fusion in plan.fusions:
            self._fused.add(fusion.first.loop.header)
            loops, direction = [fusion.first.loop, fusion.second.loop], "up" if fusion.is_upward else "down"
            self._emit("fused", loops, tail=fusion.first.is_tail, direction=direction, moved=fusion.moved)

    def leftovers(self, plan: Plan) -> None:
        loners = [refused for loop, refused in plan.loners.items() if loop.header not in self._fused]
        for loops, refusal in dict.fromkeys(plan.refusals + loners):
            self._refuse(loops, refusal)

    def refuse_all(self, loops: Sequence[Loop[Block]], reason: str) -> None:
        for loop in loops:
            self._refuse([loop], Refusal(reason))

    def _refuse(self, loops: Sequence[Loop[Block]], refusal: Refusal) -> None:
        if self._channel:
            instructions = [{"line": each.line, "code": each.code} for each in refusal.instructions]
            self._emit("refused", loops, reason=refusal.reason, instructions=instructions)

    def _emit(self, step: str, loops: Sequence[Loop[Block]], **fields: object) -> None:
        subject = loops[0] if step == "group" else loops[-1]
        names = [loop.header.name for loop in loops]
        self._channel(step, line=subject.header.line, loops=names, depth=subject.depth, **fields)
