"""The size of a loop, in the units of LLVM's code-size cost model for AMDGPU."""

from wavepass import Context, llvm
from wavepass.ir import Loop
from wavepass.llvm import Block, Evolution, Instruction
from wavepass_unroll_local.costs import InstructionCosts
from wavepass_unroll_local.folding import folded

BACK_EDGE_COST = 5
"""The part of a loop's size that unrolling does not copy."""


class Costs:
    def __init__(self, evolution: Evolution, context: Context) -> None:
        self._editor = evolution.editor
        self.of = InstructionCosts(evolution, context.target, fp_fusion=bool(context.facts.get("fp_fusion"))).of

    def of_loop(self, loop: Loop[Block]) -> int:
        instructions = [each for block in loop.blocks for each in block.instructions]
        ephemeral = self._ephemeral(instructions)
        return max(BACK_EDGE_COST + 1, sum(self.of(each) for each in instructions if each not in ephemeral))

    def simulate(self, loop: Loop[Block], trips: int, limit: int) -> tuple[int, int] | None:
        """The cost of running an innermost loop rolled, and of all its copies once constants are folded.

        None if the second passes `limit`, or if a real call makes the comparison meaningless.
        """
        costs = {each: self.of(each) for block in loop.blocks for each in block.instructions}
        if any(each.callee and not each.callee.startswith("@llvm.") for each in costs):
            return None
        rolled = unrolled = 0
        known: dict[str, str] = {}
        for iteration in range(trips):
            source = loop.latches[0] if iteration else loop.entering[0]
            carried = {phi.name: llvm.value_from(phi, source) for phi in loop.header.phis}
            values = {name: known.get(value, value) for name, value in carried.items()}
            known = {name: value for name, value in values.items() if llvm.integer(value) is not None}
            live = {loop.header.label}
            for block in (block for block in loop.blocks if block.label in live):
                for instruction in block.instructions[:-1]:
                    rolled += costs[instruction]
                    if (value := folded(instruction, known)) is not None:
                        known[instruction.name] = value
                    else:
                        unrolled += costs[instruction]
                branch, targets = block.terminator, block.terminator.targets
                condition = branch.operands[0].value if branch.opcode == "br" else ""
                outcome = llvm.integer(known.get(condition, condition))
                live.update(targets if outcome is None else [targets[outcome == 0]])
                rolled += costs[branch]
                unrolled += costs[branch] if outcome is None and len(targets) > 1 else 0
            if unrolled > limit:
                return None
        return rolled, unrolled

    def _ephemeral(self, instructions: list[Instruction]) -> set[Instruction]:
        """What only feeds `llvm.assume`."""
        found: set[Instruction] = set()
        for instruction in reversed(instructions):
            if instruction.callee == "@llvm.assume":
                found.add(instruction)
            elif found and instruction.name and (users := self._editor.users(instruction.name)):
                is_pure = llvm.effects_of(instruction, self._editor.symbols).is_speculatable
                if is_pure and found.issuperset(users):
                    found.add(instruction)
        return found
