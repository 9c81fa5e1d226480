"""What an instruction or a loop does that limits where it may run: memory accesses, barriers, and the unknown."""

import re
from collections.abc import Iterable
from functools import cached_property

import attrs

from wavepass import llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Instruction, Operand
from wavepass_fuse_loops.analysis.aliasing import ANYWHERE, Aliasing, Region
from wavepass_fuse_loops.analysis.counters import CountedOrder
from wavepass_fuse_loops.analysis.paths import Paths
from wavepass_fuse_loops.analysis.summaries import Summaries
from wavepass_fuse_loops.refusal import Refusal

_SIGNAL, _WAIT = "@llvm.amdgcn.s.barrier.signal", "@llvm.amdgcn.s.barrier.wait"
_BARRIERS = (_SIGNAL, _WAIT, "@llvm.amdgcn.s.barrier", "@llvm.amdgcn.s.cluster.barrier", "@llvm.amdgcn.wave.barrier")
# These claim side effects only so that they are not deleted.
_HINT = re.compile(
    r"@llvm\.(?:assume|experimental\.noalias\.scope\.decl|amdgcn\.(?:sched\.(?:group\.)?barrier|iglp\.opt|s\.setprio))"
)


@attrs.frozen(eq=False)
class Access:
    instruction: Instruction
    pointer: Operand | None = None
    size: int | None = None
    """None if it may reach any part of its object."""


@attrs.define(eq=False)
class Footprint:
    reads: dict[Region, list[Access]] = attrs.Factory(dict)
    writes: dict[Region, list[Access]] = attrs.Factory(dict)
    barrier: Instruction | None = None
    """Its first barrier or fence."""
    counted: Instruction | None = None
    """Its first operation whose place in a queue a later wait relies on."""
    obstacle: Refusal | None = None
    """Why it must stay where it is, and may be passed only by what is harmless."""
    is_harmless: bool = True
    """It could run at any time without being noticed."""

    def absorb(self, other: "Footprint") -> None:
        for mine, theirs in ((self.reads, other.reads), (self.writes, other.writes)):
            for region, accesses in theirs.items():
                mine.setdefault(region, []).extend(accesses)
        self.barrier = self.barrier or other.barrier
        self.counted = self.counted or other.counted
        self.obstacle = self.obstacle or other.obstacle
        self.is_harmless &= other.is_harmless

    def miscount(self, later: "Footprint") -> Refusal | None:
        """Why a wait forbids mixing its operations with those of `later`."""
        return Refusal("counted-wait", (self.counted, later.counted)) if self.counted and later.counted else None


class Footprints:
    """Finds the footprint of the code directly in a loop of the given `depth`, and of the loops among that code."""

    def __init__(
        self,
        evolution: llvm.Evolution,
        aliasing: Aliasing,
        paths: Paths,
        counted: CountedOrder,
        summaries: Summaries,
        depth: int,
    ) -> None:
        self._evolution, self._symbols = evolution, evolution.editor.symbols
        self._aliasing, self._paths, self._counted, self._summaries = aliasing, paths, counted, summaries
        self._depth = depth
        self._contents: dict[Loop[Block], Footprint] = {}

    def of_instructions(self, instructions: Iterable[Instruction]) -> Footprint:
        footprint = Footprint()
        for instruction in instructions:
            if not instruction.is_debug and instruction.opcode not in ("phi", "br", "switch"):
                self._observe(instruction, footprint)
        return footprint

    def of_loop(self, loop: Loop[Block]) -> Footprint:
        footprint = Footprint(is_harmless=False)
        footprint.absorb(self._of_contents(loop))
        if footprint.barrier:
            footprint.obstacle = footprint.obstacle or self._irregular_barrier(loop)
        return footprint

    def _of_contents(self, loop: Loop[Block]) -> Footprint:
        if loop not in self._contents:
            self._contents[loop] = footprint = Footprint()
            for part in self._summaries.parts(loop):
                footprint.absorb(
                    self.of_instructions(part.instructions) if isinstance(part, Block) else self._of_contents(part)
                )
        return self._contents[loop]

    @cached_property
    def _barriers(self) -> list[tuple[Block, Instruction]]:
        blocks = self._evolution.structure.flow.order
        return [(block, each) for block in blocks for each in block.instructions if _is_barrier(each)]

    def _observe(self, instruction: Instruction, footprint: Footprint) -> None:
        effects = llvm.effects_of(instruction, self._symbols)
        is_hint = _HINT.fullmatch(instruction.callee) is not None
        is_counted = not (is_hint or _is_barrier(instruction)) and self._counted.is_counted(instruction, effects)
        is_noticed = effects.reads or effects.writes or is_counted or self._counted.is_fixed(instruction)
        is_harmless = effects.is_speculatable and not is_noticed
        if is_counted:
            footprint.counted = footprint.counted or instruction
        footprint.is_harmless &= is_harmless
        if instruction.opcode == "call" and "convergence" in instruction.decoded.suffix + instruction.callee:
            footprint.obstacle = footprint.obstacle or Refusal("convergence-token", (instruction,))
        if is_harmless or is_hint:
            return
        if _is_barrier(instruction):
            footprint.barrier = footprint.barrier or instruction
            # Waves that take different paths may meet at different barriers, and then only their number pairs them.
            if self._evolution.editor.block_of(instruction) not in self._paths.in_lockstep:
                footprint.obstacle = footprint.obstacle or Refusal("divergent-barrier", (instruction,))
        elif reason := self._why_fixed(instruction, effects):
            footprint.obstacle = footprint.obstacle or Refusal(reason, (instruction,))
            footprint.writes.setdefault(ANYWHERE, []).append(Access(instruction))
        elif pointer := instruction.pointer:
            size = self._symbols.layout.size(instruction.type if effects.reads else instruction.operands[0].type)
            self._record(footprint.reads if effects.reads else footprint.writes, pointer, instruction, size)
        elif effects.reach == "arguments":
            for argument in instruction.operands:
                if "ptr" in argument.type:
                    is_written = effects.writes and "readonly" not in argument.attributes
                    self._record(footprint.writes if is_written else footprint.reads, argument, instruction, None)
        elif effects.reads:
            footprint.reads.setdefault(ANYWHERE, []).append(Access(instruction))

    def _record(
        self, accesses: dict[Region, list[Access]], pointer: Operand, instruction: Instruction, size: int | None
    ) -> None:
        region = self._aliasing.region(pointer, instruction, self._depth)
        accesses.setdefault(region, []).append(Access(instruction, pointer, size))

    def _why_fixed(self, instruction: Instruction, effects: llvm.Effects) -> str | None:
        callee = instruction.callee
        if not instruction.is_understood:
            return "unknown-instruction"
        if callee.startswith("asm"):
            has_effects = effects.is_ordered or effects.reads or effects.writes or self._counted.is_fixed(instruction)
            return "inline-assembly" if has_effects else None
        is_intrinsic = callee.startswith("@llvm.")
        if "atomic" in instruction.flags or instruction.opcode in ("atomicrmw", "cmpxchg"):
            return "atomic-access"
        if is_intrinsic and ".atomic" in callee:
            return "atomic-access"
        if effects.is_ordered or (is_intrinsic and ".buffer." in callee and _has_volatile_bit(instruction)):
            return "volatile-access"
        if not callee:
            return None
        may_synchronise = not is_intrinsic and "nosync" not in self._symbols.call_attributes(instruction)
        if self._counted.is_fixed(instruction) or ((effects.reads or effects.writes) and may_synchronise):
            return "unknown-call"
        return "unknown-call" if not effects.will_return or (effects.writes and effects.reach != "arguments") else None

    def _irregular_barrier(self, loop: Loop[Block]) -> Refusal | None:
        """Every iteration must run every barrier, and wait for each signal that it gives."""
        structure = self._evolution.structure
        signalled: dict[tuple[Operand, ...], Instruction] = {}
        for block, barrier in self._barriers:
            if block in loop:
                if not all(structure.dominators.dominates(block, latch) for latch in loop.latches):
                    return Refusal("conditional-barrier", (barrier,))
                if barrier.callee in (_SIGNAL, _WAIT):
                    which = tuple(Operand("", operand.value) for operand in barrier.operands)
                    is_in_turn = (which in signalled) == (barrier.callee == _WAIT)
                    if not is_in_turn or structure.loops.innermost(block) is not loop:
                        return Refusal("split-barrier", (barrier,))
                    if not signalled.pop(which, None):
                        signalled[which] = barrier
        return Refusal("split-barrier", tuple(signalled.values())) if signalled else None


def _is_barrier(instruction: Instruction) -> bool:
    return instruction.opcode == "fence" or (instruction.opcode == "call" and instruction.callee in _BARRIERS)


def _has_volatile_bit(call: Instruction) -> bool:
    """The last operand of a buffer intrinsic holds the cache policy, and in bit 31 whether it is volatile."""
    policy = llvm.integer(call.operands[-1].value) if call.operands else None
    return policy is not None and policy & (1 << 31) != 0
