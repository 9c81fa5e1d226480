"""Putting checked schedules into their function."""

from itertools import count, pairwise

from wavepass.mir import Block, Function, Liveness, Registers, split_webs
from wavepass_wmma_sched.emit.mir.reuse_bits import clear_broken_promises
from wavepass_wmma_sched.emit.mir.rewrite import Rewriter
from wavepass_wmma_sched.mir.checker import Version, check_rewrite
from wavepass_wmma_sched.mir.graph import MirGraph
from wavepass_wmma_sched.schedule.result import Schedule


class Installer:
    """Collects rewritten regions. The function changes only in `finish`, so analyses stay valid until then."""

    def __init__(self, function: Function, registers: Registers, liveness: Liveness) -> None:
        self.function, self.registers = function, registers
        self.following = dict(pairwise(function.blocks))
        self.following_names = {block.name: after.name for block, after in self.following.items()}
        self.live_in = {block.name: lanes for block, lanes in liveness.live_in.items()}
        self.fresh_names = (f"bb.{n}" for n in count(1 + max(int(block.name[3:]) for block in function.blocks)))
        self.rewrites: list[Rewriter] = []

    def add(self, schedule: Schedule[MirGraph]) -> None:
        """Raises `IllegalScheduleError`, and keeps nothing, if the result would not compute the same."""
        rewrite = Rewriter(schedule, self.following, self.fresh_names)
        header = rewrite.region.header.name
        old = Version(header, header, {block.name: block for block in rewrite.region.blocks}, self.following_names)
        blocks = {block.name: block for block in (*rewrite.peeled, *rewrite.replacements.values(), *rewrite.drains)}
        check_rewrite(
            old, Version(next(iter(blocks)), header, blocks, self.following_names), self.registers, self.live_in
        )
        self.rewrites.append(rewrite)

    def finish(self) -> None:
        if not self.rewrites:
            return
        self._lay_out()
        copied = {
            name
            for rewrite in self.rewrites
            if rewrite.adds_blocks
            for node in rewrite.graph.nodes
            for name in node.effects.writes
            if name.startswith("%")
        }
        origins = split_webs(self.function, self.registers, copied) if copied else {}
        self._declare(origins)
        clear_broken_promises(self.function, {block for each in self.rewrites for block in each.blocks})

    def _lay_out(self) -> None:
        position = {block: index for index, block in enumerate(self.function.blocks)}
        before: dict[Block, list[Block]] = {}
        after: dict[Block, list[Block]] = {}
        for rewrite in self.rewrites:
            for old, new in rewrite.replacements.items():
                old.header, old.instructions = new.header, new.instructions
            before[rewrite.region.header] = rewrite.peeled
            after[max(rewrite.region.blocks, key=position.__getitem__)] = rewrite.drains
        self.function.blocks = [
            each for block in self.function.blocks for each in (*before.get(block, ()), block, *after.get(block, ()))
        ]
        # Every way into a peeled loop, from another loop's new blocks too, now leads to its peeled trip.
        entries = {each.region.header.name: each.peeled[0].name for each in self.rewrites if each.peeled}
        own_header = {
            block: each.region.header.name for each in self.rewrites for block in (*each.region.blocks, *each.peeled)
        }
        for block, successors in self.function.edges().items() if entries else ():
            names = [each.name for each in successors if each.name in entries and each.name != own_header.get(block)]
            if names:
                block.retarget({name: entries[name] for name in names})

    def _declare(self, origins: dict[str, str]) -> None:
        """Give the hints to the registers of each region, under their new names too."""
        preferred: dict[str, str] = {}
        for rewrite in self.rewrites:
            placement = rewrite.schedule.placement
            for block in rewrite.blocks if placement else ():
                for name in (each.register for code in block.instructions for each in code.operands):
                    if (first := placement.get(origins.get(name, name))) is not None and name[1:].isdigit():
                        words = range(first, first + self.registers.words(name))
                        is_half = self.registers.all_lanes(name) == 1
                        preferred[name] = "$" + "_".join(f"vgpr{word}" for word in words) + "_lo16" * is_half
        names = sorted({*origins, *preferred}, key=lambda name: int(name[1:]))
        self.function.declare({name: self.registers.classes[name] for name in names}, preferred)
