"""Run-time unrolling: a main loop of N copies, then an epilogue for the iterations left over.

    preheader:        T = trip count;  if (T - 1 <u N - 1) goto epilogue
    preheader.new:    unroll_iter = T - T % N
    header:           N copies, until niter == unroll_iter
    exit.unr-lcssa:   if (unroll_iter == T) goto exit
    epilogue:         T % N iterations of one copy

T is 0 for a loop that runs through every value of its counter, so only T - 1 is ever compared or divided.
"""

from functools import partial

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Copy, Editor
from wavepass_unroll_local.decision import Decision
from wavepass_unroll_local.expansion import Expander
from wavepass_unroll_local.replication import replicate
from wavepass_unroll_local.requests import Request, remainder_id, unrolled_id
from wavepass_unroll_local.trips import Trips


def unroll_with_epilogue(
    editor: Editor, loop: Loop[Block], trips: Trips, decision: Decision, request: Request, last: Block
) -> list[Block]:
    """Unroll a loop whose latch is its only exit. Put the new blocks after `last`, and return old and new."""
    return _Rewrite(editor, loop, trips, decision.count, request).run(last)


class _Rewrite:
    def __init__(self, editor: Editor, loop: Loop[Block], trips: Trips, count: int, request: Request) -> None:
        assert trips.backedges
        self.editor, self.loop, self.trips, self.count, self.request = editor, loop, trips, count, request
        self.backedges = trips.backedges
        self.type = f"i{trips.backedges.width}"
        self.guard, self.header = loop.entering[0], loop.header
        ((self.latch, self.exit),) = loop.exits
        self.entry = editor.new_block(self.guard.label, ".new", before=self.header)
        # Under a precondition the epilogue may have to run the whole loop, so it keeps the original test.
        self.is_counted = not trips.preconditions
        self.is_straight = self.is_counted and count == 2

    def run(self, last: Block) -> list[Block]:
        editor, header, latch = self.editor, self.header, self.latch
        middle = editor.new_block(self.exit.label, ".unr-lcssa", after=last)
        tail_entry = editor.new_block(header.label, ".epil.preheader", after=middle)
        results = {phi: llvm.value_from(phi, latch) for phi in self.exit.phis}
        carried = {phi: (llvm.value_from(phi, self.guard), llvm.value_from(phi, latch)) for phi in header.phis}
        resumed = {phi.name: editor.fresh(phi.name, ".epil.init") for phi in carried}

        tail = llvm.clone_blocks(editor, list(self.loop.blocks), ".epil", resumed if self.is_straight else None)
        editor.place(list(tail.blocks.values()), after=tail_entry)
        editor.append(tail_entry, f"br label {tail.of(header.label)}")
        if not self.is_straight:
            for (phi, (_, following)), copy in zip(carried.items(), tail.blocks[header].phis, strict=True):
                pairs = [(resumed[phi.name], tail_entry.label), (tail.of(following), tail.of(latch.label))]
                llvm.set_incoming(editor, copy, pairs)
        copies = replicate(
            editor, self.loop, self.count, lambda _, index: None if index == self.count - 1 else False, last
        )
        main = copies[-1]
        editor.append(self.entry, f"br label {header.label}")
        for phi in header.phis:
            editor.substitute(phi, {self.guard.label: self.entry.label})

        editor.append(middle, f"br label {self.exit.label}")
        total, rounded, remainder = self._split_count(tail_entry, middle if self.is_straight else tail_entry)
        self._count_main_loop(main.blocks[latch], rounded, middle)
        compared = f"{remainder}, 0" if self.is_straight else f"{rounded}, {total}"
        has_tail = editor.emit(middle, "lcmp.mod", f"icmp ne {self.type} {compared}")
        editor.rewrite(middle.terminator, f"br i1 {has_tail}, label {tail_entry.label}, label {self.exit.label}")
        self._close_epilogue(tail, tail_entry, remainder)

        starts = (
            (resumed[phi.name], phi.type, [(start, self.guard.label), (main.of(following), middle.label)])
            for phi, (start, following) in carried.items()
        )
        llvm.add_phis(editor, tail_entry, starts)
        for phi, value in results.items():
            llvm.set_incoming(editor, phi, [(main.of(value), middle.label), (tail.of(value), tail.of(latch.label))])
        blocks = [block for copy in copies for block in copy.blocks.values()]
        return [*blocks, middle, tail_entry, *tail.blocks.values()]

    def _split_count(self, tail_entry: Block, remainder_home: Block) -> tuple[str, str, str]:
        """End the old preheader with the test that skips the main loop. Return T, T - T % N, and T % N."""
        editor, guard, type, count = self.editor, self.guard, self.type, self.count
        expander = Expander(self.trips.available, partial(editor.emit, guard, "tripcount"))

        total = expander.expand(self.backedges + 1)
        is_defined = total in editor.arguments and "noundef" in editor.arguments[total].attributes.split()
        if self.trips.may_stop_early and not is_defined:
            total = editor.emit(guard, "frozen", f"freeze {type} {total}")
        backedges = editor.emit(guard, "becount", f"add {type} {total}, -1")
        is_short = editor.emit(guard, "unroll.skip", f"icmp ult {type} {backedges}, {count - 1}")
        for precondition in self.trips.preconditions:
            fails = expander.expand(llvm.apply("xor", precondition, llvm.constant(1, 1)))
            fails = editor.emit(guard, "frozen", f"freeze i1 {fails}")  # a loop that runs once may not use its stride
            is_short = editor.emit(guard, "unroll.skip", f"or i1 {is_short}, {fails}")
        stem = self.header.name.strip('"')
        name = stem.removesuffix("loop") + "xtraiter" if stem.endswith(".loop") else "xtraiter"
        if count.bit_count() == 1:
            rounded = editor.emit(self.entry, "unroll_iter", f"and {type} {total}, {-count}")
            remainder = editor.emit(remainder_home, name, f"and {type} {total}, {count - 1}")
        else:
            below = editor.emit(guard, "becount.rem", f"urem {type} {backedges}, {count}")
            above = editor.emit(guard, "tripcount.rem", f"add {type} {below}, 1")
            remainder = editor.emit(guard, name, f"urem {type} {above}, {count}")
            rounded = editor.emit(self.entry, "unroll_iter", f"sub {type} {total}, {remainder}")
        editor.rewrite(guard.terminator, f"br i1 {is_short}, label {tail_entry.label}, label {self.entry.label}")
        return total, rounded, remainder

    def _count_main_loop(self, latch: Block, rounded: str, middle: Block) -> None:
        suffix = f".{self.count - 1}"
        goes_on = self._add_counter(
            "niter", self.header, self.entry, latch, self.count, rounded, (f".next{suffix}", f".ncmp{suffix}")
        )
        self._branch(latch, goes_on, self.header, middle, unrolled_id(self.request, self.editor.symbols))

    def _close_epilogue(self, tail: Copy, tail_entry: Block, remainder: str) -> None:
        header, latch = tail.blocks[self.header], tail.blocks[self.latch]
        if self.is_straight:
            llvm.jump(self.editor, latch, self.exit)
            return
        identity = remainder_id(self.request, self.editor.symbols)
        if self.is_counted:
            goes_on = self._add_counter("epil.iter", header, tail_entry, latch, 1, remainder, (".next", ".cmp"))
            self._branch(latch, goes_on, header, self.exit, identity)
        else:
            self.editor.attach(latch.terminator, "!llvm.loop", identity)

    def _add_counter(
        self, stem: str, header: Block, entry: Block, latch: Block, step: int, end: str, suffixes: tuple[str, str]
    ) -> str:
        """Count from 0 to `end`, and return the condition for going on. The old comparison may have other users."""
        editor, counter = self.editor, self.editor.fresh(stem)
        following = editor.emit(latch, counter[1:] + suffixes[0], f"add {self.type} {counter}, {step}")
        llvm.add_phis(editor, header, [(counter, self.type, [("0", entry.label), (following, latch.label)])])
        return editor.emit(latch, counter[1:] + suffixes[1], f"icmp ne {self.type} {following}, {end}")

    def _branch(self, latch: Block, goes_on: str, header: Block, after: Block, identity: str) -> None:
        attachments = {"!dbg": latch.terminator.attachments.get("!dbg"), "!llvm.loop": identity}
        code = f"br i1 {goes_on}, label {header.label}, label {after.label}"
        self.editor.rewrite(latch.terminator, code, {kind: node for kind, node in attachments.items() if node})
