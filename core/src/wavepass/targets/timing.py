"""Instruction classes and latencies. The defaults are gfx1250's; `attrs.evolve` makes a table for another stepping."""

import enum
import re

import attrs


class Unit(enum.IntEnum):
    """Where an instruction executes. Each memory unit has a counter of its own."""

    MATRIX = enum.auto()
    VALU = enum.auto()
    TRANSCENDENTAL = enum.auto()
    SALU = enum.auto()
    """Waits, barriers and branches too."""
    LDS = enum.auto()
    SCALAR_MEMORY = enum.auto()
    LOAD = enum.auto()
    STORE = enum.auto()
    TENSOR = enum.auto()
    ASYNC = enum.auto()

    @staticmethod
    def of(opcode: str) -> "Unit":
        """Classify an assembly mnemonic or a MIR opcode."""
        name = opcode.lower()
        if name.startswith(_VECTOR_MEMORY):
            return Unit.ASYNC if "async" in name else Unit.LOAD if name.split("_")[1] == "load" else Unit.STORE
        return next((unit for prefixes, unit in _UNITS if name.startswith(prefixes)), Unit.SALU)


_VECTOR_MEMORY = ("global_", "buffer_", "tbuffer_", "flat_", "scratch_", "cluster_", "image_")
_UNITS = (
    (("v_wmma", "v_swmmac", "v_mfma", "v_smfmac"), Unit.MATRIX),
    (("v_exp_", "v_log_", "v_rcp_", "v_rsq_", "v_sqrt_", "v_sin_", "v_cos_", "v_tanh_"), Unit.TRANSCENDENTAL),
    (("v_",), Unit.VALU),
    (("ds_",), Unit.LDS),
    (("s_load", "s_buffer_load"), Unit.SCALAR_MEMORY),
    (("tensor_",), Unit.TENSOR),
)


@attrs.frozen(kw_only=True)
class Timing:
    """Modelled cycles, none measured on hardware."""

    valu: int = 5
    transcendental: int = 7
    salu: int = 2
    lds: int = 50
    lds_spacing: int = 1
    scalar_memory: int = 20
    global_memory: int = 320
    matrix: int = 8
    matrix_exceptions: tuple[tuple[str, int], ...] = (
        (r"_iu[48]|16x16x4_f32", 16),
        (r"wmma_\w+_16x16x64_[bf][fp]8", 4),
    )
    """Patterns of lower-case opcodes that do not take `matrix` cycles."""
    matrix_fp4: int = 4
    """An f8f6f4 instruction whose matrices are both FP4."""
    shadow_slots: tuple[int, ...] = (2, 3, 6, 7)
    """The cycles of each `matrix` period at which a VALU instruction may issue."""
    in_flight: int = 16
    """The depth of the LDS, load and async queues."""
    retire_factor: int = 4
    """`va_vdst` sees a vector instruction retire after this many times its latency."""

    def latency(self, opcode: str, *, both_fp4: bool = False) -> int:
        match Unit.of(opcode):
            case Unit.MATRIX if both_fp4:
                return self.matrix_fp4
            case Unit.MATRIX:
                name = opcode.lower()
                return next((n for pattern, n in self.matrix_exceptions if re.search(pattern, name)), self.matrix)
            case Unit.VALU:
                return self.valu
            case Unit.TRANSCENDENTAL:
                return self.transcendental
            case Unit.SALU:
                return self.salu
            case Unit.LDS:
                return self.lds
            case Unit.SCALAR_MEMORY:
                return self.scalar_memory
            case _:
                return self.global_memory
