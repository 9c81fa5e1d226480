"""What a kernel does with each of its arguments, by its LLVM IR and by Triton's signature."""

import enum
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import attrs

from wavepass import llvm
from wavepass.llvm import Instruction
from wavepass_emulator.execution.arguments import POINTER, Slot

_FLOATS = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}
_TRITON_TYPES = {
    **{name: name for name in _FLOATS.values()},
    "f8E4M3FN": "fp8",
    "f8E5M2": "bf8",
    "f8E4M3FNUZ": "fp8_fnuz",
    "f8E5M2FNUZ": "bf8_fnuz",
}
_LOAD_CALL = re.compile(r"@llvm\.(?:masked\.load|amdgcn\.[\w.]*(?:buffer\.(?:load|atomic)|global\.load\.tr))")
_ACCESS_CALL = re.compile(r"@llvm\.amdgcn\.[\w.]*(?:load|store|atomic)")
_LDS = 3
_LONGEST_STRUCT = 256


class Role(enum.Enum):
    FLOAT = enum.auto()
    SIZE = enum.auto()
    """An integer that may decide how often a loop runs."""
    STRIDE = enum.auto()
    """Any other integer. A large one masks no lane, and keeps the rows of an array apart."""
    DATA = enum.auto()
    """An array whose values decide no address and no branch."""
    LENGTHS = enum.auto()
    """An array of sizes, or of their running sums."""
    INDICES = enum.auto()


@attrs.frozen
class Parameter:
    name: str
    offset: int
    size: int
    role: Role
    element: str = ""
    """The type of a float or of an array's elements, as a key of `TYPES`; empty if unknown."""

    @property
    def is_array(self) -> bool:
        return self.role in (Role.DATA, Role.LENGTHS, Role.INDICES)


def by_metadata(slots: Sequence[Slot]) -> list[Parameter]:
    """With no IR, anything may be a size. In a struct, every word may."""
    found = []
    for index, slot in enumerate(slots):
        if slot.kind == POINTER:
            found.append(Parameter(f"argument {index}", slot.offset, slot.size, Role.LENGTHS, "i32"))
        else:
            size = slot.size if slot.size in (1, 2, 8) else 4
            offsets = range(slot.offset, slot.offset + slot.size - size + 1, size)
            found += [Parameter(f"argument {index}", offset, size, Role.SIZE) for offset in offsets]
    return found


def by_ir(function: llvm.Function, slots: Sequence[Slot], signature: Sequence[str]) -> list[Parameter]:
    uses, found = _Uses(function), []
    is_aligned = True
    for index, (argument, slot) in enumerate(zip(function.arguments, slots, strict=False)):
        name, declared = f"argument {index}", "".join(signature[index : index + 1])
        # A tensor descriptor is one argument to Triton, and several to LLVM.
        is_aligned &= declared.startswith("*") == (slot.kind == POINTER) and "tensordesc" not in declared
        if slot.kind == POINTER:
            element = _TRITON_TYPES.get(declared[1:].replace("fp", "f")) if is_aligned else None
            role, element = (Role.DATA, element) if element else uses.of_array(argument.value)
            found.append(Parameter(name, slot.offset, slot.size, role, element))
        elif llvm.integer_width(argument.type):
            role = Role.SIZE if argument.value in uses.sizes or slot.size == 1 else Role.STRIDE
            found.append(Parameter(name, slot.offset, slot.size, role))
        else:
            pointee = re.search(r"byref\((.*)\)", argument.attributes)
            found += _members(name, pointee[1] if pointee else argument.type, slot.offset, function.symbols)
    return found


def _members(name: str, type: str, offset: int, symbols: llvm.Symbols) -> Iterator[Parameter]:
    size, (lanes, element) = symbols.layout.size(type) or 0, llvm.vector_shape(type)
    if type in _FLOATS:
        yield Parameter(name, offset, size, Role.FLOAT, _FLOATS[type])
    elif type.startswith("ptr") and size == 8:
        yield Parameter(name, offset, size, Role.DATA)
    elif llvm.integer_width(type):
        yield Parameter(name, offset, size, Role.SIZE)
    elif element != type:
        for lane in range(lanes):
            yield from _members(name, element, offset + lane * size // lanes, symbols)
    else:
        for index in range(_LONGEST_STRUCT):
            if (member := symbols.layout.member(type, index)) is None or member[0] >= size:
                return
            yield from _members(name, member[1], offset + member[0], symbols)


class _Uses:
    """Follows integers back from branches and addresses to the arguments and the loads that they come from."""

    def __init__(self, function: llvm.Function) -> None:
        self._editor = editor = llvm.Editor(function)
        structure = editor.structure()
        code = [each for block in function.blocks for each in block.instructions if each.is_understood]
        self._loads: dict[str, list[Instruction]] = defaultdict(list)
        self._stored_in_lds: dict[str, list[str]] = defaultdict(list)
        for each in code:
            space = llvm.address_space(each.pointer.type) if each.pointer else None
            if each.opcode == "store" and space == _LDS:
                self._stored_in_lds[_element(each.operands[0].type)].append(each.operands[0].value)
            elif each.name and ((each.pointer and space != _LDS) or _LOAD_CALL.match(each.callee)):
                for base in self._bases_of([operand.value for operand in each.operands if "ptr" in operand.type]):
                    self._loads[base].append(each)
        uniformity = llvm.Uniformity(editor, structure)
        exits = {block for loop in structure.loops for block, _ in loop.exits}
        branches = [block for block in function.blocks if len(block.terminator.targets) > 1]
        conditions = {block: block.terminator.operands[0].value for block in branches}
        self.sizes = self._sources(
            value for block, value in conditions.items() if block in exits or uniformity.is_uniform(value, block)
        )
        self._indices = self._sources(value for each in code for value in _integers_that_locate(each))

    def of_array(self, argument: str) -> tuple[Role, str]:
        loads = self._loads[argument]
        elements = [element for load in loads for element in self._elements(load)]
        if floats := [_FLOATS[each] for each in elements if each in _FLOATS]:
            return Role.DATA, floats[0]
        element = "i64" if "i64" in elements else "i32"
        if any(load.name in self.sizes for load in loads):
            return Role.LENGTHS, elements[0] if elements[0] in ("i8", "i16") else element
        if any(load.name in self._indices for load in loads) and {"i32", "i64"}.issuperset(elements):
            return Role.INDICES, element
        return Role.DATA, ""

    def _elements(self, load: Instruction) -> list[str]:
        """Triton loads words, and casts them to what they hold."""
        casts = [user for user in self._editor.users(load.name) if user.opcode == "bitcast"]
        return [_element(each.type) for each in casts or [load]]

    def _bases_of(self, pointers: list[str]) -> set[str]:
        """The arguments that they may point into."""
        pending, seen = list(pointers), set(pointers)
        for value in pending:
            definition = self._editor.definition(value)
            for operand in definition.operands if definition and definition.opcode != "load" else ():
                if "ptr" in operand.type and operand.value not in seen:
                    seen.add(operand.value)
                    pending.append(operand.value)
        return seen & self._editor.arguments.keys()

    def _sources(self, values: Iterable[str]) -> set[str]:
        """All that these integers are computed from. What comes through a float is data."""
        seen = set(values)
        pending = list(seen)
        while pending:
            definition = self._editor.definition(pending.pop())
            if definition is None or _LOAD_CALL.match(definition.callee):
                continue
            if pointer := definition.pointer:
                is_lds = llvm.address_space(pointer.type) == _LDS and _element(definition.type) in ("i32", "i64")
                inputs = self._stored_in_lds[_element(definition.type)] if is_lds else []
            else:
                inputs = [each.value for each in definition.operands if _element(each.type) not in _FLOATS]
            pending += set(inputs) - seen
            seen.update(inputs)
        return seen


def _integers_that_locate(instruction: Instruction) -> list[str]:
    """Those of its operands that go into an address or a mask."""
    if instruction.opcode in ("getelementptr", "icmp") or _ACCESS_CALL.match(instruction.callee):
        has_data = "store" in instruction.callee or "atomic" in instruction.callee
        return [each.value for each in instruction.operands[has_data:] if not each.type.startswith("ptr")]
    return []


def _element(type: str) -> str:
    return llvm.vector_shape(type)[1]
