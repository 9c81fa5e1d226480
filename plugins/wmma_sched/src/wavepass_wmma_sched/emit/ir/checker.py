"""Checking a rewritten loop of LLVM IR against the original, with no knowledge of how it was scheduled.

They agree if every branch tests the same value, memory has the same history, and each value that leaves the loop is
the same. A value records which of its operands came from arithmetic in the same block, since LLVM may fuse those.
"""

import re
from collections.abc import Sequence
from copy import copy

from wavepass import llvm
from wavepass.llvm import Block, Function, Instruction, Operand
from wavepass.targets import Counter, Counters
from wavepass_wmma_sched.emit.checking import TRIPS, IllegalScheduleError
from wavepass_wmma_sched.emit.ir.history import History, Kind, Rules, kind_of

Bytes = Sequence[tuple[int, int] | None]
"""For each byte of a value, the computation that it comes from and its offset there."""

_ARITHMETIC = re.compile(r"f(?:add|sub|mul|div|neg|pext|ptrunc)$|@llvm\.(?:amdgcn\.)?(?:fma|fabs|sqrt|rcp)")
_MOVES = ("bitcast", "extractelement", "insertelement", "shufflevector")


def check_rewrite(function: Function, old: Block, entering: Block, new: Sequence[Block], counters: Counters) -> None:
    """Raise `IllegalScheduleError` unless the `new` blocks, entered at the first, compute what the loop `old` does."""
    rules, kinds = _rules(function, counters), dict[Instruction, Kind | None]()
    before = _Machine(function, [old], entering.label, History(rules), kinds)
    after = _Machine(function, new, entering.label, History(rules), kinds)
    after.is_merged = True
    for _ in range(TRIPS):
        branches = before.run(), after.run()
        if branches[0] is None or branches[1] is None or branches[0][0] != branches[1][0]:
            raise IllegalScheduleError("the branch sees another value")
        stays = branches[0][1].index(old.label)
        left = after.fork()
        left.jump(branches[1][1][1 - stays])
        if left.run() or left.label != branches[0][1][1 - stays]:
            raise IllegalScheduleError(f"control reaches {left.label} instead of the loop's exit")
        if difference := left.history.difference(before.history):
            raise IllegalScheduleError(difference)
        for phi in new[-1].phis:
            if list(left.values[phi.name]) != list(before.values[phi.name]):
                raise IllegalScheduleError(f"{phi.name} holds another value after the loop")
        before.jump(old.label)
        after.jump(branches[1][1][stays])


def _rules(function: Function, counters: Counters) -> Rules:
    counted: set[Counter] = set()
    for call in (each for block in function.blocks for each in block.instructions if "wait" in each.text):
        if call.callee.startswith("@llvm.amdgcn.s.wait") and call.operands:
            mnemonic = call.callee.removeprefix("@llvm.amdgcn.").replace(".", "_")
            waits = counters.waits(mnemonic, (llvm.integer(call.operands[0].value) or 0) & 0xFFFF)
            counted.update(counter for counter, outstanding in waits if outstanding)
    return Rules(bool(counted & {Counter.VM, Counter.LOAD, Counter.STORE}), bool(counted & {Counter.LGKM, Counter.DS}))


class _Machine:
    def __init__(
        self,
        function: Function,
        blocks: Sequence[Block],
        previous: str,
        history: History,
        kinds: dict[Instruction, Kind | None],
    ) -> None:
        self.symbols, self.history, self.kinds = function.symbols, history, kinds
        self.blocks = {block.label: block for block in blocks}
        self.label, self.previous = blocks[0].label, previous
        self.values: dict[str, Bytes] = {}
        self.fusible: set[str] = set()
        self.is_merged = False
        """Whether this block may become one with the code before the loop, of which anything might fuse."""

    def fork(self) -> "_Machine":
        twin = copy(self)
        twin.values, twin.history = dict(self.values), self.history.fork()
        return twin

    def jump(self, label: str) -> None:
        self.previous, self.label, self.is_merged = self.label, label, False

    def run(self) -> tuple[Bytes, list[str]] | None:
        """The condition and the targets of the next two-way branch; None on leaving the blocks."""
        while block := self.blocks.get(self.label):
            phis, self.fusible = block.phis, set()
            self.values |= {phi.name: self._read(self._incoming(phi)) for phi in phis}
            for instruction in block.instructions[len(phis) : -1]:
                if not instruction.is_debug and instruction.callee != "@llvm.amdgcn.sched.barrier":
                    self.values[instruction.name] = self._execute(instruction)
            targets = block.terminator.targets
            if len(targets) > 1:
                return self._read(block.terminator.operands[0]), targets
            self.jump(targets[0])
        return None

    def _incoming(self, phi: Instruction) -> Operand:
        return Operand(phi.type, next(value for value, label in phi.incoming if label == self.previous))

    def _read(self, operand: Operand) -> Bytes:
        if operand.value in self.values:
            return self.values[operand.value]
        if operand.value in ("poison", "undef"):
            return [None] * self._size(operand.type)
        return self._result(hash(operand.value), operand.type)

    def _result(self, origin: int, type: str) -> Bytes:
        return [(origin, offset) for offset in range(self._size(type))]

    def _size(self, type: str) -> int:
        return self.symbols.layout.size(type) or 1

    def _execute(self, instruction: Instruction) -> Bytes:
        operands, callee = instruction.operands, instruction.callee
        inputs = [self._read(each) for each in operands]
        fusible = [each.value in self.fusible or self._is_exposed(each) for each in operands]
        if callee.startswith("@llvm.arithmetic.fence") or callee == 'asm "", "=a,0"':
            return inputs[0]
        if instruction.opcode in _MOVES and (moved := self._moved(instruction, inputs)) is not None:
            if any(fusible):
                self.fusible.add(instruction.name)
            return moved
        is_arithmetic = _ARITHMETIC.match(callee or instruction.opcode) is not None
        if is_arithmetic:
            self.fusible.add(instruction.name)
        if "wmma" in callee:
            inputs = _without_reuse_bits(instruction, inputs)
        decoded = instruction.decoded
        form = (instruction.opcode, decoded.type, decoded.flags, decoded.detail, decoded.attachments)
        origin = hash((form, *map(tuple, inputs), *(fusible if is_arithmetic else ())))
        self.history.use({byte[0] for each in inputs for byte in each if byte})
        if instruction not in self.kinds:
            self.kinds[instruction] = kind_of(instruction, self.symbols)
        if kind := self.kinds[instruction]:
            origin = self.history.record(instruction, kind, origin)
        return self._result(origin, self.symbols.type_of(instruction)) if instruction.name else ()

    def _is_exposed(self, operand: Operand) -> bool:
        return self.is_merged and operand.value[0] == "%" and operand.value not in self.values

    def _moved(self, instruction: Instruction, inputs: Sequence[Bytes]) -> Bytes | None:
        """None where lanes are not whole bytes, or are chosen at run time."""
        operands = instruction.operands
        lanes, element = llvm.vector_shape(operands[0].type)
        width = self._size(element)
        if "i1>" in operands[0].type + instruction.type or lanes * width != len(inputs[0]):
            return None
        if instruction.opcode == "bitcast":
            return inputs[0]
        if instruction.opcode == "shufflevector":
            both, mask = [*inputs[0], *inputs[1]], operands[2].value
            count = llvm.vector_shape(instruction.type)[0]
            picks = ["0"] * count if mask == "zeroinitializer" else re.findall(r"i32 (\w+)", mask)
            chosen = (both[int(at) * width :][:width] if at.isdigit() else [None] * width for at in picks)
            return [byte for lane in chosen for byte in lane] if len(picks) == count else None
        if not operands[-1].value.isdigit() or (start := int(operands[-1].value) * width) >= len(inputs[0]):
            return None
        if instruction.opcode == "extractelement":
            return inputs[0][start : start + width]
        return [*inputs[0][:start], *inputs[1], *inputs[0][start + width :]]


def _without_reuse_bits(wmma: Instruction, inputs: Sequence[Bytes]) -> list[Bytes]:
    """They are the first two flags after the last matrix, and change no result."""
    last = max(index for index, each in enumerate(wmma.operands) if each.type[0] == "<")
    flags = [index for index, each in enumerate(wmma.operands) if index > last and each.type == "i1"]
    return [each for index, each in enumerate(inputs) if len(flags) < 2 or index not in flags[:2]]
