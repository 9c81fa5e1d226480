"""Turning a schedule into blocks of LLVM IR.

With work deferred, the first trip is peeled, since it has none to catch up on, and a drain finishes what is owed:

    first  ->  loop  ->  drain  ->  end
      `--------------------^

`end` takes over the old block's label, and defines its values under their old names, so what follows is not touched.
"""

import re
from collections.abc import Sequence
from itertools import count, pairwise

from wavepass import llvm
from wavepass.llvm import Block, Instruction
from wavepass.targets import Counter, Unit
from wavepass_wmma_sched.checking import ADDED
from wavepass_wmma_sched.emit.ir.frames import Frame, Shared
from wavepass_wmma_sched.ir.accesses import WAIT, awaits_lds
from wavepass_wmma_sched.search.plans import Plan

_PIN = "@llvm.amdgcn.sched.barrier"
_REUSE_BITS = re.compile(r"i1 (?:true|false|[01]), i1 (?:true|false|[01])(?=(?:, i1 \w+)?\)[^()]*$)")


class Rewrite:
    """Builds the new blocks without touching the function."""

    def __init__(self, plan: Plan, editor: llvm.Editor, entering: Block, stem: str) -> None:
        """No name in the function starts with `stem`."""
        schedule = plan.schedule
        self.plan, self.graph, self.entering = plan, schedule.staged.graph, entering
        self.old, self.is_rotated = self.graph.block, bool(schedule.deferred)
        # A loop that is not rotated is one in which all is deferred, and that needs no drain.
        self.stage = schedule.staged.stage if self.is_rotated else [1] * self.graph.size
        self.declarations = {_PIN: f"declare void {_PIN}(i32 immarg)"}
        shared = Shared(self.graph, self.stage, entering, stem, count(1), self.declarations, editor)
        first, loop, drain = Frame(shared, "first"), Frame(shared, "loop"), Frame(shared, "drain")
        self.entry_label = first.label
        loop.code += map(self._unavailable, (each for each in self.old.instructions if each.is_debug))
        self._write(first, [node for node in schedule.order[:-1] if not self.stage[node]])
        self._write(loop, schedule.order[:-1])
        self._write(drain, schedule.deferred)
        results = {name: (drain if self.is_rotated else loop).result(name) for name in self._live_out(editor)}
        branches = self._branches(first, loop, drain)
        drain.complete_phis([first, loop])
        loop.complete_phis([first, loop])
        end = [f"{name} = phi {shared.type_of(name)} [ {value}, {drain.label} ]" for name, value in results.items()]
        self.blocks = [_block(each.label, [*each.phis, *each.code, branches[each]]) for each in (first, loop, drain)]
        self.blocks.append(_block(self.old.label, [*end, f"br label {self._exit()}"]))

    def _write(self, frame: Frame, nodes: Sequence[int]) -> None:
        """With a pin on each side of every matrix and memory instruction. LLVM orders the ALU work between them."""
        graph, was_anchor = self.graph, True
        following = dict(pairwise(node for node in nodes if graph.operations[node].unit is Unit.MATRIX))
        fences = (node for node in nodes if awaits_lds(graph.nodes[node].instructions[0], graph.symbols))
        first_fence = next(fences, None) if frame.role == "loop" else None
        claimed: set[int | None] = set()
        for node in nodes:
            unit = graph.operations[node].unit
            is_anchor = unit is Unit.MATRIX or unit.is_memory or graph.is_marker(node)
            if is_anchor and not was_anchor:
                frame.code.append(f"call void {_PIN}(i32 0)")
            if node == first_fence:
                frame.code.append(self._wait_for_lds())
            if unit is Unit.MATRIX:
                self._multiply(frame, node, following.get(node), claimed)
            else:
                for instruction in graph.nodes[node].instructions:
                    frame.copy(instruction, self.stage[node])
            if was_anchor := is_anchor:
                frame.code.append(f"call void {_PIN}(i32 0)")

    def _wait_for_lds(self) -> str:
        """LLVM may wait once above the loop, and drop the fence's own wait before it has looked at the back edge."""
        counters = self.graph.timing.counters
        if counters.of(Unit.LDS) is Counter.DS:
            callee, type, count = f"{WAIT}.dscnt", "i16", 0
        else:
            callee, type, count = f"{WAIT}cnt", "i32", 0xFFFF & ~dict(counters.fields)[Counter.LGKM]
        self.declarations[callee] = f"declare void {callee}({type} immarg)"
        return f"call void {callee}({type} {count}) {ADDED}"

    def _multiply(self, frame: Frame, node: int, following: int | None, claimed: set[int | None]) -> None:
        """An accumulator in AGPRs is claimed for them at both ends of each run of its chain."""
        call, lag = self.graph.nodes[node].instructions[0], self.stage[node]
        continues = following is not None and any(source == node for source, _ in self.graph.inputs[following])
        # LLVM puts a nop between a claim and its reader, unless something else stands there.
        for each in (node, None if continues else following):
            if each is not None and each in self.plan.in_agprs and each not in claimed:
                reader = self.graph.nodes[each].instructions[0]
                accumulator = [operand.value for operand in reader.operands if operand.type == reader.type][-1]
                _claim(frame, reader.type, accumulator, self.stage[each])
        claimed.add(following)
        frame.copy(call, lag)
        if "wmma" in call.callee:
            # The bits promise something about the next WMMA, which is now another.
            frame.code[-1] = _REUSE_BITS.sub("i1 false, i1 false", frame.code[-1])
        if node in self.plan.in_agprs and not continues:
            _claim(frame, call.type, call.name, lag)

    def _unavailable(self, record: Instruction) -> str:
        """Trips overlap, so no one place in the loop shows a variable's value."""
        return record.substituted({value: "poison" for value in record.uses if value in self.graph.wiring.definitions})

    def _live_out(self, editor: llvm.Editor) -> list[str]:
        def is_outside(user: Instruction) -> bool:
            return editor.block_of(user) is not self.old

        return [name for name in self.graph.wiring.definitions if any(map(is_outside, editor.users(name, debug=True)))]

    def _exit(self) -> str:
        return next(label for label in self.old.terminator.targets if label != self.old.label)

    def _branches(self, first: Frame, loop: Frame, drain: Frame) -> dict[Frame, str]:
        branch, labels = self.old.terminator, {self.old.label: loop.label, self._exit(): drain.label}
        condition = branch.operands[0].value

        def test(frame: Frame) -> str:
            return branch.substituted(labels | {condition: frame.get(condition, self.stage[-1])})

        entry = re.sub(r",\s*!llvm\.loop\s+!\d+", "", test(first)) if self.is_rotated else f"br label {loop.label}"
        return {first: entry, loop: test(loop), drain: f"br label {self.old.label}"}


def _claim(frame: Frame, type: str, value: str, lag: int) -> None:
    frame.known[value, lag] = frame.emit(f'call {type} asm "", "=a,0"({type} {frame.get(value, lag)})')


def _block(label: str, code: Sequence[str]) -> Block:
    return Block(label[1:], f"\n{label[1:]}:\n", list(map(Instruction.parse, code)))
