"""The stretch of a block in which a wave should go before the others on its SIMD.

A SIMD serves its oldest wave first, so a run of VALU work there holds up another wave's matrix and memory instructions.
Those need one turn each and then run by themselves. If they go first, the VALU work fills the turns that they leave.
"""

from collections.abc import Sequence

import attrs

from wavepass.machine import Operation
from wavepass.targets import Timing, Unit
from wavepass_wmma_sched.asm.statements import Statement, control_statement

_ACCESS = {Unit.LDS: 8, Unit.LOAD: 16, Unit.STORE: 16}
"""About the cycles for which each keeps its unit busy."""


@attrs.frozen
class Urgency:
    """What makes a stretch urgent."""

    counts_matrix: bool
    """Without it, only memory instructions do."""
    density: float
    """Their least ratio to the VALU work, as a share of that ratio in the whole block."""

    def applied(self, code: Sequence[Statement], timing: Timing) -> list[Statement]:
        """The block with priority 1 in its most urgent stretch, and 0 afterwards."""
        if not (stretch := self._stretch([each.operation for each in code])):
            return list(code)
        raised, lowered = (control_statement("s_setprio", level, timing) for level in "10")
        return [*code[: stretch.start], raised, *code[stretch.start : stretch.stop], lowered, *code[stretch.stop :]]

    def _stretch(self, operations: Sequence[Operation]) -> range:
        """The one in which the urgent work most outweighs the VALU's."""
        urgent = [self._urgent_cycles(each) for each in operations]
        valu = [each.valu_cycles * (each.unit in (Unit.VALU, Unit.TRANSCENDENTAL)) for each in operations]
        rate = self.density * sum(urgent) / max(1, sum(valu))
        best, most, start, total = range(0), 0.0, 0, 0.0
        for index, (gain, cost) in enumerate(zip(urgent, valu, strict=True)):
            if total <= 0:
                start, total = index, 0
            total += gain - rate * cost
            if total > most:
                best, most = range(start, index + 1), total
        return best

    def _urgent_cycles(self, operation: Operation) -> int:
        if operation.unit is Unit.MATRIX:
            return operation.latency * self.counts_matrix
        return _ACCESS.get(operation.unit, 0)


URGENCIES = (Urgency(True, 0.25), Urgency(True, 1), Urgency(False, 0.5))
"""All but the block's run of VALU work; its matrix phase; its memory phase."""
