"""Which lanes of which registers are live where."""

from typing import Self

from wavepass import machine
from wavepass.ir import ControlFlow
from wavepass.mir.effects import effects_of
from wavepass.mir.nodes import Block, Function
from wavepass.mir.registers import Registers


class Liveness(machine.Liveness[Block]):
    @classmethod
    def of(cls, function: Function, registers: Registers | None = None) -> Self:
        registers = registers or Registers(function)
        effects = {each: effects_of(each, registers) for block in function.blocks for each in block.instructions}
        return cls(ControlFlow.of(function), effects)

    def pressure(self, block: Block, registers: Registers, bank: str = "vector") -> list[int]:
        """How many 32-bit registers of a bank are live above each instruction of a block, and at its end."""
        return self.profile(block, lambda name: registers.bank(name) == bank)
