"""What each instruction does: a file for each kind, whose entries fill one table."""

from wavepass_emulator.instructions import (  # noqa: F401
    control,
    conversions,
    copies,
    floats,
    integers,
    lanes,
    lds,
    matrix,
    memory,
    packed,
    scalar,
    small_floats,
    tensor,
)
from wavepass_emulator.instructions.table import build

__all__ = ["build"]
