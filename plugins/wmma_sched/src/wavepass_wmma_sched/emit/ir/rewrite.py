"""Turning a schedule into blocks of LLVM IR.

With work deferred, the first trip is peeled, since it has none to catch up on, and a drain finishes what is owed:

    first  ->  loop  ->  drain  ->  end
      `--------------------^

`end` takes over the old block's label, and defines its values under their old names, so what follows is not touched.
A value is asked for by its *lag*: 0 for that of the trip which starts in this block, 1 for that of the trip before.
"""

import re
from collections.abc import Collection, Sequence
from itertools import pairwise

from wavepass import llvm
from wavepass.llvm import Block, Instruction, Operand
from wavepass.targets import Unit
from wavepass_wmma_sched.dag.ir.order import may_fuse
from wavepass_wmma_sched.dag.ir.wiring import WORD
from wavepass_wmma_sched.strategies.plans import Plan

PIN = "@llvm.amdgcn.sched.barrier"
_FENCE = "@llvm.arithmetic.fence"
_FLOATS = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}
_REUSE_BITS = re.compile(r"i1 (?:true|false|[01]), i1 (?:true|false|[01])(?=(?:, i1 \w+)?\)[^()]*$)")


class Rewrite:
    """Builds the new blocks without touching the function."""

    def __init__(self, plan: Plan, editor: llvm.Editor, entering: Block, stem: str) -> None:
        """No name in the function starts with `stem`."""
        schedule = plan.schedule
        self.plan, self.graph, self.editor, self.entering = plan, schedule.staged.graph, editor, entering
        self.wiring, self.old, self.stem = self.graph.wiring, self.graph.block, stem
        self.is_rotated = bool(schedule.deferred)
        # A loop that is not rotated is one in which all is deferred, and that needs no drain.
        self.stage = schedule.staged.stage if self.is_rotated else [1] * self.graph.size
        self.declarations = {PIN: f"declare void {PIN}(i32 immarg)"}
        self.names = 0
        first, loop, drain = (_Frame(self, role) for role in ("first", "loop", "drain"))
        self.entry_label = first.label
        loop.sources = drain.sources = first, loop
        loop.code += [each.substituted(_unavailable(each, self.wiring.definitions)) for each in self._debug_records()]
        first.run([node for node in schedule.order[:-1] if not self.stage[node]])
        loop.run(schedule.order[:-1])
        drain.run(schedule.deferred)
        last = drain if self.is_rotated else loop
        results = [(each, last.result(each)) for each in self._live_out()]
        first.end = self._branch(first, drain, loop, keeps_id=False) if self.is_rotated else f"br label {loop.label}"
        loop.end = self._branch(loop, drain, loop, keeps_id=True)
        drain.end = f"br label {self.old.label}"
        drain.complete_phis()
        loop.complete_phis()
        end = [f"{each.name} = phi {self.type_of(each.name)} [ {value}, {drain.label} ]" for each, value in results]
        end.append(f"br label {self._exit()}")
        self.blocks = [first.block(), loop.block(), drain.block(), _block(self.old.name, end)]

    def type_of(self, value: str) -> str:
        return self.graph.symbols.type_of(self.wiring.definitions[value])

    def fresh(self) -> str:
        self.names += 1
        return f"%{self.stem}.{self.names}"

    def _debug_records(self) -> list[Instruction]:
        return [each for each in self.old.instructions if each.is_debug]

    def _live_out(self) -> list[Instruction]:
        def is_outside(user: Instruction) -> bool:
            return self.editor.block_of(user) is not self.old

        code = self.wiring.definitions.values()
        return [each for each in code if any(map(is_outside, self.editor.users(each.name, debug=True)))]

    def _exit(self) -> str:
        return next(label for label in self.old.terminator.targets if label != self.old.label)

    def _branch(self, frame: "_Frame", drain: "_Frame", loop: "_Frame", *, keeps_id: bool) -> str:
        branch = self.old.terminator
        condition = branch.operands[0].value
        names = {self.old.label: loop.label, self._exit(): drain.label, condition: frame.get(condition, self.stage[-1])}
        text = branch.substituted(names)
        return text if keeps_id else re.sub(r",\s*!llvm\.loop\s+!\d+", "", text)


class _Frame:
    """One of the new blocks."""

    def __init__(self, rewrite: Rewrite, role: str) -> None:
        self.rewrite, self.wiring, self.role = rewrite, rewrite.wiring, role
        self.label = f"%{rewrite.stem}.{role}"
        self.sources: Sequence[_Frame] = ()
        self.phis: list[str] = []
        self.code: list[str] = []
        self.end = ""
        self._known: dict[tuple[str, int], str] = {}
        self._claimed: set[int | None] = set()
        self._open_phis: list[tuple[str, str, int]] = []

    def block(self) -> Block:
        return _block(self.label[1:], [*self.phis, *self.code, self.end])

    def run(self, nodes: Sequence[int]) -> None:
        graph, was_anchor = self.rewrite.graph, True
        matrix = [node for node in nodes if graph.operations[node].unit is Unit.MATRIX]
        following = dict(pairwise(matrix))
        for node in nodes:
            operation = graph.operations[node]
            is_anchor = operation.unit is Unit.MATRIX or operation.unit.is_memory or graph.is_marker(node)
            if is_anchor and not was_anchor:
                self._pin()
            if operation.unit is Unit.MATRIX:
                self._multiply(node, following.get(node))
            else:
                for instruction in graph.nodes[node].instructions:
                    self._copy(instruction, self.rewrite.stage[node])
            if was_anchor := is_anchor:
                self._pin()

    def _multiply(self, node: int, following: int | None) -> None:
        rewrite = self.rewrite
        call, lag = rewrite.graph.nodes[node].instructions[0], rewrite.stage[node]
        continues = following is not None and any(source == node for source, _ in rewrite.graph.inputs[following])
        self._claim(node)
        # LLVM puts a nop between a claim and its reader, unless something else stands there.
        if following is not None and not continues:
            self._claim(following)
        name = self._copy(call, lag)
        if "wmma" in call.callee:
            # The bits promise something about the next WMMA, which is now another.
            self.code[-1] = _REUSE_BITS.sub("i1 false, i1 false", self.code[-1])
        if continues:
            self._claimed.add(following)
        elif node in rewrite.plan.in_agprs:
            self._known[call.name, lag] = self._in_agprs(call.type, name)

    def _claim(self, node: int) -> None:
        if node in self.rewrite.plan.in_agprs and node not in self._claimed:
            self._claimed.add(node)
            call, lag = self.rewrite.graph.nodes[node].instructions[0], self.rewrite.stage[node]
            accumulator = [each.value for each in call.operands if each.type == call.type][-1]
            self._known[accumulator, lag] = self._in_agprs(call.type, self.get(accumulator, lag))

    def _in_agprs(self, type: str, value: str) -> str:
        return self._emit(f'call {type} asm "", "=a,0"({type} {value})')

    def get(self, value: str, lag: int) -> str:
        if value not in self.wiring.definitions:
            return value
        if (value, lag) not in self._known:
            self._known[value, lag] = self._find(value, lag)
        return self._known[value, lag]

    def result(self, instruction: Instruction) -> str:
        """A value of the last trip. The drain may be merged with what follows, which must not fuse with it."""
        value, definitions = self.get(instruction.name, 1), self.wiring.definitions
        sources = (definitions[name] for name in self.wiring.sources(instruction.name) if name in definitions)
        is_exposed = self.role == "drain" and any(map(may_fuse, sources))
        return self._fenced(Operand(instruction.type, value)) if is_exposed else value

    def complete_phis(self) -> None:
        while self._open_phis:
            name, value, lag = self._open_phis.pop(0)
            type = self.rewrite.type_of(value)
            carrier = self._carrier(value)
            incoming = [(each._cast(each.get(value, lag - 1), type, carrier), each.label) for each in self.sources]
            self.phis.append(f"{name} = phi {carrier} " + ", ".join(f"[ {each}, {label} ]" for each, label in incoming))

    def _find(self, value: str, lag: int) -> str:
        wiring = self.wiring
        oldest = 0 if self.role == "first" else 1
        """The greatest lag for which a trip is sure to have run."""
        if value in wiring.carried:
            if lag < oldest:
                return self.get(wiring.carried[value], lag + 1)
            if self.role == "first":
                return llvm.value_from(wiring.definitions[value], self.rewrite.entering)
        elif wiring.is_wire(value):
            if (whole := wiring.whole(value)) and lag + whole[1] <= oldest:
                return self.get(whole[0], lag + whole[1])
            if not (lag == 1 and self._arrives_in_pieces(value)):
                return self._copy(wiring.definitions[value], lag)
        assert lag == 1, "a node is used before it has run"
        self._open_phis.append((name := self.rewrite.fresh(), value, lag))
        return self._cast(name, self._carrier(value), self.rewrite.type_of(value))

    def _arrives_in_pieces(self, wire: str) -> bool:
        """Whether a vector is made only of earlier trips' values. One phi for it keeps its registers together."""
        wiring, rewrite, sources = self.wiring, self.rewrite, self.wiring.sources(wire)
        is_late = (name in rewrite.graph.node_of and rewrite.stage[rewrite.graph.node_of[name]] for name in sources)
        if len(sources) < 2 or any(is_late) or not all(name in wiring.definitions for name in sources):
            return False
        pieces = wiring.bytes_of(Operand(rewrite.type_of(wire), wire))
        return None not in pieces and len({byte[0] for byte in pieces if byte}) > 1

    def _carrier(self, value: str) -> str:
        """LLVM would give each narrow element of a phi a register of its own."""
        type = self.rewrite.type_of(value)
        lanes, element = llvm.vector_shape(type)
        size = self.wiring.size(type)
        is_narrow = (
            lanes > 1 and element in ("i8", "i16", "half", "bfloat") and size == lanes * self.wiring.size(element)
        )
        is_whole = is_narrow and not size % WORD and None not in self.wiring.bytes_of(Operand(type, value))
        return type if not is_whole else "i32" if size == WORD else f"<{size // WORD} x i32>"

    def _copy(self, instruction: Instruction, lag: int) -> str:
        names = {value: self.get(value, lag) for value in instruction.uses if value in self.wiring.definitions}
        name = self.rewrite.fresh() if instruction.name else ""
        if self.role == "first" and may_fuse(instruction):
            instruction = self._kept_apart(instruction, names)
        self.code.append(instruction.substituted(names, name))
        self._known[instruction.name, lag] = name
        return name

    def _kept_apart(self, instruction: Instruction, names: dict[str, str]) -> Instruction:
        """The first trip may be merged with the block before it, and must not fuse with that or fold its constants."""
        for operand in instruction.operands:
            sources = self.wiring.sources(operand.value)
            if any(source not in self.rewrite.graph.node_of for source in sources):
                names[operand.value] = self._fenced(Operand(operand.type, names.get(operand.value, operand.value)))
        return instruction

    def _fenced(self, operand: Operand) -> str:
        lanes, element = llvm.vector_shape(operand.type)
        if element not in _FLOATS:
            return operand.value
        callee = f"{_FENCE}.{f'v{lanes}' * (operand.type != element)}{_FLOATS[element]}"
        self.rewrite.declarations[callee] = f"declare {operand.type} {callee}({operand.type})"
        return self._emit(f"call {operand.type} {callee}({operand})")

    def _cast(self, value: str, old: str, new: str) -> str:
        return value if old == new else self._emit(f"bitcast {old} {value} to {new}")

    def _emit(self, code: str) -> str:
        self.code.append(f"{(name := self.rewrite.fresh())} = {code}")
        return name

    def _pin(self) -> None:
        self.code.append(f"call void {PIN}(i32 0)")


def _unavailable(record: Instruction, inside: Collection[str]) -> dict[str, str]:
    """Two trips overlap, so no one place in the loop shows a variable's value."""
    return {value: "poison" for value in record.uses if value in inside}


def _block(name: str, code: Sequence[str]) -> Block:
    return Block(name, f"\n{name}:\n", list(map(Instruction.parse, code)))
