"""What rescheduling a block needs to know of the function around it."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

import attrs

from wavepass import asm, machine
from wavepass.machine import Effects
from wavepass.targets import Flow, Timing, Unit
from wavepass_wmma_sched.asm.queues import InFlight, in_flight_at_starts
from wavepass_wmma_sched.asm.statements import Statement, statement_of

OPPOSITE_BRANCHES = {
    f"s_cbranch_{one}": f"s_cbranch_{other}"
    for pair in (("scc0", "scc1"), ("vccz", "vccnz"))
    for one, other in (pair, pair[::-1])
}
_UNFOLLOWED = re.compile(r"flat_|image_|v_smfmac|v_mfma_f64|s_set_pc")
_LOCATION = re.compile(r"^\s*\.loc\s.*\n", re.MULTILINE)


@attrs.frozen
class Boundary:
    in_flight: InFlight
    """At the block's start."""
    live_out: Collection[str]
    constants: Mapping[str, int]
    """The SGPRs that hold one known number throughout the block."""
    may_rotate: bool
    """It is a whole loop, which all lanes go round and leave together."""


def is_followed(function: asm.Function) -> bool:
    """Whether it is known at every point which registers are live, what is in flight, and what hazards last."""
    return not function.has_fixed_offsets and not any(
        each.is_opaque or each.flow is Flow.CALL or _UNFOLLOWED.match(each.opcode) for each in function.instructions
    )


class Surroundings:
    def __init__(self, profile: asm.Profile, timing: Timing) -> None:
        self.flow = flow = profile.flow
        self.sets_priority = any(each.opcode == "s_setprio" for each in profile.function.instructions)
        """If not, every wave's priority is 0 throughout."""
        self._masked = masked = asm.masked_instructions(flow)
        self.code: dict[asm.Block, Sequence[Statement]] = {}
        location = ""
        for block in profile.function.blocks:
            self.code[block] = code = []
            location = _location(block.header) or location
            operations = profile.charged(block.instructions, [asm.lower(each, timing) for each in block.instructions])
            for each, operation in zip(block.instructions, operations, strict=True):
                code.append(statement_of(each, operation, is_masked=each in masked))
                code[-1].location = location = _location(each.leading) or location
        self._in_flight = in_flight_at_starts(flow, self.code)
        self._liveness = machine.Liveness(flow, dict(self._effects(self.code)))

    def work(self, block: asm.Block) -> list[Statement] | None:
        """Its statements, with each that finds a PC-relative address as one. None if any is not understood."""
        work: list[Statement] = []
        for instruction, statement in zip(block.instructions, self.code[block], strict=True):
            if instruction.opcode == "s_get_pc_i64":
                work.append(attrs.evolve(statement, is_understood=True))
            elif not statement.is_understood:
                return None
            elif "@" not in instruction.arguments and not instruction.is_pinned:
                work.append(statement)
            elif work and work[-1].mnemonic == "s_getpc_b64" and statement.unit is Unit.SALU and instruction.is_pinned:
                work[-1] = _joined(work[-1], statement)
            else:
                return None
        return work

    def boundary(self, block: asm.Block) -> Boundary:
        products = (each for each in self.code[block] if "mul_f32" in each.mnemonic)
        factors = {name for each in products for name in each.scalar_reads if name[0] == "s"}
        constants = {name: value for name in factors if (value := self._constant(name, block)) is not None}
        branch = block.terminator
        is_loop = branch is not None and branch.target == block.name and branch.mnemonic in OPPOSITE_BRANCHES
        may_rotate = is_loop and self._masked.isdisjoint(block.instructions)
        return Boundary(self._in_flight[block], self._liveness.live_out(block).keys(), constants, may_rotate)

    def _constant(self, register: str, block: asm.Block) -> int | None:
        """The number that every path to the block leaves in an SGPR, if the block does not write it."""
        values: set[int | None] = set()
        pending, seen = [block], {block}
        while pending:
            current = pending.pop()
            writer = next((each for each in reversed(self.code[current]) if register in each.writes), None)
            if writer and current is not block and writer.mnemonic == "s_mov_b32":
                source = writer.template.partition(", ")[2]
                values.add(int(source, 16) if source.startswith("0x") else None)
            elif writer or not self.flow.predecessors[current]:
                return None
            else:
                pending += set(self.flow.predecessors[current]) - seen
                seen.update(self.flow.predecessors[current])
        return values.pop() if len(values) == 1 else None

    @staticmethod
    def _effects(code: Mapping[asm.Block, Sequence[Statement]]) -> Iterator[tuple[asm.Instruction, Effects]]:
        for block, statements in code.items():
            for instruction, statement in zip(block.instructions, statements, strict=True):
                if statement.is_understood:
                    yield instruction, Effects(dict.fromkeys(statement.reads, 3), dict.fromkeys(statement.writes, 3))
                else:
                    yield instruction, asm.effects_of(instruction, is_masked=True)


def _joined(first: Statement, second: Statement) -> Statement:
    return attrs.evolve(
        first,
        template=f"{first.template}\n\t{second}",
        scalar_reads=(*first.scalar_reads, *(name for name in second.scalar_reads if name not in first.writes)),
        scalar_writes=(*first.scalar_writes, *second.scalar_writes),
        operation=attrs.evolve(
            first.operation, issue_cycles=first.operation.issue_cycles + second.operation.issue_cycles
        ),
    )


def _location(text: str) -> str:
    return "".join(_LOCATION.findall(text)[-1:]) if ".loc" in text else ""
