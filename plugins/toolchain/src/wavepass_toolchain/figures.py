"""How good a compiled kernel is, and in what it is worse than another."""

import attrs

from wavepass import Registry, asm, parse
from wavepass.ir import ControlFlow, Loops


@attrs.frozen
class Figures:
    vgprs: int
    scratch_bytes: int
    loops: int
    resident_workgroups: int | None = None
    """None for a processor that wavepass does not know."""
    cycles: float | None = None
    """Modelled, for a trip of the hot loop or else each instruction once. None without a timing model."""
    matrix_instructions: int = 0
    has_hot_loop: bool = False
    """Whether a loop holds matrix instructions."""


def measure(text: str, cpu: str, registry: Registry, lds_bytes: int) -> Figures:
    """The figures of the one kernel in Triton's assembly."""
    function = next(each for each in parse(text, "asm", registry=registry).functions if each.kernel.is_declared)
    kernel, target = function.kernel, registry.targets.get(cpu)
    figures = Figures(kernel.vgprs or 0, kernel.scratch_bytes or 0, len(Loops(ControlFlow.of(function))))
    if target is None:
        return figures
    resident = target.resident_workgroups(figures.vgprs, kernel.workgroup_size or target.wave_size, lds_bytes)
    figures = attrs.evolve(figures, resident_workgroups=resident)
    if target.timing is None:
        return figures
    estimate = asm.estimate(function, target.timing)
    return attrs.evolve(
        figures,
        cycles=estimate.cycles,
        matrix_instructions=estimate.matrix_instructions,
        has_hot_loop=estimate.loop is not None,
    )


def resource_losses(ours: Figures, stock: Figures) -> dict[str, str]:
    """By reason code, a phrase for each resource of which `ours` takes too much."""
    losses = {}
    if ours.scratch_bytes > stock.scratch_bytes:
        losses["spills"] = f"spills more ({ours.scratch_bytes} bytes of scratch against {stock.scratch_bytes})"
    if (ours.resident_workgroups or 0) < (stock.resident_workgroups or 0):
        counts = f"{ours.resident_workgroups} resident workgroups against {stock.resident_workgroups}"
        losses["occupancy"] = f"loses occupancy ({counts}, with {ours.vgprs} VGPRs against {stock.vgprs})"
    return losses


def time_losses(ours: Figures, other: Figures, *, same_ir: bool) -> dict[str, str]:
    """Like `resource_losses`. Unrolling and fusion change what a trip is, so matrix instructions measure its work."""
    if ours.cycles is None or other.cycles is None or ours.has_hot_loop != other.has_hot_loop:
        return {}
    if ours.has_hot_loop:
        mine, theirs = ours.cycles / ours.matrix_instructions, other.cycles / other.matrix_instructions
        unit = "cycles per matrix instruction"
    elif same_ir or ours.loops == other.loops == 0:
        mine, theirs, unit = ours.cycles, other.cycles, "cycles"
    else:
        return {}
    return {"slower": f"models slower ({mine:.2f} {unit} against {theirs:.2f})"} if mine > theirs else {}
