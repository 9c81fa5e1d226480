"""What each instruction does: a file for each kind, whose entries fill one table."""

from wavepass_emulator.instructions import (  # noqa: F401
    barriers,
    control,
    conversions,
    copies,
    floats,
    indexing,
    integers,
    lanes,
    lds,
    matrix,
    memory,
    modes,
    packed,
    rdna_matrix,
    scalar,
    small_floats,
    tensor,
    waits,
)
from wavepass_emulator.instructions.table import build

__all__ = ["build"]
