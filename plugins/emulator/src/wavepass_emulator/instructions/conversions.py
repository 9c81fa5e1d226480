"""Conversions among integers and floats of 16 bits or more."""

from functools import partial

import numpy as np

from wavepass_emulator.instructions import operands
from wavepass_emulator.instructions.lanewise import define, same
from wavepass_emulator.instructions.statement import Run, Statement
from wavepass_emulator.instructions.table import semantics
from wavepass_emulator.machine.numbers import TOWARD_ZERO, TYPES, Array
from wavepass_emulator.machine.wave import Wave


def _to_integer(values: Array, kind: str) -> Array:
    """Toward zero and saturating. A NaN gives 0."""
    limits = TYPES[kind].limits
    held: Array = np.clip(np.nan_to_num(values), limits.min, limits.max)
    return held.astype(np.int64)


def _to_float(values: Array) -> Array:
    return values.astype(np.float64)


def _byte(word: Array, number: int) -> Array:
    return _to_float(word >> 8 * number & 255)


def pair(low: Array, high: Array) -> Array:
    word: Array = low.astype(np.uint16) | high.astype(np.uint32) << 16
    return word


def _saturated_pair(low: Array, high: Array, kind: str) -> Array:
    return pair(_to_integer(low, kind), _to_integer(high, kind))


for _to, _from in (("f32", "f16 bf16 f64"), ("f16", "f32"), ("f64", "f32"), ("i32", "i16"), ("u32", "u16")):
    define(f"v_cvt_{_to}_T s_cvt_{_to}_T", f"{_to} <- T", same, T=_from)
for _float, _integers in (("f16", "i16 u16"), ("f32", "i32 u32"), ("f64", "i32 u32")):
    define(f"v_cvt_{_float}_T s_cvt_{_float}_T", f"{_float} <- T", _to_float, T=_integers)
    for _kind in _integers.split():
        define(f"v_cvt_T_{_float} s_cvt_T_{_float}", f"T <- {_float}", partial(_to_integer, kind=_kind), T=_kind)
for _number in range(4):
    define(f"v_cvt_f32_ubyte{_number}", "f32 <- b32", partial(_byte, number=_number))
define("v_cvt_off_f32_i4", "f32 <- i32", lambda a: (a << 28 >> 28) / 16)
define("s_cvt_hi_f32_f16", "f32 <- b32", lambda word: TYPES["f16"].values((word >> 16).astype(np.uint16)))
define("v_cvt_flr_i32_f32 v_cvt_floor_i32_f32", "i32 <- f32", lambda a: _to_integer(np.floor(a), "i32"))
define("v_cvt_rpi_i32_f32 v_cvt_nearest_i32_f32", "i32 <- f32", lambda a: _to_integer(np.floor(a + 0.5), "i32"))
define("v_cvt_pk_i16_i32", "b32 <- i32 i32", partial(_saturated_pair, kind="i16"))
define("v_cvt_pk_u16_u32", "b32 <- u32 u32", partial(_saturated_pair, kind="u16"))
define("v_sat_pk_u8_i16", "b16 <- i32", lambda a: np.clip(a << 16 >> 16, 0, 255) | np.clip(a >> 16, 0, 255) << 8)


@semantics(r"v_pack_b32_f16")
def _pack(statement: Statement) -> Run:
    low, high = (operands.source_bits(statement, 1 + slot, TYPES["f16"], slot) for slot in (0, 1))
    write = operands.result_bits(statement, 0, 32)
    return lambda wave: write(wave, pair(low(wave), high(wave)))


@semantics(r"[sv]_cvt_pk(_?rtz)?_(b?f16)_f32")
def _narrow_two(statement: Statement, truncates: str | None, name: str) -> Run:
    reads = [operands.source(statement, 1 + slot, TYPES["f32"], slot) for slot in (0, 1)]
    write, kind = operands.result_bits(statement, 0, 32), TYPES[name]
    finish = operands.output_modifiers(statement, kind)

    def run(wave: Wave) -> None:
        # Whatever the mode, bf16 is rounded to nearest even.
        mode = wave.mode | TOWARD_ZERO if truncates else wave.mode & ~TOWARD_ZERO if name == "bf16" else wave.mode
        write(wave, pair(*(kind.encode(finish(wave, read(wave)), mode) for read in reads)))

    return run
