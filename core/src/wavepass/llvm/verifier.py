"""The SSA rules that a pass can break: one definition a name, definitions dominate uses, phis match predecessors."""

from collections import Counter
from collections.abc import Iterator

from wavepass.errors import Diagnostic
from wavepass.extensions import Context
from wavepass.ir import ControlFlow, Dominators
from wavepass.llvm.layout import integer_width
from wavepass.llvm.nodes import Block, Function, Instruction
from wavepass.llvm.numbering import first_out_of_order


def verify(function: Function, context: Context | None = None) -> Iterator[Diagnostic]:
    return _Verifier(function).findings()


class _Verifier:
    def __init__(self, function: Function) -> None:
        self.function = function
        edges = function.edges()
        flow = ControlFlow.from_edges(function.blocks[:1], edges)
        self.dominators = Dominators(flow)
        self.reachable = set(flow.order)
        self.blocks = {block.label: block for block in function.blocks}
        self.arguments = {argument.value: argument.type for argument in function.arguments}
        self.definitions: dict[str, tuple[Instruction, Block, int]] = {}
        self.sources: dict[Block, Counter[str]] = {block: Counter() for block in function.blocks}
        for block, targets in edges.items():
            for target in targets:
                self.sources[target][block.label] += 1

    def findings(self) -> Iterator[Diagnostic]:
        entry = self.function.blocks[0]
        if self.sources[entry]:
            yield Diagnostic(f"the entry block {entry.label} is branched to", entry.line, code="entry-has-predecessor")
        if misplaced := first_out_of_order(self.function):
            yield Diagnostic(f"{misplaced[0]} is numbered out of order", misplaced[1], code="numbering")
        for block in self.function.blocks:
            for index, instruction in enumerate(block.instructions):
                if name := instruction.name:
                    if name in self.definitions or name in self.arguments or name in self.blocks:
                        yield _fault(instruction, "redefinition", f"{name} is defined twice")
                    self.definitions[name] = (instruction, block, index)
        for block in self.function.blocks:
            phis = len(block.phis)
            for index, instruction in enumerate(block.instructions):
                yield from self._types(instruction)
                if instruction.opcode != "phi":
                    for value in instruction.uses:
                        if fault := self._use(instruction, value, block, index):
                            yield fault
                elif index >= phis:
                    yield _fault(instruction, "phi-not-first", f"the phi {instruction.name} follows an instruction")
                elif instruction.is_understood:
                    yield from self._phi(instruction, block)

    def _phi(self, phi: Instruction, block: Block) -> Iterator[Diagnostic]:
        incoming = phi.incoming
        listed = Counter(label for _, label in incoming)
        if listed != self.sources[block]:
            has, needs = (", ".join(sorted(each.elements())) or "none" for each in (listed, self.sources[block]))
            yield _fault(phi, "phi-mismatch", f"the phi {phi.name} lists {has}, but its predecessors are {needs}")
        elif len(set(incoming)) != len(listed):
            yield _fault(phi, "phi-mismatch", f"the phi {phi.name} has two values for one predecessor")
        else:
            for value, label in incoming:
                source = self.blocks[label]
                if value.startswith("%") and (fault := self._use(phi, value, source, len(source.instructions))):
                    yield fault

    def _use(self, user: Instruction, value: str, block: Block, index: int) -> Diagnostic | None:
        if value in self.function.symbols.layout.types:
            return None
        if value not in self.definitions:
            if value in self.arguments or value in self.blocks or "blockaddress" in user.text:
                return None
            return _fault(user, "undefined-value", f"{value} is used but not defined")
        _, home, position = self.definitions[value]
        dominates = position < index if home is block else self.dominators.dominates(home, block)
        if dominates or block not in self.reachable or user.is_debug:
            return None
        return _fault(user, "not-dominated", f"the definition of {value} does not dominate its use in {block.label}")

    def _types(self, user: Instruction) -> Iterator[Diagnostic]:
        """Other types have several spellings, so only an integer is held against its uses."""
        for operand in user.operands:
            if definition := self.definitions.get(operand.value):
                actual = definition[0].type
            else:
                actual = "label" if operand.value in self.blocks else self.arguments.get(operand.value, "")
            if actual and actual != operand.type and (integer_width(actual) or integer_width(operand.type)):
                yield _fault(user, "type-mismatch", f"{operand.value} is {actual}, but is used as {operand.type}")


def _fault(instruction: Instruction, code: str, message: str) -> Diagnostic:
    return Diagnostic(message, instruction.line, code=code)
