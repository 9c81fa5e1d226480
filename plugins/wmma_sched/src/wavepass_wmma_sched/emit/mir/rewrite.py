"""Turning a schedule into blocks.

With work deferred, the first trip is peeled, since it has none to catch up on, and each exit finishes what is owed:

    peeled trip  ->  loop  ->  drain  ->  exit
         `----------------------^
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import attrs

from wavepass.mir import Block, Instruction
from wavepass.targets import Unit
from wavepass_wmma_sched.emit.mir.debug_values import DebugValues
from wavepass_wmma_sched.emit.mir.dual_issue import may_pair
from wavepass_wmma_sched.mir.graph import MirGraph
from wavepass_wmma_sched.mir.regions import Gate
from wavepass_wmma_sched.mir.values import is_vgpr
from wavepass_wmma_sched.schedule.result import Schedule

_INSTRUCTION_NUMBER = re.compile(r" debug-instr-number \d+,|,? debug-instr-number \d+")


class Rewriter:
    """Builds the new blocks without touching the function, so that they can be checked first."""

    def __init__(
        self, schedule: Schedule[MirGraph], following: Mapping[Block, Block], fresh_names: Iterator[str]
    ) -> None:
        self.schedule, self.graph = schedule, schedule.staged.graph
        self.region = self.graph.region
        self.fresh_names = fresh_names
        self.following = following
        self.indent = re.split(
            r"\S", next(node for node in self.graph.nodes if node.instructions).instructions[0].text
        )[0]
        self.debug_values = DebugValues(schedule)
        pairs = zip(self.graph.nodes, self._with_flags_repaired(), strict=True)
        self.code = [self.debug_values.repaired(node.instructions, code) for node, code in pairs]
        self.peeled: list[Block] = []
        """Entered in place of the header; empty if nothing is deferred."""
        self.drains: list[Block] = []
        self._drain_names: dict[tuple[Block, tuple[int, ...]], str] = {}
        exits = [index for index, node in enumerate(self.graph.nodes) if node.gate and node.gate.exits]
        self.adds_blocks = bool(schedule.deferred) or any(self._owed(gate, is_first=False) for gate in exits)
        self.replacements = dict(zip(self.region.blocks, self._trip(is_first=False), strict=True))
        if schedule.deferred:
            self._peel()

    @property
    def blocks(self) -> list[Block]:
        """Those that hold the schedule once it is installed."""
        return [*self.peeled, *self.region.blocks, *self.drains]

    def _with_flags_repaired(self) -> list[list[Instruction]]:
        """Each node's instructions, with `undef` on whichever piece of a register is now written first."""
        stage, nodes = self.schedule.staged.stage, self.graph.nodes
        time = {node: (stage[node], index) for index, node in enumerate(self.schedule.order)}
        code = [[each.without_kills() for each in node.instructions] for node in nodes]
        groups: list[tuple[str, list[tuple[int, int]]]] = []
        open_groups: dict[str, list[tuple[int, int]]] = {}
        for index, node in enumerate(nodes):
            for offset, instruction in enumerate(node.instructions):
                for operand in instruction.operands:
                    if operand.is_def and operand.subregister and "undef" in operand.flags:
                        open_groups[operand.register] = [(index, offset)]
                        groups.append((operand.register, open_groups[operand.register]))
                    elif operand.is_def and operand.register in open_groups:
                        open_groups[operand.register].append((index, offset))
        for register, members in groups:
            first = min(members, key=lambda member: (time[member[0]], member[1]))
            for (index, offset), is_undef in ((members[0], False), (first, True)) if first != members[0] else ():
                code[index][offset] = code[index][offset].with_undef(register, is_undef)
        return code

    def _trip(self, *, is_first: bool) -> list[Block]:
        blocks: list[Block] = []
        body: list[int] = []
        for node in self.schedule.order:
            if not (is_first and self.schedule.staged.stage[node]):
                body.append(node)
            if gate := self.graph.nodes[node].gate:
                group = [attrs.evolve(gate.block, instructions=self._pinned(body))]
                for side in gate.side_blocks:
                    code = self.debug_values.repaired(
                        side.instructions, map(Instruction.without_kills, side.instructions)
                    )
                    group.append(attrs.evolve(side, instructions=code))
                self._route(gate, group, self._owed(node, is_first=is_first))
                blocks += group
                body = []
        return blocks

    def _pinned(self, nodes: Sequence[int]) -> list[Instruction]:
        """A scheduling barrier after each node, except between two that may issue as one."""
        code: list[Instruction] = []
        unpinned: list[int] = []
        for node, following in pairwise([*nodes, None]):
            assert node is not None
            code += self.code[node]
            unpinned.append(node)
            if following is None or (len(unpinned) == 1 and may_pair(self.schedule, node, following)):
                continue
            if not self._is_pin(node) and not self._is_pin(following):
                held = "".join(f", implicit {name}" for each in unpinned for name in self._rematerialisable(each))
                code.append(Instruction(f"{self.indent}SCHED_BARRIER 0{held}\n"))
            unpinned = []
        return code

    def _rematerialisable(self, node: int) -> list[str]:
        """LLVM moves a cheap instruction down to its only user, whatever pins lie between. A second user stops it.

        A scalar result is never held: LLVM may erase a comparison that feeds a branch, without looking for other users.
        """
        effects, registers = self.graph.nodes[node].effects, self.graph.registers
        if self.graph.operations[node].unit not in (Unit.VALU, Unit.TRANSCENDENTAL):
            return []
        whole = [
            name
            for name, lanes in effects.writes.items()
            if is_vgpr(name, registers) and lanes == registers.all_lanes(name)
        ]
        return [name for name in whole if name not in effects.clobbers and name not in effects.reads]

    def _is_pin(self, node: int) -> bool:
        return any(re.match(r"\s*SCHED_BARRIER\s+0\b", each.text) for each in self.code[node][:1])

    def _owed(self, gate: int, *, is_first: bool) -> tuple[int, ...]:
        """What the input would have run before leaving through `gate`, and this trip has not, oldest first."""
        order, stage = self.schedule.order, self.schedule.staged.stage
        later = order[order.index(gate) + 1 :]
        still_in_loop = [node for node in later if (not is_first if stage[node] else node < gate)]
        return (*still_in_loop, *(node for node in self.schedule.deferred if node < gate))

    def _route(self, gate: Gate, group: Sequence[Block], owed: tuple[int, ...]) -> None:
        """Send the exits of a gate through drains. Blocks will move apart, so falling through becomes a branch."""
        for old, new in zip((gate.block, *gate.side_blocks), group, strict=True):
            following = self.following.get(old)
            if self.adds_blocks and following and old.falls_through and following in self._successors(old):
                new.instructions.append(self._branch(following.name))
            if owed:
                new.retarget({to.name: self._drain(to, owed) for source, to in gate.exits if source is old})

    def _successors(self, block: Block) -> Sequence[Block]:
        assert self.region.loop is not None
        return self.region.loop.flow.successors[block]

    def _drain(self, target: Block, owed: tuple[int, ...]) -> str:
        if (target, owed) not in self._drain_names:
            self._drain_names[target, owed] = name = next(self.fresh_names)
            onward = []
            if self.region.loop and self.region.loop.parent:
                # LLVM would lay the drain out at the top of the outer loop. A block it may not merge keeps it here.
                onward = [self._bridge(next(self.fresh_names), [], target)]
                onward[0].header = onward[0].header.replace(":", " (machine-block-address-taken):", 1)
            self.drains += [self._bridge(name, _copies(self._pinned(owed)), onward[0] if onward else target), *onward]
        return self._drain_names[target, owed]

    def _peel(self) -> None:
        self.peeled = self._trip(is_first=True)
        names = {block.name: next(self.fresh_names) for block in self.peeled}
        header, preheader = self.region.header, next(self.fresh_names)
        for block in self.peeled:
            block.retarget(names | {header.name: preheader})
            block.name, block.line, block.trailer = names[block.name], 0, "\n"
            lists = re.findall(r"(?m)^[ \t]*(?:successors|liveins):.*\n", block.header)
            block.header = "".join([self._label(block.name), *lists, "\n"])
            block.instructions = _copies(block.instructions)
        # The pin keeps the preheader in being. Without one, LLVM merges the peeled trip's tail into the loop's.
        self.peeled.append(self._bridge(preheader, [Instruction(f"{self.indent}SCHED_BARRIER 0\n")], header))

    def _bridge(self, name: str, code: Sequence[Instruction], target: Block) -> Block:
        header = f"{self._label(name)}{self.indent}successors: %{target.name}(0x80000000)\n"
        if target.live_ins:
            header += f"{self.indent}liveins: {', '.join(target.live_ins)}\n"
        return Block(name, header + "\n", [*code, self._branch(target.name)], "\n")

    def _label(self, name: str) -> str:
        return f"{self.region.header.header.partition('bb.')[0]}{name}:\n"

    def _branch(self, name: str) -> Instruction:
        return Instruction(f"{self.indent}S_BRANCH %{name}\n")


def _copies(code: Sequence[Instruction]) -> list[Instruction]:
    """Labels and instruction numbers stay with the original: LLVM wants each once."""
    kept = (each for each in code if not each.is_debug or each.opcode.startswith("DBG_VALUE"))
    return [Instruction(_INSTRUCTION_NUMBER.sub("", each.text), each.line) for each in kept]
