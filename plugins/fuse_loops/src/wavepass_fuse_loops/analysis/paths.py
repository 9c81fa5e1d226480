"""The condition under which each block runs and each edge is taken.

Within a loop, conditions speak of one iteration. Two blocks with the same condition are *twins*: in any one run of
the code around them, either both execute or neither does.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Expression
from wavepass_fuse_loops.analysis.equality import Values
from wavepass_fuse_loops.symbolic.conditions import ALWAYS, NEVER, Condition, Conditions

_CHOICE_BITS = 32


class Paths:
    def __init__(self, evolution: llvm.Evolution, values: Values) -> None:
        self.conditions = Conditions()
        self.to_block: dict[Block, Condition] = {}
        self.along_edge: dict[tuple[Block, Block], Condition] = {}
        self._evolution = evolution
        self._values = values
        self.trace(evolution.structure.flow.order)

    def trace(self, blocks: Iterable[Block]) -> None:
        """Find the conditions of `blocks`, in order. Doing so again takes in the equalities that were learnt since."""
        flow, dominators = self._evolution.structure.flow, self._evolution.structure.dominators
        for block in blocks:
            sources = (each for each in flow.predecessors[block] if not dominators.dominates(block, each))
            entering = [self.along_edge.get((source, block), NEVER) for source in sources]
            self.to_block[block] = self.conditions.any_of(entering) if entering else ALWAYS
            self._branch(block)

    def retrace(self, parts: Iterable[Block | Loop[Block]]) -> None:
        """Trace a loop's body again, stepping over the loops in it."""
        for part in parts:
            if isinstance(part, Block):
                self.trace([part])
            else:
                self.trace([part.header])
                for block, _ in part.exits:
                    self._branch(block)

    def _branch(self, block: Block) -> None:
        for target, test in self._tests(block).items():
            self.along_edge[block, target] = self._taken(block, target, test)

    @cached_property
    def in_lockstep(self) -> set[Block]:
        """The blocks that all the work-items of a workgroup run equally often."""
        structure = self._evolution.structure
        uniformity = llvm.Uniformity(self._evolution.editor, structure, across_workgroup=True)
        found: set[Block] = set()

        def is_agreed(block: Block) -> bool:
            branch = block.terminator
            return len(branch.targets) < 2 or uniformity.is_uniform(branch.operands[0].value, block)

        for block in structure.flow.order:
            loop, above = structure.loops.innermost(block), structure.dominators.immediate(block)
            while above and (inner := structure.loops.innermost(above)) and block not in inner:
                above = structure.dominators.immediate(inner.header)
            headed = loop if loop and block is loop.header else None
            sources = headed.entering if headed else structure.flow.predecessors[block]
            is_twin = above and above in found and self.to_block[above] == self.to_block[block]
            if not is_twin and not all(source in found and is_agreed(source) for source in sources):
                continue
            exiting = [source for source, _ in headed.exits] if headed else []
            if all(is_agreed(each) and self.to_block[each] == self.to_block[block] for each in exiting):
                found.add(block)
        return found

    def _taken(self, block: Block, target: Block, test: Condition) -> Condition:
        left, loop = None, self._evolution.structure.loops.innermost(block)
        while loop and target not in loop:
            left, loop = loop, loop.parent
        if left is None:
            return self.conditions.both(self.to_block[block], test)
        # A loop that is entered is left again, by an exit of which nothing is known.
        exits = left.exits
        index, count = exits.index((block, target)), len(exits)
        chosen = self.conditions.within(left, _CHOICE_BITS, index, 1 if index + 1 < count else 2**_CHOICE_BITS - index)
        return self.conditions.both(self.to_block[left.header], chosen)

    def _tests(self, block: Block) -> dict[Block, Condition]:
        """What the terminator of `block` asks of each of its edges."""
        editor, branch = self._evolution.editor, block.terminator
        targets = editor.successors(block)
        if len(targets) < 2:
            return dict.fromkeys(targets, ALWAYS)
        selector = self._evolution.expression(branch.operands[0])
        if branch.opcode == "br" and selector:
            test = self._truth(self._values.canonical(selector))
            return {targets[0]: test, targets[1]: self.conditions.negate(test)}
        cases = defaultdict(list)
        for index, (value, label) in enumerate(zip(branch.operands[2::2], branch.operands[3::2], strict=True)):
            number = llvm.integer(value.value)
            if selector and number is not None:
                case = self._among(self._values.canonical(selector), number, 1)
            else:
                case = self.conditions.within(block, _CHOICE_BITS, index, 1)
            cases[editor.block(label.value)].append(case)
        listed = self.conditions.any_of(case for each in cases.values() for case in each)
        cases[targets[0]].append(self.conditions.negate(listed))
        return {target: self.conditions.any_of(each) for target, each in cases.items()}

    def _truth(self, test: Expression) -> Condition:
        """The recursion is as deep as an expression, whose size the core limits."""
        conditions, op = self.conditions, test.op
        if op == "sum":  # in one bit, a sum is an exclusive or
            parity = ALWAYS if test.offset else NEVER
            for term in test.arguments:
                parity = conditions.choose(self._truth(term), conditions.negate(parity), parity)
            return parity
        if op == "select":
            return conditions.choose(*map(self._truth, test.arguments))
        if op in ("and", "or"):
            left, right = map(self._truth, test.arguments)
            return conditions.both(left, right) if op == "and" else conditions.any_of((left, right))
        if op in ("ne", "sle", "ule"):
            return conditions.negate(self._truth(llvm.apply("xor", test, llvm.constant(1, 1))))
        if op == "eq":
            left_side, right_side = test.arguments
            if right_side.constant is not None:
                return self._among(left_side, right_side.offset, 1)
        elif op in ("slt", "ult"):
            left_side, right_side = test.arguments
            size = 1 << left_side.width
            least = size // 2 if op == "slt" else 0
            if right_side.constant is not None:
                return self._among(left_side, least, (right_side.offset - least) % size)
            if left_side.constant is not None:
                return self._among(right_side, left_side.offset + 1, (least - left_side.offset - 1) % size)
        return conditions.within(test, 1, 1, 1)

    def _among(self, value: Expression, first: int, count: int) -> Condition:
        """That `value` is one of `count` numbers from `first`. An added constant shifts the range instead."""
        if value.constant is not None:
            return ALWAYS if (value.offset - first) % (1 << value.width) < count else NEVER
        return self.conditions.within(value - value.offset, value.width, first - value.offset, count)
