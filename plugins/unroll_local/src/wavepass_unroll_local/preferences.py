"""The AMDGPU unrolling preferences: size limits that rise where unrolling fixes an address, and the LDS gate."""

import re
from collections.abc import Iterator

import attrs

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Editor, Instruction, Operand
from wavepass_unroll_local import DEFAULT_THRESHOLD_LOCAL, UnrollLocal
from wavepass_unroll_local.requests import Request

_FLAT, _PRIVATE, _LOCAL = 0, 5, (2, 3)
_THRESHOLD, _PARTIAL_THRESHOLD = 300, 150
_MAX_ALLOCA_BYTES = (256 - 16) * 4  # what fits in VGPRs, with 16 to spare
_MAX_GATED_DEPTH = 2
_MAX_CONDITION_DEPTH = 10
_MAX_POINTER_STEPS = 32
_SHORT_BLOCK = 32
_LDS_BY_DESCRIPTOR = re.compile(r"@llvm\.amdgcn\.tensor\.\w+\.(?:to|from)\.lds")


@attrs.define
class Preferences:
    threshold: int
    partial_threshold: int = _PARTIAL_THRESHOLD
    simulated_iterations: int = 10
    runtime_refusal: str | None = None
    """Why run-time unrolling is off; None if it is on."""
    notes: list[tuple[str, dict[str, object]]] = attrs.Factory(list)
    """Steps and fields for the AMDGPUtti channel."""

    def note(self, step: str, instruction: Instruction, **fields: object) -> None:
        line = {"line": instruction.line} if instruction.line else {}
        self.notes.append((step, {**line, **fields, "instruction": instruction.code}))


def preferences_of(loop: Loop[Block], editor: Editor, request: Request, options: UnrollLocal) -> Preferences:
    attributes = editor.function.attributes
    base = llvm.integer(attributes.get("amdgpu-unroll-threshold", ""))
    preferences = Preferences(_THRESHOLD if base is None else base)
    scan = _Scan(loop, editor, preferences, options.threshold_private, options.threshold_local)
    if request.threshold is not None:
        preferences.threshold = preferences.partial_threshold = request.threshold
        scan.private, scan.local = min(scan.private, request.threshold), min(scan.local, request.threshold)
        preferences.notes.append(("threshold", {"threshold": request.threshold, "cause": "metadata"}))
    lds_address = scan.run(options.threshold_if)
    preferences.runtime_refusal = _gate(scan, lds_address, options)
    if options.runtime_override is not None:
        preferences.runtime_refusal = None if options.runtime_override else "runtime-off"
    if "optsize" in attributes or "minsize" in attributes:
        preferences.threshold = preferences.partial_threshold = 0
    return preferences


def _gate(scan: "_Scan", lds_address: Instruction | None, options: UnrollLocal) -> str | None:
    """Run-time unrolling is `runtime` AND the gate, so the gate can only narrow."""
    is_low = options.low_threshold_gates and options.threshold_local < DEFAULT_THRESHOLD_LOCAL
    if is_low:  # the scan skips addresses once the threshold is reached, which a lower value must not bring about
        lds_address = next(filter(None, map(scan.gated_address, scan.blocks)), None)
    access = lds_address or next(_lds_accesses(scan.loop, scan.editor), None)
    # Triton hoists LDS addresses out of its loops, which hides most of them from LLVM's rule.
    gate = options.gate or ("any-lds" if "@global_smem" in scan.editor.symbols.globals else "upstream")
    is_gated = lds_address is not None or (access is not None and gate == "any-lds")
    refusal = None if options.runtime else "runtime-off"
    if is_gated and not refusal:
        refusal = "lds-gate" if not options.runtime_local else "lds-threshold-gate" if is_low else None
    if access:
        scan.preferences.note("gate" if is_gated else "gate-missed", access, runtime=refusal is None)
    return refusal


@attrs.define
class _Scan:
    loop: Loop[Block]
    editor: Editor
    preferences: Preferences
    private: int
    local: int
    blocks: dict[Block, None] = attrs.field(init=False)
    """The loop's own blocks, without those of its subloops."""

    def __attrs_post_init__(self) -> None:
        inner = {block for child in self.loop.children for block in child.blocks}
        self.blocks = dict.fromkeys(block for block in self.loop.blocks if block not in inner)

    def run(self, if_bonus: int) -> Instruction | None:
        """Raise the threshold, and return the first address that makes this an LDS loop by LLVM's rule."""
        preferences, ceiling, lds_address = self.preferences, max(self.private, self.local), None
        exiting = {block for block, _ in self.loop.exits}
        for block in self.blocks:
            gated = self.gated_address(block)
            for instruction in block.instructions:
                before = preferences.threshold
                if instruction is gated and before < self.local:
                    lds_address = lds_address or instruction
                    self._raise_for(instruction, self.local, "local")
                elif before < self.private and self._is_private_array_address(instruction):
                    self._raise_for(instruction, self.private, "private")
                elif instruction is block.terminator and before < ceiling and self._is_foldable_if(block, exiting):
                    preferences.threshold += if_bonus
                    preferences.note("threshold", instruction, threshold=preferences.threshold, cause="if")
                if before < ceiling <= preferences.threshold:
                    return lds_address
            if not self.loop.children and sum(not each.is_debug for each in block.instructions) < _SHORT_BLOCK:
                preferences.simulated_iterations = _SHORT_BLOCK
        return lds_address

    def gated_address(self, block: Block) -> Instruction | None:
        """The block's first LDS getelementptr, if it is based directly on a variable or an argument."""
        first = next((each for each in block.instructions if _address_space(each) in _LOCAL), None)
        if first is None or self.loop.depth > _MAX_GATED_DEPTH:
            return None
        base = first.operands[0].value
        return first if base in self.editor.symbols.globals or base in self.editor.arguments else None

    def _raise_for(self, address: Instruction, target: int, cause: str) -> None:
        if any(self.editor.home(operand.value) in self.blocks for operand in address.operands):
            self.preferences.threshold = target
            self.preferences.note("threshold", address, threshold=target, cause=cause)

    def _is_private_array_address(self, instruction: Instruction) -> bool:
        if _address_space(instruction) != _PRIVATE:
            return False
        *_, base = _bases(instruction.operands[0], self.editor)
        alloca = self.editor.definition(base.value)
        if (
            not alloca
            or alloca.opcode != "alloca"
            or self.editor.block_of(alloca) is not self.editor.function.blocks[0]
        ):
            return False
        count = llvm.integer(alloca.operands[0].value) if alloca.operands else 1
        size = self.editor.symbols.layout.size(alloca.element_type)
        return count is not None and size is not None and count * size <= _MAX_ALLOCA_BYTES

    def _is_foldable_if(self, block: Block, exiting: set[Block]) -> bool:
        """A two-way branch on a phi of this loop, which unrolling may settle."""
        branch = block.terminator
        if branch.opcode != "br" or len(branch.operands) != 3 or not exiting.isdisjoint(self.editor.successors(block)):
            return False
        values = {branch.operands[0].value}
        for _ in range(_MAX_CONDITION_DEPTH + 1):
            inside = (self.editor.definition(value) for value in values if self.editor.home(value) in self.loop.blocks)
            values = {value for definition in inside if definition for value in definition.uses}
            phis = {each for each in map(self.editor.definition, values) if each and each.opcode == "phi"}
            if any(not any(self.editor.block_of(phi) in child for child in self.loop.children) for phi in phis):
                return True
            values -= {phi.name for phi in phis}
        return False


def _address_space(instruction: Instruction) -> int | None:
    is_address = instruction.opcode == "getelementptr"
    return llvm.address_space(instruction.operands[0].type) if is_address else None


def _bases(pointer: Operand, editor: Editor) -> Iterator[Operand]:
    """A pointer, then each that it is an offset or a cast of."""
    for _ in range(_MAX_POINTER_STEPS):
        yield pointer
        definition = editor.definition(pointer.value)
        if not definition or definition.opcode not in ("getelementptr", "addrspacecast") or not definition.operands:
            return
        pointer = definition.operands[0]


def _lds_accesses(loop: Loop[Block], editor: Editor) -> Iterator[Instruction]:
    for block in loop.blocks:
        for instruction in block.instructions:
            pointers = [instruction.pointer] if instruction.pointer else []
            if instruction.opcode == "call":
                effects = llvm.effects_of(instruction, editor.symbols)
                pointers += instruction.operands if effects.reads or effects.writes else ()
            if _LDS_BY_DESCRIPTOR.match(instruction.callee) or any(_may_be_lds(each, editor) for each in pointers):
                yield instruction


def _may_be_lds(pointer: Operand, editor: Editor) -> bool:
    """An LDS pointer, or a flat one that is seen to come from one, as HIP's `__shared__` gives."""
    pending, seen = [pointer], {pointer.value}
    while pending and len(seen) < _MAX_POINTER_STEPS:
        for base in _bases(pending.pop(), editor):
            space = llvm.address_space(base.type)
            if space in _LOCAL or (space == _FLAT and "addrspace(3)" in base.value):
                return True
        definition = editor.definition(base.value)
        if space == _FLAT and definition and definition.opcode in ("phi", "select"):
            choices = [each for each in definition.operands if each.type == base.type and each.value not in seen]
            seen.update(each.value for each in choices)
            pending += choices
    return False
