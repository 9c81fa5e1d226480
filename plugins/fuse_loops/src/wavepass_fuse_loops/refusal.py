"""Why something cannot be done."""

import attrs

from wavepass.llvm import Instruction


@attrs.frozen
class Refusal:
    reason: str
    """One of the codes in `reasons`."""
    instructions: tuple[Instruction, ...] = ()
    """What is in conflict."""
