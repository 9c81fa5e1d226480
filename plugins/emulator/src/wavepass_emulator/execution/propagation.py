"""Following poison through an instruction, and refusing it in an address or a branch.

A computation is run again with other values in its poisoned bits, and the bits of its results that then differ are
poison. So no instruction needs a rule of its own, and poison that is masked off or not selected goes no further.
Loads and stores move their poison themselves.
"""

import numpy as np

from wavepass_emulator.execution.program import Effect, Step
from wavepass_emulator.machine.numbers import Array
from wavepass_emulator.machine.poison import members
from wavepass_emulator.machine.registers import EXEC, FIRST_VGPR, SCC, WORD
from wavepass_emulator.machine.wave import Wave

_TRIALS = (None, 0, 0x7B5A7B5A, 0xFAA5FAA5)
"""Every bit flipped, zero, and a large number of each sign in any format."""


def run_with_poison(wave: Wave, step: Step) -> None:
    """For a step that reads or writes a register with poison in it."""
    if step.effect is Effect.ACCESS:
        if (number := _first_poisoned(wave, step.sources, is_lanewise=True)) is not None:
            wave.object_to("poison", f"takes an address from poison, which comes from {wave.origin_of(number)}")
        step.run(wave)
        wave.poison.clear(step.results)
        return
    source = _first_poisoned(wave, step.sources, is_lanewise=step.effect is Effect.LANEWISE)
    start = _State(wave, step.results)
    if source is None and step.effect is not Effect.EXCHANGE:
        step.run(wave)
        if _clear_if_overwritten(wave, step, start):
            return
        start.restore(wave)
    _run_trials(wave, step, None if source is None else wave.origin_of(source))


def _first_poisoned(wave: Wave, registers: int, *, is_lanewise: bool) -> int | None:
    poison, where = wave.poison, wave.where
    for number in members(registers & poison.registers):
        if number < FIRST_VGPR or where is True or not is_lanewise or poison.v[number - FIRST_VGPR, where].any():
            return number
    return None


class _State:
    """All that a computation can change."""

    def __init__(self, wave: Wave, registers: int) -> None:
        self.rows = list(members(registers >> FIRST_VGPR))
        self.s, self.v, self.pc = wave.s.copy(), wave.v.take(self.rows, axis=0), wave.pc
        self.s[SCC] = int(wave.scc)

    def restore(self, wave: Wave) -> None:
        wave.s[:], wave.v[self.rows], wave.pc, wave.scc = self.s, self.v, self.pc, self.s[SCC]


def _clear_if_overwritten(wave: Wave, step: Step, start: _State) -> bool:
    """The usual case, in which clean sources fill a register. A half that has not changed may have been kept."""
    poison, where = wave.poison, wave.where
    if step.may_keep_scalars and step.results % (1 << FIRST_VGPR):
        return False
    changes = wave.v.take(start.rows, axis=0) ^ start.v
    if where is True:
        is_overwritten = bool(changes.view(np.uint16).all())
        poison.clear(step.results * is_overwritten)
        return is_overwritten
    if step.effect is not Effect.LANEWISE or not np.ascontiguousarray(changes[:, where]).view(np.uint16).all():
        return False
    poison.clear(step.results % (1 << FIRST_VGPR))
    for row in start.rows:
        poison.mark(FIRST_VGPR + row, poison.v[row] * ~where)
    return True


def _run_trials(wave: Wave, step: Step, origin: str | None) -> None:
    start, poison = _State(wave, step.sources | step.results), wave.poison
    masks, ends = poison.v.take(start.rows, axis=0), []
    scalars = members((step.sources | step.results) & poison.registers % (1 << FIRST_VGPR))
    wave.is_on_trial = True
    for pattern in _TRIALS:
        wave.v[start.rows] = start.v ^ masks & (np.uint32(WORD) if pattern is None else start.v ^ np.uint32(pattern))
        for number in scalars:
            value = start.s[number]
            wave.s[number] = value ^ poison.s[number] & (WORD if pattern is None else value ^ pattern)
        wave.scc = wave.s[SCC] if SCC in scalars else wave.scc
        step.run(wave)
        ends.append(_State(wave, step.results))
        start.restore(wave)
    wave.is_on_trial = False
    step.run(wave)
    end = _State(wave, step.results)
    if any(each.pc != end.pc or each.s[EXEC:] != end.s[EXEC:] for each in ends):
        wave.object_to("poison", f"branches on poison, which comes from {origin}")
    differences: Array = np.bitwise_or.reduce([each.v ^ end.v for each in ends])
    for row, mask in zip(end.rows, differences, strict=True):
        poison.mark(FIRST_VGPR + row, mask, origin)
    for number in members(step.results % (1 << EXEC)):
        poison.mark(number, np.bitwise_or.reduce([each.s[number] ^ end.s[number] for each in ends]), origin)
