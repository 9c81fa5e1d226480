"""Moves between registers whose numbers are known only at run time, and the mode that skips vector instructions."""

from collections.abc import Callable

import numpy as np

from wavepass_emulator.errors import Fault, Unsupported
from wavepass_emulator.instructions import operands
from wavepass_emulator.instructions.statement import Run, Statement, bits
from wavepass_emulator.instructions.table import semantics
from wavepass_emulator.machine.poison import members
from wavepass_emulator.machine.registers import FIRST_VGPR, M0
from wavepass_emulator.machine.wave import Wave

INDEXED_MOVE = 1 << 8
"""In `Wave.operand_mode`, with the next bit for the result: `s_set_gpr_idx_on` has made `v_mov_b32` relative."""
_SKIPS_VECTORS = 4 * INDEXED_MOVE
_MODES = {"gpr_idx(SRC0)": INDEXED_MOVE, "gpr_idx(DST)": 2 * INDEXED_MOVE, "gpr_idx(SRC0,DST)": 3 * INDEXED_MOVE}


@semantics(r"s_set_gpr_idx_(on|off)")
def _set_indexing(statement: Statement, state: str) -> Run:
    index: Callable[[Wave], int] = operands.scalar(statement, 0) if state == "on" else lambda wave: wave.s[M0]
    if (mode := _MODES.get(statement.operand(1).text.replace(" ", "")) if state == "on" else 0) is None:
        raise Unsupported("only the first source and the result can be indexed")

    def run(wave: Wave) -> None:
        wave.operand_mode = wave.operand_mode & _SKIPS_VECTORS | mode
        wave.s[M0] = index(wave) & 255 if mode else wave.s[M0]
        wave.poison.clear(bits(M0, bool(mode)))

    return run


@semantics(r"s_setvskip")
def _set_skipping(statement: Statement) -> Run:
    read, bit = operands.scalar(statement, 0), operands.scalar(statement, 1)

    def run(wave: Wave) -> None:
        wave.operand_mode = wave.operand_mode & ~_SKIPS_VECTORS | _SKIPS_VECTORS * (read(wave) >> bit(wave) % 32 & 1)

    return run


def in_mode(name: str, mode: int) -> str:
    """What an instruction amounts to in a wave's `operand_mode`."""
    if mode & _SKIPS_VECTORS:
        return name if name.startswith("s_") else "v_nop"
    if mode < INDEXED_MOVE or not name.startswith("v_"):
        return name
    if name != "v_mov_b32":
        raise Unsupported("only v_mov_b32 can be indexed")
    return f"v_movrel{('s', 'd', 'sd')[mode // INDEXED_MOVE - 1]}_b32"


@semantics(r"v_movrel(s|d|sd)_b32")
def _move_relative(statement: Statement, indexed: str) -> Run:
    row = statement.vgpr(0, 1, "")
    origin, read = statement.vgpr(1, 1, "") if "s" in indexed else 0, operands.words(statement, 1)
    plain = next(iter(members(statement.reads)), None)
    statement.stores, statement.reads = 0 if "s" in indexed else statement.reads, bits(M0, 1)

    def run(wave: Wave) -> None:
        source, result = origin + wave.s[M0] * ("s" in indexed), row + wave.s[M0] * ("d" in indexed)
        if max(source, result) >= len(wave.v):
            raise Fault(f"m0, which is {wave.s[M0]}, leads outside the {len(wave.v)} VGPRs that the descriptor gives")
        wave.require_landed(bits(FIRST_VGPR + result, 1), "overwrites")
        wave.require_landed(bits(FIRST_VGPR + source, "s" in indexed), "reads")
        np.copyto(wave.v[result], wave.v[source] if "s" in indexed else read(wave), where=wave.where)
        if plain is not None or "s" in indexed:
            _move_poison(wave, FIRST_VGPR + result, FIRST_VGPR + source if "s" in indexed else plain or 0)
        else:
            wave.poison.mark(FIRST_VGPR + result, wave.poison.v[result] * ~wave.active)

    return run


@semantics(r"s_movrel([sd])_b(32|64)")
def _move_relative_scalar(statement: Statement, indexed: str, width: str) -> Run:
    count = int(width) // 32
    results, origin = statement.sgpr(0, count, ""), statement.sgpr(1, count, "")
    statement.note("reads", M0)

    def run(wave: Wave) -> None:
        source, result = origin + wave.s[M0] * (indexed == "s"), results + wave.s[M0] * (indexed == "d")
        if max(source, result) + count > statement.kernel.sgprs:
            raise Fault(f"m0, which is {wave.s[M0]}, leads outside the SGPRs")
        wave.require_landed(bits(source, count), "reads")
        wave.require_landed(bits(result, count), "overwrites")
        wave.s[result : result + count] = wave.s[source : source + count]
        for word in range(count):
            _move_poison(wave, result + word, source + word)

    return run


def _move_poison(wave: Wave, result: int, source: int) -> None:
    mask = wave.poison.mask(source)
    if result >= FIRST_VGPR:
        mask = np.where(wave.active, mask, wave.poison.mask(result))
    wave.poison.mark(result, mask, wave.origin_of(source))
